//! The value of one element, whatever its dtype.

use core::fmt;

use crate::narrow::{
    bf16_to_f32, f8e4m3_to_f32, f8e5m2_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16,
};
use crate::rounding::{narrow_for, two_sum};
use crate::{DType, Float, Kind, Lanes};

/// A number of any dtype, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A bool.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// A real float.
    Float(f64),
    /// The real and imaginary parts.
    Complex(f64, f64),
}

impl Value {
    /// The value of an element of `dtype` whose bits are the low bits of `bits`.
    #[inline(always)]
    pub fn decode(dtype: DType, bits: u128) -> Self {
        let spare = 128 - 8 * dtype.size() as u32;
        match dtype.kind() {
            Kind::Bool => Self::Bool(bits as u8 != 0),
            Kind::Unsigned => Self::Int((bits << spare >> spare) as i128),
            Kind::Signed => Self::Int((bits as i128) << spare >> spare),
            Kind::Float => Self::Float(real(dtype, bits as u64)),
            Kind::Complex => {
                let imaginary = (bits >> (4 * dtype.size())) as u64;
                Self::Complex(real(dtype, bits as u64), real(dtype, imaginary))
            }
        }
    }

    /// The value of a bool or an integer.
    #[inline(always)]
    pub fn integer(self) -> Option<i128> {
        match self {
            Self::Bool(truth) => Some(truth.into()),
            Self::Int(integer) => Some(integer),
            Self::Float(_) | Self::Complex(..) => None,
        }
    }

    /// The nearest `f64` to the real part, what that misses, and the imaginary part.
    #[inline(always)]
    pub(crate) fn parts(self) -> [f64; 3] {
        match self {
            Self::Float(real) => [real, 0.0, 0.0],
            Self::Complex(real, imaginary) => [real, 0.0, imaginary],
            Self::Bool(truth) => [u8::from(truth).into(), 0.0, 0.0],
            Self::Int(integer) => {
                let (high, low) = ((integer >> 32) as i64 as f64, f64::from(integer as u32));
                let (nearest, missed) = two_sum(high * 4_294_967_296.0, low);
                [nearest, missed, 0.0]
            }
        }
    }

    /// The nearest `f64` to the real part.
    #[inline(always)]
    pub fn real(self) -> f64 {
        self.parts()[0]
    }

    /// Prints the value as an element of `dtype`, with enough digits to tell it from any other.
    pub fn of(self, dtype: DType) -> impl fmt::Display {
        let double = dtype.component() == DType::F64;
        let float = move |value: f64| {
            fmt::from_fn(move |f| match double {
                true => write!(f, "{value:?}"),
                false => write!(f, "{:?}", value as f32),
            })
        };
        fmt::from_fn(move |f| match self {
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Int(integer) => write!(f, "{integer}"),
            Self::Float(real) => write!(f, "{}", float(real)),
            Self::Complex(real, imaginary) => {
                let sign = if imaginary.is_sign_negative() { '-' } else { '+' };
                write!(f, "{}{sign}{}j", float(real), float(imaginary.abs()))
            }
        })
    }
}

impl From<f64> for Value {
    fn from(real: f64) -> Self {
        Self::Float(real)
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Int(integer.into())
    }
}

/// The value of a float of `dtype`, or of one part of a complex number.
#[inline(always)]
pub fn real(dtype: DType, bits: u64) -> f64 {
    match dtype.component() {
        DType::F8E4M3 => f8e4m3_to_f32(bits as u8).into(),
        DType::F8E5M2 => f8e5m2_to_f32(bits as u8).into(),
        DType::F16 => f16_to_f32(bits as u16).into(),
        DType::BF16 => bf16_to_f32(bits as u16).into(),
        DType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the nearest number of `dtype`, which is one of [`DType::ARITHMETIC`].
#[inline(always)]
pub fn nearest(dtype: DType, value: f64) -> u64 {
    let single = narrow_for::<f32>(dtype, value);
    match dtype {
        DType::F16 => f32_to_f16(single).into(),
        DType::BF16 => f32_to_bf16(single).into(),
        DType::F32 => single.to_raw(),
        _ => value.canonical().to_raw(),
    }
}
