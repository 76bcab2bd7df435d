//! Threads on AMD GPUs.

use core::arch::amdgpu;
use core::hint::assert_unchecked;
pub(crate) use core::ptr::read as load_wide;
use core::sync::atomic::{Ordering, compiler_fence};

// The instruction that narrows is left alone, because LLVM may fold a multiplication into it.
pub(crate) use samebits_math::narrow::{f16_to_f32, f32_to_f16};

use super::{Grid, Launch, Thread};
use crate::Access;

unsafe extern "C" {
    #[link_name = "llvm.amdgcn.is.shared"]
    safe fn is_shared(pointer: *const u8) -> bool;
    #[link_name = "llvm.amdgcn.s.waitcnt"]
    safe fn wait_for_accesses(outstanding: u32);
}

#[derive(Clone, Copy)]
pub(crate) struct Machine {
    /// The flat address of the block's shared memory.
    shared: u64,
}

impl Machine {
    pub fn warp(self) -> u32 {
        amdgpu::wavefrontsize()
    }

    /// Rust's fences are for the whole system, and would flush the caches.
    pub fn barrier(self) {
        compiler_fence(Ordering::SeqCst);
        wait_for_accesses(0);
        amdgpu::s_barrier();
        compiler_fence(Ordering::SeqCst);
    }

    pub fn shuffle(self, words: &mut [u32], lane: u32) {
        // A fixed count, which is unrolled before the length of `words` is known.
        for pair in 0..5 {
            for index in [2 * pair, 2 * pair + 1] {
                if let Some(word) = words.get_mut(index) {
                    // SAFETY: it only moves registers. The lane is given in bytes.
                    *word = unsafe { amdgpu::ds_bpermute(4 * lane, *word) };
                }
            }
        }
    }

    pub fn ballot(self, vote: bool) -> u64 {
        amdgpu::ballot(vote)
    }

    pub fn shared(self, start: u32, _bytes: usize, _: Access) -> *mut u8 {
        // SAFETY: `Thread::current` found that it is.
        unsafe { assert_unchecked(is_shared(self.shared as *const u8)) };
        (self.shared as *mut u8).wrapping_add(start as usize)
    }
}

impl Thread {
    pub(crate) fn current(grid: Grid) -> Self {
        // Rust cannot name shared memory on this target. It appears among flat addresses at a
        // multiple of 2^48, the first under Linux, which the hardware can be asked about.
        let mut shared = 1u64 << 48;
        while shared != 0 && !is_shared(shared as *const u8) {
            shared = shared.wrapping_add(1 << 48);
        }
        let (index, block) = (amdgpu::workitem_id_x(), amdgpu::workgroup_id_x());
        Self { index, block, grid, machine: Machine { shared } }
    }
}

pub(crate) fn exit() -> ! {
    amdgpu::endpgm()
}

/// Exports a kernel. On this target rustc passes a struct by reference, which the host could serve
/// only with a copy for each launch. So the struct arrives as [`Launch::WORDS`] integers.
macro_rules! entry {
    ($name:ident, $parameters:ty, $run:expr) => {
        $crate::thread::machine::entry!($name, $parameters, $run, [* * * * * * * *]);
    };
    // Each expansion makes sixteen names that are distinct from all others.
    ($name:ident, $parameters:ty, $run:expr, [* $($left:tt)*] $($word:ident)*) => {
        $crate::thread::machine::entry!(
            $name, $parameters, $run, [$($left)*] $($word)* a b c d e f g h i j k l m n o p
        );
    };
    ($name:ident, $parameters:ty, $run:expr, [] $($word:ident)*) => {
        #[unsafe(no_mangle)]
        extern "gpu-kernel" fn $name($($word: u64),*) {
            // SAFETY: the host passes the words of such a launch.
            let launch = unsafe { $crate::Launch::<$parameters>::from_words([$($word),*]) };
            $run(&launch.parameters, $crate::Thread::current(launch.grid));
        }
    };
}

pub(crate) use entry;

impl<P> Launch<P> {
    /// # Safety
    ///
    /// The words must begin with the bytes of such a launch.
    pub(crate) unsafe fn from_words(words: [u64; Launch::<()>::WORDS]) -> Self {
        // SAFETY: as the caller promises.
        unsafe { core::mem::transmute_copy(&words) }
    }
}
