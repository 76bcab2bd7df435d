//! Ops in a process that has other ideas: other floating-point modes, threads, forks and allocators.

use std::arch::asm;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

use samebits::{Allocator, Context, DType, Error, ErrorKind, Isa, Memory, Result, Tensor};

use crate::support::*;

/// Calls `work` with subnormals flushed to zero and rounding towards zero, and checks that it
/// leaves the mode so.
pub fn in_hostile_mode<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    fn set(hostile: bool) {
        let mode: u32 = if hostile { 0xffc0 } else { 0x1f80 };
        // SAFETY: only the arithmetic of this test's thread changes.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode) };
    }
    #[cfg(target_arch = "aarch64")]
    fn set(hostile: bool) {
        let mode: u64 = if hostile { 0x1c8_0000 } else { 0 };
        // SAFETY: only the arithmetic of this test's thread changes.
        unsafe { asm!("msr fpcr, {}", in(reg) mode) };
    }
    let flushes = || black_box(black_box(f32::MIN_POSITIVE) * black_box(0.5)).to_bits() == 0;
    set(true);
    let (before, result, after) = (flushes(), black_box(work()), flushes());
    set(false);
    assert!(before && after, "the mode was not set, or not restored");
    result
}

fn threaded() -> Context {
    Context::current().unwrap().with_threads(4).unwrap()
}

fn logits() -> Tensor {
    Random(1).uniform(DType::F32, &[300, 1000], -60.0, 60.0)
}

#[test]
fn workers_started_in_a_hostile_mode_keep_subnormals() {
    // More threads than any other test asks for, so that the pool is started here.
    let logits = Random(1).uniform(DType::F32, &[2500, 1000], -60.0, 60.0);
    let crowd = Context::current().unwrap().with_threads(70).unwrap();
    let found = in_hostile_mode(|| crowd.install(|| samebits::softmax(&logits, 1).unwrap()));
    assert!(found.as_slice::<f32>().unwrap().iter().any(|p| p.is_subnormal()));
    assert_same(
        &found,
        &crowd.with_threads(1).unwrap().install(|| samebits::softmax(&logits, 1).unwrap()),
    );
}

#[test]
fn many_threads_may_call_at_once() {
    let (logits, context) = (logits(), threaded());
    let expected = samebits::softmax(&logits, 1).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                (0..10).for_each(|_| {
                    assert_same(
                        &context.install(|| samebits::softmax(&logits, 1).unwrap()),
                        &expected,
                    )
                })
            });
        }
    });
}

#[cfg(unix)]
#[test]
fn a_forked_child_runs_threaded_ops() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn waitpid(process: i32, status: *mut i32, options: i32) -> i32;
        fn _exit(status: i32) -> !;
    }
    let logits = logits();
    let run = || {
        threaded().install(|| {
            samebits::softmax(&logits, 1).and_then(|result| samebits::fingerprint(&result))
        })
    };
    let (expected, mut status) = (run(), -1);
    // SAFETY: the child only runs the op and exits, and the parent waits for it.
    unsafe {
        match fork() {
            0 => _exit(i32::from(run() != expected)),
            child => assert_eq!(waitpid(child, &raw mut status, 0), child),
        }
    }
    assert_eq!(status, 0);
}

#[test]
fn a_context_lasts_as_long_as_its_closure() {
    let outer = Context::current().unwrap().with_isa(Isa::Scalar).unwrap().with_threads(3).unwrap();
    outer.install(|| {
        threaded().install(|| assert_eq!(Context::current().unwrap().threads(), 4));
        let current = Context::current().unwrap();
        assert_eq!((current.isa(), current.threads()), (Isa::Scalar, 3));
    });
}

#[test]
fn an_executor_lends_its_threads_whatever_mode_they_are_in() {
    struct Scoped(AtomicUsize);
    impl samebits::Executor for Scoped {
        fn run(&self, threads: usize, work: &(dyn Fn() + Sync)) -> bool {
            self.0.store(threads, Ordering::Relaxed);
            std::thread::scope(|scope| {
                (0..threads).for_each(|_| drop(scope.spawn(|| in_hostile_mode(work))))
            });
            true
        }
    }
    static SCOPED: Scoped = Scoped(AtomicUsize::new(0));
    let run = || samebits::softmax(&logits(), 1).unwrap();
    assert_same(&threaded().with_executor(&SCOPED).install(run), &run());
    assert_eq!(SCOPED.0.load(Ordering::Relaxed), 4);
}

/// Gives out dirty memory until its budget is spent.
struct Budget(AtomicUsize);

struct Words(Vec<u64>, usize);

impl Memory for Words {
    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.0)[..self.1]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.0)[..self.1]
    }
}

impl Allocator for Budget {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        let spent = self
            .0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes));
        spent.map_err(|_| Error::new(ErrorKind::Memory, "over budget"))?;
        Ok(Box::new(Words(vec![0xdead_beef_dead_beef; bytes.div_ceil(8)], bytes)))
    }
}

#[test]
fn fused_cross_entropy_asks_the_allocator_only_for_its_outputs() {
    static BUDGET: Budget = Budget(AtomicUsize::new(4 * 300 * 1000 + 4));
    let (logits, labels) = (logits(), vec![7; 300]);
    let run = || samebits::cross_entropy_with_grad(&logits, &labels, &Default::default());
    let (_, gradient) = threaded().with_allocator(&BUDGET).install(run).unwrap();
    assert_same(&gradient, &run().unwrap().1);
    let error = threaded().with_allocator(&BUDGET).install(run).unwrap_err();
    assert_eq!(error.to_string(), "cross_entropy: over budget for a result of shape []");
}

#[test]
fn results_do_not_depend_on_what_memory_held() {
    static DIRTY: Budget = Budget(AtomicUsize::new(usize::MAX));
    for case in
        samebits::cases::all().iter().filter(|case| case.size() == samebits::cases::Size::Small)
    {
        let found = threaded().with_allocator(&DIRTY).install(|| case.prepare()?.fingerprint());
        assert_eq!(found.ok(), case.expected(), "{}", case.name());
    }
}
