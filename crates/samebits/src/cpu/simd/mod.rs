//! SIMD registers as [`Lanes`], so that the math crate's formulas run on them unchanged.
//!
//! Everything between [`dispatch!`] and an instruction must be `#[inline(always)]`, closures too.
//! A function that is not inlined is compiled without the instruction set: right, but very slow.
//! The operations on registers are inlined only in optimised builds, because an unoptimised one
//! gives each inlined call stack slots of its own, and a kernel would need megabytes.

mod backend;
mod native;
mod pair;

pub(crate) use backend::*;
use bytemuck::Pod;
pub(crate) use pair::Pair;
use samebits_math::{Float, Lanes, WideLanes};

use super::panel::Staged;

/// The most lanes that an [`Unrolled`] vector has. Arrays padded to a multiple of this need no tail loop.
pub(crate) const MAX_LANES: usize = 32;

/// The most lanes in one register.
pub(crate) const SIDE: usize = 16;

/// [`Vector::transposed`], by interleaving.
#[inline(always)]
fn interleaved<V: Vector>(mut square: [V; SIDE]) -> [V; SIDE] {
    for _ in 0..V::LANES.ilog2() {
        let before = square;
        for pair in 0..V::LANES / 2 {
            (square[2 * pair], square[2 * pair + 1]) =
                before[pair].interleave(before[pair + V::LANES / 2]);
        }
    }
    square
}

/// [`Lanes`] that lie side by side in memory.
pub(crate) trait Vector: Lanes<Scalar: Pod> {
    /// How many.
    const LANES: usize;

    /// Loads from the start of `values`.
    fn load(values: &[Self::Scalar]) -> Self;
    /// Loads at most `LANES` values, and zeros after them.
    fn load_part(values: &[Self::Scalar]) -> Self;
    /// Stores at the start of `values`.
    fn store(self, values: &mut [Self::Scalar]);
    /// Stores the first lanes into at most `LANES` values.
    fn store_part(self, values: &mut [Self::Scalar]);
    /// Stores as [`Backend::stream`] does.
    fn stream(self, values: &mut [Self::Scalar]);
    /// One bit per lane of `mask`.
    fn set_lanes(mask: Self::Mask) -> u64;
    /// The lanes of both in turn, as two vectors.
    fn interleave(self, other: Self) -> (Self, Self);

    /// The transpose of the square in the first `LANES` vectors.
    #[inline(always)]
    fn transposed(square: [Self; SIDE]) -> [Self; SIDE] {
        interleaved(square)
    }

    /// Loads `count` values from `at`. A `count` that is visibly `LANES` costs nothing extra.
    #[inline(always)]
    fn read(values: &[Self::Scalar], at: usize, count: usize) -> Self {
        let values = &values[at..at + count];
        if count == Self::LANES { Self::load(values) } else { Self::load_part(values) }
    }

    /// Stores `count` values at `at`, streaming them if asked and they fill the vector.
    #[inline(always)]
    fn write(self, values: &mut [Self::Scalar], at: usize, count: usize, stream: bool) {
        let values = &mut values[at..at + count];
        match (count == Self::LANES, stream) {
            (true, true) => self.stream(values),
            (true, false) => self.store(values),
            (false, _) => self.store_part(values),
        }
    }

    /// The first `count` lanes of `self`, and `rest` after them.
    #[inline(always)]
    fn keep(self, count: usize, rest: f64) -> Self {
        if count == Self::LANES {
            return self;
        }
        let mut indices = [Self::Scalar::splat(0.0); MAX_LANES];
        for (lane, index) in indices.iter_mut().enumerate() {
            *index = Lanes::splat(lane as f64);
        }
        let kept = Self::load(&indices).is_lt(Self::splat(count as i32 as f64));
        Self::select(kept, self, Self::splat(rest))
    }
}

/// A [`Vector`] whose widened form is one too.
pub(crate) trait Register: Vector<Wide: Vector + WideLanes> {}

impl<V: Vector<Wide: Vector>> Register for V {}

/// A type that kernels compute in.
pub(crate) trait Compute: Float + Staged {
    /// A register of it.
    type Register<S: Backend>: Register<Scalar = Self>;
}

/// The vector of `C` that loops over tiles work in: two registers, so that long chains of
/// arithmetic overlap.
pub(crate) type Unrolled<C, S> = Pair<<C as Compute>::Register<S>>;

impl Compute for f32 {
    type Register<S: Backend> = native::Singles<S>;
}

impl Compute for f64 {
    type Register<S: Backend> = native::Doubles<S>;
}

/// Evaluates `$body`, compiled for the context's instruction set, with `$simd` as its [`Backend`].
///
/// The body is expanded once per instruction set, so it should be one call to an
/// `#[inline(always)]` function. Plain loops in that function are vectorised by the compiler.
macro_rules! dispatch {
    ($cx:expr, $simd:pat => $body:expr) => {
        match $cx.isa() {
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx512 => $crate::cpu::simd::dispatch!(@on Avx512, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx2 => $crate::cpu::simd::dispatch!(@on Avx2, $simd => $body),
            #[cfg(target_arch = "aarch64")]
            $crate::Isa::Neon => $crate::cpu::simd::dispatch!(@on Neon, $simd => $body),
            _ => $crate::cpu::simd::dispatch!(@on Baseline, $simd => $body),
        }
    };
    (@on $backend:ident, $simd:pat => $body:expr) => {{
        let backend = <$crate::cpu::simd::$backend as $crate::cpu::simd::Backend>::new();
        fearless_simd::Simd::vectorize(backend, #[inline(always)] || {
            let $simd = backend;
            $body
        })
    }};
}

pub(crate) use dispatch;
