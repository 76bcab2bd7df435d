//! PyTorch's streams and allocator, for ops on its GPU tensors.

use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use samebits::{DType, DeviceMemory, DeviceRuntime, Place, Shape};

use super::{Output, torch_dtype};
use crate::call::calling_back;

/// For the whole process, since autograd may run a backward pass on another thread.
static IS_SIMULATING: AtomicBool = AtomicBool::new(false);

/// Sets whether tensors on the CPU count as being in the simulator, and returns whether they did.
#[pyfunction]
pub fn set_simulating(is_on: bool) -> bool {
    IS_SIMULATING.swap(is_on, Ordering::Relaxed)
}

pub fn is_simulating() -> bool {
    IS_SIMULATING.load(Ordering::Relaxed)
}

/// Where ops run on a tensor whose memory is in `place`.
pub fn acting_place(place: Place) -> Place {
    if place == Place::Cpu && is_simulating() { Place::Sim } else { place }
}

/// It calls only functions of C, which `torch.compile` leaves alone.
pub struct Runtime;

// SAFETY: the stream is the thread's current one for the device, which is also the one that
// PyTorch's allocator ties a new tensor to. It gives such memory again only to work on that stream.
// Inputs that another stream made are the caller's to order, as they are for PyTorch's own ops.
unsafe impl DeviceRuntime for Runtime {
    fn stream(&self, place: Place) -> samebits::Result<usize> {
        static STREAM: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let Some(number) = place.number() else { return Ok(0) };
        calling_back(format_args!("find the current stream of {place}"), |py| {
            STREAM.import(py, "torch._C", "_cuda_getCurrentRawStream")?.call1((number,))?.extract()
        })
    }

    fn allocate(
        &self,
        place: Place,
        dtype: DType,
        shape: &Shape,
    ) -> samebits::Result<Box<dyn DeviceMemory>> {
        static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        // PyTorch calls AMD's GPUs "cuda" too. The simulator's memory is the host's.
        let device = place.number().map_or("cpu".to_owned(), |number| format!("cuda:{number}"));
        calling_back(format_args!("allocate {dtype}{shape}"), |py| {
            let (sizes, options) = (PyTuple::new(py, shape.iter())?, PyDict::new(py));
            options.set_item(intern!(py, "dtype"), torch_dtype(py, dtype)?)?;
            options.set_item(intern!(py, "device"), device)?;
            let tensor = EMPTY.import(py, "torch", "empty")?.call((sizes,), Some(&options))?;
            let address = tensor.call_method0(intern!(py, "data_ptr"))?.extract()?;
            // The host can reach none of its bytes.
            Ok(Box::new(Output { tensor: tensor.unbind(), address, bytes: 0 }) as _)
        })
    }
}

impl DeviceMemory for Output {
    fn address(&self) -> u64 {
        self.address as u64
    }
}
