//! The rules of comparison.

use std::fmt;

use samebits_math::Lanes;
use samebits_math::compare::{Test, default_rtol};

use crate::error::{bail, ensure};
use crate::{DType, Result};

/// When two elements count as the same.
///
/// Under every rule but [`Rule::Bytes`], any NaN equals any NaN. Under every rule, a NaN equals
/// nothing else.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Rule {
    /// The same dtype and bits, NaN payloads included.
    Bytes,
    /// The same dtype and bits, so 0.0 differs from -0.0.
    #[default]
    Bits,
    /// The same dtype, and close in representable values. The two zeros count as one value.
    Ulp {
        /// The most that they may be apart.
        ulps: u64,
    },
    /// `|actual - expected| <= atol + rtol |expected|`. An infinity equals only itself.
    Allclose {
        /// If not given, PyTorch's for the less precise of the two dtypes.
        rtol: Option<f64>,
        /// The absolute tolerance.
        atol: f64,
    },
    /// `|actual - expected| / (max(|actual|, |expected|) + 1) < tolerance`. An `f16` infinity
    /// counts as ±65505; any other equals only itself.
    Xla {
        /// The tolerance.
        tolerance: f64,
    },
}

/// The limits that a user may give with the name of a rule.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    /// For `ulp`.
    pub ulps: Option<u64>,
    /// For `allclose`.
    pub rtol: Option<f64>,
    /// For `allclose`.
    pub atol: Option<f64>,
    /// For `xla`.
    pub tolerance: Option<f64>,
}

impl Rule {
    /// The names that [`Self::named`] takes.
    pub const NAMES: [&str; 5] = ["bytes", "bits", "ulp", "allclose", "xla"];

    /// The rule called `name`, with the limits that are given.
    ///
    /// `ulp` needs `ulps`. `atol` is 0 and `tolerance` is 0.1 unless given. A limit that the rule
    /// does not have is an error.
    pub fn named(name: &str, Limits { ulps, rtol, atol, tolerance }: Limits) -> Result<Self> {
        let rule = match (name, ulps) {
            ("bytes", _) => Self::Bytes,
            ("bits", _) => Self::Bits,
            ("ulp", Some(ulps)) => Self::Ulp { ulps },
            ("ulp", None) => {
                bail!(Value, "the ulp rule needs ulps, the most that values may be apart")
            }
            ("allclose", _) => Self::Allclose { rtol, atol: atol.unwrap_or(0.0) },
            ("xla", _) => Self::Xla { tolerance: tolerance.unwrap_or(0.1) },
            _ => bail!(Value, "unknown rule {name:?}; expected one of: {}", Self::NAMES.join(", ")),
        };
        for (limit, given, owner) in [
            ("ulps", ulps.is_some(), "ulp"),
            ("rtol", rtol.is_some(), "allclose"),
            ("atol", atol.is_some(), "allclose"),
            ("tolerance", tolerance.is_some(), "xla"),
        ] {
            ensure!(
                !given || name == owner,
                Value,
                "{limit} is given with the {name} rule; expected the {owner} rule"
            );
        }
        rule.test([DType::F32; 2])?;
        Ok(rule)
    }

    pub(super) fn test(self, dtypes: [DType; 2]) -> Result<Test> {
        let checked = |name, limit: f64| {
            ensure!(
                limit >= 0.0 && limit.is_finite(),
                Value,
                "{name} is {limit}; expected a finite number, 0 or more"
            );
            Ok(limit)
        };
        Ok(match self {
            Self::Bytes => Test::Exact { payloads: true, ulps: None },
            Self::Bits => Test::Exact { payloads: false, ulps: None },
            Self::Ulp { ulps } => Test::Exact { payloads: false, ulps: Some(ulps) },
            Self::Allclose { rtol, atol } => {
                let rtol = rtol.unwrap_or(default_rtol(dtypes[0]).max_or(default_rtol(dtypes[1])));
                Test::Close { rtol: checked("rtol", rtol)?, atol: checked("atol", atol)? }
            }
            Self::Xla { tolerance } => Test::Xla { tolerance: checked("tolerance", tolerance)? },
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes => f.write_str("bytes"),
            Self::Bits => f.write_str("bits"),
            Self::Ulp { ulps } => write!(f, "ulp (ulps {ulps})"),
            Self::Allclose { rtol: Some(rtol), atol } => {
                write!(f, "allclose (rtol {rtol:?}, atol {atol:?})")
            }
            Self::Allclose { rtol: None, atol } => {
                write!(f, "allclose (rtol by dtype, atol {atol:?})")
            }
            Self::Xla { tolerance } => write!(f, "xla (tolerance {tolerance:?})"),
        }
    }
}
