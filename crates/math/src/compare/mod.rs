//! When two elements count as the same, and by how much they differ.

mod distance;
mod floats;

use distance::Distance;
pub use floats::{Failures, FloatTest, Screen};

use crate::{DType, Value};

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
#[repr(C)]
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

/// What an `f16` infinity counts as under [`Test::Xla`]: just past the largest `f16`.
const XLA_F16_INFINITY: f64 = 65505.0;

impl Test {
    /// Compares two elements of any dtypes, given their bits.
    pub fn elements(self, dtypes: [DType; 2], bits: [u128; 2]) -> Summary {
        let (a, b) = (Value::decode(dtypes[0], bits[0]), Value::decode(dtypes[1], bits[1]));
        let [a_nan, b_nan] = [a, b].map(|value| value.parts().iter().any(|part| part.is_nan()));
        let (any_nan, same_dtype) = (a_nan | b_nan, dtypes[0] == dtypes[1]);
        let distance = Distance::of_values(a, b);
        let parts = match a.integer().zip(b.integer()) {
            Some((a, b)) => Parts { same_bits: a == b, lone_nan: false, ulp: a.abs_diff(b) as u64 },
            None => Parts::of_floats(dtypes[0], bits),
        };
        let passes = match self {
            Self::Exact { .. } if !same_dtype => false,
            Self::Exact { payloads: true, .. } if any_nan => bits[0] == bits[1],
            Self::Exact { ulps: None, .. } => parts.same_bits,
            Self::Exact { ulps: Some(ulps), .. } => !parts.lone_nan && parts.ulp <= ulps,
            _ if any_nan => a_nan & b_nan,
            Self::Close { rtol, atol } => distance.is_close(rtol, atol),
            Self::Xla { tolerance } => {
                Distance::of_values(for_xla(dtypes[0], a), for_xla(dtypes[1], b))
                    .is_xla_close(tolerance)
            }
        };
        let unless_nan = |bits: u64| if any_nan { 0 } else { bits };
        Summary {
            mismatches: u64::from(!passes),
            nan_mismatches: u64::from(!passes & any_nan),
            max_ulp: if same_dtype { unless_nan(parts.ulp) } else { 0 },
            max_abs: unless_nan(distance.absolute().to_bits()),
            max_rel: unless_nan(distance.relative().to_bits()),
        }
    }
}

/// How the bits of two elements of one dtype differ, over the parts of a complex number.
struct Parts {
    /// Whether they are the same, were all NaNs alike.
    same_bits: bool,
    /// Whether some part is NaN in one and not in the other.
    lone_nan: bool,
    /// The most representable values between two parts. The zeros count as one value.
    ulp: u64,
}

impl Parts {
    fn of_floats(dtype: DType, bits: [u128; 2]) -> Self {
        let mut parts = Self { same_bits: true, lone_nan: false, ulp: 0 };
        let width = 8 * dtype.component().size();
        let sign = 1 << (width - 1);
        for shift in (0..8 * dtype.size()).step_by(width) {
            let [a, b] = bits.map(|bits| (bits >> shift) as u64 & u64::MAX >> (64 - width));
            let (a_size, b_size) = (a & !sign, b & !sign);
            match [a_size, b_size].map(|size| Some(size) > dtype.nan_threshold()) {
                [true, true] => {}
                [false, false] => {
                    let ulp =
                        if (a ^ b) & sign == 0 { a_size.abs_diff(b_size) } else { a_size + b_size };
                    (parts.same_bits, parts.ulp) = (parts.same_bits && a == b, parts.ulp.max(ulp));
                }
                _ => (parts.same_bits, parts.lone_nan) = (false, true),
            }
        }
        parts
    }
}

fn for_xla(dtype: DType, value: Value) -> Value {
    match dtype {
        DType::F16 => Value::Float(value.real().clamp(-XLA_F16_INFINITY, XLA_F16_INFINITY)),
        _ => value,
    }
}
