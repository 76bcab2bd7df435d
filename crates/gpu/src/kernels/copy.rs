//! Copies between two sets of strides, which is all that rearranging is.

use core::array::from_fn;

use samebits_math::value::{nearest, real};

use crate::share::Share;
use crate::{Axes, Line, Plain, Thread};

/// A copy in which neighbouring threads take neighbouring elements.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Direct {
    pub axes: Axes<2>,
    pub count: u64,
    /// The source and the target, each with a stride of 1.
    pub ends: [Line; 2],
}

/// Where the element at `offset` from the start of `line` is, if elements are `T`s.
fn start<T>(line: &Line, offset: i64) -> u64 {
    line.moved(offset).start(0, size_of::<T>().ilog2())
}

pub(super) fn direct<T: Plain + Default>(job: &Direct, thread: Thread) {
    let [source, target] = &job.ends;
    let fetch = |position| {
        let [from, to] = job.axes.offsets(position);
        (source.buffer.read::<T>(start::<T>(source, from)), to)
    };
    Share::of_grid(thread).pipeline(job.count, 4, fetch, |_, (element, to)| {
        target.buffer.write(start::<T>(target, to), element);
    });
}

/// A copy from one float dtype to another.
pub(super) fn cast(job: &Direct, thread: Thread) {
    let [source, target] = &job.ends;
    Share::of_grid(thread).each(job.count, |position| {
        let [from, to] = job.axes.offsets(position);
        let value = real(source.dtype, source.bits(from) as u64);
        target.set_bits(to, nearest(target.dtype, value));
    });
}

/// The threads in a block of [`Tiled`].
pub const THREADS: u32 = 256;
/// The elements of a tile that each thread moves.
const DEPTH: usize = 8;
/// The most elements in a tile.
pub const TILE: u32 = THREADS * DEPTH as u32;

/// Where an element of a tile is kept in shared memory. Skipping one slot in 32 spreads the
/// elements of a column over the banks.
pub const fn slot(position: u32) -> u32 {
    position + position / 32
}

/// A copy by way of tiles in shared memory. Each is read in the source's order and written in the
/// target's. Offsets within a tile fit an `i32`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tiled {
    /// Where each tile starts in the source and in the target.
    pub tiles: Axes<2>,
    /// For a position in the source's order: its offset there, and its position in the target's.
    pub reads: Axes<2>,
    /// For a position in the target's order: its offset there.
    pub writes: Axes<1>,
    pub count: u64,
    pub volume: u32,
    pub ends: [Line; 2],
}

/// Elements are `T`s, and are kept in shared memory as `S`s, of at least a word.
pub(super) fn tiled<T, S>(job: &Tiled, thread: Thread)
where
    T: Plain + Default + TryFrom<S>,
    S: Plain + From<T>,
{
    /// Keeps offsets unsigned, so that each takes one register even once it is extended.
    const BIAS: i64 = 1 << 31;
    let ([source, target], kept) = (&job.ends, thread.shared::<S>(0));
    let position = |turn: usize| thread.index + turn as u32 * THREADS;
    let exists = |turn| position(turn) < job.volume;
    // Every tile has the same shape, so each thread works out its part only once.
    let places: [_; DEPTH] = from_fn(|turn| {
        let position = position(turn).min(job.volume - 1).into();
        let ([from, order], [to]) = (job.reads.offsets(position), job.writes.offsets(position));
        ((from + BIAS) as u32, slot(order as u32), (to + BIAS) as u32)
    });
    let mut tile = u64::from(thread.block);
    while tile < job.count {
        let [from, to] = job.tiles.offsets(tile).map(|offset| offset - BIAS);
        let read =
            |turn: usize| source.buffer.read(start::<T>(source, from + i64::from(places[turn].0)));
        let elements: [T; DEPTH] =
            from_fn(|turn| if exists(turn) { read(turn) } else { T::default() });
        for turn in 0..DEPTH {
            if exists(turn) {
                kept.set(places[turn].1, elements[turn].into());
            }
        }
        thread.barrier();
        for turn in 0..DEPTH {
            if exists(turn) {
                let element = T::try_from(kept.get(slot(position(turn)))).unwrap_or_default();
                target.buffer.write(start::<T>(target, to + i64::from(places[turn].2)), element);
            }
        }
        thread.barrier();
        tile += u64::from(thread.grid.blocks);
    }
}
