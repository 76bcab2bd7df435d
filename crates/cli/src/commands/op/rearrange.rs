//! `samebits op space-to-depth` and `depth-to-space`.

use samebits::{ChannelOrder, Layout, Tensor, View};

use super::job::expect_dtype_of;
use super::{Job, Outputs};
use crate::input::Input;
use crate::{Result, values};

const AFTER_HELP: &str = "\
The result is named output. --grad adds grad, for x.

Orders, for pixel (i, j) of a block of size b, and channel c of C:
  DCR  channel (i*b + j)*C + c, as TensorFlow
  CRD  channel c*b*b + i*b + j, as PyTorch's pixel_shuffle

Examples:
  samebits op space-to-depth images.npy --block 2 --layout NHWC --order DCR -o packed.npy
  samebits op depth-to-space features.npy --block 4 --layout NCHW --order CRD -o upscaled.npy";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// A batch of images, of any dtype
    x: Input,
    /// The height and width of a block of pixels
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    #[arg(value_parser = values::count::<usize>)]
    block: usize,
    /// The order of the axes
    #[arg(long, ignore_case = true, value_parser = values::one_of(Layout::ALL, Layout::name))]
    layout: Layout,
    /// The order of the channels. It has no default, since a wrong guess is silent
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = values::one_of(ChannelOrder::ALL, ChannelOrder::name))]
    order: ChannelOrder,
}

type Move = fn(&Arguments, &View) -> samebits::Result<Tensor>;

const TO_DEPTH: Move = |how, x| samebits::space_to_depth(x, how.block, how.layout, how.order);
const TO_SPACE: Move = |how, x| samebits::depth_to_space(x, how.block, how.layout, how.order);

impl Arguments {
    pub fn space_to_depth(&self, job: &Job) -> Result<Outputs> {
        self.run(job, TO_DEPTH, TO_SPACE)
    }

    pub fn depth_to_space(&self, job: &Job) -> Result<Outputs> {
        self.run(job, TO_SPACE, TO_DEPTH)
    }

    /// The gradient of a permutation is its inverse.
    fn run(&self, job: &Job, forward: Move, inverse: Move) -> Result<Outputs> {
        job.unary(
            &self.x,
            |x| forward(self, x),
            |x, _, upstream| {
                expect_dtype_of(x, &upstream)?;
                Ok(inverse(self, &upstream)?)
            },
        )
    }
}
