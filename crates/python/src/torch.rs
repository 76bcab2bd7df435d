//! What is particular to PyTorch. It is never imported from here: a tensor shows that it is loaded.

pub mod gpu;
mod shim;

use std::slice;

use dlpark::python::consumer::exchange::ExchangeApi;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};
use samebits::{Allocator, DType, Kind, Memory, Recycler, Shape, Tensor};

use self::shim::Shim;
use crate::call::calling_back;
use crate::input::{Argument, Strided};
use crate::{dlpack, ndarray};

/// `torch.Tensor` and `torch.nn.Parameter`, once a tensor has been seen. Other subclasses may not
/// hold their own elements.
static PLAIN: PyOnceLock<[Py<PyType>; 2]> = PyOnceLock::new();

/// Where the elements are, if the object is an ordinary tensor. This is a short cut past
/// [`resolved`] and [`dlpack::import`], which take the other tensors and explain any refusal.
pub fn ordinary(argument: Argument, object: &Bound<PyAny>) -> Option<Strided> {
    let (py, class) = (object.py(), object.get_type_ptr().cast());
    PLAIN.get(py)?.iter().find(|plain| plain.as_ptr() == class)?;
    let exchange = ExchangeApi::from_object(object.as_borrowed()).ok()??;
    let strided = dlpack::peek(argument, object, &exchange)?;
    let is_negated = object.call_method0(intern!(py, "is_neg")).ok()?.is_truthy().ok()?;
    (!is_negated && strided.dtype.kind() != Kind::Complex).then_some(strided)
}

/// The object, if it is a PyTorch tensor, in a form that DLPack describes truly.
pub fn resolved<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = object.py();
    let Some(torch) = MODULES.import(py, "sys", "modules")?.get_item(intern!(py, "torch"))? else {
        return Ok(None);
    };
    match torch.getattr_opt(intern!(py, "Tensor"))? {
        Some(class) if object.is_instance(&class)? => {}
        _ => return Ok(None),
    }
    PLAIN.get_or_try_init(py, || {
        let class =
            |module, name| PyResult::Ok(py.import(module)?.getattr(name)?.cast_into()?.unbind());
        PyResult::Ok([class("torch", "Tensor")?, class("torch.nn", "Parameter")?])
    })?;
    // DLPack cannot say that a tensor is lazily negated or conjugated. A parameter is detached for
    // older versions, which refuse to export one.
    let mut tensor = object.clone();
    if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()? {
        tensor = tensor.call_method0(intern!(py, "detach"))?;
    }
    for (test, resolve) in
        [(intern!(py, "is_neg"), "resolve_neg"), (intern!(py, "is_conj"), "resolve_conj")]
    {
        if tensor.call_method0(test)?.is_truthy()? {
            tensor = tensor.call_method0(resolve)?;
        }
    }
    Ok(Some(tensor))
}

/// What to import a [`resolved`] tensor from. On a GPU, its `__dlpack__` would insist on the current
/// device, and make another stream wait.
pub fn exporter<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static TO_DLPACK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = tensor.py();
    match gpu::is_simulating() || tensor.getattr(intern!(py, "is_cuda"))?.is_truthy()? {
        true => TO_DLPACK.import(py, "torch.utils.dlpack", "to_dlpack")?.call1((tensor,)),
        false => Ok(tensor.clone()),
    }
}

/// Has PyTorch allocate outputs. Unlike tensors made from DLPack, those can be resized, and
/// PyTorch's profiler sees them.
pub struct Outputs;

struct Output {
    tensor: Py<PyAny>,
    /// The address of the tensor's memory, which nothing else can reach until it is exported.
    address: usize,
    bytes: usize,
}

impl Allocator for Outputs {
    fn allocate(&self, bytes: usize) -> samebits::Result<Box<dyn Memory>> {
        Recycler.allocate(bytes)
    }

    fn allocate_output(&self, dtype: DType, shape: &Shape) -> samebits::Result<Box<dyn Memory>> {
        let mut output =
            calling_back(format_args!("allocate {dtype}{shape}"), |py| empty(py, dtype, shape))?;
        samebits::advise_huge_pages(output.bytes_mut());
        Ok(Box::new(output))
    }
}

fn torch_dtype(py: Python<'_>, dtype: DType) -> PyResult<&Bound<'_, PyAny>> {
    static DTYPES: [PyOnceLock<Py<PyAny>>; DType::ALL.len() + 1] = [const { PyOnceLock::new() }; _];
    DTYPES[dtype as usize].import(py, "torch", ndarray::name(dtype))
}

fn empty(py: Python, dtype: DType, shape: &Shape) -> PyResult<Output> {
    /// Below this many bytes the C library reuses memory by itself.
    const REUSED_FROM: usize = 32 << 20;
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static REUSING: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let bytes = shape.elements().saturating_mul(dtype.size());
    let dtype = torch_dtype(py, dtype)?;
    let shim = Shim::get(py)?.filter(|_| (1..REUSED_FROM).contains(&bytes));
    if let Some((tensor, address)) = shim.and_then(|shim| shim.empty(dtype, shape)) {
        return Ok(Output { tensor: tensor.unbind(), address, bytes });
    }
    let empty = match bytes < REUSED_FROM {
        true => EMPTY.import(py, "samebits._torch_memory", "fresh")?,
        false => REUSING.import(py, "samebits._torch_memory", "empty")?,
    };
    let tensor = empty.call1((PyTuple::new(py, shape.iter())?, dtype))?;
    let address: usize = tensor.call_method0(intern!(py, "data_ptr"))?.extract()?;
    // A fake tensor has no memory, which the library then reports.
    let bytes = if address == 0 { 0 } else { bytes };
    Ok(Output { tensor: tensor.unbind(), address: address.max(1), bytes })
}

impl Memory for Output {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the tensor owns this many bytes at this address.
        unsafe { slice::from_raw_parts(self.address as *const u8, self.bytes) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`, and nothing else holds the tensor.
        unsafe { slice::from_raw_parts_mut(self.address as *mut u8, self.bytes) }
    }
}

/// The PyTorch tensor behind a result that [`Outputs`] or [`gpu::Runtime`] allocated.
pub fn export(py: Python<'_>, result: Tensor) -> Bound<'_, PyAny> {
    let memory = result.into_memory();
    memory.downcast::<Output>().expect("results come from `allocate_output`").tensor.into_bound(py)
}
