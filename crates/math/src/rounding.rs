//! Exact rounding errors, and ways to round twice with the result of rounding once.

use crate::{DType, Float, Lanes, WideLanes};

/// `2^exponent`, for exponents of normal `f64` numbers.
#[inline]
pub const fn pow2(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Adding this to a small number rounds it to a multiple of `2^unit`, counted in the low bits.
#[inline]
pub const fn magic<F: Float>(unit: i32) -> f64 {
    1.5 * pow2(unit + F::FRACTION as i32)
}

/// `value * 2^exponent`, where `exponent` is an integer and the result is a normal number.
#[inline(always)]
pub fn add_to_exponent<V: Lanes>(value: V, exponent: V) -> V {
    value.bits_add((exponent + V::splat(magic::<V::Scalar>(0))).bits_shl(V::Scalar::FRACTION))
}

/// [`Lanes::scale_down`] for processors without an instruction for it. The result is formed 2^64
/// too large and multiplied into place, so that it underflows gradually.
#[inline(always)]
pub fn software_scale_down<V: Lanes>(value: V, exponent: V, wanted: V::Mask) -> V {
    let raised = exponent + V::splat(magic::<V::Scalar>(0) + 64.0);
    let large = value.bits_add(raised.bits_shl(V::Scalar::FRACTION));
    V::select(wanted, large, V::splat(0.0)) * V::splat(pow2(-64))
}

/// The rounded sum and its exact error (Knuth). The error is NaN if anything overflows.
#[inline(always)]
pub fn two_sum<V: Lanes>(a: V, b: V) -> (V, V) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// Whether `a + b` needs no rounding. Taking the larger one from the sum is always exact, so it
/// gives back the other only then.
#[inline(always)]
pub fn is_exact_sum(a: f64, b: f64) -> bool {
    (a + b) - a == b && (a + b) - b == a
}

/// The rounded product and its exact error (Dekker), barring overflow and underflow.
#[inline(always)]
pub fn two_product<W: WideLanes>(a: W, b: W) -> (W, W) {
    #[inline(always)]
    fn split<W: WideLanes>(x: W) -> (W, W) {
        let scaled = x * W::splat(pow2(27) + 1.0);
        let high = scaled - (scaled - x);
        (high, x - high)
    }
    let product = a * b;
    let ((a_high, a_low), (b_high, b_low)) = (split(a), split(b));
    (product, (((a_high * b_high - product) + a_high * b_low) + a_low * b_high) + a_low * b_low)
}

/// `a + b` rounded to odd: truncated, with the last bit set if anything was lost.
///
/// Rounding that again, to at least two bits fewer, gives the correctly rounded sum.
#[inline(always)]
pub fn odd_sum<W: WideLanes>(a: W, b: W) -> W {
    let (sum, error) = two_sum(a, b);
    let outward = error.bits_add(sum.and(W::splat(-0.0)));
    let (zero, last_bit) = (W::splat(0.0), W::splat_bits(1));
    let truncated = sum.bits_sub(W::select(outward.is_lt(zero), last_bit, zero));
    W::select(zero.is_lt(error.magnitude()), truncated.or(last_bit), sum)
}

/// The fused `a * b + c` of `f32` lanes, for processors without the instruction.
///
/// The product is exact in `f64`, and the sum is rounded to odd, so narrowing rounds correctly
/// even to a subnormal.
#[inline(always)]
pub fn software_fma<V: Lanes<Scalar = f32>>(a: V, b: V, c: V) -> V {
    V::narrow(odd_sum(a.widen() * b.widen(), c.widen()))
}

/// [`software_fma`] in fewer steps, and the lanes in which it may be wrong. Rounding twice to
/// nearest can go wrong only from a tie, or into a subnormal.
#[inline(always)]
pub fn hasty_fma<V: Lanes<Scalar = f32>>(a: V, b: V, c: V) -> (V, <V::Wide as Lanes>::Mask) {
    let (sum, one) = (a.widen() * b.widen() + c.widen(), V::Wide::splat(1.0));
    let dropped = sum.and(V::Wide::splat_bits((1 << 29) - 1)).or(one);
    let is_tie = dropped.is_eq(one.or(V::Wide::splat_bits(1 << 28)));
    (V::narrow(sum), is_tie | sum.magnitude().is_lt(V::Wide::splat(pow2(-126))))
}

/// Narrows `wide` so that storing the result as `dtype` amounts to one rounding.
///
/// For `f16` and `bf16` this rounds to odd at 13 bits, which is two more than either has, and few
/// enough to be exact in `f32` wherever `bf16` does not underflow to zero.
#[inline(always)]
pub fn narrow_for<V: Lanes>(dtype: DType, wide: V::Wide) -> V {
    if !(V::Scalar::SINGLE && dtype.is_half()) {
        return V::narrow(wide).canonical();
    }
    const LAST_BIT: u64 = 1 << (53 - 13);
    let truncated = wide.and(V::Wide::splat_bits(!(LAST_BIT - 1)));
    let odd = truncated.or(V::Wide::splat_bits(LAST_BIT));
    V::narrow(V::Wide::select(truncated.is_eq(wide), wide, odd)).canonical()
}
