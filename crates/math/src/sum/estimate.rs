//! Fast sums that know how wrong they can be.

use crate::rounding::{narrow_for, pow2, two_product, two_sum};
use crate::{DType, Float, Lanes, WideLanes};

/// Dividing an `f64` by less than this, and then rounding to `f32`, amounts to one rounding.
///
/// A rounding boundary has 25 bits, so its product with such a divisor is an `f64`. A sum that
/// differs from that product then cannot divide to the boundary.
pub const SMALL_DIVISOR: u64 = 1 << 28;

/// A sum that lies within twice `error` of `high + low`.
///
/// The factor of two covers the roundings in `error` itself. An `error` of zero means that
/// `high + low` is exact, which is what settles ties.
#[derive(Clone, Copy, Debug)]
pub struct Estimate<W> {
    /// The ordinary floating-point sum.
    pub high: W,
    /// The sum of the rounding errors of `high`.
    pub low: W,
    /// A bound on all that `low` misses.
    pub error: W,
}

impl<W> From<[W; 3]> for Estimate<W> {
    #[inline(always)]
    fn from([high, low, error]: [W; 3]) -> Self {
        Self { high, low, error }
    }
}

impl<W> From<Estimate<W>> for [W; 3] {
    #[inline(always)]
    fn from(Estimate { high, low, error }: Estimate<W>) -> Self {
        [high, low, error]
    }
}

impl<W: WideLanes> Estimate<W> {
    /// The sum of nothing.
    #[inline(always)]
    pub fn zero() -> Self {
        Self { high: W::splat(0.0), low: W::splat(0.0), error: W::splat(0.0) }
    }

    /// Adds one term.
    #[inline(always)]
    pub fn plus(self, term: W) -> Self {
        let (high, carried) = two_sum(self.high, term);
        Self { high, ..self }.plus_low(carried)
    }

    /// Adds a term to `low`, such as a rounding error of `high`.
    #[inline(always)]
    pub fn plus_low(self, term: W) -> Self {
        let (low, lost) = two_sum(self.low, term);
        Self { high: self.high, low, error: self.error + lost.magnitude() }
    }

    /// The sum of the terms of both.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        Self { error: self.error + other.error, ..self }.plus(other.high).plus_low(other.low)
    }

    /// The sum of terms of type `V` over `divisor`, rounded for storing as `dtype`, and the lanes
    /// in which that is certain to be what [`Exact`](super::Exact) gives.
    #[inline(always)]
    pub fn round<V: Lanes<Wide = W>>(self, divisor: Option<W>, dtype: DType) -> (V, V::Mask) {
        let (lower, upper) = match (V::Scalar::SINGLE, divisor) {
            (true, _) => self.enclose_single(divisor),
            (false, None) => self.enclose_sum(),
            (false, Some(divisor)) => self.enclose_quotient(divisor),
        };
        let (lower, upper) = (narrow_for::<V>(dtype, lower), narrow_for::<V>(dtype, upper));
        let certain = lower.same_bits(upper);
        // A sum of `f64` can overflow on the way to a finite result. One of `f32` cannot, so its
        // infinities and NaNs come from the terms.
        (upper, if V::Scalar::SINGLE { certain } else { certain & upper.finite() })
    }

    /// The lanes in which `high` alone is the exact sum.
    #[inline(always)]
    pub fn is_plain(self) -> W::Mask {
        (self.error + self.low.magnitude()).is_zero()
    }

    /// Two numbers around the quotient, close enough to decide its rounding to `f32`.
    #[inline(always)]
    fn enclose_single(self, divisor: Option<W>) -> (W, W) {
        let zero = W::splat(0.0);
        let (sum, lost) = two_sum(self.high, self.low);
        let finite = self.high.finite();
        let mut exact = (self.error + lost.magnitude()).is_zero();
        let mut value = W::select(finite, sum, self.high);
        let mut slack = self.error * W::splat(2.0) + sum.magnitude() * W::splat(pow2(-50));
        if let Some(divisor) = divisor {
            exact = exact & divisor.is_lt(W::splat(SMALL_DIVISOR as f64));
            (value, slack) = (value / divisor, slack / divisor);
        }
        let slack = W::select(exact | !finite, zero, slack);
        (value - slack, value + slack)
    }

    /// The roundings to `f64` of two numbers around the sum.
    #[inline(always)]
    fn enclose_sum(self) -> (W, W) {
        let (sum, lost) = two_sum(self.high, self.low);
        let slack = self.error * W::splat(2.0) + lost.magnitude() * W::splat(pow2(-50));
        let slack = W::select(self.error.is_zero(), self.error, slack);
        (sum + (lost - slack), sum + (lost + slack))
    }

    /// The roundings to `f64` of two numbers around the quotient, or NaN.
    #[inline(always)]
    fn enclose_quotient(self, divisor: W) -> (W, W) {
        let (sum, lost) = two_sum(self.high, self.low);
        let quotient = sum / divisor;
        let (product, product_low) = two_product(quotient, divisor);
        let (remainder, dropped) = two_sum((sum - product) - product_low, lost);
        let correction = remainder / divisor;

        // The correction reaches a boundary at a small multiple of a quarter ULP, whose product
        // with the divisor is an `f64`: an exact remainder divides to it only if it is a tie.
        let error = self.error + dropped.magnitude();
        let slack = error * W::splat(4.0) / divisor + quotient.magnitude() * W::splat(pow2(-100));
        let slack = W::select(error.is_zero(), error, slack);

        // The argument needs a product that does not underflow. One that overflows is NaN already.
        let in_range =
            W::splat(pow2(-850)).is_lt(sum.magnitude()) | (sum.is_zero() & error.is_zero());
        let quotient = W::select(in_range & divisor.is_lt(W::splat(pow2(48))), quotient, W::nan());
        (quotient + (correction - slack), quotient + (correction + slack))
    }
}

/// A plain `f64` sum of `f32` terms, with what bounds its error afterwards. It is about three times
/// as fast as adding to an [`Estimate`].
#[derive(Clone, Copy)]
pub struct Plain<V: Lanes> {
    /// The sum.
    pub sum: V::Wide,
    /// The sum of the magnitudes.
    pub mass: V,
    /// The number just below the least magnitude that is not zero.
    pub least: V,
}

impl<V: Lanes> Plain<V> {
    /// The most additions that one term may pass through, which keeps `mass` accurate.
    pub const MAX_DEPTH: usize = 1 << 16;

    /// The sum of nothing.
    #[inline(always)]
    pub fn zero() -> Self {
        Self { sum: V::Wide::splat(0.0), mass: V::splat(0.0), least: V::splat(f64::INFINITY) }
    }

    /// Adds one term.
    #[inline(always)]
    pub fn plus(self, term: V) -> Self {
        // The bits of zero wrap around to a NaN, which `min_or` passes over.
        let least = term.magnitude().bits_sub(V::splat_bits(1));
        self.merge(Self { sum: term.widen(), mass: term.magnitude(), least })
    }

    /// The sum of the terms of both.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            mass: self.mass + other.mass,
            least: other.least.min_or(self.least),
        }
    }

    /// The estimate, given that each term has at most `precision` significant bits and has passed
    /// through at most `depth` additions.
    ///
    /// Every term is a multiple of the last place of the least one. If the mass is under 2^53 such
    /// units, no addition rounded. Otherwise each lost at most 2^-53 of the mass below it.
    #[inline(always)]
    pub fn estimate(self, depth: usize, precision: u32) -> Estimate<V::Wide> {
        debug_assert!(depth <= Self::MAX_DEPTH);
        let exact = (self.mass * V::splat(pow2(precision as i32 - 52))).is_le(self.least);
        let mass = V::select(exact, V::splat(0.0), self.mass).widen();
        let error = mass * V::Wide::splat(depth as f64 * pow2(-53));
        Estimate { high: self.sum, low: V::Wide::splat(0.0), error }
    }
}

/// A [`Plain`] sum of `f64` terms, and the plain sum of its rounding errors. It takes little more
/// than half the additions that an [`Estimate`] does.
#[derive(Clone, Copy)]
pub struct Compensated<W: WideLanes> {
    /// The sum of the terms.
    pub plain: Plain<W>,
    /// The sum of its rounding errors.
    pub low: W,
}

impl<W: WideLanes> Compensated<W> {
    /// The sum of nothing.
    #[inline(always)]
    pub fn zero() -> Self {
        Self { plain: Plain::zero(), low: W::splat(0.0) }
    }

    /// Adds one term.
    #[inline(always)]
    pub fn plus(self, term: W) -> Self {
        Self { plain: self.plain.plus(term), low: self.low + two_sum(self.plain.sum, term).1 }
    }

    /// The sum of the terms of both.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        let carried = two_sum(self.plain.sum, other.plain.sum).1;
        Self { plain: self.plain.merge(other.plain), low: self.low + other.low + carried }
    }

    /// The estimate, given that each term has passed through at most `depth` additions.
    ///
    /// The rounding errors have a mass below `carried`, and like the terms they are multiples of
    /// the last place of the least term. So they add exactly if `carried` is below that term, or is
    /// so small that the bound underflows. Otherwise each passes through at most twice `depth`
    /// additions, which each lose at most 2^-53 of the mass below them.
    #[inline(always)]
    pub fn estimate(self, depth: usize) -> Estimate<W> {
        debug_assert!(depth <= Plain::<W>::MAX_DEPTH);
        let share = W::splat(depth as f64 * pow2(-52));
        let carried = self.plain.mass * share;
        let error = W::select(carried.is_le(self.plain.least), W::splat(0.0), carried * share);
        Estimate { high: self.plain.sum, low: self.low, error }
    }
}
