//! What a failed check leaves behind on a GPU, in a debug build.

use core::ffi::CStr;

/// Where a kernel panicked. The host reads it after each launch, and clears it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fault {
    /// Zero if nothing has failed.
    pub line: u32,
    /// The end of the file's path, padded with zeros.
    pub file: [u8; 124],
}

impl Fault {
    /// The name of the module's one instance.
    pub const SYMBOL: &CStr = c"SAMEBITS_FAULT";
    /// No fault.
    pub const NONE: Self = Self { line: 0, file: [0; _] };
}

#[cfg(device)]
#[unsafe(no_mangle)]
static mut SAMEBITS_FAULT: Fault = Fault::NONE;

/// The first thread to panic records where. Each then exits, and barriers do not wait for threads
/// that have exited. Those that go on are checked at every access too.
#[cfg(device)]
#[panic_handler]
#[inline(never)]
fn record(panic: &core::panic::PanicInfo) -> ! {
    use core::sync::atomic::AtomicU32;
    use core::sync::atomic::Ordering::Relaxed;

    let (file, line) = panic.location().map_or(("", u32::MAX), |at| (at.file(), at.line()));
    // SAFETY: threads reach `line` only through this atomic.
    let claim = unsafe { AtomicU32::from_ptr(&raw mut SAMEBITS_FAULT.line) };
    if claim.compare_exchange(0, line, Relaxed, Relaxed).is_ok() {
        let skipped = file.len().saturating_sub(Fault::NONE.file.len());
        for (at, byte) in file.bytes().skip(skipped).enumerate() {
            // SAFETY: the index is within the array, which only the claiming thread writes.
            unsafe { (&raw mut SAMEBITS_FAULT.file).cast::<u8>().add(at).write_volatile(byte) };
        }
    }
    crate::thread::machine::exit()
}
