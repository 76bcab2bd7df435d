//! What kernels need of each instruction set beyond `fearless_simd`'s portable operations.

use fearless_simd::prelude::*;
use samebits_math::narrow::{f16_to_f32, f32_to_f16};

use super::SIDE;

/// An instruction set that kernels are compiled for.
///
/// Only [`dispatch!`](super::dispatch) names the types that implement this, and only after
/// [`Context`](crate::Context) has found that the processor has them. So code that is generic over
/// a `Backend` runs only where its instructions exist.
pub(crate) trait Backend: Simd {
    /// Whether there is a fused multiply-add.
    const FUSED: bool;
    /// How many vector registers there are.
    const REGISTERS: usize = 16;

    /// The proof that the instructions exist.
    fn new() -> Self;

    /// Loads fewer bytes than a vector has, in whole 32-bit words, and zeros after them.
    #[inline(always)]
    fn load_part(bytes: &[u8]) -> Self::u8s {
        let mut vector = Self::u8s::splat(Self::new(), 0);
        let words = vector.as_mut_slice().as_chunks_mut::<4>().0;
        for (index, word) in words.iter_mut().enumerate() {
            *word = bytes.as_chunks().0.get(index).copied().unwrap_or_default();
        }
        vector
    }

    /// Stores the first whole 32-bit words of a vector.
    #[inline(always)]
    fn store_part(vector: Self::u8s, bytes: &mut [u8]) {
        for (index, word) in vector.as_slice().as_chunks::<4>().0.iter().enumerate() {
            if let Some(slot) = bytes.as_chunks_mut().0.get_mut(index) {
                *slot = *word;
            }
        }
    }

    /// Stores a vector at the start of `bytes`, past the caches if that is aligned to the vector's
    /// size. The thread must call [`fence`] before anything else touches those bytes.
    #[inline(always)]
    fn stream(vector: Self::u8s, bytes: &mut [u8]) {
        vector.store_slice(&mut bytes[..Self::u8s::LEN]);
    }

    /// `value * 2^exponent` where `wanted` and zero elsewhere, if there is an instruction for it.
    #[inline(always)]
    fn scale(
        _value: Self::f32s,
        _exponent: Self::f32s,
        _wanted: Self::mask32s,
    ) -> Option<Self::f32s> {
        None
    }

    /// Transposes the square in the first vectors and returns true, if there is a quicker way to do
    /// that than interleaving whole vectors.
    #[inline(always)]
    fn transpose(_square: &mut [Self::f32s; SIDE]) -> bool {
        false
    }

    /// Fills in bytes of `into` that are still zero. Each of `picks` is the index of a byte of
    /// `from`, or 255 to leave that byte of `into` alone.
    #[inline(always)]
    fn pick(into: Self::u8s, from: Self::u8s, picks: Self::u8s) -> Self::u8s {
        into | from.swizzle_dyn_precise(picks)
    }

    /// [`Self::pick`], for picks that keep aligned 32-bit words together.
    #[inline(always)]
    fn pick_words(into: Self::u8s, from: Self::u8s, picks: Self::u8s) -> Self::u8s {
        Self::pick(into, from, picks)
    }

    /// Widens one vector's worth of `f16` from the start of `halves`.
    #[inline(always)]
    fn load_f16(halves: &[[u8; 2]]) -> Self::f32s {
        let halves = &halves[..Self::f32s::LEN];
        Self::f32s::from_fn(Self::new(), |lane| f16_to_f32(u16::from_le_bytes(halves[lane])))
    }

    /// Narrows a vector, whose NaNs are canonical, into the start of `halves`.
    #[inline(always)]
    fn store_f16(vector: Self::f32s, halves: &mut [[u8; 2]]) {
        for (half, &value) in halves[..Self::f32s::LEN].iter_mut().zip(vector.as_slice()) {
            *half = f32_to_f16(value).to_le_bytes();
        }
    }
}

#[cfg(target_arch = "aarch64")]
pub(crate) use arm::*;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::*;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    pub(crate) use fearless_simd::{Avx2, Avx512, Sse2 as Baseline};
    use fearless_simd::{f32x8, f32x16, u8x16, u8x32, u8x64};

    use super::{Backend, SIDE};

    /// Starts to bring the cache line at `address`, which may be anything, into the second level.
    #[inline(always)]
    pub(crate) fn prefetch<T>(address: *const T) {
        // SAFETY: SSE is part of x86-64, and a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }

    /// Orders this thread's streaming stores before whatever follows.
    #[inline(always)]
    pub(crate) fn fence() {
        // SAFETY: SSE is part of x86-64.
        unsafe { _mm_sfence() }
    }

    macro_rules! stream {
        ($vector:ty, $instruction:ident) => {
            #[inline(always)]
            fn stream(vector: $vector, bytes: &mut [u8]) {
                let bytes = &mut bytes[..size_of::<$vector>()];
                if bytes.as_ptr().addr().is_multiple_of(bytes.len()) {
                    // SAFETY: `vector` proves the instruction; `bytes` is aligned and long enough.
                    unsafe { $instruction(bytes.as_mut_ptr().cast(), vector.into()) }
                } else {
                    vector.store_slice(bytes);
                }
            }
        };
    }

    /// Each stage replaces every two lines that are so far apart with two shuffles of them. The first
    /// two transpose squares of four, but leave their middle lines swapped.
    macro_rules! transpose {
        ($($distance:literal: $low:expr, $high:expr;)+) => {
            #[inline(always)]
            fn transpose(square: &mut [Self::f32s; SIDE]) -> bool {
                $(for line in 0..Self::f32s::LEN {
                    if line & $distance == 0 {
                        let (a, b) = (square[line].into(), square[line + $distance].into());
                        // SAFETY: see `Backend`.
                        let (low, high) = unsafe { ($low(a, b), $high(a, b)) };
                        square[line] = low.simd_into(Self::new());
                        square[line + $distance] = high.simd_into(Self::new());
                    }
                })+
                for four in 0..Self::f32s::LEN / 4 {
                    square.swap(4 * four + 1, 4 * four + 2);
                }
                true
            }
        };
    }

    impl Backend for Baseline {
        const FUSED: bool = false;

        #[inline(always)]
        fn new() -> Self {
            // SAFETY: SSE2 is part of x86-64.
            unsafe { Self::assume_supported() }
        }

        stream!(u8x16<Self>, _mm_stream_si128);
    }

    /// The mask of the 32-bit words that lie within the first `bytes` of a vector.
    #[inline(always)]
    fn first_words(simd: Avx2, bytes: usize) -> __m256i {
        let ends = fearless_simd::i32x8::from_slice(simd, &[4, 8, 12, 16, 20, 24, 28, 32]);
        ends.simd_le(bytes.min(32) as i32).to_vector().into()
    }

    impl Backend for Avx2 {
        const FUSED: bool = true;

        #[inline(always)]
        fn new() -> Self {
            // SAFETY: see `Backend`.
            unsafe { Self::assume_supported() }
        }

        #[inline(always)]
        fn load_part(bytes: &[u8]) -> u8x32<Self> {
            let mask = first_words(Self::new(), bytes.len());
            // SAFETY: see `Backend`; the mask covers only words within `bytes`.
            unsafe { _mm256_maskload_epi32(bytes.as_ptr().cast(), mask) }.simd_into(Self::new())
        }

        #[inline(always)]
        fn store_part(vector: u8x32<Self>, bytes: &mut [u8]) {
            let mask = first_words(Self::new(), bytes.len());
            // SAFETY: see `Backend`; the mask covers only words within `bytes`.
            unsafe { _mm256_maskstore_epi32(bytes.as_mut_ptr().cast(), mask, vector.into()) }
        }

        stream!(u8x32<Self>, _mm256_stream_si256);

        transpose! {
            1: _mm256_unpacklo_ps, _mm256_unpackhi_ps;
            2: _mm256_shuffle_ps::<0x44>, _mm256_shuffle_ps::<0xee>;
            4: _mm256_permute2f128_ps::<0x20>, _mm256_permute2f128_ps::<0x31>;
        }

        #[inline(always)]
        fn pick_words(into: u8x32<Self>, from: u8x32<Self>, picks: u8x32<Self>) -> u8x32<Self> {
            // SAFETY: see `Backend`.
            unsafe {
                let picked =
                    _mm256_permutevar8x32_epi32(from.into(), _mm256_srli_epi32::<2>(picks.into()));
                _mm256_blendv_epi8(picked, into.into(), picks.into()).simd_into(Self::new())
            }
        }

        #[inline(always)]
        fn load_f16(halves: &[[u8; 2]]) -> f32x8<Self> {
            let halves = u8x16::from_slice(Self::new(), halves[..8].as_flattened());
            // SAFETY: see `Backend`.
            unsafe { _mm256_cvtph_ps(halves.into()) }.simd_into(Self::new())
        }

        #[inline(always)]
        fn store_f16(vector: f32x8<Self>, halves: &mut [[u8; 2]]) {
            // SAFETY: see `Backend`.
            let narrowed = unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(vector.into()) };
            u8x16::simd_from(Self::new(), narrowed).store_slice(halves[..8].as_flattened_mut());
        }
    }

    /// The mask of the first `bytes` of a vector.
    #[inline(always)]
    fn first_bytes(_: Avx512, bytes: usize) -> u64 {
        // SAFETY: the token proves BMI2.
        unsafe { _bzhi_u64(u64::MAX, bytes.min(64) as u32) }
    }

    impl Backend for Avx512 {
        const FUSED: bool = true;
        const REGISTERS: usize = 32;

        #[inline(always)]
        fn new() -> Self {
            // SAFETY: see `Backend`.
            unsafe { Self::assume_supported() }
        }

        #[inline(always)]
        fn load_part(bytes: &[u8]) -> u8x64<Self> {
            let mask = first_bytes(Self::new(), bytes.len());
            // SAFETY: see `Backend`; the mask covers only `bytes`.
            unsafe { _mm512_maskz_loadu_epi8(mask, bytes.as_ptr().cast()) }.simd_into(Self::new())
        }

        #[inline(always)]
        fn store_part(vector: u8x64<Self>, bytes: &mut [u8]) {
            let mask = first_bytes(Self::new(), bytes.len());
            // SAFETY: see `Backend`; the mask covers only `bytes`.
            unsafe { _mm512_mask_storeu_epi8(bytes.as_mut_ptr().cast(), mask, vector.into()) }
        }

        stream!(u8x64<Self>, _mm512_stream_si512);

        transpose! {
            1: _mm512_unpacklo_ps, _mm512_unpackhi_ps;
            2: _mm512_shuffle_ps::<0x44>, _mm512_shuffle_ps::<0xee>;
            4: _mm512_shuffle_f32x4::<0x88>, _mm512_shuffle_f32x4::<0xdd>;
            8: _mm512_shuffle_f32x4::<0x88>, _mm512_shuffle_f32x4::<0xdd>;
        }

        #[inline(always)]
        fn scale(
            value: f32x16<Self>,
            exponent: f32x16<Self>,
            wanted: Self::mask32s,
        ) -> Option<f32x16<Self>> {
            let wanted = wanted.to_bitmask() as u16;
            // SAFETY: see `Backend`.
            Some(
                unsafe { _mm512_maskz_scalef_ps(wanted, value.into(), exponent.into()) }
                    .simd_into(Self::new()),
            )
        }

        #[inline(always)]
        fn load_f16(halves: &[[u8; 2]]) -> f32x16<Self> {
            let halves = u8x32::from_slice(Self::new(), halves[..16].as_flattened());
            // SAFETY: see `Backend`.
            unsafe { _mm512_cvtph_ps(halves.into()) }.simd_into(Self::new())
        }

        #[inline(always)]
        fn store_f16(vector: f32x16<Self>, halves: &mut [[u8; 2]]) {
            // SAFETY: see `Backend`.
            let narrowed = unsafe { _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(vector.into()) };
            u8x32::simd_from(Self::new(), narrowed).store_slice(halves[..16].as_flattened_mut());
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::{float32x4_t, uint16x4_t};
    use std::arch::asm;

    use fearless_simd::f32x4;
    use fearless_simd::prelude::*;
    pub(crate) use fearless_simd::{Fallback as Baseline, Neon};

    use super::Backend;

    /// Starts to bring the cache line at `address`, which may be anything, into the second level.
    #[inline(always)]
    pub(crate) fn prefetch<T>(address: *const T) {
        // SAFETY: a prefetch never faults.
        unsafe {
            asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        }
    }

    /// Nothing: streaming stores are ordinary ones here, since Arm cores detect streams themselves.
    #[inline(always)]
    pub(crate) fn fence() {}

    impl Backend for Baseline {
        const FUSED: bool = false;

        #[inline(always)]
        fn new() -> Self {
            Self::new()
        }
    }

    impl Backend for Neon {
        const FUSED: bool = true;
        const REGISTERS: usize = 32;

        #[inline(always)]
        fn new() -> Self {
            // SAFETY: see `Backend`.
            unsafe { Self::assume_supported() }
        }

        #[inline(always)]
        fn load_f16(halves: &[[u8; 2]]) -> f32x4<Self> {
            let halves: uint16x4_t = bytemuck::pod_read_unaligned(halves[..4].as_flattened());
            let wide: float32x4_t;
            // SAFETY: the instruction is part of NEON, and touches only these registers.
            unsafe {
                asm!("fcvtl {:v}.4s, {:v}.4h", out(vreg) wide, in(vreg) halves, options(pure, nomem, nostack))
            };
            wide.simd_into(Self::new())
        }

        #[inline(always)]
        fn store_f16(vector: f32x4<Self>, halves: &mut [[u8; 2]]) {
            let (wide, narrow): (float32x4_t, uint16x4_t);
            wide = vector.into();
            // SAFETY: the instruction is part of NEON, and touches only these registers.
            unsafe {
                asm!("fcvtn {:v}.4h, {:v}.4s", out(vreg) narrow, in(vreg) wide, options(pure, nomem, nostack))
            };
            halves[..4].as_flattened_mut().copy_from_slice(bytemuck::bytes_of(&narrow));
        }
    }
}
