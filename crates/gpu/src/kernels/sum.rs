//! Sums and means over any axes.

use samebits_math::cross_entropy::weighted_mean;
use samebits_math::sum::Rounding;

use crate::line::{Element, Real};
use crate::share::Share;
use crate::sums::sums;
use crate::{Axes, Line, Teams, Thread};

/// What becomes of a sum of floats.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Finish {
    Sum,
    /// It is divided by this count.
    Mean(u64),
    /// It is the losses of cross-entropy, and is divided by this sum of their weights.
    WeightedMean(f64),
}

/// The terms of each result lie in `runs` lines of `length`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sum {
    pub teams: Teams,
    /// Where each result's terms start, and where it goes.
    pub rows: Axes<2>,
    pub run_starts: Axes<1>,
    pub input: Line,
    pub out: Line,
    pub runs: u64,
    pub length: u64,
    /// The base-2 logarithm of the threads that one run can keep busy.
    pub run_bits: u32,
    pub finish: Finish,
}

impl Sum {
    /// Visits a share of the terms that start at `offset`. They are padded with zeros.
    fn sweep<E: Element>(&self, offset: i64, share: Share, mut visit: impl FnMut([E; 4])) {
        let (of_runs, of_terms) = share.nested(self.run_bits);
        of_runs.each(self.runs, |run| {
            let line = self.input.moved(offset + self.run_starts.offsets(run)[0]);
            of_terms.sweep([line], self.length, |_, [terms]| visit(terms));
        });
    }
}

pub(super) fn floats<C: Real>(job: &Sum, thread: Thread) {
    let (precision, dtype) = (job.input.dtype.precision(), job.out.dtype);
    let rounding = match job.finish {
        Finish::Sum => Rounding { precision, divisor: None, dtype },
        Finish::Mean(count) => Rounding { precision, divisor: Some(count), dtype },
        Finish::WeightedMean(_) => Rounding { precision, divisor: None, dtype: C::DTYPE },
    };
    job.teams.for_each(thread, |team| {
        let [from, to] = job.rows.offsets(team.row);
        let [sum] = sums::<C, 1>(team, rounding, |share, adder| {
            job.sweep(from, share, |terms: [C; 4]| adder.add(terms.map(|term| [term])));
        })?;
        if team.is_leader() {
            let result = match job.finish {
                Finish::WeightedMean(weights) => weighted_mean(sum, C::narrow(weights), dtype),
                Finish::Sum | Finish::Mean(_) => sum,
            };
            job.out.moved(to).set(0, result);
        }
        Some(())
    });
}

pub(super) fn integers(job: &Sum, thread: Thread) {
    job.teams.for_each(thread, |team| {
        let ([from, to], mut sum) = (job.rows.offsets(team.row), 0);
        job.sweep(from, team.share(), |terms| sum = terms.into_iter().fold(sum, i64::wrapping_add));
        let sum = team.reduce(sum, i64::wrapping_add)?;
        if team.is_leader() {
            job.out.moved(to).set(0, sum);
        }
        Some(())
    });
}
