//! The commands. Each turns its arguments into a report, and prints nothing.

pub mod check;
pub mod diff;
pub mod hash;
pub mod op;

use samebits::{DType, Fingerprint, Shape, Value, View};

use crate::{Result, Trouble};

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    Different = 1,
    Trouble = 2,
}

/// What a command found.
pub trait Report {
    /// Whether things that should be the same are not.
    fn differs(&self) -> bool {
        false
    }

    /// What the command could not read, and went on without.
    fn troubles(&self) -> &[Trouble] {
        &[]
    }

    fn status(&self) -> Status {
        match (self.troubles(), self.differs()) {
            ([], false) => Status::Success,
            ([], true) => Status::Different,
            _ => Status::Trouble,
        }
    }
}

/// What `op` and `hash` tell of a tensor.
pub struct Summary {
    pub name: String,
    pub dtype: DType,
    pub shape: Shape,
    pub fingerprint: Fingerprint,
    /// The value of a scalar.
    pub value: Option<Value>,
}

impl Summary {
    fn new(name: &str, tensor: &View) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            dtype: tensor.dtype(),
            shape: tensor.shape().clone(),
            fingerprint: samebits::fingerprint(tensor)?,
            value: tensor.get(&[]),
        })
    }
}
