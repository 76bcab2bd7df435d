//! Checking the arguments of cross-entropy, and undoing broadcasts in its gradients.

use samebits_math::Float;
use samebits_math::cross_entropy::{Smoothing, weighted_mean};
use samebits_math::sum::Exact;

use super::{CrossEntropy, CrossEntropyOutputs, Reduction, cpu, gpu, spec};
use crate::error::{bail, ensure};
use crate::gpu::Gpu;
use crate::ops::indices::{Indices, expected_range};
use crate::ops::sum::unbroadcast;
use crate::ops::{expect_float, in_compute_type};
use crate::tensor::AxisSet;
use crate::{Context, DType, Result, Shape, Tensor, View, ViewMut};

#[allow(clippy::large_enum_variant, reason = "there is one per call, and boxing would allocate")]
pub(super) enum Target<'a> {
    /// In the shape of the logits with 1 along the class axis. Each is a class or is ignored.
    Labels { labels: Indices<'a>, ignored: Option<i64> },
    /// In the shape of the logits.
    Probabilities(View<'a>),
}

pub(super) struct Plan<'a> {
    /// Broadcast with the target.
    pub logits: View<'a>,
    pub target: Target<'a>,
    pub axis: usize,
    pub weight: Option<View<'a>>,
    pub smoothing: Smoothing,
    pub reduction: Reduction,
    /// The number of rows that are not ignored.
    pub counted: usize,
    /// The shapes of the logits and of the target, as they were given.
    given: [Shape; 2],
}

/// The outputs of a kernel. Gradients have the shape of [`Plan::logits`], and whatever has one
/// value per row has that shape with 1 along the class axis.
pub(super) struct Outputs<'a> {
    pub loss: Option<ViewMut<'a>>,
    pub logits_grad: Option<ViewMut<'a>>,
    pub target_grad: Option<ViewMut<'a>>,
    /// One value, or one per row under [`Reduction::None`].
    pub upstream: Option<View<'a>>,
}

impl<'a> Plan<'a> {
    pub fn new(
        cx: &Context,
        logits: View<'a>,
        target: View<'a>,
        options: &CrossEntropy<'a>,
    ) -> Result<Self> {
        let CrossEntropy { ignore_index, label_smoothing, reduction, .. } = *options;
        expect_float(cx, "logits", &logits)?;
        cx.expect_place("target", target.place())?;
        let (dtype, has_labels) = (target.dtype(), target.dtype().is_integer());
        ensure!(
            has_labels || dtype.is_arithmetic(),
            DType,
            "target is {dtype}; expected integer labels, or probabilities in f16, bf16, f32 or f64"
        );
        ensure!(
            (0.0..=1.0).contains(&label_smoothing),
            Value,
            "label_smoothing is {label_smoothing}; expected 0 to 1"
        );

        let given = [logits.shape().clone(), target.shape().clone()];
        let logits = if has_labels { logits } else { broadcast_logits(&logits, &target)? };
        let shape = logits.shape();
        let axis = class_axis(shape, has_labels.then(|| target.shape()), options)?;
        let classes = shape[axis];
        ensure!(
            classes > 0,
            Value,
            "logits of shape {shape} have no classes along axis {axis}; expected at least one"
        );
        if let Some(weight) = &options.weight {
            expect_float(cx, "weight", weight)?;
            let found = weight.shape();
            ensure!(
                *found == [classes],
                Value,
                "weight has shape {found}; expected [{classes}], one per class"
            );
        }

        let per_row = shape.collapsed(AxisSet::only(axis));
        let (target, counted) = if has_labels {
            let mut labels = Indices::new(cx, "target", target)?;
            let ignored = labels.representable(ignore_index);
            let counted = labels.check(cx, classes, ignored, |label| {
                bail!(
                    Index,
                    "label {label} is out of range for {classes} classes; expected {}, or ignore_index ({ignore_index})",
                    expected_range(classes)
                )
            })?;
            labels.view = labels.view.reshape(&per_row)?;
            (Target::Labels { labels, ignored }, counted)
        } else {
            ensure!(
                ignore_index < 0,
                Value,
                "ignore_index is {ignore_index}, but the target holds probabilities; expected labels"
            );
            (Target::Probabilities(target.broadcast_to(shape)?), per_row.elements())
        };
        let (weight, smoothing) =
            (options.weight.clone(), Smoothing::new(label_smoothing, classes as u64));
        Ok(Self { logits, target, axis, weight, smoothing, reduction, counted, given })
    }

    pub fn classes(&self) -> AxisSet {
        AxisSet::only(self.axis)
    }

    pub fn is_smoothed(&self) -> bool {
        self.smoothing.share != 0.0
    }

    /// The loss, from the sum of the rows' losses and, if that divides it, of their labels' weights.
    pub fn reduce<C: Float>(
        &self,
        losses: Exact<impl Float>,
        label_weights: Option<C>,
        dtype: DType,
    ) -> C {
        match (self.reduction, label_weights) {
            (Reduction::Mean, Some(weights)) => {
                weighted_mean(losses.round(1, C::DTYPE), weights, dtype)
            }
            (Reduction::Mean, None) => losses.round(self.counted as u64, dtype),
            _ => losses.round(1, dtype),
        }
    }

    /// The scale at which the distances of a row are summed.
    pub fn shrink(&self) -> f64 {
        if matches!(self.target, Target::Labels { .. }) { self.smoothing.shrink } else { 1.0 }
    }

    fn loss_shape(&self) -> Shape {
        match self.reduction {
            Reduction::None => self.logits.shape().without(self.classes()),
            Reduction::Mean | Reduction::Sum => Shape::default(),
        }
    }

    fn target_dtype(&self) -> Result<DType> {
        match &self.target {
            Target::Probabilities(probabilities) => Ok(probabilities.dtype()),
            Target::Labels { labels, .. } => {
                bail!(
                    DType,
                    "target is {}, and labels have no gradient; expected probabilities",
                    labels.view.dtype()
                )
            }
        }
    }

    pub fn new_loss(&self, cx: &Context) -> Result<Tensor> {
        Tensor::allocate(cx, self.logits.dtype(), self.loss_shape())
    }

    pub fn new_logits_grad(&self, cx: &Context) -> Result<Tensor> {
        Tensor::allocate(cx, self.logits.dtype(), self.given[0].clone())
    }

    pub fn new_target_grad(&self, cx: &Context) -> Result<Tensor> {
        Tensor::allocate(cx, self.target_dtype()?, self.given[1].clone())
    }

    pub fn run(&self, cx: &Context, outputs: CrossEntropyOutputs) -> Result<()> {
        let CrossEntropyOutputs { mut loss, logits_grad, target_grad, mut upstream } = outputs;
        let (dtype, shape, loss_shape) =
            (self.logits.dtype(), self.logits.shape(), self.loss_shape());
        if let Some(out) = &loss {
            out.expect(cx, "the loss", dtype, &loss_shape)?;
        }
        if let Some(out) = &logits_grad {
            out.expect(cx, "the gradient for the logits", dtype, &self.given[0])?;
        }
        if let Some(out) = &target_grad {
            out.expect(cx, "the gradient for the target", self.target_dtype()?, &self.given[1])?;
        }
        if let Some(given) = &upstream {
            expect_float(cx, "upstream", given)?;
            let Ok(broadcast) = given.broadcast_to(&loss_shape) else {
                bail!(
                    Value,
                    "upstream has shape {}; expected the loss's, {loss_shape}",
                    given.shape()
                );
            };
            upstream = Some(broadcast);
        }
        if self.reduction == Reduction::None {
            let per_row = shape.collapsed(self.classes());
            loss = loss.map(|out| out.reshape(&per_row)).transpose()?;
            upstream = upstream.map(|view| view.reshape(&per_row)).transpose()?;
        }

        let mut logits_grad = logits_grad.map(|out| Gradient::new(cx, self, out)).transpose()?;
        let mut target_grad = target_grad.map(|out| Gradient::new(cx, self, out)).transpose()?;
        let outputs = Outputs {
            loss,
            logits_grad: logits_grad.as_mut().map(Gradient::full),
            target_grad: target_grad.as_mut().map(Gradient::full),
            upstream,
        };
        match cx.is_on_gpu() {
            true => Gpu::run(cx, |gpu| gpu::run(gpu, self, outputs))?,
            false => in_compute_type!(cx, dtype, run(self, outputs))?,
        }
        logits_grad.map_or(Ok(()), |gradient| gradient.finish(cx))?;
        target_grad.map_or(Ok(()), |gradient| gradient.finish(cx))
    }
}

/// The gradient for an input. If that was broadcast, the gradient is formed at full size in the
/// compute type, and then summed.
struct Gradient<'a> {
    out: ViewMut<'a>,
    full: Option<Tensor>,
}

impl<'a> Gradient<'a> {
    fn new(cx: &Context, plan: &Plan, out: ViewMut<'a>) -> Result<Self> {
        let (dtype, shape) = (plan.logits.dtype().compute(), plan.logits.shape());
        let full = (out.shape() != shape).then(|| Tensor::scratch(cx, dtype, shape.clone()));
        Ok(Self { out, full: full.transpose()? })
    }

    fn full(&mut self) -> ViewMut<'_> {
        self.full.as_mut().map_or_else(|| (&mut self.out).into(), Tensor::view_mut)
    }

    fn finish(self, cx: &Context) -> Result<()> {
        self.full.map_or(Ok(()), |full| unbroadcast(cx, &full.view(), self.out))
    }
}

fn broadcast_logits<'a>(logits: &View<'a>, probabilities: &View) -> Result<View<'a>> {
    let (shape, found) = (logits.shape(), probabilities.shape());
    let Ok(both) = shape.broadcast(found) else {
        bail!(
            Value,
            "target is {} with shape {found}; expected probabilities that broadcast with the logits' shape {shape}, or integer labels",
            probabilities.dtype()
        );
    };
    logits.broadcast_to(&both)
}

/// The class axis of logits of `shape`, checked against the shape of the labels if there are any.
fn class_axis(shape: &Shape, labels: Option<&Shape>, options: &CrossEntropy) -> Result<usize> {
    ensure!(shape.rank() > 0, Value, "logits are a scalar; expected an axis of classes");
    let fits_labels =
        |axis| labels.is_none_or(|labels| *labels == shape.without(AxisSet::only(axis)));
    let fits_weight =
        |axis: usize| options.weight.as_ref().is_none_or(|weight| *weight.shape() == [shape[axis]]);
    if options.axis.is_none() && shape.rank() > 2 && fits_labels(1) && fits_weight(1) {
        bail!(
            Value,
            "axis is not given, and for logits of shape {shape} PyTorch would take axis 1; expected axis 1 for that, or -1 for the last"
        );
    }
    let axis = shape.axis(options.axis.unwrap_or(-1))?;
    if let Some(labels) = labels.filter(|_| !fits_labels(axis)) {
        let expected = shape.without(AxisSet::only(axis));
        bail!(
            Value,
            "labels have shape {labels}; expected {expected}, the logits' shape {shape} without axis {axis}"
        );
    }
    Ok(axis)
}
