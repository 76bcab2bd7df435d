//! The reference for cross-entropy.

use samebits_math::Float;
use samebits_math::cross_entropy::{self as formulas, dense_gradient, distance_term, other_term};
use samebits_math::softmax::{probability, term};
use samebits_math::sum::Exact;

use super::Reduction;
use super::plan::{Outputs, Plan, Target};
use crate::Result;
use crate::ops::reference::{Rows, float, integer, store, sum};
use crate::ops::softmax::spec::measure;

pub(super) fn run<C: Float>(plan: &Plan, mut out: Outputs) -> Result<()> {
    let rows = Rows::new(plan.logits.shape(), plan.classes());
    let weight = |class| plan.weight.as_ref().map_or(C::splat(1.0), |weight| float(weight, class));
    let label = |row| match &plan.target {
        Target::Labels { labels, ignored } => {
            Some(integer(&labels.view, row)).filter(|&label| Some(label) != ignored.map(i128::from))
        }
        Target::Probabilities(_) => None,
    };
    let has_labels = matches!(plan.target, Target::Labels { .. });
    let label_weights = (has_labels && plan.weight.is_some())
        .then(|| sum((0..rows.count()).filter_map(label).map(|label| weight(label as usize))));

    let mut losses = Exact::<C>::default();
    for index in 0..rows.count() {
        let mut upstream = out.upstream.as_ref().map_or(C::splat(1.0), |upstream| {
            float(upstream, if plan.reduction == Reduction::None { index } else { 0 })
        });
        if plan.reduction == Reduction::Mean {
            upstream = formulas::mean_upstream(
                upstream,
                label_weights.map_or(plan.counted as f64, C::widen),
            );
        }
        let (logits, label) =
            (rows.read::<C>(&plan.logits, index), label(index).map(|label| label as usize));
        let is_ignored = has_labels && label.is_none();
        let row = measure(&logits);

        let dense: Option<Vec<C>> = match &plan.target {
            Target::Labels { .. } => {
                plan.is_smoothed().then(|| (0..logits.len()).map(weight).collect())
            }
            Target::Probabilities(probabilities) => {
                let plain = plan.weight.is_none() && !plan.is_smoothed();
                let coefficient = |(class, y)| {
                    if plain { y } else { plan.smoothing.coefficient(y, weight(class)) }
                };
                Some(
                    rows.read(probabilities, index)
                        .into_iter()
                        .enumerate()
                        .map(coefficient)
                        .collect(),
                )
            }
        };
        let mass = sum(dense.iter().flatten().copied());
        let distance = sum(dense
            .iter()
            .flatten()
            .zip(&logits)
            .map(|(&b, &x)| distance_term(x, b, row.max, plan.shrink())));
        let others =
            dense.iter().flatten().zip(&logits).map(|(&b, &x)| other_term(x, b, row.pivot));
        let others = (!has_labels).then(|| sum(others));
        let target = match label {
            Some(label) => formulas::Target::label(
                logits[label],
                weight(label),
                plan.smoothing,
                mass,
                distance,
            ),
            None => formulas::Target::probabilities(mass, distance),
        };

        let loss = if is_ignored { C::splat(0.0) } else { target.loss(row) };
        losses.add(loss);
        if let (Some(out), Reduction::None) = (&mut out.loss, plan.reduction) {
            store(out, index, loss);
        }
        if let Some(out) = &mut out.logits_grad {
            rows.write(out, index, |class| match (&dense, logits[class]) {
                _ if is_ignored => C::splat(0.0),
                _ if label == Some(class) => target.label_gradient(row, upstream),
                (Some(dense), x) => dense_gradient(
                    x,
                    term(x, row.pivot),
                    dense[class],
                    target.dense_parameters(row, upstream, others),
                ),
                (None, x) => {
                    probability(x, term(x, row.pivot), target.sparse_parameters(row, upstream))
                }
            });
        }
        if let Some(out) = &mut out.target_grad {
            let parameters = [row.max, C::narrow(row.log_sum()), upstream];
            rows.write(out, index, |class| {
                plan.smoothing.target_gradient(logits[class], weight(class), parameters)
            });
        }
    }

    if let Some(out) = out.loss.as_mut().filter(|_| plan.reduction != Reduction::None) {
        let loss = plan.reduce(losses, label_weights, out.dtype());
        store(out, 0, loss);
    }
    Ok(())
}
