//! Two vectors that act as one.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use samebits_math::Lanes;

use super::Vector;

/// The lower and the upper lanes of a vector or mask of twice the width. It holds `f32` lanes
/// widened to `f64`, and unrolls loops.
#[derive(Clone, Copy)]
pub(crate) struct Pair<V>(pub V, pub V);

macro_rules! operators {
    ($($trait:ident $method:ident($($other:ident)?)),+) => {$(
        impl<V: $trait<Output = V>> $trait for Pair<V> {
            type Output = Self;
            #[cfg_attr(optimised, inline(always))]
            fn $method(self $(, $other: Self)?) -> Self {
                Self(self.0.$method($($other.0)?), self.1.$method($($other.1)?))
            }
        }
    )+};
}

operators!(Add add(b), Sub sub(b), Mul mul(b), Div div(b), Neg neg());
operators!(BitAnd bitand(b), BitOr bitor(b), Not not());

macro_rules! halves {
    ($result:ty: $($method:ident($($other:ident),*)),+) => {$(
        #[cfg_attr(optimised, inline(always))]
        fn $method(self $(, $other: Self)*) -> $result {
            Pair(self.0.$method($($other.0),*), self.1.$method($($other.1),*))
        }
    )+};
}

impl<V: Lanes> Lanes for Pair<V> {
    type Scalar = V::Scalar;
    type Mask = Pair<V::Mask>;
    type Wide = Pair<V::Wide>;

    halves!(Self::Mask: is_lt(b), is_le(b), is_eq(b), same_bits(b));
    halves!(Self: and(b), or(b), bits_add(b), bits_sub(b), bits_max(b));
    halves!(Self: min_or(b), max_or(b), fma(b, c));
    halves!(Self::Wide: bits_as_count(), widen());

    #[cfg_attr(optimised, inline(always))]
    fn broadcast(value: V::Scalar) -> Self {
        Self(V::broadcast(value), V::broadcast(value))
    }
    #[cfg_attr(optimised, inline(always))]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Self(V::select(mask.0, yes.0, no.0), V::select(mask.1, yes.1, no.1))
    }
    #[cfg_attr(optimised, inline(always))]
    fn scale_down(self, exponent: Self, wanted: Self::Mask) -> Self {
        Self(self.0.scale_down(exponent.0, wanted.0), self.1.scale_down(exponent.1, wanted.1))
    }
    #[cfg_attr(optimised, inline(always))]
    fn bits_shl(self, count: u32) -> Self {
        Self(self.0.bits_shl(count), self.1.bits_shl(count))
    }
    #[cfg_attr(optimised, inline(always))]
    fn bits_shr(self, count: u32) -> Self {
        Self(self.0.bits_shr(count), self.1.bits_shr(count))
    }
    #[cfg_attr(optimised, inline(always))]
    fn narrow(wide: Self::Wide) -> Self {
        Self(V::narrow(wide.0), V::narrow(wide.1))
    }
}

impl<V: Vector> Vector for Pair<V> {
    const LANES: usize = 2 * V::LANES;

    #[cfg_attr(optimised, inline(always))]
    fn load(values: &[V::Scalar]) -> Self {
        let (low, high) = values[..Self::LANES].split_at(V::LANES);
        Self(V::load(low), V::load(high))
    }
    #[cfg_attr(optimised, inline(always))]
    fn load_part(values: &[V::Scalar]) -> Self {
        let (low, high) = values.split_at(values.len().min(V::LANES));
        Self(V::load_part(low), V::load_part(high))
    }
    #[cfg_attr(optimised, inline(always))]
    fn store(self, values: &mut [V::Scalar]) {
        let (low, high) = values[..Self::LANES].split_at_mut(V::LANES);
        self.0.store(low);
        self.1.store(high);
    }
    #[cfg_attr(optimised, inline(always))]
    fn store_part(self, values: &mut [V::Scalar]) {
        let (low, high) = values.split_at_mut(values.len().min(V::LANES));
        self.0.store_part(low);
        self.1.store_part(high);
    }
    #[cfg_attr(optimised, inline(always))]
    fn stream(self, values: &mut [V::Scalar]) {
        let (low, high) = values[..Self::LANES].split_at_mut(V::LANES);
        self.0.stream(low);
        self.1.stream(high);
    }

    #[cfg_attr(optimised, inline(always))]
    fn set_lanes(mask: Self::Mask) -> u64 {
        V::set_lanes(mask.0) | V::set_lanes(mask.1) << V::LANES
    }
    #[cfg_attr(optimised, inline(always))]
    fn interleave(self, other: Self) -> (Self, Self) {
        let (low, high) = (self.0.interleave(other.0), self.1.interleave(other.1));
        (Self(low.0, low.1), Self(high.0, high.1))
    }
}
