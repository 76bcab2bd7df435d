//! Checking labels, ids and indices. A bad one is recorded, and never stops a thread.

use core::sync::atomic::Ordering::Relaxed;

use crate::share::Share;
use crate::team::reduce_block;
use crate::{Axes, Buffer, Line, Thread};

/// The words of the record before the launch. Afterwards they are:
///
/// 1. how many elements are in range and are not ignored;
/// 2. the lowest position of one that is neither;
/// 3. one more than the largest element, or zero;
/// 4. one if any element is less than the one before it.
pub const BLANK: [u64; 4] = [0, u64::MAX, 0, 0];

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Census {
    /// In row-major order.
    pub axes: Axes<1>,
    /// With a stride of 1.
    pub values: Line,
    pub count: u64,
    pub bound: u64,
    pub ignored: i64,
    pub is_ignoring: bool,
    pub record: Buffer<u64>,
}

pub(super) fn take(job: &Census, thread: Thread) {
    let merge =
        |a: [u64; 4], b: [u64; 4]| [a[0] + b[0], a[1].min(b[1]), a[2].max(b[2]), a[3] | b[3]];
    let value = |position| job.values.moved(job.axes.offsets(position)[0]).get::<i64>(0);
    let mut found = BLANK;
    Share::of_grid(thread).each(job.count, |position| {
        let (own, before) = (value(position), value(position.saturating_sub(1)));
        let (counts, in_range) = (!job.is_ignoring || own != job.ignored, (own as u64) < job.bound);
        let stray = if counts && !in_range { position } else { u64::MAX };
        let bound = if own < 0 { 0 } else { own as u64 + 1 };
        found = merge(found, [(counts && in_range).into(), stray, bound, (own < before).into()]);
    });
    let [counted, stray, bound, descends] = reduce_block(thread, found, merge);
    if thread.index == 0 {
        job.record.atomic(0).fetch_add(counted, Relaxed);
        job.record.atomic(1).fetch_min(stray, Relaxed);
        job.record.atomic(2).fetch_max(bound, Relaxed);
        job.record.atomic(3).fetch_max(descends, Relaxed);
    }
}
