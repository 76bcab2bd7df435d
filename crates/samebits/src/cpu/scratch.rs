//! Cache-sized working memory, which each thread reuses.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct CacheLine([u8; 64]);

impl CacheLine {
    pub const ZERO: Self = Self([0; 64]);
}

// SAFETY: the type is 64 plain bytes with no padding.
unsafe impl Zeroable for CacheLine {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for CacheLine {}

/// Blocks come in powers of two, and those up to 4 MiB are kept.
const CLASSES: usize = 17;
/// Scratch may be dropped by another thread than its own, so each list needs a limit.
const KEPT_PER_CLASS: usize = 16;

thread_local! {
    static FREE: RefCell<[Vec<Box<[CacheLine]>>; CLASSES]> =
        const { RefCell::new([const { Vec::new() }; CLASSES]) };
}

/// A slice of bounded size, aligned to a cache line, that holds whatever it held last.
pub(crate) struct Scratch<T> {
    lines: Box<[CacheLine]>,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Scratch<T> {
    #[inline]
    pub fn new(length: usize) -> Self {
        Self { lines: take(length * size_of::<T>()), length, element: PhantomData }
    }

    pub fn filled(length: usize, value: T) -> Self {
        let mut scratch = Self::new(length);
        scratch.fill(value);
        scratch
    }
}

fn take(bytes: usize) -> Box<[CacheLine]> {
    let lines = bytes.div_ceil(size_of::<CacheLine>()).next_power_of_two();
    let kept = FREE.try_with(|free| free.borrow_mut().get_mut(lines.ilog2() as usize)?.pop());
    kept.ok().flatten().unwrap_or_else(|| vec![CacheLine::ZERO; lines].into())
}

fn give_back(lines: Box<[CacheLine]>) {
    // This fails only while the thread is ending, and then the block is freed.
    let _ = FREE.try_with(|free| {
        if let Some(list) = free.borrow_mut().get_mut(lines.len().ilog2() as usize)
            && list.len() < KEPT_PER_CLASS
        {
            list.push(lines);
        }
    });
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        give_back(mem::take(&mut self.lines));
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        let bytes: &[u8] = bytemuck::cast_slice(&self.lines);
        bytemuck::cast_slice(&bytes[..self.length * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.lines);
        bytemuck::cast_slice_mut(&mut bytes[..self.length * size_of::<T>()])
    }
}
