//! The error type, and text that is safe to print.

use std::fmt::{self, Write};
use std::io;
use std::path::{Path, PathBuf};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. It prints as one line that names the file, the tensor if there is one, and the cause.
#[derive(Clone, Debug)]
pub struct Error {
    path: PathBuf,
    tensor: Option<String>,
    cause: Cause,
}

impl Error {
    /// The file that could not be read or written.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn in_tensor(self, name: &str) -> Self {
        Self { tensor: Some(name.to_owned()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", printable(&self.path.to_string_lossy()))?;
        if let Some(name) = &self.tensor {
            write!(f, "tensor {}: ", quoted(name))?;
        }
        write!(f, "{}", printable(&shortened(&self.cause.0, 600)))
    }
}

impl std::error::Error for Error {}

/// What is wrong with a file, from code that does not know which file it is.
#[derive(Clone, Debug)]
pub(crate) struct Cause(pub String);

impl Cause {
    pub fn in_file(self, path: &Path) -> Error {
        Error { path: path.to_owned(), tensor: None, cause: self }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<samebits::Error> for Cause {
    fn from(error: samebits::Error) -> Self {
        Self(error.to_string())
    }
}

/// Prints `text` with escapes in place of the characters that a terminal would act on: controls,
/// line breaks and changes of direction.
///
/// ```
/// assert_eq!(samebits_files::printable("größe\n\x1b[2J").to_string(), r"größe\n\u{1b}[2J");
/// ```
pub fn printable(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|c| {
            match c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                true => write!(f, "{}", c.escape_default()),
                false => f.write_char(c),
            }
        })
    })
}

/// Text from a file, in quotes and of a length that suits a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(&shortened(text, 120)))
}

fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Returns a [`Cause`] with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::error::Cause(format!($($message)+)))
    };
}

/// Returns a [`Cause`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::error::bail!($($message)+)
        }
    };
}

pub(crate) use {bail, ensure};
