//! Exact sums of `f32` in floating-point arithmetic, which vectorises.

use super::Estimate;
use crate::WideLanes;
use crate::rounding::magic;

/// The digits of a [`Binned`] sum: seven for the range of `f32`, and one for carries.
pub const DIGITS: usize = 8;

/// Adding this to a number rounds it to the unit of a digit. The units are 2^40 apart, from the
/// least subnormal `f32` up.
#[inline(always)]
fn rounder<W: WideLanes>(digit: usize) -> W {
    W::splat(magic::<f64>(40 * digit as i32 - 149))
}

/// The exact sum of a few finite `f32`, each cut at fixed places into one piece per bin.
///
/// A bin starts at its digit's magic number, so adding a term to it keeps just that piece.
#[derive(Clone, Copy)]
pub struct Bins<W>(pub [W; DIGITS - 1]);

impl<W: WideLanes> Bins<W> {
    /// The most terms that fit. A piece is at most 2^39 units, and a bin has room for 2^51.
    pub const CAPACITY: usize = 2048;

    /// The sum of nothing.
    #[inline(always)]
    pub fn zero() -> Self {
        let mut bins = [W::splat(0.0); DIGITS - 1];
        for (digit, bin) in bins.iter_mut().enumerate() {
            *bin = rounder(digit);
        }
        Self(bins)
    }

    /// Adds one term.
    #[inline(always)]
    pub fn plus(mut self, mut term: W) -> Self {
        for bin in self.0.iter_mut().rev() {
            let before = *bin;
            *bin = before + term;
            term = term - (*bin - before);
        }
        self
    }

    /// The sum of the terms of both.
    #[inline(always)]
    pub fn merge(mut self, other: Self) -> Self {
        for (bin, &digit) in self.0.iter_mut().zip(&other.close().0) {
            *bin = *bin + digit;
        }
        self
    }

    /// The value.
    #[inline(always)]
    pub fn close(self) -> Binned<W> {
        let mut digits = [W::splat(0.0); DIGITS];
        for (digit, &bin) in self.0.iter().enumerate() {
            digits[digit] = bin - rounder(digit);
        }
        Binned(digits)
    }
}

/// The exact sum of any number of finite `f32`, as digits that are each exact in `f64`.
#[derive(Clone, Copy)]
pub struct Binned<W>(pub [W; DIGITS]);

impl<W: WideLanes> Binned<W> {
    /// The sum of the terms of both.
    #[inline(always)]
    pub fn merge(mut self, other: Self) -> Self {
        for (digit, &other) in self.0.iter_mut().zip(&other.0) {
            *digit = *digit + other;
        }
        self.carried()
    }

    /// The same sum, with each digit at most half a unit of the next.
    #[inline(always)]
    fn carried(self) -> Self {
        let Self(mut digits) = self;
        for digit in 1..DIGITS {
            let carry = (digits[digit - 1] + rounder(digit)) - rounder(digit);
            (digits[digit - 1], digits[digit]) = (digits[digit - 1] - carry, digits[digit] + carry);
        }
        Self(digits)
    }

    /// An estimate that is tight, since carried digits cannot cancel. If a term was not finite,
    /// its error is infinite.
    #[inline(always)]
    pub fn estimate(self) -> Estimate<W> {
        let mut sum = Estimate::zero();
        for &digit in self.carried().0.iter().rev() {
            sum = sum.plus(digit);
        }
        let (finite, zero) = (sum.high.finite(), W::splat(0.0));
        Estimate {
            high: W::select(finite, sum.high, zero),
            low: W::select(finite, sum.low, zero),
            error: W::select(finite, sum.error, W::splat(f64::INFINITY)),
        }
    }
}
