//! Storing a tile as runs of the target.

use fearless_simd::prelude::*;

use super::ahead::Ahead;
use super::axes::{Axis, LONG_RUN, offsets, packed, simplified};
use super::ends::{LINE, Source, Target};
use super::pass::Pass;
use crate::Context;
use crate::cpu::simd::{Backend, dispatch, prefetch};

/// The bytes from which a run surely holds a whole cache line, and so can be streamed.
const STREAMED: usize = 2 * LINE;
/// How many lines are streamed between two steps of prefetching.
const LINES_PER_STEP: usize = 4;

/// The pieces of a tile that have no gaps, either in the target or where they come from.
pub(super) struct Runs {
    length: usize,
    /// Where each comes from and goes to, in the order of the target.
    offsets: Vec<[isize; 2]>,
}

impl Runs {
    fn new(axes: &[Axis]) -> Self {
        let (length, outer) = match axes {
            [Axis { size, from: 1, to: 1 }, outer @ ..] => (*size, outer),
            _ => (1, axes),
        };
        Self { length, offsets: offsets(outer) }
    }

    /// The runs of a tile that is still in the source, if they are long.
    pub fn from_source(tile: &[Axis]) -> Option<Self> {
        matches!(tile, [Axis { size: LONG_RUN.., from: 1, to: 1 }, ..]).then(|| Self::new(tile))
    }

    /// The runs of a tile that passes have [`packed`].
    pub fn from_packed(tile: &[Axis]) -> Self {
        let axes = tile.iter().zip(packed(tile));
        Self::new(&simplified(axes.map(|(&axis, packed)| Axis { from: packed.to, ..axis })))
    }

    /// A pass that does the work of `packing` and of these runs at once, if each vector is full and
    /// lies within a run. To be streamed, vectors must also make up whole cache lines.
    pub fn merged_into(&self, packing: &Pass, stream: bool) -> Option<Pass> {
        let (width, length) = (packing.full_width()? as isize, self.length as isize);
        let mut run = 0;
        packing.retargeted(|at| {
            run += usize::from(at >= self.offsets[run][0] + length);
            let [start, target] = self.offsets[run];
            let aligned = (length | target) % LINE as isize == 0 && at & (width - 1) == 0;
            let fits = at + width <= start + length && (aligned || !stream);
            fits.then_some(target + at - start)
        })
    }

    /// How often [`Self::copy`] calls [`Ahead::step`], at least.
    pub fn steps(&self, stream: bool) -> usize {
        let lines = if stream && self.length >= STREAMED { self.length / LINE - 1 } else { 0 };
        self.offsets.len() * lines.div_ceil(LINES_PER_STEP)
    }

    /// Prefetches the lines that streamed runs fill only in part, which go through the cache.
    pub fn prefetch_ends(&self, to: Target) {
        if to.streams() && self.length >= STREAMED {
            let starts = self.offsets.iter().map(|&[_, at]| to.address().wrapping_offset(at));
            let ends = starts.flat_map(|start| [start, start.wrapping_add(self.length)]);
            ends.filter(|end| !end.addr().is_multiple_of(LINE)).for_each(prefetch);
        }
    }

    /// Copies each run.
    ///
    /// # Safety
    ///
    /// No other thread may touch the runs in the target.
    pub unsafe fn copy(&self, cx: &Context, from: Source, to: Target, ahead: &mut Ahead) {
        let runs = |length: usize| {
            self.offsets.iter().map(move |&[source, target]| {
                assert!(target >= 0 && target as usize + length <= to.bytes());
                // SAFETY: the run is in bounds, and the caller's alone.
                (&from.memory[from.index(source)..][..length], unsafe { to.lend(target, length) })
            })
        };
        let copy = |(from, to): (&[u8], &mut [u8])| to.copy_from_slice(from);
        // A constant length makes a single element one move rather than a call.
        match self.length {
            1 => runs(1).for_each(copy),
            2 => runs(2).for_each(copy),
            4 => runs(4).for_each(copy),
            8 => runs(8).for_each(copy),
            length @ STREAMED.. if to.streams() => {
                dispatch!(cx, simd => stream(simd, runs(length), ahead));
            }
            length => runs(length).for_each(copy),
        }
    }
}

#[inline(always)]
fn stream<'a, 'b, S: Backend>(
    simd: S,
    runs: impl Iterator<Item = (&'a [u8], &'b mut [u8])>,
    ahead: &mut Ahead,
) {
    let width = S::u8s::LEN;
    for (from, to) in runs {
        let head = to.as_ptr().addr().wrapping_neg() % LINE;
        let tail = to.len() - (to.len() - head) % LINE;
        let steps = from[head..tail].chunks(LINES_PER_STEP * LINE);
        for (from, to) in steps.zip(to[head..tail].chunks_mut(LINES_PER_STEP * LINE)) {
            ahead.step();
            for (from, to) in from.chunks_exact(width).zip(to.chunks_exact_mut(width)) {
                S::stream(S::u8s::from_slice(simd, from), to);
            }
        }
        for part in [0..head, tail..to.len()] {
            if !part.is_empty() {
                to[part.clone()].copy_from_slice(&from[part]);
            }
        }
    }
}
