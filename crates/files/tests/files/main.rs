//! Tests of the public interface, in one program so that it links once.

mod damaged;
mod foreign;
mod properties;
mod writing;

use std::fs;
use std::path::{Path, PathBuf};

use samebits::View;
use samebits_files::{Array, Destination, Result, TensorFile};

const EXTENSIONS: [&str; 3] = ["npy", "npz", "safetensors"];

/// A file that `fixtures/make.py` wrote.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/fixtures").join(name)
}

/// Every tensor in a file of these bytes, whose name does not give its format away.
fn read_all(bytes: &[u8]) -> Result<Vec<(String, Array)>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("given.bin");
    fs::write(&path, bytes).unwrap();
    let file = TensorFile::open(&path)?;
    file.names().map(|name| Ok((name.to_owned(), file.read(name)?))).collect()
}

/// The bytes of a file that holds these tensors.
fn written(extension: &str, tensors: &[(&str, View)]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out").with_extension(extension);
    Destination::new(&path)?.write(tensors)?;
    Ok(fs::read(path).unwrap())
}

/// Checks that `result` is an error of one short line that holds `words`.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    let line = error.to_string();
    assert!(line.starts_with(error.path().to_str().unwrap()), "{line}");
    assert!(line.contains(words), "{line}");
    assert!(line.len() < 1000 && !line.contains(char::is_control), "{line:?}");
}
