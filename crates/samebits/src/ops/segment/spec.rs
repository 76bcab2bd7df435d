//! The reference for segment reductions.

use samebits_math::Float;
use samebits_math::rounding::narrow_for;
use samebits_math::segment::{is_tied, maximum, minimum, product_gradient, quotient, root};
use samebits_math::sum::Exact;

use super::plan::Plan;
use super::{SegmentGradients, SegmentOp};
use crate::ops::reference::{float, integer, store, sum};
use crate::{Result, View, ViewMut};

/// The terms of each segment, in ascending order.
fn members(plan: &Plan) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); plan.segments];
    for term in 0..plan.ids.len() {
        let id = usize::try_from(integer(&plan.ids.view, term));
        if let Some(segment) = id.ok().and_then(|id| members.get_mut(id)) {
            segment.push(term);
        }
    }
    members
}

/// The position in the data of one column of a term.
fn position(plan: &Plan, term: usize, column: usize) -> usize {
    plan.indices.as_ref().map_or(term, |indices| integer(indices, term) as usize) * plan.width()
        + column
}

fn weighted<C: Float>(plan: &Plan, term: usize, value: C) -> C {
    plan.weights.as_ref().map_or(value, |weights| value * float(weights, term))
}

fn values<C: Float>(plan: &Plan, terms: &[usize], column: usize) -> Vec<C> {
    terms
        .iter()
        .map(|&term| weighted(plan, term, float(&plan.data, position(plan, term, column))))
        .collect()
}

fn product<'a, C: Float>(factors: impl Iterator<Item = &'a C>) -> f64 {
    factors.fold(1.0, |product, factor| product * factor.widen())
}

fn extreme<C: Float>(op: SegmentOp, values: &[C]) -> C {
    values.iter().copied().fold(values[0], if op == SegmentOp::Min { minimum } else { maximum })
}

pub(super) fn floats<C: Float>(plan: &Plan, mut out: ViewMut) -> Result<()> {
    let dtype = out.dtype();
    for (segment, terms) in members(plan).iter().enumerate() {
        for column in 0..plan.width() {
            let (values, count) = (values::<C>(plan, terms, column), terms.len() as u64);
            let result = match plan.op {
                _ if terms.is_empty() => plan.float_fill(dtype),
                SegmentOp::Sum => Exact::from_iter(values).round(1, dtype),
                SegmentOp::Mean => Exact::from_iter(values).round(count, dtype),
                SegmentOp::SqrtN => quotient(sum(values), root(count), dtype),
                SegmentOp::Min | SegmentOp::Max => extreme(plan.op, &values),
                SegmentOp::Prod => narrow_for(dtype, product(values.iter())),
            };
            store(&mut out, segment * plan.width() + column, result);
        }
    }
    Ok(())
}

pub(super) fn integers(plan: &Plan, mut out: ViewMut) -> Result<()> {
    for (segment, terms) in members(plan).iter().enumerate() {
        for column in 0..plan.width() {
            let values =
                terms.iter().map(|&term| integer(&plan.data, position(plan, term, column)));
            let result = match plan.op {
                SegmentOp::Min => values.min(),
                SegmentOp::Max => values.max(),
                _ => values.reduce(|sum, value| sum + value),
            };
            let result = result.or(plan.fill.integer()).expect("the plan has checked the fill");
            out.set_bits(segment * plan.width() + column, result as u128);
        }
    }
    Ok(())
}

/// The gradient for each of `values`, which make up one column of a segment.
fn shares<C: Float>(op: SegmentOp, values: &[C], upstream: C) -> Vec<C> {
    let count = values.len();
    match op {
        SegmentOp::Sum => vec![upstream; count],
        SegmentOp::Mean => vec![quotient(upstream, count as f64, C::DTYPE); count],
        SegmentOp::SqrtN => vec![quotient(upstream, root(count as u64), C::DTYPE); count],
        SegmentOp::Min | SegmentOp::Max => {
            let extreme = extreme(op, values);
            let ties = values.iter().filter(|&&value| is_tied(value, extreme)).count();
            let share = quotient(upstream, ties as f64, C::DTYPE);
            values
                .iter()
                .map(|&value| if is_tied(value, extreme) { share } else { C::splat(0.0) })
                .collect()
        }
        SegmentOp::Prod => (0..count)
            .map(|at| {
                product_gradient(
                    upstream,
                    product(values[..at].iter()),
                    product(values[at + 1..].iter().rev()),
                )
            })
            .collect(),
    }
}

pub(super) fn backward<C: Float>(
    plan: &Plan,
    upstream: &View,
    gradients: SegmentGradients,
) -> Result<()> {
    let mut for_data = vec![Exact::<C>::default(); plan.data.shape().elements()];
    let mut for_weights = vec![Exact::<C>::default(); plan.ids.len()];
    for (segment, terms) in members(plan).iter().enumerate().filter(|(_, terms)| !terms.is_empty())
    {
        for column in 0..plan.width() {
            let upstream = float(upstream, segment * plan.width() + column);
            for (&term, share) in
                terms.iter().zip(shares::<C>(plan.op, &values(plan, terms, column), upstream))
            {
                let position = position(plan, term, column);
                for_data[position].add(weighted(plan, term, share));
                for_weights[term].add(share * float(&plan.data, position));
            }
        }
    }
    for (out, sums) in [(gradients.data, for_data), (gradients.weights, for_weights)] {
        let Some(mut out) = out else { continue };
        for (position, sum) in sums.into_iter().enumerate() {
            let rounded = sum.round::<C>(1, out.dtype());
            store(&mut out, position, rounded);
        }
    }
    Ok(())
}
