//! Arguments that name tensors: `FILE` or `FILE:TENSOR`.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;

use samebits::{Place, Tensor, View};
use samebits_files::{Array, TensorFile};

use crate::Result;

/// A file, or one tensor in a file, as the user typed it.
#[derive(Clone, Debug)]
pub struct Input(OsString);

/// An open file, and the names that an [`Input`] picks from it.
pub struct Selection {
    pub file: TensorFile,
    pub names: Vec<String>,
}

/// A tensor of a file, in the place where it is wanted.
pub enum Placed {
    Cpu(Array),
    Device(Tensor),
}

impl Placed {
    pub fn new(array: Array, place: Place) -> Result<Self> {
        Ok(if place == Place::Cpu {
            Self::Cpu(array)
        } else {
            Self::Device(array.view().to_place(place)?)
        })
    }

    pub fn view(&self) -> View<'_> {
        match self {
            Self::Cpu(array) => array.view(),
            Self::Device(tensor) => tensor.view(),
        }
    }
}

impl Input {
    /// Opens the file, and picks the named tensor or else all of them.
    pub fn select(&self) -> Result<Selection> {
        let (path, name) = self.split();
        let file = TensorFile::open(path)?;
        let names = match name {
            Some(name) => file.expect(name).map(|()| vec![name.to_owned()])?,
            None => file.names().map(str::to_owned).collect(),
        };
        Ok(Selection { file, names })
    }

    /// Reads the named tensor, or else the file's only one.
    pub fn read(&self, place: Place) -> Result<Placed> {
        let (path, name) = self.split();
        let file = TensorFile::open(path)?;
        Placed::new(name.map_or_else(|| file.read_only_tensor(), |name| file.read(name))?, place)
    }

    /// The path and the tensor's name. Either may hold colons, so the path is the longest part
    /// that is a file. If no part is, it is the whole, and opening that says what is wrong.
    fn split(&self) -> (&Path, Option<&str>) {
        let (whole, bytes) = (Path::new(&self.0), self.0.as_encoded_bytes());
        let at_colon = |colon: usize| {
            // SAFETY: The bytes are those of an `OsStr`, which may be cut just before any valid
            // UTF-8, such as the colon that is at this index.
            #[allow(unsafe_code)]
            let path = Path::new(unsafe { OsStr::from_encoded_bytes_unchecked(&bytes[..colon]) });
            Some((path, Some(str::from_utf8(&bytes[colon + 1..]).ok()?)))
        };
        let splits = (0..bytes.len()).rev().filter(|&at| bytes[at] == b':').filter_map(at_colon);
        let mut candidates = [(whole, None)].into_iter().chain(splits);
        candidates.find(|(path, _)| path.is_file()).unwrap_or((whole, None))
    }
}

/// Reads an input that need not be given.
pub fn read_optional(input: &Option<Input>, place: Place) -> Result<Option<Placed>> {
    input.as_ref().map(|input| input.read(place)).transpose()
}

impl From<OsString> for Input {
    fn from(text: OsString) -> Self {
        Self(text)
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
