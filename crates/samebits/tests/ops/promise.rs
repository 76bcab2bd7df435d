//! One property for each thing that must not change a result.

use proptest::prelude::*;
use samebits::{
    Context, CrossEntropy, CrossEntropyOutputs, DType, Reduction, SegmentOp, SegmentReduce, Tensor,
    View, ViewMut,
};

use crate::support::*;

/// Every result that has one value or one row for each row of `x`.
fn per_row(x: &View, labels: &[i64]) -> Vec<Tensor> {
    let options = CrossEntropy { reduction: Reduction::None, ..Default::default() };
    let smoothed = CrossEntropy { label_smoothing: 0.1, ..options.clone() };
    let (loss, gradient) = samebits::cross_entropy_with_grad(x, labels, &options).unwrap();
    let (smoothed_loss, smoothed_gradient) =
        samebits::cross_entropy_with_grad(x, labels, &smoothed).unwrap();
    let (soft_loss, soft_gradient) = samebits::cross_entropy_with_grad(x, x, &options).unwrap();
    let results = [
        samebits::softmax(x, 1),
        samebits::log_softmax(x, 1),
        samebits::softmax_backward(x, x, 1),
        samebits::log_softmax_backward(x, x, 1),
        samebits::sum(x, 1),
        samebits::mean(x, 1),
    ];
    let losses = [loss, gradient, smoothed_loss, smoothed_gradient, soft_loss, soft_gradient];
    results.into_iter().map(Result::unwrap).chain(losses).collect()
}

/// Results that combine the rows of `x`, in no order.
fn over_rows(x: &View, labels: &[i64]) -> Vec<Tensor> {
    let ids: Vec<_> = labels.iter().map(|label| label % 7).collect();
    let segment =
        |&op| samebits::segment_reduce(x, &ids, &SegmentReduce { op, ..Default::default() });
    let results = [
        samebits::cross_entropy(x, labels, &CrossEntropy::default()),
        samebits::sum(x, ..),
        samebits::mean(x, 0),
    ];
    let order_free = SegmentOp::ALL.iter().filter(|&&op| op != SegmentOp::Prod);
    results.into_iter().chain(order_free.map(segment)).map(Result::unwrap).collect()
}

fn everything(x: &View, labels: &[i64]) -> Vec<Tensor> {
    let product = SegmentReduce { op: SegmentOp::Prod, ..Default::default() };
    let ids: Vec<_> = labels.iter().map(|label| label % 64).collect();
    let product = samebits::segment_reduce(x, &ids, &product).unwrap();
    let gradient =
        samebits::segment_reduce_backward(&product, x, &ids, &SegmentReduce::default()).unwrap();
    let fingerprint =
        Tensor::new(&samebits::fingerprint(x).unwrap().0.to_le_bytes(), &[16]).unwrap();
    per_row(x, labels)
        .into_iter()
        .chain(over_rows(x, labels))
        .chain([product, gradient, fingerprint])
        .collect()
}

#[track_caller]
fn assert_all_same(actual: &[Tensor], expected: &[Tensor]) {
    assert_eq!(actual.len(), expected.len());
    actual.iter().zip(expected).for_each(|(actual, expected)| assert_same(actual, expected));
}

/// The elements of each row of a matrix, in `order`.
fn pick_columns(x: &Tensor, order: &[usize]) -> Tensor {
    let values: Vec<_> =
        reals(x).chunks(x.shape()[1]).flat_map(|row| order.iter().map(|&at| row[at])).collect();
    tensor(x.dtype(), &values, &[x.shape()[0], order.len()])
}

fn transposed(x: &Tensor) -> Tensor {
    x.view().permute(&[1, 0]).unwrap().to_tensor().unwrap()
}

#[derive(Debug)]
struct Problem {
    x: Tensor,
    labels: Vec<i64>,
    random: Random,
}

/// Narrow, square and wide matrices of up to about `elements`.
fn problem(elements: usize) -> impl Strategy<Value = Problem> {
    let columns = prop_oneof![1..6usize, 6..200usize, 200..elements / 2];
    (float_dtype(), columns, any::<u64>()).prop_map(move |(dtype, columns, seed)| {
        let mut random = Random(seed);
        let rows = 1 + random.below(elements / columns);
        Problem {
            x: random.uniform(dtype, &[rows, columns], -9.0, 9.0),
            labels: random.integers(rows, columns),
            random,
        }
    })
}

/// Random strides for `shape`, with gaps and reversals: the strides, the offset and the elements.
fn scrambled(shape: &[usize], random: &mut Random) -> (Vec<isize>, usize, usize) {
    let (mut strides, mut offset, mut span) = (vec![0; shape.len()], 0, 1);
    for axis in random.permutation(shape.len()) {
        let stride = span + [0, 0, 1, 5][random.below(4)];
        let reversed = random.below(4) == 0;
        strides[axis] = if reversed { -(stride as isize) } else { stride as isize };
        offset += if reversed { stride * (shape[axis] - 1) } else { 0 };
        span = stride * shape[axis];
    }
    (strides, offset, span)
}

/// A copy of a tensor under random strides and alignment.
struct Scrambled {
    bytes: Vec<u8>,
    skipped: usize,
    dtype: DType,
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
}

impl Scrambled {
    fn new(x: &Tensor, random: &mut Random) -> Self {
        let (dtype, shape) = (x.dtype(), x.shape().to_vec());
        let ((strides, offset, span), skipped) =
            (scrambled(&shape, random), [0, 0, 1][random.below(3)]);
        let mut bytes = vec![0xa5; skipped + span * dtype.size()];
        for (mut position, element) in x.as_bytes().unwrap().chunks(dtype.size()).enumerate() {
            let mut at = offset as isize;
            for (size, stride) in shape.iter().zip(&strides).rev() {
                (at, position) = (at + (position % size) as isize * stride, position / size);
            }
            bytes[skipped + at as usize * dtype.size()..][..dtype.size()].copy_from_slice(element);
        }
        Self { bytes, skipped, dtype, shape, strides, offset }
    }

    fn view(&self) -> View<'_> {
        View::strided(
            &self.bytes[self.skipped..],
            self.dtype,
            &self.shape,
            &self.strides,
            self.offset,
        )
        .unwrap()
    }

    fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut::strided(
            &mut self.bytes[self.skipped..],
            self.dtype,
            &self.shape,
            &self.strides,
            self.offset,
        )
        .unwrap()
    }
}

/// Asserts that `write` puts `expected` into a scrambled buffer, and touches none of its gaps.
#[track_caller]
fn assert_writes(
    expected: &Tensor,
    random: &mut Random,
    write: impl FnOnce(ViewMut) -> samebits::Result<()>,
) {
    let blank = Tensor::zeros(expected.dtype(), expected.shape()).unwrap();
    let (mut buffer, wanted) =
        (Scrambled::new(&blank, &mut random.clone()), Scrambled::new(expected, random));
    write(buffer.view_mut()).unwrap();
    assert_same(buffer.view(), expected);
    assert!(buffer.bytes == wanted.bytes, "a gap was written");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_order_of_terms_changes_nothing(Problem { x, labels, mut random } in problem(3000), context in any_context()) {
        let order = random.permutation(x.shape()[1]);
        let moved: Vec<_> = labels.iter().map(|&label| order.iter().position(|&at| at as i64 == label).unwrap() as i64).collect();
        let expected: Vec<_> = per_row(&x.view(), &labels)
            .into_iter()
            .map(|result| if result.shape().rank() == 2 { pick_columns(&result, &order) } else { result })
            .collect();
        assert_all_same(&context.install(|| per_row(&pick_columns(&x, &order).view(), &moved)), &expected);

        let order = random.permutation(x.shape()[0]);
        let (shuffled, moved) = (transposed(&pick_columns(&transposed(&x), &order)), order.iter().map(|&row| labels[row]));
        let found = context.install(|| over_rows(&shuffled.view(), &moved.collect::<Vec<_>>()));
        assert_all_same(&found, &over_rows(&x.view(), &labels));
    }

    #[test]
    fn padding_changes_nothing(Problem { x, labels, .. } in problem(2000), (left, right) in (0..40usize, 0..200usize), context in any_context()) {
        let (rows, columns) = (x.shape()[0], x.shape()[1]);
        let padded = |filler| {
            let values: Vec<_> = reals(&x).chunks(columns).flat_map(|row| [&vec![filler; left], row, &vec![filler; right]].concat()).collect();
            tensor(x.dtype(), &values, &[rows, left + columns + right])
        };
        let (masked, moved, options) = (padded(-INF), labels.iter().map(|label| label + left as i64).collect::<Vec<_>>(), CrossEntropy::default());
        let (loss, gradient) = samebits::cross_entropy_with_grad(&x, &labels, &options).unwrap();
        let expected = [samebits::softmax(&x, 1).unwrap(), samebits::log_softmax(&x, 1).unwrap(), gradient];
        let sums = samebits::sum(&x, 1).unwrap();
        context.install(|| {
            let (padded_loss, gradient) = samebits::cross_entropy_with_grad(&masked, &moved, &options).unwrap();
            let found = [samebits::softmax(&masked, 1).unwrap(), samebits::log_softmax(&masked, 1).unwrap(), gradient];
            for (found, expected) in found.iter().zip(&expected) {
                assert_same(found.view().slice(1, left..left + columns, 1).unwrap(), expected);
            }
            assert_same(&padded_loss, &loss);
            assert_same(&samebits::sum(&padded(0.0), 1).unwrap(), &sums);
        });
    }

    #[test]
    fn a_row_is_the_same_alone_and_in_a_batch(Problem { x, labels, mut random } in problem(20_000), context in any_context()) {
        let row = random.below(labels.len());
        let alone = context.install(|| per_row(&x.view().slice(0, row..row + 1, 1).unwrap(), &labels[row..=row]));
        for (alone, batch) in alone.iter().zip(&per_row(&x.view(), &labels)) {
            assert_same(alone, batch.view().slice(0, row..row + 1, 1).unwrap());
        }
    }

    #[test]
    fn strides_and_alignment_change_nothing(Problem { x, labels, mut random } in problem(20_000), context in any_context()) {
        let copy = Scrambled::new(&x, &mut random);
        let before = copy.bytes.clone();
        assert_all_same(&context.install(|| everything(&copy.view(), &labels)), &everything(&x.view(), &labels));
        prop_assert!(copy.bytes == before, "an input was written");
    }

    #[test]
    fn a_broadcast_view_gives_what_its_copy_gives(Problem { x, labels, .. } in problem(5000), axis in 0..2isize, context in any_context()) {
        let view = x.view().slice(axis, 0..1, 1).unwrap().broadcast_to(x.shape()).unwrap();
        assert_all_same(&context.install(|| everything(&view, &labels)), &everything(&view.to_tensor().unwrap().view(), &labels));
    }

    #[test]
    fn any_axis_of_any_strides_goes_into_any_buffer(
        dtype in float_dtype(),
        shape in prop::collection::vec(prop_oneof![3 => 1..5usize, 1 => 5..40usize], 1..5),
        context in any_context(),
        seed: u64,
    ) {
        let mut random = Random(seed);
        let (x, axis) = (random.uniform(dtype, &shape, -9.0, 9.0), random.below(shape.len()));
        let (copy, mut rows) = (Scrambled::new(&x, &mut random), shape.clone());
        let classes = rows.remove(axis);
        let labels = Tensor::new(&random.integers(rows.iter().product(), classes), &rows).unwrap();
        let (scrambled_labels, ids) = (Scrambled::new(&labels, &mut random), random.integers(shape[0], 3));
        let axes: Vec<_> = (0..shape.len() as isize).filter(|_| random.below(2) == 0).collect();
        let (axis, segments) = (axis as isize, SegmentReduce::default());
        let options = CrossEntropy { axis: Some(axis), reduction: Reduction::None, ..Default::default() };
        let (probabilities, (losses, gradient), sums, segment_sums) = Context::current().unwrap().with_reference().install(|| (
            samebits::softmax(&x, axis).unwrap(),
            samebits::cross_entropy_with_grad(&x, &labels, &options).unwrap(),
            samebits::sum(&x, &axes[..]).unwrap(),
            samebits::segment_reduce(&x, &ids, &segments).unwrap(),
        ));
        context.install(|| {
            let (x, labels, random) = (&copy.view(), &scrambled_labels.view(), &mut random);
            let fused = |outputs: CrossEntropyOutputs| samebits::cross_entropy_into(x, labels, &options, outputs);
            assert_writes(&probabilities, random, |out| samebits::softmax_into(x, axis, out));
            assert_writes(&losses, random, |out| fused(CrossEntropyOutputs { loss: Some(out), ..Default::default() }));
            assert_writes(&gradient, random, |out| fused(CrossEntropyOutputs { logits_grad: Some(out), ..Default::default() }));
            assert_writes(&sums, random, |out| samebits::sum_into(x, &axes[..], out));
            assert_writes(&segment_sums, random, |out| samebits::segment_reduce_into(x, &ids, &segments, out));
        });
    }
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn threads_and_instruction_sets_change_nothing(Problem { x, labels, .. } in problem(400_000), context in any_context()) {
        let alone = Context::current().unwrap().with_threads(1).unwrap();
        assert_all_same(&context.install(|| everything(&x.view(), &labels)), &alone.install(|| everything(&x.view(), &labels)));
    }

    #[test]
    fn the_floating_point_mode_changes_nothing(Problem { x, labels, .. } in problem(200_000), context in any_context()) {
        let tiny = reals(&x).iter().map(|value| value * 8.0 * least(x.dtype())).collect::<Vec<_>>();
        for x in [tensor(x.dtype(), &tiny, x.shape()), x] {
            let found = context.install(|| crate::runtime::in_hostile_mode(|| everything(&x.view(), &labels)));
            assert_all_same(&found, &everything(&x.view(), &labels));
        }
    }
}
