//! The reference for matrix products.

use samebits_math::Float;
use samebits_math::matmul::{BLOCK, finish, join, link};

use super::plan::Plan;
use crate::ops::reference::{float, store};
use crate::{Result, View, ViewMut};

pub(super) fn product<C: Float>(plan: &Plan, mut out: ViewMut) -> Result<()> {
    let ([_, rows, columns, terms], bias, zero) = (plan.sizes(), plan.bias()?, C::splat(0.0));
    let read =
        |view: View| Vec::from_iter((0..view.shape().elements()).map(|at| float::<C>(&view, at)));
    let [left, right] = plan.factors()?.map(read);
    for position in 0..out.shape().elements() {
        let row = position / columns;
        let column = row / rows * columns + position % columns;
        let (a, b) = (&left[row * terms..][..terms], &right[column * terms..][..terms]);
        let chain =
            |(a, b): (&[C], &[C])| a.iter().zip(b).fold(zero, |chain, (&a, &b)| link(chain, a, b));
        let total = a.chunks(BLOCK).zip(b.chunks(BLOCK)).map(chain).fold(zero, join);
        let bias = bias.as_ref().map_or(zero, |bias| float(bias, position));
        store(&mut out, position, finish(total, bias));
    }
    Ok(())
}
