//! Fetching a later tile while this one is shuffled and stored.

use super::axes::{Axis, offsets, simplified};
use super::ends::{LINE, Source};
use crate::cpu::simd::prefetch;

/// An offset within each cache line of the source that `tile` reads.
pub(super) fn lines(tile: &[Axis]) -> Vec<isize> {
    let read = tile.iter().filter(|axis| axis.from != 0);
    let first: isize = read.clone().map(|axis| axis.from.min(0) * (axis.size as isize - 1)).sum();
    let axes = simplified(read.map(|axis| Axis { from: 0, to: axis.from.abs(), ..*axis }));
    // A run goes on across gaps that are too small to hold a line.
    let (mut last, mut within) = (0, 0);
    while let Some(axis) = axes.get(within).filter(|axis| axis.to <= last + LINE as isize) {
        (last, within) = (last + axis.to * (axis.size as isize - 1), within + 1);
    }
    let run = (0..last).step_by(LINE).chain([last]);
    let starts = offsets(&axes[within..]).into_iter().map(|[_, start]| first + start);
    starts.flat_map(|start| run.clone().map(move |line| start + line)).collect()
}

/// Prefetches the lines of a tile at an even pace. All at once, they would stall the processor.
#[derive(Clone, Copy)]
pub(super) struct Ahead<'a> {
    origin: *const u8,
    left: &'a [isize],
    pace: usize,
}

impl<'a> Ahead<'a> {
    /// Gets through the `lines` of `tile` in so many `steps`.
    pub fn new(tile: Source, lines: &'a [isize], steps: usize) -> Self {
        let origin = tile.memory.as_ptr().wrapping_add(tile.origin);
        Self { origin, left: lines, pace: lines.len().div_ceil(steps.max(1)) }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        let (now, later) = self.left.split_at(self.pace.min(self.left.len()));
        now.iter().for_each(|&line| prefetch(self.origin.wrapping_offset(line)));
        self.left = later;
    }
}
