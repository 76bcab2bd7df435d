//! What all ops share: naming the outputs, and the upstream gradient.

use std::cell::OnceCell;

use samebits::{DType, Place, Tensor, View, bf16, f16};
use samebits_files::Destination;

use crate::Result;
use crate::input::Input;

/// An op's result and then its gradients, with their names.
pub type Outputs = Vec<(&'static str, Tensor)>;

/// What is asked of an op, beyond its own arguments.
pub struct Job<'a> {
    pub place: Place,
    pub grad: bool,
    pub upstream: Option<View<'a>>,
    pub destination: Option<&'a Destination>,
    /// The upstream gradient if none is given, once the result's dtype is known.
    pub one: OnceCell<Tensor>,
}

impl Job<'_> {
    /// Checks that the destination can hold the outputs, and only then computes them.
    ///
    /// `planned` has the name and dtype of the result and then of each gradient. `compute` returns
    /// them in that order, without the gradients if they are not asked for.
    pub fn outputs(
        &self,
        planned: &[(&'static str, DType)],
        compute: impl FnOnce() -> Result<Vec<Tensor>>,
    ) -> Result<Outputs> {
        let planned = if self.grad { planned } else { &planned[..1] };
        if let Some(destination) = self.destination {
            destination.expect_to_hold(planned)?;
        }
        Ok(planned.iter().map(|&(name, _)| name).zip(compute()?).collect())
    }

    /// Runs an op of one input. `backward` takes the input, the result and the upstream gradient.
    pub fn unary(
        &self,
        x: &Input,
        forward: impl FnOnce(&View) -> samebits::Result<Tensor>,
        backward: impl FnOnce(&View, &Tensor, View) -> Result<Tensor>,
    ) -> Result<Outputs> {
        let x = x.read(self.place)?;
        let x = x.view();
        // A sum of integers is wider than they are, but every format holds every integer.
        self.outputs(&[("output", x.dtype()), ("grad", x.dtype())], || {
            let output = forward(&x)?;
            if !self.grad {
                return Ok(vec![output]);
            }
            let grad = backward(&x, &output, self.upstream_for(&output)?)?;
            Ok(vec![output, grad])
        })
    }

    /// The gradient for `result`, in its shape: the given one, or ones.
    pub fn upstream_for(&self, result: &Tensor) -> Result<View<'_>> {
        let one = match result.dtype() {
            DType::F16 => View::scalar(&f16::ONE),
            DType::BF16 => View::scalar(&bf16::ONE),
            DType::F32 => View::scalar(&1f32),
            DType::F64 => View::scalar(&1f64),
            other => {
                let needs = "expected f16, bf16, f32 or f64";
                return Err(format!("--grad is given, but the result is {other}; {needs}").into());
            }
        };
        let one = one.to_place(self.place)?;
        let one = self.one.get_or_init(|| one).view();
        let (upstream, shape) = (self.upstream.clone().unwrap_or(one), result.shape());
        upstream.broadcast_to(shape).map_err(|_| {
            let found = upstream.shape();
            format!("upstream has shape {found}; expected one that broadcasts to {shape}").into()
        })
    }
}

/// Checks the upstream gradient of an op whose gradient has the upstream one's dtype.
pub fn expect_dtype_of(x: &View, upstream: &View) -> Result<()> {
    match (upstream.dtype(), x.dtype()) {
        (found, expected) if found == expected => Ok(()),
        (found, expected) => Err(format!("upstream is {found}; expected {expected}, as x").into()),
    }
}
