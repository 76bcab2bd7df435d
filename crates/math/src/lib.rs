//! The arithmetic of samebits. Every rounding in the product is decided here, once.
//!
//! Formulas are generic over [`Lanes`]: a plain `f32` or `f64` for the reference, a SIMD register
//! for the CPU kernels. They use only operations that IEEE 754 defines exactly, and integer
//! arithmetic, so each lane of each type gives the same bits. Nothing here allocates or needs an
//! operating system.

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(any(target_arch = "nvptx64", target_arch = "amdgpu"), feature(core_float_math))]

pub mod compare;
pub mod cross_entropy;
mod dtype;
pub mod elementary;
pub mod fingerprint;
mod lanes;
pub mod matmul;
pub mod narrow;
pub mod rearrange;
pub mod rounding;
pub mod segment;
pub mod softmax;
pub mod sum;
pub mod value;

pub use dtype::{DType, Kind};
pub use lanes::{Float, Lanes, WideLanes};
pub use value::Value;

/// The version of these definitions. Results and fingerprints compare only within one version.
pub const NUMERICS_VERSION: u32 = 1;
