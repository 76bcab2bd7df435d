//! Softmax cross-entropy: each row's loss and gradients, in one kernel.

use core::array::from_fn;

use samebits_math::Float;
use samebits_math::cross_entropy::{
    Smoothing, Target, dense_gradient, distance_term, mean_upstream, other_term,
};
use samebits_math::softmax::{probability, term};
use samebits_math::sum::Rounding;

use super::softmax::{MEASURING, measure};
use crate::line::{Quad, Real};
use crate::sums::{self, sums};
use crate::team::Team;
use crate::{Axes, Line, Steps, Teams, Thread};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CrossEntropy {
    pub teams: Teams,
    /// Where each row starts in each of the `lines`.
    pub rows: Axes<6>,
    /// The logits, the target, the upstream gradient, the losses, and the gradients for the logits
    /// and the target. The last four may be absent.
    pub lines: [Line; 6],
    /// One per class, or absent.
    pub weight: Line,
    pub classes: u64,
    pub smoothing: Smoothing,
    /// What the upstream gradient is divided by, if `is_mean`.
    pub divisor: f64,
    /// The label of rows that do not count. It is negative if there is none.
    pub ignored: i64,
    pub is_mean: bool,
    /// Whether the target holds labels, each of which is a class or is ignored.
    pub has_labels: bool,
}

/// The operands of one row.
struct Operands<C> {
    logits: Line,
    target: Line,
    loss: Line,
    logits_grad: Line,
    target_grad: Line,
    upstream: C,
    /// The label and its weight.
    label: Option<(u64, C)>,
    is_ignored: bool,
    /// The classes that are read: none if the row is ignored.
    classes: u64,
}

impl CrossEntropy {
    fn row<C: Real>(&self, index: u64) -> Operands<C> {
        let (offsets, one) = (self.rows.offsets(index), C::splat(1.0));
        let [logits, target, upstream, loss, logits_grad, target_grad] =
            from_fn(|line| self.lines[line].moved(offsets[line]));
        let upstream = upstream.get_or(0, one);
        let label = self.has_labels.then(|| target.get::<i64>(0));
        let is_ignored = label == Some(self.ignored);
        let weighted = |label: i64| (label as u64, self.weight.get_or(label as u64, one));
        Operands {
            logits,
            target,
            loss,
            logits_grad,
            target_grad,
            upstream: if self.is_mean { mean_upstream(upstream, self.divisor) } else { upstream },
            label: label.filter(|_| !is_ignored).map(weighted),
            is_ignored,
            classes: if is_ignored { 0 } else { self.classes },
        }
    }
}

impl<C: Real> Operands<C> {
    fn coefficients(&self, smoothing: Smoothing, mass: C, distance: C) -> Target<C> {
        match self.label {
            Some((label, weight)) => {
                Target::label(self.logits.get(label), weight, smoothing, mass, distance)
            }
            None => Target::probabilities(mass, distance),
        }
    }

    /// Writes the loss; and, if the row is ignored, its gradient of zero.
    fn write_loss(&self, team: &Team, classes: u64, loss: impl FnOnce() -> C) {
        let zero = C::splat(0.0);
        if self.loss.is_present() && team.is_leader() {
            self.loss.set(0, if self.is_ignored { zero } else { loss() });
        }
        if self.logits_grad.is_present() && self.is_ignored {
            let lead = -self.logits_grad.head::<C>() & 3;
            team.share().each((classes + lead as u64).div_ceil(4), |item| {
                self.logits_grad.store(Quad::new(4 * item as i64 - lead, classes), [zero; 4]);
            });
        }
    }

    /// Writes a quad of the gradient for the logits, in which the label has `for_label`.
    fn write_gradient(&self, quad: Quad, mut gradients: [C; 4], for_label: C) {
        let place = self.label.map_or(4, |(label, _)| (label as i64 - quad.first) as u64);
        if place < 4 {
            gradients = from_fn(|at| if at as u64 == place { for_label } else { gradients[at] });
        }
        self.logits_grad.store(quad, gradients);
    }
}

/// Labels without smoothing.
pub(super) fn sparse<C: Real>(job: &CrossEntropy, thread: Thread) {
    job.teams.for_each(thread, |team| {
        let given = job.row::<C>(team.row);
        let row = measure::<C>(team, given.logits, given.classes)?;
        let target = given.coefficients(job.smoothing, C::splat(0.0), C::splat(0.0));
        given.write_loss(team, job.classes, || target.loss(row));
        if given.logits_grad.is_present() {
            let parameters = target.sparse_parameters(row, given.upstream);
            let for_label = target.label_gradient(row, given.upstream);
            team.share().sweep_into(
                [given.logits],
                [given.logits_grad],
                given.classes,
                |quad, [logits]| {
                    let gradients = logits.map(|x| probability(x, term(x, row.pivot), parameters));
                    given.write_gradient(quad, gradients, for_label);
                },
            );
        }
        Some(())
    });
}

pub(super) const fn dense_steps<C: Float>() -> Steps {
    MEASURING.then(sums::steps::<C>(3))
}

/// Probabilities, and labels with smoothing.
pub(super) fn dense<C: Real>(job: &CrossEntropy, thread: Thread) {
    let smoothing = job.smoothing;
    let shrink = if job.has_labels { smoothing.shrink } else { 1.0 };
    let weights = |weights| if job.weight.is_present() { weights } else { [C::splat(1.0); 4] };
    let coefficients = |probabilities: [C; 4], weights: [C; 4]| match job.has_labels {
        true => weights,
        false if !job.weight.is_present() && smoothing.share == 0.0 => probabilities,
        false => from_fn(|at| smoothing.coefficient(probabilities[at], weights[at])),
    };
    job.teams.for_each(thread, |team| {
        let given = job.row::<C>(team.row);
        let row = measure::<C>(team, given.logits, given.classes)?;
        let probabilities = if job.has_labels { Line::default() } else { given.target };
        let lines = [given.logits, probabilities, job.weight];
        let rounding = Rounding::inner::<C>();
        let [mass, distance, others] = sums::<C, 3>(team, rounding, |share, adder| {
            share.sweep(lines, given.classes, |quad, [x, y, w]| {
                let b = quad.padded(coefficients(y, weights(w)), C::splat(0.0));
                adder.add::<4>(from_fn(|at| {
                    let distance = distance_term(x[at], b[at], row.max, shrink);
                    [b[at], distance, other_term(x[at], b[at], row.pivot)]
                }));
            });
        })?;
        let target = given.coefficients(smoothing, mass, distance);
        given.write_loss(team, job.classes, || target.loss(row));
        if !given.logits_grad.is_present() && !given.target_grad.is_present() {
            return Some(());
        }

        let others = (!job.has_labels).then_some(others);
        let for_logits = target.dense_parameters(row, given.upstream, others);
        let for_label = target.label_gradient(row, given.upstream);
        let for_target = [row.max, C::narrow(row.log_sum()), given.upstream];
        let outs = [given.logits_grad, given.target_grad];
        team.share().sweep_into(lines, outs, given.classes, |quad, [x, y, w]| {
            let w = weights(w);
            if given.logits_grad.is_present() {
                let b = coefficients(y, w);
                let gradient =
                    |at| dense_gradient(x[at], term(x[at], row.pivot), b[at], for_logits);
                given.write_gradient(quad, from_fn(gradient), for_label);
            }
            if given.target_grad.is_present() {
                let gradient = |at| smoothing.target_gradient(x[at], w[at], for_target);
                given.target_grad.store(quad, from_fn(gradient));
            }
        });
        Some(())
    });
}

/// Writes the weight of each row's label, or zero, where its loss would go.
pub(super) fn label_weights<C: Real>(job: &CrossEntropy, thread: Thread) {
    job.teams.for_each(thread, |team| {
        let given = job.row::<C>(team.row);
        if team.is_leader() {
            given.loss.set(0, given.label.map_or(C::splat(0.0), |(_, weight)| weight));
        }
        Some(())
    });
}
