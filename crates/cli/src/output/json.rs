//! Each report as JSON.

use samebits::cases::Setting;
use samebits::{Comparison, NUMERICS_VERSION, Rule, Sample, Shape};
use serde_json::{Value, json};

use super::Json;
use crate::commands::check::{Checked, Trial};
use crate::commands::diff::{Differences, Finding};
use crate::commands::hash::Hashes;
use crate::commands::op::Computed;
use crate::commands::{Report, Status, Summary};

impl Json for Computed {
    fn json(&self) -> Value {
        json!({
            "numerics_version": NUMERICS_VERSION,
            "file": self.file.as_ref().map(|path| path.to_string_lossy()),
            "outputs": array(&self.outputs, summary),
        })
    }
}

impl Json for Hashes {
    fn json(&self) -> Value {
        json!({
            "numerics_version": NUMERICS_VERSION,
            "tensors": array(&self.tensors, |(path, tensor)| {
                merged(json!({ "file": path.to_string_lossy() }), summary(tensor))
            }),
            "errors": errors(self),
        })
    }
}

impl Json for Differences {
    fn json(&self) -> Value {
        json!({
            "ok": self.status() == Status::Success,
            "a": self.inputs[0].to_string(),
            "b": self.inputs[1].to_string(),
            "rule": rule(self.rule),
            "differing": self.differing(),
            "tensors": array(&self.tensors, |(name, found)| {
                merged(json!({ "name": name }), finding(found))
            }),
            "errors": errors(self),
        })
    }
}

impl Json for Checked {
    fn json(&self) -> Value {
        let [passed, failed, skipped] = self.tally();
        json!({
            "ok": self.status() == Status::Success,
            "numerics_version": NUMERICS_VERSION,
            "place": self.place.to_string(),
            "settings": array(Setting::all(self.place), |setting| setting.to_string().into()),
            "skipped_isas": array(self.lacking(), |isa| isa.name().into()),
            "passed": passed,
            "failed": failed,
            "skipped": skipped,
            "failures": self.trials.iter().flat_map(failures).collect::<Value>(),
            "cases": array(&self.trials, trial),
        })
    }
}

fn summary(tensor: &Summary) -> Value {
    json!({
        "name": tensor.name,
        "dtype": tensor.dtype.name(),
        "shape": *tensor.shape,
        "fingerprint": tensor.fingerprint.to_string(),
        "value": tensor.value.map(element),
    })
}

fn rule(rule: Rule) -> Value {
    match rule {
        Rule::Bytes => json!({ "name": "bytes" }),
        Rule::Bits => json!({ "name": "bits" }),
        Rule::Ulp { ulps } => json!({ "name": "ulp", "ulps": ulps }),
        Rule::Allclose { rtol, atol } => json!({ "name": "allclose", "rtol": rtol, "atol": atol }),
        Rule::Xla { tolerance } => json!({ "name": "xla", "tolerance": tolerance }),
    }
}

fn finding(finding: &Finding) -> Value {
    match finding {
        Finding::Same(shape, found) => comparison("same", shape, found),
        Finding::Values(shape, found, _) => comparison("values_differ", shape, found),
        Finding::DTypes(shape, found) => comparison("dtypes_differ", shape, found),
        Finding::Shapes([a, b]) => json!({ "status": "shapes_differ", "shapes": [**a, **b] }),
        Finding::OnlyInA => json!({ "status": "only_in_a" }),
        Finding::OnlyInB => json!({ "status": "only_in_b" }),
        Finding::Unreadable => json!({ "status": "unreadable" }),
    }
}

fn comparison(status: &str, shape: &Shape, found: &Comparison) -> Value {
    json!({
        "status": status,
        "dtypes": found.dtypes.map(|dtype| dtype.name()),
        "shape": **shape,
        "elements": found.elements,
        "mismatches": found.mismatches,
        "nan_mismatches": found.nan_mismatches,
        "max_ulp": found.max_ulp,
        "max_abs": float(found.max_abs),
        "max_rel": float(found.max_rel),
        "samples": array(&found.samples, |Sample { coordinates, actual, expected }| {
            json!({ "coordinates": coordinates, "a": element(*actual), "b": element(*expected) })
        }),
    })
}

fn trial(trial: &Trial) -> Value {
    let status = match trial.skipped {
        Some(_) => "skipped",
        None if trial.fails() => "failed",
        None => "passed",
    };
    json!({ "name": trial.case.name(), "status": status, "runs": trial.runs.len() })
}

fn failures(trial: &Trial) -> impl Iterator<Item = Value> {
    trial.failures().map(|run| {
        json!({
            "case": trial.case.name(),
            "setting": run.setting_name(),
            "found": run.found.to_string(),
            "expected": trial.expected.map(|fingerprint| fingerprint.to_string()),
        })
    })
}

fn errors(report: &impl Report) -> Value {
    array(report.troubles(), |trouble| trouble.to_string().into())
}

fn element(value: samebits::Value) -> Value {
    match value {
        samebits::Value::Bool(truth) => truth.into(),
        samebits::Value::Int(integer) => json!(integer),
        samebits::Value::Float(real) => float(real),
        samebits::Value::Complex(real, imaginary) => json!([float(real), float(imaginary)]),
    }
}

/// JSON has no NaN or infinity, so they are the strings that Python's `float` and JavaScript's
/// `Number` both read.
fn float(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => value.into(),
    }
}

fn array<I: IntoIterator>(items: I, convert: impl Fn(I::Item) -> Value) -> Value {
    items.into_iter().map(convert).collect()
}

/// The fields of two objects, in order.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut first, second) {
        fields.extend(more);
    }
    first
}
