//! Converting contiguous elements between their dtype and the type that kernels work in.

use bytemuck::{Pod, cast_slice};
use fearless_simd::prelude::*;
use samebits_math::Lanes;
use samebits_math::narrow::{bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16};
use samebits_math::rounding::narrow_for;

use super::transpose::transpose;
use super::{Lines, LinesMut};
use crate::cpu::simd::{Backend, dispatch};
use crate::{Context, DType};

/// A type that panels hold: `f32` or `f64` for the four float dtypes, `i64` for integers and bools.
pub(crate) trait Staged: Pod + Send + Sync {
    /// The dtype that needs no conversion.
    const STORED: DType;

    /// Converts from elements of another dtype of the family. `u64` wraps around.
    fn convert_from(cx: &Context, dtype: DType, bytes: &[u8], values: &mut [Self]);
    /// Converts to elements of another dtype of the family. NaNs must be canonical.
    fn convert_to(cx: &Context, dtype: DType, values: &[Self], bytes: &mut [u8]);
    /// Writes `height` lines of `from` as the columns of `to`.
    fn transpose(cx: &Context, from: Lines<Self>, height: usize, to: &mut LinesMut<Self>);
}

#[inline(always)]
fn decode<const SIZE: usize, T>(bytes: &[u8], values: &mut [T], convert: impl Fn([u8; SIZE]) -> T) {
    for (value, &element) in values.iter_mut().zip(bytes.as_chunks().0) {
        *value = convert(element);
    }
}

#[inline(always)]
fn encode<const SIZE: usize, T: Copy>(
    values: &[T],
    bytes: &mut [u8],
    convert: impl Fn(T) -> [u8; SIZE],
) {
    for (element, &value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
        *element = convert(value);
    }
}

#[inline(always)]
fn widen_f16<S: Backend>(_: S, bytes: &[u8], values: &mut [f32]) {
    let whole = values.len() - values.len() % S::f32s::LEN;
    let halves = bytes.as_chunks().0.chunks_exact(S::f32s::LEN);
    for (values, halves) in values.chunks_exact_mut(S::f32s::LEN).zip(halves) {
        S::load_f16(halves).store_slice(values);
    }
    decode(&bytes[2 * whole..], &mut values[whole..], |half| f16_to_f32(u16::from_le_bytes(half)));
}

#[inline(always)]
fn narrow_f16<S: Backend>(simd: S, values: &[f32], bytes: &mut [u8]) {
    let whole = values.len() - values.len() % S::f32s::LEN;
    let halves = bytes.as_chunks_mut().0.chunks_exact_mut(S::f32s::LEN);
    for (values, halves) in values.chunks_exact(S::f32s::LEN).zip(halves) {
        S::store_f16(S::f32s::from_slice(simd, values), halves);
    }
    encode(&values[whole..], &mut bytes[2 * whole..], |value| f32_to_f16(value).to_le_bytes());
}

impl Staged for f32 {
    const STORED: DType = DType::F32;

    fn convert_from(cx: &Context, dtype: DType, bytes: &[u8], values: &mut [f32]) {
        dispatch!(cx, simd => match dtype {
            DType::F16 => widen_f16(simd, bytes, values),
            DType::BF16 => decode(bytes, values, |half| bf16_to_f32(u16::from_le_bytes(half))),
            _ => decode(bytes, values, |double| f64::from_le_bytes(double) as f32),
        });
    }

    fn convert_to(cx: &Context, dtype: DType, values: &[f32], bytes: &mut [u8]) {
        dispatch!(cx, simd => match dtype {
            DType::F16 => narrow_f16(simd, values, bytes),
            DType::BF16 => encode(values, bytes, |value| f32_to_bf16(value).to_le_bytes()),
            _ => encode(values, bytes, |value| f64::from(value).canonical().to_le_bytes()),
        });
    }

    fn transpose(cx: &Context, from: Lines<f32>, height: usize, to: &mut LinesMut<f32>) {
        dispatch!(cx, simd => transpose(simd, from, height, to));
    }
}

/// How many elements pass through `f32` at a time, between `f64` and a half.
const STEP: usize = 256;

impl Staged for f64 {
    const STORED: DType = DType::F64;

    fn convert_from(cx: &Context, dtype: DType, bytes: &[u8], values: &mut [f64]) {
        if dtype == DType::F32 {
            return dispatch!(cx, _ => decode(bytes, values, |single| f32::from_le_bytes(single).into()));
        }
        let mut singles = [0.0; STEP];
        for (bytes, values) in bytes.chunks(2 * STEP).zip(values.chunks_mut(STEP)) {
            f32::convert_from(cx, dtype, bytes, &mut singles[..values.len()]);
            Self::convert_from(cx, DType::F32, cast_slice(&singles), values);
        }
    }

    fn convert_to(cx: &Context, dtype: DType, values: &[f64], bytes: &mut [u8]) {
        let narrow = |values, bytes: &mut [u8]| {
            dispatch!(cx, _ => encode(values, bytes, |value| narrow_for::<f32>(dtype, value).to_le_bytes()));
        };
        if dtype == DType::F32 {
            return narrow(values, bytes);
        }
        let mut singles = [0.0; STEP];
        for (bytes, values) in bytes.chunks_mut(2 * STEP).zip(values.chunks(STEP)) {
            narrow(values, bytemuck::cast_slice_mut(&mut singles));
            f32::convert_to(cx, dtype, &singles[..values.len()], bytes);
        }
    }

    fn transpose(cx: &Context, from: Lines<f64>, height: usize, to: &mut LinesMut<f64>) {
        dispatch!(cx, simd => transpose(simd, from, height, to));
    }
}

impl Staged for i64 {
    const STORED: DType = DType::I64;

    fn convert_from(cx: &Context, dtype: DType, bytes: &[u8], values: &mut [i64]) {
        dispatch!(cx, _ => match dtype {
            DType::Bool => decode(bytes, values, |[byte]| (byte != 0).into()),
            DType::U8 => decode(bytes, values, |x| u8::from_le_bytes(x).into()),
            DType::I8 => decode(bytes, values, |x| i8::from_le_bytes(x).into()),
            DType::U16 => decode(bytes, values, |x| u16::from_le_bytes(x).into()),
            DType::I16 => decode(bytes, values, |x| i16::from_le_bytes(x).into()),
            DType::U32 => decode(bytes, values, |x| u32::from_le_bytes(x).into()),
            DType::I32 => decode(bytes, values, |x| i32::from_le_bytes(x).into()),
            _ => decode(bytes, values, i64::from_le_bytes),
        });
    }

    fn convert_to(cx: &Context, dtype: DType, values: &[i64], bytes: &mut [u8]) {
        dispatch!(cx, _ => match dtype.size() {
            1 => encode(values, bytes, |x| [x as u8]),
            2 => encode(values, bytes, |x| (x as u16).to_le_bytes()),
            4 => encode(values, bytes, |x| (x as u32).to_le_bytes()),
            _ => encode(values, bytes, i64::to_le_bytes),
        });
    }

    fn transpose(cx: &Context, from: Lines<i64>, height: usize, to: &mut LinesMut<i64>) {
        let (data, stride) = from.parts();
        let from = Lines::new(cast_slice(data), stride, from.line(0).len());
        f64::transpose(cx, from, height, &mut to.cast());
    }
}
