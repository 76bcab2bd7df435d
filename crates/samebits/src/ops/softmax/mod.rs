//! Softmax and log-softmax, with their gradients.

pub(super) mod cpu;
mod gpu;
pub(super) mod spec;

use super::{expect_float, in_compute_type, produce};
use crate::error::ensure;
use crate::gpu::Gpu;
use crate::tensor::AxisSet;
use crate::{Context, Result, Tensor, View, ViewMut};

/// `exp(x) / Σ exp(x)` along `axis`.
///
/// A row with NaN or +inf, or with only -inf, gives NaN. Other logits of -inf give 0 and leave the
/// rest of the row as it would be without them.
///
/// ```
/// let probabilities = samebits::softmax(&[0.0, 0.0, f32::NEG_INFINITY], -1)?;
/// assert_eq!(probabilities.as_slice::<f32>()?, [0.5, 0.5, 0.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn softmax<'a>(x: impl Into<View<'a>>, axis: isize) -> Result<Tensor> {
    Call { name: "softmax", form: Form::Linear, input: x.into(), upstream: None, axis }.allocating()
}

/// [`softmax`], into a buffer of the dtype and shape of `x`.
pub fn softmax_into<'a>(x: impl Into<View<'a>>, axis: isize, out: ViewMut) -> Result<()> {
    Call { name: "softmax", form: Form::Linear, input: x.into(), upstream: None, axis }.writing(out)
}

/// The logarithm of [`softmax`], accurate even where that is nearly 1.
///
/// ```
/// let logs = samebits::log_softmax(&[40.0f32, 0.0], -1)?;
/// assert_eq!(logs.as_slice::<f32>()?, [-4.248354e-18, -40.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn log_softmax<'a>(x: impl Into<View<'a>>, axis: isize) -> Result<Tensor> {
    Call { name: "log_softmax", form: Form::Log, input: x.into(), upstream: None, axis }
        .allocating()
}

/// [`log_softmax`], into a buffer of the dtype and shape of `x`.
pub fn log_softmax_into<'a>(x: impl Into<View<'a>>, axis: isize, out: ViewMut) -> Result<()> {
    Call { name: "log_softmax", form: Form::Log, input: x.into(), upstream: None, axis }
        .writing(out)
}

/// The gradient for the input of [`softmax`], from the gradient for its `output`.
///
/// ```
/// let output = samebits::softmax(&[0.0f32, 0.0], -1)?;
/// let gradient = samebits::softmax_backward(&[1.0f32, 0.0], &output, -1)?;
/// assert_eq!(gradient.as_slice::<f32>()?, [0.25, -0.25]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn softmax_backward<'a>(
    upstream: impl Into<View<'a>>,
    output: impl Into<View<'a>>,
    axis: isize,
) -> Result<Tensor> {
    Call::backward(Form::Linear, upstream.into(), output.into(), axis).allocating()
}

/// [`softmax_backward`], into a buffer of the dtype and shape of `output`.
pub fn softmax_backward_into<'a>(
    upstream: impl Into<View<'a>>,
    output: impl Into<View<'a>>,
    axis: isize,
    out: ViewMut,
) -> Result<()> {
    Call::backward(Form::Linear, upstream.into(), output.into(), axis).writing(out)
}

/// The gradient for the input of [`log_softmax`], from the gradient for its `output`.
///
/// ```
/// let output = samebits::log_softmax(&[0.0f32, 0.0], -1)?;
/// let gradient = samebits::log_softmax_backward(&[1.0f32, 0.0], &output, -1)?;
/// assert_eq!(gradient.as_slice::<f32>()?, [0.5, -0.5]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn log_softmax_backward<'a>(
    upstream: impl Into<View<'a>>,
    output: impl Into<View<'a>>,
    axis: isize,
) -> Result<Tensor> {
    Call::backward(Form::Log, upstream.into(), output.into(), axis).allocating()
}

/// [`log_softmax_backward`], into a buffer of the dtype and shape of `output`.
pub fn log_softmax_backward_into<'a>(
    upstream: impl Into<View<'a>>,
    output: impl Into<View<'a>>,
    axis: isize,
    out: ViewMut,
) -> Result<()> {
    Call::backward(Form::Log, upstream.into(), output.into(), axis).writing(out)
}

#[derive(Clone, Copy)]
enum Form {
    Linear,
    Log,
}

struct Call<'a> {
    name: &'static str,
    form: Form,
    /// The logits, or for a gradient the output.
    input: View<'a>,
    upstream: Option<View<'a>>,
    axis: isize,
}

impl<'a> Call<'a> {
    fn backward(form: Form, upstream: View<'a>, output: View<'a>, axis: isize) -> Self {
        let name = match form {
            Form::Linear => "softmax_backward",
            Form::Log => "log_softmax_backward",
        };
        Self { name, form, input: output, upstream: Some(upstream), axis }
    }

    fn allocating(&self) -> Result<Tensor> {
        Context::enter(self.name, self.input.place(), |cx| {
            let axis = self.check(cx)?;
            produce(cx, self.input.dtype(), self.input.shape().clone(), |out| {
                self.run(cx, axis, out)
            })
        })
    }

    fn writing(&self, out: ViewMut) -> Result<()> {
        Context::enter(self.name, self.input.place(), |cx| self.run(cx, self.check(cx)?, out))
    }

    fn check(&self, cx: &Context) -> Result<usize> {
        let shape = self.input.shape();
        expect_float(cx, if self.upstream.is_some() { "output" } else { "x" }, &self.input)?;
        if let Some(upstream) = &self.upstream {
            expect_float(cx, "upstream", upstream)?;
            let found = upstream.shape();
            ensure!(
                found == shape,
                Value,
                "upstream has shape {found}; expected the output's, {shape}"
            );
        }
        shape.axis(self.axis)
    }

    fn run(&self, cx: &Context, index: usize, out: ViewMut) -> Result<()> {
        let (Self { form, input, .. }, axis) = (self, AxisSet::only(index));
        out.expect(cx, "the result", input.dtype(), input.shape())?;
        match &self.upstream {
            _ if input.shape().elements() == 0 => {}
            _ if cx.is_on_gpu() => Gpu::run(cx, |gpu| gpu::run(gpu, self, index, out))?,
            None => in_compute_type!(cx, input.dtype(), forward(*form, input, axis, out)),
            Some(upstream) => {
                in_compute_type!(cx, input.dtype(), backward(*form, upstream, input, axis, out))
            }
        }
        Ok(())
    }
}
