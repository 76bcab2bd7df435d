//! `samebits op sum` and `mean`.

use samebits::{Axes, Tensor, View};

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
        job.unary(&self.x, |x| samebits::sum(x, self.axes()), |x, _, each| self.spread(x, &each))
    }

    pub fn mean(&self, job: &Job) -> Result<Outputs> {
        job.unary(
            &self.x,
            |x| samebits::mean(x, self.axes()),
            |x, output, upstream| {
                let terms = x.shape().elements().checked_div(output.shape().elements());
                self.spread(x, &divide(&upstream, terms.unwrap_or(0).max(1))?.view())
            },
        )
    }

    fn axes(&self) -> Axes {
        self.axis.as_deref().map_or_else(Axes::default, Axes::from).keepdims(self.keepdims)
    }

    /// Repeats `each`, which has the result's shape, along the reduced axes of `x`.
    fn spread(&self, x: &View, each: &View) -> Result<Tensor> {
        expect_dtype_of(x, each)?;
        let mut sizes = x.shape().to_vec();
        match &self.axis {
            None => sizes.fill(1),
            Some(axes) => {
                for &axis in axes {
                    sizes[x.shape().axis(axis)?] = 1;
                }
            }
        }
        Ok(each.reshape(&sizes)?.broadcast_to(x.shape())?.to_tensor()?)
    }
}

/// `values / count`, rounded once. It is the mean of each value and `count - 1` zeros, which leaves
/// the rounding to the library.
fn divide(values: &View, count: usize) -> Result<Tensor> {
    let first = values.to_tensor()?;
    let mut padded = Tensor::zeros(values.dtype(), &[count, values.shape().elements()])?;
    padded.as_bytes_mut()[..first.as_bytes().len()].copy_from_slice(first.as_bytes());
    Ok(samebits::mean(&padded, 0)?.reshape(values.shape())?)
}
