//! Exact sums and means.

mod cpu;
pub(super) mod gpu;
mod spec;

use std::ops::RangeFull;

use super::{expect_float, in_compute_type, produce};
use crate::error::{bail, ensure};
use crate::gpu::Gpu;
use crate::tensor::{AxisSet, PerAxis};
use crate::{Context, DType, Kind, Result, Shape, Tensor, View, ViewMut};

/// The axes to reduce: `..` for all, one axis, or several. Negative axes count from the end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Axes {
    /// All, if `None`.
    listed: Option<PerAxis<isize>>,
    keepdims: bool,
}

impl Axes {
    /// Whether each reduced axis stays in the result, with a size of 1.
    pub fn keepdims(self, keepdims: bool) -> Self {
        Self { keepdims, ..self }
    }

    /// These axes of `shape`, and the shape of the result.
    fn resolve(&self, shape: &Shape) -> Result<(AxisSet, Shape)> {
        let set = match &self.listed {
            Some(listed) => AxisSet::resolve(shape, listed)?,
            None => (0..shape.rank()).collect(),
        };
        Ok((set, if self.keepdims { shape.collapsed(set) } else { shape.without(set) }))
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self::default()
    }
}

impl From<&[isize]> for Axes {
    fn from(axes: &[isize]) -> Self {
        Self { listed: Some(PerAxis::from_slice(axes)), keepdims: false }
    }
}

impl<const N: usize> From<[isize; N]> for Axes {
    fn from(axes: [isize; N]) -> Self {
        axes.as_slice().into()
    }
}

impl From<isize> for Axes {
    fn from(axis: isize) -> Self {
        [axis].into()
    }
}

/// The exact sum over `axes`, rounded once, so that the order of the terms cannot matter.
///
/// Floats keep their dtype. Signed integers and bools give `i64`, and unsigned integers `u64`,
/// wrapping around on overflow.
///
/// ```
/// use samebits::View;
///
/// assert_eq!(samebits::sum(&[1e30f32, 1.0, -1e30], ..)?.item::<f32>()?, 1.0);
///
/// let matrix = View::new(&[1u8, 2, 3, 250], &[2, 2])?;
/// assert_eq!(samebits::sum(&matrix, -1)?.as_slice::<u64>()?, [3, 253]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn sum<'a>(x: impl Into<View<'a>>, axes: impl Into<Axes>) -> Result<Tensor> {
    allocating(Kept::Sum, &x.into(), &axes.into())
}

/// [`sum`], into a buffer of the result's dtype and shape.
pub fn sum_into<'a>(x: impl Into<View<'a>>, axes: impl Into<Axes>, out: ViewMut) -> Result<()> {
    writing(Kept::Sum, &x.into(), &axes.into(), out)
}

/// The exact mean of floats over `axes`, rounded once. The mean of nothing is NaN.
///
/// ```
/// use samebits::Axes;
///
/// let mean = samebits::mean(&[f32::MAX, f32::MAX], Axes::from(0).keepdims(true))?;
/// assert_eq!((mean.shape().rank(), mean.item::<f32>()?), (1, f32::MAX));
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn mean<'a>(x: impl Into<View<'a>>, axes: impl Into<Axes>) -> Result<Tensor> {
    allocating(Kept::Mean, &x.into(), &axes.into())
}

/// [`mean`], into a buffer of the result's dtype and shape.
pub fn mean_into<'a>(x: impl Into<View<'a>>, axes: impl Into<Axes>, out: ViewMut) -> Result<()> {
    writing(Kept::Mean, &x.into(), &axes.into(), out)
}

/// The gradient for an input of `shape` to [`sum`]: `upstream`, repeated along `axes`.
///
/// ```
/// assert_eq!(samebits::sum_backward(&[1.0f32, 2.0], &[2, 2], 1)?.as_slice::<f32>()?, [1.0, 1.0, 2.0, 2.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn sum_backward<'a>(
    upstream: impl Into<View<'a>>,
    shape: &[usize],
    axes: impl Into<Axes>,
) -> Result<Tensor> {
    backward("sum_backward", Kept::Sum, &upstream.into(), shape, &axes.into())
}

/// The gradient for an input of `shape` to [`mean`]: `upstream` over the number of terms, rounded
/// once and repeated along `axes`.
///
/// ```
/// let gradient = samebits::mean_backward(samebits::View::scalar(&1.0f32), &[4], ..)?;
/// assert_eq!(gradient.as_slice::<f32>()?, [0.25; 4]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn mean_backward<'a>(
    upstream: impl Into<View<'a>>,
    shape: &[usize],
    axes: impl Into<Axes>,
) -> Result<Tensor> {
    backward("mean_backward", Kept::Mean, &upstream.into(), shape, &axes.into())
}

fn backward(
    name: &'static str,
    kept: Kept,
    upstream: &View,
    shape: &[usize],
    axes: &Axes,
) -> Result<Tensor> {
    Context::enter(name, upstream.place(), |cx| {
        expect_float(cx, "upstream", upstream)?;
        let (dtype, shape, found) = (upstream.dtype(), Shape::new(shape)?, upstream.shape());
        let (axes, expected) = axes.resolve(&shape)?;
        ensure!(
            *found == expected,
            Value,
            "upstream has shape {found}; expected the result's, {expected}"
        );
        // Each share is a sum of one term.
        let count = shape.elements().checked_div(found.elements()).unwrap_or(0);
        let (divisor, upstream) = (
            (kept == Kept::Mean).then_some(count as u64),
            upstream.reshape(&shape.collapsed(axes))?,
        );
        let mut shares = Tensor::scratch(cx, dtype, upstream.shape().clone())?;
        if count > 0 {
            reduce(cx, &upstream, AxisSet::default(), divisor, shares.view_mut())?;
        }
        shares.view().broadcast_to(&shape)?.to_tensor()
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Kept {
    Sum,
    Mean,
}

impl Kept {
    fn name(self) -> &'static str {
        if self == Self::Mean { "mean" } else { "sum" }
    }
}

fn allocating(kept: Kept, input: &View, axes: &Axes) -> Result<Tensor> {
    Context::enter(kept.name(), input.place(), |cx| {
        let (axes, dtype, shape) = check(cx, kept, input, axes)?;
        produce(cx, dtype, shape, |out| run(cx, kept, input, axes, out))
    })
}

fn writing(kept: Kept, input: &View, axes: &Axes, out: ViewMut) -> Result<()> {
    Context::enter(kept.name(), input.place(), |cx| {
        let (axes, dtype, shape) = check(cx, kept, input, axes)?;
        out.expect(cx, "the result", dtype, &shape)?;
        run(cx, kept, input, axes, out)
    })
}

/// The axes, and the result's dtype and shape.
fn check(cx: &Context, kept: Kept, input: &View, axes: &Axes) -> Result<(AxisSet, DType, Shape)> {
    let (dtype, shape) = (input.dtype(), input.shape());
    if kept == Kept::Mean {
        expect_float(cx, "x", input)?;
    }
    let dtype = match dtype.kind() {
        Kind::Bool | Kind::Signed => DType::I64,
        Kind::Unsigned => DType::U64,
        _ if dtype.is_arithmetic() => dtype,
        _ => bail!(DType, "x is {dtype}; expected f16, bf16, f32, f64, an integer dtype or bool"),
    };
    let (set, shape) = axes.resolve(shape)?;
    Ok((set, dtype, shape))
}

fn run(cx: &Context, kept: Kept, input: &View, axes: AxisSet, out: ViewMut) -> Result<()> {
    let out = out.reshape(&input.shape().collapsed(axes))?;
    let count = input.shape().elements().checked_div(out.shape().elements());
    let Some(count) = count else { return Ok(()) };
    reduce(cx, input, axes, (kept == Kept::Mean).then_some(count as u64), out)
}

fn reduce(
    cx: &Context,
    input: &View,
    axes: AxisSet,
    divisor: Option<u64>,
    out: ViewMut,
) -> Result<()> {
    if cx.is_on_gpu() {
        return Gpu::run(cx, |gpu| {
            let (dtype, finish) =
                (input.dtype(), divisor.map_or(gpu::Finish::Sum, gpu::Finish::Mean));
            let out =
                if dtype.is_arithmetic() { gpu.output(out, dtype.compute())? } else { out.into() };
            gpu::reduce(gpu, &input.into(), axes, finish, &out)
        });
    }

    match (input.dtype().is_arithmetic(), cx.is_reference()) {
        (true, _) => in_compute_type!(cx, input.dtype(), floats(input, axes, divisor, out)),
        (false, true) => spec::integers(input, axes, out),
        (false, false) => cpu::integers(cx, input, axes, out),
    }
    Ok(())
}

/// Sums floats over the axes along which `out` was broadcast to their shape.
pub(super) fn unbroadcast(cx: &Context, input: &View, out: ViewMut) -> Result<()> {
    let (shape, kept) = (input.shape(), out.shape());
    let added = shape.rank() - kept.rank();
    let axes = (0..shape.rank()).filter(|&axis| axis < added || kept[axis - added] != shape[axis]);
    run(cx, Kept::Sum, input, axes.collect(), out)
}
