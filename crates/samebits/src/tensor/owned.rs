//! Tensors that own their elements.

use std::any::Any;
use std::fmt;

use bytemuck::Pod;

use super::{Bytes, Geometry, Region};
use crate::error::ensure;
use crate::gpu::Gpu;
use crate::{Context, DType, DeviceMemory, Element, Memory, Place, Result, Shape, View, ViewMut};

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
    memory: Storage,
    dtype: DType,
    shape: Shape,
}

enum Storage {
    Host(Box<dyn Memory>),
    Device(Box<dyn DeviceMemory>, Place),
}

impl Tensor {
    /// A copy of `data`, which is in row-major order.
    pub fn new<T: Element>(data: &[T], shape: &[usize]) -> Result<Self> {
        View::new(data, shape)?.to_tensor()
    }

    /// A tensor of zeros on the CPU.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let mut tensor =
            Self::allocate(&Context::current()?.at(Place::Cpu), dtype, Shape::new(shape)?)?;
        tensor.bytes_mut().host().fill(0);
        Ok(tensor)
    }

    /// An output on the context's place, which holds whatever its memory held before.
    pub(crate) fn allocate(cx: &Context, dtype: DType, shape: Shape) -> Result<Self> {
        if cx.is_on_gpu() {
            let memory = Storage::Device(Gpu::allocate(cx, dtype, &shape)?, cx.place());
            return Ok(Self { memory, dtype, shape });
        }
        Self::adopt(cx.allocator().allocate_output(dtype, &shape)?, dtype, shape)
    }

    /// [`Self::allocate`], for a temporary.
    pub(crate) fn scratch(cx: &Context, dtype: DType, shape: Shape) -> Result<Self> {
        if cx.is_on_gpu() {
            return Self::allocate(cx, dtype, shape);
        }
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
        Ok(Self { memory: Storage::Host(memory), dtype, shape })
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
        self.bytes().place()
    }

    /// A copy in any place.
    pub fn to_place(&self, place: Place) -> Result<Self> {
        self.view().to_place(place)
    }

    /// The address of the elements, if they are on a device.
    pub fn device_address(&self) -> Option<u64> {
        let Storage::Device(memory, _) = &self.memory else { return None };
        Some(memory.address())
    }

    /// The tensor as an input.
    pub fn view(&self) -> View<'_> {
        View { geometry: self.geometry(), data: self.bytes() }
    }

    /// The tensor as an output.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut { geometry: self.geometry(), data: self.bytes_mut() }
    }

    /// The same elements under another shape.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { shape: self.geometry().reshape(shape)?.shape, ..self })
    }

    /// The [`Memory`] or [`DeviceMemory`] that the allocator gave.
    pub fn into_memory(self) -> Box<dyn Any> {
        match self.memory {
            Storage::Host(memory) => memory,
            Storage::Device(memory, _) => memory,
        }
    }

    /// The elements' bytes, little-endian. They must be on the CPU.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        self.expect_host().map(|()| self.bytes().host())
    }

    /// The elements' bytes, for writing. They must be on the CPU.
    pub fn as_bytes_mut(&mut self) -> Result<&mut [u8]> {
        self.expect_host().map(|()| self.bytes_mut().host())
    }

    /// The elements. They must be on the CPU, and `T` must be the tensor's dtype.
    pub fn as_slice<T: Element + Pod>(&self) -> Result<&[T]> {
        self.view().expect_dtype(T::DTYPE)?;
        self.as_bytes()
            .map(|bytes| if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) })
    }

    /// A copy of the elements. `T` must be the tensor's dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.view().to_vec()
    }

    /// The only element. `T` must be the tensor's dtype.
    pub fn item<T: Element>(&self) -> Result<T> {
        self.view().item()
    }

    fn expect_host(&self) -> Result<()> {
        let place = self.place();
        ensure!(
            place == Place::Cpu,
            Value,
            "the tensor is on {place}; expected cpu, where to_place copies it"
        );
        Ok(())
    }

    pub(crate) fn bytes(&self) -> Bytes<&[u8]> {
        match &self.memory {
            Storage::Host(memory) => Bytes::Host(memory.bytes()),
            Storage::Device(memory, place) => {
                Bytes::Device(region(&**memory, *place, self.dtype, &self.shape))
            }
        }
    }

    pub(crate) fn bytes_mut(&mut self) -> Bytes<&mut [u8]> {
        match &mut self.memory {
            Storage::Host(memory) => Bytes::Host(memory.bytes_mut()),
            Storage::Device(memory, place) => {
                Bytes::Device(region(&**memory, *place, self.dtype, &self.shape))
            }
        }
    }

    fn geometry(&self) -> Geometry {
        Geometry::contiguous(self.dtype, self.shape.clone())
    }
}

fn region(memory: &dyn DeviceMemory, place: Place, dtype: DType, shape: &Shape) -> Region {
    Region { place, address: memory.address(), bytes: shape.elements() * dtype.size() }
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
