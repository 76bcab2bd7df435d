//! Matrix products, with their gradients.

mod cpu;
mod gpu;
mod plan;
mod spec;

use plan::{Factors, Plan, Wanted};

use super::sum::unbroadcast;
use super::{expect_float, in_compute_type, produce};
use crate::gpu::Gpu;
use crate::{Context, Result, Tensor, View, ViewMut};

/// The matrix product of `a` and `b`, by NumPy's rules: leading axes broadcast, and a vector counts
/// as a row on the left and as a column on the right. The result has the dtype of `a`.
///
/// Each element depends only on its own row of `a` and column of `b`.
///
/// ```
/// use samebits::View;
///
/// let a = View::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// assert_eq!(samebits::matmul(&a, &a)?.as_slice::<f32>()?, [7.0, 10.0, 15.0, 22.0]);
/// assert_eq!(samebits::matmul(&a, &[1.0f32, -1.0])?.as_slice::<f32>()?, [-1.0, -1.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn matmul<'a>(a: impl Into<View<'a>>, b: impl Into<View<'a>>) -> Result<Tensor> {
    allocating("matmul", a.into(), b.into(), Wanted::Product(None))
}

/// [`matmul`] plus a `bias` that broadcasts to it, which is added before a half is rounded.
///
/// ```
/// use samebits::View;
///
/// let weight = View::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let y = samebits::matmul_with_bias(&[1.0f32, 1.0], weight.permute(&[1, 0])?, &[0.5f32, 0.0])?;
/// assert_eq!(y.as_slice::<f32>()?, [3.5, 7.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn matmul_with_bias<'a>(
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
    bias: impl Into<View<'a>>,
) -> Result<Tensor> {
    allocating("matmul", a.into(), b.into(), Wanted::Product(Some(bias.into())))
}

/// [`matmul`], or [`matmul_with_bias`], into a buffer of the result's dtype and shape.
pub fn matmul_into<'a>(
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
    bias: Option<View<'a>>,
    out: ViewMut,
) -> Result<()> {
    let (a, wanted) = (a.into(), Wanted::Product(bias));
    Context::enter("matmul", a.place(), |cx| {
        let factors = Factors::new(cx, a, b.into())?;
        let (dtype, shape) = factors.check(cx, &wanted)?;
        out.expect(cx, "the result", dtype, &shape)?;
        run(cx, &factors.plan(&wanted, &out.geometry), out)
    })
}

/// The gradient for `a` of [`matmul`], from the gradient for its result. It is one product, whose
/// terms also run over the axes along which `a` was broadcast.
///
/// ```
/// let gradient = samebits::matmul_a_backward(samebits::View::scalar(&2.0f32), &[1.0f32, 2.0], &[3.0f32, 4.0])?;
/// assert_eq!(gradient.as_slice::<f32>()?, [6.0, 8.0]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub fn matmul_a_backward<'a>(
    upstream: impl Into<View<'a>>,
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
) -> Result<Tensor> {
    allocating("matmul_backward", a.into(), b.into(), Wanted::ForA(upstream.into()))
}

/// [`matmul_a_backward`], for `b`.
pub fn matmul_b_backward<'a>(
    upstream: impl Into<View<'a>>,
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
) -> Result<Tensor> {
    allocating("matmul_backward", a.into(), b.into(), Wanted::ForB(upstream.into()))
}

/// The gradient for the bias of [`matmul_with_bias`]: the exact sum of `upstream` over the axes along
/// which the bias was broadcast.
pub fn matmul_bias_backward<'a>(
    upstream: impl Into<View<'a>>,
    bias: impl Into<View<'a>>,
) -> Result<Tensor> {
    let (upstream, bias) = (upstream.into(), bias.into());
    Context::enter("matmul_backward", upstream.place(), |cx| {
        expect_float(cx, "upstream", &upstream)?;
        plan::check_bias(cx, &bias, upstream.shape())?;
        produce(cx, bias.dtype(), bias.shape().clone(), |out| unbroadcast(cx, &upstream, out))
    })
}

fn allocating<'a>(
    name: &'static str,
    a: View<'a>,
    b: View<'a>,
    wanted: Wanted<'a>,
) -> Result<Tensor> {
    Context::enter(name, a.place(), |cx| {
        let factors = Factors::new(cx, a, b)?;
        let (dtype, shape) = factors.check(cx, &wanted)?;
        produce(cx, dtype, shape, |out| run(cx, &factors.plan(&wanted, &out.geometry), out))
    })
}

fn run(cx: &Context, plan: &Plan, out: ViewMut) -> Result<()> {
    match out.shape().elements() {
        0 => Ok(()),
        _ if cx.is_on_gpu() => Gpu::run(cx, |gpu| gpu::run(gpu, plan, plan.arrange(out)?)),
        _ => in_compute_type!(cx, plan.compute, product(plan, plan.arrange(out)?)),
    }
}
