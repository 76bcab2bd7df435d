//! Two-dimensional pieces of memory whose lines are contiguous.

use std::marker::PhantomData;
use std::slice;

use bytemuck::Pod;

use crate::cpu::Scratch;
use crate::cpu::simd::prefetch;

/// Evenly spaced lines, for reading.
#[derive(Clone, Copy)]
pub(crate) struct Lines<'a, T> {
    data: &'a [T],
    stride: usize,
    width: usize,
}

impl<'a, T> Lines<'a, T> {
    pub fn new(data: &'a [T], stride: usize, width: usize) -> Self {
        Self { data, stride, width }
    }

    #[inline(always)]
    pub fn line(&self, index: usize) -> &'a [T] {
        &self.data[index * self.stride..][..self.width]
    }

    /// The memory of all lines, and the distance from each to the next.
    #[inline(always)]
    pub fn parts(&self) -> (&'a [T], usize) {
        (self.data, self.stride)
    }
}

/// Evenly spaced lines, for writing. The gaps between them may belong to other threads.
pub(crate) struct LinesMut<'a, T> {
    start: *mut T,
    stride: usize,
    height: usize,
    width: usize,
    /// Whether stores should go past the caches. Whoever streams also fences.
    pub stream: bool,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T> LinesMut<'a, T> {
    /// Lines of `width` with no gaps.
    pub fn new(data: &'a mut [T], height: usize, width: usize) -> Self {
        let start = data[..height * width].as_mut_ptr();
        Self { start, stride: width, height, width, stream: false, borrow: PhantomData }
    }

    /// # Safety
    ///
    /// Each line must be aligned, initialised and used by nothing else for `'a`.
    pub(super) unsafe fn from_raw(
        start: *mut T,
        stride: usize,
        height: usize,
        width: usize,
    ) -> Self {
        Self { start, stride, height, width, stream: false, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn line(&mut self, index: usize) -> &mut [T] {
        assert!(index < self.height);
        // SAFETY: the line is one of those that the constructor was given.
        unsafe { slice::from_raw_parts_mut(self.start.add(index * self.stride), self.width) }
    }

    /// The start of the first line, the distance between lines, their number and their width.
    #[inline(always)]
    pub(super) fn raw_parts(&mut self) -> (*mut T, usize, usize, usize) {
        (self.start, self.stride, self.height, self.width)
    }

    /// The same lines as another type of the same size and alignment.
    pub(super) fn cast<U: Pod>(&mut self) -> LinesMut<'_, U>
    where
        T: Pod,
    {
        const { assert!(size_of::<T>() == size_of::<U>() && align_of::<T>() == align_of::<U>()) };
        // SAFETY: the lines are borrowed from `self`, and any bits are a valid `T` and `U`.
        unsafe { LinesMut::from_raw(self.start.cast(), self.stride, self.height, self.width) }
    }
}

enum Store<'a, T> {
    Borrowed(&'a [T]),
    Owned(Scratch<T>),
}

/// The elements of a tile, in a tensor's memory or in scratch.
pub(crate) struct Panel<'a, T> {
    store: Store<'a, T>,
    stride: usize,
    width: usize,
    /// What to prefetch while working on this.
    pub ahead: Ahead,
}

impl<'a, T: Pod> Panel<'a, T> {
    pub fn borrowed(Lines { data, stride, width }: Lines<'a, T>) -> Self {
        Self { store: Store::Borrowed(data), stride, width, ahead: Ahead::NOTHING }
    }

    /// Lines of `width` with no gaps.
    pub fn owned(scratch: Scratch<T>, width: usize) -> Self {
        Self { store: Store::Owned(scratch), stride: width, width, ahead: Ahead::NOTHING }
    }

    /// Scratch that `fill` writes.
    pub fn build(height: usize, width: usize, fill: impl FnOnce(&mut LinesMut<T>)) -> Self {
        let mut scratch = Scratch::new(height * width);
        fill(&mut LinesMut::new(&mut scratch, height, width));
        Self::owned(scratch, width)
    }

    /// The same elements for a further pass, which has nothing to prefetch.
    pub fn reborrow(&self) -> Panel<'_, T> {
        Panel::borrowed(self.lines())
    }

    /// This panel with its first line standing for every line.
    pub fn repeated(self) -> Self {
        Self { stride: 0, ..self }
    }

    #[inline]
    pub fn lines(&self) -> Lines<'_, T> {
        let data = match &self.store {
            Store::Borrowed(data) => data,
            Store::Owned(scratch) => &scratch[..],
        };
        Lines { data, stride: self.stride, width: self.width }
    }

    /// The first line.
    #[inline]
    pub fn values(&self) -> &[T] {
        self.lines().line(0)
    }
}

/// The memory of the next tile. A kernel that is busy with arithmetic prefetches it, position for
/// position, so that the memory system is busy too.
#[derive(Clone, Copy)]
pub(crate) struct Ahead {
    address: Address,
    line_bytes: usize,
    element_bytes: usize,
}

/// A pointer that is never read through.
#[derive(Clone, Copy)]
struct Address(*const u8);

// SAFETY: nothing is accessed through the pointer.
unsafe impl Send for Address {}
// SAFETY: as for `Send`.
unsafe impl Sync for Address {}

impl Ahead {
    /// One line that is mapped, since prefetching a null pointer would walk the page tables.
    pub const NOTHING: Self = Self { address: Address(&0u8), line_bytes: 0, element_bytes: 0 };

    pub fn new(data: &[u8], start: usize, line_bytes: usize, element_bytes: usize) -> Self {
        Self { address: Address(data.as_ptr().wrapping_add(start)), line_bytes, element_bytes }
    }

    /// Prefetches what stands for `count` elements of a panel of `T`.
    #[inline(always)]
    pub fn fetch_vector<T>(self, line: usize, at: usize, count: usize) {
        for part in 0..count.div_ceil(64 / size_of::<T>()) {
            self.fetch(line, at + part * (64 / size_of::<T>()));
        }
    }

    #[inline(always)]
    pub fn fetch(self, line: usize, at: usize) {
        prefetch(self.address.0.wrapping_add(line * self.line_bytes + at * self.element_bytes));
    }
}
