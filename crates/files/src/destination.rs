//! Writing a file whole or not at all.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use samebits::{DType, View};

use crate::Result;
use crate::bytes::expect_regular;
use crate::error::{Cause, bail, ensure, quoted};
use crate::formats::Format;

/// A path to write tensors to, in the format that its extension names.
///
/// [`Self::new`] and [`Self::expect_to_hold`] touch nothing, so that a caller can fail before it
/// spends time on making the tensors.
#[derive(Debug)]
pub struct Destination {
    path: PathBuf,
    format: &'static Format,
}

impl Destination {
    /// Checks the extension, and that a file can stand at `path`.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let format = Target::resolve(path).and_then(|_| Format::of_extension(path));
        Ok(Self { path: path.to_owned(), format: format.map_err(|cause| cause.in_file(path))? })
    }

    /// The path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Checks that the format can hold tensors of these names and dtypes.
    pub fn expect_to_hold(&self, tensors: &[(&str, DType)]) -> Result<()> {
        self.check(tensors).map_err(|cause| cause.in_file(&self.path))
    }

    fn check(&self, tensors: &[(&str, DType)]) -> Result<(), Cause> {
        let (Format { extension, holds, .. }, mut seen) = (self.format, HashSet::new());
        for &(name, dtype) in tensors {
            ensure!(seen.insert(name), "two tensors are named {}", quoted(name));
            ensure!(
                holds(dtype),
                "{} is {dtype}, which .{extension} cannot hold; write to {}",
                quoted(name),
                Format::extensions(|format| (format.holds)(dtype))
            );
        }
        (self.format.check_names)(&tensors.iter().map(|&(name, _)| name).collect::<Vec<_>>())
    }

    /// Writes the tensors, whose bytes in the file depend on nothing but their names and elements.
    ///
    /// They go to a temporary file beside the target, which then takes its place. So a failure
    /// leaves an existing file as it was, and the target may be a file that was read. On
    /// Windows, drop what was read from it first.
    pub fn write(&self, tensors: &[(&str, View)]) -> Result<()> {
        let dtypes: Vec<_> = tensors.iter().map(|(name, view)| (*name, view.dtype())).collect();
        self.expect_to_hold(&dtypes)?;
        let written = Target::resolve(&self.path)
            .and_then(|target| target.replace(|out| (self.format.write)(out, tensors)));
        written.map_err(|cause| Cause(format!("cannot write: {}", cause.0)).in_file(&self.path))
    }
}

/// Where a path leads once symbolic links are followed, so that writing keeps the links.
struct Target {
    file: PathBuf,
    /// Those of the file that is there now.
    permissions: Option<fs::Permissions>,
}

impl Target {
    fn resolve(path: &Path) -> Result<Self, Cause> {
        match fs::metadata(path) {
            Ok(existing) => {
                expect_regular(&existing)?;
                let permissions = existing.permissions();
                ensure!(!permissions.readonly(), "the file is read-only; expected a writable one");
                Ok(Self { file: fs::canonicalize(path)?, permissions: Some(permissions) })
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let target = Self { file: path.to_owned(), permissions: None };
                // A dangling link names the file to create. A loop of links is not `NotFound`, so
                // this ends.
                if let Ok(next) = fs::read_link(path) {
                    return Self::resolve(&target.directory().join(next));
                }
                if !target.directory().is_dir() {
                    bail!("there is no directory {}", target.directory().display());
                }
                Ok(target)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn directory(&self) -> &Path {
        self.file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
    }

    fn replace(
        &self,
        fill: impl FnOnce(&mut BufWriter<&File>) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        // Created here, since the files that `tempfile` creates are readable by their owner alone.
        let temporary = tempfile::Builder::new()
            .prefix(".samebits-")
            .make_in(self.directory(), |path| File::create_new(path))?;
        if let Some(permissions) = &self.permissions {
            temporary.as_file().set_permissions(permissions.clone())?;
        }
        let mut out = BufWriter::new(temporary.as_file());
        fill(&mut out)?;
        out.flush()?;
        drop(out);
        temporary.persist(&self.file).map_err(|failure| failure.error)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_midway_keeps_the_old_file_and_leaves_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.npy");
        fs::write(&path, "old").unwrap();
        let result = Target::resolve(&path).unwrap().replace(|out| {
            out.write_all(&[7; 100_000])?;
            bail!("the disk is full")
        });
        assert_eq!(result.unwrap_err().0, "the disk is full");
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
