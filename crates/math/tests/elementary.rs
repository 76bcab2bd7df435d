//! The elementary functions against higher precision.

#![allow(clippy::disallowed_methods, reason = "the platform's functions are the oracle")]

use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;
use samebits_math::elementary::{exp, exp_nonpositive, log1p_nonnegative};

/// Numbers from 0 to 1 that are spread evenly and never repeat.
fn spread(count: u64) -> impl Iterator<Item = f64> {
    (0..count).map(|index| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / 2f64.powi(53))
}

fn big(value: f64) -> FBig<HalfEven> {
    FBig::try_from(value).unwrap().with_precision(120).value()
}

fn ulps(found: f64, truth: FBig<HalfEven>) -> f64 {
    let ulp = big(found.next_up() - found);
    ((big(found) - truth) / ulp).to_f64().value().abs()
}

fn check_single_exp(x: f32) {
    let (found, truth) = (exp(x), f64::from(x).exp());
    if x <= 0.0 {
        assert_eq!(found.to_bits(), exp_nonpositive(x).to_bits(), "{x:e}");
    }
    let nearest = truth as f32;
    if nearest.is_finite() {
        let ulp = f64::from(nearest.next_up()).min(2f64.powi(128)) - f64::from(nearest);
        assert!((f64::from(found) - truth).abs() < ulp, "exp({x:e}) = {found:e}, not {truth:e}");
    } else {
        assert!(found == nearest || (found.is_nan() && x.is_nan()), "exp({x:e}) = {found:e}");
    }
}

#[test]
fn single_exp_is_within_one_ulp() {
    (0..=u32::MAX).step_by(4099).map(f32::from_bits).for_each(check_single_exp);
    spread(200_000).for_each(|at| check_single_exp((at * 200.0 - 110.0) as f32));
}

#[test]
#[ignore = "sweeps every f32, which takes minutes"]
fn single_exp_is_within_one_ulp_everywhere() {
    (0..=u32::MAX).map(f32::from_bits).for_each(check_single_exp);
}

#[test]
fn double_exp_is_within_one_and_a_half_ulp() {
    for x in spread(3000).flat_map(|at| [at * 1454.0 - 744.3, at * 2.0 - 1.0]) {
        assert!(ulps(exp(x), big(x).exp()) < 1.5, "{x:e}");
        assert!(x > 0.0 || exp(x) == exp_nonpositive(x), "{x:e}");
    }
}

#[test]
fn exp_is_exact_at_its_edges() {
    let infinity = f64::INFINITY;
    for (x, expected) in [(0.0, 1.0), (-0.0, 1.0), (-infinity, 0.0), (-1e30, 0.0), (1e30, infinity)]
    {
        assert_eq!((exp(x), exp(x as f32)), (expected, expected as f32), "{x}");
    }
    assert!(exp(f64::NAN).is_nan());
    assert_eq!((exp_nonpositive(f32::NAN), exp_nonpositive(f64::NAN)), (0.0, 0.0));
}

#[test]
fn log1p_is_within_one_and_a_half_ulp() {
    for x in spread(3000).skip(1).flat_map(|at| [at * 3.0, 2f64.powf(at * 140.0 - 80.0)]) {
        assert!(ulps(log1p_nonnegative(x), big(x).ln_1p()) < 1.5, "{x:e}");
    }
    for tiny in [0.0, 5e-324, 1e-300] {
        assert_eq!(log1p_nonnegative(tiny), tiny);
    }
    assert!(log1p_nonnegative(f64::NAN).is_nan());
}
