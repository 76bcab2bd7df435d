//! Where each element of a tensor lies in its buffer.

use std::ops::Range;

use super::shape::PerAxis;
use crate::error::ensure;
use crate::{DType, Result, Shape};

/// A dtype, a shape, and the strides and offset, in elements, that place it in a buffer.
#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    pub dtype: DType,
    pub shape: Shape,
    pub strides: PerAxis<isize>,
    pub offset: usize,
}

impl Geometry {
    /// Row-major order with no gaps.
    pub fn contiguous(dtype: DType, shape: Shape) -> Self {
        let mut strides = PerAxis::from_elem(1, shape.rank());
        for axis in (1..shape.rank()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
        }
        Self { dtype, shape, strides, offset: 0 }
    }

    /// [`Self::contiguous`], for a buffer of exactly `bytes`.
    pub fn filling(bytes: usize, dtype: DType, shape: &[usize]) -> Result<Self> {
        let shape = Shape::new(shape)?;
        let needed = shape.elements() as u128 * dtype.size() as u128;
        ensure!(
            needed == bytes as u128,
            Value,
            "shape {shape} needs {} {dtype} elements ({needed} bytes), but the data has {bytes} bytes",
            shape.elements()
        );
        Ok(Self::contiguous(dtype, shape))
    }

    /// Any strides that keep every element within a buffer of `bytes`.
    pub fn within(
        bytes: usize,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let shape = Shape::new(shape)?;
        ensure!(
            strides.len() == shape.rank(),
            Value,
            "strides {strides:?} do not suit shape {shape}; expected one per axis"
        );
        if shape.elements() == 0 {
            return Ok(Self::contiguous(dtype, shape));
        }
        let (mut first, mut last) = (offset as i128, offset as i128);
        for (&size, &stride) in shape.iter().zip(strides) {
            let reach = (size - 1) as i128 * stride as i128;
            (first, last) = (first + reach.min(0), last + reach.max(0));
        }
        let held = bytes / dtype.size();
        ensure!(
            first >= 0 && last < held as i128,
            Value,
            "shape {shape} with strides {strides:?} and offset {offset} reaches elements {first} to \
             {last}, but the data has {held} {dtype} elements"
        );
        // The stride of an axis of size 1 is never used, and could overflow once scaled.
        let strides = shape.iter().zip(strides).map(|(&size, &s)| if size == 1 { 0 } else { s });
        Ok(Self { dtype, strides: strides.collect(), shape, offset })
    }

    /// The size and stride of each axis that has more than one element.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|&(size, _)| size > 1)
    }

    /// The bytes of the elements, if they lie in row-major order with no gaps.
    pub fn contiguous_bytes(&self) -> Option<Range<usize>> {
        if self.shape.elements() == 0 {
            return Some(0..0);
        }
        let count = self.steps().rev().try_fold(1, |inner, (size, stride)| {
            (stride == inner as isize).then_some(inner * size)
        })?;
        Some(self.offset * self.dtype.size()..(self.offset + count) * self.dtype.size())
    }

    /// Whether each axis steps past all that the axes of smaller stride reach, which keeps the
    /// elements apart.
    pub fn is_nested(&self) -> bool {
        let mut steps: PerAxis<_> =
            self.steps().map(|(size, s)| (s.unsigned_abs(), size)).collect();
        steps.sort_unstable();
        let reach = |reach, &(stride, size)| (stride > reach).then(|| reach + stride * (size - 1));
        steps.iter().try_fold(0, reach).is_some()
    }

    /// The bytes of the element at `coordinates`, which must be within the shape.
    pub fn element_bytes(&self, coordinates: &[usize]) -> Range<usize> {
        let step: isize = coordinates.iter().zip(&self.strides).map(|(&c, s)| c as isize * s).sum();
        let start = self.offset.wrapping_add_signed(step) * self.dtype.size();
        start..start + self.dtype.size()
    }

    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let rank = self.shape.rank();
        ensure!(
            axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis)),
            Value,
            "axes {axes:?} are not an order of the {rank} axes of shape {}",
            self.shape
        );
        let sizes: PerAxis<_> = axes.iter().map(|&axis| self.shape[axis]).collect();
        let strides = axes.iter().map(|&axis| self.strides[axis]).collect();
        Ok(Self { shape: Shape::new(&sizes)?, strides, ..*self })
    }

    pub fn broadcast_to(&self, sizes: &[usize]) -> Result<Self> {
        let shape = Shape::new(sizes)?;
        let mut strides = PerAxis::from_elem(0, shape.rank());
        let pairs = self.shape.iter().rev().zip(sizes.iter().rev());
        let fits = pairs.clone().all(|(&from, &to)| from == to || from == 1);
        ensure!(
            fits && self.shape.rank() <= shape.rank(),
            Value,
            "shape {} does not broadcast to {shape}",
            self.shape
        );
        let own = pairs.zip(self.strides.iter().rev());
        for (stride, ((from, to), &own)) in strides.iter_mut().rev().zip(own) {
            *stride = if from == to { own } else { 0 };
        }
        Ok(Self { shape, strides, ..*self })
    }

    pub fn slice(&self, axis: isize, range: Range<usize>, step: isize) -> Result<Self> {
        let axis = self.shape.axis(axis)?;
        ensure!(step != 0, Value, "the step of a slice is 0; expected any other number");
        ensure!(
            range.start <= range.end && range.end <= self.shape[axis],
            Value,
            "range {range:?} is not within axis {axis} of shape {}",
            self.shape
        );
        let (mut sizes, mut strides) = (PerAxis::from_slice(&self.shape), self.strides.clone());
        sizes[axis] = range.len().div_ceil(step.unsigned_abs());
        let shape = Shape::new(&sizes)?;
        if shape.elements() == 0 {
            return Ok(Self::contiguous(self.dtype, shape));
        }
        let first = if step > 0 { range.start } else { range.end - 1 };
        let offset = self.offset.wrapping_add_signed(first as isize * strides[axis]);
        strides[axis] *= if sizes[axis] > 1 { step } else { 0 };
        Ok(Self { dtype: self.dtype, shape, strides, offset })
    }

    pub fn reshape(&self, sizes: &[usize]) -> Result<Self> {
        let (old, mut new) = (&self.shape, Self::contiguous(self.dtype, Shape::new(sizes)?));
        ensure!(
            new.shape.elements() == old.elements(),
            Value,
            "shape {old} has {} elements, but shape {sizes:?} has {}",
            old.elements(),
            new.shape.elements()
        );
        if old.elements() == 0 {
            return Ok(new);
        }
        // From the last axis back, each new axis is cut from a run of evenly spaced old elements.
        let (mut steps, mut left, mut stride) = (self.steps().rev(), 1, 1);
        for (&size, new_stride) in sizes.iter().zip(&mut new.strides).rev() {
            while left % size != 0 {
                let (next_size, next_stride) = steps.next().expect("the element counts agree");
                ensure!(
                    left == 1 || next_stride == stride * left as isize,
                    Value,
                    "shape {old} with strides {:?} cannot be viewed as {sizes:?} without a copy",
                    self.strides
                );
                stride = if left == 1 { next_stride } else { stride };
                left *= next_size;
            }
            (*new_stride, stride, left) = (stride, stride * size as isize, left / size);
        }
        Ok(Self { offset: self.offset, ..new })
    }
}
