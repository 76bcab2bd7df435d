//! The reference for sums and means.

use samebits_math::Float;
use samebits_math::sum::Exact;

use crate::ops::reference::{Rows, float, integer, store};
use crate::tensor::AxisSet;
use crate::{View, ViewMut};

pub(super) fn floats<C: Float>(
    input: &View,
    axes: AxisSet,
    divisor: Option<u64>,
    mut out: ViewMut,
) {
    let rows = Rows::new(input.shape(), axes);
    for row in 0..rows.count() {
        let sum: Exact<C> = rows.positions(row).map(|position| float(input, position)).collect();
        let rounded = sum.round::<C>(divisor.unwrap_or(1), out.dtype());
        store(&mut out, row, rounded);
    }
}

pub(super) fn integers(input: &View, axes: AxisSet, mut out: ViewMut) {
    let rows = Rows::new(input.shape(), axes);
    for row in 0..rows.count() {
        let sum: i128 = rows.positions(row).map(|position| integer(input, position)).sum();
        out.set_bits(row, sum as u128);
    }
}
