//! Arrays of any framework that speaks DLPack.

use std::fmt::Display;

use dlpark::TensorRef;
use dlpark::ffi::{DLDataType, DLDataTypeCode as Code, DLDeviceType};
use dlpark::python::consumer::exchange::ExchangeApi;
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::prelude::*;
use samebits::{DType, Place};

use crate::input::{Argument, Strided};

fn dtype_of(found: DLDataType) -> Option<DType> {
    let family: &[DType] = match found.code {
        Code::FLOAT => &[DType::F32, DType::F64, DType::F16],
        Code::INT => &[DType::I64, DType::I32, DType::I16, DType::I8],
        Code::UINT => &[DType::U8, DType::U16, DType::U32, DType::U64],
        Code::COMPLEX => &[DType::C64, DType::C128],
        Code::BFLOAT => &[DType::BF16],
        Code::BOOL => &[DType::Bool],
        Code::FLOAT8_E4M3FN => &[DType::F8E4M3],
        Code::FLOAT8_E5M2 => &[DType::F8E5M2],
        _ => &[],
    };
    family
        .iter()
        .copied()
        .find(|dtype| found.lanes == 1 && 8 * dtype.size() == usize::from(found.bits))
}

/// Refuses TensorFlow's strings and resources, whose export aborts the process.
pub fn check_numeric(argument: Argument, object: &Bound<PyAny>) -> PyResult<()> {
    let Some(dtype) = object.getattr_opt("dtype")? else { return Ok(()) };
    for test in ["is_numeric", "is_bool"] {
        if dtype.getattr_opt(test)?.map_or(Ok(true), |answer| answer.is_truthy())? {
            return Ok(());
        }
    }
    Err(argument.bad_dtype(dtype))
}

/// Where an array's elements are, and what keeps them there. `exporter` is the array or its capsule.
pub fn import(
    argument: Argument,
    object: &Bound<PyAny>,
    exporter: PyResult<Bound<PyAny>>,
) -> PyResult<(ImportedDlpack, Strided)> {
    let py = object.py();
    let imported = exporter.and_then(|exporter| from_dlpack(exporter.as_borrowed(), None, None));
    let imported = imported.map_err(|cause| {
        let reason = cause.value(py).to_string();
        let error = argument.unreadable(reason.lines().next().unwrap_or(""));
        error.set_cause(py, Some(cause));
        error
    })?;
    let tensor = imported.validate().map_err(|cause| invalid(argument, cause))?;
    let strided = strided(argument, object, &tensor)?;
    Ok((imported, strided))
}

/// Where the elements are of an array that keeps them there itself, if [`import`] would take it.
pub fn peek(argument: Argument, object: &Bound<PyAny>, exchange: &ExchangeApi) -> Option<Strided> {
    let found = exchange.with_tensor_view_no_sync(object.as_borrowed(), |tensor, _| {
        // SAFETY: the framework keeps the description valid during this call.
        strided(argument, object, &unsafe { TensorRef::from_raw(tensor) }.ok()?).ok()
    });
    found.ok()?
}

fn invalid(argument: Argument, cause: impl Display) -> PyErr {
    argument.bad_value(format_args!("is not a valid DLPack tensor: {cause}"))
}

fn strided(argument: Argument, object: &Bound<PyAny>, tensor: &TensorRef) -> PyResult<Strided> {
    let attribute =
        |name| object.getattr(name).map_or_else(|_| "unknown".into(), |value| value.to_string());
    let on_gpu = |vendor| {
        let place = format!("{vendor}:{}", tensor.device().device_id).parse();
        place.map_err(|cause| argument.unavailable(cause))
    };
    let place = match tensor.device().device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST | DLDeviceType::ROCMHOST => Place::Cpu,
        DLDeviceType::CUDA => on_gpu("cuda")?,
        DLDeviceType::ROCM => on_gpu("hip")?,
        _ => {
            let found = attribute("device");
            return Err(
                argument.bad_value(format_args!("is on {found}; expected cpu, cuda or hip"))
            );
        }
    };
    if tensor.data_ptr().is_null() && tensor.num_elements() > 0 {
        return Err(argument.bad_value("has no memory; expected a tensor that holds its elements"));
    }
    Ok(Strided {
        place,
        origin: tensor
            .data_ptr()
            .cast::<u8>()
            .cast_mut()
            .wrapping_add(tensor.byte_offset() as usize),
        dtype: dtype_of(tensor.dtype()).ok_or_else(|| argument.bad_dtype(attribute("dtype")))?,
        shape: tensor.shape().iter().map(|&size| size as usize).collect(),
        strides: tensor
            .strides_or_compact()
            .map_err(|cause| invalid(argument, cause))?
            .iter()
            .map(|&stride| stride as isize)
            .collect(),
    })
}
