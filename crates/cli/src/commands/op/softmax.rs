//! `samebits op softmax` and `log-softmax`.

use super::{Job, Outputs};
use crate::input::Input;
use crate::{Result, values};

const AFTER_HELP: &str = "\
The result is named output. --grad adds grad, for x.

With the default upstream gradient of ones, the gradient of softmax (not of log-softmax) is
mathematically zero, since its outputs sum to 1. Give another with --upstream.

Examples:
  samebits op softmax logits.npy -o probabilities.npy
  samebits op log-softmax logits.npy --axis 0 --grad --upstream dy.npy -o out.npz";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Floats
    x: Input,
    /// The axis to normalise along
    #[arg(long, default_value_t = -1)]
    #[arg(allow_hyphen_values = true, value_parser = values::integer::<isize>)]
    axis: isize,
}

impl Arguments {
    pub fn softmax(&self, job: &Job) -> Result<Outputs> {
        job.unary(
            &self.x,
            |x| samebits::softmax(x, self.axis),
            |_, output, upstream| Ok(samebits::softmax_backward(upstream, output, self.axis)?),
        )
    }

    pub fn log_softmax(&self, job: &Job) -> Result<Outputs> {
        job.unary(
            &self.x,
            |x| samebits::log_softmax(x, self.axis),
            |_, output, upstream| Ok(samebits::log_softmax_backward(upstream, output, self.axis)?),
        )
    }
}
