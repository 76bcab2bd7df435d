//! Threads on NVIDIA GPUs.

use core::arch::{asm, global_asm, nvptx};

use super::{Grid, Thread};
use crate::memory::Wide;

global_asm!(".extern .shared .align 16 .b8 samebits_shared[];");

unsafe extern "C" {
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    safe fn shuffle(members: u32, value: u32, lane: u32, last_lane: u32) -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    safe fn ballot(members: u32, vote: bool) -> u32;
}

#[derive(Clone, Copy)]
pub(crate) struct Machine;

impl Machine {
    pub fn warp(self) -> u32 {
        32
    }

    pub fn barrier(self) {
        // SAFETY: it only waits.
        unsafe { nvptx::_syncthreads() }
    }

    pub fn shuffle(self, words: &mut [u32], lane: u32) {
        // A fixed count, which is unrolled before the length of `words` is known.
        for pair in 0..5 {
            for index in [2 * pair, 2 * pair + 1] {
                if let Some(word) = words.get_mut(index) {
                    *word = shuffle(u32::MAX, *word, lane, 31);
                }
            }
        }
    }

    pub fn ballot(self, vote: bool) -> u64 {
        ballot(u32::MAX, vote).into()
    }

    pub fn shared(self) -> *mut u8 {
        let pointer: *mut u8;
        // SAFETY: this is the generic address of the array above, which is in shared memory.
        unsafe {
            asm!("cvta.shared.u64 {}, samebits_shared;", out(reg64) pointer, options(pure, nomem, nostack));
        }
        pointer
    }
}

impl Thread {
    pub(crate) fn current(grid: Grid) -> Self {
        // SAFETY: these only read special registers.
        let (index, block) = unsafe { (nvptx::_thread_idx_x(), nvptx::_block_idx_x()) };
        Self { index, block, grid, machine: Machine }
    }
}

/// Loads 16 bytes in one instruction, which LLVM would split wherever it uses them in pairs.
///
/// # Safety
///
/// They must be aligned, and in global memory.
pub(crate) unsafe fn load_wide(pointer: *const Wide) -> Wide {
    let (a, b, c, d);
    // SAFETY: as the caller promises.
    unsafe {
        asm!(
            "{{ .reg .u64 at; cvta.to.global.u64 at, {4};",
            "ld.global.v4.b32 {{{0}, {1}, {2}, {3}}}, [at]; }}",
            out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) pointer,
            options(pure, readonly, nostack),
        );
    }
    Wide([a, b, c, d])
}

pub(crate) fn exit() -> ! {
    // SAFETY: the thread holds nothing that others wait for.
    unsafe { asm!("exit;", options(noreturn, nostack)) }
}

/// [`samebits_math::narrow::f16_to_f32`], but for NaN payloads.
pub(crate) fn f16_to_f32(bits: u16) -> f32 {
    let value;
    // SAFETY: it only converts.
    unsafe {
        asm!("cvt.f32.f16 {}, {};", out(reg32) value, in(reg16) bits, options(pure, nomem, nostack));
    }
    value
}

/// [`samebits_math::narrow::f32_to_f16`].
pub(crate) fn f32_to_f16(value: f32) -> u16 {
    let bits;
    // SAFETY: it only converts.
    unsafe {
        asm!("cvt.rn.f16.f32 {}, {};", out(reg16) bits, in(reg32) value, options(pure, nomem, nostack));
    }
    if value.is_nan() { samebits_math::narrow::f32_to_f16(f32::NAN) } else { bits }
}

/// Exports a kernel.
macro_rules! entry {
    ($name:ident, $parameters:ty, $run:expr) => {
        #[unsafe(no_mangle)]
        #[allow(improper_gpu_kernel_arg, reason = "PTX takes a `repr(C)` struct by value")]
        extern "gpu-kernel" fn $name(launch: $crate::Launch<$parameters>) {
            $run(&launch.parameters, $crate::Thread::current(launch.grid));
        }
    };
}

pub(crate) use entry;
