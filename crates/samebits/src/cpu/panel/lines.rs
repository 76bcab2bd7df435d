//! Two-dimensional pieces of memory whose lines are contiguous.

use std::marker::PhantomData;
use std::ops::Range;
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

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Part of each line.
    pub fn columns(self, columns: Range<usize>) -> Self {
        assert!(columns.end <= self.width);
        Self { data: &self.data[columns.start..], width: columns.len(), ..self }
    }

    /// Checks that there are `height` lines of `width`.
    #[inline(always)]
    pub(super) fn assert_holds(&self, height: usize, width: usize) {
        let last = height.saturating_sub(1).saturating_mul(self.stride);
        assert!(height == 0 || last.saturating_add(width) <= self.data.len());
    }

    /// `count` elements of a line, from `at`.
    ///
    /// # Safety
    ///
    /// They must lie within a size that has passed [`Self::assert_holds`].
    #[inline(always)]
    pub(super) unsafe fn piece(&self, line: usize, at: usize, count: usize) -> &'a [T] {
        debug_assert!(line * self.stride + at + count <= self.data.len());
        // SAFETY: the caller keeps the elements within `data`.
        unsafe { slice::from_raw_parts(self.data.as_ptr().add(line * self.stride + at), count) }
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

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Part of some of the lines.
    pub fn part(&mut self, lines: Range<usize>, columns: Range<usize>) -> LinesMut<'_, T> {
        assert!(lines.end <= self.height && columns.end <= self.width);
        let start = self.start.wrapping_add(lines.start * self.stride + columns.start);
        LinesMut { start, height: lines.len(), width: columns.len(), borrow: PhantomData, ..*self }
    }

    /// The same lines, which must be at least `height` of `width`. A loop keeps such a copy in
    /// registers, but would read the original again after every store.
    #[inline(always)]
    pub(super) fn checked(&mut self, height: usize, width: usize) -> LinesMut<'_, T> {
        assert!(height <= self.height && width <= self.width);
        LinesMut { borrow: PhantomData, ..*self }
    }

    /// `count` elements of a line, from `at`.
    ///
    /// # Safety
    ///
    /// They must lie within a size that has passed [`Self::checked`].
    #[inline(always)]
    pub(super) unsafe fn piece(&mut self, line: usize, at: usize, count: usize) -> &mut [T] {
        debug_assert!(line < self.height && at + count <= self.width);
        // SAFETY: the caller keeps the elements within a line that the constructor was given.
        unsafe { slice::from_raw_parts_mut(self.start.add(line * self.stride + at), count) }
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
    /// Those of all the elements.
    bytes: usize,
}

/// A pointer that is never read through.
#[derive(Clone, Copy)]
struct Address(*const u8);

// SAFETY: nothing is accessed through the pointer.
unsafe impl Send for Address {}
// SAFETY: as for `Send`.
unsafe impl Sync for Address {}

impl Ahead {
    pub const NOTHING: Self =
        Self { address: Address(std::ptr::null()), line_bytes: 0, element_bytes: 0, bytes: 0 };

    pub fn new(start: *const u8, line_bytes: usize, element_bytes: usize, elements: usize) -> Self {
        Self { address: Address(start), line_bytes, element_bytes, bytes: elements * element_bytes }
    }

    /// Prefetches so many `bytes` after those that are `done`, as if no gaps lay between the lines.
    #[inline(always)]
    pub fn fetch_run(self, done: &mut usize, bytes: usize) {
        if *done < self.bytes {
            for line in 0..bytes.div_ceil(64) {
                prefetch(self.address.0.wrapping_add(*done + 64 * line));
            }
            *done += bytes;
        }
    }

    /// Prefetches what stands for `count` elements of a panel of `T`.
    #[inline(always)]
    pub fn fetch_vector<T>(self, line: usize, at: usize, count: usize) {
        if self.element_bytes != 0 {
            for part in 0..count.div_ceil(64 / size_of::<T>()) {
                let at = at + part * (64 / size_of::<T>());
                prefetch(
                    self.address.0.wrapping_add(line * self.line_bytes + at * self.element_bytes),
                );
            }
        }
    }
}
