//! What the CPU kernels of all ops share: instruction sets, threads, memory and panels.
//!
//! All `unsafe` on the CPU's side is below this module.

#![allow(unsafe_code)]

mod float_mode;
mod isa;
mod memory;
pub(crate) mod panel;
mod permute;
mod scratch;
pub(crate) mod simd;
mod threads;
mod variant;

pub(crate) use float_mode::in_standard_mode;
pub use isa::Isa;
pub use memory::{Allocator, Memory, Recycler, advise_huge_pages};
pub(crate) use memory::{Buffer, release_memory};
pub(crate) use permute::permute;
pub(crate) use scratch::Scratch;
pub use threads::Executor;
pub(crate) use threads::shared;
pub(crate) use variant::Variant;
