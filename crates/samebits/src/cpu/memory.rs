//! Memory for outputs and for scratch that grows with the input.
//!
//! Page faults cost several times what filling the pages does. So large blocks ask for huge pages,
//! and are kept for the next op when they are dropped.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use bytemuck::Pod;
use memmap2::MmapMut;

use super::scratch::{CacheLine, Scratch};
use crate::error::bail;
use crate::{Context, DType, Error, Result, Shape, Tensor};

/// A block of bytes that a tensor owns.
pub trait Memory: Any + Send + Sync {
    /// The bytes, which are the same ones on every call.
    fn bytes(&self) -> &[u8];
    /// The same bytes, for writing.
    fn bytes_mut(&mut self) -> &mut [u8];
}

/// A source of memory, for [`Context::with_allocator`].
pub trait Allocator: Sync {
    /// A block of exactly `bytes`, aligned to at least 8 and best to 64, that may hold anything.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>>;

    /// The block for a tensor that is returned to the caller. A framework can make this a tensor
    /// of its own, and take it back with [`Tensor::into_memory`].
    fn allocate_output(&self, dtype: DType, shape: &Shape) -> Result<Box<dyn Memory>> {
        let block = self.allocate(shape.elements().saturating_mul(dtype.size()));
        block.map_err(|error| {
            Error::new(error.kind(), format_args!("{error} for a result of shape {shape}"))
        })
    }
}

/// Gives back to the system the large blocks that the default allocator keeps for reuse.
pub(crate) fn release_memory() {
    if let Ok(mut spare) = SPARE.lock() {
        spare.clear();
    }
}

/// The default allocator, which keeps up to 1 GiB of dropped blocks for reuse.
#[derive(Clone, Copy, Debug)]
pub struct Recycler;

/// Blocks from this size up are mapped from the system.
const LARGE: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// The most bytes and blocks that are kept.
const SPARE_LIMIT: (usize, usize) = (1 << 30, 32);

/// Blocks that are not in use, oldest first. Ops only try the lock, since after `fork` it may be
/// held by a thread that is gone.
static SPARE: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

impl Allocator for Recycler {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        if bytes < LARGE {
            let lines = vec![CacheLine::ZERO; bytes.div_ceil(size_of::<CacheLine>())];
            return Ok(Box::new(Small { lines, bytes }));
        }
        let Some(map) = reuse(bytes).or_else(|| map(bytes)) else {
            bail!(Memory, "cannot allocate {bytes} bytes");
        };
        Ok(Box::new(Large { map: Some(map), bytes }))
    }
}

/// The spare block that fits best, if it wastes at most half its size.
fn reuse(bytes: usize) -> Option<MmapMut> {
    let mut spare = SPARE.try_lock().ok()?;
    let fitting = (0..spare.len())
        .rev()
        .filter(|&i| (bytes..=bytes.saturating_mul(2)).contains(&spare[i].len()));
    let best = fitting.min_by_key(|&i| spare[i].len())?;
    Some(spare.remove(best))
}

fn map(bytes: usize) -> Option<MmapMut> {
    let length =
        if bytes < HUGE_PAGE { bytes } else { bytes.checked_next_multiple_of(HUGE_PAGE)? };
    let mut map = MmapMut::map_anon(length).ok()?;
    advise_huge_pages(&mut map);
    Some(map)
}

/// Asks the system to back fresh memory with huge pages, for an [`Allocator`] that has it from
/// elsewhere. It is only advice: a system without huge pages is slower, not wrong.
pub fn advise_huge_pages(memory: &mut [u8]) {
    let skipped = memory.as_ptr().align_offset(HUGE_PAGE);
    let whole = memory.get_mut(skipped..).unwrap_or_default();
    let length = whole.len() / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within `memory`, and this advice does not change what it holds.
        #[cfg(target_os = "linux")]
        let _ = unsafe { libc::madvise(whole.as_mut_ptr().cast(), length, libc::MADV_HUGEPAGE) };
    }
}

struct Small {
    lines: Vec<CacheLine>,
    bytes: usize,
}

impl Memory for Small {
    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.bytes]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.bytes]
    }
}

struct Large {
    /// Present until dropped.
    map: Option<MmapMut>,
    bytes: usize,
}

impl Memory for Large {
    fn bytes(&self) -> &[u8] {
        self.map.as_ref().map_or(&[], |map| &map[..self.bytes])
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self.map.as_mut().map_or(&mut [], |map| &mut map[..self.bytes])
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        let (most_bytes, most_blocks) = SPARE_LIMIT;
        let Ok(mut spare) = SPARE.try_lock() else { return };
        spare.extend(self.map.take().filter(|map| map.len() <= most_bytes));
        while spare.len() > most_blocks
            || spare.iter().map(|map| map.len()).sum::<usize>() > most_bytes
        {
            spare.remove(0);
        }
    }
}

/// Scratch whose size grows with the input, so that allocating it can fail. It holds anything.
pub(crate) enum Buffer<T> {
    /// Small enough for the thread's own scratch.
    Small(Scratch<T>),
    Large(Tensor, PhantomData<T>),
}

impl<T: Pod> Buffer<T> {
    pub fn new(cx: &Context, length: usize) -> Result<Self> {
        if length < LARGE / size_of::<T>() {
            return Ok(Self::Small(Scratch::new(length)));
        }
        let shape = Shape::new(&[length, size_of::<T>()])?;
        Ok(Self::Large(Tensor::scratch(cx, DType::U8, shape)?, PhantomData))
    }

    pub fn filled(cx: &Context, length: usize, value: T) -> Result<Self> {
        let mut buffer = Self::new(cx, length)?;
        buffer.fill(value);
        Ok(buffer)
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Small(scratch) => scratch,
            Self::Large(tensor, _) => bytemuck::cast_slice(tensor.bytes().host()),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Small(scratch) => scratch,
            Self::Large(tensor, _) => bytemuck::cast_slice_mut(tensor.bytes_mut().host()),
        }
    }
}
