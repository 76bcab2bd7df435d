//! Comparing and fingerprinting single arrays.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyTuple};
use samebits::{Limits, Rule, Sample, Value};

use crate::call::{Object, compute, raise};
use crate::input::{Expect, Input, size};

fn rule(
    name: &str,
    ulps: Option<i64>,
    [rtol, atol, tolerance]: [Option<f64>; 3],
) -> PyResult<Rule> {
    let ulps = ulps.map(|ulps| size("compare", "ulps", ulps)).transpose()?;
    Rule::named(name, Limits { ulps: ulps.map(|ulps| ulps as u64), rtol, atol, tolerance })
        .map_err(raise)
}

/// What `compare` found. It is true if the arrays are the same, and prints as a short report.
///
/// The three maxima are over all pairs, those that pass included, except pairs with a NaN.
#[pyclass(frozen, module = "samebits")]
pub struct Comparison(samebits::Comparison);

#[pymethods]
impl Comparison {
    /// Whether the arrays are the same under the rule.
    #[getter]
    fn ok(&self) -> bool {
        self.0.ok
    }

    /// The number of pairs.
    #[getter]
    fn elements(&self) -> u64 {
        self.0.elements
    }

    /// How many pairs fail the rule.
    #[getter]
    fn mismatches(&self) -> u64 {
        self.0.mismatches
    }

    /// How many of those hold a NaN.
    #[getter]
    fn nan_mismatches(&self) -> u64 {
        self.0.nan_mismatches
    }

    /// The most representable values between a pair; None if the dtypes differ.
    #[getter]
    fn max_ulp(&self) -> Option<u64> {
        self.0.max_ulp
    }

    /// The largest absolute error.
    #[getter]
    fn max_abs(&self) -> f64 {
        self.0.max_abs
    }

    /// The largest error relative to what was expected.
    #[getter]
    fn max_rel(&self) -> f64 {
        self.0.max_rel
    }

    /// The first ten pairs that fail, each as (coordinates, actual, expected).
    #[getter]
    fn samples<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        let number = |value| match value {
            Value::Bool(truth) => truth.into_bound_py_any(py),
            Value::Int(integer) => integer.into_bound_py_any(py),
            Value::Float(real) => real.into_bound_py_any(py),
            Value::Complex(real, imaginary) => {
                Ok(PyComplex::from_doubles(py, real, imaginary).into_any())
            }
        };
        let sample = |Sample { coordinates, actual, expected }: &Sample| {
            (PyTuple::new(py, coordinates)?, number(*actual)?, number(*expected)?)
                .into_bound_py_any(py)
        };
        self.0.samples.iter().map(sample).collect()
    }

    fn __bool__(&self) -> bool {
        self.0.ok
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// Compares two arrays of one shape, element by element.
///
/// `rule` is "bits", "bytes", "ulp" (with `ulps`), "allclose" (`rtol`, `atol`) or "xla"
/// (`tolerance`). Except under "bytes", any NaN equals any NaN.
///
/// >>> found = sb.compare([1.0, 0.0], [1.0, -0.0])
/// >>> found.ok, found.samples
/// (False, [((1,), 0.0, -0.0)])
/// >>> sb.compare([1e-9], [5e-9], "allclose", atol=1e-8).ok
/// True
#[pyfunction]
#[pyo3(signature = (actual, expected, rule="bits", *, ulps=None, rtol=None, atol=None, tolerance=None))]
pub fn compare(
    actual: &Object,
    expected: &Object,
    rule: &str,
    ulps: Option<i64>,
    rtol: Option<f64>,
    atol: Option<f64>,
    tolerance: Option<f64>,
) -> PyResult<Comparison> {
    let (py, rule) = (actual.py(), self::rule(rule, ulps, [rtol, atol, tolerance])?);
    let actual = Input::new("compare", "actual", actual, Expect::Anything)?;
    let expected = Input::new("compare", "expected", expected, Expect::Anything)?;
    let (a, b) = (actual.view(), expected.view());
    compute(py, &actual, actual.elements(), || samebits::compare(a, b, rule)).map(Comparison)
}

/// Keeps its own copy of a reference, to compare with again and again. The rules are `compare`'s.
///
/// >>> weights = np.ones(3)
/// >>> before = sb.Comparator(weights)
/// >>> weights[2] = 5
/// >>> before.compare(weights).mismatches
/// 1
#[pyclass(frozen, module = "samebits")]
pub struct Comparator(samebits::Comparator);

#[pymethods]
impl Comparator {
    #[new]
    #[pyo3(signature = (reference, rule="bits", *, ulps=None, rtol=None, atol=None, tolerance=None))]
    fn new(
        reference: &Object,
        rule: &str,
        ulps: Option<i64>,
        rtol: Option<f64>,
        atol: Option<f64>,
        tolerance: Option<f64>,
    ) -> PyResult<Self> {
        let (py, rule) = (reference.py(), self::rule(rule, ulps, [rtol, atol, tolerance])?);
        let reference = Input::new("compare", "reference", reference, Expect::Anything)?;
        let view = reference.view();
        compute(py, &reference, reference.elements(), || samebits::Comparator::new(view, rule))
            .map(Self)
    }

    /// Compares `actual` with the reference.
    fn compare(&self, actual: &Object) -> PyResult<Comparison> {
        let input = Input::new("compare", "actual", actual, Expect::Anything)?;
        let view = input.view();
        compute(actual.py(), &input, input.elements(), || self.0.compare(view)).map(Comparison)
    }
}

#[pyfunction]
pub fn fingerprint(x: &Object) -> PyResult<String> {
    let input = Input::new("fingerprint", "x", x, Expect::Anything)?;
    let view = input.view();
    Ok(compute(x.py(), &input, input.elements(), || samebits::fingerprint(view))?.to_string())
}
