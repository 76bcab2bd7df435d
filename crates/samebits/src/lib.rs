//! Tensor kernels whose results are the same bits on every CPU and GPU, thread count, batch size
//! and memory layout.
//!
//! ```
//! use samebits::{CrossEntropy, View};
//!
//! let logits = View::new(&[2.0f32, 0.5, -1.0, 0.0, 3.0, 1.0], &[2, 3])?;
//! let (loss, gradient) = samebits::cross_entropy_with_grad(&logits, &[0, 1], &CrossEntropy::default())?;
//! assert_eq!(loss.item::<f32>()?, 0.20557866);
//! println!("{}", samebits::fingerprint(&gradient)?);
//! # Ok::<(), samebits::Error>(())
//! ```
//!
//! Each op reads anything that converts to a [`View`]: a view, a `&Tensor`, or a slice. It returns
//! a [`Tensor`], and the `_into` forms write to a caller's [`ViewMut`] instead. Inputs are checked
//! before anything is written. A [`Context`] sets the threads, the instruction set and the
//! allocator. An op runs on the [`Place`] that its arguments are in.

#![deny(unsafe_code)]

pub mod cases;
mod context;
mod cpu;
mod error;
mod gpu;
mod names;
mod ops;
mod tensor;

pub use context::{Context, set_num_threads};
pub use cpu::{Allocator, Executor, Isa, Memory, Recycler, advise_huge_pages};
pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use gpu::simulate;
pub use gpu::{
    DeviceMemory, DeviceRuntime, Launch, Schedule, Tuning, device_name, synchronize, tunings,
};
pub use half::{bf16, f16};
pub use ops::compare::*;
pub use ops::cross_entropy::*;
pub use ops::fingerprint::*;
pub use ops::matmul::*;
pub use ops::rearrange::*;
pub use ops::segment::*;
pub use ops::softmax::*;
pub use ops::sum::*;
pub use samebits_math::{DType, Kind, NUMERICS_VERSION, Value};
pub use tensor::{Element, Place, Shape, Tensor, View, ViewMut};

/// Gives back to the system, and to GPUs, the memory of dropped tensors that is kept for reuse.
pub fn release_memory() {
    cpu::release_memory();
    gpu::release_memory();
}
