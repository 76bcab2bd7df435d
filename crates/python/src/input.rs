//! Arguments: any array, read in place.

use std::fmt::Display;
use std::slice;

use dlpark::python::ImportedDlpack;
use numpy::PyUntypedArray;
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use samebits::{DType, Place, View};
use smallvec::SmallVec;

use crate::{dlpack, ndarray, torch};

/// One value per axis.
pub type PerAxis<T> = SmallVec<[T; 8]>;

/// Where a framework says that an array's elements are.
pub struct Strided {
    pub place: Place,
    /// The element whose coordinates are all zero.
    pub origin: *mut u8,
    pub dtype: DType,
    pub shape: PerAxis<usize>,
    /// In elements.
    pub strides: PerAxis<isize>,
}

impl Strided {
    /// # Safety
    ///
    /// The memory from the lowest element to the highest must stay allocated for `'a`.
    unsafe fn view<'a>(&self, place: Place) -> samebits::Result<View<'a>> {
        let (Self { origin, dtype, shape, strides, .. }, size) = (self, self.dtype.size());
        let (mut below, mut elements) = (0, 0);
        if !shape.contains(&0) {
            let reaches =
                shape.iter().zip(strides).map(|(&size, stride)| (size as isize - 1) * stride);
            below = reaches.clone().map(|reach| reach.min(0).unsigned_abs()).sum();
            elements = reaches.map(isize::unsigned_abs).sum::<usize>() + 1;
        }
        let (lowest, bytes) = (origin.wrapping_sub(below * size), elements * size);
        // SAFETY: these are the bytes from the lowest element to the highest.
        unsafe {
            match place {
                Place::Cpu if bytes == 0 => View::from_bytes(&[], *dtype, shape),
                Place::Cpu => View::strided(
                    slice::from_raw_parts(lowest, bytes),
                    *dtype,
                    shape,
                    strides,
                    below,
                ),
                _ => View::on_device((place, lowest as u64, bytes), *dtype, shape, strides, below),
            }
        }
    }
}

/// What a list of Python numbers should become, where NumPy's own choice would not do.
#[derive(Clone, Copy)]
pub enum Expect {
    Anything,
    /// Integers are taken as `float64`.
    Floats,
    /// An empty list is taken as `int64`.
    Integers,
}

/// What keeps an argument's memory allocated.
#[expect(dead_code, reason = "the fields are held for their destructors")]
enum Owner<'py> {
    Array(Bound<'py, PyAny>),
    Capsule(ImportedDlpack),
}

/// An argument that is an array.
pub struct Input<'py> {
    /// Valid while `owner` lives.
    view: View<'static>,
    _owner: Owner<'py>,
    pub is_torch: bool,
}

impl<'py> Input<'py> {
    /// Reads the argument `name` of `op`.
    pub fn new(op: &str, name: &str, object: &Bound<'py, PyAny>, expect: Expect) -> PyResult<Self> {
        static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = object.py();
        let argument = Argument { op, name };
        if let Ok(array) = object.cast_exact::<PyUntypedArray>()
            && let Some(strided) = ndarray::strided(argument, array)?
        {
            return Self::held(argument, &strided, Owner::Array(object.clone()), false);
        }
        if let Some(strided) = torch::ordinary(argument, object) {
            return Self::held(argument, &strided, Owner::Array(object.clone()), true);
        }
        let resolved = torch::resolved(object)?;
        if resolved.is_some()
            || !object.is_instance_of::<PyUntypedArray>()
                && object.hasattr(intern!(py, "__dlpack__"))?
        {
            if resolved.is_none() {
                dlpack::check_numeric(argument, object)?;
            }
            let exporter = resolved.as_ref().map_or(Ok(object.clone()), torch::exporter);
            let (capsule, strided) = dlpack::import(argument, object, exporter)?;
            if resolved.is_none() && strided.place != Place::Cpu {
                let place = strided.place;
                return Err(argument
                    .bad_value(format_args!("is on {place}; expected cpu, or a PyTorch tensor")));
            }
            return Self::held(argument, &strided, Owner::Capsule(capsule), resolved.is_some());
        }
        let expect = ["anything", "floats", "integers"][expect as usize];
        let plain = AS_ARRAY
            .import(py, "samebits._arrays", "as_array")?
            .call1((object, op, name, expect))?;
        Self::new(op, name, plain.cast_exact::<PyUntypedArray>()?, Expect::Anything)
    }

    /// [`Self::new`], for an argument that may be `None`.
    pub fn optional(
        op: &str,
        name: &str,
        object: &Bound<'py, PyAny>,
        expect: Expect,
    ) -> PyResult<Option<Self>> {
        (!object.is_none()).then(|| Self::new(op, name, object, expect)).transpose()
    }

    fn held(
        argument: Argument,
        strided: &Strided,
        owner: Owner<'py>,
        is_torch: bool,
    ) -> PyResult<Self> {
        let place = if is_torch { torch::gpu::acting_place(strided.place) } else { strided.place };
        // SAFETY: the owner keeps the memory, and the view is lent only for as long as `self`.
        let view = unsafe { strided.view(place) };
        let view = view.map_err(|cause| argument.unreadable(cause))?;
        Ok(Self { view, _owner: owner, is_torch })
    }

    pub fn view(&self) -> View<'_> {
        self.view.clone()
    }

    pub fn is_on_gpu(&self) -> bool {
        self.view.place() != Place::Cpu
    }

    pub fn elements(&self) -> usize {
        self.view.shape().elements()
    }
}

/// Which argument of which op, for errors.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    op: &'a str,
    name: &'a str,
}

impl Argument<'_> {
    pub fn bad_dtype(self, dtype: impl Display) -> PyErr {
        let Self { op, name } = self;
        PyTypeError::new_err(format!(
            "{op}: {name} has dtype {dtype}; expected bool, or a standard integer, float or complex dtype"
        ))
    }

    pub fn unavailable(self, cause: samebits::Error) -> PyErr {
        PyRuntimeError::new_err(format!("{}: {} is on a GPU, but {cause}", self.op, self.name))
    }

    pub fn unreadable(self, cause: impl Display) -> PyErr {
        self.bad_value(format_args!("cannot be read in place: {cause}"))
    }

    pub fn bad_value(self, complaint: impl Display) -> PyErr {
        PyValueError::new_err(format!("{}: {} {complaint}", self.op, self.name))
    }
}

/// The argument `name` of `op`, which must not be negative.
pub fn size(op: &str, name: &str, value: i64) -> PyResult<usize> {
    value.try_into().map_err(|_| {
        Argument { op, name }.bad_value(format_args!("is {value}; expected no negative number"))
    })
}
