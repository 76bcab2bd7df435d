//! Tensors that own their elements.

use std::fmt;

use bytemuck::Pod;

use super::Geometry;
use crate::error::ensure;
use crate::{Context, DType, Element, Memory, Place, Result, Shape, View, ViewMut};

/// A tensor that owns its elements, which lie in row-major order: what every op returns.
///
/// ```
/// use samebits::{DType, Tensor};
///
/// let tensor = Tensor::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// assert_eq!((tensor.dtype(), tensor.shape().rank()), (DType::F32, 2));
/// assert_eq!(tensor.as_slice::<f32>()?[3], 4.0);
/// # Ok::<(), samebits::Error>(())
/// ```
pub struct Tensor {
    memory: Box<dyn Memory>,
    dtype: DType,
    shape: Shape,
}

impl Tensor {
    /// A copy of `data`, which is in row-major order.
    pub fn new<T: Element>(data: &[T], shape: &[usize]) -> Result<Self> {
        View::new(data, shape)?.to_tensor()
    }

    /// A tensor of zeros.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let mut tensor = Self::allocate(&Context::current()?, dtype, Shape::new(shape)?)?;
        tensor.as_bytes_mut().fill(0);
        Ok(tensor)
    }

    /// An output, which holds whatever its memory held before.
    pub(crate) fn allocate(cx: &Context, dtype: DType, shape: Shape) -> Result<Self> {
        Self::adopt(cx.allocator().allocate_output(dtype, &shape)?, dtype, shape)
    }

    /// A temporary, which holds whatever its memory held before.
    pub(crate) fn scratch(cx: &Context, dtype: DType, shape: Shape) -> Result<Self> {
        Self::adopt(
            cx.allocator().allocate(shape.elements().saturating_mul(dtype.size()))?,
            dtype,
            shape,
        )
    }

    fn adopt(memory: Box<dyn Memory>, dtype: DType, shape: Shape) -> Result<Self> {
        let bytes = shape.elements().saturating_mul(dtype.size());
        let given = memory.bytes();
        ensure!(
            given.len() == bytes && (bytes == 0 || given.as_ptr().addr().is_multiple_of(8)),
            Memory,
            "the allocator gave {} bytes at {:p}; expected {bytes}, aligned to 8",
            given.len(),
            given.as_ptr()
        );
        Ok(Self { memory, dtype, shape })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Where the elements are.
    pub fn place(&self) -> Place {
        Place::Cpu
    }

    /// The tensor as an input.
    pub fn view(&self) -> View<'_> {
        View { geometry: self.geometry(), data: self.as_bytes() }
    }

    /// The tensor as an output.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut { geometry: self.geometry(), data: self.as_bytes_mut() }
    }

    /// The same elements under another shape.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { shape: self.geometry().reshape(shape)?.shape, ..self })
    }

    /// The block that the allocator gave.
    pub fn into_memory(self) -> Box<dyn Memory> {
        self.memory
    }

    /// The elements' bytes, little-endian.
    pub fn as_bytes(&self) -> &[u8] {
        self.memory.bytes()
    }

    /// The elements' bytes, for writing.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        self.memory.bytes_mut()
    }

    /// The elements. `T` must be the tensor's dtype.
    pub fn as_slice<T: Element + Pod>(&self) -> Result<&[T]> {
        self.view().expect_dtype(T::DTYPE)?;
        Ok(if self.as_bytes().is_empty() { &[] } else { bytemuck::cast_slice(self.as_bytes()) })
    }

    /// A copy of the elements. `T` must be the tensor's dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.view().to_vec()
    }

    /// The only element. `T` must be the tensor's dtype.
    pub fn item<T: Element>(&self) -> Result<T> {
        self.view().item()
    }

    fn geometry(&self) -> Geometry {
        Geometry::contiguous(self.dtype, self.shape.clone())
    }
}

impl<'a> From<&'a Tensor> for View<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        tensor.view()
    }
}

impl<'a> From<&'a mut Tensor> for ViewMut<'a> {
    fn from(tensor: &'a mut Tensor) -> Self {
        tensor.view_mut()
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
