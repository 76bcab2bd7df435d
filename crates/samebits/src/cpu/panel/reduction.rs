//! The order-free reductions that a [`Sweep`](super::Sweep) can fold a tile into.

use std::marker::PhantomData;

use samebits_math::softmax::{Denominator, Leaders, Tally};
use samebits_math::sum::{Binned, Bins, Compensated, DIGITS, Estimate, Plain};
use samebits_math::{Lanes, WideLanes};

use super::PerRow;
use crate::cpu::simd::{MAX_LANES, Register, Vector};

/// A reduction in two stages: up to [`Self::SPAN`] terms go into a state in registers, which then
/// closes into a total of `N` numbers in `f64`. Totals combine in any order.
pub(crate) trait Reduction<const N: usize = 3>: Copy + Send + Sync {
    /// A term that changes nothing.
    const NEUTRAL: f64;
    /// The most terms of one row that a state takes. A multiple of the lanes.
    const SPAN: usize;
    type State<V: Register>: Copy;

    fn start<V: Register>() -> Self::State<V>;
    fn push<V: Register>(state: Self::State<V>, term: V) -> Self::State<V>;
    /// Interleaves the lanes of two states, and merges the two results. Each state is then held in
    /// half as many lanes.
    fn fold_lanes<V: Register>(a: Self::State<V>, b: Self::State<V>) -> Self::State<V>;
    /// The total of `terms` terms, none of which passed through more than `depth` steps.
    fn close<V: Register>(self, state: Self::State<V>, terms: usize, depth: usize) -> [V::Wide; N];
    fn combine<W: WideLanes>(a: [W; N], b: [W; N]) -> [W; N];
}

/// A reduction that sums.
pub(crate) trait Summation<const N: usize>: Reduction<N> {
    fn estimate<W: WideLanes>(total: [W; N]) -> Estimate<W>;
}

/// The total so far of each row of a band.
pub(crate) struct Totals<R, const N: usize = 3> {
    values: PerRow<f64, N>,
    /// Whether `values` holds anything yet.
    started: bool,
    reduction: PhantomData<R>,
}

impl<R: Reduction<N>, const N: usize> Totals<R, N> {
    pub fn new(rows: usize) -> Self {
        Self { values: PerRow::new(rows), started: false, reduction: PhantomData }
    }

    /// The totals of the rows from `row` on.
    #[inline(always)]
    pub fn get<W: Vector<Scalar = f64>>(&self, row: usize) -> [W; N] {
        if self.started { self.values.get(row) } else { [W::splat(R::NEUTRAL); N] }
    }

    /// The total of the first row, to which a tile must have been added.
    pub(super) fn first(&self) -> [f64; N] {
        self.values.row(0)
    }

    /// Whether any tile has been added. From now on one has.
    pub(super) fn begin(&mut self) -> (bool, &mut PerRow<f64, N>) {
        (std::mem::replace(&mut self.started, true), &mut self.values)
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        if !(self.started && other.started) {
            return if self.started { self } else { other };
        }
        for row in 0..self.values.rows() {
            self.values.set_row(row, R::combine(self.values.row(row), other.values.row(row)));
        }
        self
    }
}

/// The two largest terms.
#[derive(Clone, Copy)]
pub(crate) struct TopTwo;

impl TopTwo {
    #[inline(always)]
    pub fn leaders<V: Lanes>([first, second, _]: [V::Wide; 3]) -> Leaders<V> {
        Leaders { first: V::narrow(first), second: V::narrow(second) }
    }
}

impl Reduction for TopTwo {
    const NEUTRAL: f64 = f64::NEG_INFINITY;
    const SPAN: usize = 1 << 30;
    type State<V: Register> = Leaders<V>;

    #[inline(always)]
    fn start<V: Register>() -> Leaders<V> {
        Leaders::none()
    }
    #[inline(always)]
    fn push<V: Register>(state: Leaders<V>, term: V) -> Leaders<V> {
        state.plus(term)
    }
    #[inline(always)]
    fn fold_lanes<V: Register>(a: Leaders<V>, b: Leaders<V>) -> Leaders<V> {
        let (first, second) = (a.first.interleave(b.first), a.second.interleave(b.second));
        Leaders { first: first.0, second: second.0 }
            .merge(Leaders { first: first.1, second: second.1 })
    }
    #[inline(always)]
    fn close<V: Register>(self, state: Leaders<V>, _: usize, _: usize) -> [V::Wide; 3] {
        [state.first.widen(), state.second.widen(), Lanes::splat(Self::NEUTRAL)]
    }
    #[inline(always)]
    fn combine<W: WideLanes>(a: [W; 3], b: [W; 3]) -> [W; 3] {
        let both = Self::leaders::<W>(a).merge(Self::leaders(b));
        [both.first, both.second, a[2]]
    }
}

/// The fixed-point sum of softmax terms.
#[derive(Clone, Copy)]
pub(crate) struct FixedSum;

impl FixedSum {
    #[inline(always)]
    pub fn denominator<W>([whole, high, low]: [W; 3]) -> Denominator<W> {
        Denominator { whole, high, low }
    }
}

impl Reduction for FixedSum {
    const NEUTRAL: f64 = 0.0;
    const SPAN: usize = Tally::<f32>::CAPACITY / MAX_LANES * MAX_LANES;
    type State<V: Register> = Tally<V>;

    #[inline(always)]
    fn start<V: Register>() -> Tally<V> {
        Tally::zero()
    }
    #[inline(always)]
    fn push<V: Register>(state: Tally<V>, term: V) -> Tally<V> {
        state.plus(term)
    }
    #[inline(always)]
    fn fold_lanes<V: Register>(a: Tally<V>, b: Tally<V>) -> Tally<V> {
        let (high, low) = (a.high.interleave(b.high), a.low.interleave(b.low));
        Tally { high: high.0, low: low.0 }.merge(Tally { high: high.1, low: low.1 })
    }
    #[inline(always)]
    fn close<V: Register>(self, state: Tally<V>, terms: usize, _: usize) -> [V::Wide; 3] {
        let Denominator { whole, high, low } = state.close(terms);
        [whole, high, low]
    }
    #[inline(always)]
    fn combine<W: WideLanes>(a: [W; 3], b: [W; 3]) -> [W; 3] {
        let Denominator { whole, high, low } = Self::denominator(a).merge(Self::denominator(b));
        [whole, high, low]
    }
}

/// A sum of `f32` terms that have at most `precision` significant bits, in plain `f64`.
#[derive(Clone, Copy)]
pub(crate) struct FastSum {
    pub precision: u32,
}

impl Reduction for FastSum {
    const NEUTRAL: f64 = 0.0;
    const SPAN: usize = 4096;
    type State<V: Register> = Plain<V>;

    #[inline(always)]
    fn start<V: Register>() -> Plain<V> {
        Plain::zero()
    }
    #[inline(always)]
    fn push<V: Register>(state: Plain<V>, term: V) -> Plain<V> {
        state.plus(term)
    }
    #[inline(always)]
    fn fold_lanes<V: Register>(a: Plain<V>, b: Plain<V>) -> Plain<V> {
        let (lower, upper) = interleave(a, b);
        lower.merge(upper)
    }
    #[inline(always)]
    fn close<V: Register>(self, state: Plain<V>, _: usize, depth: usize) -> [V::Wide; 3] {
        state.estimate(depth, self.precision).into()
    }
    #[inline(always)]
    fn combine<W: WideLanes>(a: [W; 3], b: [W; 3]) -> [W; 3] {
        CarefulSum::combine(a, b)
    }
}

impl Summation<3> for FastSum {
    #[inline(always)]
    fn estimate<W: WideLanes>(total: [W; 3]) -> Estimate<W> {
        total.into()
    }
}

#[inline(always)]
fn interleave<V: Register>(a: Plain<V>, b: Plain<V>) -> (Plain<V>, Plain<V>) {
    let (sum, mass, least) =
        (a.sum.interleave(b.sum), a.mass.interleave(b.mass), a.least.interleave(b.least));
    (
        Plain { sum: sum.0, mass: mass.0, least: least.0 },
        Plain { sum: sum.1, mass: mass.1, least: least.1 },
    )
}

/// A sum of `f64` terms, beside the plain sum of its rounding errors.
#[derive(Clone, Copy)]
pub(crate) struct CompensatedSum;

impl Reduction for CompensatedSum {
    const NEUTRAL: f64 = 0.0;
    const SPAN: usize = 4096;
    type State<V: Register> = Compensated<V::Wide>;

    #[inline(always)]
    fn start<V: Register>() -> Self::State<V> {
        Compensated::zero()
    }
    #[inline(always)]
    fn push<V: Register>(state: Self::State<V>, term: V) -> Self::State<V> {
        state.plus(term.widen())
    }
    #[inline(always)]
    fn fold_lanes<V: Register>(a: Self::State<V>, b: Self::State<V>) -> Self::State<V> {
        let (plain, low) = (interleave(a.plain, b.plain), a.low.interleave(b.low));
        Compensated { plain: plain.0, low: low.0 }.merge(Compensated { plain: plain.1, low: low.1 })
    }
    #[inline(always)]
    fn close<V: Register>(self, state: Self::State<V>, _: usize, depth: usize) -> [V::Wide; 3] {
        state.estimate(depth).into()
    }
    #[inline(always)]
    fn combine<W: WideLanes>(a: [W; 3], b: [W; 3]) -> [W; 3] {
        CarefulSum::combine(a, b)
    }
}

impl Summation<3> for CompensatedSum {
    #[inline(always)]
    fn estimate<W: WideLanes>(total: [W; 3]) -> Estimate<W> {
        total.into()
    }
}

/// A sum of `f64` terms that also keeps the errors of its errors, for those that cancel.
#[derive(Clone, Copy)]
pub(crate) struct CarefulSum;

impl Reduction for CarefulSum {
    const NEUTRAL: f64 = 0.0;
    const SPAN: usize = 1 << 30;
    type State<V: Register> = Estimate<V::Wide>;

    #[inline(always)]
    fn start<V: Register>() -> Estimate<V::Wide> {
        Estimate::zero()
    }
    #[inline(always)]
    fn push<V: Register>(state: Estimate<V::Wide>, term: V) -> Estimate<V::Wide> {
        state.plus(term.widen())
    }
    #[inline(always)]
    fn fold_lanes<V: Register>(a: Estimate<V::Wide>, b: Estimate<V::Wide>) -> Estimate<V::Wide> {
        let (high, low, error) =
            (a.high.interleave(b.high), a.low.interleave(b.low), a.error.interleave(b.error));
        Self::combine([high.0, low.0, error.0], [high.1, low.1, error.1]).into()
    }
    #[inline(always)]
    fn close<V: Register>(self, state: Estimate<V::Wide>, _: usize, _: usize) -> [V::Wide; 3] {
        state.into()
    }
    #[inline(always)]
    fn combine<W: WideLanes>(a: [W; 3], b: [W; 3]) -> [W; 3] {
        Estimate::from(a).merge(b.into()).into()
    }
}

impl Summation<3> for CarefulSum {
    #[inline(always)]
    fn estimate<W: WideLanes>(total: [W; 3]) -> Estimate<W> {
        total.into()
    }
}

/// The exact sum of `f32` terms, for those that cancel.
#[derive(Clone, Copy)]
pub(crate) struct BinnedSum;

impl Reduction<DIGITS> for BinnedSum {
    const NEUTRAL: f64 = 0.0;
    const SPAN: usize = Bins::<f64>::CAPACITY;
    type State<V: Register> = Bins<V::Wide>;

    #[inline(always)]
    fn start<V: Register>() -> Bins<V::Wide> {
        Bins::zero()
    }
    #[inline(always)]
    fn push<V: Register>(state: Bins<V::Wide>, term: V) -> Bins<V::Wide> {
        state.plus(term.widen())
    }
    #[inline(always)]
    fn fold_lanes<V: Register>(a: Bins<V::Wide>, b: Bins<V::Wide>) -> Bins<V::Wide> {
        let (mut lower, mut upper) = (a, b);
        for (lower, upper) in lower.0.iter_mut().zip(&mut upper.0) {
            (*lower, *upper) = lower.interleave(*upper);
        }
        lower.merge(upper)
    }
    #[inline(always)]
    fn close<V: Register>(self, state: Bins<V::Wide>, _: usize, _: usize) -> [V::Wide; DIGITS] {
        state.close().0
    }
    #[inline(always)]
    fn combine<W: WideLanes>(a: [W; DIGITS], b: [W; DIGITS]) -> [W; DIGITS] {
        Binned(a).merge(Binned(b)).0
    }
}

impl Summation<DIGITS> for BinnedSum {
    #[inline(always)]
    fn estimate<W: WideLanes>(total: [W; DIGITS]) -> Estimate<W> {
        Binned(total).estimate()
    }
}
