//! Threads on NVIDIA GPUs.

use core::arch::{asm, global_asm, nvptx};
use core::mem::MaybeUninit;

use super::{Grid, Thread};
use crate::memory::Wide;
use crate::{Access, Plain};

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

    pub fn shared(self, start: u32, _bytes: usize, _: Access) -> *mut u8 {
        let pointer: *mut u8;
        // SAFETY: this is the generic address of the array above, which is in shared memory.
        unsafe {
            asm!("cvta.shared.u64 {}, samebits_shared;", out(reg64) pointer, options(pure, nomem, nostack));
        }
        pointer.wrapping_add(start as usize)
    }
}

/// Evaluates `$body` for each of the widest pieces that a `$type` at `$start` in shared memory is
/// aligned for. LLVM cannot be told that a pointer is to there, and would use generic accesses.
macro_rules! for_pieces {
    ($type:ty, $start:ident, |$at:ident, $byte:ident| $body:expr) => {
        const { assert!(align_of::<$type>() >= 4 && size_of::<$type>() <= 64) };
        let base: u32;
        asm!("mov.u32 {}, samebits_shared;", out(reg32) base, options(pure, nomem, nostack));
        for piece in 0..size_of::<$type>() / align_of::<$type>() {
            let $byte = piece * align_of::<$type>();
            let $at = base + $start + $byte as u32;
            $body
        }
    };
}

/// The `T` at byte `start` of shared memory.
///
/// # Safety
///
/// It must be aligned, and within that memory.
pub(crate) unsafe fn load_shared<T: Plain>(start: u32) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: as the caller promises. The pieces fill the value.
    unsafe {
        for_pieces!(T, start, |at, byte| {
            let to = value.as_mut_ptr().byte_add(byte);
            match align_of::<T>() {
                4 => asm!("ld.shared.b32 {}, [{}];", out(reg32) *to.cast::<u32>(), in(reg32) at),
                8 => asm!("ld.shared.b64 {}, [{}];", out(reg64) *to.cast::<u64>(), in(reg32) at),
                _ => {
                    let (a, b, c, d);
                    asm!(
                        "ld.shared.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                        out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg32) at,
                    );
                    to.cast::<Wide>().write(Wide([a, b, c, d]));
                }
            }
        });
        value.assume_init()
    }
}

/// Sets the `T` at byte `start` of shared memory.
///
/// # Safety
///
/// As for [`load_shared`].
pub(crate) unsafe fn store_shared<T: Plain>(start: u32, value: T) {
    // SAFETY: as the caller promises.
    unsafe {
        for_pieces!(T, start, |at, byte| {
            let from = (&raw const value).byte_add(byte);
            match align_of::<T>() {
                4 => asm!("st.shared.b32 [{}], {};", in(reg32) at, in(reg32) *from.cast::<u32>()),
                8 => asm!("st.shared.b64 [{}], {};", in(reg32) at, in(reg64) *from.cast::<u64>()),
                _ => {
                    let Wide([a, b, c, d]) = *from.cast();
                    asm!(
                        "st.shared.v4.b32 [{}], {{{}, {}, {}, {}}};",
                        in(reg32) at, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d,
                    );
                }
            }
        });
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
