//! `samebits diff`: where the tensors of two files differ.

use std::collections::HashSet;

use clap::builder::PossibleValuesParser;
use samebits::{Comparison, Place, Rule, Shape, Value, View};

use super::Report;
use crate::input::{Input, Placed, Selection};
use crate::{Result, Trouble, values};

const AFTER_HELP: &str = "\
Tensors are paired by name, whatever the formats. Two single tensors are paired whatever their names.

Rules (any NaN equals any NaN, except under bytes):
  bits      The same dtype and bits, so 0.0 differs from -0.0
  bytes     As bits, and NaNs must have the same payload
  ulp       The same dtype, and at most --ulps representable values apart
  allclose  |a - b| <= atol + rtol |b|, as in PyTorch
  xla       |a - b| / (max(|a|, |b|) + 1) < tolerance

Examples:
  samebits diff run-1.npz run-2.safetensors
  samebits diff out.npz:grad torch-grad.npy --rule ulp --ulps 4
  samebits diff half.safetensors full.safetensors --rule allclose --atol 1e-5

Exit status:
  0 same, 1 different, 2 trouble";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Command {
    /// The actual tensors: FILE or FILE:TENSOR
    a: Input,
    /// The expected tensors, which relative errors are relative to
    b: Input,
    /// When two elements count as the same
    #[arg(long, default_value = "bits", value_parser = PossibleValuesParser::new(Rule::NAMES))]
    rule: String,
    /// For ulp: how many representable values apart elements may be
    #[arg(long, value_name = "N", allow_hyphen_values = true, value_parser = values::count::<u64>)]
    ulps: Option<u64>,
    /// For allclose: the relative tolerance [default: PyTorch's for the dtype]
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = values::real)]
    rtol: Option<f64>,
    /// For allclose: the absolute tolerance [default: 0]
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = values::real)]
    atol: Option<f64>,
    /// For xla: the tolerance [default: 0.1]
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = values::real)]
    tolerance: Option<f64>,
}

pub struct Differences {
    pub inputs: [Input; 2],
    pub rule: Rule,
    /// Those of A in its order, then those that only B has.
    pub tensors: Vec<(String, Finding)>,
    troubles: Vec<Trouble>,
}

/// How the tensors of one name compare.
pub enum Finding {
    Same(Shape, Comparison),
    /// Some elements fail the rule. The list has an item for each sample.
    Values(Shape, Comparison, Vec<NanBits>),
    /// The dtypes differ, under a rule that wants one.
    DTypes(Shape, Comparison),
    Shapes([Shape; 2]),
    OnlyInA,
    OnlyInB,
    /// One of the two cannot be read.
    Unreadable,
}

/// The bits of a sample's two elements in hex, if both hold a NaN: NaNs all print alike.
pub type NanBits = Option<[String; 2]>;

impl Command {
    pub fn run(&self, place: Place) -> Result<Differences> {
        let Self { ulps, rtol, atol, tolerance, .. } = *self;
        let rule = Rule::named(&self.rule, samebits::Limits { ulps, rtol, atol, tolerance })?;
        let (a, b) = (self.a.select()?, self.b.select()?);
        let (mut tensors, mut troubles) = (Vec::new(), Vec::new());
        let read = |from: &Selection, name| Placed::new(from.file.read(name)?, place);
        let read_and_compare =
            |in_a, in_b| compare(&read(&a, in_a)?.view(), &read(&b, in_b)?.view(), rule);
        if let ([in_a], [in_b]) = (a.names.as_slice(), b.names.as_slice()) {
            tensors.push((in_a.clone(), read_and_compare(in_a, in_b)?));
        } else {
            let (in_a, in_b) = (name_set(&a), name_set(&b));
            for name in &a.names {
                let finding = match in_b.contains(name) {
                    true => read_and_compare(name, name).unwrap_or_else(|trouble| {
                        troubles.push(trouble);
                        Finding::Unreadable
                    }),
                    false => Finding::OnlyInA,
                };
                tensors.push((name.clone(), finding));
            }
            let only_in_b = b.names.iter().filter(|name| !in_a.contains(name));
            tensors.extend(only_in_b.map(|name| (name.clone(), Finding::OnlyInB)));
        }
        Ok(Differences { inputs: [self.a.clone(), self.b.clone()], rule, tensors, troubles })
    }
}

fn name_set(selection: &Selection) -> HashSet<&String> {
    selection.names.iter().collect()
}

fn compare(a: &View, b: &View, rule: Rule) -> Result<Finding> {
    let shape = a.shape().clone();
    if shape != *b.shape() {
        return Ok(Finding::Shapes([shape, b.shape().clone()]));
    }
    let comparison = samebits::compare(a, b, rule)?;
    let wants_one_dtype = matches!(rule, Rule::Bytes | Rule::Bits | Rule::Ulp { .. });
    Ok(match comparison.ok {
        true => Finding::Same(shape, comparison),
        false if wants_one_dtype && a.dtype() != b.dtype() => Finding::DTypes(shape, comparison),
        false => {
            let bits = comparison.samples.iter().map(|sample| {
                let nans = rule == Rule::Bytes && is_nan(sample.actual) && is_nan(sample.expected);
                let at = &sample.coordinates;
                nans.then(|| Ok([hex(a, at)?, hex(b, at)?])).transpose()
            });
            let bits = bits.collect::<Result<_>>()?;
            Finding::Values(shape, comparison, bits)
        }
    })
}

fn is_nan(value: Value) -> bool {
    match value {
        Value::Float(real) => real.is_nan(),
        Value::Complex(real, imaginary) => real.is_nan() || imaginary.is_nan(),
        Value::Bool(_) | Value::Int(_) => false,
    }
}

/// The bits of one element. They come from the tensor, since widening to a `Value` can alter a NaN.
fn hex(tensor: &View, coordinates: &[usize]) -> Result<String> {
    let mut element = tensor.clone();
    for (axis, &at) in (0..).zip(coordinates) {
        element = element.slice(axis, at..at + 1, 1)?;
    }
    let element = element.to_place(Place::Cpu)?;
    let parts = element.as_bytes()?.chunks(tensor.dtype().component().size()).map(|part| {
        format!("0x{}", part.iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>())
    });
    Ok(parts.collect::<Vec<_>>().join(","))
}

impl Differences {
    /// How many tensors are known to differ.
    pub fn differing(&self) -> usize {
        let differs =
            |finding: &Finding| !matches!(finding, Finding::Same(..) | Finding::Unreadable);
        self.tensors.iter().filter(|(_, finding)| differs(finding)).count()
    }
}

impl Report for Differences {
    fn differs(&self) -> bool {
        self.differing() > 0
    }

    fn troubles(&self) -> &[Trouble] {
        &self.troubles
    }
}
