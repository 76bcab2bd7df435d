//! Exact sums of the rows of a band.
//!
//! Up to three tries, each for the rows that the one before left uncertain: [`FastSum`],
//! [`CarefulSum`] and [`Exact`]. All agree wherever they answer, so which one did cannot be seen.

use samebits_math::sum::{Estimate, Exact};
use samebits_math::{Float, Lanes};

use super::{
    Band, CarefulSum, FastSum, Grid, Lines, Panel, PerRow, Reduction, Sweep, Tile, Totals,
};
use crate::cpu::Variant;
use crate::cpu::simd::{Backend, Compute, Vector, dispatch};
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
        let mut tried = None;
        if C::SINGLE {
            let fast = self.estimate(FastSum { precision: rounding.precision }, rounding, terms);
            // A stray row is quicker to redo exactly than all rows are to redo carefully.
            tried = (fast.1.len() * 16 <= self.height()).then_some(fast);
        }
        let (mut sums, uncertain) = tried.unwrap_or_else(|| {
            if C::SINGLE {
                self.cx().note(Variant::SumCareful);
            }
            self.estimate(CarefulSum, rounding, terms)
        });
        if !uncertain.is_empty() {
            self.cx().note(Variant::SumExact);
            for (&row, sum) in uncertain.iter().zip(self.exact_sums(&uncertain, terms)) {
                sums.values_mut()[row] = rounding.exact(sum);
            }
        }
        sums
    }

    /// The sums, and the rows whose sums are uncertain.
    fn estimate<C: Compute, R: Reduction>(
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
        let merge = |sums: Vec<Exact<C>>, others: Vec<Exact<C>>| {
            sums.into_iter().zip(others).map(|(sum, other)| sum.merged(other)).collect()
        };
        self.fold_tiles(|| vec![Exact::default(); rows.len()], add, merge)
    }
}

fn add_tile<C: Compute, R: Reduction>(
    reduction: R,
    totals: &mut Totals<R>,
    tile: &Tile,
    terms: &Panel<C>,
) {
    let sweep = Sweep::new(tile, [terms], []);
    dispatch!(tile.cx(), simd => sweep.fold(simd, reduction, totals, None, #[inline(always)] |[term], []| term));
}

#[inline(always)]
fn round<C: Compute, S: Backend, R: Reduction>(
    simd: S,
    totals: &Totals<R>,
    rows: usize,
    rounding: Rounding,
    uncertain: &mut Vec<usize>,
) -> PerRow<C, 1> {
    PerRow::compute(
        simd,
        rows,
        #[inline(always)]
        |row| {
            let (value, certain) = rounding.try_estimate::<C::Register<S>>(totals.get(row).into());
            let certain = C::Register::<S>::set_lanes(certain);
            let count = C::Register::<S>::LANES.min(rows - row);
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
