//! The memory that a tile is read from and written to.

use std::marker::PhantomData;

/// The bytes of a cache line.
pub(super) const LINE: usize = 64;

/// Memory, and the place in it from which a tile's offsets count.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub memory: &'a [u8],
    pub origin: usize,
}

impl Source<'_> {
    /// The index in `memory` of `offset`. One before the start wraps around.
    #[inline(always)]
    pub fn index(self, offset: isize) -> usize {
        self.origin.wrapping_add_signed(offset)
    }
}

/// Memory from the start of a tile on. Several threads may hold it, each to write its own tile.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    start: *mut u8,
    bytes: usize,
    stream: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: writing takes `unsafe` code, which answers for keeping the threads apart.
unsafe impl Sync for Target<'_> {}

impl<'a> Target<'a> {
    pub fn new(memory: &'a mut [u8], stream: bool) -> Self {
        Self { bytes: memory.len(), start: memory.as_mut_ptr(), stream, borrow: PhantomData }
    }

    /// The memory from `offset` on.
    pub fn at(self, offset: usize) -> Self {
        assert!(offset <= self.bytes);
        Self { start: self.start.wrapping_add(offset), bytes: self.bytes - offset, ..self }
    }

    pub fn address(self) -> *const u8 {
        self.start
    }

    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// Whether it is to be written past the cache.
    pub fn streams(self) -> bool {
        self.stream
    }

    /// Lends `length` bytes from `offset`.
    ///
    /// # Safety
    ///
    /// They must be within [`Self::bytes`], and nothing else may touch them while they are lent.
    #[inline(always)]
    pub unsafe fn lend(self, offset: isize, length: usize) -> &'a mut [u8] {
        debug_assert!(offset >= 0 && offset as usize + length <= self.bytes);
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.offset(offset), length) }
    }
}
