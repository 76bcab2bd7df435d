//! `samebits op segment-reduce`.

use samebits::{OutOfRange, SegmentOp, SegmentReduce, Value};

use super::{Job, Outputs};
use crate::input::{Input, Placed, read_optional};
use crate::{Result, values};

const AFTER_HELP: &str = "\
The result is named output. --grad adds grad, for the data, and weights_grad if there are weights.

Examples:
  samebits op segment-reduce messages.npy nodes.npy --op max --fill -inf -o pooled.npy
  samebits op segment-reduce table.npy bags.npy --indices words.npy --weights tfidf.npy --grad";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Rows along axis 0: floats or, for sum, min and max, integers
    data: Input,
    /// The segment of each row, sorted or not
    ids: Input,
    /// The number of segments [default: the largest id plus 1]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    #[arg(value_parser = values::count::<usize>)]
    num_segments: Option<usize>,
    /// How the rows of a segment are combined
    #[arg(long, default_value_t, ignore_case = true)]
    #[arg(value_parser = values::one_of(SegmentOp::ALL, SegmentOp::name))]
    op: SegmentOp,
    /// One row of the data per id, to reduce in place of the data (an embedding bag)
    #[arg(long, value_name = "TENSOR")]
    indices: Option<Input>,
    /// One factor per id, which scales its row
    #[arg(long, value_name = "TENSOR")]
    weights: Option<Input>,
    /// The result of an empty segment [default: 0, or 1 for prod]
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = values::element)]
    fill: Option<Value>,
    /// What becomes of an id that is negative or too large
    #[arg(long, value_name = "POLICY", default_value_t, ignore_case = true)]
    #[arg(value_parser = values::one_of(OutOfRange::ALL, OutOfRange::name))]
    out_of_range: OutOfRange,
}

impl Arguments {
    pub fn run(&self, job: &Job) -> Result<Outputs> {
        let (data, ids) = (self.data.read(job.place)?, self.ids.read(job.place)?);
        let (data, ids) = (&data.view(), &ids.view());
        let (indices, weights) =
            (read_optional(&self.indices, job.place)?, read_optional(&self.weights, job.place)?);
        let options = &SegmentReduce {
            op: self.op,
            num_segments: self.num_segments,
            indices: indices.as_ref().map(Placed::view),
            weights: weights.as_ref().map(Placed::view),
            fill: self.fill,
            out_of_range: self.out_of_range,
        };
        let mut planned = vec![("output", data.dtype()), ("grad", data.dtype())];
        planned.extend(options.weights.as_ref().map(|weights| ("weights_grad", weights.dtype())));
        job.outputs(&planned, || {
            let mut tensors = vec![samebits::segment_reduce(data, ids, options)?];
            if job.grad {
                let upstream = &job.upstream_for(&tensors[0])?;
                tensors.push(samebits::segment_reduce_backward(upstream, data, ids, options)?);
                if weights.is_some() {
                    let grad = samebits::segment_reduce_weights_backward;
                    tensors.push(grad(upstream, data, ids, options)?);
                }
            }
            Ok(tensors)
        })
    }
}
