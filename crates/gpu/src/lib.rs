//! The GPU kernels of samebits. One source is compiled for NVIDIA, for AMD, and for the host, where
//! a simulator runs it. All arithmetic is [`samebits_math`]'s.
//!
//! A kernel is a function of one `#[repr(C)]` parameter struct and a [`Thread`]. Kernels are safe
//! code: raw pointers stay in [`Buffer`] and [`Shared`], and what is particular to a vendor stays in
//! one file under `thread/`.

#![no_std]
#![deny(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "counted loops are unrolled into registers")]
#![cfg_attr(device, allow(internal_features), feature(abi_gpu_kernel, link_llvm_intrinsics))]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch, stdarch_nvptx))]
#![cfg_attr(target_arch = "amdgpu", feature(stdarch_amdgpu))]

mod axes;
#[allow(unsafe_code)]
mod fault;
pub mod kernels;
mod line;
#[allow(unsafe_code)]
mod memory;
mod share;
mod sums;
mod team;
#[allow(unsafe_code)]
mod thread;

pub use axes::{Axes, Divisor, MAX_AXES};
pub use fault::Fault;
pub use line::{Line, Table};
pub use memory::{Access, Buffer, Plain, Shared};
pub use team::{Steps, Teams};
#[cfg(not(device))]
pub use thread::Simulator;
pub use thread::{Grid, Launch, Thread};

/// Whether the device code is a debug build, in which a failed check leaves a [`Fault`].
pub const IS_CHECKED: bool = cfg!(checked);

/// The kernels for NVIDIA, as PTX that ends in a zero byte.
#[cfg(feature = "cuda")]
pub static CUDA_IMAGE: &[u8] =
    concat!(include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx")), "\0").as_bytes();

/// The kernels for AMD, as an offload bundle of one code object per chip.
#[cfg(feature = "hip")]
pub static HIP_IMAGE: &[u8] = {
    #[repr(C, align(4096))]
    struct Aligned<T: ?Sized>(T);
    const IMAGE: &Aligned<[u8]> =
        &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/kernels.hipfb")));
    &IMAGE.0
};
