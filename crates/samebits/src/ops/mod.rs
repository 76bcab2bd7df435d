//! The ops. In each folder, `mod` checks the arguments and makes a plan, `spec` is the plain
//! reference, `cpu` holds the tuned kernels, and `gpu` launches those of the `samebits-gpu` crate.

pub mod compare;
mod copy;
pub mod cross_entropy;
pub mod fingerprint;
mod indices;
pub mod matmul;
pub mod rearrange;
mod reference;
pub mod segment;
pub mod softmax;
pub mod sum;

pub(crate) use copy::copy;

use crate::error::ensure;
use crate::{Context, DType, Result, Shape, Tensor, View, ViewMut};

/// Checks that the argument called `name` is where the op runs, and of a dtype that floating-point
/// ops take.
fn expect_float(cx: &Context, name: &str, view: &View) -> Result<()> {
    cx.expect_place(name, view.place())?;
    let dtype = view.dtype();
    ensure!(dtype.is_arithmetic(), DType, "{name} is {dtype}; expected f16, bf16, f32 or f64");
    Ok(())
}

/// A new tensor, which `fill` writes.
fn produce(
    cx: &Context,
    dtype: DType,
    shape: Shape,
    fill: impl FnOnce(ViewMut) -> Result<()>,
) -> Result<Tensor> {
    let mut tensor = Tensor::allocate(cx, dtype, shape)?;
    fill(tensor.view_mut())?;
    Ok(tensor)
}

/// Calls `$function` of the op's `spec` or `cpu` module, in the compute type of `$dtype`.
macro_rules! in_compute_type {
    ($cx:expr, $dtype:expr, $function:ident($($argument:expr),*)) => {
        match ($cx.is_reference(), $dtype == $crate::DType::F64) {
            (true, false) => spec::$function::<f32>($($argument),*),
            (true, true) => spec::$function::<f64>($($argument),*),
            (false, false) => cpu::$function::<f32>($cx, $($argument),*),
            (false, true) => cpu::$function::<f64>($cx, $($argument),*),
        }
    };
}

use in_compute_type;
