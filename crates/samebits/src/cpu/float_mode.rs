//! The floating-point mode, which other code in the process may have changed.
//!
//! `torch.set_flush_denormal`, and any library built with `-ffast-math`, leave the thread flushing
//! subnormals to zero, and new threads inherit that.

/// Calls `work` with rounding to nearest, subnormals kept and exceptions masked, and then restores
/// the thread's mode.
#[inline]
pub(crate) fn in_standard_mode<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(register::Mode);
    impl Drop for Restore {
        fn drop(&mut self) {
            register::write(self.0);
        }
    }
    /// The compiler does not know that arithmetic reads the mode, but cannot move it out of a call.
    #[inline(never)]
    fn apart<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    let found = register::read();
    let _restore = (found & register::CONTROL != register::STANDARD).then(|| {
        register::write(register::STANDARD);
        Restore(found)
    });
    apart(work)
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub type Mode = u32;
    /// MXCSR without its sticky exception flags.
    pub const CONTROL: Mode = !0x3f;
    pub const STANDARD: Mode = 0x1f80;

    #[inline]
    pub fn read() -> Mode {
        let mut mode = 0;
        // SAFETY: the instruction writes four bytes to `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
        mode
    }

    pub fn write(mode: Mode) {
        // SAFETY: the mode is the one that Rust assumes, or the one that the caller had.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub type Mode = u64;
    /// All of FPCR.
    pub const CONTROL: Mode = !0;
    pub const STANDARD: Mode = 0;

    #[inline]
    pub fn read() -> Mode {
        let mode;
        // SAFETY: reading FPCR has no effect.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    pub fn write(mode: Mode) {
        // SAFETY: the mode is the one that Rust assumes, or the one that the caller had.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
    }
}

#[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_endian = "little")))]
compile_error!("samebits keeps its promise on x86-64 and little-endian AArch64 only");
