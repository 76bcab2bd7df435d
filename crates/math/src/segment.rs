//! Segment reductions other than plain sums, and the gradients of all.

use crate::rounding::narrow_for;
use crate::{DType, Lanes};

/// The larger number. NaN wins, and +0 is above -0, so the order of a reduction cannot matter.
#[inline(always)]
pub fn maximum<V: Lanes>(a: V, b: V) -> V {
    // The two orders differ only for NaN and for zeros, of which any +0 clears the sign.
    let (one_way, other_way) = (a.max_or(b), b.max_or(a));
    one_way.or(other_way).magnitude().or(one_way.and(other_way))
}

/// The smaller number. NaN wins, and -0 is below +0.
#[inline(always)]
pub fn minimum<V: Lanes>(a: V, b: V) -> V {
    a.min_or(b).or(b.min_or(a))
}

/// The divisor of `sqrt_n`.
#[inline]
pub fn root(count: u64) -> f64 {
    libm::sqrt(count as f64)
}

/// `value / divisor`, formed in `f64` and rounded for storing as `dtype`.
///
/// With the segment's sum and the [`root`] of its count this is `sqrt_n`. With the upstream
/// gradient and the count, its root or the number of ties, it is the gradient of a term.
#[inline(always)]
pub fn quotient<V: Lanes>(value: V, divisor: V::Wide, dtype: DType) -> V {
    narrow_for(dtype, value.widen() / divisor)
}

/// Whether `term` shares the gradient of a minimum or maximum that came out as `extreme`.
#[inline(always)]
pub fn is_tied<V: Lanes>(term: V, extreme: V) -> V::Mask {
    term.is_eq(extreme) | !term.is_eq(term)
}

/// The gradient of one factor, from the products of the factors before it, in ascending order,
/// and after it, in descending order. Nothing is divided, so zeros need no care.
#[inline(always)]
pub fn product_gradient<V: Lanes>(upstream: V, before: V::Wide, after: V::Wide) -> V {
    V::narrow(before * after * upstream.widen()).canonical()
}
