//! Small inputs that libraries commonly get wrong, in every dtype and instruction set.

use std::f64::consts::LN_2;

use samebits::{
    Context, CrossEntropy, DType, OutOfRange, Reduction, SegmentOp, SegmentReduce, Tensor, View,
};

use crate::support::*;

fn reduced(reduction: Reduction) -> CrossEntropy<'static> {
    CrossEntropy { reduction, ..Default::default() }
}

fn segments(op: SegmentOp) -> SegmentReduce<'static> {
    SegmentReduce { op, ..Default::default() }
}

fn zeros(dtype: DType, shape: &[usize]) -> Tensor {
    Tensor::zeros(dtype, shape).unwrap()
}

#[track_caller]
fn assert_near(actual: &Tensor, expected: &[f64], tolerance: f64) {
    let tolerance = tolerance.max(epsilon(actual.dtype()));
    let near = |(found, wanted): (&f64, &f64)| (found - wanted).abs() <= tolerance * wanted.abs();
    assert_eq!(actual.shape().elements(), expected.len());
    assert!(reals(actual).iter().zip(expected).all(near), "{actual:?} is not {expected:?}");
}

/// The three values in each order, as scalars and as rows too wide to be scattered.
fn orders(dtype: DType, [a, b, c]: [f64; 3]) -> impl Iterator<Item = Tensor> {
    let all = [[a, b, c], [a, c, b], [b, a, c], [b, c, a], [c, a, b], [c, b, a]];
    all.into_iter().flat_map(move |order| {
        [1, 20].map(|width| {
            tensor(dtype, &order.map(|value| vec![value; width]).concat(), &[3, width])
        })
    })
}

#[test]
fn a_masked_class_of_probability_zero_adds_nothing() {
    everywhere(|dtype| {
        let (logits, target) = (vector(dtype, &[0.0, 0.0, -INF]), vector(dtype, &[0.5, 0.5, 0.0]));
        let (loss, gradient) =
            samebits::cross_entropy_with_grad(&logits, &target, &Default::default()).unwrap();
        assert_holds(&loss, &[LN_2]);
        assert_holds(&gradient, &[0.0; 3]);
    });
}

#[test]
fn with_nothing_to_average_the_mean_is_nan_and_the_gradient_zero() {
    everywhere(|dtype| {
        let weight = vector(dtype, &[1.0, 2.0, INF]);
        for (rows, weight) in [(0, None), (2, None), (2, Some(weight.view()))] {
            let (logits, labels) =
                (tensor(dtype, &vec![NAN; rows * 3], &[rows, 3]), vec![-100; rows]);
            for (reduction, expected) in [(Reduction::Sum, 0.0), (Reduction::Mean, NAN)] {
                let options = CrossEntropy { weight: weight.clone(), ..reduced(reduction) };
                let (loss, gradient) =
                    samebits::cross_entropy_with_grad(&logits, &labels, &options).unwrap();
                assert_holds(&loss, &[expected]);
                assert_holds(&gradient, &vec![0.0; rows * 3]);
            }
        }
        assert_holds(&samebits::mean(&zeros(dtype, &[2, 0]), 1).unwrap(), &[NAN; 2]);
        assert_holds(&samebits::sum(&zeros(dtype, &[2, 0]), 1).unwrap(), &[0.0; 2]);
    });
}

#[test]
fn ignored_rows_stay_out_of_smoothing_and_of_the_divisor() {
    everywhere(|dtype| {
        for reduction in [Reduction::Sum, Reduction::Mean] {
            let options = CrossEntropy { label_smoothing: 0.5, ..reduced(reduction) };
            assert_holds(
                &samebits::cross_entropy(&zeros(dtype, &[2, 4]), &[2, -100], &options).unwrap(),
                &[2.0 * LN_2],
            );
        }
        let options = CrossEntropy { ignore_index: 1, ..Default::default() };
        assert_holds(
            &samebits::cross_entropy(&zeros(dtype, &[3, 4]), &[1u8, 3, 1], &options).unwrap(),
            &[2.0 * LN_2],
        );
    });
}

#[test]
fn smoothing_survives_masks_of_the_least_float_and_a_weight_of_zero() {
    everywhere(|dtype| {
        let options = CrossEntropy { label_smoothing: 0.5, ..Default::default() };
        let masked = [0.0, f32::MIN, f32::MIN, f32::MIN];
        assert_near(
            &samebits::cross_entropy(&masked, View::scalar(&0), &options).unwrap(),
            &[f64::from(f32::MAX) * 0.375],
            0.0,
        );
        let options = CrossEntropy { weight: Some((&[0.0f32, 1.0]).into()), ..options };
        assert_holds(
            &samebits::cross_entropy(&zeros(dtype, &[2]), View::scalar(&0), &options).unwrap(),
            &[NAN],
        );
    });
}

#[test]
fn an_ignored_row_is_zero_whatever_it_holds() {
    everywhere(|dtype| {
        let logits = tensor(dtype, &[NAN, INF, 0.0, 0.0, -INF, -INF], &[3, 2]);
        for label_smoothing in [0.0, 1.0] {
            let options = CrossEntropy { label_smoothing, ..reduced(Reduction::None) };
            let (losses, gradient) =
                samebits::cross_entropy_with_grad(&logits, &[-100, 0, -100], &options).unwrap();
            let slope = (1.0 - label_smoothing) / 2.0;
            assert_holds(&losses, &[0.0, LN_2, 0.0]);
            assert_holds(&gradient, &[0.0, 0.0, 0.0 - slope, slope, 0.0, 0.0]);
        }
    });
}

#[test]
fn a_row_with_nan_or_infinity_or_no_finite_logit_is_nan() {
    everywhere(|dtype| {
        for logits in [[1.0, NAN, 2.0], [1.0, INF, 2.0], [-INF; 3]]
            .into_iter()
            .flat_map(|row| orders(dtype, row))
        {
            let count = logits.shape().elements();
            assert_holds(&samebits::softmax(&logits, 0).unwrap(), &vec![NAN; count]);
            assert_holds(&samebits::log_softmax(&logits, 0).unwrap(), &vec![NAN; count]);
            let options = CrossEntropy { axis: Some(0), ..Default::default() };
            let (loss, gradient) =
                samebits::cross_entropy_with_grad(&logits, &vec![0; count / 3], &options).unwrap();
            assert_holds(&loss, &[NAN]);
            assert_holds(&gradient, &vec![NAN; count]);
        }
    });
}

#[test]
fn huge_logits_keep_their_loss() {
    everywhere(|dtype| {
        let huge = if dtype == DType::F16 { 65504.0 } else { 134_217_728.0 };
        let loss = samebits::cross_entropy(
            &vector(dtype, &[huge; 3]),
            View::scalar(&1),
            &Default::default(),
        );
        assert_near(&loss.unwrap(), &[1.098_612_288_668_109_8], 0.0);
    });
    assert_holds(&samebits::softmax(&[f64::MIN, f64::MAX, f64::MIN], 0).unwrap(), &[0.0, 1.0, 0.0]);
    assert_holds(&samebits::softmax(&[f32::MIN, f32::NEG_INFINITY], 0).unwrap(), &[1.0, 0.0]);
}

#[test]
fn a_confident_prediction_has_a_loss() {
    everywhere(|dtype| {
        let loss = samebits::cross_entropy(
            &vector(dtype, &[40.0, 0.0]),
            View::scalar(&0),
            &Default::default(),
        );
        assert_near(
            &loss.unwrap(),
            &[if dtype == DType::F16 { 0.0 } else { 4.248_354_255_291_589e-18 }],
            0.0,
        );
    });
}

#[test]
fn a_confident_soft_target_keeps_the_sign_of_its_tiny_gradient() {
    everywhere(|_| {
        let (_, gradient) = samebits::cross_entropy_with_grad(
            &[20.0f32, 0.0],
            &[1.0f32, 1e-8],
            &Default::default(),
        )
        .unwrap();
        assert_near(&gradient, &[7.938_846e-9, -7.938_846e-9], 1e-6);
    });
}

#[test]
fn probabilities_need_not_sum_to_one() {
    everywhere(|dtype| {
        let (logits, target) = (vector(dtype, &[1.0, 2.0, 3.0, 4.0]), vector(dtype, &[2.0; 4]));
        let (_, gradient) =
            samebits::cross_entropy_with_grad(&logits, &target, &Default::default()).unwrap();
        assert_near(&gradient, &[-1.74353, -1.30285, -0.104937, 3.15131], 1e-5);
    });
}

#[test]
fn gradients_are_summed_over_a_broadcast() {
    everywhere(|dtype| {
        let (logits, target) =
            (zeros(dtype, &[2]), tensor(dtype, &[1.0, 0.0, 1.0, 0.0, 0.0, 1.0], &[3, 2]));
        let (one, options) = (View::scalar(&1.0f32), reduced(Reduction::Sum));
        assert_holds(
            &samebits::cross_entropy_backward(&one, &logits, &target, &options).unwrap(),
            &[-0.5, 0.5],
        );
        let for_target = samebits::cross_entropy_target_backward(
            &one,
            &zeros(dtype, &[4, 2]),
            &[0.5f64],
            &options,
        );
        assert_near(&for_target.unwrap(), &[8.0 * LN_2], 1e-7);
    });
}

#[test]
fn the_gradient_of_a_mean_is_one_rounded_quotient() {
    everywhere(|dtype| {
        let upstream = vector(dtype, &[1.0, -6.0]);
        assert_holds(
            &samebits::mean_backward(&upstream, &[3, 2], 0).unwrap(),
            &[1.0 / 3.0, -2.0].repeat(3),
        );
        assert_holds(
            &samebits::sum_backward(&upstream, &[3, 2], 0).unwrap(),
            &[1.0, -6.0].repeat(3),
        );
        assert_holds(&samebits::mean_backward(&upstream, &[0, 2], 0).unwrap(), &[]);
    });
}

#[test]
fn accumulators_are_not_narrow() {
    everywhere(|dtype| {
        assert_holds(&samebits::softmax(&zeros(dtype, &[8192]), 0).unwrap(), &[1.0 / 8192.0; 8192])
    });
    everywhere(|dtype| {
        let large = 2.0 / epsilon(dtype);
        let sum = samebits::segment_reduce(
            &vector(dtype, &[large, 1.0, 1.0, 1.0, 1.0]),
            &[0; 5],
            &Default::default(),
        );
        assert_holds(&sum.unwrap(), &[large + 4.0]);
    });
}

#[test]
fn sums_survive_cancellation_and_follow_ieee_at_the_edges() {
    everywhere(|dtype| {
        let huge = if dtype == DType::F16 { 60000.0 } else { 1e30 };
        for (terms, expected) in [
            ([huge, 1.0, -huge], 1.0),
            ([-0.0; 3], 0.0),
            ([INF, 1.0, INF], INF),
            ([INF, 1.0, -INF], NAN),
            ([-NAN, 1.0, 2.0], NAN),
        ] {
            for terms in orders(dtype, terms) {
                let expected = vec![expected; terms.shape()[1]];
                assert_holds(&samebits::sum(&terms, 0).unwrap(), &expected);
                assert_holds(
                    &samebits::segment_reduce(&terms, &[0; 3], &Default::default()).unwrap(),
                    &expected,
                );
            }
        }
    });
    assert_holds(&samebits::sum(&[f64::MAX, f64::MAX, f64::MIN], ..).unwrap(), &[f64::MAX]);
}

#[test]
fn more_than_2_to_the_32_elements_are_all_counted() {
    let (row, shape) = (vec![1.0f32; 65_537], [65_537; 2]);
    let ones = View::from(&row).broadcast_to(&shape).unwrap();
    assert_holds(&samebits::sum(&ones, ..).unwrap(), &[65_537.0 * 65_537.0]);
    let loss = samebits::cross_entropy(
        View::scalar(&3.0f32).broadcast_to(&[1 << 33]).unwrap(),
        View::scalar(&(5u64 << 30)),
        &Default::default(),
    );
    assert_near(&loss.unwrap(), &[33.0 * LN_2], 0.0);
}

#[test]
fn an_empty_segment_holds_the_fill() {
    everywhere(|dtype| {
        let data = vector(dtype, &[5.0]);
        for &op in SegmentOp::ALL {
            let unfilled = f64::from(op == SegmentOp::Prod);
            assert_holds(
                &samebits::segment_reduce(&data, &[1], &segments(op)).unwrap(),
                &[unfilled, 5.0],
            );
            let options = SegmentReduce { fill: Some((-INF).into()), ..segments(op) };
            assert_holds(&samebits::segment_reduce(&data, &[1], &options).unwrap(), &[-INF, 5.0]);
        }
    });
}

#[test]
fn minima_and_maxima_do_not_depend_on_position() {
    everywhere(|dtype| {
        for (terms, least, most) in [
            ([-4.0, -7.0, -5.0], -7.0, -4.0),
            ([2.0, -NAN, 9.0], NAN, NAN),
            ([0.0, -0.0, 0.0], -0.0, 0.0),
        ] {
            for terms in orders(dtype, terms) {
                for (op, expected) in [(SegmentOp::Min, least), (SegmentOp::Max, most)] {
                    assert_holds(
                        &samebits::segment_reduce(&terms, &[0; 3], &segments(op)).unwrap(),
                        &vec![expected; terms.shape()[1]],
                    );
                }
            }
        }
    });
}

#[test]
fn tied_extremes_share_the_gradient() {
    everywhere(|dtype| {
        let gradient = samebits::segment_reduce_backward(
            &[1.0f32],
            &vector(dtype, &[6.0, 6.0, 1.0]),
            &[0; 3],
            &segments(SegmentOp::Max),
        );
        assert_holds(&gradient.unwrap(), &[0.5, 0.5, 0.0]);
    });
}

#[test]
fn dropped_ids_add_nothing_and_get_no_gradient() {
    everywhere(|dtype| {
        let (data, ids) = (vector(dtype, &[NAN, 2.0, INF, 4.0]), [-2, 0, 1, 0]);
        let options = SegmentReduce {
            num_segments: Some(1),
            out_of_range: OutOfRange::Drop,
            ..segments(SegmentOp::Mean)
        };
        assert_holds(&samebits::segment_reduce(&data, &ids, &options).unwrap(), &[3.0]);
        assert_holds(
            &samebits::segment_reduce_backward(&[1.0f32], &data, &ids, &options).unwrap(),
            &[0.0, 0.5, 0.0, 0.5],
        );
    });
}

#[test]
fn very_many_segments_keep_their_terms_in_order() {
    let (terms, count, mut random) = (300_000, 20_011, Random(9));
    // Some ids are out of range, and a tenth crowd into the first segments.
    let id = |term| random.below(if term % 10 == 0 { 70 } else { count + 40 }) as i64 - 20;
    let ids: Vec<_> = (0..terms).map(id).collect();
    // A product of `f64` shows the order of its factors.
    let data = random.uniform(DType::F64, &[terms, 5], 0.9, 1.1);
    let options = SegmentReduce {
        num_segments: Some(count),
        out_of_range: OutOfRange::Drop,
        ..segments(SegmentOp::Prod)
    };
    let run = || samebits::segment_reduce(&data, &ids, &options).unwrap();
    let expected = Context::current().unwrap().with_reference().install(run);
    for threads in [1, 2, 7] {
        let context = Context::current().unwrap().with_threads(threads).unwrap();
        assert_same(&context.install(run), &expected);
    }
    let strict = SegmentReduce { out_of_range: OutOfRange::Error, ..options };
    assert!(samebits::segment_reduce(&data, &ids, &strict).is_err());
}

#[test]
fn integers_are_never_rounded() {
    for context in contexts() {
        context.install(|| {
            assert_same(
                &samebits::sum(&[i64::MAX, -1, i64::MIN + 7], ..).unwrap(),
                View::scalar(&5i64),
            );
            assert_same(&samebits::sum(&[200u8, 200], ..).unwrap(), View::scalar(&400u64));
            assert_same(&samebits::sum(&[true, false, true], ..).unwrap(), View::scalar(&2i64));
            for (op, expected) in
                [(SegmentOp::Min, 1), (SegmentOp::Max, u64::MAX), (SegmentOp::Sum, 0)]
            {
                assert_same(
                    &samebits::segment_reduce(&[u64::MAX, 1], &[1, 1], &segments(op)).unwrap(),
                    &[0, expected],
                );
            }
        });
    }
}
