//! Ops in the simulator: whatever the strides, dtypes and options, they are the CPU's.

use proptest::prelude::*;
use samebits::*;

use crate::support::{Random, float_dtype, seeded};

fn on_sim<'a>(view: impl Into<View<'a>>) -> Tensor {
    view.into().to_place(Place::Sim).unwrap()
}

/// Checks that `op` gives the same bytes, or the same error, from copies of `inputs` in both places.
#[track_caller]
fn assert_alike<const N: usize>(
    inputs: [&Tensor; N],
    seed: u64,
    op: impl Fn([View; N]) -> Result<Vec<Tensor>>,
) {
    let settings = cases::Setting::all(Place::Sim);
    let context = settings[seed as usize % settings.len()].context().unwrap();
    let copies = inputs.map(on_sim);
    match (
        context.install(|| op(copies.each_ref().map(Tensor::view))),
        op(inputs.map(Tensor::view)),
    ) {
        (Ok(found), Ok(expected)) => {
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(found.place(), Place::Sim);
                let comparison =
                    compare(&found.to_place(Place::Cpu).unwrap(), expected, Rule::Bytes).unwrap();
                assert!(comparison.ok, "{comparison}");
            }
        }
        (found, expected) => assert_eq!(found.err(), expected.err()),
    }
}

/// Seeded values, from -4 to 4 for floats, and from 0 to `bound` for integers.
fn random(dtype: DType, shape: &[usize], bound: usize, seed: u64) -> Tensor {
    let mut random = Random(seed);
    if dtype.is_arithmetic() {
        return random.uniform(dtype, shape, -4.0, 4.0);
    }
    let mut tensor = Tensor::zeros(dtype, shape).unwrap();
    for element in tensor.as_bytes_mut().unwrap().chunks_mut(dtype.size()) {
        element
            .copy_from_slice(&(random.below(bound.max(1)) as u128).to_le_bytes()[..dtype.size()]);
    }
    tensor
}

/// The view with its axes rotated, and with each sliced, stepped or reversed as `seed` says.
fn rearranged<'a>(view: &View<'a>, seed: u64) -> View<'a> {
    let rank = view.shape().rank();
    let order: Vec<_> = (0..rank).map(|axis| (axis + (seed >> 20) as usize) % rank).collect();
    (0..rank).fold(view.permute(&order).unwrap(), |view, axis| {
        let (size, choice) = (view.shape()[axis], seed >> (3 * axis) & 7);
        let (start, step) =
            (usize::from(choice == 0).min(size), [1, 2, -1, 1][choice.min(3) as usize]);
        view.slice(axis as isize, start..size, step).unwrap()
    })
}

fn shapes() -> impl Strategy<Value = Vec<usize>> {
    let size = prop_oneof![1 => 0..2usize, 12 => 1..9usize, 4 => 9..70usize, 1 => 70..3000usize];
    prop::collection::vec(size, 1..5).prop_filter("too large", |shape| {
        shape.iter().map(|&size| size.max(1)).product::<usize>() < 30_000
    })
}

fn integers() -> impl Strategy<Value = DType> {
    prop::sample::select(&[DType::U8, DType::I16, DType::I32, DType::I64, DType::U64])
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn copies_fingerprints_and_comparisons_are_the_cpus(shape in shapes(), dtype in prop::sample::select(&DType::ALL), seed: u64) {
        let [a, b] = [0, seed % 2].map(|offset| random(dtype, &shape, 200, seed ^ offset));
        assert_alike([&a, &b], seed, |views| {
            let [a, b] = views.map(|view| rearranged(&view, seed));
            let report = format!("{} {}", fingerprint(&a)?, compare(&a, b, Rule::Ulp { ulps: 9 })?);
            Ok(vec![a.to_tensor()?, View::from(report.as_bytes()).to_place(a.place())?])
        });
    }

    #[test]
    fn sums_and_softmaxes_are_the_cpus(shape in shapes(), dtypes in [float_dtype(), float_dtype()], seed: u64) {
        let [x, upstream] = dtypes.map(|dtype| random(dtype, &shape, 0, seed));
        assert_alike([&x, &upstream], seed, |views| {
            let ([x, upstream], rank) = (views.map(|view| rearranged(&view, seed)), shape.len() as isize);
            let axes: Vec<_> = (0..rank).filter(|axis| seed >> (40 + axis) & 1 == 1).collect();
            let (axis, means) = ((seed >> 50) as isize % rank, mean(&x, &axes[..])?);
            Ok(vec![
                mean_backward(&means, x.shape(), &axes[..])?,
                means,
                log_softmax(&x, axis)?,
                softmax_backward(upstream, x, axis)?,
            ])
        });
    }

    #[test]
    fn cross_entropy_is_the_cpus(
        shape in shapes(), dtypes in [float_dtype(), float_dtype()], target in prop_oneof![float_dtype(), integers()], seed: u64,
    ) {
        let (axis, has) = ((seed >> 50) as usize % shape.len(), |bit: u32| seed >> (30 + bit) & 1 == 1);
        let mut target_shape = shape.clone();
        match target.is_integer() {
            true => drop(target_shape.remove(axis)),
            false if has(0) => target_shape[0] = 1,
            false => {}
        }
        // Now and then a label is out of range.
        let target = random(target, &target_shape, shape[axis] + usize::from(has(1) & has(2) & has(3)), !seed);
        let (logits, weight) = (random(dtypes[0], &shape, 0, seed), random(dtypes[1], &shape[axis..=axis], 0, 7));
        assert_alike([&logits, &target, &weight, &random(dtypes[1], &[], 0, 8)], seed, |[logits, target, weight, upstream]| {
            let has_labels = target.dtype().is_integer();
            let options = &CrossEntropy {
                axis: Some(axis as isize),
                weight: has(4).then_some(weight),
                ignore_index: if has_labels && has(5) { 0 } else { -100 },
                label_smoothing: if has(6) { 0.25 } else { 0.0 },
                reduction: Reduction::ALL[(seed >> 40) as usize % 3],
            };
            let mut results = vec![cross_entropy(&logits, &target, options)?];
            results.push(cross_entropy_backward(&upstream, &logits, &target, options)?);
            if !has_labels {
                results.push(cross_entropy_target_backward(upstream, logits, target, options)?);
            }
            Ok(results)
        });
    }

    #[test]
    fn segment_reductions_are_the_cpus(
        shape in shapes(), dtypes in [float_dtype(), float_dtype()], integer in integers(), segments in 0..300usize, seed: u64,
    ) {
        let (data, has) = (random(dtypes[0], &shape, 0, seed), |bit: u32| seed >> (30 + bit) & 1 == 1);
        let mut result = rearranged(&data.view(), seed).shape().to_vec();
        let rows = std::mem::replace(&mut result[0], segments >> (seed >> 61));
        let terms = [if has(0) { (seed >> 52) as usize % 600 } else { rows }];
        let (ids, indices) = (random(integer, &terms, result[0] + usize::from(has(1)), 1), random(integer, &terms, rows, 2));
        let (weights, upstream) = (random(dtypes[1], &terms, 0, 3), random(dtypes[1], &result, 0, 4));
        assert_alike([&data, &ids, &indices, &weights, &upstream], seed, |[data, ids, indices, weights, upstream]| {
            let (data, ids) = (&rearranged(&data, seed), &ids);
            let options = &SegmentReduce {
                op: SegmentOp::ALL[(seed >> 40) as usize % SegmentOp::ALL.len()],
                num_segments: (has(2) | has(3)).then_some(result[0]),
                indices: has(0).then_some(indices),
                weights: has(4).then_some(weights),
                fill: has(5).then_some(0.3.into()),
                out_of_range: if has(6) | has(7) { OutOfRange::Drop } else { OutOfRange::Error },
            };
            let mut results = vec![segment_reduce(data, ids, options)?];
            if options.num_segments.is_some() {
                results.push(segment_reduce_backward(&upstream, data, ids, options)?);
            }
            if options.num_segments.is_some() && has(4) {
                results.push(segment_reduce_weights_backward(upstream, data, ids, options)?);
            }
            Ok(results)
        });
    }
}

#[test]
fn an_output_of_any_strides_is_written_in_place() {
    let (data, ids) = (random(DType::F32, &[6, 4, 5], 0, 1), random(DType::I32, &[6], 3, 2));
    assert_alike([&data, &ids, &random(DType::F32, &[5, 3, 4], 0, 3)], 0, |[data, ids, before]| {
        let (mut out, options) =
            (before.to_tensor()?, SegmentReduce { num_segments: Some(3), ..Default::default() });
        segment_reduce_into(data, ids, &options, out.view_mut().permute(&[1, 2, 0])?)?;
        Ok(vec![out])
    });
}

#[test]
fn the_first_bad_label_is_the_cpus_error_and_the_next_call_works() {
    let (logits, mut labels) = (on_sim(&random(DType::F32, &[5000, 3], 0, 1)), vec![1i64; 5000]);
    let good = on_sim(&labels);
    (labels[4999], labels[1234], labels[3000]) = (3, -7, i64::MAX);
    for setting in cases::Setting::all(Place::Sim) {
        let loss = |labels| {
            setting.context()?.install(|| cross_entropy(&logits, labels, &Default::default()))
        };
        let bad = on_sim(&labels);
        let error = loss(&bad).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Index);
        assert!(
            error.to_string().contains("label -7 at row 1234 is out of range for 3 classes"),
            "{error}"
        );
        assert!(loss(&good).unwrap().item::<f32>().unwrap() > 0.0);
    }
}

#[test]
fn any_argument_in_another_place_is_an_error_that_names_both() {
    type Op = fn(&[View], ViewMut) -> Result<()>;
    let loss: Op = |x, out| {
        let options = CrossEntropy { weight: Some(x[2].clone()), ..Default::default() };
        let upstream = Some(x[3].slice(0, 0..1, 1)?.reshape(&[])?);
        cross_entropy_into(
            &x[0],
            &x[1],
            &options,
            CrossEntropyOutputs { logits_grad: Some(out), upstream, ..Default::default() },
        )
    };
    let segments: Op = |x, out| {
        let (indices, weights) = (Some(x[4].clone()), Some(x[2].clone()));
        let options = SegmentReduce { indices, weights, ..Default::default() };
        segment_reduce_backward_into(
            &x[0],
            &x[1],
            &x[5],
            &options,
            SegmentGradients { data: Some(out), weights: None },
        )
    };
    // Each with the arguments that it reads; 6 is the output.
    let ops: [(Op, &[usize]); 6] = [
        (loss, &[0, 1, 2, 3, 6]),
        (segments, &[0, 1, 2, 4, 5, 6]),
        (|x, out| softmax_backward_into(&x[0], &x[1], 0, out), &[0, 1, 6]),
        (|x, out| sum_into(&x[0], Axes::from([0isize; 0]), out), &[0, 6]),
        (|x, _| compare(&x[0], &x[1], Rule::Bits).map(drop), &[0, 1]),
        (
            |x, out| {
                space_to_depth_into(
                    x[0].reshape(&[1, 1, 1, 2])?,
                    1,
                    Layout::Nchw,
                    ChannelOrder::Dcr,
                    out.reshape(&[1, 1, 1, 2])?,
                )
            },
            &[0, 6],
        ),
    ];
    for (op, arguments) in ops {
        for (usual, other) in [(Place::Cpu, Place::Sim), (Place::Sim, Place::Cpu)] {
            let run = |moved| {
                let make = |at| {
                    let view = if at == 4 || at == 5 {
                        View::from(&[0, 1])
                    } else {
                        View::from(&[0.5f32, 0.5])
                    };
                    view.to_place(if Some(at) == moved { other } else { usual }).unwrap()
                };
                let inputs: Vec<_> = (0..6).map(make).collect();
                op(&inputs.iter().map(Tensor::view).collect::<Vec<_>>(), make(6).view_mut())
            };
            run(None).unwrap();
            for &moved in arguments {
                let error = run(Some(moved)).unwrap_err().to_string();
                assert!(error.contains("cpu") && error.contains("sim"), "{error}");
            }
        }
    }
}

#[test]
fn a_comparator_keeps_its_reference_in_its_place() {
    let comparator = Comparator::new(&on_sim(&[1.0f32, 2.0]), Rule::Bits).unwrap();
    assert_eq!(comparator.reference().place(), Place::Sim);
    assert!(comparator.reference().as_bytes().unwrap_err().to_string().contains("is on sim"));
    let found = comparator.compare(&on_sim(&[1.0f32, 2.5])).unwrap();
    assert_eq!(
        found.samples,
        [Sample { coordinates: vec![1], actual: 2.5.into(), expected: 2.0.into() }]
    );
}

#[test]
fn more_axes_than_a_kernel_steps_through_are_refused() {
    let tensor = on_sim(&Tensor::zeros(DType::U8, &[2; 9]).unwrap());
    let reversed = tensor.view().permute(&[8, 7, 6, 5, 4, 3, 2, 1, 0]).unwrap();
    assert!(fingerprint(reversed).unwrap_err().to_string().contains("expected at most 8"));
}

#[test]
fn places_print_as_they_parse() {
    let is_built = [true, true, cfg!(feature = "cuda"), cfg!(feature = "hip")];
    for (name, is_built) in ["cpu", "sim", "cuda:3", "hip:0"].into_iter().zip(is_built) {
        match name.to_uppercase().parse::<Place>() {
            Ok(place) => assert!(is_built && place.to_string() == name),
            Err(error) => assert!(!is_built && error.to_string().contains("feature"), "{error}"),
        }
    }
    for name in ["", "gpu", "cpu:0", "cuda:", "cuda:-1", "hip:x"] {
        assert!(name.parse::<Place>().unwrap_err().to_string().contains("expected cpu, sim"));
    }
}

#[test]
fn launches_sized_for_a_large_gpu_sort_and_split_as_the_small_ones_do() {
    let schedule = Schedule::DEFAULT.with_processors(132.try_into().unwrap());
    let (data, ids) =
        (random(DType::F32, &[600_000], 0, 1), random(DType::I32, &[600_000], 300, 2));
    assert_alike([&data, &ids], 0, |[data, ids]| {
        Context::current()?.with_schedule(schedule).install(|| {
            let by_id = segment_reduce(&data, ids, &SegmentReduce::default())?;
            Ok(vec![by_id, sum(&data, ..)?, softmax(&data, 0)?])
        })
    });
}
