//! The operations that formulas are written in, and their meaning on one number.

use core::fmt::Debug;
use core::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use crate::{DType, rounding};

/// One or more floats, operated on independently.
///
/// Every implementation gives, in each lane, the bits that the one for `f32` or `f64` gives. Only
/// the sign and payload of a NaN are left open, so results pass through [`Lanes::canonical`].
pub trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The type of one lane.
    type Scalar: Float;
    /// One truth value per lane.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;
    /// As many lanes of `f64`.
    type Wide: WideLanes;

    /// `value` in every lane.
    fn broadcast(value: Self::Scalar) -> Self;

    /// `self < other`; false if either is NaN.
    fn is_lt(self, other: Self) -> Self::Mask;
    /// `self <= other`; false if either is NaN.
    fn is_le(self, other: Self) -> Self::Mask;
    /// `self == other`; false if either is NaN, and true for zeros of either sign.
    fn is_eq(self, other: Self) -> Self::Mask;
    /// Whether the bit patterns are equal.
    fn same_bits(self, other: Self) -> Self::Mask;
    /// `yes` where `mask` is set, `no` elsewhere.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// Bitwise and.
    fn and(self, other: Self) -> Self;
    /// Bitwise or.
    fn or(self, other: Self) -> Self;
    /// The wrapping sum of the bit patterns, as integers.
    fn bits_add(self, other: Self) -> Self;
    /// The wrapping difference of the bit patterns, as integers.
    fn bits_sub(self, other: Self) -> Self;
    /// The larger bit pattern, as an unsigned integer.
    fn bits_max(self, other: Self) -> Self;
    /// The bit pattern shifted left.
    fn bits_shl(self, count: u32) -> Self;
    /// The bit pattern shifted right, with zeros entering.
    fn bits_shr(self, count: u32) -> Self;
    /// The value of the bit pattern as a signed integer, whose magnitude must be below 2^53.
    fn bits_as_count(self) -> Self::Wide;

    /// The same value in `f64`.
    fn widen(self) -> Self::Wide;
    /// The nearest value, ties to even.
    fn narrow(wide: Self::Wide) -> Self;

    /// `self * factor + term`, rounded once.
    fn fma(self, factor: Self, term: Self) -> Self;

    /// One step of a polynomial, `self * factor + term`: rounded once in `f32`, twice in `f64`.
    ///
    /// Processors without FMA can fuse `f32` quickly through `f64`, but have nothing wider for
    /// `f64`, so its polynomials are designed to do without.
    #[inline(always)]
    fn madd(self, factor: Self, term: Self) -> Self {
        if Self::Scalar::SINGLE { self.fma(factor, term) } else { self * factor + term }
    }

    /// `self * 2^exponent`, rounded once, where `wanted`; and zero elsewhere. `self` lies between
    /// ½ and 2, and `exponent` is an integer from 0 down to 60 below that of the least normal number.
    #[inline(always)]
    fn scale_down(self, exponent: Self, wanted: Self::Mask) -> Self {
        rounding::software_scale_down(self, exponent, wanted)
    }

    /// `value`, rounded to the lane's type, in every lane.
    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::broadcast(<Self::Scalar as Lanes>::narrow(value))
    }

    /// The low bits of `bits` in every lane.
    #[inline(always)]
    fn splat_bits(bits: u64) -> Self {
        Self::broadcast(Self::Scalar::from_raw(bits))
    }

    /// `self` if it is below `other`; otherwise, NaN and equal zeros included, `other`.
    #[inline(always)]
    fn min_or(self, other: Self) -> Self {
        Self::select(self.is_lt(other), self, other)
    }

    /// `self` if it is above `other`; otherwise, NaN and equal zeros included, `other`.
    #[inline(always)]
    fn max_or(self, other: Self) -> Self {
        Self::select(other.is_lt(self), self, other)
    }

    /// The value without its sign.
    #[inline(always)]
    fn magnitude(self) -> Self {
        self.and(Self::splat_bits((1 << (Self::Scalar::BITS - 1)) - 1))
    }

    /// Whether the value is neither infinite nor NaN.
    #[inline(always)]
    fn finite(self) -> Self::Mask {
        self.magnitude().is_lt(Self::splat(f64::INFINITY))
    }

    /// Whether the value is a zero of either sign.
    #[inline(always)]
    fn is_zero(self) -> Self::Mask {
        self.is_eq(Self::splat(0.0))
    }

    /// The one NaN that arithmetic returns: positive and quiet, with no payload.
    #[inline(always)]
    fn nan() -> Self {
        Self::splat_bits(Self::Scalar::NAN_BITS)
    }

    /// `self`, with any NaN replaced by [`Lanes::nan`].
    #[inline(always)]
    fn canonical(self) -> Self {
        Self::select(self.is_eq(self), self, Self::nan())
    }
}

/// Lanes of `f64`.
pub trait WideLanes: Lanes<Scalar = f64, Wide = Self> {}

impl<W: Lanes<Scalar = f64, Wide = W>> WideLanes for W {}

/// A type that arithmetic is done in: `f32` or `f64`.
pub trait Float:
    Lanes<Scalar = Self, Mask = bool, Wide = f64> + Debug + PartialOrd + Send + Sync + 'static
{
    /// The dtype.
    const DTYPE: DType;
    /// Whether this is `f32`, whose products and short sums are exact in `f64`.
    const SINGLE: bool = Self::BITS == 32;
    /// The width in bits.
    const BITS: u32 = 8 * Self::DTYPE.size() as u32;
    /// The stored bits of the significand.
    const FRACTION: u32 = Self::DTYPE.precision() - 1;
    /// The bits of [`Lanes::nan`].
    const NAN_BITS: u64 = (1 << (Self::BITS - 1)) - (1 << (Self::FRACTION - 1));

    /// The digits of an [exact sum](crate::sum::Exact) of such numbers.
    type Limbs: Copy + Send + Sync + AsRef<[i64]> + AsMut<[i64]>;
    /// The digits of zero.
    const NO_LIMBS: Self::Limbs;

    /// The number whose bits are the low bits of `bits`.
    fn from_raw(bits: u64) -> Self;
    /// The bits, extended with zeros.
    fn to_raw(self) -> u64;
}

macro_rules! scalar {
    ($float:ty, $dtype:ident, $bits:ty, $signed:ty, $limbs:literal, $fma:expr) => {
        impl Float for $float {
            const DTYPE: DType = DType::$dtype;
            type Limbs = [i64; $limbs];
            const NO_LIMBS: Self::Limbs = [0; $limbs];

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }
            #[inline(always)]
            fn to_raw(self) -> u64 {
                self.to_bits().into()
            }
        }

        impl Lanes for $float {
            type Scalar = Self;
            type Mask = bool;
            type Wide = f64;

            #[inline(always)]
            fn broadcast(value: Self) -> Self {
                value
            }
            #[inline(always)]
            fn is_lt(self, other: Self) -> bool {
                self < other
            }
            #[inline(always)]
            fn is_le(self, other: Self) -> bool {
                self <= other
            }
            #[inline(always)]
            fn is_eq(self, other: Self) -> bool {
                self == other
            }
            #[inline(always)]
            fn same_bits(self, other: Self) -> bool {
                self.to_bits() == other.to_bits()
            }
            #[inline(always)]
            fn select(mask: bool, yes: Self, no: Self) -> Self {
                if mask { yes } else { no }
            }
            #[inline(always)]
            fn and(self, other: Self) -> Self {
                Self::from_bits(self.to_bits() & other.to_bits())
            }
            #[inline(always)]
            fn or(self, other: Self) -> Self {
                Self::from_bits(self.to_bits() | other.to_bits())
            }
            #[inline(always)]
            fn bits_add(self, other: Self) -> Self {
                Self::from_bits(self.to_bits().wrapping_add(other.to_bits()))
            }
            #[inline(always)]
            fn bits_sub(self, other: Self) -> Self {
                Self::from_bits(self.to_bits().wrapping_sub(other.to_bits()))
            }
            #[inline(always)]
            fn bits_max(self, other: Self) -> Self {
                Self::from_bits(self.to_bits().max(other.to_bits()))
            }
            #[inline(always)]
            fn bits_shl(self, count: u32) -> Self {
                Self::from_bits(self.to_bits() << count)
            }
            #[inline(always)]
            fn bits_shr(self, count: u32) -> Self {
                Self::from_bits(self.to_bits() >> count)
            }
            #[inline(always)]
            fn bits_as_count(self) -> f64 {
                self.to_bits() as $signed as f64
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn narrow(wide: f64) -> Self {
                wide as Self
            }
            #[inline(always)]
            fn fma(self, factor: Self, term: Self) -> Self {
                $fma(self, factor, term)
            }
            // Chosen among integers: a compiler may treat one NaN as being as good as another.
            #[inline(always)]
            fn canonical(self) -> Self {
                let is_nan = Some(self.magnitude().to_raw()) > Self::DTYPE.nan_threshold();
                Self::from_raw(if is_nan { Self::NAN_BITS } else { self.to_raw() })
            }
        }
    };
}

// Every GPU has the instructions. Whether a CPU has them is known only at run time.
#[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu"))]
use core::{f32::math::mul_add as single_fma, f64::math::mul_add as double_fma};
#[cfg(not(any(target_arch = "nvptx64", target_arch = "amdgpu")))]
use {libm::fma as double_fma, rounding::software_fma as single_fma};

// Limbs hold 32 bits each: the exponent range, the significand, and 64 bits for carries.
scalar!(f32, F32, u32, i32, 11, single_fma);
scalar!(f64, F64, u64, i64, 68, double_fma);
