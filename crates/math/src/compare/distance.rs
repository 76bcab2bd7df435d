//! How far apart two numbers are.

use crate::{Lanes, Value, WideLanes};

/// How far one number is from another, and how large both are. Neither is NaN.
///
/// Where a difference of finite numbers would overflow, everything is held at a quarter scale.
#[derive(Clone, Copy, Debug)]
pub struct Distance<W> {
    gap: W,
    actual: W,
    expected: W,
    /// What 1 has been scaled to.
    unit: W,
}

impl<W: WideLanes> Distance<W> {
    /// The distance between two real numbers that are too small to overflow a difference, as all
    /// but `f64` are.
    #[inline(always)]
    pub fn of_small(actual: W, expected: W) -> Self {
        // Equal infinities differ by NaN, which becomes zero.
        let gap = (actual - expected).magnitude().max_or(W::splat(0.0));
        Self {
            gap,
            actual: actual.magnitude(),
            expected: expected.magnitude(),
            unit: W::splat(1.0),
        }
    }

    /// The distance between two real numbers.
    #[inline(always)]
    pub fn of_reals(actual: W, expected: W) -> Self {
        let unit = W::select((actual - expected).finite(), W::splat(1.0), W::splat(0.25));
        Self { unit, ..Self::of_small(actual * unit, expected * unit) }
    }

    /// `|actual - expected|`.
    #[inline(always)]
    pub fn absolute(self) -> W {
        W::select(self.unit.is_eq(W::splat(1.0)), self.gap, self.gap * W::splat(4.0))
    }

    /// `|actual - expected| / |expected|`, which is infinite against a zero or an infinity.
    #[inline(always)]
    pub fn relative(self) -> W {
        W::select(self.gap.is_zero(), W::splat(0.0), self.ratio().min_or(W::splat(f64::INFINITY)))
    }

    /// [`Self::relative`], except that it is NaN for two zeros and against an infinity.
    #[inline(always)]
    pub fn ratio(self) -> W {
        self.gap / self.expected
    }

    /// PyTorch's rule: `|actual - expected| <= atol + rtol |expected|`. An infinity is close only
    /// to itself.
    #[inline(always)]
    pub fn is_close(self, rtol: f64, atol: f64) -> W::Mask {
        // The limit is kept finite; where it is NaN, the gap is zero or infinite.
        let limit = W::splat(atol) * self.unit + W::splat(rtol) * self.expected;
        self.gap.is_le(limit.min_or(W::splat(f64::MAX)))
    }

    /// XLA's rule: `|actual - expected| / (max(|actual|, |expected|) + 1) < tolerance`.
    #[inline(always)]
    pub fn is_xla_close(self, tolerance: f64) -> W::Mask {
        let size = self.actual.max_or(self.expected) + self.unit;
        self.gap.is_zero() | (self.gap / size).is_lt(W::splat(tolerance))
    }
}

impl Distance<f64> {
    /// The distance between two values. Integers are subtracted exactly.
    #[inline(always)]
    pub fn of_values(actual: Value, expected: Value) -> Self {
        let ([a, a_missed, a_imaginary], [b, b_missed, b_imaginary]) =
            (actual.parts(), expected.parts());
        if let (Some(actual), Some(expected)) = (actual.integer(), expected.integer()) {
            return Self {
                gap: Value::Int(actual - expected).real().abs(),
                ..Self::of_small(a, b)
            };
        }
        if a_imaginary == 0.0 && b_imaginary == 0.0 && a_missed == b_missed {
            return Self::of_reals(a, b);
        }
        let largest = a.abs().max_or(b.abs()).max_or(a_imaginary.abs()).max_or(b_imaginary.abs());
        let unit = if largest > f64::MAX / 4.0 { 0.25 } else { 1.0 };
        let less = |a: f64, b: f64| if a == b { 0.0 } else { a * unit - b * unit };
        let gap = modulus(less(a, b) + less(a_missed, b_missed), less(a_imaginary, b_imaginary));
        Self {
            // A number with an infinite part is infinitely far from any other.
            gap: if gap > 0.0 && largest == f64::INFINITY { largest } else { gap },
            actual: modulus(a * unit, a_imaginary * unit),
            expected: modulus(b * unit, b_imaginary * unit),
            unit,
        }
    }
}

/// `|real + imaginary i|` without overflow on the way.
fn modulus(real: f64, imaginary: f64) -> f64 {
    let (large, small) = (real.abs().max_or(imaginary.abs()), real.abs().min_or(imaginary.abs()));
    if small == 0.0 || large == f64::INFINITY {
        return large;
    }
    large * libm::sqrt(1.0 + (small / large) * (small / large))
}
