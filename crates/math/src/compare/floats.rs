//! [`Test::elements`] for real numbers, in a form that vectorises.

use super::{Distance, Summary, Test, XLA_F16_INFINITY};
use crate::rounding::pow2;
use crate::{DType, Float, Lanes};

/// Compares real numbers a vector at a time, and keeps the largest errors in each lane.
#[derive(Clone, Copy)]
pub struct FloatTest<V: Lanes> {
    test: Test,
    dtypes: [DType; 2],
    /// How far the bits of an element lie above the low end of a lane.
    shift: u32,
    max_ulp: V,
    /// The largest absolute error.
    pub max_abs: V::Wide,
    max_rel: V::Wide,
}

/// The pairs of a vector that fail without their values. Each is in at most one of the masks.
pub struct Failures<V: Lanes> {
    /// Those with a NaN.
    pub by_nan: V::Mask,
    /// Those whose bits are too far apart.
    pub by_bits: V::Mask,
}

/// Finds, without widening or dividing, pairs for which [`FloatTest::compare_values`] would change
/// nothing: they pass by value, and their errors are below those already known.
#[derive(Clone, Copy)]
pub struct Screen<V> {
    /// An absolute and a relative error. A pair below either passes.
    passing: [V; 2],
    /// The same, of which a pair must be below both.
    known: [V; 2],
}

impl<V: Lanes> Screen<V> {
    /// A screen for what follows the pairs of `known`.
    #[inline(always)]
    pub fn new(test: Test, known: Summary) -> Self {
        // The margin covers the roundings of a limit, a gap and a product. Among subnormals, a
        // strict comparison does.
        #[inline(always)]
        fn below<V: Lanes>(limit: f64) -> V {
            V::splat(limit.min_or(f32::MAX.into()) * (1.0 - pow2(-20)))
        }
        let (absolute, relative) = match test {
            Test::Exact { .. } => (f64::INFINITY, 0.0),
            Test::Close { rtol, atol } => (atol, rtol),
            Test::Xla { tolerance } => (tolerance, tolerance),
        };
        Self {
            passing: [below(absolute), below(relative)],
            known: [below(f64::from_bits(known.max_abs)), below(f64::from_bits(known.max_rel))],
        }
    }

    /// The pairs that need [`FloatTest::compare_values`].
    #[inline(always)]
    pub fn notable(&self, [a, b]: [V; 2]) -> V::Mask {
        let size = b.magnitude();
        let passing = self.passing[0].max_or(self.passing[1] * size);
        let known = self.known[0].min_or(self.known[1] * size);
        !((a - b).magnitude().is_lt(passing.min_or(known)) | a.is_eq(b))
    }
}

impl<V: Lanes> FloatTest<V> {
    /// A test of numbers that were of `dtypes`, and are exact in the lanes of `V`. A
    /// [`Test::Exact`] needs floats of one dtype.
    #[inline(always)]
    pub fn new(test: Test, dtypes: [DType; 2]) -> Self {
        let (zero, shift) =
            (V::splat(0.0), V::Scalar::BITS.saturating_sub(8 * dtypes[0].size() as u32));
        Self { test, dtypes, shift, max_ulp: zero, max_abs: zero.widen(), max_rel: zero.widen() }
    }

    /// The largest distance in representable values, as the bits of each lane.
    #[inline(always)]
    pub fn max_ulp(&self) -> V {
        self.max_ulp
    }

    /// The largest relative error.
    #[inline(always)]
    pub fn max_rel(&self) -> V::Wide {
        // Two `f32` are infinitely far apart only if one is infinite, which the ratio may have missed.
        match V::Scalar::SINGLE {
            true => V::Wide::select(self.max_abs.finite(), self.max_rel, self.max_abs),
            false => self.max_rel,
        }
    }

    /// Compares the bits of `[a, b]`, which are given at the top of each lane.
    #[inline(always)]
    pub fn compare_bits(&mut self, [a, b]: [V; 2], [a_bits, b_bits]: [V; 2]) -> Failures<V> {
        let (zero, (a_number, b_number)) = (V::splat(0.0), (a.is_eq(a), b.is_eq(b)));
        let numbers = a_number & b_number;
        let ulp = V::select(numbers, ulp_distance(a_bits, b_bits).bits_shr(self.shift), zero);
        self.max_ulp = ulp.bits_max(self.max_ulp);

        let mut failures =
            Failures { by_nan: !numbers & (a_number | b_number), by_bits: zero.is_lt(zero) };
        match self.test {
            Test::Exact { payloads, ulps: None } => {
                failures.by_bits = numbers & !a_bits.same_bits(b_bits);
                if payloads {
                    failures.by_nan = !numbers & !a_bits.same_bits(b_bits);
                }
            }
            Test::Exact { ulps: Some(ulps), .. } => {
                let most = V::splat_bits(ulps.min(u64::MAX >> (64 - V::Scalar::BITS)));
                failures.by_bits = !ulp.bits_max(most).same_bits(most);
            }
            Test::Close { .. } | Test::Xla { .. } => {}
        }
        failures
    }

    /// Compares the values of `[a, b]`, and returns the pairs that are too far apart. None of them
    /// fails [`Self::compare_bits`].
    #[inline(always)]
    pub fn compare_values(&mut self, [a, b]: [V; 2]) -> <V::Wide as Lanes>::Mask {
        let (zero, numbers) = (V::splat(0.0), a.is_eq(a) & b.is_eq(b));
        let (a, b) = (V::select(numbers, a, zero), V::select(numbers, b, zero));
        let distance = Self::distance(a, b);
        self.max_abs = distance.absolute().max_or(self.max_abs);
        let relative = if V::Scalar::SINGLE { distance.ratio() } else { distance.relative() };
        self.max_rel = relative.max_or(self.max_rel);
        match self.test {
            Test::Exact { .. } => zero.widen().is_lt(zero.widen()),
            Test::Close { rtol, atol } => !distance.is_close(rtol, atol),
            Test::Xla { tolerance } => {
                !Self::distance(for_xla(self.dtypes[0], a), for_xla(self.dtypes[1], b))
                    .is_xla_close(tolerance)
            }
        }
    }

    #[inline(always)]
    fn distance(a: V, b: V) -> Distance<V::Wide> {
        match V::Scalar::SINGLE {
            true => Distance::of_small(a.widen(), b.widen()),
            false => Distance::of_reals(a.widen(), b.widen()),
        }
    }
}

#[inline(always)]
fn ulp_distance<V: Lanes>(a: V, b: V) -> V {
    let (a_size, b_size, sign) = (a.magnitude(), b.magnitude(), V::splat(-0.0));
    let (larger, sum) = (a_size.bits_max(b_size), a_size.bits_add(b_size));
    V::select(a.and(sign).same_bits(b.and(sign)), larger.bits_add(larger).bits_sub(sum), sum)
}

#[inline(always)]
fn for_xla<V: Lanes>(dtype: DType, value: V) -> V {
    let most = V::splat(if dtype == DType::F16 { XLA_F16_INFINITY } else { f64::INFINITY });
    value.min_or(most).max_or(-most)
}
