//! The few things that are asked of a device.

#[cfg(any(feature = "cuda", feature = "hip"))]
mod api;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod vendor;

use samebits_gpu::{Grid, Thread};

use super::Schedule;
use super::simulator::Simulated;
use crate::error::bail;
use crate::{Place, Result};

/// A vendor's stream handle. Zero is the device's default stream.
pub(super) type Stream = usize;

/// One launch of a kernel.
#[allow(dead_code, reason = "the simulator and the vendors each read their own fields")]
pub(super) struct Call<'a> {
    pub name: &'static str,
    pub grid: Grid,
    /// Points to a [`samebits_gpu::Launch`], in a space of all the words that one may take up.
    pub words: *const u64,
    /// The kernel on the host, with its parameters.
    pub run: &'a dyn Fn(Thread),
    pub schedule: Schedule,
}

/// A device. Work on one stream is done in the order in which it is asked for.
pub(super) trait Driver: Sync {
    /// What the device calls itself.
    fn name(&self) -> &str;

    /// How many multiprocessors, or compute units, it has.
    fn processors(&self, schedule: Schedule) -> u32;

    /// The address of so many bytes, at least one, aligned to 256.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// # Safety
    ///
    /// `allocate` must have given the address for so many bytes, and no more work may use it.
    unsafe fn free(&self, address: u64, bytes: usize);

    /// Queues a copy.
    ///
    /// # Safety
    ///
    /// The target must be allocated on this device. The source must stay as it is until the stream
    /// has been waited for.
    unsafe fn upload(&self, stream: Stream, source: &[u8], target: u64) -> Result<()>;

    /// Waits for the stream, and for the copy.
    ///
    /// # Safety
    ///
    /// The source must be allocated on this device.
    unsafe fn download(&self, stream: Stream, source: u64, target: &mut [u8]) -> Result<()>;

    /// # Safety
    ///
    /// The call's words must be the parameters of the kernel that it names.
    unsafe fn launch(&self, stream: Stream, call: &Call) -> Result<()>;

    /// Waits for the stream.
    fn synchronize(&self, stream: Stream) -> Result<()>;
}

/// The driver of a place, which is loaded on first use.
pub(super) fn open(place: Place) -> Result<&'static dyn Driver> {
    match place {
        Place::Cpu => bail!(Value, "the place is cpu; expected a GPU or sim"),
        Place::Sim => Ok(&Simulated),
        #[cfg(feature = "cuda")]
        Place::Cuda(number) => vendor::open(&api::CUDA, place, number),
        #[cfg(feature = "hip")]
        Place::Hip(number) => vendor::open(&api::HIP, place, number),
    }
}
