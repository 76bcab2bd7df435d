//! Borrowed tensors, for writing.

use std::fmt;

use bytemuck::Pod;

use super::{Bytes, Geometry};
use crate::error::ensure;
use crate::{Context, DType, Element, Place, Result, Shape, View};

/// A caller's buffer for an op to write into. No two of its elements share memory.
///
/// ```
/// use samebits::ViewMut;
///
/// let mut buffer = [0.0f32; 2];
/// samebits::softmax_into(&[3.0f32, 3.0], -1, ViewMut::new(&mut buffer, &[2])?)?;
/// assert_eq!(buffer, [0.5, 0.5]);
/// # Ok::<(), samebits::Error>(())
/// ```
pub struct ViewMut<'a> {
    pub(crate) data: Bytes<&'a mut [u8]>,
    pub(crate) geometry: Geometry,
}

impl<'a> ViewMut<'a> {
    /// Views `data` in row-major order.
    pub fn new<T: Element + Pod>(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        Self::from_bytes(bytemuck::cast_slice_mut(data), T::DTYPE, shape)
    }

    /// Views `data` as little-endian elements in row-major order.
    pub fn from_bytes(data: &'a mut [u8], dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self { geometry: Geometry::filling(data.len(), dtype, shape)?, data: Bytes::Host(data) })
    }

    /// Views `data` with the strides of any permuted, sliced or reversed row-major tensor. The
    /// strides and the offset count elements, not bytes.
    pub fn strided(
        data: &'a mut [u8],
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let geometry = Geometry::within(data.len(), dtype, shape, strides, offset)?;
        Self::apart(Bytes::Host(data), geometry)
    }

    /// The view, if no two of its elements share memory.
    pub(crate) fn apart(data: Bytes<&'a mut [u8]>, geometry: Geometry) -> Result<Self> {
        let Geometry { shape, strides, .. } = &geometry;
        ensure!(
            geometry.is_nested(),
            Value,
            "strides {strides:?} make the axes of shape {shape:?} overlap; expected each element \
             of an output to have its own memory"
        );
        Ok(Self { data, geometry })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.geometry.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &Shape {
        &self.geometry.shape
    }

    /// Where the elements are.
    pub fn place(&self) -> Place {
        self.data.place()
    }

    /// The same elements, for reading.
    pub fn view(&self) -> View<'_> {
        View { data: self.data.shared(), geometry: self.geometry.clone() }
    }

    /// The view whose axis `i` is this one's axis `axes[i]`.
    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        Ok(Self { geometry: self.geometry.permute(axes)?, data: self.data })
    }

    /// The same elements in the same order under another shape, if the strides allow it.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { geometry: self.geometry.reshape(shape)?, data: self.data })
    }

    /// Checks that this can hold the output called `name`.
    pub(crate) fn expect(
        &self,
        cx: &Context,
        name: &str,
        dtype: DType,
        shape: &Shape,
    ) -> Result<()> {
        let (found, sizes) = (self.dtype(), self.shape());
        ensure!(found == dtype, DType, "the buffer for {name} is {found}; expected {dtype}");
        ensure!(sizes == shape, Value, "the buffer for {name} has shape {sizes}; expected {shape}");
        cx.expect_place(name, self.place())
    }

    /// Sets the element at `position` in row-major order to the low bits of `bits`.
    pub(crate) fn set_bits(&mut self, position: usize, bits: u128) {
        let range = self.geometry.element_bytes(&self.shape().coordinates(position));
        self.data.reborrowed().host()[range]
            .copy_from_slice(&bits.to_le_bytes()[..self.geometry.dtype.size()]);
    }
}

impl<'a> From<&'a mut ViewMut<'_>> for ViewMut<'a> {
    fn from(view: &'a mut ViewMut<'_>) -> Self {
        Self { data: view.data.reborrowed(), geometry: view.geometry.clone() }
    }
}

impl fmt::Debug for ViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
