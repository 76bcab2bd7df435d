//! Running an op: the interpreter lock, the kind of the results, and errors.

use std::cell::{Cell, RefCell};
use std::fmt;

use pyo3::exceptions::{PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use samebits::{Allocator, Context, DType, Error, ErrorKind, Memory, Recycler, Shape, Tensor};

use crate::input::Input;
use crate::torch_threads::THREADS;
use crate::{ndarray, torch};

pub type Object<'py> = Bound<'py, PyAny>;

pub fn raise(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::DType => PyTypeError::new_err(error.to_string()),
        ErrorKind::Index => PyIndexError::new_err(error.to_string()),
        ErrorKind::Memory => PyMemoryError::new_err(error.to_string()),
        ErrorKind::Device => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Runs `work` on about so many elements, on PyTorch's threads or stream if `first` is its tensor.
///
/// Other Python threads run meanwhile, unless the work is so short that taking the lock back could
/// cost more. Any op on a GPU may have to wait for it.
pub fn compute<R: Send>(
    py: Python,
    first: &Input,
    elements: usize,
    work: impl FnOnce() -> samebits::Result<R> + Send,
) -> PyResult<R> {
    let (threads, is_on_gpu) = (THREADS.get().filter(|_| first.is_torch), first.is_on_gpu());
    let run = || match threads {
        _ if is_on_gpu => Context::current()?.with_runtime(&torch::gpu::Runtime).install(work),
        Some(threads) => Context::current()?.with_executor(threads).install(work),
        None => work(),
    };
    let outcome = if elements < 64 << 10 && !is_on_gpu { run() } else { py.detach(run) };
    let kept = KEPT.take();
    outcome.map_err(|error| {
        let kept = kept.filter(|(kind, _)| *kind == error.kind());
        kept.map_or_else(|| raise(error), |(_, cause)| cause)
    })
}

thread_local! {
    /// An exception that is to pass through an op unchanged, and the kind of error that carries it.
    static KEPT: Cell<Option<(ErrorKind, PyErr)>> = const { Cell::new(None) };
}

/// Calls a framework from within an op, in order to `act`.
pub fn calling_back<R>(
    act: fmt::Arguments,
    call: impl FnOnce(Python) -> PyResult<R>,
) -> samebits::Result<R> {
    Python::attach(|py| {
        call(py).map_err(|cause| {
            // PyTorch's allocators raise `RuntimeError`, or on a GPU a subclass that programs catch.
            let is_memory = cause.is_instance_of::<PyRuntimeError>(py)
                || cause.is_instance_of::<PyMemoryError>(py);
            let (kind, text) =
                (if is_memory { ErrorKind::Memory } else { ErrorKind::Value }, cause.to_string());
            let is_plain = cause.value(py).is_exact_instance_of::<PyRuntimeError>();
            KEPT.set((!is_plain).then_some((kind, cause)));
            Error::new(kind, format_args!("cannot {act}: {}", text.lines().next().unwrap_or("")))
        })
    })
}

/// Runs an op on about so many elements. Its results are PyTorch tensors if `first` is one, and
/// otherwise NumPy arrays.
pub fn call_many<'py, const N: usize>(
    py: Python<'py>,
    first: &Input,
    elements: usize,
    op: impl FnOnce() -> samebits::Result<[Tensor; N]> + Send,
) -> PyResult<[PyResult<Object<'py>>; N]> {
    let allocator: &'static dyn Allocator = match (DESCRIBING.get(), first.is_torch) {
        (true, _) => &Describer,
        (false, true) => &torch::Outputs,
        (false, false) => &Recycler,
    };
    let results =
        compute(py, first, elements, || Context::current()?.with_allocator(allocator).install(op))?;
    Ok(results.map(|result| {
        if first.is_torch { Ok(torch::export(py, result)) } else { ndarray::export(py, result) }
    }))
}

/// [`call_many`], for an op with one result.
pub fn call<'py>(
    py: Python<'py>,
    first: &Input,
    elements: usize,
    op: impl FnOnce() -> samebits::Result<Tensor> + Send,
) -> PyResult<Object<'py>> {
    let [result] = call_many(py, first, elements, || Ok([op()?]))?;
    result
}

thread_local! {
    static DESCRIBING: Cell<bool> = const { Cell::new(false) };
    static DESCRIBED: RefCell<Option<(DType, Shape)>> = const { RefCell::new(None) };
}

/// Notes the first output that an op asks for, and stops the op there.
struct Describer;

impl Allocator for Describer {
    fn allocate(&self, bytes: usize) -> samebits::Result<Box<dyn Memory>> {
        Recycler.allocate(bytes)
    }

    fn allocate_output(&self, dtype: DType, shape: &Shape) -> samebits::Result<Box<dyn Memory>> {
        DESCRIBED.set(Some((dtype, shape.clone())));
        Err(Error::new(ErrorKind::Memory, "the op is only being described"))
    }
}

/// The shape and NumPy dtype of the first result of `op(*arguments)`, which is checked but not run.
#[pyfunction]
pub fn describe<'py>(
    op: &Object<'py>,
    arguments: &Bound<'py, PyTuple>,
) -> PyResult<(Vec<usize>, Object<'py>)> {
    DESCRIBING.set(true);
    let outcome = op.call1(arguments);
    DESCRIBING.set(false);
    match DESCRIBED.take() {
        Some((dtype, shape)) => {
            Ok((shape.to_vec(), ndarray::descriptor(op.py(), dtype)?.clone().into_any()))
        }
        None => {
            Err(outcome.err().unwrap_or_else(|| PyRuntimeError::new_err("the op has no result")))
        }
    }
}
