//! Tensor files in, named tensors out, and back: `.npy`, `.npz` and `.safetensors`.
//!
//! ```
//! use samebits::View;
//! use samebits_files::{Destination, TensorFile};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("layer.npz");
//! Destination::new(&path)?.write(&[("bias", View::from(&[0.5f32, -1.0]))])?;
//!
//! let bias = TensorFile::open(&path)?.read("bias")?;
//! assert_eq!(bias.view().to_vec::<f32>()?, [0.5, -1.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`TensorFile`] is memory-mapped and recognised by its content. Nothing that it states is
//! trusted: a truncated or lying file is an [`Error`], and memory is taken only for bytes that are
//! really there. A [`Destination`] is written whole or not at all.

#![deny(unsafe_code)]

mod array;
mod bytes;
mod destination;
mod error;
mod formats;
mod tensor_file;

pub use array::Array;
pub use destination::Destination;
pub use error::{Error, Result, printable};
pub use tensor_file::TensorFile;
