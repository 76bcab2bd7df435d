//! Threads on the host, where a simulator stands in for the hardware.

pub(crate) use core::ptr::read as load_wide;

pub(crate) use samebits_math::narrow::{f16_to_f32, f32_to_f16};

use super::{Grid, Thread};
use crate::Access;

/// The hardware, as one thread sees it. The methods are those of [`Thread`].
pub trait Simulator {
    /// See [`Thread::warp`].
    fn warp(&self) -> u32;
    /// See [`Thread::barrier`].
    #[track_caller]
    fn barrier(&self);
    /// See [`Thread::shuffle`].
    #[track_caller]
    fn shuffle(&self, words: &mut [u32], lane: u32);
    /// See [`Thread::ballot`].
    #[track_caller]
    fn ballot(&self, vote: bool) -> u64;
    /// Where so many `bytes` from `start` in shared memory are, which are within its bounds.
    #[track_caller]
    fn shared(&self, start: u32, bytes: usize, access: Access) -> *mut u8;
}

pub(crate) type Machine = &'static dyn Simulator;

impl Thread {
    /// A thread of a simulator.
    ///
    /// # Safety
    ///
    /// The simulator's shared memory must hold `grid.shared` bytes, aligned to 16, and only one
    /// thread may run at a time.
    pub unsafe fn simulated(index: u32, block: u32, grid: Grid, machine: Machine) -> Self {
        Self { index, block, grid, machine }
    }
}

/// The host calls kernels through their table.
macro_rules! entry {
    ($($ignored:tt)*) => {};
}

pub(crate) use entry;
