//! Global and shared memory. Every access is checked in the simulator and in debug builds.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

use samebits_math::compare::Summary;
use samebits_math::fingerprint::Digest;
use samebits_math::softmax::{Denominator, Leaders};
use samebits_math::sum::Estimate;

use crate::Thread;
use crate::thread::machine;

/// A type that threads can pass to each other.
///
/// # Safety
///
/// It must have no padding, and any bits must be a value of it.
pub unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($(for<$item:ident>)? [$type:ty]),+) => {$(
        // SAFETY: each is a number, or is made of fields of one plain type.
        unsafe impl$(<$item: Plain>)? Plain for $type {}
    )+};
}

plain!([u8], [u16], [u32], [u64], [u128], [i64], [f32], [f64], [Summary], [Digest], [Pair], [Wide]);
plain!(for<T> [[T; 2]], for<T> [[T; 3]], for<T> [[T; 4]], for<T> [Four<T>]);
plain!(for<T> [Leaders<T>], for<T> [Denominator<T>], for<T> [Estimate<T>]);

/// Eight bytes, which one instruction loads or stores.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(crate) struct Pair(pub [u32; 2]);

/// Four floats, aligned for the widest loads and stores.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(crate) struct Four<C>(pub [C; 4]);

/// Sixteen bytes, which one instruction loads or stores.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(crate) struct Wide(pub [u32; 4]);

impl Wide {
    pub fn from_halves([low, high]: [u64; 2]) -> Self {
        Self([low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32])
    }

    pub fn bits(self) -> u128 {
        let [low, high] = self.halves().map(u128::from);
        low | high << 64
    }

    pub fn halves(self) -> [u64; 2] {
        let [a, b, c, d] = self.0.map(u64::from);
        [a | b << 32, c | d << 32]
    }
}

/// Checks an access of a `T` at byte `start` of the `bytes` that lie at `address`.
#[track_caller]
#[inline(always)]
fn check<T>(address: u64, bytes: u64, start: u64) {
    if cfg!(any(not(device), debug_assertions)) {
        let size = size_of::<T>() as u64;
        let is_aligned = address.wrapping_add(start).is_multiple_of(align_of::<T>() as u64);
        if !(start < bytes && size <= bytes - start && is_aligned) {
            #[cfg(device)]
            panic!();
            #[cfg(not(device))]
            panic!("{size} bytes at {start} are misaligned or outside a buffer of {bytes} bytes");
        }
    }
}

/// Elements in global memory. The default is absent, and stands for an operand that is not given.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Buffer<T> {
    address: u64,
    bytes: u64,
    elements: PhantomData<T>,
}

impl<T: Plain> Buffer<T> {
    /// The memory at `address`.
    ///
    /// # Safety
    ///
    /// While any kernel uses the buffer, so many `bytes` must be allocated there, on the device that
    /// runs it. If the kernel writes to them, the host must not hold a reference to them.
    pub unsafe fn new(address: u64, bytes: u64) -> Self {
        Self { address, bytes, elements: PhantomData }
    }

    /// Whether the operand is given.
    pub fn is_present(self) -> bool {
        self.address != 0
    }

    /// The same bytes as elements of another type.
    pub fn cast<U>(self) -> Buffer<U> {
        Buffer { address: self.address, bytes: self.bytes, elements: PhantomData }
    }

    /// The address of the first byte.
    pub fn address(self) -> u64 {
        self.address
    }

    #[track_caller]
    #[inline(always)]
    fn pointer<U>(self, start: u64) -> *mut U {
        check::<U>(self.address, self.bytes, start);
        (self.address as *mut u8).wrapping_add(start as usize).cast()
    }

    /// The `U` at byte `start`.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn read<U: Plain>(self, start: u64) -> U {
        // SAFETY: the pointer is within the buffer. Only a release build on a GPU has not checked.
        unsafe { self.pointer::<U>(start).read() }
    }

    /// The 16 bytes at byte `start`.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn read_wide(self, start: u64) -> Wide {
        // SAFETY: as for `read`.
        unsafe { machine::load_wide(self.pointer::<Wide>(start)) }
    }

    /// Sets the `U` at byte `start`.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn write<U: Plain>(self, start: u64, value: U) {
        // SAFETY: as for `read`.
        unsafe { self.pointer::<U>(start).write(value) }
    }

    /// An element.
    #[track_caller]
    pub fn get(self, index: u64) -> T {
        self.read(index.wrapping_mul(size_of::<T>() as u64))
    }

    /// Sets an element.
    #[track_caller]
    pub fn set(self, index: u64, value: T) {
        self.write(index.wrapping_mul(size_of::<T>() as u64), value);
    }
}

impl Buffer<u64> {
    /// An element that threads update together. Only integers can be.
    #[track_caller]
    pub(crate) fn atomic<'a>(self, index: u64) -> &'a AtomicU64 {
        // SAFETY: as for `read`, and no kernel lets the reference outlive the launch.
        unsafe { AtomicU64::from_ptr(self.pointer(index.wrapping_mul(8))) }
    }
}

/// What a thread does with some shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It reads.
    Read,
    /// It writes.
    Write,
    /// It reads or updates atomically.
    Atomic,
}

/// Elements in a block's shared memory, which at first holds anything.
#[derive(Clone, Copy)]
pub struct Shared<T> {
    thread: Thread,
    start: u32,
    elements: PhantomData<T>,
}

impl<T: Plain> Shared<T> {
    pub(crate) fn new(thread: Thread, start: u32) -> Self {
        Self { thread, start, elements: PhantomData }
    }

    /// The byte at which an element starts.
    #[track_caller]
    fn locate(self, index: u32) -> u32 {
        let start = self.start + index * size_of::<T>() as u32;
        check::<T>(0, self.thread.grid.shared.into(), start.into());
        start
    }

    /// Where an element is. The simulator is told what is done with it.
    #[track_caller]
    fn pointer(self, index: u32, access: Access) -> *mut T {
        self.thread.machine.shared(self.locate(index), size_of::<T>(), access).cast()
    }

    /// An element.
    #[track_caller]
    pub fn get(self, index: u32) -> T {
        // SAFETY: as for `Buffer::read`.
        unsafe {
            core::cfg_select! {
                target_arch = "nvptx64" => machine::load_shared(self.locate(index)),
                _ => self.pointer(index, Access::Read).read(),
            }
        }
    }

    /// Sets an element.
    #[track_caller]
    pub fn set(self, index: u32, value: T) {
        // SAFETY: as for `Buffer::read`.
        unsafe {
            core::cfg_select! {
                target_arch = "nvptx64" => machine::store_shared(self.locate(index), value),
                _ => self.pointer(index, Access::Write).write(value),
            }
        }
    }
}

impl Shared<u32> {
    /// Adds to an element atomically, and returns what it was.
    #[track_caller]
    pub(crate) fn fetch_add(self, index: u32, value: u32) -> u32 {
        let pointer = self.pointer(index, Access::Atomic);
        // SAFETY: as for `Buffer::read`.
        unsafe { AtomicU32::from_ptr(pointer) }.fetch_add(value, Relaxed)
    }
}

impl Shared<u64> {
    /// An element that threads update together.
    #[track_caller]
    pub(crate) fn atomic<'a>(self, index: u32) -> &'a AtomicU64 {
        let pointer = self.pointer(index, Access::Atomic);
        // SAFETY: as for `Buffer::atomic`.
        unsafe { AtomicU64::from_ptr(pointer) }
    }
}
