//! Segment reductions, with their gradients.

mod cpu;
mod gpu;
mod plan;
mod spec;

use plan::Plan;

use super::produce;
use crate::names::named_enum;
use crate::{Context, Result, Tensor, Value, View, ViewMut};

named_enum! {
    /// How the rows of a segment are combined.
    #[derive(Default)]
    pub enum SegmentOp as "segment op" {
        /// The exact sum, rounded once. Integers wrap around in their own dtype.
        #[default]
        Sum = "sum",
        /// The exact sum over the number of rows, rounded once.
        Mean = "mean",
        /// The sum over the square root of the number of rows.
        SqrtN = "sqrt_n",
        /// The least. NaN wins, and -0 is below +0.
        Min = "min",
        /// The greatest. NaN wins, and +0 is above -0.
        Max = "max",
        /// The product, in ascending row order in `f64`, rounded once.
        Prod = "prod",
    }
}

impl SegmentOp {
    /// Whether it takes integers as well as floats.
    pub fn takes_integers(self) -> bool {
        matches!(self, Self::Sum | Self::Min | Self::Max)
    }
}

named_enum! {
    /// What becomes of an id that is negative, or not below the number of segments.
    #[derive(Default)]
    pub enum OutOfRange as "out_of_range policy" {
        /// It is an error.
        #[default]
        Error = "error",
        /// Its row is skipped.
        Drop = "drop",
    }
}

/// The options of [`segment_reduce`].
#[derive(Clone, Debug, Default)]
pub struct SegmentReduce<'a> {
    /// How the rows of a segment are combined.
    pub op: SegmentOp,
    /// If not given, one more than the largest id.
    pub num_segments: Option<usize>,
    /// One row of the data per id: `data[indices]` is reduced, without being built.
    pub indices: Option<View<'a>>,
    /// One factor per id, which scales its row.
    pub weights: Option<View<'a>>,
    /// The result of an empty segment. If not given it is 0, or 1 for a product.
    pub fill: Option<Value>,
    /// What becomes of an id that names no segment.
    pub out_of_range: OutOfRange,
}

/// The buffers that [`segment_reduce_backward_into`] fills.
#[derive(Debug, Default)]
pub struct SegmentGradients<'a> {
    /// For the gradient for the data, in its dtype and shape.
    pub data: Option<ViewMut<'a>>,
    /// For the gradient for the weights, in their dtype and shape.
    pub weights: Option<ViewMut<'a>>,
}

/// Combines the rows of `data`, along axis 0, that have the same id. The ids need not be sorted.
///
/// Floats take every op. Integers take sums, minima and maxima.
///
/// ```
/// use samebits::{SegmentOp, SegmentReduce};
///
/// let options = SegmentReduce { op: SegmentOp::Max, ..Default::default() };
/// let maxima = samebits::segment_reduce(&[-4.0f32, 5.0, -7.0], &[0, 2, 0], &options)?;
/// assert_eq!(maxima.as_slice::<f32>()?, [-4.0, 0.0, 5.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn segment_reduce<'a>(
    data: impl Into<View<'a>>,
    ids: impl Into<View<'a>>,
    options: &SegmentReduce,
) -> Result<Tensor> {
    with_plan("segment_reduce", data.into(), ids.into(), options, |cx, plan| {
        produce(cx, plan.data.dtype(), plan.result_shape()?, |out| plan.forward(cx, out))
    })
}

/// [`segment_reduce`], into a buffer of the result's dtype and shape.
pub fn segment_reduce_into<'a>(
    data: impl Into<View<'a>>,
    ids: impl Into<View<'a>>,
    options: &SegmentReduce,
    out: ViewMut,
) -> Result<()> {
    with_plan("segment_reduce", data.into(), ids.into(), options, |cx, plan| plan.forward(cx, out))
}

/// The gradient for the data of [`segment_reduce`], from the gradient for its result.
///
/// Rows that tie for a minimum or maximum share its gradient evenly.
///
/// ```
/// use samebits::{SegmentOp, SegmentReduce};
///
/// let options = SegmentReduce { op: SegmentOp::Max, ..Default::default() };
/// let gradient = samebits::segment_reduce_backward(&[1.0f32], &[6.0f32, 6.0, 1.0], &[0, 0, 0], &options)?;
/// assert_eq!(gradient.as_slice::<f32>()?, [0.5, 0.5, 0.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn segment_reduce_backward<'a>(
    upstream: impl Into<View<'a>>,
    data: impl Into<View<'a>>,
    ids: impl Into<View<'a>>,
    options: &SegmentReduce,
) -> Result<Tensor> {
    with_plan("segment_reduce_backward", data.into(), ids.into(), options, |cx, plan| {
        produce(cx, plan.data.dtype(), plan.data.shape().clone(), |out| {
            plan.backward(cx, &upstream.into(), SegmentGradients { data: Some(out), weights: None })
        })
    })
}

/// The gradient for the weights of [`segment_reduce`], from the gradient for its result.
///
/// ```
/// use samebits::SegmentReduce;
///
/// let options = SegmentReduce { weights: Some((&[2.0f32, 3.0]).into()), ..Default::default() };
/// let gradient = samebits::segment_reduce_weights_backward(&[10.0f32], &[4.0f32, 5.0], &[0, 0], &options)?;
/// assert_eq!(gradient.as_slice::<f32>()?, [40.0, 50.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn segment_reduce_weights_backward<'a>(
    upstream: impl Into<View<'a>>,
    data: impl Into<View<'a>>,
    ids: impl Into<View<'a>>,
    options: &SegmentReduce,
) -> Result<Tensor> {
    with_plan("segment_reduce_weights_backward", data.into(), ids.into(), options, |cx, plan| {
        let weights = plan.given_weights()?;
        produce(cx, weights.dtype(), weights.shape().clone(), |out| {
            plan.backward(cx, &upstream.into(), SegmentGradients { data: None, weights: Some(out) })
        })
    })
}

/// Either or both of the gradients of [`segment_reduce`], into the caller's buffers.
pub fn segment_reduce_backward_into<'a>(
    upstream: impl Into<View<'a>>,
    data: impl Into<View<'a>>,
    ids: impl Into<View<'a>>,
    options: &SegmentReduce,
    gradients: SegmentGradients,
) -> Result<()> {
    with_plan("segment_reduce_backward", data.into(), ids.into(), options, |cx, plan| {
        plan.backward(cx, &upstream.into(), gradients)
    })
}

fn with_plan<R>(
    name: &'static str,
    data: View,
    ids: View,
    options: &SegmentReduce,
    work: impl FnOnce(&Context, &Plan) -> Result<R>,
) -> Result<R> {
    Context::enter(name, data.place(), |cx| work(cx, &Plan::new(cx, data, ids, options)?))
}
