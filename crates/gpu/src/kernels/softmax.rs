//! Softmax and log-softmax, with their gradients.
//!
//! A row is read once for its leaders, once for its terms and once for its outputs. A team keeps to
//! one row throughout, so the later reads can come from the cache.

use core::array::from_fn;

use samebits_math::softmax::{self, Denominator, Leaders, Row, Tally, term};
use samebits_math::sum::Rounding;

use crate::line::Real;
use crate::sums::sums;
use crate::team::Team;
use crate::{Axes, Line, Steps, Teams, Thread};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Softmax {
    pub teams: Teams,
    /// Where each row starts in each of the `lines`.
    pub rows: Axes<3>,
    /// The logits, or for a gradient the output; the upstream gradient; and the result.
    pub lines: [Line; 3],
    pub classes: u64,
    pub is_log: bool,
}

impl Softmax {
    fn row(&self, index: u64) -> [Line; 3] {
        let offsets = self.rows.offsets(index);
        from_fn(|line| self.lines[line].moved(offsets[line]))
    }
}

/// What [`measure`] reduces.
pub(super) const MEASURING: Steps =
    Steps::of::<Leaders<f64>>().then(Steps::of::<Denominator<f64>>());

/// Finds a row's leaders and adds up its terms.
pub(super) fn measure<C: Real>(team: &mut Team, logits: Line, classes: u64) -> Option<Row<C>> {
    let (nothing, mut leaders) = (C::splat(f64::NEG_INFINITY), Leaders::none());
    team.share().sweep([logits], classes, |quad, [logits]| {
        leaders = quad.padded(logits, nothing).into_iter().fold(leaders, Leaders::plus);
    });
    let leaders = team.reduce(leaders, Leaders::merge)?;

    let (pivot, mut tally, mut count) = (leaders.pivot(), Tally::<C>::zero(), 0);
    let mut total = tally.close(0);
    team.share().sweep([logits], classes, |quad, [logits]| {
        if count + 4 > Tally::<C>::CAPACITY as u32 {
            (total, tally, count) = (total.merge(tally.close(count as usize)), Tally::zero(), 0);
        }
        let terms = quad.padded(logits, nothing).map(|logit| term(logit, pivot));
        (tally, count) = (terms.into_iter().fold(tally, Tally::plus), count + 4);
    });
    let total = team.reduce(total.merge(tally.close(count as usize)), Denominator::merge)?;
    Some(Row::new(leaders, total))
}

pub(super) fn forward<C: Real>(job: &Softmax, thread: Thread) {
    job.teams.for_each(thread, |team| {
        let [logits, _, out] = job.row(team.row);
        let row = measure::<C>(team, logits, job.classes)?;
        let log_sum = if job.is_log { C::narrow(row.log_sum()) } else { C::splat(0.0) };
        let scaled = row.scaled(1.0);
        team.share().sweep_into([logits], [out], job.classes, |quad, [logits]| {
            let results = match job.is_log {
                true => logits.map(|x| softmax::log_probability(x, row.max, log_sum)),
                false => logits.map(|x| softmax::probability(x, term(x, row.pivot), scaled)),
            };
            out.store(quad, results);
        });
        Some(())
    });
}

pub(super) fn backward<C: Real>(job: &Softmax, thread: Thread) {
    job.teams.for_each(thread, |team| {
        let [output, upstream, out] = job.row(team.row);
        let factor = if job.is_log { Line::default() } else { output };
        let [total] = sums::<C, 1>(team, Rounding::inner::<C>(), |share, adder| {
            share.sweep::<C, 2>([upstream, factor], job.classes, |_, [g, y]| {
                adder.add::<4>(from_fn(|at| [if job.is_log { g[at] } else { g[at] * y[at] }]));
            });
        })?;
        team.share().sweep_into::<C, 2, 1>(
            [output, upstream],
            [out],
            job.classes,
            |quad, [y, g]| {
                let results = match job.is_log {
                    true => from_fn(|at| softmax::log_softmax_gradient(g[at], y[at], total)),
                    false => from_fn(|at| softmax::softmax_gradient(g[at], y[at], total)),
                };
                out.store(quad, results);
            },
        );
        Some(())
    });
}
