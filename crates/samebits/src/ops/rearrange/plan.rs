//! Checking the arguments of a rearrangement.

use samebits_math::rearrange::Blocks;

use super::{Call, ChannelOrder, Layout};
use crate::error::{bail, ensure};
use crate::tensor::PerAxis;
use crate::{Result, Shape};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    ToDepth,
    ToSpace,
}

impl Direction {
    /// Turns (input, output) into (space form, depth form), or back.
    pub fn orient<T>(self, (first, second): (T, T)) -> (T, T) {
        match self {
            Self::ToDepth => (first, second),
            Self::ToSpace => (second, first),
        }
    }
}

impl Layout {
    /// The axes of the channels, the height and the width. That of the batch is always 0.
    pub(super) fn axes(self) -> [usize; 3] {
        if self == Self::Nhwc { [3, 1, 2] } else { [1, 2, 3] }
    }

    /// How many channels each step along the channel axis stands for. If several, they lie along
    /// axis 4.
    pub(super) fn pack(self) -> usize {
        if self == Self::NchwVectC { 4 } else { 1 }
    }
}

impl Call<'_> {
    /// The shape of the result, if the arguments are valid.
    pub(super) fn check(&self) -> Result<Shape> {
        let (shape, dtype, block, layout) =
            (self.x.shape(), self.x.dtype(), self.block, self.layout);
        ensure!(block > 0, Value, "the block is 0; expected 1 or more");
        let (fits, expected) = match layout {
            Layout::Nchw => (shape.rank() == 4, "[N, C, H, W]"),
            Layout::Nhwc => (shape.rank() == 4, "[N, H, W, C]"),
            Layout::NchwVectC => (matches!(**shape, [_, _, _, _, 4]), "[N, C/4, H, W, 4]"),
        };
        ensure!(fits, Value, "x has shape {shape}; expected {expected} for layout {layout}");
        ensure!(
            layout.pack() == 1 || dtype.size() == 1,
            DType,
            "x is {dtype}; expected an 8-bit dtype for layout {layout}"
        );

        let mut sizes = PerAxis::from_slice(shape);
        let names = ["channels", "height", "width"];
        for (axis, name) in layout.axes().into_iter().zip(names) {
            let (is_channels, size) = (axis == layout.axes()[0], shape[axis] as u128);
            let (factor, what) = match is_channels {
                true => ((block as u128).pow(2), "the square of the block"),
                false => (block as u128, "the block"),
            };
            if is_channels == (self.direction == Direction::ToSpace) {
                ensure!(
                    size.is_multiple_of(factor),
                    Value,
                    "axis {axis} ({name}) of shape {shape} has size {size}; expected a multiple \
                     of {factor}, {what}"
                );
                sizes[axis] = (size / factor) as usize;
            } else if let Ok(grown) = isize::try_from(size.saturating_mul(factor)) {
                sizes[axis] = grown as usize;
            } else {
                bail!(
                    Value,
                    "block {block} makes axis {axis} ({name}) of shape {shape} longer than {}",
                    isize::MAX
                );
            }
        }
        Shape::new(&sizes)
    }
}

/// A valid rearrangement of a tensor that is not empty, so that no product of sizes overflows.
pub(super) struct Plan {
    pub direction: Direction,
    pub layout: Layout,
    pub blocks: Blocks,
}

impl Plan {
    pub fn new(call: &Call, result: &Shape) -> Self {
        let Call { direction, block, layout, order, .. } = *call;
        let (space, _) = direction.orient((call.x.shape(), result));
        let channels = space[layout.axes()[0]] * layout.pack();
        let blocks = match order {
            ChannelOrder::Dcr => Blocks::dcr(block, channels),
            ChannelOrder::Crd => Blocks::crd(block, channels),
        };
        Self { direction, layout, blocks }
    }
}
