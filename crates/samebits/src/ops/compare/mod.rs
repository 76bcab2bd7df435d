//! Comparing tensors.

mod cpu;
mod gpu;
mod rule;
mod spec;

use std::fmt;

pub use rule::{Limits, Rule};
use samebits_math::compare::{Summary, Test};

use crate::cpu::in_standard_mode;
use crate::error::ensure;
use crate::gpu::Gpu;
use crate::{Context, DType, Result, Tensor, Value, View};

/// A pair of elements that fails the rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// Where it is.
    pub coordinates: Vec<usize>,
    /// The element of the first tensor.
    pub actual: Value,
    /// The element of the second tensor.
    pub expected: Value,
}

/// What [`compare`] found. It prints as a short report.
///
/// The three maxima are over all pairs, those that pass included, except pairs with a NaN.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether the tensors are the same under the rule.
    pub ok: bool,
    /// The dtypes of the two.
    pub dtypes: [DType; 2],
    /// The number of pairs.
    pub elements: u64,
    /// How many pairs fail the rule.
    pub mismatches: u64,
    /// How many of those hold a NaN.
    pub nan_mismatches: u64,
    /// The most representable values between a pair; `None` if the dtypes differ.
    pub max_ulp: Option<u64>,
    /// The largest `|actual - expected|`.
    pub max_abs: f64,
    /// The largest `|actual - expected| / |expected|`.
    pub max_rel: f64,
    /// The first [`Self::MAX_SAMPLES`] pairs that fail, in row-major order.
    pub samples: Vec<Sample>,
}

impl Comparison {
    /// The most samples that a comparison holds.
    pub const MAX_SAMPLES: usize = 10;
}

/// Compares two tensors of one shape, and of any dtypes, element by element.
///
/// ```
/// use samebits::Rule;
///
/// let (actual, expected) = ([1.0f32, 0.0, f32::NAN], [1.0000001f32, -0.0, f32::NAN]);
/// let bits = samebits::compare(&actual, &expected, Rule::Bits)?;
/// assert_eq!((bits.ok, bits.mismatches, bits.max_ulp), (false, 2, Some(1)));
/// assert!(samebits::compare(&actual, &expected, Rule::Ulp { ulps: 1 })?.ok);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn compare<'a>(
    actual: impl Into<View<'a>>,
    expected: impl Into<View<'a>>,
    rule: Rule,
) -> Result<Comparison> {
    let (actual, expected) = (actual.into(), expected.into());
    Context::enter("compare", actual.place(), |cx| run(cx, [&actual, &expected], rule))
}

fn run(cx: &Context, pair @ [actual, expected]: [&View; 2], rule: Rule) -> Result<Comparison> {
    let (shape, dtypes) = (actual.shape(), pair.map(View::dtype));
    let test = rule.test(dtypes)?;
    cx.expect_place("expected", expected.place())?;
    ensure!(
        shape == expected.shape(),
        Value,
        "actual has shape {shape}; expected {}",
        expected.shape()
    );
    let Findings { summary, first } = match cx.is_reference() {
        _ if cx.is_on_gpu() => Gpu::run(cx, |gpu| gpu::compare(gpu, test, pair))?,
        true => spec::compare(test, pair),
        false => cpu::compare(cx, test, pair),
    };
    let sample = |position| {
        Ok(Sample {
            coordinates: shape.coordinates(position).to_vec(),
            actual: actual.read_value(cx, position)?,
            expected: expected.read_value(cx, position)?,
        })
    };
    let same_dtype = dtypes[0] == dtypes[1];
    Ok(Comparison {
        ok: summary.mismatches == 0 && (same_dtype || !matches!(test, Test::Exact { .. })),
        dtypes,
        elements: shape.elements() as u64,
        mismatches: summary.mismatches,
        nan_mismatches: summary.nan_mismatches,
        max_ulp: same_dtype.then_some(summary.max_ulp),
        max_abs: f64::from_bits(summary.max_abs),
        max_rel: f64::from_bits(summary.max_rel),
        samples: first.into_iter().map(sample).collect::<Result<_>>()?,
    })
}

#[derive(Default)]
struct Findings {
    summary: Summary,
    /// The positions of the first mismatches, ascending.
    first: Vec<usize>,
}

/// A reference that results are compared with again and again.
///
/// ```
/// use samebits::{Comparator, Rule};
///
/// let mut weights = vec![0.5f32, 1.5];
/// let comparator = Comparator::new(&weights, Rule::Bits)?;
/// weights[1] = 2.5;
/// assert_eq!(comparator.compare(&weights)?.samples[0].coordinates, [1]);
/// # Ok::<(), samebits::Error>(())
/// ```
#[derive(Debug)]
pub struct Comparator {
    reference: Tensor,
    rule: Rule,
}

impl Comparator {
    /// Keeps a copy of `reference`, in its place.
    pub fn new<'a>(reference: impl Into<View<'a>>, rule: Rule) -> Result<Self> {
        let reference = reference.into();
        Context::enter("compare", reference.place(), |_| {
            rule.test([reference.dtype(); 2])?;
            let reference = reference.to_tensor()?;
            // It may be compared on another stream.
            crate::synchronize(reference.place())?;
            Ok(Self { reference, rule })
        })
    }

    /// The copy.
    pub fn reference(&self) -> &Tensor {
        &self.reference
    }

    /// [`compare`], with the reference as what is expected.
    pub fn compare<'a>(&self, actual: impl Into<View<'a>>) -> Result<Comparison> {
        let (actual, place) = (actual.into(), self.reference.place());
        Context::enter("compare", place, |cx| cx.expect_place("actual", actual.place()))?;
        compare(actual, &self.reference, self.rule)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Subnormals would otherwise print as zero in a thread that flushes them.
        in_standard_mode(|| self.report(f))
    }
}

impl Comparison {
    fn report(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [actual, expected] = self.dtypes;
        write!(f, "{} of {} elements differ", self.mismatches, self.elements)?;
        if self.nan_mismatches > 0 {
            write!(f, ", {} of them by NaN", self.nan_mismatches)?;
        }
        match self.max_ulp {
            Some(ulps) => write!(f, "; worst: {ulps} ULP,")?,
            None => write!(f, "; {actual} against {expected}; worst:")?,
        }
        write!(f, " {:.3e} absolute, {:.3e} relative", self.max_abs, self.max_rel)?;
        self.samples.iter().try_for_each(|sample| {
            let (found, wanted) = (sample.actual.of(actual), sample.expected.of(expected));
            write!(f, "\n  at {:?}: {found}, expected {wanted}", sample.coordinates)
        })
    }
}
