//! Opening a file and reading its tensors by name.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::bytes::Bytes;
use crate::error::{Cause, bail, quoted};
use crate::formats::{Entry, Format};
use crate::{Array, Result};

/// An open file of named tensors.
pub struct TensorFile {
    path: PathBuf,
    entries: Vec<Entry>,
    /// The index in `entries` of each name.
    positions: HashMap<String, usize>,
}

impl TensorFile {
    /// Maps the file and lists its tensors, without reading their elements.
    ///
    /// No other process may change the file in place while it, or an [`Array`] from it, is in use.
    /// Replacing it by a rename, as [`Destination`](crate::Destination) does, is harmless.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::list(path).map_err(|cause| cause.in_file(path))
    }

    fn list(path: &Path) -> Result<Self, Cause> {
        let bytes = Bytes::map(path)?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let entries = (Format::of_content(&bytes)?.list)(&bytes, &stem)?;
        let mut positions = HashMap::with_capacity(entries.len());
        for (position, Entry { name, .. }) in entries.iter().enumerate() {
            if positions.insert(name.clone(), position).is_some() {
                bail!("two tensors are named {}; expected each name once", quoted(name));
            }
        }
        Ok(Self { path: path.to_owned(), entries, positions })
    }

    /// The path that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The tensors' names, in the file's order. The tensor of a `.npy` file has the file's stem.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    /// Checks that the file has a tensor called `name`.
    pub fn expect(&self, name: &str) -> Result<()> {
        self.entry(name).map(|_| ())
    }

    /// The tensor called `name`. An unsupported dtype or a damaged `.npz` member fails here, and so
    /// leaves the file's other tensors readable.
    pub fn read(&self, name: &str) -> Result<Array> {
        (self.entry(name)?.read)().map_err(|cause| match self.entries.len() {
            1 => cause.in_file(&self.path),
            _ => cause.in_file(&self.path).in_tensor(name),
        })
    }

    /// The file's tensor, if it has exactly one.
    pub fn read_only_tensor(&self) -> Result<Array> {
        let cause = match self.entries.as_slice() {
            [only] => return self.read(&only.name),
            [] => "the file has no tensors; expected one".to_owned(),
            _ => format!("expected one tensor, or FILE:TENSOR to choose; {}", self.contents()),
        };
        Err(Cause(cause).in_file(&self.path))
    }

    fn entry(&self, name: &str) -> Result<&Entry> {
        let Some(&position) = self.positions.get(name) else {
            let cause = format!("no tensor is named {}; {}", quoted(name), self.contents());
            return Err(Cause(cause).in_file(&self.path));
        };
        Ok(&self.entries[position])
    }

    /// What the file holds, for a message.
    fn contents(&self) -> String {
        const SHOWN: usize = 6;
        let names = self.names().take(SHOWN).map(quoted).collect::<Vec<_>>().join(", ");
        match self.entries.len() {
            0 => "the file has no tensors".to_owned(),
            1..=SHOWN => format!("the file has {names}"),
            count => format!("the file has {names} and {} more", count - SHOWN),
        }
    }
}

impl fmt::Debug for TensorFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.names().collect();
        f.debug_struct("TensorFile").field("path", &self.path).field("names", &names).finish()
    }
}
