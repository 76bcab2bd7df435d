//! Exact sums of the rows of a band.
//!
//! Terms in `f32` try [`FastSum`] and then [`BinnedSum`]; terms in `f64` try [`CompensatedSum`] and
//! then [`CarefulSum`]. Rows that are still uncertain go to [`Exact`]. All agree wherever they
//! answer, so which one did cannot be seen.

use samebits_math::rounding::narrow_for;
use samebits_math::sum::{Estimate, Exact, Rounding, SMALL_DIVISOR};
use samebits_math::{Float, Lanes};

use super::{
    Band, BinnedSum, CarefulSum, CompensatedSum, FastSum, Grid, Lines, Panel, PerRow, Summation,
    Sweep, Tile, Totals,
};
use crate::Context;
use crate::cpu::Variant;
use crate::cpu::simd::{Backend, Compute, Register, Unrolled, Vector, dispatch};

/// [`Rounding::try_estimate`] for the first `count` lanes, with one bit for each that is certain.
/// Most sums of `f32` are exact in `f64`, and need no bounds.
#[inline(always)]
pub(crate) fn try_lanes<V: Register>(
    rounding: Rounding,
    sum: Estimate<V::Wide>,
    count: usize,
) -> (V, u64) {
    if V::Scalar::SINGLE && rounding.divisor < Some(SMALL_DIVISOR) {
        let plain = V::Wide::set_lanes(sum.is_plain());
        if plain.trailing_ones() as usize >= count {
            let quotient = match rounding.divisor {
                Some(divisor) => sum.high / Lanes::splat(divisor as f64),
                None => sum.high,
            };
            return (narrow_for(rounding.dtype, quotient), plain);
        }
    }
    let (result, certain) = rounding.try_estimate::<V>(sum);
    (result, V::set_lanes(certain))
}

/// The panel of terms in a tile.
pub(crate) type Terms<'a, 'p, C> = &'a (dyn Fn(&Tile) -> Panel<'p, C> + Sync);

/// The panels that a [`Formula`] reads in a tile.
type Inputs<'a, 'p, C, const I: usize> = &'a (dyn Fn(&Tile) -> [Panel<'p, C>; I] + Sync);

/// The sums, and the rows whose sums are uncertain.
type Tried<C> = (PerRow<C, 1>, Vec<usize>);

/// How a term follows from `I` panels and `P` parameters per row. Its method must be
/// `#[inline(always)]`.
pub(crate) trait Formula<const I: usize, const P: usize>: Copy + Sync {
    fn term<V: Lanes>(self, inputs: [V; I], parameters: [V; P]) -> V;
}

#[derive(Clone, Copy)]
struct Itself;

impl Formula<1, 0> for Itself {
    #[inline(always)]
    fn term<V: Lanes>(self, [term]: [V; 1], []: [V; 0]) -> V {
        term
    }
}

/// Products, each rounded to the compute type.
#[derive(Clone, Copy)]
pub(crate) struct Products;

impl Formula<2, 0> for Products {
    #[inline(always)]
    fn term<V: Lanes>(self, [a, b]: [V; 2], []: [V; 0]) -> V {
        a * b
    }
}

impl Band<'_> {
    /// The exact sum of each row, rounded once. `terms` may be asked for a tile more than once.
    pub fn sums<C: Compute>(&self, rounding: Rounding, terms: Terms<C>) -> PerRow<C, 1> {
        let first = self.first_try(rounding, Itself, &|tile| [terms(tile)], []);
        self.settle(first, rounding, terms)
    }

    /// [`Self::sums`] of terms that a formula gives. They are stored only for a second try.
    pub fn sums_of<C: Compute, const I: usize, const P: usize>(
        &self,
        rounding: Rounding,
        formula: impl Formula<I, P>,
        inputs: Inputs<C, I>,
        parameters: [&[C]; P],
    ) -> PerRow<C, 1> {
        self.settle(self.first_try(rounding, formula, inputs, parameters), rounding, &|tile| {
            let inputs = inputs(tile);
            let sweep = Sweep::new(tile, inputs.each_ref(), parameters);
            dispatch!(tile.cx(), simd => sweep.collect(simd, #[inline(always)] |x, p| formula.term(x, p)))
        })
    }

    fn first_try<C: Compute, const I: usize, const P: usize>(
        &self,
        rounding: Rounding,
        formula: impl Formula<I, P>,
        inputs: Inputs<C, I>,
        parameters: [&[C]; P],
    ) -> Tried<C> {
        let fast = FastSum { precision: rounding.precision };
        match C::SINGLE {
            true => self.estimate(fast, rounding, formula, inputs, parameters),
            false => self.estimate(CompensatedSum, rounding, formula, inputs, parameters),
        }
    }

    /// Redoes the sums that are uncertain.
    fn settle<C: Compute>(
        &self,
        (mut sums, mut uncertain): Tried<C>,
        rounding: Rounding,
        terms: Terms<C>,
    ) -> PerRow<C, 1> {
        // A stray row is quicker to redo alone than all rows are to redo in vectors.
        if uncertain.len() * 16 > self.height() {
            let inputs = |tile: &Tile| [terms(tile)];
            self.cx().note(if C::SINGLE { Variant::SumBinned } else { Variant::SumCareful });
            (sums, uncertain) = match C::SINGLE {
                true => self.estimate(BinnedSum, rounding, Itself, &inputs, []),
                false => self.estimate(CarefulSum, rounding, Itself, &inputs, []),
            };
        }
        if !uncertain.is_empty() {
            self.cx().note(Variant::SumExact);
            for (&row, sum) in uncertain.iter().zip(self.exact_sums(&uncertain, terms)) {
                sums.values_mut()[row] = rounding.exact(sum);
            }
        }
        sums
    }

    fn estimate<C: Compute, R: Summation<N>, const N: usize, const I: usize, const P: usize>(
        &self,
        reduction: R,
        rounding: Rounding,
        formula: impl Formula<I, P>,
        inputs: Inputs<C, I>,
        parameters: [&[C]; P],
    ) -> Tried<C> {
        let totals = self.reduce(|totals, tile| {
            add(
                self.cx(),
                reduction,
                totals,
                formula,
                Sweep::new(tile, inputs(tile).each_ref(), parameters),
            );
        });
        self.rounded(&totals, rounding)
    }

    fn rounded<C: Compute, R: Summation<N>, const N: usize>(
        &self,
        totals: &Totals<R, N>,
        rounding: Rounding,
    ) -> Tried<C> {
        let mut uncertain = Vec::new();
        let sums = dispatch!(self.cx(), simd => round(simd, totals, self.height(), rounding, &mut uncertain));
        (sums, uncertain)
    }

    fn exact_sums<C: Compute>(&self, rows: &[usize], terms: Terms<C>) -> Vec<Exact<C>> {
        let add = |sums: &mut Vec<Exact<C>>, tile: &Tile| {
            let panel = terms(tile);
            let lines = panel.lines();
            for (sum, &row) in sums.iter_mut().zip(rows) {
                match tile.is_across() {
                    true => sum.extend((0..tile.height()).map(|column| lines.line(column)[row])),
                    false => sum.extend(lines.line(row).iter().copied()),
                }
            }
        };
        self.fold_tiles(|| vec![Exact::default(); rows.len()], add, merge_each)
    }
}

/// Merges each sum with its counterpart.
pub(crate) fn merge_each<C: Float>(sums: Vec<Exact<C>>, others: Vec<Exact<C>>) -> Vec<Exact<C>> {
    sums.into_iter().zip(others).map(|(sum, other)| sum.merged(other)).collect()
}

fn add<C: Compute, R: Summation<N>, const N: usize, const I: usize, const P: usize>(
    cx: &Context,
    reduction: R,
    totals: &mut Totals<R, N>,
    formula: impl Formula<I, P>,
    sweep: Sweep<C, I, P>,
) {
    dispatch!(cx, simd => sweep.fold(simd, reduction, totals, None, #[inline(always)] |x, p| formula.term(x, p)));
}

#[inline(always)]
fn round<C: Compute, S: Backend, R: Summation<N>, const N: usize>(
    simd: S,
    totals: &Totals<R, N>,
    rows: usize,
    rounding: Rounding,
    uncertain: &mut Vec<usize>,
) -> PerRow<C, 1> {
    PerRow::compute(
        simd,
        rows,
        #[inline(always)]
        |row| {
            let count = Unrolled::<C, S>::LANES.min(rows - row);
            let (value, certain) = try_lanes(rounding, R::estimate(totals.get(row)), count);
            if (certain.trailing_ones() as usize) < count {
                uncertain.extend(
                    (0..count).filter(|lane| certain >> lane & 1 == 0).map(|lane| row + lane),
                );
            }
            [value]
        },
    )
}

/// Adds `terms` to a running total: as two numbers, if their careful sum turns out exact.
pub(crate) fn add_exactly<C: Compute>(cx: &Context, total: &mut Exact<f64>, terms: &[C]) {
    if terms.len() > 32 {
        let (size, panel) = ([1, terms.len()], Panel::borrowed(Lines::new(terms, 0, terms.len())));
        let add = |totals: &mut _, tile: &Tile| {
            add(cx, CarefulSum, totals, Itself, Sweep::new(tile, [&panel], []))
        };
        let [high, low, error] =
            Grid::fixed(cx, size, size, false).single(|band| band.reduce(add).first());
        if error == 0.0 {
            return total.extend([high, low]);
        }
        cx.note(Variant::TotalExact);
    }
    total.extend(terms.iter().map(|term| term.widen()));
}
