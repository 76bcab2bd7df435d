//! Where space-to-depth puts each element, and where depth-to-space finds it.

/// How the square blocks of an image correspond to channels.
///
/// A position is `[channel, row, column]`. The *space* form has `channels` channels. The *depth*
/// form has `block²` times as many, and is `block` times lower and narrower.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Blocks {
    /// The side of a block.
    pub block: usize,
    /// The number of channels in the space form.
    pub channels: usize,
    /// How far the depth channel moves with the space channel.
    pub channel_step: usize,
    /// How far it moves from one element of a block to the next, in row-major order.
    pub element_step: usize,
}

impl Blocks {
    /// Element (i, j) of a block in channel c goes to channel (i·b + j)·C + c.
    pub const fn dcr(block: usize, channels: usize) -> Self {
        Self { block, channels, channel_step: 1, element_step: channels }
    }

    /// Element (i, j) of a block in channel c goes to channel c·b² + i·b + j.
    pub const fn crd(block: usize, channels: usize) -> Self {
        Self { block, channels, channel_step: block * block, element_step: 1 }
    }

    /// The position in the depth form of a position in the space form.
    #[inline]
    pub const fn to_depth(self, [channel, row, column]: [usize; 3]) -> [usize; 3] {
        let Self { block, channel_step, element_step, .. } = self;
        let element = row % block * block + column % block;
        [channel * channel_step + element * element_step, row / block, column / block]
    }

    /// The position in the space form of a position in the depth form.
    #[inline]
    pub const fn to_space(self, [channel, row, column]: [usize; 3]) -> [usize; 3] {
        let Self { block, channels, channel_step, element_step } = self;
        let element = channel / element_step % (block * block);
        let (row, column) = (row * block + element / block, column * block + element % block);
        [channel / channel_step % channels, row, column]
    }
}
