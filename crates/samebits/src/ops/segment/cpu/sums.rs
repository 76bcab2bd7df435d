//! Sums, means and `sqrt_n` of grouped terms.
//!
//! As for any sum there are up to three tries, here each for the segments that the one before left
//! uncertain.

use std::ops::Range;

use samebits_math::segment::{quotient, root};
use samebits_math::sum::{Estimate, Exact, Rounding};
use samebits_math::{Float, Lanes};

use super::batches::{Batch, Reducer, staged_terms};
use super::terms::Terms;
use crate::cpu::Variant;
use crate::cpu::panel::{
    BinnedSum, CarefulSum, FastSum, Grid, LinesMut, Summation, Tile, for_vectors, try_lanes,
};
use crate::cpu::simd::{Backend, Compute, Pair, Register, dispatch, fence};
use crate::{Context, DType, SegmentOp};

/// How the sum of a segment becomes its result.
#[derive(Clone, Copy)]
pub(super) struct Finish<C> {
    pub op: SegmentOp,
    pub dtype: DType,
    /// The most significant bits that a term has.
    pub precision: u32,
    pub fill: C,
}

impl<C: Float> Finish<C> {
    #[inline(always)]
    fn rounding(self, count: usize) -> Rounding {
        Rounding {
            precision: self.precision,
            divisor: (self.op == SegmentOp::Mean).then_some(count as u64),
            dtype: if self.op == SegmentOp::SqrtN { C::DTYPE } else { self.dtype },
        }
    }

    /// The result, from the sum rounded as [`Self::rounding`] says.
    #[inline(always)]
    fn scaled<V: Lanes>(self, sum: V, count: usize) -> V {
        match self.op {
            SegmentOp::SqrtN => quotient(sum, Lanes::splat(root(count as u64)), self.dtype),
            _ => sum,
        }
    }

    /// The result of `count` terms.
    pub fn exact(self, sum: Exact<C>, count: usize) -> C {
        self.scaled(self.rounding(count).exact(sum), count)
    }

    /// The result of `count` terms, and the lanes in which it is certain.
    #[inline(always)]
    pub fn settle<V: Lanes>(self, sum: Estimate<V::Wide>, count: usize) -> (V, V::Mask) {
        let (sum, certain) = self.rounding(count).try_estimate::<V>(sum);
        (self.scaled(sum, count), certain)
    }
}

impl<C: Compute> Reducer<C> for Finish<C> {
    fn batch(&self, cx: &Context, batch: &Batch<C>, out: &mut LinesMut<C>) {
        let fast = FastSum { precision: self.precision };
        let mut uncertain = match C::SINGLE {
            true => dispatch!(cx, simd => self.first_try(simd, fast, batch, out)),
            false => dispatch!(cx, simd => self.first_try(simd, CarefulSum, batch, out)),
        };
        if C::SINGLE && !uncertain.is_empty() {
            cx.note(Variant::SegmentBinned);
            dispatch!(cx, simd => self.second_try(simd, batch, &mut uncertain, out));
        }
        for segment in uncertain {
            cx.note(Variant::SegmentExact);
            let members = batch.members(segment);
            for (column, result) in out.line(segment).iter_mut().enumerate() {
                let terms = members.clone().map(|member| batch.element(member, column));
                // Most often only a few columns were uncertain, and an exact sum is slow to round.
                let estimate =
                    terms.clone().fold(Estimate::zero(), |sum, term| sum.plus(term.widen()));
                *result = match self.settle(estimate, members.len()) {
                    (sum, true) => sum,
                    (_, false) => self.exact(terms.collect(), members.len()),
                };
            }
        }
    }

    fn long(
        &self,
        cx: &Context,
        terms: Terms<C>,
        members: Range<usize>,
        columns: Range<usize>,
        out: &mut [C],
    ) {
        // Each column of the terms is a row to be summed, and the rows lie across the lanes.
        let (count, width) = (members.len(), columns.len());
        let load = |tile: &Tile| {
            let Range { start, end } = tile.columns();
            terms.load(cx, members.start + start..members.start + end, columns.clone())
        };
        let grid = Grid::fixed(cx, [width, count], [width, staged_terms::<C>(width)], true);
        let sums = grid.single(|band| band.sums(self.rounding(count), &load));
        out.iter_mut()
            .zip(sums.values())
            .for_each(|(result, &sum)| *result = self.scaled(sum, count));
    }
}

impl<C: Compute> Finish<C> {
    /// Writes every segment, and returns those that are uncertain.
    #[inline(always)]
    fn first_try<S: Backend, R: Summation<N>, const N: usize>(
        self,
        _: S,
        reduction: R,
        batch: &Batch<C>,
        out: &mut LinesMut<C>,
    ) -> Vec<usize> {
        let (mut uncertain, stream) = (Vec::new(), out.stream);
        for segment in 0..batch.segments() {
            let mut line = Line {
                finish: self,
                batch,
                members: batch.members(segment),
                out: out.line(segment),
                stream,
            };
            let certain = match line.members.len() {
                0 | 1 => line.trivial::<C::Register<S>>(),
                // As many columns at a time as the registers hold, so that a term is visited once.
                _ if size_of::<C::Register<S>>() == 64 => {
                    line.sum::<Pair<Pair<C::Register<S>>>, C::Register<S>, R, N>(reduction)
                }
                _ => line.sum::<Pair<C::Register<S>>, C::Register<S>, R, N>(reduction),
            };
            if !certain {
                uncertain.push(segment);
            }
        }
        if stream {
            fence();
        }
        uncertain
    }

    /// Writes the uncertain segments again, and keeps those that still are.
    #[inline(always)]
    fn second_try<S: Backend>(
        self,
        _: S,
        batch: &Batch<C>,
        uncertain: &mut Vec<usize>,
        out: &mut LinesMut<C>,
    ) {
        for segment in std::mem::take(uncertain) {
            let mut line = Line {
                finish: self,
                batch,
                members: batch.members(segment),
                out: out.line(segment),
                stream: false,
            };
            if !line.sum_from::<C::Register<S>, _, _>(BinnedSum, 0) {
                uncertain.push(segment);
            }
        }
    }
}

/// One segment and its line of the output. Each method says whether what it wrote is certain.
struct Line<'a, C> {
    finish: Finish<C>,
    batch: &'a Batch<'a, C>,
    members: Range<usize>,
    out: &'a mut [C],
    stream: bool,
}

impl<C: Compute> Line<'_, C> {
    /// No term, or one, which is its own sum but for the sign of a zero.
    #[inline(always)]
    fn trivial<V: Register<Scalar = C>>(&mut self) -> bool {
        for_vectors(
            0..self.out.len(),
            V::LANES,
            #[inline(always)]
            |at, count| {
                let result = match self.members.is_empty() {
                    true => V::broadcast(self.finish.fill),
                    false => (V::read(self.batch.term(self.members.start, at, count), 0, count)
                        + V::splat(0.0))
                    .canonical(),
                };
                result.write(self.out, at, count, self.stream);
            },
        );
        true
    }

    #[inline(always)]
    fn sum<Bulk: Register<Scalar = C>, V: Register<Scalar = C>, R: Summation<N>, const N: usize>(
        &mut self,
        reduction: R,
    ) -> bool {
        let (mut certain, bulk) = (true, self.out.len() / Bulk::LANES);
        for piece in 0..bulk {
            certain &= self.sum_columns::<Bulk, R, N>(reduction, piece * Bulk::LANES, Bulk::LANES);
        }
        self.sum_from::<V, R, N>(reduction, bulk * Bulk::LANES) & certain
    }

    #[inline(always)]
    fn sum_from<V: Register<Scalar = C>, R: Summation<N>, const N: usize>(
        &mut self,
        reduction: R,
        first: usize,
    ) -> bool {
        let mut certain = true;
        for_vectors(
            first..self.out.len(),
            V::LANES,
            #[inline(always)]
            |at, count| {
                certain &= self.sum_columns::<V, R, N>(reduction, at, count);
            },
        );
        certain
    }

    #[inline(always)]
    fn sum_columns<V: Register<Scalar = C>, R: Summation<N>, const N: usize>(
        &mut self,
        reduction: R,
        at: usize,
        count: usize,
    ) -> bool {
        let (mut state, terms) = (R::start::<V>(), self.members.len());
        for member in self.members.clone() {
            state = R::push(state, V::read(self.batch.term(member, at, count), 0, count));
        }
        let sum = R::estimate(reduction.close::<V>(state, terms, terms));
        let (sum, certain) = try_lanes::<V>(self.finish.rounding(terms), sum, count);
        self.finish.scaled(sum, terms).write(self.out, at, count, self.stream);
        certain.trailing_ones() as usize >= count
    }
}
