//! Memory on a device: our own, a framework's, and views of a caller's.

use std::any::Any;
use std::sync::{Mutex, PoisonError};

use super::driver::{self, Driver};
use crate::error::ensure;
use crate::tensor::{Bytes, Geometry, Region};
use crate::{DType, ErrorKind, Place, Result, Shape, View, ViewMut};

/// A block of a device's memory that a tensor owns.
pub trait DeviceMemory: Any + Send + Sync {
    /// The address of the first byte, which is the same on every call.
    fn address(&self) -> u64;
}

/// A framework's streams and allocator, for [`Context::with_runtime`](crate::Context::with_runtime).
/// Without one, ops use each device's default stream, and memory of their own.
///
/// # Safety
///
/// The stream must be one of that device. Memory must be on that device, as large as was asked, and
/// aligned to 16. It is dropped while work on it is still queued, so it may be used again only by
/// later work on the same stream. Inputs must likewise stay allocated for that stream.
pub unsafe trait DeviceRuntime: Sync {
    /// The `CUstream` or `hipStream_t` on which work for `place` is to be queued.
    fn stream(&self, place: Place) -> Result<usize>;

    /// Memory for an output or for scratch, which may hold anything. A framework can make this a
    /// tensor of its own, and take it back with [`Tensor::into_memory`](crate::Tensor::into_memory).
    fn allocate(&self, place: Place, dtype: DType, shape: &Shape) -> Result<Box<dyn DeviceMemory>>;
}

/// The most bytes that are kept for reuse. Freeing waits for the device, and allocating is slow.
const SPARE_LIMIT: usize = 1 << 30;

/// Blocks that no tensor owns, oldest first. They serve only default streams, whose order makes
/// it safe to use one again at once.
static SPARE: Mutex<Vec<Allocation>> = Mutex::new(Vec::new());

struct Allocation {
    driver: &'static dyn Driver,
    region: Region,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this is what the driver gave, and its owner is gone.
        unsafe { self.driver.free(self.region.address, self.region.bytes) };
    }
}

/// An allocation that is kept for reuse when it is dropped.
struct Recycled(Option<Allocation>);

impl DeviceMemory for Recycled {
    fn address(&self) -> u64 {
        self.0.as_ref().map_or(0, |allocation| allocation.region.address)
    }
}

impl Drop for Recycled {
    fn drop(&mut self) {
        let mut spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner);
        // The simulator's memory is always fresh, so that no result is right by having been left.
        spare.extend(self.0.take().filter(|kept| kept.region.place != Place::Sim));
        while spare.len() > 256
            || spare.iter().map(|kept| kept.region.bytes).sum::<usize>() > SPARE_LIMIT
        {
            spare.remove(0);
        }
    }
}

pub(super) fn allocate(place: Place, bytes: usize) -> Result<Box<dyn DeviceMemory>> {
    let (driver, bytes) = (driver::open(place)?, bytes.max(256));
    let suits = |kept: &Allocation| {
        kept.region.place == place && (bytes..=bytes.saturating_mul(2)).contains(&kept.region.bytes)
    };
    let mut spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(index) = spare.iter().rposition(suits) {
        return Ok(Box::new(Recycled(Some(spare.remove(index)))));
    }
    drop(spare);
    let address = driver.allocate(bytes).or_else(|error| match error.kind() {
        ErrorKind::Memory => {
            release_memory();
            driver.allocate(bytes)
        }
        _ => Err(error),
    })?;
    Ok(Box::new(Recycled(Some(Allocation { driver, region: Region { place, address, bytes } }))))
}

pub(crate) fn release_memory() {
    SPARE.lock().unwrap_or_else(PoisonError::into_inner).clear();
}

fn region(place: Place, address: u64, bytes: usize, dtype: DType) -> Result<Region> {
    let size = dtype.size();
    ensure!(place != Place::Cpu, Value, "the place is cpu; expected a GPU or sim");
    ensure!(
        bytes == 0 || address != 0 && address.is_multiple_of(size as u64),
        Value,
        "{dtype} elements on {place} are at {address:#x}; expected them aligned to {size}"
    );
    Ok(Region { place, address, bytes })
}

impl View<'_> {
    /// Views so many `bytes` at `address` on a device, as [`View::strided`] views the host's. The
    /// elements must be aligned. The simulator's addresses are the host's.
    ///
    /// # Safety
    ///
    /// The memory must stay allocated while the view lives, and until all work on it has run.
    pub unsafe fn on_device(
        (place, address, bytes): (Place, u64, usize),
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let data = Bytes::Device(region(place, address, bytes, dtype)?);
        Ok(Self { data, geometry: Geometry::within(bytes, dtype, shape, strides, offset)? })
    }
}

impl ViewMut<'_> {
    /// [`View::on_device`], for an output.
    ///
    /// # Safety
    ///
    /// As for that, and nothing else may use the memory meanwhile.
    pub unsafe fn on_device(
        (place, address, bytes): (Place, u64, usize),
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let data = Bytes::Device(region(place, address, bytes, dtype)?);
        Self::apart(data, Geometry::within(bytes, dtype, shape, strides, offset)?)
    }
}
