//! `samebits op`: one op on tensor files.

mod cross_entropy;
mod job;
mod matmul;
mod rearrange;
mod segment;
mod softmax;
mod sum;

use std::path::PathBuf;

use samebits::Place;
use samebits_files::Destination;

use super::{Report, Summary};
use crate::Result;
use crate::input::{Input, Placed, read_optional};
use job::{Job, Outputs};

const AFTER_HELP: &str = "\
Each input is FILE, if the file has one tensor, or FILE:TENSOR. Each output is printed with its
dtype, shape, fingerprint and, if it is a scalar, value. 'samebits op NAME --help' has an op's flags.

Examples:
  samebits op cross-entropy logits.npy labels.npy --grad -o out.npz
  samebits op softmax batch.npz:scores --axis 1 -o probabilities.npy
  samebits op sum out.npz:grad --json";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, subcommand_value_name = "NAME", subcommand_help_heading = "Ops")]
#[command(disable_help_subcommand = true, next_display_order = 50)]
pub struct Command {
    #[command(subcommand)]
    op: Op,
    /// Write the outputs to a .npy, .npz or .safetensors file
    #[arg(short, long, value_name = "OUT", global = true)]
    output: Option<PathBuf>,
    /// Add the gradients for the inputs
    #[arg(long, global = true)]
    grad: bool,
    /// With --grad: the gradient for the result [default: ones]
    #[arg(long, value_name = "TENSOR", global = true)]
    upstream: Option<Input>,
}

#[derive(clap::Subcommand)]
enum Op {
    /// The cross-entropy between the softmax of logits and labels or probabilities
    CrossEntropy(cross_entropy::Arguments),
    /// exp(x) / sum(exp(x)) along an axis
    Softmax(softmax::Arguments),
    /// The logarithm of the softmax, accurate even where that is nearly 1
    LogSoftmax(softmax::Arguments),
    /// The exact sum over axes, rounded once
    Sum(sum::Arguments),
    /// The exact mean over axes, rounded once
    Mean(sum::Arguments),
    /// Combine the rows that have the same id
    SegmentReduce(segment::Arguments),
    /// The matrix product, with an optional bias
    Matmul(matmul::Arguments),
    /// Move blocks of pixels into channels
    SpaceToDepth(rearrange::Arguments),
    /// Move channels into blocks of pixels
    DepthToSpace(rearrange::Arguments),
}

pub struct Computed {
    pub outputs: Vec<Summary>,
    /// Where they were written.
    pub file: Option<PathBuf>,
}

impl Report for Computed {}

impl Command {
    pub fn run(&self, place: Place) -> Result<Computed> {
        let destination = self.output.as_ref().map(Destination::new).transpose()?;
        let tensors = self.compute(place, destination.as_ref())?;
        let views: Vec<_> = tensors.iter().map(|(name, tensor)| (*name, tensor.view())).collect();
        let outputs = views.iter().map(|(name, view)| Summary::new(name, view));
        let outputs = outputs.collect::<Result<_>>()?;
        if let Some(destination) = destination {
            destination.write(&views)?;
        }
        Ok(Computed { outputs, file: self.output.clone() })
    }

    /// The inputs are unmapped when this returns, as Windows needs before one can be replaced.
    fn compute(&self, place: Place, destination: Option<&Destination>) -> Result<Outputs> {
        if self.upstream.is_some() && !self.grad {
            return Err("--upstream is given without --grad; expected both or neither".into());
        }
        let upstream = read_optional(&self.upstream, place)?;
        let job = Job {
            place,
            grad: self.grad,
            upstream: upstream.as_ref().map(Placed::view),
            destination,
            one: Default::default(),
        };
        match &self.op {
            Op::CrossEntropy(arguments) => arguments.run(&job),
            Op::Softmax(arguments) => arguments.softmax(&job),
            Op::LogSoftmax(arguments) => arguments.log_softmax(&job),
            Op::Sum(arguments) => arguments.sum(&job),
            Op::Mean(arguments) => arguments.mean(&job),
            Op::SegmentReduce(arguments) => arguments.run(&job),
            Op::Matmul(arguments) => arguments.run(&job),
            Op::SpaceToDepth(arguments) => arguments.space_to_depth(&job),
            Op::DepthToSpace(arguments) => arguments.depth_to_space(&job),
        }
    }
}
