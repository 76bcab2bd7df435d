//! Segment reductions over grouped terms.
//!
//! A team reduces four columns of one segment. Neighbouring threads take neighbouring columns, so a
//! term's row is read in one piece. Long segments are left to later launches with larger teams.

use core::array::from_fn;

use samebits_math::DType;
use samebits_math::rounding::narrow_for;
use samebits_math::segment::{maximum, minimum, quotient, root};
use samebits_math::sum::Rounding;

use crate::line::{Element, Quad, Real};
use crate::share::Share;
use crate::sums::sums;
use crate::team::Team;
use crate::{Buffer, Divisor, Line, Steps, Table, Teams, Thread};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Op {
    Sum,
    Mean,
    SqrtN,
    Min,
    Max,
    /// It needs teams of one, since its terms go in ascending order.
    Prod,
}

/// One term for each id: a row of a table, times a weight.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Terms {
    pub table: Table,
    /// Each term's row. If absent, it is the term's own number.
    pub rows: Line,
    /// Absent if there are none.
    pub weights: Line,
}

impl Terms {
    pub(super) fn row(&self, term: u64) -> Line {
        self.table.row(self.rows.get_or(term, term as i64) as u64)
    }

    pub(super) fn weighted<E: Element>(&self, term: u64, values: [E; 4]) -> [E; 4] {
        if !self.weights.is_present() {
            return values;
        }
        let weight = self.weights.get(term);
        values.map(|value| value.times(weight))
    }

    pub(super) fn load<E: Element>(&self, term: u64, quad: Quad) -> [E; 4] {
        self.weighted(term, self.row(term).load(quad))
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Segments {
    /// One row for each quad of columns of each segment.
    pub teams: Teams,
    pub terms: Terms,
    pub width: u64,
    pub quads: Divisor,
    /// The sorted entries, or absent if the terms are in order already.
    pub entries: Buffer<u64>,
    /// The bits of an entry that hold the term.
    pub term_mask: u64,
    pub starts: Buffer<u64>,
    /// The segments to do, or absent for all that are no longer than `limit`.
    pub list: Buffer<u64>,
    pub limit: u64,
    pub op: Op,
    /// The bits of the result of an empty segment, in the compute type.
    pub fill: u64,
    pub out: Table,
    /// For a gradient: that of the result.
    pub upstream: Table,
    /// For the gradient of a product: scratch of `f64`, with a row for each term.
    pub products: Table,
}

/// Four columns of one segment.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    job: &'a Segments,
    pub segment: u64,
    pub quad: Quad,
    start: u64,
    pub count: u64,
}

/// What [`Piece::fold`] reduces.
pub(super) const FOLDING: Steps = Steps::of::<[u64; 4]>();

impl<'a> Piece<'a> {
    pub fn new(job: &'a Segments, team: &mut Team) -> Self {
        let (item, quad) = job.quads.divide(team.row);
        let segment = if job.list.is_present() { job.list.get(item) } else { item };
        let start = job.starts.get(segment);
        let count = job.starts.get(segment + 1) - start;
        if count > job.limit {
            team.retire();
        }
        Self { job, segment, quad: Quad::new(4 * quad as i64, job.width), start, count }
    }

    /// The term in place `index` of the segment.
    pub fn term(&self, index: u64) -> u64 {
        let (entries, position) = (self.job.entries, self.start + index);
        if entries.is_present() { entries.get(position) & self.job.term_mask } else { position }
    }

    /// Visits a share of the terms, in ascending order, with their values.
    pub fn sweep<E: Element>(&self, share: Share, mut visit: impl FnMut(u64, [E; 4])) {
        let (terms, first) = (&self.job.terms, self.quad.first);
        let line = terms.table.first;
        if !share.is_rare
            && self.quad.is_whole()
            && terms.table.pitch % 4 == 0
            && line.has_piece::<E>(first)
        {
            E::sized([line], |[line]| {
                let terms = Terms { table: Table { first: line, ..terms.table }, ..*terms };
                let fetch = |term| terms.row(term).fetch::<E>(first);
                let unpack =
                    |term, fetched| visit(term, terms.weighted(term, line.unpack(fetched)));
                share.gather(
                    self.count,
                    16 / size_of::<E>(),
                    |index| self.term(index),
                    fetch,
                    unpack,
                );
            });
        } else {
            share.each(self.count, |index| {
                visit(self.term(index), terms.load(self.term(index), self.quad))
            });
        }
    }

    /// Reduces the terms in any order.
    pub fn fold<E: Element>(
        &self,
        team: &mut Team,
        identity: E,
        merge: impl Fn(E, E) -> E,
    ) -> Option<[E; 4]> {
        let merge = |a: [E; 4], b: [E; 4]| from_fn(|at| merge(a[at], b[at]));
        let mut results = [identity; 4];
        self.sweep(team.share(), |_, values| results = merge(results, values));
        team.reduce(results, merge)
    }

    /// The minimum or the maximum.
    pub fn extremes<C: Real>(&self, team: &mut Team) -> Option<[C; 4]> {
        let is_min = self.job.op == Op::Min;
        let identity = C::splat(if is_min { f64::INFINITY } else { f64::NEG_INFINITY });
        self.fold(team, identity, |a, b| if is_min { minimum(a, b) } else { maximum(a, b) })
    }

    fn write<E: Element>(&self, team: &Team, results: [E; 4], fill: E) {
        if team.is_leader() {
            let results = if self.count == 0 { [fill; 4] } else { results };
            self.job.out.row(self.segment).store(self.quad, results);
        }
    }
}

/// Sums, means and `sqrt_n`.
pub(super) fn float_sums<C: Real>(job: &Segments, thread: Thread) {
    let (dtype, fill) = (job.out.first.dtype, C::from_raw(job.fill));
    let of_terms =
        if job.terms.weights.is_present() { C::DTYPE } else { job.terms.table.first.dtype };
    job.teams.for_each(thread, |team| {
        let piece = Piece::new(job, team);
        let mut results = [fill; 4];
        if piece.count > 0 || !team.is_alone() {
            let rounding = Rounding {
                precision: of_terms.precision(),
                divisor: (job.op == Op::Mean).then_some(piece.count.max(1)),
                dtype: if job.op == Op::SqrtN { C::DTYPE } else { dtype },
            };
            results = sums::<C, 4>(team, rounding, |share, adder| {
                piece.sweep(share, |_, values| adder.add([values]));
            })?;
        }
        if job.op == Op::SqrtN {
            let root = root(piece.count);
            results = results.map(|sum| quotient(sum, root, dtype));
        }
        piece.write(team, results, fill);
        Some(())
    });
}

/// Minima, maxima and products.
pub(super) fn float_folds<C: Real>(job: &Segments, thread: Thread) {
    job.teams.for_each(thread, |team| {
        let piece = Piece::new(job, team);
        let results = if job.op == Op::Prod {
            let mut products = [1.0; 4];
            piece.sweep::<C>(team.share(), |_, values| {
                products = from_fn(|at| products[at] * values[at].widen());
            });
            products.map(|product| narrow_for(job.out.first.dtype, product))
        } else {
            piece.extremes::<C>(team)?.map(C::canonical)
        };
        piece.write(team, results, C::from_raw(job.fill));
        Some(())
    });
}

/// Sums, minima and maxima of integers.
pub(super) fn integer_folds(job: &Segments, thread: Thread) {
    // Flipping the top bit orders `u64` as `i64`, and flipping every bit reverses the order.
    let unsigned = if job.out.first.dtype == DType::U64 { i64::MIN } else { 0 };
    let flip = if job.op == Op::Min { !unsigned } else { unsigned };
    let merge = |a: i64, b: i64| match job.op {
        Op::Sum => a.wrapping_add(b),
        _ => (a ^ flip).max(b ^ flip) ^ flip,
    };
    let identity = if job.op == Op::Sum { 0 } else { i64::MIN ^ flip };
    job.teams.for_each(thread, |team| {
        let piece = Piece::new(job, team);
        let results = piece.fold(team, identity, merge)?;
        piece.write(team, results, job.fill as i64);
        Some(())
    });
}
