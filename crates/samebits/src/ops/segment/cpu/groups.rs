//! Grouping terms by id, with a counting sort.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::cpu::simd::{dispatch, prefetch};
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
    ///
    /// With many segments each step of a counting sort misses the cache. So the terms are first
    /// sorted into a few hundred buckets of segments, and then each bucket is sorted in the cache.
    fn sort(cx: &Context, plan: &Plan, starts: &mut [usize]) -> Result<Buffer<usize>> {
        let segments = plan.segments;
        if segments < 16 << 10 || plan.ids.len() < 256 << 10 {
            return Self::sort_by(cx, plan, Keys::whole(segments), starts);
        }
        let keys = Keys { segments, shift: (segments / 128).ilog2().min(12) };
        let mut bounds = Buffer::new(cx, keys.count())?;
        let mut order = Self::sort_by(cx, plan, keys, &mut bounds)?;
        starts[segments] = bounds[keys.count() - 1];
        let mut rest = &mut order[..];
        let buckets = bounds.windows(2).zip(starts[..segments].chunks_mut(1 << keys.shift));
        let buckets = buckets.map(|(bounds, starts)| {
            let entries = rest.split_off_mut(..bounds[1] - bounds[0]);
            (bounds[0], entries.expect("the buckets lie within the order"), starts)
        });
        let outcome = Mutex::new(Ok(()));
        cx.for_parts(buckets, |(first, entries, starts)| match Buffer::new(cx, entries.len()) {
            Ok(mut spare) => sort_bucket(keys, first, entries, &mut spare, starts),
            Err(error) => *outcome.lock().unwrap_or_else(PoisonError::into_inner) = Err(error),
        });
        outcome.into_inner().unwrap_or_else(PoisonError::into_inner).map(|()| order)
    }

    /// Finds the first member of each key, and returns the entries in order of key.
    fn sort_by(
        cx: &Context,
        plan: &Plan,
        keys: Keys,
        starts: &mut [usize],
    ) -> Result<Buffer<usize>> {
        let (ids, terms, stride) = (&plan.ids, plan.ids.len(), keys.count());
        // Each part has a table of counts, and all of those together stay no longer than the ids.
        let parts = cx.threads().min(terms / Self::GRAIN.max(stride)).max(1);
        if parts > 1 {
            cx.note(Variant::SegmentSharedSort);
        }
        let part = |index: usize| {
            terms.div_ceil(parts) * index..terms.min(terms.div_ceil(parts) * (index + 1))
        };
        let mut tables = Buffer::<usize>::new(cx, parts.saturating_mul(stride))?;

        cx.for_parts(tables.chunks_mut(stride).enumerate(), |(index, counts)| {
            counts.fill(0);
            ids.for_chunks(cx, part(index), |_, ids| keys.tally(ids, counts));
        });
        if tables.chunks(stride).any(|counts| counts[stride - 1] > 0) {
            plan.allow_skipping(cx)?;
        }

        let (cursors, mut members) = (&mut tables[..], 0);
        for (key, start) in starts.iter_mut().enumerate() {
            *start = members;
            for part in 0..parts {
                let cursor = &mut cursors[part * stride + key];
                (*cursor, members) = (members, members + *cursor);
            }
        }

        let mut order = Buffer::new(cx, terms)?;
        let slots = shared(&mut order);
        cx.for_parts(tables.chunks_mut(stride).enumerate(), |(index, cursors)| {
            ids.for_chunks(cx, part(index), |first, ids| keys.place(first, ids, cursors, slots));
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

/// What a counting sort goes by: each id without its last `shift` bits. Those go below the number
/// of its term, to make an *entry*. Ids that are out of range share the last key.
///
/// The loops stay functions of their own so that they have the registers to themselves.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    segments: usize,
    shift: u32,
}

impl Keys {
    pub fn whole(segments: usize) -> Self {
        Self { segments, shift: 0 }
    }

    fn count(self) -> usize {
        self.segments.div_ceil(1 << self.shift) + 1
    }

    #[inline(always)]
    fn of(self, id: i64) -> usize {
        if (id as usize) < self.segments { id as usize >> self.shift } else { self.count() - 1 }
    }

    #[inline(always)]
    fn last_bits(self, number: usize) -> usize {
        number & ((1 << self.shift) - 1)
    }

    /// Adds one to the count of each id's key.
    #[inline(never)]
    pub fn tally(self, ids: &[i64], counts: &mut [usize]) {
        ids.iter().for_each(|&id| counts[self.of(id)] += 1);
    }

    /// Puts the entries of the terms from `first` on, which have `ids`, at their keys' cursors.
    #[inline(never)]
    fn place(self, first: usize, ids: &[i64], cursors: &mut [usize], slots: &[AtomicUsize]) {
        for (term, &id) in (first..).zip(ids) {
            let cursor = &mut cursors[self.of(id)];
            let member = std::mem::replace(cursor, *cursor + 1);
            // The hardware does not follow so many streams.
            prefetch(slots.as_ptr().wrapping_add(member + 16));
            slots[member]
                .store(term << self.shift | self.last_bits(id as usize), Ordering::Relaxed);
        }
    }
}

/// Turns the entries of one key, which are the members from `first` on, into terms in order of id.
/// Finds the starts of its segments too.
fn sort_bucket(
    keys: Keys,
    first: usize,
    entries: &mut [usize],
    spare: &mut [usize],
    starts: &mut [usize],
) {
    spare.copy_from_slice(entries);
    starts.fill(0);
    spare.iter().for_each(|&entry| starts[keys.last_bits(entry)] += 1);
    starts.iter_mut().fold(first, |start, cursor| {
        *cursor += start;
        *cursor
    });
    // Each cursor goes back from the end of its segment to the start.
    for &entry in spare.iter().rev() {
        let cursor = &mut starts[keys.last_bits(entry)];
        *cursor -= 1;
        entries[*cursor - first] = entry >> keys.shift;
    }
}
