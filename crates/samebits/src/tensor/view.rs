//! Borrowed tensors, for reading.

use std::fmt;
use std::ops::Range;

use super::{Bytes, Geometry};
use crate::error::ensure;
use crate::gpu::Gpu;
use crate::{Context, DType, Element, Error, ErrorKind, Place, Result, Shape, Tensor, Value};

/// A tensor that borrows its elements: what every op reads.
///
/// The strides may be zero or negative, and the data need not be aligned. Methods that change the
/// shape or the strides copy nothing.
///
/// ```
/// use samebits::View;
///
/// let matrix = View::new(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// assert_eq!(matrix.permute(&[1, 0])?.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
/// assert_eq!(matrix.slice(-1, 0..3, -2)?.to_vec::<i32>()?, [3, 1, 6, 4]);
/// # Ok::<(), samebits::Error>(())
/// ```
#[derive(Clone)]
pub struct View<'a> {
    pub(crate) data: Bytes<&'a [u8]>,
    pub(crate) geometry: Geometry,
}

impl<'a> View<'a> {
    /// Views `data` in row-major order.
    pub fn new<T: Element>(data: &'a [T], shape: &[usize]) -> Result<Self> {
        Self::from_bytes(bytemuck::cast_slice(data), T::DTYPE, shape)
    }

    /// Views `data` as little-endian elements in row-major order.
    pub fn from_bytes(data: &'a [u8], dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self { data: Bytes::Host(data), geometry: Geometry::filling(data.len(), dtype, shape)? })
    }

    /// Views `data` with any strides. The strides and the offset count elements, not bytes.
    pub fn strided(
        data: &'a [u8],
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Ok(Self {
            data: Bytes::Host(data),
            geometry: Geometry::within(data.len(), dtype, shape, strides, offset)?,
        })
    }

    /// Views one element as a tensor with no axes.
    pub fn scalar<T: Element>(value: &'a T) -> Self {
        let geometry = Geometry::contiguous(T::DTYPE, Shape::default());
        Self { data: Bytes::Host(bytemuck::bytes_of(value)), geometry }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.geometry.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &Shape {
        &self.geometry.shape
    }

    /// The distance, in elements, between neighbours along each axis.
    pub fn strides(&self) -> &[isize] {
        &self.geometry.strides
    }

    /// Where the elements are.
    pub fn place(&self) -> Place {
        self.data.place()
    }

    /// The elements' bytes, if they lie on the CPU in row-major order with no gaps.
    pub fn contiguous_bytes(&self) -> Option<&'a [u8]> {
        let Bytes::Host(data) = self.data else { return None };
        self.geometry.contiguous_bytes().map(|range| &data[range])
    }

    /// The view whose axis `i` is this one's axis `axes[i]`.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        Ok(Self { data: self.data, geometry: self.geometry.permute(axes)? })
    }

    /// The view repeated to fill `shape`, by NumPy's rules.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        Ok(Self { data: self.data, geometry: self.geometry.broadcast_to(shape)? })
    }

    /// Every `step`th element of `range` along `axis`, from its end if `step` is negative.
    pub fn slice(&self, axis: isize, range: Range<usize>, step: isize) -> Result<Self> {
        Ok(Self { data: self.data, geometry: self.geometry.slice(axis, range, step)? })
    }

    /// The same elements in the same order under another shape, if the strides allow it.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        Ok(Self { data: self.data, geometry: self.geometry.reshape(shape)? })
    }

    /// The element at `coordinates`, or `None` if there is none or its device has failed.
    pub fn get(&self, coordinates: &[usize]) -> Option<Value> {
        let inside = coordinates.len() == self.shape().rank()
            && coordinates.iter().zip(self.shape().iter()).all(|(at, size)| at < size);
        let decode = |cx: &Context| Ok(Value::decode(self.dtype(), self.read(cx, coordinates)?));
        inside.then(|| Context::enter("get", self.place(), decode).ok())?
    }

    /// A copy in row-major order, in the same place.
    pub fn to_tensor(&self) -> Result<Tensor> {
        self.to_place(self.place())
    }

    /// A copy in row-major order, in any place.
    pub fn to_place(&self, place: Place) -> Result<Tensor> {
        crate::ops::copy(self, place)
    }

    /// The elements in row-major order. `T` must be the view's dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.expect_dtype(T::DTYPE)?;
        let Some(bytes) = self.contiguous_bytes() else {
            return self.to_place(Place::Cpu)?.to_vec();
        };
        let mut elements = Vec::new();
        let reserved = elements.try_reserve_exact(self.shape().elements());
        reserved.map_err(|cause| Error::new(ErrorKind::Memory, cause))?;
        elements.extend(bytes.chunks_exact(size_of::<T>()).map(T::read));
        Ok(elements)
    }

    /// The only element. `T` must be the view's dtype.
    pub fn item<T: Element>(&self) -> Result<T> {
        self.expect_dtype(T::DTYPE)?;
        let shape = self.shape();
        ensure!(shape.elements() == 1, Value, "the shape is {shape}; expected one element");
        let bits = Context::enter("item", self.place(), |cx| self.read(cx, &[]))?;
        Ok(T::read(&bits.to_le_bytes()[..size_of::<T>()]))
    }

    pub(crate) fn expect_dtype(&self, dtype: DType) -> Result<()> {
        ensure!(self.dtype() == dtype, DType, "the elements are {}, not {dtype}", self.dtype());
        Ok(())
    }

    /// The bytes of the element at `coordinates`, which must be within the shape.
    pub(crate) fn bytes_at(&self, coordinates: &[usize]) -> &'a [u8] {
        &self.data.host()[self.geometry.element_bytes(coordinates)]
    }

    /// The bits of the element at `coordinates`, which are fetched if they are on a device.
    fn read(&self, cx: &Context, coordinates: &[usize]) -> Result<u128> {
        let Bytes::Device(region) = self.data else { return Ok(bits(self.bytes_at(coordinates))) };
        let (bytes, mut padded) = (self.geometry.element_bytes(coordinates), [0; 16]);
        Gpu::run(cx, |gpu| gpu.download(region, bytes.start, &mut padded[..bytes.len()]))?;
        Ok(u128::from_le_bytes(padded))
    }

    /// [`Self::value_at`], in any place.
    pub(crate) fn read_value(&self, cx: &Context, position: usize) -> Result<Value> {
        Ok(Value::decode(self.dtype(), self.read(cx, &self.shape().coordinates(position))?))
    }

    /// The bits of the element at `position` in row-major order.
    pub(crate) fn bits_at(&self, position: usize) -> u128 {
        bits(self.bytes_at(&self.shape().coordinates(position)))
    }

    /// The element at `position` in row-major order.
    pub(crate) fn value_at(&self, position: usize) -> Value {
        Value::decode(self.dtype(), self.bits_at(position))
    }
}

/// The bits of one element.
#[inline(always)]
pub(crate) fn bits(element: &[u8]) -> u128 {
    let mut padded = [0; 16];
    padded[..element.len()].copy_from_slice(element);
    u128::from_le_bytes(padded)
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        if let Bytes::Device(region) = self.data {
            return write!(f, "{}{} on {}", self.dtype(), self.shape(), region.place);
        }
        let count = self.shape().elements();
        let shown = (0..count.min(SHOWN)).map(|position| self.value_at(position).of(self.dtype()));
        let more = if count > SHOWN { ", …" } else { "" };
        write!(f, "{}{} [{}{more}]", self.dtype(), self.shape(), crate::names::list(shown))
    }
}

impl<'a> From<&View<'a>> for View<'a> {
    fn from(view: &View<'a>) -> Self {
        view.clone()
    }
}

impl<'a, T: Element> From<&'a [T]> for View<'a> {
    fn from(data: &'a [T]) -> Self {
        Self::new(data, &[data.len()]).expect("a slice has at most isize::MAX elements")
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for View<'a> {
    fn from(data: &'a [T; N]) -> Self {
        data.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for View<'a> {
    fn from(data: &'a Vec<T>) -> Self {
        data.as_slice().into()
    }
}
