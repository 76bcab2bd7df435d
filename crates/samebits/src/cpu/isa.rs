//! The instruction sets that kernels are compiled for.

use fearless_simd::Level;

use crate::names::named_enum;

named_enum! {
    /// An instruction set. Each kernel is compiled for all that the target can have, and one is
    /// chosen at run time.
    pub enum Isa as "instruction set" {
        /// What every processor of the target has (SSE2 on x86-64), with no use of FMA.
        Scalar = "scalar",
        /// AVX2 with FMA and F16C.
        Avx2 = "avx2",
        /// AVX-512 as Intel's Ice Lake and AMD's Zen 4 have it.
        Avx512 = "avx512",
        /// Arm's Advanced SIMD.
        Neon = "neon",
    }
}

impl Isa {
    /// Whether this machine can run it.
    pub fn is_available(self) -> bool {
        match (self, Level::new()) {
            (Self::Scalar, _) => true,
            #[cfg(target_arch = "x86_64")]
            (Self::Avx2, level) => level.as_avx2().is_some(),
            #[cfg(target_arch = "x86_64")]
            (Self::Avx512, level) => level.as_avx512().is_some(),
            #[cfg(target_arch = "aarch64")]
            (Self::Neon, level) => level.as_neon().is_some(),
            _ => false,
        }
    }

    /// Those that this machine can run, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|isa| isa.is_available())
    }

    pub(crate) fn best() -> Self {
        Self::available().last().unwrap_or(Self::Scalar)
    }
}
