//! Element types.

use core::fmt;

/// The type of a tensor's elements.
///
/// The discriminants enter fingerprints, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum DType {
    /// One byte; any value but zero is true.
    Bool = 1,
    /// 8-bit unsigned integer.
    U8 = 2,
    /// 16-bit unsigned integer.
    U16 = 3,
    /// 32-bit unsigned integer.
    U32 = 4,
    /// 64-bit unsigned integer.
    U64 = 5,
    /// 8-bit signed integer.
    I8 = 6,
    /// 16-bit signed integer.
    I16 = 7,
    /// 32-bit signed integer.
    I32 = 8,
    /// 64-bit signed integer.
    I64 = 9,
    /// 8-bit float with 4 exponent bits and no infinities (`float8_e4m3fn`).
    F8E4M3 = 10,
    /// 8-bit float with 5 exponent bits (`float8_e5m2`).
    F8E5M2 = 11,
    /// IEEE binary16.
    F16 = 12,
    /// The upper half of an IEEE binary32.
    BF16 = 13,
    /// IEEE binary32.
    F32 = 14,
    /// IEEE binary64.
    F64 = 15,
    /// Two `f32`: the real part, then the imaginary part.
    C64 = 16,
    /// Two `f64`: the real part, then the imaginary part.
    C128 = 17,
}

/// A family of dtypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// True or false.
    Bool,
    /// Unsigned integers.
    Unsigned,
    /// Two's complement integers.
    Signed,
    /// Real floating-point numbers of any width.
    Float,
    /// Pairs of floating-point numbers.
    Complex,
}

impl DType {
    /// Every dtype.
    pub const ALL: [Self; 17] = {
        use DType::*;
        [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F8E4M3, F8E5M2, F16, BF16, F32, F64, C64, C128]
    };

    /// The dtypes that floating-point ops compute on.
    pub const ARITHMETIC: [Self; 4] = [Self::F16, Self::BF16, Self::F32, Self::F64];

    #[inline]
    const fn traits(self) -> (&'static str, Kind, usize) {
        match self {
            Self::Bool => ("bool", Kind::Bool, 1),
            Self::U8 => ("u8", Kind::Unsigned, 1),
            Self::U16 => ("u16", Kind::Unsigned, 2),
            Self::U32 => ("u32", Kind::Unsigned, 4),
            Self::U64 => ("u64", Kind::Unsigned, 8),
            Self::I8 => ("i8", Kind::Signed, 1),
            Self::I16 => ("i16", Kind::Signed, 2),
            Self::I32 => ("i32", Kind::Signed, 4),
            Self::I64 => ("i64", Kind::Signed, 8),
            Self::F8E4M3 => ("f8e4m3", Kind::Float, 1),
            Self::F8E5M2 => ("f8e5m2", Kind::Float, 1),
            Self::F16 => ("f16", Kind::Float, 2),
            Self::BF16 => ("bf16", Kind::Float, 2),
            Self::F32 => ("f32", Kind::Float, 4),
            Self::F64 => ("f64", Kind::Float, 8),
            Self::C64 => ("c64", Kind::Complex, 8),
            Self::C128 => ("c128", Kind::Complex, 16),
        }
    }

    /// The short name, such as `bf16`.
    #[inline]
    pub const fn name(self) -> &'static str {
        self.traits().0
    }

    /// The family.
    #[inline]
    pub const fn kind(self) -> Kind {
        self.traits().1
    }

    /// The bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        self.traits().2
    }

    /// Whether this is a signed or an unsigned integer type.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// Whether this is one of [`Self::ARITHMETIC`].
    #[inline]
    pub const fn is_arithmetic(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is `f16` or `bf16`.
    #[inline]
    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// The dtype of each part of a complex number; any other dtype is its own component.
    #[inline]
    pub const fn component(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            real => real,
        }
    }

    /// The dtype in which arithmetic on this one is done.
    #[inline]
    pub const fn compute(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// The significant bits of a float, the hidden bit included; the width of any other dtype.
    #[inline]
    pub const fn precision(self) -> u32 {
        match self.component() {
            Self::F8E4M3 => 4,
            Self::F8E5M2 => 3,
            Self::F16 => 11,
            Self::BF16 => 8,
            Self::F32 => 24,
            Self::F64 => 53,
            other => 8 * other.size() as u32,
        }
    }

    /// The largest magnitude, as bits, that is not a NaN. `None` if the dtype has no NaN.
    #[inline]
    pub const fn nan_threshold(self) -> Option<u64> {
        match self.component() {
            Self::F8E4M3 => Some(0x7e),
            Self::F8E5M2 => Some(0x7c),
            Self::F16 => Some(0x7c00),
            Self::BF16 => Some(0x7f80),
            Self::F32 => Some(0x7f80_0000),
            Self::F64 => Some(0x7ff0_0000_0000_0000),
            _ => None,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
