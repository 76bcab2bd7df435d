//! The comparison rules.

use proptest::prelude::*;
use samebits::{Comparator, Context, DType, Rule, Value, View, compare};

use crate::support::*;

const XLA: Rule = Rule::Xla { tolerance: 0.1 };
const ALLCLOSE: Rule = Rule::Allclose { rtol: None, atol: 0.0 };
const RULES: [Rule; 5] = [Rule::Bytes, Rule::Bits, Rule::Ulp { ulps: 3 }, ALLCLOSE, XLA];

fn same(dtype: DType, (a, b): (f64, f64), rule: Rule) -> bool {
    compare(&vector(dtype, &[a]), &vector(dtype, &[b]), rule).unwrap().ok
}

#[test]
fn the_xla_rule_gives_xlas_answers() {
    everywhere(|dtype| {
        for pair in [(NAN, -NAN), (INF, INF), (20.0, 20.1), (0.9, 1.0), (9.0, 10.0)] {
            assert!(same(dtype, pair, XLA), "{dtype} {pair:?}");
        }
        for pair in [(NAN, 1.0), (INF, NAN), (INF, -65504.0), (INF, 20.0), (0.0, 1.0), (20.0, 23.0)]
        {
            assert!(!same(dtype, pair, XLA), "{dtype} {pair:?}");
        }
        let loose = Rule::Xla { tolerance: 0.2 };
        assert!(same(dtype, (20.0, 23.0), loose) && !same(dtype, (20.0, 26.0), loose));
        for pair in [(INF, 65504.0), (-INF, -65504.0)] {
            assert_eq!(same(dtype, pair, XLA), dtype == DType::F16);
        }
        let found = compare(&[100i8, 90, 100, 0, -128], &[101i8, 100, 120, 10, 127], XLA).unwrap();
        assert_eq!(
            found.samples.iter().map(|sample| sample.coordinates[0]).collect::<Vec<_>>(),
            [2, 3, 4]
        );
    });
}

#[test]
fn nan_equals_only_nan_and_zeros_differ_only_in_bits() {
    everywhere(|dtype| {
        assert_eq!(
            RULES.map(|rule| same(dtype, (NAN, -NAN), rule)),
            [false, true, true, true, true]
        );
        assert_eq!(
            RULES.map(|rule| same(dtype, (0.0, -0.0), rule)),
            [false, false, true, true, true]
        );
        assert_eq!(RULES.map(|rule| same(dtype, (NAN, INF), rule)), [false; 5]);
        assert!(!same(dtype, (NAN, 1.0), Rule::Ulp { ulps: u64::MAX }));
    });
}

#[test]
fn allclose_has_no_hidden_absolute_tolerance() {
    everywhere(|dtype| {
        let pair = if dtype == DType::F16 { (1e-7, 5e-7) } else { (1e-9, 5e-9) };
        assert!(!same(dtype, pair, ALLCLOSE));
        assert!(same(dtype, pair, Rule::Allclose { rtol: None, atol: 1e-6 }));
        let half = Rule::Allclose { rtol: Some(0.5), atol: 0.0 };
        assert!(
            same(dtype, (1.0, 2.0), half)
                && !same(dtype, (2.0, 1.0), half)
                && !same(dtype, (1.0, INF), half)
        );
    });
}

#[test]
fn ulps_are_counted_across_zero() {
    everywhere(|dtype| {
        let (a, b) = (
            vector(dtype, &[-least(dtype), 1.0]),
            vector(dtype, &[2.0 * least(dtype), 1.0 + epsilon(dtype)]),
        );
        let found = compare(&a, &b, Rule::Ulp { ulps: 2 }).unwrap();
        assert_eq!(
            (found.mismatches, found.max_ulp, found.max_abs, found.max_rel),
            (1, Some(3), epsilon(dtype), 1.5)
        );
    });
}

#[test]
fn nothing_overflows_or_rounds() {
    everywhere(|_| {
        let found =
            compare(&[f64::MAX], &[f64::MIN], Rule::Allclose { rtol: Some(2.0), atol: 0.0 })
                .unwrap();
        assert_eq!((found.ok, found.max_abs, found.max_rel), (true, INF, 2.0));
        assert!(
            !compare(&[f64::MAX], &[f64::MIN], Rule::Allclose { rtol: Some(1.9), atol: 0.0 })
                .unwrap()
                .ok
        );
        let found = compare(&[i64::MAX], &[i64::MAX - 1], ALLCLOSE).unwrap();
        assert_eq!((found.ok, found.max_ulp, found.max_abs), (false, Some(1), 1.0));
        assert_eq!(compare(&[i64::MAX], &[i64::MIN], Rule::Bits).unwrap().max_ulp, Some(u64::MAX));
        assert!(
            !compare(
                &[(1i64 << 53) + 1],
                &[(1i64 << 53) as f64],
                Rule::Allclose { rtol: Some(0.0), atol: 0.5 }
            )
            .unwrap()
            .ok
        );
        assert_eq!(compare(&[[3.0f32, 4.0]], &[[0.0f32, 0.0]], ALLCLOSE).unwrap().max_abs, 5.0);
    });
}

#[test]
fn a_complex_infinity_equals_only_itself() {
    for rule in [ALLCLOSE, XLA] {
        assert!(compare(&[[INF, 1.0]], &[[INF, 1.0]], rule).unwrap().ok);
        assert!(!compare(&[[INF, 0.0]], &[[INF, 1e30]], rule).unwrap().ok);
    }
}

#[test]
fn differing_dtypes_fail_only_the_rules_about_bits() {
    everywhere(|dtype| {
        let floats = vector(dtype, &[1.0, 2.0]);
        assert_eq!(
            RULES.map(|rule| compare(&floats, &[1u8, 2], rule).unwrap().ok),
            [false, false, false, true, true]
        );
        assert!(!compare(&vector(dtype, &[]), &[0u8; 0], Rule::Bits).unwrap().ok);
    });
}

#[test]
fn samples_are_the_first_mismatches_under_any_threads() {
    let expected = vec![0.0f32; 600_000];
    let mut actual = expected.clone();
    actual.iter_mut().skip(1001).step_by(20_000).for_each(|value| *value = 2.0);
    let comparator =
        Comparator::new(View::new(&expected, &[600, 1000]).unwrap(), Rule::Bits).unwrap();
    for threads in [1, 2, 5] {
        let context = Context::current().unwrap().with_threads(threads).unwrap();
        let found =
            context.install(|| comparator.compare(View::new(&actual, &[600, 1000])?)).unwrap();
        let places: Vec<_> =
            found.samples.iter().map(|sample| sample.coordinates.clone()).collect();
        assert_eq!(places, (0..10).map(|index| vec![1 + 20 * index, 1]).collect::<Vec<_>>());
        assert_eq!((found.mismatches, found.samples[0].actual), (30, Value::Float(2.0)));
    }
}

#[test]
fn samples_of_two_transposed_tensors_are_in_row_major_order() {
    let (actual, expected) = ([0.0f32, 1.0, 0.0, 2.0, 0.0, 0.0], [0.0f32; 6]);
    let [actual, expected] = [&actual, &expected]
        .map(|values| View::new(values, &[2, 3]).unwrap().permute(&[1, 0]).unwrap());
    let found = compare(&actual, &expected, Rule::Bits).unwrap();
    let places: Vec<_> = found.samples.iter().map(|sample| sample.coordinates.clone()).collect();
    assert_eq!(places, [[0, 1], [1, 0]]);
    let close = compare(&actual, &expected, Rule::Ulp { ulps: u64::MAX }).unwrap();
    assert_eq!((close.mismatches, close.max_abs), (0, 2.0));
}

#[test]
fn a_comparison_prints_as_a_report() {
    assert_eq!(
        compare(&[1.5f32, f32::NAN, 3.0], &[1.0f32, 2.0, 3.0], Rule::Bits).unwrap().to_string(),
        "2 of 3 elements differ, 1 of them by NaN; worst: 4194304 ULP, 5.000e-1 absolute, 5.000e-1 relative\n  \
         at [0]: 1.5, expected 1.0\n  at [1]: NaN, expected 2.0"
    );
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn kernels_agree_with_the_reference_on_any_bits(
        first in prop::sample::select(&DType::ALL),
        second in prop::option::weighted(0.3, prop::sample::select(&DType::ALL)),
        rule in prop::sample::select(&RULES),
        context in any_context(),
        (count, seed) in (0..40usize, any::<u64>()),
    ) {
        let (mut random, second) = (Random(seed), second.unwrap_or(first));
        let mut byte = |common: u8| [common, common, common, 0, 0xff, 0x7f, 0x80, 0xf0, 1, random.word() as u8][random.below(10)];
        let a: Vec<_> = (0..count * first.size()).map(|_| byte(0)).collect();
        let b: Vec<_> = (0..count * second.size()).map(|at| byte(a[at % a.len()])).collect();
        let run = || format!("{:?}", compare(View::from_bytes(&a, first, &[count]).unwrap(), View::from_bytes(&b, second, &[count]).unwrap(), rule));
        prop_assert_eq!(context.install(run), context.with_reference().install(run));
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    /// The kernels pass over pairs whose errors seem to be below those that they have met.
    #[test]
    fn a_late_error_counts_however_little_it_exceeds_the_early_ones(
        dtype in float_dtype(),
        context in any_context(),
        (rule, steps, seed) in (0..4usize, 1..5u64, any::<u64>()),
    ) {
        let (mut random, size) = (Random(seed), dtype.size());
        let mut draw = |bits: usize| random.word() >> (64 - bits);
        // Subnormal, or of any size; and a step of one ULP or of about the number itself.
        let base = draw([8 * size - 1, 6][seed as usize % 2]);
        let steps = steps << (seed / 2 % 2 * u64::from(dtype.precision() - 3));
        let mut pairs = vec![[base + steps, base]; 2048];
        let near = base + draw(2) + (draw(1) << (dtype.precision() - 1));
        pairs.push([(near + steps + draw(2)).saturating_sub(1), near]);
        let bytes = [0, 1].map(|side| {
            pairs.iter().flat_map(|pair| pair[side].to_le_bytes().into_iter().take(size)).collect::<Vec<_>>()
        });
        let [a, b] = bytes.each_ref().map(|bytes| View::from_bytes(bytes, dtype, &[2049]).unwrap());
        // Limits just below the late pair's errors, or at them.
        let [late_a, late_b] = [&a, &b].map(|view| view.get(&[2048]).unwrap().real());
        let gap = (late_a - late_b).abs() * (1.0 - draw(1) as f64 * f64::EPSILON);
        let limit = |limit: f64| if limit.is_finite() && limit > 0.0 { limit } else { 1.0 };
        let rule = [
            Rule::Bits,
            Rule::Allclose { rtol: Some(0.0), atol: limit(gap) },
            Rule::Allclose { rtol: Some(limit(gap / late_b.abs())), atol: 0.0 },
            Rule::Xla { tolerance: limit(gap / (late_a.abs().max(late_b.abs()) + 1.0)) },
        ][rule];
        let run = || format!("{:?}", compare(&a, &b, rule).unwrap());
        prop_assert_eq!(context.install(run), context.with_reference().install(run));
    }
}
