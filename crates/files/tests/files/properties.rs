//! Seeded properties: round trips, and damage anywhere.

use std::fs;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use samebits::{DType, Rule, View};

use crate::{EXTENSIONS, fixture, read_all, written};

/// The dtype, shape and bytes of a tensor.
type Parts = (DType, Vec<usize>, Vec<u8>);

fn tensor(extension: &str) -> impl Strategy<Value = Parts> + use<> {
    let lacking: &[_] = match extension {
        "safetensors" => &[DType::C128],
        _ => &[DType::BF16, DType::F8E4M3, DType::F8E5M2],
    };
    let dtypes: Vec<_> = DType::ALL.into_iter().filter(|dtype| !lacking.contains(dtype)).collect();
    (select(dtypes), vec(0..5usize, 0..5)).prop_flat_map(|(dtype, shape)| {
        let bytes = shape.iter().product::<usize>() * dtype.size();
        (Just(dtype), Just(shape), vec(any::<u8>(), bytes))
    })
}

/// An extension, and named tensors that its format holds.
fn contents() -> impl Strategy<Value = (&'static str, Vec<(String, Parts)>)> {
    select(&EXTENSIONS[..]).prop_flat_map(|extension| {
        let name = vec(select(&["a", ".npy", "/", ":", "\"", "\\", "\n", "é", "重"][..]), 0..4);
        let count = if extension == "npy" { 1..2 } else { 0..4 };
        let tensors = btree_map(name.prop_map(|parts| parts.concat()), tensor(extension), count);
        (Just(extension), tensors.prop_map(Vec::from_iter).prop_shuffle())
    })
}

/// One file of each kind, all of whose tensors can be read.
fn samples() -> Vec<Vec<u8>> {
    let tensors = [("a", View::from(&[1u8, 2, 3])), ("b", View::scalar(&0.5f64))];
    let ours = ["npz", "safetensors"].map(|extension| written(extension, &tensors).unwrap());
    let theirs = ["plain.npy", "deflated.npz"].map(|name| fs::read(fixture(name)).unwrap());
    [ours, theirs].concat()
}

/// Reads damaged bytes, which may or may not succeed, and touches all that they claim to hold.
fn assert_survives(bytes: &[u8]) {
    match read_all(bytes) {
        Ok(tensors) => tensors.iter().for_each(|(_, array)| _ = array.view().to_tensor().unwrap()),
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    }
}

#[test]
fn a_file_cut_at_any_byte_is_refused() {
    for bytes in samples() {
        read_all(&bytes).unwrap();
        for length in 0..bytes.len() {
            assert!(read_all(&bytes[..length]).is_err(), "{length} of {} bytes", bytes.len());
        }
    }
}

#[test]
fn a_file_with_any_one_byte_changed_never_panics() {
    for bytes in samples() {
        for at in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[at] = !damaged[at];
            assert_survives(&damaged);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn names_order_and_bits_survive_a_round_trip_from_any_strides(
        (extension, tensors) in contents(),
        transposed: bool,
    ) {
        let views: Vec<_> = tensors.iter().map(|(name, (dtype, shape, bytes))| {
            let mut axes: Vec<_> = (0..shape.len()).collect();
            if transposed {
                axes.reverse();
            }
            (name.as_str(), View::from_bytes(bytes, *dtype, shape).unwrap().permute(&axes).unwrap())
        }).collect();
        let found = read_all(&written(extension, &views).unwrap()).unwrap();
        prop_assert_eq!(found.len(), views.len());
        for ((found_name, array), (name, view)) in found.iter().zip(&views) {
            prop_assert_eq!(found_name, if extension == "npy" { "given" } else { name });
            prop_assert!(samebits::compare(array, view, Rule::Bytes).unwrap().ok);
        }
    }

    #[test]
    fn a_file_with_several_runs_of_bytes_changed_never_panics(
        mut bytes in select(samples()),
        changes in vec((any::<Index>(), select(&b"\x00\x7f\xff09([{,'\""[..]), 1..9usize), 1..4),
    ) {
        for (start, byte, length) in changes {
            let start = start.index(bytes.len());
            bytes[start..].iter_mut().take(length).for_each(|old| *old = byte);
        }
        assert_survives(&bytes);
    }
}
