//! Files that NumPy and the safetensors library wrote, and files that they read.

use std::fs;

use safetensors::SafeTensors;
use samebits::{DType, Value, View};
use samebits_files::{Array, TensorFile};

use crate::{assert_refused, fixture, written};

/// Checks that `array` is `arange(24).reshape(2, 3, 4)` in `dtype`.
#[track_caller]
fn assert_grid(array: &Array, dtype: DType) {
    let view = array.view();
    assert_eq!((view.dtype(), &**view.shape()), (dtype, &[2, 3, 4][..]));
    for at in 0..24 {
        let found = view.get(&[at / 12, at / 4 % 3, at % 4]).unwrap();
        let expected = if dtype == DType::Bool { at.min(1) } else { at };
        assert_eq!(found.real(), expected as f64, "{dtype} at {at}");
    }
}

#[test]
fn byte_order_and_memory_order_do_not_change_the_elements() {
    let file = TensorFile::open(fixture("stored.npz")).unwrap();
    for name in ["plain", "fortran", "big_endian"] {
        assert_grid(&file.read(name).unwrap(), DType::F32);
    }
    assert_eq!(file.read("fortran").unwrap().view().strides(), [1, 2, 6]);
}

#[test]
fn every_numpy_dtype_inflates_from_big_endian_fortran_order() {
    use DType::*;
    let file = TensorFile::open(fixture("deflated.npz")).unwrap();
    let dtypes = [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64, C64, C128];
    assert_eq!(file.names().len(), dtypes.len());
    for (name, dtype) in file.names().zip(dtypes) {
        assert_grid(&file.read(name).unwrap(), dtype);
    }
}

#[test]
fn the_narrow_floats_of_pytorch_keep_their_values() {
    let file = TensorFile::open(fixture("torch.safetensors")).unwrap();
    for (name, dtype) in [
        ("torch.bfloat16", DType::BF16),
        ("torch.float8_e4m3fn", DType::F8E4M3),
        ("torch.float8_e5m2", DType::F8E5M2),
    ] {
        let array = file.read(name).unwrap();
        assert_eq!(array.view().dtype(), dtype);
        let values = [0, 1, 2].map(|at| array.view().get(&[at]).unwrap());
        assert_eq!(values, [0.5, 1.0, 4.0].map(Value::Float));
    }
}

#[test]
fn an_unsupported_dtype_fails_only_when_it_is_read() {
    let file = TensorFile::open(fixture("stored.npz")).unwrap();
    assert_refused(file.read("objects"), "tensor \"objects\": the dtype is \"|O\" (pickled");
    assert_refused(file.read("structured"), "the dtype is structured");
    assert_refused(file.read("text"), "\"<U1\" (text)");
    assert_refused(file.read("void"), ".safetensors keeps them");
    let file = TensorFile::open(fixture("torch.safetensors")).unwrap();
    assert_refused(file.read("torch.float8_e8m0fnu"), "\"F8_E8M0\"; expected one of: BOOL");
}

#[test]
fn a_missing_or_ambiguous_name_lists_what_there_is() {
    let file = TensorFile::open(fixture("stored.npz")).unwrap();
    assert_refused(file.read("plane"), "no tensor is named \"plane\"; the file has \"plain\", ");
    assert_refused(file.read_only_tensor(), "and 1 more");
}

#[test]
fn a_npy_file_is_rewritten_as_numpy_wrote_it() {
    let file = TensorFile::open(fixture("plain.npy")).unwrap();
    let array = file.read("plain").unwrap();
    assert_grid(&array, DType::F32);
    let ours = written("npy", &[("x", array.view())]).unwrap();
    assert_eq!(ours, fs::read(fixture("plain.npy")).unwrap());
}

#[test]
fn the_safetensors_library_reads_every_dtype_that_is_written_aligned() {
    let bytes: Vec<u8> = (0..24).collect();
    let view = |dtype: DType| View::from_bytes(&bytes[..3 * dtype.size()], dtype, &[3]).unwrap();
    let dtypes = DType::ALL.into_iter().filter(|&dtype| dtype != DType::C128);
    let tensors: Vec<_> = dtypes.map(|dtype| (dtype.name(), view(dtype))).collect();
    let file = written("safetensors", &tensors).unwrap();
    let theirs = SafeTensors::deserialize(&file).unwrap();
    for (name, view) in tensors {
        let found = theirs.tensor(name).unwrap();
        assert_eq!(found.dtype().to_string().replace('_', "").to_lowercase(), name);
        assert_eq!((found.shape(), Some(found.data())), (&[3][..], view.contiguous_bytes()));
        assert_eq!((found.data().as_ptr().addr() - file.as_ptr().addr()) % view.dtype().size(), 0);
    }
}
