//! The reference for softmax and log-softmax.

use samebits_math::Float;
use samebits_math::softmax::{self, Leaders, Row, Tally, term};

use super::Form;
use crate::ops::reference::{Rows, sum};
use crate::tensor::AxisSet;
use crate::{View, ViewMut};

pub(in crate::ops) fn measure<C: Float>(logits: &[C]) -> Row<C> {
    let leaders = logits.iter().fold(Leaders::none(), |leaders, &logit| leaders.plus(logit));
    let terms =
        logits.iter().map(|&logit| Tally::zero().plus(term(logit, leaders.pivot())).close(1));
    Row::new(leaders, terms.fold(Tally::<C>::zero().close(0), |sum, term| sum.merge(term)))
}

pub(super) fn forward<C: Float>(form: Form, input: &View, axis: AxisSet, mut out: ViewMut) {
    let rows = Rows::new(input.shape(), axis);
    for index in 0..rows.count() {
        let logits = rows.read::<C>(input, index);
        let row = measure(&logits);
        let log_sum = C::narrow(row.log_sum());
        rows.write(&mut out, index, |class| match (form, logits[class]) {
            (Form::Linear, logit) => {
                softmax::probability(logit, term(logit, row.pivot), row.scaled(1.0))
            }
            (Form::Log, logit) => softmax::log_probability(logit, row.max, log_sum),
        });
    }
}

pub(super) fn backward<C: Float>(
    form: Form,
    upstream: &View,
    output: &View,
    axis: AxisSet,
    mut out: ViewMut,
) {
    let rows = Rows::new(output.shape(), axis);
    for row in 0..rows.count() {
        let (upstream, output) = (rows.read::<C>(upstream, row), rows.read::<C>(output, row));
        let total = match form {
            Form::Linear => sum(upstream.iter().zip(&output).map(|(&g, &y)| g * y)),
            Form::Log => sum(upstream.iter().copied()),
        };
        rows.write(&mut out, row, |class| match form {
            Form::Linear => softmax::softmax_gradient(upstream[class], output[class], total),
            Form::Log => softmax::log_softmax_gradient(upstream[class], output[class], total),
        });
    }
}
