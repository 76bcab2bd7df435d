//! Making tensors through PyTorch's stable C interface (2.15 and later), which is several times
//! quicker than calling `torch.empty`.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::null_mut;

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::input::PerAxis;

type Handle = *mut c_void;

/// The functions that `_torch_memory.c_functions` lists, in its order. Each returns 0 on success.
#[repr(C)]
pub struct Shim {
    dtype_code: unsafe extern "C" fn(dtype: *mut PyObject, code: *mut i32) -> i32,
    empty_strided: unsafe extern "C" fn(
        rank: i64,
        sizes: *const i64,
        strides: *const i64,
        dtype: i32,
        device: i32,
        device_index: i32,
        tensor: *mut Handle,
    ) -> i32,
    data: unsafe extern "C" fn(Handle, data: *mut *mut u8) -> i32,
    to_python: unsafe extern "C" fn(Handle, class: *mut PyObject, made: *mut *mut PyObject) -> i32,
    delete: unsafe extern "C" fn(Handle) -> i32,
}

impl Shim {
    /// The functions, if this PyTorch has them.
    pub fn get(py: Python) -> PyResult<Option<&'static Self>> {
        static SHIM: PyOnceLock<Option<Shim>> = PyOnceLock::new();
        let look_up = || {
            let found = py.import("samebits._torch_memory")?.call_method0("c_functions")?;
            let addresses: Option<[usize; 5]> = found.extract()?;
            // SAFETY: they are the addresses of functions of these types, which stay loaded.
            PyResult::Ok(addresses.map(|all| unsafe { transmute::<[usize; 5], Self>(all) }))
        };
        Ok(SHIM.get_or_try_init(py, look_up)?.as_ref())
    }

    /// A new row-major tensor on the CPU, and the address of its memory. No size may be zero.
    pub fn empty<'py>(
        &self,
        dtype: &Bound<'py, PyAny>,
        shape: &[usize],
    ) -> Option<(Bound<'py, PyAny>, usize)> {
        const CPU: i32 = 0;
        let sizes: PerAxis<i64> = shape.iter().map(|&size| size as i64).collect();
        let (mut strides, mut stride) = (sizes.clone(), 1);
        for slot in strides.iter_mut().rev() {
            (*slot, stride) = (stride, stride * *slot);
        }
        let (rank, sizes, strides) = (sizes.len() as i64, sizes.as_ptr(), strides.as_ptr());
        let (mut code, mut handle, mut data, mut made) = (0, null_mut(), null_mut(), null_mut());
        // SAFETY: the calls follow the functions' C declarations, with the interpreter lock held.
        // The handle is ours to delete, and `made` is a new reference that outlives it.
        unsafe {
            if (self.dtype_code)(dtype.as_ptr(), &raw mut code) != 0
                || (self.empty_strided)(rank, sizes, strides, code, CPU, -1, &raw mut handle) != 0
            {
                return None;
            }
            let is_made = (self.data)(handle, &raw mut data) == 0
                && (self.to_python)(handle, null_mut(), &raw mut made) == 0;
            (self.delete)(handle);
            is_made.then(|| (Bound::from_owned_ptr(dtype.py(), made), data.expose_provenance()))
        }
    }
}
