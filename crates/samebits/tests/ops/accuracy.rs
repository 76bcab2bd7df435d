//! Each op is within the bound that `docs/numerics.md` states of its textbook formula, worked in
//! 200 bits. The references are what is measured; the case table ties the kernels to them.

use proptest::prelude::*;
use samebits::{Context, CrossEntropy, DType, Reduction, SegmentOp, SegmentReduce, Tensor, View};

use crate::support::*;

fn precise(tensor: &Tensor) -> Vec<Big> {
    reals(tensor).into_iter().map(|value| big(value, 200)).collect()
}

fn size(value: &Big) -> f64 {
    value.to_f64().value().abs()
}

/// Asserts that `found` is within `units` epsilons of the compute type, at the given `scale`, of
/// `truth`; besides the rounding to `dtype`, and underflow.
#[track_caller]
fn assert_within(dtype: DType, found: f64, truth: &Big, units: f64, scale: f64) {
    let stored = if dtype.is_half() { epsilon(dtype) / 2.0 * size(truth) } else { 0.0 };
    let bound = units * epsilon(dtype.compute()) * scale + stored + units * least(dtype);
    assert!(
        size(&(big(found, 200) - truth)) <= bound,
        "{found:e} is not within {bound:e} of {:e}",
        truth.to_f64().value()
    );
}

/// A row's probabilities and their negated logarithms, and the range of its logits.
fn softmax(logits: &[Big]) -> (Vec<Big>, Vec<Big>, f64) {
    let (max, min) = (logits.iter().max().unwrap(), logits.iter().min().unwrap());
    let terms: Vec<_> =
        logits.iter().map(|logit| (logit - max).exp().with_precision(200).value()).collect();
    let total: Big = terms.iter().cloned().sum();
    let log_total = total.ln();
    let surprises = logits.iter().map(|logit| max - logit + &log_total).collect();
    (terms.iter().map(|term| term / &total).collect(), surprises, size(&(max - min)))
}

fn in_reference<R>(work: impl FnOnce() -> samebits::Result<R>) -> R {
    Context::current().unwrap().with_reference().install(work).unwrap()
}

fn logits() -> impl Strategy<Value = (DType, usize, f64, u64)> {
    (float_dtype(), 1..40usize, prop::sample::select(vec![0.01, 1.0, 8.0, 35.0]), any::<u64>())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn softmax_and_log_softmax_have_small_relative_errors((dtype, classes, spread, seed) in logits()) {
        let logits = Random(seed).uniform(dtype, &[classes], -spread, spread);
        let (probabilities, surprises, range) = softmax(&precise(&logits));
        for (found, truth) in reals(&in_reference(|| samebits::softmax(&logits, 0))).into_iter().zip(&probabilities) {
            assert_within(dtype, found, truth, 4.0 + range / 2.0, size(truth));
        }
        for (found, truth) in reals(&in_reference(|| samebits::log_softmax(&logits, 0))).into_iter().zip(&surprises) {
            assert_within(dtype, -found, truth, 4.0, size(truth));
        }
    }

    #[test]
    fn their_gradients_are_accurate_at_the_scale_of_their_terms((dtype, classes, spread, seed) in logits()) {
        let mut random = Random(seed);
        let (logits, upstream) = (random.uniform(dtype, &[classes], -spread, spread), random.uniform(dtype, &[classes], -2.0, 2.0));
        let (output, logs) = (samebits::softmax(&logits, 0).unwrap(), samebits::log_softmax(&logits, 0).unwrap());
        let (g, y) = (precise(&upstream), precise(&output));

        let products = || g.iter().zip(&y).map(|(g, y)| g * y);
        let (dot, mass) = (products().sum::<Big>(), products().map(|term| size(&term)).sum::<f64>());
        for (at, found) in reals(&in_reference(|| samebits::softmax_backward(&upstream, &output, 0))).into_iter().enumerate() {
            assert_within(dtype, found, &(&y[at] * (&g[at] - &dot)), 2.0, size(&y[at]) * (size(&g[at]) + mass));
        }
        let (total, logs_precise) = (g.iter().cloned().sum::<Big>(), precise(&logs));
        for (at, found) in reals(&in_reference(|| samebits::log_softmax_backward(&upstream, &logs, 0))).into_iter().enumerate() {
            let pull = logs_precise[at].exp() * &total;
            assert_within(dtype, found, &(&g[at] - &pull), 3.0, size(&g[at]) + size(&pull));
        }
    }

    #[test]
    fn cross_entropy_follows_its_definition_under_every_option(
        (dtype, classes, spread, seed) in logits(),
        (soft, weighted, smoothed) in any::<(bool, bool, bool)>(),
        reduction in prop::sample::select(Reduction::ALL),
    ) {
        let (mut random, rows, smoothing) = (Random(seed), 3, if smoothed { 0.125 } else { 0.0 });
        let logits = random.uniform(dtype, &[rows, classes], -spread, spread);
        let labels = [random.below(classes) as i64, -100, random.below(classes) as i64];
        let probabilities = random.uniform(dtype, &[rows, classes], 0.0, 0.5);
        let weight = if weighted { random.uniform(dtype, &[classes], 0.25, 2.0) } else { vector(dtype, &vec![1.0; classes]) };
        let upstream = random.uniform(dtype, if reduction == Reduction::None { &[3] } else { &[] }, -2.0, 2.0);
        let target = if soft { probabilities.view() } else { View::from(&labels) };
        let options = CrossEntropy { weight: weighted.then(|| weight.view()), label_smoothing: smoothing, reduction, ..Default::default() };
        let losses = reals(&in_reference(|| samebits::cross_entropy(&logits, &target, &options)));
        let gradient = reals(&in_reference(|| samebits::cross_entropy_backward(&upstream, &logits, &target, &options)));
        let for_target = soft.then(|| reals(&in_reference(|| samebits::cross_entropy_target_backward(&upstream, &logits, &target, &options))));

        let (x, y, w, g) = (precise(&logits), precise(&probabilities), precise(&weight), precise(&upstream));
        let number = |value: f64| big(value, 200);
        let divisor = match (reduction, soft) {
            (Reduction::Mean, true) => number(3.0),
            (Reduction::Mean, false) => &w[labels[0] as usize] + &w[labels[2] as usize],
            _ => number(1.0),
        };
        let mut total = number(0.0);
        for row in 0..rows {
            let (p, surprises, range) = softmax(&x[row * classes..][..classes]);
            let coefficient = |class: usize| {
                let given = if soft { y[row * classes + class].clone() } else { number((labels[row] == class as i64).into()) };
                let counted = number((soft || labels[row] >= 0).into());
                (given * number(1.0 - smoothing) + number(smoothing) / classes) * &w[class] * counted
            };
            let (mass, g) = ((0..classes).map(coefficient).sum::<Big>(), &g[row % g.len()] / &divisor);
            let loss = (0..classes).map(|class| coefficient(class) * &surprises[class]).sum::<Big>();
            if reduction == Reduction::None {
                assert_within(dtype, losses[row], &loss, 6.0, size(&loss));
            }
            total += loss;
            for class in 0..classes {
                let (at, push, pull) = (row * classes + class, &g * &p[class] * &mass, &g * coefficient(class));
                assert_within(dtype, gradient[at], &(&push - &pull), 8.0 + range / 2.0, size(&push) + size(&pull));
                if let Some(found) = &for_target {
                    let truth = &g * number(1.0 - smoothing) * &w[class] * &surprises[class];
                    assert_within(dtype, found[at], &truth, 6.0, size(&truth));
                }
            }
        }
        if reduction != Reduction::None {
            assert_within(dtype, losses[0], &(&total / &divisor), 8.0, size(&(&total / &divisor)));
        }
    }

    /// Small integers and halves keep every sum and product exact, so plain `f64` is the truth.
    #[test]
    fn segment_reductions_and_their_gradients_follow_their_definitions(
        op in prop::sample::select(SegmentOp::ALL),
        (terms, width) in (0..12usize, 1..7usize),
        seed: u64,
    ) {
        let (mut random, rows, segments) = (Random(seed), 5, 4);
        let mut draw = |count| random.integers(count, 7).iter().map(|&n| n as f64 / 2.0 - 1.5).collect::<Vec<_>>();
        let (data, weights, upstream) = (draw(rows * width), draw(terms), draw(segments * width));
        let (ids, indices) = (random.integers(terms, segments), random.integers(terms, rows));
        let (mut result, mut for_data, mut for_weights) = (Vec::new(), vec![0.0; data.len()], vec![0.0; terms]);
        for (segment, column) in (0..segments * width).map(|at| (at / width, at % width)) {
            let members: Vec<_> = (0..terms).filter(|&term| ids[term] == segment as i64).collect();
            let at = |term: usize| indices[term] as usize * width + column;
            let (value, count) = (|term: usize| data[at(term)] * weights[term], members.len().max(1) as f64);
            let values = || members.iter().map(|&term| value(term));
            let reduced = match op {
                SegmentOp::Sum => values().sum(),
                SegmentOp::Mean => values().sum::<f64>() / count,
                SegmentOp::SqrtN => values().sum::<f64>() / count.sqrt(),
                SegmentOp::Min => values().reduce(f64::min).unwrap_or(0.0),
                SegmentOp::Max => values().reduce(f64::max).unwrap_or(0.0),
                SegmentOp::Prod => values().product(),
            };
            result.push(reduced);
            for &term in &members {
                let slope = match op {
                    SegmentOp::Sum => 1.0,
                    SegmentOp::Mean => 1.0 / count,
                    SegmentOp::SqrtN => 1.0 / count.sqrt(),
                    SegmentOp::Prod => members.iter().filter(|&&other| other != term).map(|&other| value(other)).product(),
                    _ => f64::from(value(term) == reduced) / values().filter(|&value| value == reduced).count() as f64,
                };
                for_data[at(term)] += slope * upstream[segment * width + column] * weights[term];
                for_weights[term] += slope * upstream[segment * width + column] * data[at(term)];
            }
        }

        let (data, upstream) = (&View::new(&data, &[rows, width]).unwrap(), &View::new(&upstream, &[segments, width]).unwrap());
        let options = &SegmentReduce {
            op,
            num_segments: Some(segments),
            indices: Some((&indices).into()),
            weights: Some((&weights).into()),
            ..Default::default()
        };
        prop_assert_eq!(reals(&in_reference(|| samebits::segment_reduce(data, &ids, options))), result);
        for (found, truth) in [
            (in_reference(|| samebits::segment_reduce_backward(upstream, data, &ids, options)), for_data),
            (in_reference(|| samebits::segment_reduce_weights_backward(upstream, data, &ids, options)), for_weights),
        ] {
            prop_assert!(reals(&found).iter().zip(&truth).all(|(a, b)| (a - b).abs() < 1e-14), "{found:?} {truth:?}");
        }
    }
}

#[test]
fn a_confident_prediction_keeps_its_tiny_loss_and_gradient() {
    for margin in (1..80).map(f64::from) {
        for dtype in [DType::F32, DType::F64] {
            let logits = vector(dtype, &[0.0, margin, -1.0]);
            let (probabilities, surprises, _) = softmax(&precise(&logits));
            let one_hot = vector(dtype, &[0.0, 1.0, 0.0]);
            for target in [View::scalar(&1), one_hot.view()] {
                let (loss, gradient) =
                    samebits::cross_entropy_with_grad(&logits, target, &CrossEntropy::default())
                        .unwrap();
                let shortfall = -(&probabilities[0] + &probabilities[2]);
                assert_within(dtype, reals(&loss)[0], &surprises[1], 4.0, size(&surprises[1]));
                assert_within(dtype, reals(&gradient)[1], &shortfall, 4.0, size(&shortfall));
            }
        }
    }
}
