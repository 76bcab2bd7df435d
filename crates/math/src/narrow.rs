//! Floats narrower than `f32`, as bits. Widening is exact; narrowing rounds to nearest, ties to
//! even, and gives the canonical NaN. The 16-bit conversions have no branches, so loops vectorise.

use crate::rounding::pow2;

/// The value of a `bf16`.
#[inline(always)]
pub fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// The nearest `bf16`.
#[inline(always)]
pub fn f32_to_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16;
    (if value.is_nan() { 0x7fc0 } else { rounded }) as u16
}

/// The value of an `f16`.
#[inline(always)]
pub fn f16_to_f32(bits: u16) -> f32 {
    let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, i32::from(bits & 0x7fff));
    let rebias = if magnitude >= 0x7c00 { 255 - 31 } else { 127 - 15 };
    let normal = ((magnitude << 13) + (rebias << 23)) as u32;
    let subnormal = (magnitude as f32 * pow2(-24) as f32).to_bits();
    f32::from_bits(sign | if magnitude < 0x400 { subnormal } else { normal })
}

/// The nearest `f16`.
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u16 {
    let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs().to_bits());
    let rounded = magnitude + 0xfff + (magnitude >> 13 & 1);
    let normal = (rounded.wrapping_sub((127 - 15) << 23) >> 13).min(0x7c00);
    // The spacing of numbers just above one half is that of subnormal `f16`.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let bits = sign | if value.abs() < pow2(-14) as f32 { subnormal } else { normal };
    (if value.is_nan() { 0x7e00 } else { bits }) as u16
}

/// The value of a `float8_e5m2`, which is the upper half of an `f16`.
pub fn f8e5m2_to_f32(bits: u8) -> f32 {
    f16_to_f32(u16::from(bits) << 8)
}

/// The value of a `float8_e4m3fn`.
pub fn f8e4m3_to_f32(bits: u8) -> f32 {
    let (sign, magnitude) = (u16::from(bits & 0x80) << 8, u16::from(bits & 0x7f));
    // The fields fit those of an `f16`, whose exponent bias is 8 larger.
    if magnitude == 0x7f { f32::NAN } else { f16_to_f32(sign | magnitude << 7) * 256.0 }
}
