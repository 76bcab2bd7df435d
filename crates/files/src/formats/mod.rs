//! The formats, each behind one [`Format`].

mod npy;
mod npz;
mod safetensors;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use samebits::{DType, View};

use crate::Array;
use crate::bytes::Bytes;
use crate::error::{Cause, bail, ensure};

/// In the order in which they are tried on a file's content.
const FORMATS: [&Format; 3] = [&npy::FORMAT, &npz::FORMAT, &safetensors::FORMAT];

type Named<'a> = (&'a str, View<'a>);

/// What the rest of the crate knows of a format.
#[derive(Debug)]
pub(crate) struct Format {
    /// Without the dot.
    pub extension: &'static str,
    /// Whether a file starts as those of this format do.
    pub recognises: fn(&[u8]) -> bool,
    /// Lists a file's tensors. One that the file does not name takes the given name.
    pub list: fn(&Bytes, &str) -> Result<Vec<Entry>, Cause>,
    /// Whether it has the dtype.
    pub holds: fn(DType) -> bool,
    /// Checks that it can hold tensors of these names, which are distinct.
    pub check_names: fn(&[&str]) -> Result<(), Cause>,
    /// Writes tensors that pass those two checks.
    pub write: fn(&mut BufWriter<&File>, &[Named]) -> Result<(), Cause>,
}

/// A tensor in a file, not yet read.
pub(crate) struct Entry {
    pub name: String,
    pub read: Box<dyn Fn() -> Result<Array, Cause> + Send + Sync>,
}

impl Format {
    pub fn of_content(file: &[u8]) -> Result<&'static Self, Cause> {
        ensure!(
            !file.starts_with(b"version https://git-lfs"),
            "this is a Git LFS pointer, not the tensors; fetch them with `git lfs pull`"
        );
        match FORMATS.into_iter().find(|format| (format.recognises)(file)) {
            Some(format) => Ok(format),
            None => bail!(
                "the file starts with \"{}\"; expected the content of {}",
                file[..file.len().min(12)].escape_ascii(),
                Self::extensions(|_| true)
            ),
        }
    }

    pub fn of_extension(path: &Path) -> Result<&'static Self, Cause> {
        let extension = path.extension().unwrap_or_default();
        match FORMATS.into_iter().find(|format| extension.eq_ignore_ascii_case(format.extension)) {
            Some(format) => Ok(format),
            None => bail!("expected a name that ends in {}", Self::extensions(|_| true)),
        }
    }

    /// The extensions of the formats that are `wanted`, for a message.
    pub fn extensions(wanted: impl Fn(&Self) -> bool) -> String {
        let wanted = FORMATS.into_iter().filter(|format| wanted(format));
        wanted.map(|format| format!(".{}", format.extension)).collect::<Vec<_>>().join(" or ")
    }
}

/// The bytes that a tensor's elements take in a file.
fn byte_count(view: &View) -> u64 {
    (view.shape().elements() as u64).saturating_mul(view.dtype().size() as u64)
}

/// Writes a tensor's elements in row-major order.
fn write_elements(out: &mut impl Write, view: &View) -> Result<(), Cause> {
    match view.contiguous_bytes() {
        // One large write lets the system cache the file in huge pages, which later map faster.
        Some(bytes) => Ok(out.write_all(bytes)?),
        None => write_elements(out, &view.to_place(samebits::Place::Cpu)?.view()),
    }
}
