//! Rearranging as a copy between two sets of strides.
//!
//! Split a row into (row of blocks, row in the block), a column likewise, and a depth channel into
//! the three numbers that it is made of. Both forms then have the same axes, in different orders.

use samebits_math::rearrange::Blocks;

use super::{Direction, Plan};
use crate::cpu::{Variant, permute};
use crate::gpu::Gpu;
use crate::tensor::{Geometry, PerAxis};
use crate::{Context, Layout, Result, Shape, Tensor, View, ViewMut};

/// A size, with its strides in the space form and in the depth form.
type Shared = (usize, isize, isize);

/// The strides of a batch of images.
#[derive(Clone, Copy)]
struct Strides {
    batch: isize,
    /// From one pack of channels to the next.
    pack: isize,
    row: isize,
    column: isize,
    /// From one channel of a pack to the next.
    lane: isize,
}

impl Strides {
    fn new(layout: Layout, strides: &[isize]) -> Self {
        let [pack, row, column] = layout.axes().map(|axis| strides[axis]);
        Self { batch: strides[0], pack, row, column, lane: strides.get(4).copied().unwrap_or(0) }
    }
}

pub(super) fn rearrange(cx: &Context, plan: &Plan, x: &View, mut out: ViewMut) -> Result<()> {
    let (space, depth) = plan.direction.orient((&x.geometry, &out.geometry));
    let [_, height, width] = plan.layout.axes().map(|axis| depth.shape[axis]);
    let (sizes, pack) = ([depth.shape[0], height, width], plan.layout.pack());
    let [space, depth] = [space, depth].map(|form| Strides::new(plan.layout, &form.strides));
    if let Some(axes) = shared_axes(plan, sizes, space, depth, pack) {
        return copy(cx, plan.direction, &axes, x, out);
    }

    // Packs straddle the rows of blocks, so no strides describe the move. It takes two, by way of
    // a depth form whose packs are whole blocks of a pack of the space form.
    cx.note(Variant::RearrangeTwice);
    let (area, packs) = (plan.blocks.block.pow(2), plan.blocks.channels / pack);
    let shape = Shape::new(&[sizes[0], packs, height, width, area * pack])?;
    let mut halfway = Tensor::scratch(cx, x.dtype(), shape)?;
    let whole = Strides::new(plan.layout, halfway.view().strides());
    let gathering = shared_axes(plan, sizes, space, whole, area * pack).expect("packs are whole");
    let repacking = [
        (sizes[0], whole.batch, depth.batch),
        (packs, whole.pack, depth.pack.wrapping_mul(area as isize)),
        (height, whole.row, depth.row),
        (width, whole.column, depth.column),
        (area, pack as isize, depth.pack),
        (pack, 1, depth.lane),
    ];
    let (first, second) = plan.direction.orient((&gathering[..], &repacking[..]));
    copy(cx, plan.direction, first, x, halfway.view_mut())?;
    copy(cx, plan.direction, second, &halfway.view(), (&mut out).into())
}

/// The axes that both forms share, if there are such when the depth form has packs of `depth_pack`.
/// `sizes` are the batch, the height and the width of the depth form.
fn shared_axes(
    plan: &Plan,
    [batch, height, width]: [usize; 3],
    space: Strides,
    depth: Strides,
    depth_pack: usize,
) -> Option<PerAxis<Shared>> {
    let (Blocks { block, channels, channel_step, element_step }, pack) =
        (plan.blocks, plan.layout.pack());
    // Only the stride of an axis of size 1 can wrap around, and that is never used.
    let times = |stride: isize, count: usize| stride.wrapping_mul(count as isize);
    let mut axes = PerAxis::from_slice(&[
        (batch, space.batch, depth.batch),
        (height, times(space.row, block), depth.row),
        (width, times(space.column, block), depth.column),
    ]);
    let parts_of_channel = [
        (channels / pack, space.pack, channel_step * pack),
        (pack, space.lane, channel_step),
        (block, space.row, element_step * block),
        (block, space.column, element_step),
    ];
    for (size, stride, step) in parts_of_channel.into_iter().filter(|&(size, ..)| size > 1) {
        if step.is_multiple_of(depth_pack) {
            axes.push((size, stride, times(depth.pack, step / depth_pack)));
            continue;
        }
        let within = size.min(depth_pack / step);
        if !depth_pack.is_multiple_of(step * within) || !size.is_multiple_of(within) {
            return None;
        }
        axes.push((within, stride, times(depth.lane, step)));
        axes.push((size / within, times(stride, within), depth.pack));
    }
    Some(axes)
}

fn copy(cx: &Context, direction: Direction, axes: &[Shared], x: &View, out: ViewMut) -> Result<()> {
    let shape = Shape::new(&axes.iter().map(|axis| axis.0).collect::<PerAxis<_>>())?;
    let (from, to) = axes.iter().map(|&(_, space, depth)| direction.orient((space, depth))).unzip();
    let from = Geometry { shape: shape.clone(), strides: from, ..x.geometry };
    let to = Geometry { shape, strides: to, ..out.geometry };
    let (from, to) =
        (View { data: x.data, geometry: from }, ViewMut { data: out.data, geometry: to });
    if cx.is_on_gpu() {
        return Gpu::run(cx, |gpu| gpu.copy(&(&from).into(), &to.into()));
    }
    permute(cx, &from, to);
    Ok(())
}
