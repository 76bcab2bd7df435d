//! Exact sums by a team: an estimate with an error bound, and a wide integer for the rare sum whose
//! rounding that leaves in doubt.

use samebits_math::Float;
use samebits_math::sum::{Estimate, Exact, Plain, Rounding};

use crate::Steps;
use crate::line::Real;
use crate::share::Share;
use crate::team::Team;

/// What [`sums`] reduces, for so many sums at once.
pub(crate) const fn steps<C: Float>(sums: u32) -> Steps {
    let words = Steps::of::<Estimate<f64>>().words + Steps::of::<Exact<C>>().words;
    Steps { count: 1 + sums, words: sums * words }
}

/// Estimates under way. Terms of `f32` are added plainly, a few at a time.
pub(crate) struct Estimates<C: Float, const N: usize> {
    totals: [Estimate<f64>; N],
    recent: [Plain<C>; N],
    pending: usize,
    precision: u32,
}

impl<C: Float, const N: usize> Estimates<C, N> {
    /// The longer the run, the looser its error bound.
    const RUN: usize = 64;

    fn add<const K: usize>(&mut self, terms: [[C; N]; K]) {
        for terms in terms {
            for (sum, term) in terms.into_iter().enumerate() {
                match C::SINGLE {
                    true => self.recent[sum] = self.recent[sum].plus(term),
                    false => self.totals[sum] = self.totals[sum].plus(term.widen()),
                }
            }
        }
        self.pending += K;
        if self.pending >= Self::RUN {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if C::SINGLE {
            for sum in 0..N {
                let run = self.recent[sum].estimate(self.pending, self.precision);
                let total = self.totals[sum].plus(run.high);
                self.totals[sum] = Estimate { error: total.error + run.error, ..total };
            }
        }
        (self.recent, self.pending) = ([Plain::zero(); N], 0);
    }
}

/// Where the terms of `N` sums go.
pub(crate) enum Adder<'a, C: Float, const N: usize> {
    Estimating(&'a mut Estimates<C, N>),
    /// Only the sum with this index is formed.
    Exactly(&'a mut Exact<C>, u32),
}

impl<C: Float, const N: usize> Adder<'_, C, N> {
    /// Adds `K` terms to each sum.
    pub fn add<const K: usize>(&mut self, terms: [[C; N]; K]) {
        match self {
            Self::Estimating(estimates) => estimates.add(terms),
            Self::Exactly(exact, wanted) => {
                for terms in terms {
                    let pick = |term, sum| if sum == *wanted as usize { terms[sum] } else { term };
                    add_exactly(exact, (1..N).fold(terms[0], pick));
                }
            }
        }
    }
}

// The wide integer lies in local memory, and its code stays out of the kernels' hot paths.
#[inline(never)]
fn add_exactly<C: Float>(exact: &mut Exact<C>, term: C) {
    exact.add(term);
}

#[inline(never)]
fn parts<C: Float>(exact: &mut Exact<C>) -> (&mut [i64], &mut f64) {
    exact.parts()
}

#[inline(never)]
fn round_exactly<C: Float>(exact: &Exact<C>, rounding: Rounding) -> C {
    rounding.exact(*exact)
}

/// `N` exact sums over a team, each rounded once. `terms` adds a share of their terms, and may be
/// called again. `None` ends the pass of a split row.
pub(crate) fn sums<C: Real, const N: usize>(
    team: &mut Team,
    rounding: Rounding,
    terms: impl Fn(Share, &mut Adder<C, N>),
) -> Option<[C; N]> {
    let (totals, recent) = ([Estimate::zero(); N], [Plain::zero(); N]);
    let mut estimates = Estimates { totals, recent, pending: 0, precision: rounding.precision };
    terms(team.share(), &mut Adder::Estimating(&mut estimates));
    estimates.flush();
    let totals = estimates.totals.map(|total| team.combine(total, Estimate::merge));
    team.settle()?;

    let rounded = totals.map(|total| rounding.try_estimate::<C>(total));
    let mut results = rounded.map(|(result, _)| result);
    let doubted = |doubts, sum: usize| doubts | u32::from(!rounded[sum].1) << sum;
    let mut doubts = team.agree((0..N).fold(0, doubted));
    while doubts != 0 {
        let (wanted, mut exact) = (doubts.trailing_zeros(), Exact::default());
        terms(team.share().rare(), &mut Adder::Exactly(&mut exact, wanted));
        let (limbs, special) = parts(&mut exact);
        for limb in limbs {
            *limb = team.combine(*limb, |a, b| a + b);
        }
        *special = team.combine(*special, |a, b| a + b);
        team.settle()?;
        let settled = round_exactly(&exact, rounding);
        for (sum, result) in results.iter_mut().enumerate() {
            *result = if sum == wanted as usize { settled } else { *result };
        }
        doubts &= doubts - 1;
    }
    Some(results)
}
