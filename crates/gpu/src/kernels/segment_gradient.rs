//! The gradients of segment reductions.
//!
//! A term's *share* is the gradient for its weighted row. That of a sum is the upstream gradient
//! itself. [`shares`] makes the others: a row for each segment of a mean or `sqrt_n`, and otherwise a
//! row for each term.

use core::array::from_fn;

use samebits_math::segment::{is_tied, product_gradient, quotient, root};
use samebits_math::sum::Rounding;

use super::segment::{Op, Piece, Segments, Terms};
use crate::line::{Quad, Real};
use crate::sums::sums;
use crate::team::Team;
use crate::{Divisor, Line, Table, Teams, Thread};

pub(super) fn shares<C: Real>(job: &Segments, thread: Thread) {
    job.teams.for_each(thread, |team| {
        let piece = Piece::new(job, team);
        let upstream = job.upstream.row(piece.segment).load::<C>(piece.quad);
        match job.op {
            Op::Min | Op::Max => among_ties(job, piece, team, upstream)?,
            _ if !team.is_leader() => {}
            Op::Prod => among_factors(job, piece, upstream),
            op => {
                let divisor = if op == Op::Mean { piece.count as f64 } else { root(piece.count) };
                let shares = upstream.map(|upstream| quotient(upstream, divisor, C::DTYPE));
                job.out.row(piece.segment).store(piece.quad, shares);
            }
        }
        Some(())
    });
}

fn among_ties<C: Real>(
    job: &Segments,
    piece: Piece,
    team: &mut Team,
    upstream: [C; 4],
) -> Option<()> {
    let (extremes, mut ties) = (piece.extremes::<C>(team)?, [0; 4]);
    piece.sweep::<C>(team.share(), |_, values| {
        ties = from_fn(|at| ties[at] + u64::from(is_tied(values[at], extremes[at])));
    });
    let ties = team.reduce(ties, |a, b| from_fn(|at| a[at] + b[at]))?;
    let shares: [C; 4] = from_fn(|at| quotient(upstream[at], ties[at] as f64, C::DTYPE));
    piece.sweep::<C>(team.share(), |term, values| {
        let share = |at| C::select(is_tied(values[at], extremes[at]), shares[at], C::splat(0.0));
        job.out.row(term).store(piece.quad, from_fn(share));
    });
    Some(())
}

fn among_factors<C: Real>(job: &Segments, piece: Piece, upstream: [C; 4]) {
    let times = |products: [f64; 4], term| {
        let factors = job.terms.load::<C>(term, piece.quad);
        from_fn(|at| products[at] * factors[at].widen())
    };
    let (mut before, mut after) = ([1.0; 4], [1.0; 4]);
    for term in (0..piece.count).rev().map(|index| piece.term(index)) {
        job.products.row(term).store(piece.quad, after);
        after = times(after, term);
    }
    for term in (0..piece.count).map(|index| piece.term(index)) {
        let after = job.products.row(term).load::<f64>(piece.quad);
        let share = |at| product_gradient(upstream[at], before[at], after[at]);
        job.out.row(term).store(piece.quad, from_fn(share));
        before = times(before, term);
    }
}

/// Gradients that have a row, or an element, for each term.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PerTerm {
    pub teams: Teams,
    pub shares: Terms,
    pub data: Terms,
    /// A term whose id is not below `segments` is dropped, and its gradients are zero.
    pub ids: Line,
    pub segments: u64,
    pub width: u64,
    pub quads: Divisor,
    pub out: Table,
}

impl PerTerm {
    fn is_kept(&self, term: u64) -> bool {
        (self.ids.get::<i64>(term) as u64) < self.segments
    }
}

/// The gradient for data without indices. There is a team of one for each quad of each term.
pub(super) fn spread<C: Real>(job: &PerTerm, thread: Thread) {
    let zero = C::splat(0.0);
    job.teams.for_each(thread, |team| {
        let (term, quad) = job.quads.divide(team.row);
        let quad = Quad::new(4 * quad as i64, job.width);
        if team.is_leader() {
            let shares = if job.is_kept(term) { job.shares.load(term, quad) } else { [zero; 4] };
            // Each is a sum of one term, so a zero is +0.
            job.out.row(term).store(quad, shares.map(|share| (share + zero).canonical()));
        }
        Some(())
    });
}

/// The gradient for the weights. There is a team for each term.
pub(super) fn for_weights<C: Real>(job: &PerTerm, thread: Thread) {
    job.teams.for_each(thread, |team| {
        let (term, rounding) =
            (team.row, Rounding { dtype: job.out.first.dtype, ..Rounding::inner::<C>() });
        let [sum] = sums::<C, 1>(team, rounding, |share, adder| {
            if job.is_kept(term) {
                let lines = [job.data.row(term), job.shares.row(term)];
                share.sweep::<C, 2>(lines, job.width, |_, [data, shares]| {
                    adder.add::<4>(from_fn(|at| [shares[at] * data[at]]));
                });
            }
        })?;
        if team.is_leader() {
            job.out.row(term).set(0, sum);
        }
        Some(())
    });
}
