//! The axes of a copy, and the tiles that it is cut into.

use smallvec::SmallVec;

/// The bytes from which a run of memory is read or written at nearly full speed.
pub(super) const LONG_RUN: usize = 1024;
/// The bytes at which a tile stops growing if its runs are long, and at which it stops anyway.
const SMALL_TILE: usize = 8 << 10;
const LARGE_TILE: usize = 32 << 10;

/// An axis of a copy, with its strides in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Axis {
    pub size: usize,
    pub from: isize,
    pub to: isize,
}

impl Axis {
    /// The axis that counts whole groups of `count` along this one.
    pub fn in_steps_of(self, count: usize) -> Self {
        let [from, to] = [self.from, self.to].map(|stride| stride.wrapping_mul(count as isize));
        Self { size: self.size / count, from, to }
    }

    /// Positions in the source and the target, `steps` further along.
    pub fn advance(&self, [from, to]: [usize; 2], steps: usize) -> [usize; 2] {
        let steps = steps as isize;
        [from.wrapping_add_signed(steps * self.from), to.wrapping_add_signed(steps * self.to)]
    }
}

/// Axes, fastest first. The bytes of an element count as one, so nothing else knows of dtypes.
pub(super) type Axes = SmallVec<[Axis; 12]>;

pub(super) fn volume(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.size).product()
}

/// The same moves in the order of the target, along as few axes as can describe them.
pub(super) fn simplified(axes: impl Iterator<Item = Axis>) -> Axes {
    let mut axes: Axes = axes.filter(|axis| axis.size > 1).collect();
    axes.sort_unstable_by_key(|axis| axis.to);
    axes.dedup_by(|next, last| {
        let after = |stride: isize| stride.wrapping_mul(last.size as isize);
        let continues = (next.from, next.to) == (after(last.from), after(last.to));
        last.size *= if continues { next.size } else { 1 };
        continues
    });
    axes
}

/// `axes` into a target that holds them in this order, with no gaps.
pub(super) fn packed(axes: &[Axis]) -> impl Iterator<Item = Axis> {
    (0..axes.len()).map(|index| Axis { to: volume(&axes[..index]) as isize, ..axes[index] })
}

/// Orders axes as the source holds them. A stride of zero wraps around, and so comes last.
pub(super) fn source_order(axis: &Axis) -> usize {
    axis.from.unsigned_abs().wrapping_sub(1)
}

/// Repeats `offsets`, which are into the source and the target, along `axis`.
pub(super) fn repeat(offsets: &mut Vec<[isize; 2]>, axis: &Axis) {
    let count = offsets.len();
    offsets.reserve(count * (axis.size - 1));
    for index in 1..axis.size as isize {
        for at in 0..count {
            let [from, to] = offsets[at];
            offsets.push([from + index * axis.from, to + index * axis.to]);
        }
    }
}

/// The offsets in the source and the target of every position along `axes`.
pub(super) fn offsets(axes: &[Axis]) -> Vec<[isize; 2]> {
    let mut offsets = Vec::with_capacity(volume(axes));
    offsets.push([0, 0]);
    axes.iter().for_each(|axis| repeat(&mut offsets, axis));
    offsets
}

/// The part of each of `axes`, which are in the order of the target, that one tile covers.
///
/// The tile grows along whichever of its runs, in the source or in the target, is the shorter.
pub(super) fn tile(axes: &[Axis]) -> Axes {
    if volume(axes) <= SMALL_TILE {
        return axes.into();
    }
    let mut tile: Axes = axes.iter().map(|&axis| Axis { size: 1, ..axis }).collect();
    let in_target: SmallVec<[usize; 12]> = (0..axes.len()).collect();
    let mut in_source = in_target.clone();
    in_source.sort_unstable_by_key(|&index| source_order(&axes[index]));
    loop {
        // The bytes of a run, and the axis that would make it longer.
        let run = |order: &[usize]| {
            let cut = order.iter().position(|&index| tile[index].size < axes[index].size)?;
            let bytes: usize = order[..=cut].iter().map(|&index| tile[index].size).product();
            Some((bytes, order[cut]))
        };
        let Some((bytes, index)) = run(&in_target).min(run(&in_source)) else { return tile };
        if volume(&tile) >= if bytes >= LONG_RUN { SMALL_TILE } else { LARGE_TILE } {
            return tile;
        }
        // A small rest joins the tile, since it would have short runs of its own.
        let (size, whole) = (tile[index].size, axes[index].size);
        tile[index].size = if whole <= 3 * size { whole } else { 2 * size };
    }
}
