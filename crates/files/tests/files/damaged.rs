//! Files that are truncated, that lie, or that are something else.

use std::io::{Cursor, Write};

use samebits_files::TensorFile;
use zip::CompressionMethod::{self, Deflated, Stored};
use zip::write::SimpleFileOptions;

use crate::{assert_refused, read_all};

fn npy_with(header: &str, data: usize) -> Vec<u8> {
    let length = (header.len() as u32).to_le_bytes();
    [&b"\x93NUMPY\x02\x00"[..], &length, header.as_bytes(), &vec![0; data]].concat()
}

fn npy(shape: &str, data: usize) -> Vec<u8> {
    npy_with(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"), data)
}

fn zipped(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name, SimpleFileOptions::DEFAULT.compression_method(method)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The offsets of fields in an entry of a zip directory.
const FLAGS: usize = 8;
const METHOD: usize = 10;
const CRC: usize = 16;
const STORED_SIZE: usize = 20;
const SIZE: usize = 24;
const START: usize = 42;
const NAME: usize = 46;

/// The archive with one field of its last directory entry overwritten.
fn stating(mut archive: Vec<u8>, field: usize, value: &[u8]) -> Vec<u8> {
    let entry = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    archive[entry + field..][..value.len()].copy_from_slice(value);
    archive
}

fn safetensors(header: &str, data: usize) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; data]].concat()
}

fn entry(name: &str, shape: &str, offsets: &str) -> String {
    format!(r#""{name}":{{"dtype":"F32","shape":{shape},"data_offsets":{offsets}}}"#)
}

#[track_caller]
fn refuses(bytes: &[u8], words: &str) {
    assert_refused(read_all(bytes), words);
}

#[test]
fn things_that_are_not_tensor_files_are_named_for_what_they_are() {
    refuses(b"", "the file is empty");
    refuses(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull");
    refuses(b"<html>\n\x1b", "starts with \"<html>\\n\\x1b\"; expected the content of .npy or");
    refuses(&zipped(Stored, &[("notes.txt", b".")]), "\"notes.txt\"; expected .npy");
    let pickle = zipped(Stored, &[("model/version", b"3"), ("model/data.pkl", b".")]);
    refuses(&pickle, "a PyTorch pickle, which is never run; save the tensors as safetensors");
    let folder = tempfile::tempdir().unwrap();
    assert_refused(TensorFile::open(folder.path()), "is a directory");
    assert_refused(TensorFile::open(folder.path().join("absent.npy")), "os error 2");
}

#[test]
fn a_npy_shape_must_match_the_data() {
    read_all(&npy("(2, 3)", 24)).unwrap();
    refuses(&npy("(2, 3)", 23), "cut short: expected 24 bytes for f32 of shape [2, 3]");
    refuses(&npy("(2, 3)", 25), "too long");
    refuses(&npy("(4611686018427387904,)", 0), "expected 18446744073709551616 bytes");
    refuses(&npy("(4294967296, 4294967296)", 0), "has more than");
    refuses(&npy("(99999999999999999999999,)", 0), "expected a size from 0");
    refuses(&npy("(-1,)", 0), "has \"-1,)}\"; expected a size");
    refuses(&npy(&format!("({})", "1,".repeat(65)), 4), "65 axes");
}

#[test]
fn a_npy_header_must_be_whole_and_flat() {
    refuses(b"\x93NUMPY\x01\x00\xff\xff{", "header is cut short: expected 65535 bytes");
    refuses(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "claims 4294967295 bytes");
    refuses(b"\x93NUMPY\x09\x00\x00\x00", "version is 9.0");
    refuses(&npy(&"(".repeat(500_000), 0), "expected a size");
    refuses(&npy_with(&format!("{{'descr': {}", "[(".repeat(250_000)), 0), "structured");
    refuses(&npy_with("{'descr': '<f4', 'shape': ()}", 4), "lacks a key");
    refuses(&npy("(), 'shape': ()", 4), "shape twice");
    refuses(&npy(&format!("(), '\n{}': 1", "k".repeat(9000)), 4), "has the key \"\\nkkk");
    refuses(&npy("()} 1", 4), "expected its end");
}

#[test]
fn a_npz_member_must_match_its_directory_entry() {
    for method in [Stored, Deflated] {
        let archive = || zipped(method, &[("x.npy", &npy("(64,)", 256))]);
        read_all(&archive()).unwrap();
        refuses(&stating(archive(), CRC, &[1; 4]), "damaged: its CRC is");
        refuses(&stating(archive(), STORED_SIZE, &[0xf0; 4]), "member \"x.npy\" is cut short");
        refuses(&stating(archive(), SIZE, &[0xf0; 4]), "expected");
        refuses(&stating(archive(), FLAGS, &[1]), "encrypted");
        refuses(&stating(archive(), METHOD, &[12]), "expected none or deflate");
        refuses(&archive()[..60], "zip archive is cut short");
    }
}

#[test]
fn inflating_stops_at_the_stated_size_and_does_not_trust_it() {
    let stated = |member: Vec<u8>, size: usize| {
        stating(zipped(Deflated, &[("x.npy", &member)]), SIZE, &(size as u32).to_le_bytes())
    };
    refuses(&stated(npy("(4,)", 4 << 20), npy("(4,)", 16).len()), "holds more than the");
    let boast = npy("(1000000000,)", 0);
    refuses(&stated(boast.clone(), boast.len() + 4_000_000_000), "the member is cut short");
}

#[test]
fn npz_members_must_have_their_own_names_and_bytes() {
    let member = npy("()", 4);
    let pair = |second| zipped(Deflated, &[("a.npy", &member), (second, &member)]);
    refuses(&stating(pair("b.npy"), NAME, b"a"), "two members have one name");
    refuses(&pair("a"), "two tensors are named \"a\"");
    refuses(&stating(pair("b.npy"), START, &[0; 4]), "overlap");
}

#[test]
fn a_npz_directory_may_not_hide_or_rename_members() {
    let member = npy("()", 4);
    let archive = || zipped(Stored, &[("a.npy", &member), ("b.npy", &member)]);
    // The 22 bytes of the end record hold two counts from byte 8, then the directory's size.
    let ending = |field: usize, value: &[u8]| {
        let mut archive = archive();
        let at = archive.len() - 22 + field;
        archive[at..][..value.len()].copy_from_slice(value);
        archive
    };
    assert_eq!(read_all(&ending(8, &[2, 0, 2, 0])).unwrap().len(), 2);
    refuses(&ending(8, &[1, 0, 1, 0]), "count of entries is 1; expected entries that fill");
    refuses(&ending(8, &[0; 4]), "count of entries is 0");
    refuses(&ending(12, &[51]), "zip archive is cut short or damaged");
    refuses(&stating(archive(), NAME, b"z"), "lists \"z.npy\"; expected \"b.npy\"");
    refuses(&stating(archive(), NAME, b"b.np/"), "lists \"b.np/\"");
}

#[test]
fn a_safetensors_header_must_be_whole_json() {
    refuses(&[&u64::MAX.to_le_bytes()[..], b"{}"].concat(), "header is cut short");
    refuses(&safetensors("{} x", 0), "trailing characters");
    refuses(&safetensors(r#"{"a":{"dtype":"F32"}}"#, 0), "missing field `shape`");
    refuses(&safetensors(&format!("{{\"a\":{}", "[".repeat(500_000)), 0), "not valid");
    refuses(&safetensors(&format!("{{\"__metadata__\":{}", "[".repeat(500_000)), 0), "not valid");
    refuses(&safetensors(&format!("{{\"a\":\"{}\"}}", "x".repeat(9000)), 0), "not valid");
}

#[test]
fn safetensors_offsets_must_tile_the_data_and_match_the_shapes() {
    let file = |entries: &[String], data| safetensors(&format!("{{{}}}", entries.join(",")), data);
    let first = || entry("a", "[1]", "[0,4]");
    read_all(&file(&[entry("b", "[]", "[4,8]"), first()], 8)).unwrap();
    refuses(&file(&[first()], 3), "cut short: expected 4 bytes of tensors, but there are 3");
    refuses(&file(&[first()], 5), "too long");
    refuses(&file(&[first(), entry("b", "[1]", "[0,4]")], 4), "\"b\" has data_offsets [0, 4]");
    refuses(&file(&[first(), entry("b", "[1]", "[8,12]")], 12), "rise from 4");
    refuses(&file(&[first(), entry("b", "[1]", "[4,0]")], 0), "[4, 0]");
    refuses(&file(&[first(), entry("a", "[1]", "[4,8]")], 8), "two tensors are named \"a\"");
    refuses(&file(&[entry("a", "[1]", "[0,18446744073709551615]")], 4), "cut short");
    refuses(&file(&[entry("a", "[2]", "[0,4]")], 4), "expected 8 bytes for f32");
    refuses(&file(&[entry("a", "[4294967296,4294967296]", "[0,0]")], 0), "has more than");
    refuses(&file(&[entry("a", "[-1]", "[0,4]")], 4), "-1");
}
