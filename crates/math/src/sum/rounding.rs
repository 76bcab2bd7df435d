//! From a sum to its result.

use super::{Estimate, Exact};
use crate::{DType, Float, Lanes};

/// How a sum becomes a result.
#[derive(Clone, Copy)]
pub struct Rounding {
    /// The most significant bits that a term has.
    pub precision: u32,
    /// What a mean divides by.
    pub divisor: Option<u64>,
    /// The dtype that the result will be stored as.
    pub dtype: DType,
}

impl Rounding {
    /// A plain sum of computed terms, that is used in further arithmetic.
    #[inline(always)]
    pub fn inner<C: Float>() -> Self {
        Self { precision: C::FRACTION + 1, divisor: None, dtype: C::DTYPE }
    }

    /// The result, and the lanes in which it is certain.
    #[inline(always)]
    pub fn try_estimate<V: Lanes>(self, sum: Estimate<V::Wide>) -> (V, V::Mask) {
        match self.divisor {
            Some(divisor) => sum.round(Some(Lanes::splat(divisor as f64)), self.dtype),
            None => sum.round(None, self.dtype),
        }
    }

    /// The result, whatever the terms.
    pub fn exact<C: Float>(self, sum: Exact<C>) -> C {
        sum.round(self.divisor.unwrap_or(1), self.dtype)
    }
}
