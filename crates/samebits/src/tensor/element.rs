//! The Rust types of elements.

use bytemuck::NoUninit;
use half::{bf16, f16};

use crate::DType;

/// A Rust type that stands for a [`DType`].
///
/// Complex numbers are `[f32; 2]` and `[f64; 2]`. The 8-bit floats have no Rust type: give their
/// bytes to [`View::from_bytes`](crate::View::from_bytes).
pub trait Element: NoUninit + sealed::Sealed {
    /// The dtype.
    const DTYPE: DType;
}

pub(crate) mod sealed {
    pub trait Sealed {
        /// The element held in `bytes`, which need not be aligned.
        fn read(bytes: &[u8]) -> Self;
    }
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),+) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Sealed for $type {
            #[inline]
            fn read(bytes: &[u8]) -> Self {
                bytemuck::pod_read_unaligned(bytes)
            }
        }
    )+};
}

elements!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, i8 => I8, i16 => I16, i32 => I32, i64 => I64);
elements!(f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, [f32; 2] => C64, [f64; 2] => C128);

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::Sealed for bool {
    fn read(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }
}
