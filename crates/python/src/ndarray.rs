//! NumPy arrays, in and out.

use std::ptr;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, npy_intp};
use numpy::{
    PY_ARRAY_API, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use samebits::{DType, Tensor};

use crate::input::{Argument, PerAxis, Strided};

/// The name of a dtype in NumPy or `ml_dtypes`, and in PyTorch.
pub fn name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "bool",
        DType::U8 => "uint8",
        DType::U16 => "uint16",
        DType::U32 => "uint32",
        DType::U64 => "uint64",
        DType::I8 => "int8",
        DType::I16 => "int16",
        DType::I32 => "int32",
        DType::I64 => "int64",
        DType::F8E4M3 => "float8_e4m3fn",
        DType::F8E5M2 => "float8_e5m2",
        DType::F16 => "float16",
        DType::BF16 => "bfloat16",
        DType::F32 => "float32",
        DType::F64 => "float64",
        DType::C64 => "complex64",
        DType::C128 => "complex128",
    }
}

const FROM_ML_DTYPES: [DType; 3] = [DType::BF16, DType::F8E4M3, DType::F8E5M2];

/// NumPy's object for a dtype.
pub fn descriptor(py: Python<'_>, dtype: DType) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static KNOWN: [PyOnceLock<Py<PyArrayDescr>>; DType::ALL.len() + 1] =
        [const { PyOnceLock::new() }; _];
    let look_up = || {
        if FROM_ML_DTYPES.contains(&dtype) {
            // Importing it teaches NumPy the names.
            py.import("ml_dtypes")?;
        }
        PyArrayDescr::new(py, name(dtype)).map(Bound::unbind)
    };
    Ok(KNOWN[dtype as usize].get_or_try_init(py, look_up)?.bind(py))
}

fn dtype_of(descriptor: &Bound<PyArrayDescr>) -> PyResult<Option<DType>> {
    /// NumPy numbers the dtypes of other packages from here.
    const USER_DEFINED: i32 = 256;
    if descriptor.num() >= USER_DEFINED {
        let found = descriptor.typeobj().name()?;
        return Ok(FROM_ML_DTYPES.into_iter().find(|&dtype| found == name(dtype)));
    }
    let family: &[DType] = match descriptor.kind() {
        b'f' => &[DType::F32, DType::F64, DType::F16],
        b'i' => &[DType::I64, DType::I32, DType::I16, DType::I8],
        b'u' => &[DType::U8, DType::U16, DType::U32, DType::U64],
        b'c' => &[DType::C64, DType::C128],
        b'b' => &[DType::Bool],
        _ => &[],
    };
    Ok(family.iter().copied().find(|dtype| dtype.size() == descriptor.itemsize()))
}

/// Where an array's elements are, unless they are byte-swapped or lie at odd distances.
pub fn strided(argument: Argument, array: &Bound<PyUntypedArray>) -> PyResult<Option<Strided>> {
    let descriptor = array.dtype();
    let dtype = dtype_of(&descriptor)?.ok_or_else(|| argument.bad_dtype(&descriptor))?;
    let size = dtype.size() as isize;
    let uneven = |(&length, stride): (&usize, &isize)| length > 1 && stride & (size - 1) != 0;
    let is_odd = !array.is_empty() && array.shape().iter().zip(array.strides()).any(uneven);
    Ok((!is_odd && descriptor.is_native_byteorder() != Some(false)).then(|| Strided {
        place: samebits::Place::Cpu,
        // SAFETY: the pointer is to a live array object.
        origin: unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data }.cast(),
        dtype,
        shape: PerAxis::from_slice(array.shape()),
        strides: array.strides().iter().map(|stride| stride >> size.trailing_zeros()).collect(),
    }))
}

/// The memory of a NumPy array that samebits returned.
#[pyclass(frozen, module = "samebits._core")]
struct Buffer(#[expect(dead_code, reason = "held for its destructor")] Tensor);

/// An array that takes over the tensor's memory; or, as NumPy has it, a scalar if there are no axes.
pub fn export(py: Python<'_>, mut tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    let mut shape: PerAxis<npy_intp> =
        tensor.shape().iter().map(|&size| size as npy_intp).collect();
    let (descriptor, data) = (
        descriptor(py, tensor.dtype())?.clone(),
        tensor.as_bytes_mut().map_err(crate::call::raise)?.as_mut_ptr(),
    );
    let buffer = Bound::new(py, Buffer(tensor))?;
    // SAFETY: `data` holds this dtype and shape in row-major order, does not move with the tensor,
    // and lives as long as the array's base. Each call is given the references that it steals.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            descriptor.into_dtype_ptr(),
            shape.len() as i32,
            shape.as_mut_ptr(),
            ptr::null_mut(),
            data.cast(),
            NPY_ARRAY_WRITEABLE,
            ptr::null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        if PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), buffer.into_ptr()) != 0 {
            return Err(PyErr::fetch(py));
        }
        Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Return(py, array.into_ptr().cast()))
    }
}
