//! The wide integer that defines every sum.

use crate::rounding::narrow_for;
use crate::{DType, Float};

/// The exact sum of up to 2^64 numbers.
///
/// It counts in units of the least subnormal, in limbs of 32 bits that are stored in 64, so that
/// carries can wait.
#[derive(Clone, Copy)]
pub struct Exact<F: Float> {
    limbs: F::Limbs,
    /// The additions since the last carry.
    pending: u32,
    /// The IEEE sum of the terms that are infinite or NaN.
    special: f64,
}

impl<F: Float> Default for Exact<F> {
    #[inline]
    fn default() -> Self {
        Self { limbs: F::NO_LIMBS, pending: 0, special: 0.0 }
    }
}

impl<F: Float> Extend<F> for Exact<F> {
    #[inline]
    fn extend<I: IntoIterator<Item = F>>(&mut self, terms: I) {
        terms.into_iter().for_each(|term| self.add(term));
    }
}

impl<F: Float> FromIterator<F> for Exact<F> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = F>>(terms: I) -> Self {
        let mut sum = Self::default();
        sum.extend(terms);
        sum
    }
}

impl<F: Float> Exact<F> {
    const MAX_EXPONENT: u64 = (1 << (F::BITS - 1 - F::FRACTION)) - 1;
    /// The unit of the first limb is 2 to this power.
    const UNIT: i32 = 1 - (Self::MAX_EXPONENT / 2) as i32 - F::FRACTION as i32;
    /// An addition changes a limb by less than 2^55 in `f32` and 2^53 in `f64`.
    const CARRY_PERIOD: u32 = if F::SINGLE { 255 } else { 1023 };

    /// Adds one term.
    #[inline(always)]
    pub fn add(&mut self, term: F) {
        let bits = term.to_raw();
        let exponent = bits >> F::FRACTION & Self::MAX_EXPONENT;
        if exponent == Self::MAX_EXPONENT {
            self.special += term.widen();
            return;
        }
        let hidden = u64::from(exponent != 0);
        let significand = (bits & ((1 << F::FRACTION) - 1) | hidden << F::FRACTION) as i64;
        let sign = -((bits >> (F::BITS - 1)) as i64);
        let signed = (significand ^ sign) - sign;
        let (limb, shift) = ((exponent - hidden) as usize / 32, (exponent - hidden) % 32);
        let limbs = self.limbs.as_mut();
        if F::SINGLE {
            limbs[limb] += signed << shift;
        } else {
            limbs[limb] += (signed << shift) & 0xffff_ffff;
            limbs[limb + 1] += signed >> (32 - shift);
        }
        self.pending += 1;
        if self.pending == Self::CARRY_PERIOD {
            self.carry();
        }
    }

    /// The sum of the terms of both.
    pub fn merged(mut self, mut other: Self) -> Self {
        other.carry();
        self.carry();
        for (limb, other) in self.limbs.as_mut().iter_mut().zip(other.limbs.as_ref()) {
            *limb += other;
        }
        self.special += other.special;
        self
    }

    /// The limbs, and the sum of the terms that are not finite. Adding the parts of up to 2^20 sums,
    /// each to its counterpart, gives the parts of their total.
    pub fn parts(&mut self) -> (&mut [i64], &mut f64) {
        self.carry();
        (self.limbs.as_mut(), &mut self.special)
    }

    /// Brings every limb but the last, which keeps the sign, into 32 unsigned bits.
    #[inline]
    fn carry(&mut self) {
        let mut carry = 0;
        if let [limbs @ .., last] = self.limbs.as_mut() {
            for limb in limbs {
                carry += *limb;
                (*limb, carry) = (carry & 0xffff_ffff, carry >> 32);
            }
            *last += carry;
        }
        self.pending = 0;
    }

    /// The sum over `divisor`, rounded so that storing it as `dtype` amounts to one rounding.
    ///
    /// An exact zero is +0, and a divisor of zero gives NaN. If `R` is `f64`, so is the
    /// rounding, whatever `dtype` is.
    pub fn round<R: Float>(mut self, divisor: u64, dtype: DType) -> R {
        if divisor == 0 {
            return R::nan();
        }
        if self.special != 0.0 {
            return narrow_for(dtype, self.special);
        }
        self.carry();
        let negative = self.limbs.as_ref().last().is_some_and(|&last| last < 0);
        if negative {
            self.limbs.as_mut().iter_mut().for_each(|limb| *limb = -*limb);
            self.carry();
        }
        let Some((mut leading, exponent, mut inexact)) = self.leading_bits() else {
            return R::splat(0.0);
        };
        if divisor != 1 {
            inexact |= leading % u128::from(divisor) != 0;
            leading /= u128::from(divisor);
        }
        let magnitude = compose(leading, exponent, inexact, R::SINGLE);
        narrow_for(dtype, if negative { -magnitude } else { magnitude })
    }

    /// The first 128 bits of a positive sum, the exponent of the last of them, and whether any
    /// bit after them is set.
    #[inline]
    fn leading_bits(&self) -> Option<(u128, i32, bool)> {
        let limbs = self.limbs.as_ref();
        let top = limbs.iter().rposition(|&limb| limb != 0)?;
        let limb = |down: usize| top.checked_sub(down).map_or(0, |index| limbs[index] as u128);
        let window = limb(0) << 96 | limb(1) << 64 | limb(2) << 32 | limb(3);
        let shift = window.leading_zeros();
        let next = limb(4) << shift;
        let inexact = next as u32 != 0 || limbs[..top.saturating_sub(4)].iter().any(|&l| l != 0);
        let exponent = Self::UNIT + 32 * (top as i32 - 3) - shift as i32;
        Some((window << shift | next >> 32, exponent, inexact))
    }
}

/// `significand * 2^exponent`, and a little more if `inexact`, rounded to odd or to the nearest
/// `f64`. The significand has at least 64 bits.
#[inline]
fn compose(significand: u128, exponent: i32, inexact: bool, to_odd: bool) -> f64 {
    let length = 128 - significand.leading_zeros() as i32;
    let last_place = (exponent + length - 53).max(-1074);
    if last_place > 971 {
        return f64::INFINITY;
    }
    let dropped = (last_place - exponent) as u32;
    if dropped > 128 {
        return 0.0;
    }
    let with_half = (significand >> (dropped - 1)) as u64;
    let (kept, half) = (with_half >> 1, with_half & 1);
    let below_half = u64::from(inexact || significand.trailing_zeros() < dropped - 1);
    let rounded =
        if to_odd { kept | half | below_half } else { kept + (half & (below_half | kept)) };
    // The hidden bit, and a carry out of the significand, each raise the exponent field by one.
    f64::from_bits((((last_place + 1074) as u64) << 52) + rounded)
}
