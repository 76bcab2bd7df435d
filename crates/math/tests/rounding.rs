//! Casts and the software FMA against independent implementations.

use half::{bf16, f16};
use samebits_math::narrow::*;
use samebits_math::rounding::{hasty_fma, narrow_for, software_fma};
use samebits_math::{DType, Lanes};

#[test]
fn every_half_widens_exactly() {
    for bits in 0..=u16::MAX {
        let same =
            |ours: f32, theirs: f32| ours.canonical().to_bits() == theirs.canonical().to_bits();
        assert!(same(f16_to_f32(bits), f16::from_bits(bits).to_f32_const()), "{bits:#x}");
        assert!(same(bf16_to_f32(bits), bf16::from_bits(bits).to_f32_const()), "{bits:#x}");
    }
}

#[test]
fn narrowing_rounds_to_nearest_even_around_every_boundary() {
    for bits in (0..1 << 20).flat_map(|top: u32| [0, 1, 0xfff].map(|low| top << 12 | low)) {
        let value = f32::from_bits(bits);
        let expected = match value.is_nan() {
            true => (0x7e00, 0x7fc0),
            false => (f16::from_f32_const(value).to_bits(), bf16::from_f32_const(value).to_bits()),
        };
        assert_eq!((f32_to_f16(value), f32_to_bf16(value)), expected, "{bits:#x}");
    }
}

#[test]
fn narrowing_a_double_to_a_half_rounds_once() {
    type Format = (DType, fn(u16) -> f32, fn(f32) -> u16, u16);
    let formats: [Format; 2] = [
        (DType::F16, f16_to_f32, f32_to_f16, 0x7bff),
        (DType::BF16, bf16_to_f32, f32_to_bf16, 0x7f7f),
    ];
    for (dtype, widen, narrow, largest) in formats {
        for below in 0..largest {
            let tie = f64::from(widen(below)).midpoint(widen(below + 1).into());
            let found = [tie.next_down(), tie, tie.next_up()].map(|x| narrow(narrow_for(dtype, x)));
            assert_eq!(found, [below, below + below % 2, below + 1], "{dtype} {below:#x}");
        }
    }
}

#[test]
fn eight_bit_floats_have_their_published_values() {
    assert_eq!(
        [0x01, 0x08, 0x38, 0x7e, 0xb8].map(f8e4m3_to_f32),
        [1.0 / 512.0, 1.0 / 64.0, 1.0, 448.0, -1.0]
    );
    assert_eq!(
        [0x01, 0x3c, 0x7b, 0xfc].map(f8e5m2_to_f32),
        [1.0 / 65536.0, 1.0, 57344.0, f32::NEG_INFINITY]
    );
    assert_eq!((0..=255).filter(|&bits| f8e4m3_to_f32(bits).is_nan()).count(), 2);
    assert_eq!((0..=255).filter(|&bits| f8e5m2_to_f32(bits).is_nan()).count(), 6);
}

#[test]
fn software_fma_rounds_a_subnormal_once() {
    let [a, b, c] = [0x9700_0800, 0x1cff_f001, 0x0001_0002].map(f32::from_bits);
    assert_eq!(software_fma(a, b, c).to_bits(), 0x0001_0001);
    assert!(hasty_fma(a, b, c).1);
    // The sum in `f64` is a tie that the exact sum is just short of.
    let (a, b, c) = (1.0 + f32::EPSILON, 1.0 - f32::EPSILON, 16_777_218.0);
    assert_eq!((software_fma(a, b, c), hasty_fma(a, b, c)), (c, (c + 2.0, true)));
}

#[test]
#[expect(clippy::disallowed_methods, reason = "the instruction is the oracle")]
fn software_fma_agrees_with_the_instruction() {
    #[cfg(target_arch = "x86_64")]
    if !std::is_x86_feature_detected!("fma") {
        return println!("skipped: this machine has no FMA");
    }
    let mut state = 1u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 32) as u32
    };
    for _ in 0..500_000 {
        // Short significands make ties common, and a term near the product makes it cancel.
        let [a, b, any] = [(); 3].map(|()| f32::from_bits(next() & !0 << (next() % 20)));
        for c in [any, -(a * b), a * b * 16_777_216.0, f32::from_bits(next() >> 10)] {
            let (ours, theirs) = (software_fma(a, b, c), a.mul_add(b, c));
            let (hasty, doubtful) = hasty_fma(a, b, c);
            assert!(
                doubtful || hasty.canonical().same_bits(theirs.canonical()),
                "{a:e} {b:e} {c:e}"
            );
            assert_eq!(
                ours.canonical().to_bits(),
                theirs.canonical().to_bits(),
                "{a:e} {b:e} {c:e}"
            );
        }
    }
}
