//! Grouping terms by id, with a counting sort.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::cpu::simd::dispatch;
use crate::cpu::{Buffer, Variant, shared};
use crate::ops::segment::plan::Plan;
use crate::{Context, Result};

/// The terms of every segment, in ascending order within each. A place in that order is a *member*.
pub(super) struct Groups {
    /// The first member of each segment, and then the number of members.
    pub starts: Buffer<usize>,
    /// Absent if each member is the term of the same number.
    order: Option<Buffer<usize>>,
}

impl Groups {
    /// The fewest ids that repay waking a thread.
    const GRAIN: usize = 32 << 10;

    pub fn new(cx: &Context, plan: &Plan) -> Result<Self> {
        let mut starts = Buffer::new(cx, plan.segments.saturating_add(1))?;
        let order = (!Self::already_sorted(cx, plan, &mut starts))
            .then(|| Self::sort(cx, plan, &mut starts));
        Ok(Self { starts, order: order.transpose()? })
    }

    /// Finds the starts, if the ids ascend and are in range. Random ones give up after one chunk.
    fn already_sorted(cx: &Context, plan: &Plan, starts: &mut [usize]) -> bool {
        const CHUNK: usize = 1024;
        let (terms, mut last) = (plan.ids.len(), 0);
        let mut known = 0;
        for first in (0..terms).step_by(CHUNK) {
            let panel = plan.ids.load(cx, first..terms.min(first + CHUNK));
            let ids = panel.values();
            let ascending = dispatch!(cx, _ => ids.iter().zip(&ids[1..]).fold(last <= ids[0], |all, (a, b)| all & (a <= b)));
            last = ids[ids.len() - 1];
            if !ascending || last as usize >= plan.segments {
                return false;
            }
            // The end of each segment that is met is left by its last term.
            starts[known..last as usize + 2].fill(0);
            known = last as usize + 2;
            (first + 1..).zip(ids).for_each(|(end, &id)| starts[id as usize + 1] = end);
        }
        starts[known..].fill(0);
        starts.iter_mut().fold(0, |end, slot| {
            *slot = end.max(*slot);
            *slot
        });
        cx.note(Variant::SegmentSorted);
        true
    }

    /// Finds the starts, and returns the order.
    fn sort(cx: &Context, plan: &Plan, starts: &mut [usize]) -> Result<Buffer<usize>> {
        let (ids, terms, segments) = (&plan.ids, plan.ids.len(), plan.segments);
        // Each part has a table of counts, and all of those together stay no longer than the ids.
        let parts = cx.threads().min(terms / Self::GRAIN.max(segments)).max(1);
        if parts > 1 {
            cx.note(Variant::SegmentSharedSort);
        }
        let part = |index: usize| {
            terms.div_ceil(parts) * index..terms.min(terms.div_ceil(parts) * (index + 1))
        };
        let stride = starts.len();
        let mut tables = Buffer::<usize>::new(cx, parts.saturating_mul(stride))?;

        cx.for_parts(tables.chunks_mut(stride).enumerate(), |(index, counts)| {
            counts.fill(0);
            ids.for_chunks(cx, part(index), |_, ids| count(ids, counts));
        });
        if tables.chunks(stride).any(|counts| counts[segments] > 0) {
            plan.allow_skipping(cx)?;
        }

        let (cursors, mut members) = (&mut tables[..], 0);
        for (segment, start) in starts.iter_mut().enumerate() {
            *start = members;
            for part in 0..parts {
                let cursor = &mut cursors[part * stride + segment];
                (*cursor, members) = (members, members + *cursor);
            }
        }

        let mut order = Buffer::new(cx, terms)?;
        let slots = shared(&mut order);
        cx.for_parts(tables.chunks_mut(stride).enumerate(), |(index, cursors)| {
            ids.for_chunks(cx, part(index), |first, ids| place(first, ids, cursors, slots));
        });
        Ok(order)
    }

    pub fn segments(&self) -> usize {
        self.starts.len() - 1
    }

    /// The term of each member, unless that is the member's own number.
    pub fn order(&self) -> Option<&[usize]> {
        self.order.as_ref().map(|order| &order[..self.all_members()])
    }

    pub fn all_members(&self) -> usize {
        self.starts[self.segments()]
    }

    /// The members of some segments.
    pub fn members(&self, segments: Range<usize>) -> Range<usize> {
        self.starts[segments.start]..self.starts[segments.end]
    }

    /// Cuts the segments into runs of about equal work, each worth a thread.
    pub fn cuts(&self, cx: &Context, width: usize) -> Vec<usize> {
        let (starts, segments) = (&self.starts[..], self.segments());
        let work = starts[segments] + segments;
        let worth = work.saturating_mul(width.max(16)) / (64 << 10);
        let runs = if cx.threads() == 1 { 1 } else { worth.clamp(1, 16 * cx.threads()) };
        let cut = |run: usize| {
            let (mut low, mut high) = (0, segments);
            while low < high {
                let middle = low.midpoint(high);
                if starts[middle] + middle < work.div_ceil(runs) * run {
                    low = middle + 1
                } else {
                    high = middle
                }
            }
            low
        };
        let mut cuts: Vec<_> = (0..=runs).map(cut).collect();
        cuts.dedup();
        cuts
    }
}

/// Counts each id. The last count is of those that are out of range.
#[inline(never)]
pub(super) fn count(ids: &[i64], counts: &mut [usize]) {
    let last = counts.len() - 1;
    ids.iter().for_each(|&id| counts[(id as usize).min(last)] += 1);
}

/// Puts the terms from `first` on, which have `ids`, at the cursors of their segments.
///
/// This and [`count`] stay functions of their own so that their loops have the registers.
#[inline(never)]
fn place(first: usize, ids: &[i64], cursors: &mut [usize], slots: &[AtomicUsize]) {
    let last = cursors.len() - 1;
    for (term, &id) in (first..).zip(ids) {
        let cursor = &mut cursors[(id as usize).min(last)];
        let member = std::mem::replace(cursor, *cursor + 1);
        slots[member].store(term, Ordering::Relaxed);
    }
}
