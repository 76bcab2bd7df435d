//! Copying between any two sets of strides, at about the speed of a plain copy.
//!
//! The copy is cut into cache-sized tiles that have long runs in both the source and the target.
//! All are alike, so one [`Program`] is compiled for them: a few passes of byte shuffles, and then
//! the runs to store. Nothing here depends on the dtype, or on what the axes mean.

mod ahead;
mod axes;
mod ends;
mod pass;
mod program;
mod route;
mod runs;
mod shuffle;
#[cfg(test)]
mod tests;

use axes::{Axes, Axis, simplified, source_order, volume};
use ends::{LINE, Source, Target};
use program::Program;

use super::Variant;
use super::panel::Sink;
use super::simd::fence;
use crate::{Context, View, ViewMut};

/// The fewest bytes that repay waking a thread.
const GRAIN: usize = 128 << 10;

/// Copies `from` to `to`, which has the same dtype and shape.
pub(crate) fn permute(cx: &Context, from: &View, to: ViewMut) {
    permute_with(cx, from, to, Thresholds::TUNED);
}

/// The sizes from which ways that suit large copies are taken.
#[derive(Clone, Copy, Debug)]
struct Thresholds {
    /// The bytes from which the target is written past the cache.
    stream: usize,
    /// The bytes from which the source is unlikely to be in the nearer caches.
    prefetch: usize,
    /// The loads from which it pays to look for a route with fewer, which takes microseconds.
    search: usize,
}

impl Thresholds {
    const TUNED: Self = Self { stream: Sink::STREAM_FROM, prefetch: 2 << 20, search: 100_000 };
}

fn permute_with(cx: &Context, from: &View, to: ViewMut, thresholds: Thresholds) {
    let (size, count) = (to.dtype().size(), to.shape().elements());
    if count == 0 {
        return;
    }
    assert!(from.dtype() == to.dtype() && from.shape() == to.shape() && to.geometry.is_nested());
    let mut origins = [from.geometry.offset * size, to.geometry.offset * size];
    let axes = from.geometry.steps().zip(to.geometry.steps()).map(|((count, from), (_, to))| {
        let axis = Axis { size: count, from: from * size as isize, to: to * size as isize };
        if to > 0 {
            return axis;
        }
        // Going backwards along an axis moves the same elements, so the target can always ascend.
        origins = axis.advance(origins, count - 1);
        Axis { size: count, from: -axis.from, to: -axis.to }
    });
    let axes = simplified(axes.chain([Axis { size, from: 1, to: 1 }]));
    let to = Target::new(to.data.host(), count * size >= thresholds.stream);
    Job { cx, from: from.data.host(), to, thresholds }.copy(axes, origins);
}

struct Job<'a> {
    cx: &'a Context,
    from: &'a [u8],
    to: Target<'a>,
    thresholds: Thresholds,
}

impl Job<'_> {
    /// Copies what whole tiles cover. What they leave along an axis is a copy of its own.
    fn copy(&self, mut axes: Axes, origins: [usize; 2]) {
        let tile = axes::tile(&axes);
        for (index, part) in tile.iter().enumerate() {
            let left = axes[index].size % part.size;
            if left > 0 {
                self.cx.note(Variant::PermuteRest);
                let mut rest = axes.clone();
                (rest[index].size, axes[index].size) = (left, axes[index].size - left);
                self.copy(rest, part.advance(origins, axes[index].size));
            }
        }
        let grid = axes.iter().zip(&tile).map(|(axis, part)| axis.in_steps_of(part.size));
        let mut grid = simplified(grid);
        grid.sort_unstable_by_key(source_order);
        self.copy_tiles(&simplified(tile.into_iter()), &grid, origins);
    }

    fn copy_tiles(&self, tile: &[Axis], grid: &[Axis], origins: [usize; 2]) {
        let (cx, tiles) = (self.cx, volume(grid));
        let aligned = self.to.at(origins[1]).address().addr().is_multiple_of(LINE)
            && grid.iter().all(|axis| axis.to.unsigned_abs().is_multiple_of(LINE));
        let program = Program::new(cx, tile, tiles, self.thresholds, self.to.streams(), aligned);
        let locate = |index: usize| {
            let step = |(origins, rest), axis: &Axis| {
                (axis.advance(origins, rest % axis.size), rest / axis.size)
            };
            grid.iter().fold((origins, index), step).0
        };
        cx.for_ranges(tiles, GRAIN / volume(tile), |range| {
            let mut scratch = program.scratch();
            for index in range {
                // The last lines of the very next tile would not arrive in time.
                let ([source, target], [later, _]) = (locate(index), locate(index + 2));
                let [from, later] =
                    [source, later].map(|origin| Source { memory: self.from, origin });
                // SAFETY: the target's axes are nested, so no two tiles share a byte of it.
                unsafe { program.run(cx, from, self.to.at(target), later, &mut scratch) };
            }
            if self.to.streams() {
                cx.note(Variant::PermuteStreamed);
                fence();
            }
        });
    }
}
