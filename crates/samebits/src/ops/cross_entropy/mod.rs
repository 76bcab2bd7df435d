//! Softmax cross-entropy, with its gradients.

mod cpu;
mod gpu;
mod plan;
mod spec;

use plan::Plan;

use crate::names::named_enum;
use crate::{Context, Result, Tensor, View, ViewMut};

named_enum! {
    /// What becomes of the losses of the rows.
    #[derive(Default)]
    pub enum Reduction as "reduction" {
        /// They are returned as they are.
        None = "none",
        /// Their exact sum is divided by the number of rows that are not ignored; or, with labels
        /// and class weights, by the sum of those rows' weights.
        #[default]
        Mean = "mean",
        /// They are summed exactly.
        Sum = "sum",
    }
}

/// The options of [`cross_entropy`], with PyTorch's meanings and defaults.
#[derive(Clone, Debug)]
pub struct CrossEntropy<'a> {
    /// The axis of the classes. If not given it is the last; but above two dimensions, where
    /// PyTorch's axis 1 would fit the shapes too, it must be given.
    pub axis: Option<isize>,
    /// One weight per class.
    pub weight: Option<View<'a>>,
    /// The label of rows that add nothing to the loss or the gradient, whatever they hold.
    pub ignore_index: i64,
    /// The part of each target, from 0 to 1, that is spread evenly over the classes.
    pub label_smoothing: f64,
    /// What becomes of the losses of the rows.
    pub reduction: Reduction,
}

impl Default for CrossEntropy<'_> {
    fn default() -> Self {
        Self {
            axis: None,
            weight: None,
            ignore_index: -100,
            label_smoothing: 0.0,
            reduction: Reduction::Mean,
        }
    }
}

/// The buffers that [`cross_entropy_into`] fills, all in one pass over the logits.
#[derive(Debug, Default)]
pub struct CrossEntropyOutputs<'a> {
    /// For the loss, in the dtype of the logits.
    pub loss: Option<ViewMut<'a>>,
    /// For the gradient for the logits, in their dtype and shape.
    pub logits_grad: Option<ViewMut<'a>>,
    /// For the gradient for target probabilities, in their dtype and shape.
    pub target_grad: Option<ViewMut<'a>>,
    /// The gradient for the loss, which broadcasts to the loss's shape. If not given it is 1.
    pub upstream: Option<View<'a>>,
}

/// The cross-entropy between the softmax of `logits` and `target`.
///
/// An integer target holds class labels, in the shape of the logits without the class axis. A float
/// target holds probabilities, and broadcasts with the logits.
///
/// ```
/// use samebits::{CrossEntropy, Reduction, View};
///
/// let logits = View::new(&[40.0f32, 0.0, 1.0, 1.0], &[2, 2])?;
/// let options = CrossEntropy { reduction: Reduction::None, ..Default::default() };
/// let losses = samebits::cross_entropy(&logits, &[0, 1], &options)?;
/// assert_eq!(losses.as_slice::<f32>()?, [4.248354e-18, std::f32::consts::LN_2]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn cross_entropy<'a>(
    logits: impl Into<View<'a>>,
    target: impl Into<View<'a>>,
    options: &CrossEntropy,
) -> Result<Tensor> {
    with_plan("cross_entropy", logits.into(), target.into(), options, |cx, plan| {
        let mut loss = plan.new_loss(cx)?;
        plan.run(cx, CrossEntropyOutputs { loss: Some(loss.view_mut()), ..Default::default() })?;
        Ok(loss)
    })
}

/// [`cross_entropy`] and its gradient for the logits, from one read of them.
///
/// Under [`Reduction::None`] the gradient is that of the sum of the losses.
///
/// ```
/// use samebits::CrossEntropy;
///
/// let (_, gradient) = samebits::cross_entropy_with_grad(&[0.0f32, 0.0], &[1.0f32, 0.0], &CrossEntropy::default())?;
/// assert_eq!(gradient.as_slice::<f32>()?, [-0.5, 0.5]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn cross_entropy_with_grad<'a>(
    logits: impl Into<View<'a>>,
    target: impl Into<View<'a>>,
    options: &CrossEntropy,
) -> Result<(Tensor, Tensor)> {
    with_plan("cross_entropy", logits.into(), target.into(), options, |cx, plan| {
        let (mut loss, mut gradient) = (plan.new_loss(cx)?, plan.new_logits_grad(cx)?);
        let (loss_out, logits_grad) = (Some(loss.view_mut()), Some(gradient.view_mut()));
        plan.run(cx, CrossEntropyOutputs { loss: loss_out, logits_grad, ..Default::default() })?;
        Ok((loss, gradient))
    })
}

/// The gradient for the logits of [`cross_entropy`], from the gradient for the loss.
///
/// ```
/// use samebits::{CrossEntropy, View};
///
/// let (upstream, label) = (View::scalar(&4.0f32), View::scalar(&1));
/// let gradient = samebits::cross_entropy_backward(upstream, &[0.0f32, 0.0], label, &CrossEntropy::default())?;
/// assert_eq!(gradient.as_slice::<f32>()?, [2.0, -2.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn cross_entropy_backward<'a>(
    upstream: impl Into<View<'a>>,
    logits: impl Into<View<'a>>,
    target: impl Into<View<'a>>,
    options: &CrossEntropy,
) -> Result<Tensor> {
    let upstream = Some(upstream.into());
    with_plan("cross_entropy_backward", logits.into(), target.into(), options, |cx, plan| {
        let mut gradient = plan.new_logits_grad(cx)?;
        let logits_grad = Some(gradient.view_mut());
        plan.run(cx, CrossEntropyOutputs { logits_grad, upstream, ..Default::default() })?;
        Ok(gradient)
    })
}

/// The gradient for the target probabilities of [`cross_entropy`], from the gradient for the loss.
///
/// ```
/// use samebits::{CrossEntropy, View};
///
/// let (upstream, options) = (View::scalar(&1.0f32), CrossEntropy::default());
/// let gradient = samebits::cross_entropy_target_backward(upstream, &[0.0f32, 0.0], &[1.0f32, 0.0], &options)?;
/// assert_eq!(gradient.as_slice::<f32>()?, [std::f32::consts::LN_2; 2]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn cross_entropy_target_backward<'a>(
    upstream: impl Into<View<'a>>,
    logits: impl Into<View<'a>>,
    target: impl Into<View<'a>>,
    options: &CrossEntropy,
) -> Result<Tensor> {
    let upstream = Some(upstream.into());
    with_plan("cross_entropy_target_backward", logits.into(), target.into(), options, |cx, plan| {
        let mut gradient = plan.new_target_grad(cx)?;
        let target_grad = Some(gradient.view_mut());
        plan.run(cx, CrossEntropyOutputs { target_grad, upstream, ..Default::default() })?;
        Ok(gradient)
    })
}

/// Any of the loss and the gradients of [`cross_entropy`], into the caller's buffers.
///
/// ```
/// use samebits::{CrossEntropy, CrossEntropyOutputs, View, ViewMut};
///
/// let mut gradient = [0.0f32; 2];
/// let outputs = CrossEntropyOutputs { logits_grad: Some(ViewMut::new(&mut gradient, &[2])?), ..Default::default() };
/// samebits::cross_entropy_into(&[0.0f32, 0.0], View::scalar(&0), &CrossEntropy::default(), outputs)?;
/// assert_eq!(gradient, [-0.5, 0.5]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn cross_entropy_into<'a>(
    logits: impl Into<View<'a>>,
    target: impl Into<View<'a>>,
    options: &CrossEntropy,
    outputs: CrossEntropyOutputs,
) -> Result<()> {
    with_plan("cross_entropy", logits.into(), target.into(), options, |cx, plan| {
        plan.run(cx, outputs)
    })
}

fn with_plan<R>(
    name: &'static str,
    logits: View,
    target: View,
    options: &CrossEntropy,
    work: impl FnOnce(&Context, &Plan) -> Result<R>,
) -> Result<R> {
    Context::enter(name, logits.place(), |cx| work(cx, &Plan::new(cx, logits, target, options)?))
}
