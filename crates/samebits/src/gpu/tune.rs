//! The autotuner. The first large call of a class times each [`Launch`] on a seeded input of that
//! class. A variant must first give the CPU's bytes, and leave the zones around its memory alone.

use std::cell::Cell;
use std::fmt;
use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{DeviceMemory, Gpu, Launch, Operand, Rows, Settings};
use crate::error::bail;
use crate::{Comparator, Context, DType, ErrorKind, Place, Result, Rule, Shape, Tensor, cases};

/// Calls on fewer elements take about as long as their launches, whichever is used.
const TUNED_FROM: u64 = 1 << 22;
/// The most elements in an input for timing. It is larger than a GPU's cache.
const PROBE_LIMIT: u64 = 1 << 25;

/// The kernels that are tuned together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    Softmax,
    SoftmaxGradient,
    SparseCrossEntropy,
    DenseCrossEntropy,
    Sum,
    /// Of rows of about this width. A row of the class is then a segment.
    Segments(usize),
}

/// Calls that are alike enough to share a choice. Sizes are powers of two.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Class {
    family: Family,
    dtype: DType,
    rows: usize,
    length: usize,
    is_across: bool,
}

impl Class {
    fn new(family: Family, dtype: DType, rows: Rows) -> Self {
        let nearest = |size: u64| 1u64 << (size.max(1) + size / 2).ilog2();
        let (family, width) = match family {
            Family::Segments(width) => {
                let width = nearest(width as u64).min(1 << 14);
                (Family::Segments(width as usize), width)
            }
            _ => (family, 1),
        };
        let length = nearest(rows.length).min(PROBE_LIMIT / width);
        let count = nearest(rows.count).min(PROBE_LIMIT / width / length);
        Self {
            family,
            dtype,
            rows: count as usize,
            length: length as usize,
            is_across: rows.adjacent > 1,
        }
    }
}

/// What the autotuner found for one class of calls on one device. It prints as one line.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// The device.
    pub place: Place,
    class: Class,
    /// The fastest variant that passed.
    pub chosen: Launch,
    /// The time of each variant, or why it was rejected. It is empty if memory was too short to try.
    pub trials: Vec<(Launch, Result<Duration, String>)>,
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Class { family, dtype, rows, length, .. } = self.class;
        write!(
            f,
            "{family:?} of {dtype} {rows}×{length} on {}: chose {}",
            self.place, self.chosen
        )?;
        self.trials.iter().try_for_each(|(launch, outcome)| match outcome {
            Ok(time) => write!(f, "; {launch} took {time:.1?}"),
            Err(reason) => write!(f, "; {launch} is rejected: {reason}"),
        })
    }
}

static TUNINGS: Mutex<Vec<Tuning>> = Mutex::new(Vec::new());

/// All that the autotuner has found in this process.
pub fn tunings() -> Vec<Tuning> {
    TUNINGS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

impl Gpu {
    /// Chooses the launch for the rest of an op that works on `rows` of `dtype`.
    pub fn tune(&mut self, family: Family, dtype: DType, rows: Rows) -> Result<()> {
        let width = if let Family::Segments(width) = family { width as u64 } else { 1 };
        let is_large = rows.count.saturating_mul(rows.length).saturating_mul(width) >= TUNED_FROM;
        // The simulator's times say nothing about a GPU.
        if is_large && self.cx.gpu().launch.is_none() && self.cx.place() != Place::Sim {
            self.launch = tuned(&self.cx, family, dtype, rows)?;
        }
        Ok(())
    }
}

pub(super) fn tuned(cx: &Context, family: Family, dtype: DType, rows: Rows) -> Result<Launch> {
    let (place, class) = (cx.place(), Class::new(family, dtype, rows));
    let known = || TUNINGS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(tuning) =
        known().iter().find(|tuning| (tuning.place, tuning.class) == (place, class))
    {
        return Ok(tuning.chosen);
    }
    let plain = cx.with_allocator(&crate::Recycler).with_launch(Launch::ALL[0]);
    let trials = plain.install(|| {
        let probe = cases::probe(class.family, dtype, [class.rows, class.length], class.is_across);
        let (expected, probe) = (probe.prepare()?.run()?, probe.prepare_on(place)?);
        try_all(&plain, &expected, |_| probe.run())
    });
    let tuning = match trials {
        Ok(trials) => Tuning { place, class, chosen: fastest(&trials)?, trials },
        // The call itself may need less memory than timing does.
        Err(error) if error.kind() == ErrorKind::Memory => {
            Tuning { place, class, chosen: Launch::ALL[0], trials: Vec::new() }
        }
        Err(error) => return Err(error),
    };
    if tuning.trials.iter().any(|(_, outcome)| outcome.is_err()) {
        let _ = writeln!(std::io::stderr(), "samebits: {tuning}");
    }
    known().push(tuning.clone());
    Ok(tuning.chosen)
}

type Trial = (Launch, Result<Duration, String>);

pub(super) fn fastest(trials: &[Trial]) -> Result<Launch> {
    let passed = trials.iter().filter_map(|(launch, time)| Some((*time.as_ref().ok()?, *launch)));
    let Some((_, launch)) = passed.min_by_key(|&(time, _)| time) else {
        let reason = trials.iter().find_map(|(_, outcome)| outcome.as_ref().err());
        bail!(
            Device,
            "every way to launch it fails its check: {}",
            reason.map_or("", String::as_str)
        );
    };
    Ok(launch)
}

/// Checks and times `run` under each variant, on the context's place.
pub(super) fn try_all(
    cx: &Context,
    expected: &[Tensor],
    run: impl Fn(Launch) -> Result<Vec<Tensor>>,
) -> Result<Vec<Trial>> {
    let keep = |expected: &Tensor| Comparator::new(&expected.to_place(cx.place())?, Rule::Bytes);
    let comparators = expected.iter().map(keep).collect::<Result<Vec<_>>>()?;
    let try_one = |launch| {
        let cx = cx.with_launch(launch);
        BREACHED.set(false);
        let results =
            cx.with_gpu(Settings { is_guarded: true, ..cx.gpu() }).install(|| run(launch))?;
        for (comparator, result) in comparators.iter().zip(results) {
            let comparison = comparator.compare(&result)?;
            if !comparison.ok {
                return Ok(Err(format!(
                    "{} of {} elements are wrong",
                    comparison.mismatches, comparison.elements
                )));
            }
        }
        if BREACHED.get() {
            return Ok(Err("it wrote outside its memory".to_owned()));
        }
        let time = || {
            let start = Instant::now();
            let _results = cx.install(|| run(launch))?;
            Gpu::run(&cx, Gpu::synchronize).map(|()| start.elapsed())
        };
        (0..4).try_fold(Duration::MAX, |best, _| Ok(best.min(time()?))).map(Ok)
    };
    let outcome = |launch| match try_one(launch) as Result<_> {
        Err(error) if error.kind() == ErrorKind::Device => Ok((launch, Err(error.to_string()))),
        outcome => Ok((launch, outcome?)),
    };
    Launch::ALL.into_iter().map(outcome).collect()
}

const GUARD: [u8; 4096] = [0x5a; _];

thread_local! {
    /// Whether memory has been dropped whose guard zones were written to.
    static BREACHED: Cell<bool> = const { Cell::new(false) };
}

/// Memory between two guard zones, which are checked when it is dropped.
struct Guarded {
    cx: Context,
    whole: Tensor,
}

impl Guarded {
    fn zones(&self) -> [usize; 2] {
        [0, self.whole.shape().elements() - GUARD.len()]
    }
}

pub(super) fn guarded(cx: &Context, bytes: usize) -> Result<Box<dyn DeviceMemory>> {
    let cx = cx.with_gpu(Settings { is_guarded: false, ..cx.gpu() });
    let memory = Guarded {
        cx,
        whole: Tensor::scratch(&cx, DType::U8, Shape::new(&[bytes + 2 * GUARD.len()])?)?,
    };
    let region = Operand::from(&memory.whole.view()).region;
    Gpu::run(&cx, |gpu| {
        memory.zones().into_iter().try_for_each(|start| gpu.upload(&GUARD, region, start))
    })?;
    Ok(Box::new(memory))
}

impl DeviceMemory for Guarded {
    fn address(&self) -> u64 {
        Operand::from(&self.whole.view()).region.address + GUARD.len() as u64
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        let region = Operand::from(&self.whole.view()).region;
        for start in self.zones() {
            let mut found = [0; GUARD.len()];
            let read = Gpu::run(&self.cx, |gpu| gpu.download(region, start, &mut found));
            BREACHED.set(BREACHED.get() || read.is_err() || found != GUARD);
        }
    }
}
