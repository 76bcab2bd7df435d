//! `samebits op matmul`.

use super::{Job, Outputs};
use crate::Result;
use crate::input::{Input, Placed, read_optional};

const AFTER_HELP: &str = "\
The result is named output. --grad adds grad, for a; b_grad; and bias_grad if there is a bias.

Examples:
  samebits op matmul a.npy b.npy -o product.npy
  samebits op matmul x.npy layer.npz:weight --bias layer.npz:bias --grad -o out.npz";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Floats: a row, a matrix, or a stack of matrices
    a: Input,
    /// Floats: a column, a matrix, or a stack of matrices
    b: Input,
    /// Floats to add, which broadcast to the product
    #[arg(long, value_name = "TENSOR")]
    bias: Option<Input>,
}

impl Arguments {
    pub fn run(&self, job: &Job) -> Result<Outputs> {
        let (a, b) = (self.a.read(job.place)?, self.b.read(job.place)?);
        let bias = read_optional(&self.bias, job.place)?;
        let (a, b, bias) = (&a.view(), &b.view(), bias.as_ref().map(Placed::view));
        let mut planned = vec![("output", a.dtype()), ("grad", a.dtype()), ("b_grad", b.dtype())];
        planned.extend(bias.as_ref().map(|bias| ("bias_grad", bias.dtype())));
        job.outputs(&planned, || {
            let mut tensors = vec![match &bias {
                Some(bias) => samebits::matmul_with_bias(a, b, bias)?,
                None => samebits::matmul(a, b)?,
            }];
            if job.grad {
                let upstream = &job.upstream_for(&tensors[0])?;
                tensors.push(samebits::matmul_a_backward(upstream, a, b)?);
                tensors.push(samebits::matmul_b_backward(upstream, a, b)?);
                if let Some(bias) = &bias {
                    tensors.push(samebits::matmul_bias_backward(upstream, bias)?);
                }
            }
            Ok(tensors)
        })
    }
}
