//! Cross-entropy on a GPU.

use samebits_gpu::kernels::cross_entropy::CrossEntropy;
use samebits_gpu::kernels::{DENSE_CROSS_ENTROPY, LABEL_WEIGHTS, SPARSE_CROSS_ENTROPY};

use super::Reduction;
use super::plan::{Outputs, Plan, Target};
use crate::Result;
use crate::gpu::{Family, Gpu, Operand, Rows, Walk};
use crate::ops::sum::gpu::{Finish, reduce};

pub(super) fn run(gpu: &mut Gpu, plan: &Plan, outputs: Outputs) -> Result<()> {
    let (logits, axis) = (Operand::from(&plan.logits), plan.axis);
    let (compute, per_row) = (logits.dtype().compute(), logits.shape().collapsed(plan.classes()));
    let (target, ignored, has_labels) = match &plan.target {
        Target::Labels { labels, ignored } => (Operand::from(&labels.view), *ignored, true),
        Target::Probabilities(probabilities) => (gpu.input(probabilities, compute)?, None, false),
    };
    let weight = plan.weight.as_ref().map(|weight| gpu.input(weight, compute)).transpose()?;
    let mut upstream =
        outputs.upstream.map(|upstream| gpu.input(&upstream, compute)).transpose()?;
    if let Some(upstream) = &mut upstream {
        upstream.geometry = upstream.geometry.broadcast_to(&per_row)?;
    }
    let [loss, logits_grad, target_grad] = [outputs.loss, outputs.logits_grad, outputs.target_grad]
        .map(|out| out.map(|out| gpu.output(out, compute)).transpose());
    let (loss, logits_grad, target_grad) = (loss?, logits_grad?, target_grad?);

    let is_mean = plan.reduction == Reduction::Mean;
    let is_weighted_mean = is_mean && has_labels && weight.is_some();
    let losses = match plan.reduction {
        Reduction::None => loss.clone(),
        _ if loss.is_some() || is_weighted_mean => Some(gpu.scratch(compute, &per_row)?),
        _ => None,
    };
    let [upstream, losses, logits_grad, target_grad] =
        [&upstream, &losses, &logits_grad, &target_grad].map(Option::as_ref);
    let operands = [Some(&logits), Some(&target), upstream, losses, logits_grad, target_grad];
    let walk = Walk::physical(operands, |other| other != axis);
    let work = Rows::along(&walk, &logits, axis);
    let mut job = CrossEntropy {
        teams: Default::default(),
        rows: walk.axes()?,
        lines: operands
            .map(|operand| operand.map(|operand| operand.along(axis)).unwrap_or_default()),
        weight: weight.map(|weight| weight.along(0)).unwrap_or_default(),
        classes: work.length,
        smoothing: plan.smoothing,
        divisor: plan.counted as f64,
        ignored: ignored.unwrap_or(-1),
        is_mean,
        has_labels,
    };

    let every_axis = (0..per_row.rank()).collect();
    if let Some(weights) = losses.filter(|_| is_weighted_mean) {
        let (kernel, total) = (&LABEL_WEIGHTS[logits.kernel()], gpu.scratch(compute, &[])?);
        gpu.launch_teams(kernel, Rows::single(work.count), |teams| CrossEntropy { teams, ..job })?;
        reduce(gpu, weights, every_axis, Finish::Sum, &total)?;
        job.divisor = total.view().read_value(&gpu.cx, 0)?.real();
    }
    let (family, kernels) = match has_labels && !plan.is_smoothed() {
        true => (Family::SparseCrossEntropy, &SPARSE_CROSS_ENTROPY),
        false => (Family::DenseCrossEntropy, &DENSE_CROSS_ENTROPY),
    };
    gpu.tune(family, logits.dtype(), work)?;
    gpu.launch_teams(&kernels[logits.kernel()], work, |teams| CrossEntropy { teams, ..job })?;

    let finish = match plan.reduction {
        Reduction::None => return Ok(()),
        Reduction::Sum => Finish::Sum,
        Reduction::Mean if is_weighted_mean => Finish::WeightedMean(job.divisor),
        Reduction::Mean => Finish::Mean(plan.counted as u64),
    };
    losses.zip(loss).map_or(Ok(()), |(losses, loss)| reduce(gpu, losses, every_axis, finish, &loss))
}
