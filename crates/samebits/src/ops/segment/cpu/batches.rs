//! Walking the groups: short segments a batch at a time, and long ones each on its own.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use samebits_math::sum::Bins;

use super::groups::Groups;
use super::terms::{Source, Terms};
use crate::cpu::panel::{Grid, Lines, LinesMut, Sink, Staged, Tile};
use crate::cpu::simd::prefetch;
use crate::cpu::{Scratch, Variant};
use crate::ops::segment::plan::Plan;
use crate::{Context, Result};

/// The most columns that are reduced at a time.
const COLUMNS: usize = 1024;
/// The most members in a batch that is read in place, and the most segments in any batch.
const MEMBERS: usize = Bins::<f64>::CAPACITY;
/// The bytes of terms that are copied at a time, when they cannot be read in place.
const STAGED_BYTES: usize = 64 << 10;

/// How many terms of `width` elements are copied at a time.
pub(super) fn staged_terms<T>(width: usize) -> usize {
    (STAGED_BYTES / size_of::<T>() / width.max(1)).clamp(32, MEMBERS)
}

/// A way to reduce grouped terms.
pub(super) trait Reducer<T>: Sync {
    /// Writes one line for each segment of a batch.
    fn batch(&self, cx: &Context, batch: &Batch<T>, out: &mut LinesMut<T>);
    /// Writes the result of one segment, which is too long for a batch.
    fn long(
        &self,
        cx: &Context,
        terms: Terms<T>,
        members: Range<usize>,
        columns: Range<usize>,
        out: &mut [T],
    );
}

/// Some columns of the terms of some successive segments.
pub(super) struct Batch<'a, T> {
    lines: Lines<'a, T>,
    /// The line of each member, from the batch's first to some way past its last.
    rows: &'a [usize],
    starts: &'a [usize],
}

impl<'a, T> Batch<'a, T> {
    /// Enough that the memory system always has a few dozen lines to fetch.
    const MEMBERS_AHEAD: usize = 64;

    #[inline(always)]
    pub fn segments(&self) -> usize {
        self.starts.len() - 1
    }

    /// The members of a segment. Both count from the batch's first.
    #[inline(always)]
    pub fn members(&self, segment: usize) -> Range<usize> {
        self.starts[segment] - self.starts[0]..self.starts[segment + 1] - self.starts[0]
    }

    #[inline(always)]
    pub fn element(&self, member: usize, column: usize) -> T
    where
        T: Copy,
    {
        self.lines.line(self.rows[member])[column]
    }

    /// Some columns of a member. The same columns of a later member are prefetched.
    #[inline(always)]
    pub fn term(&self, member: usize, at: usize, count: usize) -> &'a [T] {
        let (data, stride) = self.lines.parts();
        if let Some(&later) = self.rows.get(member + Self::MEMBERS_AHEAD) {
            let start = data.as_ptr().wrapping_add(later * stride + at);
            (0..count).step_by(64 / size_of::<T>()).for_each(|at| prefetch(start.wrapping_add(at)));
            // A masked load waits for the lines of its whole vector.
            prefetch(start.wrapping_add(count.next_multiple_of(64 / size_of::<T>()) - 1));
        }
        &data[self.rows[member] * stride + at..][..count]
    }
}

pub(super) fn reduce<T: Staged>(
    cx: &Context,
    plan: &Plan,
    source: &Source<T>,
    reducer: &dyn Reducer<T>,
    sink: &Sink,
) -> Result<()> {
    let groups = Groups::new(cx, plan)?;
    source.reordered(cx, groups.order(), |terms| {
        let grid = Grid::fixed(cx, [plan.segments, terms.width()], [1, COLUMNS], false);
        let walk = Walk { groups: &groups, terms, reducer, sink };
        // A segment that would keep one thread busy while the others idle is left for all to share.
        let giant = (groups.all_members() / (4 * cx.threads())).max(MEMBERS);
        let giants = Mutex::new(Vec::new());
        grid.for_cuts(&groups.cuts(cx, terms.width()), |band| {
            band.for_tiles(|tile| walk.tile(tile, giant));
            if groups.members(band.rows()).len() > giant {
                let starts = &groups.starts[..];
                let found =
                    band.rows().filter(|&segment| starts[segment + 1] - starts[segment] > giant);
                giants.lock().unwrap_or_else(PoisonError::into_inner).extend(found);
            }
        });
        for segment in giants.into_inner().unwrap_or_else(PoisonError::into_inner) {
            cx.note(Variant::SegmentGiant);
            grid.for_cuts(&[segment, segment + 1], |band| band.for_tiles(|tile| walk.long(tile)));
        }
    })
}

fn numbers(range: Range<usize>) -> Scratch<usize> {
    let mut numbers = Scratch::new(range.len());
    numbers.iter_mut().zip(range).for_each(|(slot, number)| *slot = number);
    numbers
}

struct Walk<'a, T> {
    groups: &'a Groups,
    terms: Terms<'a, T>,
    reducer: &'a dyn Reducer<T>,
    sink: &'a Sink<'a>,
}

impl<T: Staged> Walk<'_, T> {
    /// Writes the segments of a tile, except those of more than `giant` members.
    fn tile(&self, tile: &Tile, giant: usize) {
        let (cx, starts, width) = (tile.cx(), &self.groups.starts[..], tile.width());
        let in_place = self.terms.in_place(tile.columns());
        let most = if in_place.is_some() { MEMBERS } else { staged_terms::<T>(width) };
        let Range { start: mut first, end } = tile.rows();
        while first < end {
            let candidates = &starts[first + 1..=end.min(first + staged_terms::<T>(width))];
            let count = candidates.partition_point(|&start| start - starts[first] <= most);
            let part = tile.with_rows(first..first + count.max(1));
            let members = self.groups.members(part.rows());
            let batch = |lines: Lines<T>, rows: &[usize]| {
                let batch = Batch { lines, rows, starts: &starts[first..=first + count] };
                self.sink.write(&part, |out| self.reducer.batch(cx, &batch, out));
            };
            match in_place {
                _ if members.len() > giant => {}
                _ if count == 0 => self.long(&part),
                Some(lines) => {
                    cx.note(Variant::SegmentInPlace);
                    match self.terms.rows() {
                        Some(rows) => batch(lines, &rows[members.start..]),
                        None => batch(lines, &numbers(members)),
                    }
                }
                None => {
                    cx.note(Variant::SegmentStaged);
                    batch(
                        self.terms.load(cx, members.clone(), tile.columns()).lines(),
                        &numbers(0..members.len()),
                    );
                }
            }
            first = part.rows().end;
        }
    }

    fn long(&self, tile: &Tile) {
        tile.cx().note(Variant::SegmentLong);
        let members = self.groups.members(tile.rows());
        self.sink.write(tile, |out| {
            self.reducer.long(tile.cx(), self.terms, members, tile.columns(), out.line(0))
        });
    }
}
