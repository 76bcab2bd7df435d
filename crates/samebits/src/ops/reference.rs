//! Element-by-element access for the references, which share none of the kernels' data paths.

use samebits_math::Float;
use samebits_math::sum::Exact;
use samebits_math::value::nearest;

use crate::tensor::AxisSet;
use crate::{Shape, View, ViewMut};

/// The element at `position` in row-major order, rounded to the compute type.
pub(super) fn float<C: Float>(view: &View, position: usize) -> C {
    C::narrow(view.value_at(position).real())
}

/// The integer or bool at `position` in row-major order.
pub(super) fn integer(view: &View, position: usize) -> i128 {
    view.value_at(position).integer().expect("the plan has checked the dtype")
}

/// Rounds `value` to the dtype of `out`, and stores it at `position` in row-major order.
pub(super) fn store<C: Float>(out: &mut ViewMut, position: usize, value: C) {
    out.set_bits(position, nearest(out.dtype(), value.widen()).into());
}

/// The exact sum, rounded once to the compute type.
pub(super) fn sum<C: Float>(terms: impl IntoIterator<Item = C>) -> C {
    Exact::from_iter(terms).round(1, C::DTYPE)
}

/// The row-major positions of the elements of each row of a shape, given which axes run along rows.
pub(super) struct Rows {
    shape: Shape,
    along: AxisSet,
    /// The shape of a tensor with one element per row.
    starts: Shape,
}

impl Rows {
    pub fn new(shape: &Shape, along: AxisSet) -> Self {
        Self { shape: shape.clone(), along, starts: shape.collapsed(along) }
    }

    pub fn count(&self) -> usize {
        self.starts.elements()
    }

    pub fn positions(&self, row: usize) -> impl Iterator<Item = usize> {
        let others = (0..self.shape.rank()).filter(|&axis| !self.along.has(axis)).collect();
        let (start, offsets) = (self.starts.coordinates(row), self.shape.collapsed(others));
        (0..offsets.elements()).map(move |column| {
            let coordinates =
                offsets.coordinates(column).into_iter().zip(&start).map(|(a, b)| a + b);
            coordinates.zip(self.shape.iter()).fold(0, |position, (at, size)| position * size + at)
        })
    }

    pub fn read<C: Float>(&self, view: &View, row: usize) -> Vec<C> {
        self.positions(row).map(|position| float(view, position)).collect()
    }

    pub fn write<C: Float>(&self, out: &mut ViewMut, row: usize, value: impl Fn(usize) -> C) {
        for (column, position) in self.positions(row).enumerate() {
            store(out, position, value(column));
        }
    }
}
