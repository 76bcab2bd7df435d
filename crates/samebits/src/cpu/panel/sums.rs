//! Exact sums of the rows of a band.
//!
//! Terms in `f32` try [`FastSum`] and then [`BinnedSum`]; terms in `f64` try [`CarefulSum`]. Rows
//! that are still uncertain go to [`Exact`]. All agree wherever they answer, so which one did cannot
//! be seen.

use samebits_math::sum::{Estimate, Exact};
use samebits_math::{Float, Lanes};

use super::{
    Band, BinnedSum, CarefulSum, FastSum, Grid, Lines, Panel, PerRow, Summation, Sweep, Tile,
    Totals,
};
use crate::cpu::Variant;
use crate::cpu::simd::{Backend, Compute, Unrolled, Vector, dispatch};
use crate::{Context, DType};

/// How a sum becomes a result.
#[derive(Clone, Copy)]
pub(crate) struct Rounding {
    /// The most significant bits that a term has.
    pub precision: u32,
    /// What a mean divides by.
    pub divisor: Option<u64>,
    /// The dtype that the result will be stored as.
    pub dtype: DType,
}

impl Rounding {
    /// A plain sum of computed terms, that is used in further arithmetic.
    pub fn inner<C: Float>() -> Self {
        Self { precision: C::DTYPE.precision(), divisor: None, dtype: C::DTYPE }
    }

    /// The result, and the lanes in which it is certain.
    #[inline(always)]
    pub fn try_estimate<V: Lanes>(self, sum: Estimate<V::Wide>) -> (V, V::Mask) {
        match self.divisor {
            Some(divisor) => sum.round(Some(Lanes::splat(divisor as f64)), self.dtype),
            None => sum.round(None, self.dtype),
        }
    }

    pub fn exact<C: Float>(self, sum: Exact<C>) -> C {
        sum.round(self.divisor.unwrap_or(1), self.dtype)
    }
}

/// The panel of terms in a tile.
pub(crate) type Terms<'a, 'p, C> = &'a (dyn Fn(&Tile) -> Panel<'p, C> + Sync);

impl Band<'_> {
    /// The exact sum of each row, rounded once. `terms` may be asked for a tile more than once.
    pub fn sums<C: Compute>(&self, rounding: Rounding, terms: Terms<C>) -> PerRow<C, 1> {
        let (mut sums, mut uncertain) = match C::SINGLE {
            true => self.estimate(FastSum { precision: rounding.precision }, rounding, terms),
            false => self.estimate(CarefulSum, rounding, terms),
        };
        // A stray row is quicker to redo alone than all rows are to redo in vectors.
        if C::SINGLE && uncertain.len() * 16 > self.height() {
            self.cx().note(Variant::SumBinned);
            (sums, uncertain) = self.estimate(BinnedSum, rounding, terms);
        }
        if !uncertain.is_empty() {
            self.cx().note(Variant::SumExact);
            for (&row, sum) in uncertain.iter().zip(self.exact_sums(&uncertain, terms)) {
                sums.values_mut()[row] = rounding.exact(sum);
            }
        }
        sums
    }

    /// The sums, and the rows whose sums are uncertain.
    fn estimate<C: Compute, R: Summation<N>, const N: usize>(
        &self,
        reduction: R,
        rounding: Rounding,
        terms: Terms<C>,
    ) -> (PerRow<C, 1>, Vec<usize>) {
        let totals = self.reduce(|totals, tile| add_tile(reduction, totals, tile, &terms(tile)));
        let mut uncertain = Vec::new();
        let sums = dispatch!(self.cx(), simd => round(simd, &totals, self.height(), rounding, &mut uncertain));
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

fn add_tile<C: Compute, R: Summation<N>, const N: usize>(
    reduction: R,
    totals: &mut Totals<R, N>,
    tile: &Tile,
    terms: &Panel<C>,
) {
    let sweep = Sweep::new(tile, [terms], []);
    dispatch!(tile.cx(), simd => sweep.fold(simd, reduction, totals, None, #[inline(always)] |[term], []| term));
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
            let (value, certain) =
                rounding.try_estimate::<Unrolled<C, S>>(R::estimate(totals.get(row)));
            let certain = Unrolled::<C, S>::set_lanes(certain);
            let count = Unrolled::<C, S>::LANES.min(rows - row);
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
        let add = |totals: &mut _, tile: &Tile| add_tile(CarefulSum, totals, tile, &panel);
        let [high, low, error] =
            Grid::fixed(cx, size, size, false).single(|band| band.reduce(add).first());
        if error == 0.0 {
            return total.extend([high, low]);
        }
        cx.note(Variant::TotalExact);
    }
    total.extend(terms.iter().map(|term| term.widen()));
}

/// The products of two panels, each rounded to the compute type.
pub(crate) fn products<C: Compute>(tile: &Tile, a: &Panel<C>, b: &Panel<C>) -> Panel<'static, C> {
    let sweep = Sweep::new(tile, [a, b], []);
    dispatch!(tile.cx(), simd => sweep.collect(simd, #[inline(always)] |[a, b], []| a * b))
}
