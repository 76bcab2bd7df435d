//! Comparing two tensors. Only a summary and the first failing positions leave the device.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use samebits_math::compare::{FloatTest, Summary, Test};

use crate::line::Real;
use crate::memory::Wide;
use crate::share::Share;
use crate::team::reduce_block;
use crate::{Axes, Buffer, Line, Teams, Thread};

/// How many of the lowest failing positions are found.
pub const SAMPLES: u32 = 10;
/// The words of a [`Summary`], which come first in the record.
pub const SUMMARY: u64 = 5;
/// The shared memory that a block needs besides [`Teams::SHARED_PER_THREAD`].
pub const SHARED: u32 = 8 * SAMPLES;

/// A [`Test`], in a layout that host and device agree on.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Rule {
    Bits { payloads: bool },
    Ulps(u64),
    Close { rtol: f64, atol: f64 },
    Xla(f64),
}

impl From<Test> for Rule {
    fn from(test: Test) -> Self {
        match test {
            Test::Exact { payloads, ulps: None } => Self::Bits { payloads },
            Test::Exact { ulps: Some(ulps), .. } => Self::Ulps(ulps),
            Test::Close { rtol, atol } => Self::Close { rtol, atol },
            Test::Xla { tolerance } => Self::Xla(tolerance),
        }
    }
}

impl Rule {
    fn test(self) -> Test {
        match self {
            Self::Bits { payloads } => Test::Exact { payloads, ulps: None },
            Self::Ulps(ulps) => Test::Exact { payloads: false, ulps: Some(ulps) },
            Self::Close { rtol, atol } => Test::Close { rtol, atol },
            Self::Xla(tolerance) => Test::Xla { tolerance },
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Compare {
    /// In row-major order.
    pub axes: Axes<2>,
    /// Each with a stride of 1.
    pub pair: [Line; 2],
    pub count: u64,
    /// How many aligned pieces of 16 bytes both begin with, if they are contiguous and of one dtype.
    pub pieces: u64,
    pub rule: Rule,
    /// [`SUMMARY`] zeros, and then [`SAMPLES`] times `u64::MAX`.
    pub record: Buffer<u64>,
}

/// Floats of one dtype.
pub(super) fn floats<C: Real>(job: &Compare, thread: Thread) {
    let line = &job.pair[0];
    let spare = C::BITS - (8 << C::shift(line));
    run(job, thread, |bits| {
        let bits = bits.map(|bits| bits as u64);
        let mut test = FloatTest::<C>::new(job.rule.test(), [line.dtype; 2]);
        let values = C::decode(line, bits);
        let failed = test.compare_bits(values, bits.map(|bits| C::from_raw(bits << spare)));
        Summary {
            mismatches: (failed.by_nan | failed.by_bits | test.compare_values(values)).into(),
            nan_mismatches: failed.by_nan.into(),
            max_ulp: test.max_ulp().to_raw(),
            max_abs: test.max_abs.to_bits(),
            max_rel: test.max_rel().to_bits(),
        }
    });
}

/// Any two dtypes.
pub(super) fn any(job: &Compare, thread: Thread) {
    run(job, thread, |bits| job.rule.test().elements(job.pair.map(|line| line.dtype), bits));
}

/// Puts `position` among the lowest so far, and returns whether it belongs there. Each slot keeps
/// the least that reaches it and passes the other on, so the order of arrival cannot matter.
fn nominate<'a>(slot: impl Fn(u32) -> &'a AtomicU64, mut position: u64) -> bool {
    if slot(SAMPLES - 1).load(Relaxed) <= position {
        return false;
    }
    let mut index = 0;
    while index < SAMPLES && position != u64::MAX {
        if slot(index).load(Relaxed) > position {
            position = position.max(slot(index).fetch_min(position, Relaxed));
        }
        index += 1;
    }
    true
}

fn run(job: &Compare, thread: Thread, judge: impl Fn([u128; 2]) -> Summary) {
    let lowest = thread.shared::<u64>(Teams::SHARED_PER_THREAD * thread.grid.threads);
    if thread.index < SAMPLES {
        lowest.set(thread.index, u64::MAX);
    }
    thread.barrier();

    let ([a, b], share) = (&job.pair, Share::of_grid(thread));
    let (mut summary, mut is_nominating) = (Summary::default(), true);
    // A thread's positions ascend, so once one is too high the rest are.
    let mut visit = |position: u64, bits: [u128; 2]| {
        if a.dtype != b.dtype || bits[0] != bits[1] {
            let verdict = judge(bits);
            summary = summary.merge(verdict);
            if verdict.mismatches > 0 && is_nominating {
                is_nominating = nominate(|index| lowest.atomic(index), position);
            }
        }
    };
    let (width, per_piece) = (8 << a.shift(), 16 >> a.shift());
    let fetch =
        |piece: u64| job.pair.map(|line| line.buffer.read_wide(line.first_byte() + 16 * piece));
    share.pipeline(job.pieces, 2, fetch, |piece, pair: [Wide; 2]| {
        let (mut pair, mask) = (pair.map(Wide::bits), u128::MAX >> (128 - width));
        if pair[0] != pair[1] {
            for position in piece * per_piece..(piece + 1) * per_piece {
                visit(position, pair.map(|bits| bits & mask));
                pair = pair.map(|bits| bits.wrapping_shr(width));
            }
        }
    });
    let done = job.pieces * per_piece;
    share.each(job.count - done, |rest| {
        let offsets = job.axes.offsets(done + rest);
        visit(done + rest, [a.bits(offsets[0]), b.bits(offsets[1])]);
    });

    let summary = reduce_block(thread, summary, Summary::merge);
    thread.barrier();
    if thread.index < SAMPLES {
        nominate(|index| job.record.atomic(SUMMARY + u64::from(index)), lowest.get(thread.index));
    }
    if thread.index == 0 && summary != Summary::default() {
        job.record.atomic(0).fetch_add(summary.mismatches, Relaxed);
        job.record.atomic(1).fetch_add(summary.nan_mismatches, Relaxed);
        job.record.atomic(2).fetch_max(summary.max_ulp, Relaxed);
        job.record.atomic(3).fetch_max(summary.max_abs, Relaxed);
        job.record.atomic(4).fetch_max(summary.max_rel, Relaxed);
    }
}
