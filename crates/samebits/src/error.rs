//! The one error type.

use std::fmt;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A shape, an axis, an option or a setting.
    Value,
    /// A dtype that the op does not take.
    DType,
    /// A label, id or index that is out of range.
    Index,
    /// Memory could not be had.
    Memory,
    /// A GPU or its driver is missing or has failed, or a check in a kernel has.
    Device,
}

/// A failure. It prints as one line that names the op, the value and what was expected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    op: Option<&'static str>,
    message: Box<str>,
}

impl Error {
    /// An error of this kind, for an [`Allocator`](crate::Allocator) to return.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, op: None, message: message.to_string().into() }
    }

    /// What was wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The op that failed, if the error came from one.
    pub fn op(&self) -> Option<&'static str> {
        self.op
    }

    /// What was wrong, in words, without the op.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub(crate) fn in_op(self, op: &'static str) -> Self {
        Self { op: Some(op), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.op {
            Some(op) => write!(f, "{op}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// Returns an error of the given kind, with a formatted message.
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+)))
    };
}

/// Returns an error of the given kind unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        match $condition {
            true => {}
            false => $crate::error::bail!($kind, $($message)+),
        }
    };
}

pub(crate) use {bail, ensure};
