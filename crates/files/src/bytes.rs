//! Shared bytes: a mapped file, a decoded tensor, or a part of either.

use std::fs::{self, File};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

use crate::error::{Cause, ensure};

/// Bytes that keep their owner alive. Clones and slices copy nothing.
#[derive(Clone)]
pub(crate) struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { range: 0..owner.as_ref().len(), owner: Arc::new(owner) }
    }

    /// Maps the file at `path`.
    pub fn map(path: &Path) -> Result<Self, Cause> {
        // This comes before opening, which on a pipe waits for a writer.
        let metadata = fs::metadata(path)?;
        expect_regular(&metadata)?;
        ensure!(metadata.len() > 0, "the file is empty; expected a tensor file");
        let file = File::open(path)?;
        // SAFETY: The mapping is read-only, and this crate replaces files by renaming, which leaves
        // a mapping as it was. That no other process writes to the file meanwhile is the condition
        // that `TensorFile::open` documents, as every reader of mapped files must.
        #[allow(unsafe_code)]
        let map = unsafe { Mmap::map(&file) }?;
        Ok(Self::new(map))
    }

    /// The `length` bytes from `start`, where a header says that `what` is.
    pub fn part(&self, what: &str, start: u64, length: u64) -> Result<Self, Cause> {
        let left = (self.len() as u64).checked_sub(start);
        ensure!(
            left.is_some_and(|left| length <= left),
            "{what} is cut short: expected {length} bytes from byte {start}, but there are {}",
            left.unwrap_or(0)
        );
        let start = self.range.start + start as usize;
        Ok(Self { owner: self.owner.clone(), range: start..start + length as usize })
    }

    /// The bytes from `start` on, which must not be past the end.
    pub fn after(&self, start: usize) -> Self {
        Self { owner: self.owner.clone(), range: self.range.start + start..self.range.end }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

/// Checks that a path is neither a directory nor a special file.
pub(crate) fn expect_regular(metadata: &fs::Metadata) -> Result<(), Cause> {
    ensure!(!metadata.is_dir(), "this is a directory; expected a file");
    ensure!(metadata.is_file(), "this is a pipe, socket or device; expected a regular file");
    Ok(())
}
