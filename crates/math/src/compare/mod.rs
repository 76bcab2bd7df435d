//! When two elements count as the same, and by how much they differ.

mod distance;

use distance::{Distance, ulp_distance};

use crate::value::real;
use crate::{DType, Kind, Value};

/// PyTorch's default relative tolerance for `dtype` in `torch.testing.assert_close`.
pub fn default_rtol(dtype: DType) -> f64 {
    match dtype.component() {
        DType::F16 => 1e-3,
        DType::BF16 => 1.6e-2,
        DType::F32 => 1.3e-6,
        DType::F64 => 1e-7,
        _ => 0.0,
    }
}

/// A comparison rule, with all its limits settled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    /// A test of the bits, which elements of different dtypes always fail.
    Exact {
        /// Whether NaNs must have the same bits.
        payloads: bool,
        /// How many representable values apart numbers may be, if they need not be the same bits.
        ulps: Option<u64>,
    },
    /// PyTorch's `|actual - expected| <= atol + rtol |expected|`.
    Close {
        /// The relative tolerance.
        rtol: f64,
        /// The absolute tolerance.
        atol: f64,
    },
    /// XLA's `|actual - expected| / (max(|actual|, |expected|) + 1) < tolerance`.
    Xla {
        /// The tolerance.
        tolerance: f64,
    },
}

/// What comparing some pairs of elements found. Pairs with a NaN stay out of the maxima.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The pairs that fail the test.
    pub mismatches: u64,
    /// Those of them in which either is NaN.
    pub nan_mismatches: u64,
    /// The most representable values between a pair, if the dtypes are the same.
    pub max_ulp: u64,
    /// The bits of the largest absolute error, which order as the errors do.
    pub max_abs: u64,
    /// The bits of the largest relative error.
    pub max_rel: u64,
}

impl Summary {
    /// The summary of the pairs of both.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        Self {
            mismatches: self.mismatches.wrapping_add(other.mismatches),
            nan_mismatches: self.nan_mismatches.wrapping_add(other.nan_mismatches),
            max_ulp: self.max_ulp.max(other.max_ulp),
            max_abs: self.max_abs.max(other.max_abs),
            max_rel: self.max_rel.max(other.max_rel),
        }
    }
}

/// What the tests need to know about one pair.
#[derive(Clone, Copy)]
struct Pair {
    same_dtype: bool,
    same_bytes: bool,
    /// The same bytes, were all NaNs alike.
    same_bits: bool,
    /// Whether each is or contains a NaN.
    nan: [bool; 2],
    /// Whether some part is NaN in one and not in the other.
    lone_nan: bool,
    ulp: u64,
    distance: Distance,
    /// The distance with an `f16` infinity as just past the largest `f16`.
    xla_distance: Distance,
}

impl Test {
    #[inline(always)]
    fn apply(self, pair: Pair) -> Summary {
        let (any_nan, both_nan) = (pair.nan[0] | pair.nan[1], pair.nan[0] & pair.nan[1]);
        let passes = match self {
            Self::Exact { payloads, ulps } => {
                let near = ulps.is_some() & !pair.lone_nan & (pair.ulp <= ulps.unwrap_or(0));
                pair.same_dtype & (pair.same_bytes | (!payloads & pair.same_bits) | near)
            }
            Self::Close { rtol, atol } => {
                both_nan | (!any_nan & pair.distance.is_close(rtol, atol))
            }
            Self::Xla { tolerance } => {
                both_nan | (!any_nan & pair.xla_distance.is_xla_close(tolerance))
            }
        };
        let unless_nan = |bits: u64| if any_nan { 0 } else { bits };
        Summary {
            mismatches: u64::from(!passes),
            nan_mismatches: u64::from(!passes & any_nan),
            max_ulp: if pair.same_dtype { unless_nan(pair.ulp) } else { 0 },
            max_abs: unless_nan(pair.distance.absolute().to_bits()),
            max_rel: unless_nan(pair.distance.relative().to_bits()),
        }
    }

    /// Compares two real floats that were of `dtypes` and are now both the bits of a `held`.
    ///
    /// It has no branches once `held` and the kind of test are constants, so loops vectorise.
    #[inline(always)]
    pub fn floats(self, dtypes: [DType; 2], held: DType, [a_bits, b_bits]: [u64; 2]) -> Summary {
        let (a, b) = (real(held, a_bits), real(held, b_bits));
        let nan = [a.is_nan(), b.is_nan()];
        let (a_xla, b_xla) = (xla_value(dtypes[0], a), xla_value(dtypes[1], b));
        let (distance, xla_distance) = match held {
            DType::F64 => (Distance::of_reals(a, b), Distance::of_reals(a_xla, b_xla)),
            _ => (Distance::of_small(a, b), Distance::of_small(a_xla, b_xla)),
        };
        self.apply(Pair {
            same_dtype: dtypes[0] == dtypes[1],
            same_bytes: a_bits == b_bits,
            same_bits: (a_bits == b_bits) | (nan[0] & nan[1]),
            nan,
            lone_nan: nan[0] != nan[1],
            ulp: if nan[0] | nan[1] { 0 } else { ulp_distance(held, a_bits, b_bits) },
            distance,
            xla_distance,
        })
    }

    /// Compares two elements of any dtypes, given their bits.
    #[inline(always)]
    pub fn elements(self, dtypes: [DType; 2], bits: [u128; 2]) -> Summary {
        let (a, b) = (Value::decode(dtypes[0], bits[0]), Value::decode(dtypes[1], bits[1]));
        let has_nan = |value: Value| value.parts().iter().any(|part| part.is_nan());
        let for_xla = |dtype, value| match value {
            Value::Float(real) => Value::Float(xla_value(dtype, real)),
            other => other,
        };
        let mut pair = Pair {
            same_dtype: dtypes[0] == dtypes[1],
            same_bytes: a == b,
            same_bits: a == b,
            nan: [has_nan(a), has_nan(b)],
            lone_nan: false,
            ulp: a.integer().zip(b.integer()).map_or(0, |(a, b)| a.abs_diff(b) as u64),
            distance: Distance::of_values(a, b),
            xla_distance: Distance::of_values(for_xla(dtypes[0], a), for_xla(dtypes[1], b)),
        };
        if pair.same_dtype && matches!(dtypes[0].kind(), Kind::Float | Kind::Complex) {
            (pair.same_bytes, pair.same_bits) = (bits[0] == bits[1], true);
            let (dtype, width) = (dtypes[0].component(), 8 * dtypes[0].component().size());
            for shift in (0..8 * dtypes[0].size()).step_by(width) {
                let [a, b] = bits.map(|bits| (bits >> shift) as u64 & u64::MAX >> (64 - width));
                match (real(dtype, a).is_nan(), real(dtype, b).is_nan()) {
                    (true, true) => {}
                    (false, false) => {
                        pair.same_bits &= a == b;
                        pair.ulp = pair.ulp.max(ulp_distance(dtype, a, b));
                    }
                    _ => (pair.same_bits, pair.lone_nan) = (false, true),
                }
            }
        }
        self.apply(pair)
    }
}

#[inline(always)]
fn xla_value(dtype: DType, value: f64) -> f64 {
    if dtype == DType::F16 { value.clamp(-65505.0, 65505.0) } else { value }
}
