//! PyTorch's streams and allocator, for ops on its GPU tensors.

use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use samebits::{DType, DeviceMemory, DeviceRuntime, Error, ErrorKind, Place, Shape};

use super::{Output, allocation_error, torch_dtype};

/// For the whole process, since autograd may run a backward pass on another thread.
static IS_SIMULATING: AtomicBool = AtomicBool::new(false);

/// Sets whether tensors on the CPU count as being in the simulator, and returns whether they did.
#[pyfunction]
pub fn set_simulating(is_on: bool) -> bool {
    IS_SIMULATING.swap(is_on, Ordering::Relaxed)
}

/// Where ops run on a tensor whose memory is in `place`.
pub fn acting_place(place: Place) -> Place {
    if place == Place::Cpu && IS_SIMULATING.load(Ordering::Relaxed) { Place::Sim } else { place }
}

pub struct Runtime;

// SAFETY: the stream is the thread's current one for the device, which is also the one that
// PyTorch's allocator ties a new tensor to. It gives such memory again only to work on that stream.
// Inputs that another stream made are the caller's to order, as they are for PyTorch's own ops.
unsafe impl DeviceRuntime for Runtime {
    fn stream(&self, place: Place) -> samebits::Result<usize> {
        static STREAM: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let current = |py: Python| {
            STREAM
                .import(py, "samebits._torch_gpu", "stream")?
                .call1((place.to_string(),))?
                .extract()
        };
        Python::attach(|py| {
            current(py).map_err(|cause: PyErr| Error::new(ErrorKind::Device, cause))
        })
    }

    fn allocate(
        &self,
        place: Place,
        dtype: DType,
        shape: &Shape,
    ) -> samebits::Result<Box<dyn DeviceMemory>> {
        static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let empty = |py: Python| {
            let arguments =
                (PyTuple::new(py, shape.iter())?, torch_dtype(py, dtype)?, place.to_string());
            let made = EMPTY.import(py, "samebits._torch_gpu", "empty")?.call1(arguments)?;
            let (tensor, address) = made.extract()?;
            // The host can reach none of its bytes.
            PyResult::Ok(Output { tensor, address, bytes: 0 })
        };
        Ok(Box::new(Python::attach(|py| {
            empty(py).map_err(|cause| allocation_error(dtype, shape, &cause))
        })?))
    }
}

impl DeviceMemory for Output {
    fn address(&self) -> u64 {
        self.address as u64
    }
}
