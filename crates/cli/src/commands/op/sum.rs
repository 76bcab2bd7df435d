//! `samebits op sum` and `mean`.

use samebits::Axes;

use super::job::expect_dtype_of;
use super::{Job, Outputs};
use crate::input::Input;
use crate::{Result, values};

const AFTER_HELP: &str = "\
The result is named output. --grad adds grad, for x.

Examples:
  samebits op sum out.npz:grad
  samebits op mean images.npy --axis 0,2,3 --keepdims -o channel-means.npy";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Floats; or, for a sum, integers or bools
    x: Input,
    /// The axes to reduce, separated by commas [default: all]
    #[arg(long, value_name = "AXES", value_delimiter = ',')]
    #[arg(allow_hyphen_values = true, value_parser = values::integer::<isize>)]
    axis: Option<Vec<isize>>,
    /// Keep each reduced axis, with a size of 1
    #[arg(long)]
    keepdims: bool,
}

impl Arguments {
    pub fn sum(&self, job: &Job) -> Result<Outputs> {
        job.unary(
            &self.x,
            |x| samebits::sum(x, self.axes()),
            |x, _, upstream| {
                expect_dtype_of(x, &upstream)?;
                Ok(samebits::sum_backward(upstream, x.shape(), self.axes())?)
            },
        )
    }

    pub fn mean(&self, job: &Job) -> Result<Outputs> {
        job.unary(
            &self.x,
            |x| samebits::mean(x, self.axes()),
            |x, _, upstream| {
                expect_dtype_of(x, &upstream)?;
                Ok(samebits::mean_backward(upstream, x.shape(), self.axes())?)
            },
        )
    }

    fn axes(&self) -> Axes {
        self.axis.as_deref().map_or_else(Axes::default, Axes::from).keepdims(self.keepdims)
    }
}
