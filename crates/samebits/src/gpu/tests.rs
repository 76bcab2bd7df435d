//! That the simulator and the autotuner catch faulty kernels.

use samebits_gpu::kernels::Kernel;
use samebits_gpu::{Buffer, Grid, Steps, Thread};

use super::tune::{fastest, try_all, tuned};
use super::*;
use crate::{Context, DType, ErrorKind, Place, Result, Tensor, View};

const THREADS: u32 = 128;

type Run = fn(&Buffer<u64>, Thread);

fn on_sim() -> Context {
    Context::current().unwrap().at(Place::Sim)
}

/// Runs one block of a kernel, which has an output and shared memory of a word for each thread.
fn launch(cx: &Context, run: Run) -> Result<Tensor> {
    let out = Tensor::allocate(cx, DType::U64, crate::Shape::new(&[THREADS as usize])?)?;
    let kernel = Kernel { name: "test", run, steps: Steps { count: 0, words: 0 } };
    let grid = Grid { blocks: 1, threads: THREADS, shared: 8 * THREADS };
    Gpu::run(cx, |gpu| gpu.launch(&kernel, grid, Operand::from(&out.view()).buffer()))?;
    Ok(out)
}

fn reversed() -> Vec<u64> {
    (0..THREADS.into()).rev().collect()
}

fn reverse<const WAITS: bool>(out: &Buffer<u64>, thread: Thread) {
    let shared = thread.shared::<u64>(0);
    shared.set(thread.index, thread.index.into());
    if WAITS {
        thread.barrier();
    }
    out.set(thread.index.into(), shared.get(THREADS - 1 - thread.index));
}

/// Checks that a kernel fails with these words under every schedule, and that the next one works.
#[track_caller]
fn assert_caught(run: Run, words: &str) {
    for seed in 0..8 {
        let cx = on_sim().with_schedule(Schedule::new(32 << (seed % 2), seed).unwrap());
        let error = launch(&cx, run).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Device);
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(launch(&cx, reverse::<true>).unwrap().to_vec::<u64>().unwrap(), reversed());
    }
}

#[test]
fn a_removed_barrier_is_caught() {
    assert_caught(reverse::<false>, "shared memory at byte");
}

#[test]
fn a_race_is_caught_even_where_the_result_is_right() {
    let rewrite: Run = |out, thread| {
        reverse::<true>(out, thread);
        thread.shared::<u64>(0).set(thread.index, thread.index.into());
    };
    assert_caught(rewrite, "races with another thread");
}

#[test]
fn a_write_past_the_end_is_caught_with_its_line() {
    let (run, line): (Run, _) = (|out, thread| out.set(u64::from(thread.index) + 1, 0), line!());
    assert_caught(run, &format!("{}:{line}: 8 bytes at 1024 are misaligned or outside", file!()));
    assert_caught(|_, thread| thread.shared::<u64>(8).set(thread.index, 0), "outside a buffer");
}

#[test]
fn a_failed_assertion_just_before_a_barrier_gives_its_line() {
    let line = line!() + 2;
    let run: Run = |_, thread| {
        assert!(thread.index != 77, "not this one");
        thread.barrier();
    };
    assert_caught(run, &format!("{}:{line}: not this one", file!()));
}

#[test]
fn a_meeting_that_some_threads_miss_is_caught() {
    let barrier: Run = |_, thread| {
        if thread.index < 64 {
            thread.barrier();
        }
    };
    assert_caught(barrier, "only some threads of a block came here");
    let shuffle: Run = |out, thread| {
        if thread.lane() > 0 {
            out.set(0, thread.shuffle(1, 1));
        }
    };
    assert_caught(shuffle, "only some threads of a warp came here");
}

#[test]
fn the_seed_changes_the_order_of_threads() {
    let order = |seed| {
        let cx = on_sim().with_schedule(Schedule::new(32, seed).unwrap());
        let last: Run = |out, thread| out.set(0, thread.index.into());
        launch(&cx, last).unwrap().to_vec::<u64>().unwrap()[0]
    };
    assert_eq!(order(1), order(1));
    assert!((2..6).any(|seed| order(seed) != order(1)));
}

#[test]
fn the_autotuner_rejects_wrong_bits_and_writes_outside_the_output() {
    let one_bit_off: Run = |out, thread| {
        reverse::<true>(out, thread);
        out.set(thread.index.into(), out.get(thread.index.into()) ^ u64::from(thread.index == 5));
    };
    let overrunning: Run = |out, thread| {
        reverse::<true>(out, thread);
        // SAFETY: the autotuner first runs a kernel with guard zones, and stops there if it fails.
        unsafe { Buffer::<u64>::new(out.address(), 8 * 129) }.set(128, 0);
    };
    let kernels = [one_bit_off, overrunning, reverse::<false>];
    let expected = [View::from(&reversed()).to_tensor().unwrap()];
    let trials = try_all(&on_sim(), &expected, |candidate| {
        let faulty = Launch::ALL.iter().zip(kernels).find(|(launch, _)| **launch == candidate);
        let run = faulty.map_or(reverse::<true> as Run, |(_, run)| run);
        Ok(vec![launch(&Context::current()?.at(Place::Sim), run)?])
    });
    let trials = trials.unwrap();
    let reasons: Vec<_> = trials.iter().filter_map(|(_, outcome)| outcome.clone().err()).collect();
    assert_eq!(reasons[..2], ["1 of 128 elements are wrong", "it wrote outside its memory"]);
    assert!(reasons.len() == 3 && reasons[2].contains("shared memory"), "{reasons:?}");
    assert!(Launch::ALL[3..].contains(&fastest(&trials).unwrap()));
    assert!(fastest(&trials[..3]).unwrap_err().to_string().contains("1 of 128"));
}

#[test]
fn every_launch_passes_the_autotuner_which_measures_a_class_once() {
    use Family::*;
    let families =
        [Softmax, SoftmaxGradient, SparseCrossEntropy, DenseCrossEntropy, Sum, Segments(7)];
    for (family, adjacent) in families.into_iter().zip([1, 9, 1, 9, 9, 1]) {
        let choose =
            |count| tuned(&on_sim(), family, DType::BF16, Rows { count, length: 30, adjacent });
        assert_eq!(choose(15).unwrap(), choose(17).unwrap());
    }
    assert_eq!(tunings().len(), families.len());
    for tuning in tunings() {
        let passed = tuning.trials.iter().filter(|(_, outcome)| outcome.is_ok());
        assert_eq!(passed.count(), Launch::ALL.len(), "{tuning}");
    }
}
