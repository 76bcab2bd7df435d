//! The settings under which ops run. None of them can change a result.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fmt, thread};

use crate::cpu::{self, Recycler};
use crate::error::{bail, ensure};
use crate::gpu::Settings;
use crate::{Allocator, DeviceRuntime, Executor, Isa, Launch, Place, Result, Schedule, names};

/// The instruction set, threads and allocator that ops use. They change the speed, never the bits.
///
/// Ops run in the context that is [installed](Self::install) on the calling thread. Without one
/// they use every processor and the best instruction set, or what `SAMEBITS_THREADS` and
/// `SAMEBITS_ISA` say.
///
/// ```
/// use samebits::{Context, Isa};
///
/// let logits = [0.1f32, 0.2, 0.7];
/// let modest = Context::current()?.with_isa(Isa::Scalar)?.with_threads(1)?;
/// let slow = modest.install(|| samebits::softmax(&logits, -1))?;
/// assert_eq!(slow.as_bytes()?, samebits::softmax(&logits, -1)?.as_bytes()?);
/// # Ok::<(), samebits::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Context {
    /// Always one that this processor has.
    isa: Isa,
    threads: usize,
    allocator: &'static dyn Allocator,
    executor: Option<&'static dyn Executor>,
    reference: bool,
    recording: bool,
    /// That of the op that is running.
    place: Place,
    gpu: Settings,
}

thread_local! {
    static INSTALLED: Cell<Option<Context>> = const { Cell::new(None) };
}

/// What [`set_num_threads`] last set, or zero.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// Sets how many threads ops use where no context is installed, in place of `SAMEBITS_THREADS`.
pub fn set_num_threads(threads: usize) -> Result<()> {
    THREADS.store(Context::current()?.with_threads(threads)?.threads, Ordering::Relaxed);
    Ok(())
}

impl Context {
    /// The most threads that a context may have.
    pub const MAX_THREADS: usize = 1024;

    /// The context in which an op called here would run. It fails if the environment holds a
    /// setting that is not valid.
    pub fn current() -> Result<Self> {
        static DEFAULT: OnceLock<Result<Context>> = OnceLock::new();
        if let Some(installed) = INSTALLED.get() {
            return Ok(installed);
        }
        let default = DEFAULT.get_or_init(Self::from_environment).clone()?;
        Ok(match THREADS.load(Ordering::Relaxed) {
            0 => default,
            threads => Self { threads, ..default },
        })
    }

    fn from_environment() -> Result<Self> {
        let setting = |name| {
            let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
            (!value.is_empty()).then_some(value)
        };
        let processors = thread::available_parallelism().map_or(1, usize::from);
        let mut context = Self {
            isa: Isa::best(),
            threads: processors.min(Self::MAX_THREADS),
            allocator: &Recycler,
            executor: None,
            reference: false,
            recording: false,
            place: Place::Cpu,
            gpu: Settings::DEFAULT,
        };
        if let Some(text) = setting("SAMEBITS_ISA") {
            let Ok(chosen) = text.parse().and_then(|isa| context.with_isa(isa)) else {
                let valid = names::list(Isa::available());
                bail!(
                    Value,
                    "SAMEBITS_ISA is {text:?}; expected one that this machine has: {valid}"
                );
            };
            context = chosen;
        }
        if let Some(text) = setting("SAMEBITS_THREADS") {
            let Ok(chosen) = context.with_threads(text.parse().unwrap_or(0)) else {
                bail!(Value, "SAMEBITS_THREADS is {text:?}; expected 1 to {}", Self::MAX_THREADS);
            };
            context = chosen;
        }
        match setting("SAMEBITS_AUTOTUNE").as_deref() {
            None | Some("1") => Ok(context),
            Some("0") => Ok(context.with_launch(Launch::ALL[0])),
            Some(text) => bail!(Value, "SAMEBITS_AUTOTUNE is {text:?}; expected 0 or 1"),
        }
    }

    /// This context with another instruction set, if the processor has it.
    pub fn with_isa(self, isa: Isa) -> Result<Self> {
        ensure!(
            isa.is_available(),
            Value,
            "this machine cannot run {isa}; expected one of: {}",
            names::list(Isa::available())
        );
        Ok(Self { isa, ..self })
    }

    /// This context with another number of threads, the caller's included.
    pub fn with_threads(self, threads: usize) -> Result<Self> {
        let most = Self::MAX_THREADS;
        ensure!((1..=most).contains(&threads), Value, "{threads} threads; expected 1 to {most}");
        Ok(Self { threads, ..self })
    }

    /// This context with another source of outputs and of scratch memory that grows with the input.
    pub fn with_allocator(self, allocator: &'static dyn Allocator) -> Self {
        Self { allocator, ..self }
    }

    /// This context with another source of threads.
    pub fn with_executor(self, executor: &'static dyn Executor) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// This context with each op's plain reference in place of its tuned CPU kernels. The reference
    /// defines the result, and is some hundred times slower.
    pub fn with_reference(self) -> Self {
        Self { reference: true, ..self }
    }

    /// This context with a framework's streams and allocator for GPUs.
    pub fn with_runtime(self, runtime: &'static dyn DeviceRuntime) -> Self {
        self.with_gpu(Settings { runtime: Some(runtime), ..self.gpu })
    }

    /// This context with one way to launch GPU kernels, in place of the autotuner's choices.
    pub fn with_launch(self, launch: Launch) -> Self {
        self.with_gpu(Settings { launch: Some(launch), ..self.gpu })
    }

    /// This context with another way for the simulator to run threads.
    pub fn with_schedule(self, schedule: Schedule) -> Self {
        self.with_gpu(Settings { schedule, ..self.gpu })
    }

    pub(crate) fn with_gpu(self, gpu: Settings) -> Self {
        Self { gpu, ..self }
    }

    pub(crate) fn gpu(&self) -> Settings {
        self.gpu
    }

    /// This context for work on `place`.
    pub(crate) fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn place(&self) -> Place {
        self.place
    }

    pub(crate) fn is_on_gpu(&self) -> bool {
        self.place != Place::Cpu
    }

    /// Checks that the argument called `name` is where the op runs.
    pub(crate) fn expect_place(&self, name: &str, found: Place) -> Result<()> {
        let place = self.place;
        ensure!(found == place, Value, "{name} is on {found}; expected {place}, where the op runs");
        Ok(())
    }

    /// The instruction set.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The number of threads.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Calls `work` with this as the calling thread's context.
    pub fn install<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Context>);
        impl Drop for Restore {
            fn drop(&mut self) {
                INSTALLED.set(self.0);
            }
        }
        let _restore = Restore(INSTALLED.replace(Some(self)));
        work()
    }

    pub(crate) fn allocator(&self) -> &'static dyn Allocator {
        self.allocator
    }

    pub(crate) fn executor(&self) -> Option<&'static dyn Executor> {
        self.executor
    }

    pub(crate) fn is_reference(&self) -> bool {
        self.reference
    }

    /// This context for work that is already one of several parallel tasks.
    pub(crate) fn alone(self) -> Self {
        Self { threads: 1, ..self }
    }

    /// This context, noting which kernel variants run.
    #[cfg(test)]
    pub(crate) fn recording(self) -> Self {
        Self { recording: true, ..self }
    }

    /// Notes that a kernel variant ran.
    #[inline(always)]
    pub(crate) fn note(&self, variant: cpu::Variant) {
        if self.recording {
            variant.record();
        }
    }

    /// Runs the body of the public op `name` on `place`, in the standard floating-point mode.
    pub(crate) fn enter<R>(
        name: &'static str,
        place: Place,
        op: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        let context = Self::current()?.at(place);
        cpu::in_standard_mode(|| op(&context)).map_err(|error| error.in_op(name))
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Context");
        fields.field("isa", &self.isa).field("threads", &self.threads);
        fields.field("reference", &self.reference).finish_non_exhaustive()
    }
}
