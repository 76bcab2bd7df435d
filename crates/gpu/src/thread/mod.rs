//! What a kernel knows of the thread that runs it, and how threads meet.

#[cfg_attr(target_arch = "nvptx64", path = "nvidia.rs")]
#[cfg_attr(target_arch = "amdgpu", path = "amd.rs")]
#[cfg_attr(not(device), path = "host.rs")]
pub(crate) mod machine;

use machine::Machine;
#[cfg(not(device))]
pub use machine::Simulator;

use crate::{Plain, Shared};

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Grid {
    /// How many blocks there are.
    pub blocks: u32,
    /// The threads in each: a power of two from [`Self::MIN_THREADS`] to [`Self::MAX_THREADS`].
    pub threads: u32,
    /// The bytes of shared memory in each.
    pub shared: u32,
}

impl Grid {
    /// The widest warp.
    pub const MIN_THREADS: u32 = 64;
    /// The largest block that the build script tells `ptxas` of.
    pub const MAX_THREADS: u32 = 512;
}

/// All that is passed to a kernel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch<P> {
    /// The size of the launch.
    pub grid: Grid,
    /// The kernel's own parameters.
    pub parameters: P,
}

impl<P> Launch<P> {
    /// How many 64-bit words a launch may take up. AMD's kernels are passed that many.
    pub const WORDS: usize = 128;
}

/// One thread of a launch.
#[derive(Clone, Copy)]
pub struct Thread {
    /// Its place in its block.
    pub index: u32,
    /// Its block's place in the grid.
    pub block: u32,
    /// The size of the launch.
    pub grid: Grid,
    pub(crate) machine: Machine,
}

impl Thread {
    /// The threads in a warp: 32 or 64.
    pub fn warp(self) -> u32 {
        self.machine.warp()
    }

    /// Its place in its warp.
    pub fn lane(self) -> u32 {
        self.index & (self.warp() - 1)
    }

    /// Its place among all threads of the launch.
    pub fn rank(self) -> u64 {
        u64::from(self.block) * u64::from(self.grid.threads) + u64::from(self.index)
    }

    /// How many threads the launch has.
    pub fn workers(self) -> u64 {
        u64::from(self.grid.blocks) * u64::from(self.grid.threads)
    }

    /// Waits for every thread of the block, after which each sees what the others have written to
    /// shared memory.
    #[track_caller]
    pub fn barrier(self) {
        self.machine.barrier();
    }

    /// The `value` of the thread in `lane`. Every thread of the warp must call it.
    #[track_caller]
    pub fn shuffle<T: Plain>(self, value: T, lane: u32) -> T {
        const MOST: usize = 10;
        const { assert!(size_of::<T>().is_multiple_of(4) && size_of::<T>() <= 4 * MOST) };
        let mut words = [0u32; MOST];
        // SAFETY: `T` fits, and has no padding.
        unsafe { words.as_mut_ptr().cast::<T>().write_unaligned(value) };
        self.machine.shuffle(&mut words[..size_of::<T>() / 4], lane);
        // SAFETY: any bits are a `T`.
        unsafe { words.as_ptr().cast::<T>().read_unaligned() }
    }

    /// The lanes that vote true, as bits. Every thread of the warp must call it.
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u64 {
        self.machine.ballot(vote)
    }

    /// The block's shared memory from byte `start` on, as elements of `T`.
    pub fn shared<T: Plain>(self, start: u32) -> Shared<T> {
        Shared::new(self, start)
    }
}
