//! Space-to-depth and depth-to-space.

mod plan;
mod spec;
mod strides;

use plan::{Direction, Plan};

use super::produce;
use crate::names::named_enum;
use crate::{Context, Result, Tensor, View, ViewMut};

named_enum! {
    /// The axes of a batch of images.
    pub enum Layout as "layout" {
        /// `[batch, channels, height, width]`.
        Nchw = "NCHW",
        /// `[batch, height, width, channels]`.
        Nhwc = "NHWC",
        /// `[batch, channels / 4, height, width, 4]`, for 8-bit dtypes.
        NchwVectC = "NCHW_VECT_C",
    }
}

named_enum! {
    /// Which channel holds element (i, j) of a block of side b from channel c of C.
    ///
    /// There is no default, because the wrong order gives the right shape and no error.
    pub enum ChannelOrder as "channel order" {
        /// Channel (i·b + j)·C + c, as in TensorFlow.
        Dcr = "DCR",
        /// Channel c·b² + i·b + j, as in PyTorch's `pixel_shuffle` and `pixel_unshuffle`.
        Crd = "CRD",
    }
}

/// Moves each square of `block` by `block` pixels into the channels of one pixel.
///
/// `block` must divide the height and the width. Any dtype will do, and every bit is kept. This
/// is the inverse of [`depth_to_space`], and so its gradient too.
///
/// ```
/// use samebits::{ChannelOrder, Layout, View};
///
/// let image = View::new(&[0, 1, 2, 3, 10, 11, 12, 13], &[1, 2, 2, 2])?;
/// let pixel = samebits::space_to_depth(image, 2, Layout::Nchw, ChannelOrder::Dcr)?;
/// assert_eq!(*pixel.shape(), [1, 8, 1, 1]);
/// assert_eq!(pixel.as_slice::<i32>()?, [0, 10, 1, 11, 2, 12, 3, 13]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn space_to_depth<'a>(
    x: impl Into<View<'a>>,
    block: usize,
    layout: Layout,
    order: ChannelOrder,
) -> Result<Tensor> {
    Call { direction: Direction::ToDepth, x: x.into(), block, layout, order }.allocating()
}

/// [`space_to_depth`], into a buffer of the result's shape and the dtype of `x`.
pub fn space_to_depth_into<'a>(
    x: impl Into<View<'a>>,
    block: usize,
    layout: Layout,
    order: ChannelOrder,
    out: ViewMut,
) -> Result<()> {
    Call { direction: Direction::ToDepth, x: x.into(), block, layout, order }.writing(out)
}

/// Spreads the channels of each pixel over a square of `block` by `block` pixels.
///
/// `block²` must divide the number of channels. Any dtype will do, and every bit is kept. This is
/// the inverse of [`space_to_depth`], and so its gradient too.
///
/// ```
/// use samebits::{ChannelOrder, Layout, View};
///
/// let pixel = View::new(&[0, 1, 2, 3, 10, 11, 12, 13], &[1, 1, 1, 8])?;
/// let image = samebits::depth_to_space(pixel, 2, Layout::Nhwc, ChannelOrder::Crd)?;
/// assert_eq!(*image.shape(), [1, 2, 2, 2]);
/// assert_eq!(image.as_slice::<i32>()?, [0, 10, 1, 11, 2, 12, 3, 13]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn depth_to_space<'a>(
    x: impl Into<View<'a>>,
    block: usize,
    layout: Layout,
    order: ChannelOrder,
) -> Result<Tensor> {
    Call { direction: Direction::ToSpace, x: x.into(), block, layout, order }.allocating()
}

/// [`depth_to_space`], into a buffer of the result's shape and the dtype of `x`.
pub fn depth_to_space_into<'a>(
    x: impl Into<View<'a>>,
    block: usize,
    layout: Layout,
    order: ChannelOrder,
    out: ViewMut,
) -> Result<()> {
    Call { direction: Direction::ToSpace, x: x.into(), block, layout, order }.writing(out)
}

struct Call<'a> {
    direction: Direction,
    x: View<'a>,
    block: usize,
    layout: Layout,
    order: ChannelOrder,
}

impl Call<'_> {
    fn name(&self) -> &'static str {
        match self.direction {
            Direction::ToDepth => "space_to_depth",
            Direction::ToSpace => "depth_to_space",
        }
    }

    fn allocating(&self) -> Result<Tensor> {
        Context::enter(self.name(), self.x.place(), |cx| {
            let shape = self.check()?;
            produce(cx, self.x.dtype(), shape, |out| self.run(cx, out))
        })
    }

    fn writing(&self, out: ViewMut) -> Result<()> {
        Context::enter(self.name(), self.x.place(), |cx| {
            out.expect(cx, "the result", self.x.dtype(), &self.check()?)?;
            self.run(cx, out)
        })
    }

    fn run(&self, cx: &Context, out: ViewMut) -> Result<()> {
        if out.shape().elements() == 0 {
            return Ok(());
        }
        let plan = Plan::new(self, out.shape());
        if cx.is_reference() && !cx.is_on_gpu() {
            spec::rearrange(&plan, &self.x, out);
            return Ok(());
        }
        strides::rearrange(cx, &plan, &self.x, out)
    }
}
