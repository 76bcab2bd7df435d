//! The simulator: a driver that runs the GPU kernels on the calling thread.
//!
//! Blocks run one after another, and the threads of a block as coroutines, each in a seeded order.
//! Every access is checked against its buffer, and every access to shared memory for a race.

mod block;
mod panics;
mod races;

use std::alloc::{self, Layout};
use std::num::NonZeroU16;
use std::ptr;

use samebits_gpu::{Grid, Thread};

use super::driver::{Call, Driver, Stream};
use crate::error::{bail, ensure};
use crate::{Error, ErrorKind, Result};

/// How the simulator runs threads. It never changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    warp: u32,
    seed: u64,
    processors: NonZeroU16,
}

impl Schedule {
    /// Warps of 32 and a seed of 0. There are four multiprocessors, so that small inputs both fill
    /// the device and leave it short of rows.
    pub const DEFAULT: Self = Self { warp: 32, seed: 0, processors: NonZeroU16::new(4).unwrap() };

    /// Warps of 32 threads, as NVIDIA's, or 64, as most of AMD's. `seed` shuffles the order in which
    /// blocks and threads run.
    pub fn new(warp: u32, seed: u64) -> Result<Self> {
        ensure!(matches!(warp, 32 | 64), Value, "the warp has {warp} threads; expected 32 or 64");
        Ok(Self { warp, seed, ..Self::DEFAULT })
    }

    /// The same, with launches sized for so many multiprocessors.
    pub fn with_processors(self, processors: NonZeroU16) -> Self {
        Self { processors, ..self }
    }

    /// The threads in a warp.
    pub fn warp(self) -> u32 {
        self.warp
    }

    /// The seed.
    pub fn seed(self) -> u64 {
        self.seed
    }
}

/// What fresh memory holds, so that a kernel that counts on zeros goes wrong.
const UNSET: u8 = 0xa5;

pub(super) struct Simulated;

fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, 256).ok()
}

impl Driver for Simulated {
    fn name(&self) -> &str {
        "simulator"
    }

    fn processors(&self, schedule: Schedule) -> u32 {
        schedule.processors.get().into()
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the size is not zero.
        let memory =
            layout(bytes).map_or(ptr::null_mut(), |layout| unsafe { alloc::alloc(layout) });
        ensure!(!memory.is_null(), Memory, "cannot allocate {bytes} bytes on sim");
        // SAFETY: so many bytes have just been allocated.
        unsafe { memory.write_bytes(UNSET, bytes) };
        Ok(memory as u64)
    }

    unsafe fn free(&self, address: u64, bytes: usize) {
        if let Some(layout) = layout(bytes) {
            // SAFETY: as the caller promises.
            unsafe { alloc::dealloc(address as *mut u8, layout) };
        }
    }

    unsafe fn upload(&self, _: Stream, source: &[u8], target: u64) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { ptr::copy(source.as_ptr(), target as *mut u8, source.len()) };
        Ok(())
    }

    unsafe fn download(&self, _: Stream, source: u64, target: &mut [u8]) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { ptr::copy(source as *const u8, target.as_mut_ptr(), target.len()) };
        Ok(())
    }

    unsafe fn launch(&self, _: Stream, call: &Call) -> Result<()> {
        simulate(call.grid, call.schedule, call.run).map_err(|cause| {
            Error::new(cause.kind(), format_args!("kernel {} failed on sim {cause}", call.name))
        })
    }

    fn synchronize(&self, _: Stream) -> Result<()> {
        Ok(())
    }
}

/// Runs `kernel` on every thread of `grid`. It is public for stand-ins for a vendor's driver.
pub fn simulate(grid: Grid, schedule: Schedule, kernel: &dyn Fn(Thread)) -> Result<()> {
    let threads = Grid::MIN_THREADS..=Grid::MAX_THREADS;
    let fits = threads.contains(&grid.threads) && grid.threads.is_power_of_two();
    if !fits || !(1..=i32::MAX as u32).contains(&grid.blocks) || grid.shared > 48 << 10 {
        bail!(Device, "before it began: no GPU takes {grid:?}");
    }
    let (mut order, mut random) = (Vec::from_iter(0..grid.blocks), Random(schedule.seed));
    random.shuffle(&mut order);
    let block = block::Block::new(grid, schedule.warp);
    let outcome =
        panics::quietly(|| order.iter().try_for_each(|&at| block.run(at, kernel, &mut random)));
    outcome.map_err(|fault| Error::new(ErrorKind::Device, fault))
}

/// A linear congruential generator (Knuth's constants).
struct Random(u64);

impl Random {
    fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in 1..items.len() {
            self.0 = self
                .0
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            items.swap(last, (((self.0 >> 32) * (last as u64 + 1)) >> 32) as usize);
        }
    }
}
