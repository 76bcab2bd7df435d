//! `samebits op cross-entropy`.

use samebits::{CrossEntropy, Reduction};

use super::{Job, Outputs};
use crate::input::{Input, Placed, read_optional};
use crate::{Result, values};

const AFTER_HELP: &str = "\
The options have PyTorch's meanings. The output is loss. --grad adds grad, for the logits, and
target_grad if the target holds probabilities.

Examples:
  samebits op cross-entropy logits.npy labels.npy --grad -o out.npz
  samebits op cross-entropy batch.npz:logits batch.npz:labels --ignore-index -1 --reduction none
  samebits op cross-entropy pixels.npy classes.npy --axis 1 --weight class-weights.npy";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Floats, with the classes along one axis
    logits: Input,
    /// Integer labels, in the logits' shape without the class axis; or float probabilities
    target: Input,
    /// The axis of the classes [default: the last, unless axis 1 would fit too]
    #[arg(long, allow_hyphen_values = true, value_parser = values::integer::<isize>)]
    axis: Option<isize>,
    /// One weight per class
    #[arg(long, value_name = "TENSOR")]
    weight: Option<Input>,
    /// The label of rows that add nothing to the loss or the gradient
    #[arg(long, value_name = "LABEL", default_value_t = CrossEntropy::default().ignore_index)]
    #[arg(allow_hyphen_values = true, value_parser = values::integer::<i64>)]
    ignore_index: i64,
    /// The part of each target, from 0 to 1, that is spread evenly over the classes
    #[arg(long, value_name = "X", default_value_t = CrossEntropy::default().label_smoothing)]
    #[arg(allow_hyphen_values = true, value_parser = values::real)]
    label_smoothing: f64,
    /// What becomes of the losses of the rows
    #[arg(long, default_value_t, ignore_case = true)]
    #[arg(value_parser = values::one_of(Reduction::ALL, Reduction::name))]
    reduction: Reduction,
}

impl Arguments {
    pub fn run(&self, job: &Job) -> Result<Outputs> {
        let (logits, target) = (self.logits.read(job.place)?, self.target.read(job.place)?);
        let (logits, target) = (&logits.view(), &target.view());
        let weight = read_optional(&self.weight, job.place)?;
        let options = &CrossEntropy {
            axis: self.axis,
            weight: weight.as_ref().map(Placed::view),
            ignore_index: self.ignore_index,
            label_smoothing: self.label_smoothing,
            reduction: self.reduction,
        };
        let has_probabilities = target.dtype().is_arithmetic();
        let mut planned = vec![("loss", logits.dtype()), ("grad", logits.dtype())];
        planned.extend(has_probabilities.then_some(("target_grad", target.dtype())));
        job.outputs(&planned, || {
            let loss = || samebits::cross_entropy(logits, target, options);
            let (loss, grad) = match &job.upstream {
                _ if !job.grad => return Ok(vec![loss()?]),
                None => samebits::cross_entropy_with_grad(logits, target, options)?,
                Some(upstream) => {
                    (loss()?, samebits::cross_entropy_backward(upstream, logits, target, options)?)
                }
            };
            if !has_probabilities {
                return Ok(vec![loss, grad]);
            }
            let upstream = job.upstream_for(&loss)?;
            let target_grad =
                samebits::cross_entropy_target_backward(upstream, logits, target, options)?;
            Ok(vec![loss, grad, target_grad])
        })
    }
}
