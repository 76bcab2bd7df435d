//! One register of `f32` or `f64`, as [`Lanes`].

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;
use samebits_math::Lanes;
use samebits_math::rounding::{hasty_fma, software_fma, software_scale_down};

use super::{Backend, Pair, SIDE, Vector, interleaved};

/// A register of `f32`.
#[derive(Clone, Copy)]
pub(crate) struct Singles<S: Backend>(S::f32s);

/// A register of `f64`.
#[derive(Clone, Copy)]
pub(crate) struct Doubles<S: Backend>(S::f64s);

macro_rules! operators {
    ($name:ident: $($trait:ident $method:ident),+) => {$(
        impl<S: Backend> $trait for $name<S> {
            type Output = Self;
            #[cfg_attr(optimised, inline(always))]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )+};
}

/// Implements all that is the same for both types; `$own` is the rest of [`Lanes`].
macro_rules! register {
    ($name:ident, $scalar:ty, $floats:ident, $mask:ident, $($own:tt)+) => {
        operators!($name: Add add, Sub sub, Mul mul, Div div);

        impl<S: Backend> Neg for $name<S> {
            type Output = Self;
            #[cfg_attr(optimised, inline(always))]
            fn neg(self) -> Self {
                Self(-self.0)
            }
        }

        impl<S: Backend> Lanes for $name<S> {
            type Scalar = $scalar;
            type Mask = S::$mask;

            #[cfg_attr(optimised, inline(always))]
            fn broadcast(value: $scalar) -> Self {
                Self(S::$floats::splat(S::new(), value))
            }
            #[cfg_attr(optimised, inline(always))]
            fn is_lt(self, other: Self) -> S::$mask {
                self.0.simd_lt(other.0)
            }
            #[cfg_attr(optimised, inline(always))]
            fn is_le(self, other: Self) -> S::$mask {
                self.0.simd_le(other.0)
            }
            #[cfg_attr(optimised, inline(always))]
            fn is_eq(self, other: Self) -> S::$mask {
                self.0.simd_eq(other.0)
            }
            #[cfg_attr(optimised, inline(always))]
            fn same_bits(self, other: Self) -> S::$mask {
                self.0.to_bits().simd_eq(other.0.to_bits())
            }
            #[cfg_attr(optimised, inline(always))]
            fn select(mask: S::$mask, yes: Self, no: Self) -> Self {
                Self(mask.select(yes.0, no.0))
            }
            #[cfg_attr(optimised, inline(always))]
            fn and(self, other: Self) -> Self {
                Self((self.0.to_bits() & other.0.to_bits()).bitcast())
            }
            #[cfg_attr(optimised, inline(always))]
            fn or(self, other: Self) -> Self {
                Self((self.0.to_bits() | other.0.to_bits()).bitcast())
            }
            #[cfg_attr(optimised, inline(always))]
            fn bits_add(self, other: Self) -> Self {
                Self((self.0.to_bits() + other.0.to_bits()).bitcast())
            }
            #[cfg_attr(optimised, inline(always))]
            fn bits_sub(self, other: Self) -> Self {
                Self((self.0.to_bits() - other.0.to_bits()).bitcast())
            }
            #[cfg_attr(optimised, inline(always))]
            fn bits_max(self, other: Self) -> Self {
                Self(self.0.to_bits().max(other.0.to_bits()).bitcast())
            }
            #[cfg_attr(optimised, inline(always))]
            fn bits_shl(self, count: u32) -> Self {
                Self((self.0.to_bits() << count).bitcast())
            }
            #[cfg_attr(optimised, inline(always))]
            fn bits_shr(self, count: u32) -> Self {
                Self((self.0.to_bits() >> count).bitcast())
            }
            // The minimum and maximum of x86 are defined as these two are. Arm's are not.
            #[cfg(target_arch = "x86_64")]
            #[cfg_attr(optimised, inline(always))]
            fn min_or(self, other: Self) -> Self {
                Self(self.0.min(other.0))
            }
            #[cfg(target_arch = "x86_64")]
            #[cfg_attr(optimised, inline(always))]
            fn max_or(self, other: Self) -> Self {
                Self(self.0.max(other.0))
            }
            $($own)+
        }

        impl<S: Backend> Vector for $name<S> {
            const LANES: usize = S::$floats::LEN;

            #[cfg_attr(optimised, inline(always))]
            fn load(values: &[$scalar]) -> Self {
                Self(S::$floats::from_slice(S::new(), &values[..Self::LANES]))
            }
            #[cfg_attr(optimised, inline(always))]
            fn load_part(values: &[$scalar]) -> Self {
                Self(S::load_part(bytemuck::cast_slice(values)).bitcast())
            }
            #[cfg_attr(optimised, inline(always))]
            fn store(self, values: &mut [$scalar]) {
                self.0.store_slice(&mut values[..Self::LANES]);
            }
            #[cfg_attr(optimised, inline(always))]
            fn store_part(self, values: &mut [$scalar]) {
                S::store_part(self.0.bitcast(), bytemuck::cast_slice_mut(values));
            }
            #[cfg_attr(optimised, inline(always))]
            fn stream(self, values: &mut [$scalar]) {
                S::stream(self.0.bitcast(), bytemuck::cast_slice_mut(values));
            }

            #[cfg_attr(optimised, inline(always))]
            fn set_lanes(mask: S::$mask) -> u64 {
                mask.to_bitmask()
            }
            #[cfg_attr(optimised, inline(always))]
            fn interleave(self, other: Self) -> (Self, Self) {
                let (low, high) = self.0.interleave(other.0);
                (Self(low), Self(high))
            }
            #[cfg_attr(optimised, inline(always))]
            fn transposed(mut square: [Self; SIDE]) -> [Self; SIDE] {
                let mut words = [S::f32s::splat(S::new(), 0.0); SIDE];
                for line in 0..Self::LANES {
                    words[line] = square[line].0.bitcast();
                }
                if size_of::<$scalar>() != 4 || !S::transpose(&mut words) {
                    return interleaved(square);
                }
                for line in 0..Self::LANES {
                    square[line] = Self(words[line].bitcast());
                }
                square
            }
        }
    };
}

register! {
    Singles, f32, f32s, mask32s,
    type Wide = Pair<Doubles<S>>;

    #[cfg_attr(optimised, inline(always))]
    fn bits_as_count(self) -> Self::Wide {
        // Both 16-bit halves convert to `f32` exactly.
        let count: S::i32s = self.0.bitcast();
        let (high, low) = (Self((count >> 16).to_float()), Self((count & 0xffff).to_float()));
        (high * Self::splat(65536.0)).widen() + low.widen()
    }
    #[cfg_attr(optimised, inline(always))]
    fn widen(self) -> Self::Wide {
        let (low, high) = self.0.widen();
        Pair(Doubles(low), Doubles(high))
    }
    #[cfg_attr(optimised, inline(always))]
    fn narrow(Pair(low, high): Self::Wide) -> Self {
        Self(low.0.narrow(high.0))
    }
    #[cfg_attr(optimised, inline(always))]
    fn scale_down(self, exponent: Self, wanted: S::mask32s) -> Self {
        match S::scale(self.0, exponent.0, wanted) {
            Some(scaled) => Self(scaled),
            None => software_scale_down(self, exponent, wanted),
        }
    }
    #[cfg_attr(optimised, inline(always))]
    fn fma(self, factor: Self, term: Self) -> Self {
        #[cold]
        #[inline(never)]
        fn carefully<V: Lanes<Scalar = f32>>(a: V, b: V, c: V) -> V {
            software_fma(a, b, c)
        }
        if S::FUSED {
            return Self(self.0.mul_add_precise(factor.0, term.0));
        }
        let (result, Pair(low, high)) = hasty_fma(self, factor, term);
        if (low | high).any_true() { carefully(self, factor, term) } else { result }
    }
}

register! {
    Doubles, f64, f64s, mask64s,
    type Wide = Self;

    #[cfg_attr(optimised, inline(always))]
    fn bits_as_count(self) -> Self {
        Self(self.0.bitcast::<S::i64s>().to_float())
    }
    #[cfg_attr(optimised, inline(always))]
    fn widen(self) -> Self {
        self
    }
    #[cfg_attr(optimised, inline(always))]
    fn narrow(wide: Self) -> Self {
        wide
    }
    #[cfg_attr(optimised, inline(always))]
    fn fma(self, factor: Self, term: Self) -> Self {
        #[inline(never)]
        fn each<S: Backend>(a: S::f64s, b: S::f64s, c: S::f64s) -> S::f64s {
            S::f64s::from_fn(S::new(), |lane| a[lane].fma(b[lane], c[lane]))
        }
        Self(if S::FUSED { self.0.mul_add_precise(factor.0, term.0) } else { each::<S>(self.0, factor.0, term.0) })
    }
}
