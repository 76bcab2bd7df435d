//! Shapes, axes and broadcasting.

use std::fmt;
use std::ops::Deref;

use smallvec::SmallVec;

use crate::Result;
use crate::error::{bail, ensure};

/// One value per axis.
pub(crate) type PerAxis<T> = SmallVec<[T; 9]>;

/// The size of each axis of a tensor. It dereferences to `[usize]`.
///
/// Up to nine axes are held without allocating. The product of the sizes that are not zero always
/// fits an `isize`.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Shape(PerAxis<usize>);

impl Shape {
    /// The most axes that a tensor may have, as in NumPy.
    pub const MAX_RANK: usize = 64;

    /// A shape with these sizes, unless it has too many axes or elements.
    pub fn new(sizes: &[usize]) -> Result<Self> {
        let (rank, most) = (sizes.len(), Self::MAX_RANK);
        ensure!(rank <= most, Value, "a shape has {rank} axes; expected at most {most}");
        let product = sizes.iter().try_fold(1isize, |product, &size| {
            product.checked_mul(isize::try_from(size.max(1)).ok()?)
        });
        ensure!(product.is_some(), Value, "shape {sizes:?} has more than {} elements", isize::MAX);
        Ok(Self(PerAxis::from_slice(sizes)))
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.iter().product()
    }

    /// The index of `axis`, which counts from the end if it is negative.
    pub fn axis(&self, axis: isize) -> Result<usize> {
        let rank = self.rank() as isize;
        ensure!(rank > 0, Value, "axis {axis} is out of range for a scalar, which has no axes");
        ensure!(
            (-rank..rank).contains(&axis),
            Value,
            "axis {axis} is out of range for shape {self}; expected {} to {}",
            -rank,
            rank - 1
        );
        Ok(if axis < 0 { axis + rank } else { axis } as usize)
    }

    /// The shape that this one and `other` broadcast to, by NumPy's rules.
    pub fn broadcast(&self, other: &Self) -> Result<Self> {
        let (long, short) = if self.rank() < other.rank() { (other, self) } else { (self, other) };
        let mut sizes = PerAxis::from_slice(long);
        for (size, &with) in sizes.iter_mut().rev().zip(short.iter().rev()) {
            match (*size, with) {
                (1, _) => *size = with,
                _ if with == 1 || with == *size => {}
                _ => bail!(Value, "shapes {self} and {other} do not broadcast together"),
            }
        }
        Self::new(&sizes)
    }

    /// The coordinates of the element at `position` in row-major order.
    pub(crate) fn coordinates(&self, mut position: usize) -> PerAxis<usize> {
        let mut coordinates = PerAxis::from_slice(self);
        for coordinate in coordinates.iter_mut().rev() {
            (*coordinate, position) = (position % *coordinate, position / *coordinate);
        }
        coordinates
    }

    /// This shape without the axes in `axes`.
    pub(crate) fn without(&self, axes: AxisSet) -> Self {
        Self((0..self.rank()).filter(|&axis| !axes.has(axis)).map(|axis| self[axis]).collect())
    }

    /// This shape with a size of 1 along the axes in `axes`.
    pub(crate) fn collapsed(&self, axes: AxisSet) -> Self {
        Self((0..self.rank()).map(|axis| if axes.has(axis) { 1 } else { self[axis] }).collect())
    }
}

impl Clone for Shape {
    fn clone(&self) -> Self {
        Self(PerAxis::from_slice(self))
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl<const RANK: usize> PartialEq<[usize; RANK]> for Shape {
    fn eq(&self, sizes: &[usize; RANK]) -> bool {
        **self == *sizes
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:?}", &**self))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Some of a tensor's axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct AxisSet(u64);

impl AxisSet {
    pub fn only(axis: usize) -> Self {
        Self(1 << axis)
    }

    pub fn has(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    /// The set of `axes`, each of which must be an axis of `shape` and appear once.
    pub fn resolve(shape: &Shape, axes: &[isize]) -> Result<Self> {
        let mut set = Self::default();
        for &axis in axes {
            let axis = shape.axis(axis)?;
            ensure!(!set.has(axis), Value, "axes {axes:?} name axis {axis} twice");
            set.0 |= 1 << axis;
        }
        Ok(set)
    }
}

impl FromIterator<usize> for AxisSet {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Self {
        Self(axes.into_iter().fold(0, |set, axis| set | 1 << axis))
    }
}
