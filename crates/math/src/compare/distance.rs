//! How far apart two numbers are.

use crate::{DType, Lanes, Value};

/// How many representable values apart two floats of `dtype` are. The zeros count as one value.
#[inline(always)]
pub fn ulp_distance(dtype: DType, a: u64, b: u64) -> u64 {
    let sign = 1 << (8 * dtype.component().size() - 1);
    let (a_size, b_size) = (a & (sign - 1), b & (sign - 1));
    if (a ^ b) & sign == 0 { a_size.abs_diff(b_size) } else { a_size + b_size }
}

/// How far one number is from another, and how large both are. Neither is NaN.
///
/// Where a difference of finite numbers would overflow, everything is held at a quarter scale.
#[derive(Clone, Copy, Debug)]
pub struct Distance {
    gap: f64,
    actual: f64,
    expected: f64,
    /// What 1 has been scaled to.
    unit: f64,
}

impl Distance {
    /// The distance between two real numbers that are too small to overflow a difference, as all
    /// but `f64` are.
    #[inline(always)]
    pub fn of_small(actual: f64, expected: f64) -> Self {
        let gap = if actual == expected { 0.0 } else { (actual - expected).abs() };
        Self { gap, actual: actual.abs(), expected: expected.abs(), unit: 1.0 }
    }

    /// The distance between two real numbers.
    #[inline(always)]
    pub fn of_reals(actual: f64, expected: f64) -> Self {
        let unit = if (actual - expected).abs() == f64::INFINITY { 0.25 } else { 1.0 };
        Self { unit, ..Self::of_small(actual * unit, expected * unit) }
    }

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
        Self {
            gap: modulus(less(a, b) + less(a_missed, b_missed), less(a_imaginary, b_imaginary)),
            actual: modulus(a * unit, a_imaginary * unit),
            expected: modulus(b * unit, b_imaginary * unit),
            unit,
        }
    }

    /// `|actual - expected|`.
    #[inline(always)]
    pub fn absolute(self) -> f64 {
        if self.unit == 1.0 { self.gap } else { self.gap * 4.0 }
    }

    /// `|actual - expected| / |expected|`, which is infinite against a zero or an infinity.
    #[inline(always)]
    pub fn relative(self) -> f64 {
        if self.gap == 0.0 { 0.0 } else { (self.gap / self.expected).min_or(f64::INFINITY) }
    }

    /// PyTorch's rule: `|actual - expected| <= atol + rtol |expected|`. An infinity is close only
    /// to itself.
    #[inline(always)]
    pub fn is_close(self, rtol: f64, atol: f64) -> bool {
        let within = self.gap <= atol * self.unit + rtol * self.expected;
        (self.gap == 0.0) | (within & (self.gap < f64::INFINITY))
    }

    /// XLA's rule: `|actual - expected| / (max(|actual|, |expected|) + 1) < tolerance`.
    #[inline(always)]
    pub fn is_xla_close(self, tolerance: f64) -> bool {
        let size = self.actual.max_or(self.expected) + self.unit;
        (self.gap == 0.0) | (self.gap / size < tolerance)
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
