//! Bad input gets one line that names the op, the value and what was expected.

use std::fmt::Debug;

use samebits::ErrorKind::{self, DType as Type, Index, Memory, Value};
use samebits::{
    Context, CrossEntropy, DType, Limits, Result, Rule, SegmentOp, SegmentReduce, Shape, Tensor,
    View, ViewMut, compare, cross_entropy, segment_reduce,
};

use crate::support::*;

#[track_caller]
fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (kind, message));
}

fn zeros(shape: &[usize]) -> Tensor {
    Tensor::zeros(DType::F32, shape).unwrap()
}

#[test]
fn a_bad_label_is_named_and_the_next_call_works() {
    everywhere(|dtype| {
        let logits = Tensor::zeros(dtype, &[3, 3]).unwrap();
        assert_error(
            cross_entropy(&logits, &[0, 3, -1], &Default::default()),
            Index,
            "cross_entropy: label 3 at row 1 is out of range for 3 classes; expected 0 to 2, or ignore_index (-100)",
        );
        assert!(cross_entropy(&logits, &[0, 2, -100], &Default::default()).is_ok());
        let wrapped = cross_entropy(&logits, &[0, 0, -100i64 as u64], &Default::default());
        assert!(wrapped.unwrap_err().to_string().contains("label 18446744073709551516 at row 2"));
    });
}

#[test]
fn the_first_bad_id_is_named_under_any_threads_and_nothing_is_written() {
    let mut ids = vec![0i32; 600_000];
    (ids[299_999], ids[300_001], ids[599_999]) = (-2, 9, -1);
    for (threads, width) in [(1, 1), (4, 1), (4, 8)] {
        let data = View::scalar(&1.0f32).broadcast_to(&[ids.len(), width]).unwrap();
        let (mut out, options) = (
            vec![7.0f32; 3 * width],
            SegmentReduce { num_segments: Some(3), ..Default::default() },
        );
        let run = || {
            samebits::segment_reduce_into(
                data,
                &ids,
                &options,
                ViewMut::new(&mut out, &[3, width])?,
            )
        };
        assert_error(
            Context::current().unwrap().with_threads(threads).unwrap().install(run),
            Index,
            "segment_reduce: id -2 at row 299999 is out of range with num_segments 3; expected 0 to 2",
        );
        assert_eq!(out, vec![7.0; 3 * width]);
    }
}

#[test]
fn the_class_axis_must_be_given_where_pytorch_would_choose_another() {
    let labels = |shape| Tensor::zeros(DType::I64, shape).unwrap();
    assert!(cross_entropy(&zeros(&[2, 3, 5]), &labels(&[2, 3]), &Default::default()).is_ok());
    for (logits, target) in
        [([2, 5, 5], labels(&[2, 5])), ([2, 3, 5], labels(&[2, 5])), ([2, 3, 5], zeros(&[2, 3, 5]))]
    {
        let message = format!(
            "cross_entropy: axis is not given, and for logits of shape {logits:?} PyTorch would take axis 1; \
             expected axis 1 for that, or -1 for the last"
        );
        assert_error(cross_entropy(&zeros(&logits), &target, &Default::default()), Value, &message);
        assert!(
            cross_entropy(
                &zeros(&logits),
                &target,
                &CrossEntropy { axis: Some(1), ..Default::default() }
            )
            .is_ok()
        );
    }
}

#[test]
#[rustfmt::skip]
fn cross_entropy_checks_its_arguments() {
    let (logits, plain) = (zeros(&[2, 3]), CrossEntropy::default());
    assert_error(cross_entropy(&logits, &[0], &plain), Value,
        "cross_entropy: labels have shape [1]; expected [2], the logits' shape [2, 3] without axis 1");
    assert_error(cross_entropy(&logits, &[0.0f32; 2], &plain), Value,
        "cross_entropy: target is f32 with shape [2]; expected probabilities that broadcast with the logits' shape [2, 3], or integer labels");
    assert_error(cross_entropy(&zeros(&[2, 0]), &[0, 0], &plain), Value,
        "cross_entropy: logits of shape [2, 0] have no classes along axis 1; expected at least one");
    assert_error(cross_entropy(&[1, 2], View::scalar(&0), &plain), Type,
        "cross_entropy: logits is i32; expected f16, bf16, f32 or f64");
    assert_error(cross_entropy(&logits, &[0, 0], &CrossEntropy { label_smoothing: NAN, ..plain.clone() }), Value,
        "cross_entropy: label_smoothing is NaN; expected 0 to 1");
    assert_error(cross_entropy(&logits, &[0, 0], &CrossEntropy { weight: Some((&[1.0f32]).into()), ..plain.clone() }), Value,
        "cross_entropy: weight has shape [1]; expected [3], one per class");
    assert_error(samebits::cross_entropy_backward(&[1.0f32; 2], &logits, &[0, 0], &plain), Value,
        "cross_entropy_backward: upstream has shape [2]; expected the loss's, []");
    assert_error(samebits::cross_entropy_target_backward(View::scalar(&1.0f32), &logits, &[0, 0], &plain), Type,
        "cross_entropy_target_backward: target is i32, and labels have no gradient; expected probabilities");
}

#[test]
#[rustfmt::skip]
fn segment_reduce_checks_its_arguments() {
    let (data, plain) = (zeros(&[2, 3]), SegmentReduce::default());
    assert_error(segment_reduce(&data, &[-2, 0], &plain), Index,
        "segment_reduce: id -2 at row 0 is out of range with num_segments 1; expected 0");
    assert_error(segment_reduce(&data, &[0], &plain), Value,
        "segment_reduce: there are 1 ids; expected 2, one per row of data of shape [2, 3]");
    assert_error(segment_reduce(&data, &[0.0f32; 2], &plain), Type,
        "segment_reduce: ids is f32; expected an integer dtype");
    assert_error(segment_reduce(&data, &[0], &SegmentReduce { indices: Some((&[2]).into()), ..plain.clone() }), Index,
        "segment_reduce: index 2 at row 0 is out of range for data of 2 rows; expected 0 to 1");
    assert_error(segment_reduce(&[1u8], &[0], &SegmentReduce { op: SegmentOp::Mean, ..plain.clone() }), Type,
        "segment_reduce: data for mean is u8; expected f16, bf16, f32 or f64");
    assert_error(segment_reduce(&[1u8], &[0], &SegmentReduce { fill: Some(256.into()), ..plain.clone() }), Value,
        "segment_reduce: fill is 256; expected an integer from 0 to 255 for u8 data");
    assert_error(segment_reduce(&data, &[0, 1i64 << 58], &plain), Memory,
        "segment_reduce: cannot allocate 3458764513820540940 bytes for a result of shape [288230376151711745, 3]");
}

#[test]
#[rustfmt::skip]
fn axes_buffers_and_names_are_checked() {
    let matrix = zeros(&[2, 3]);
    assert_error(samebits::softmax(&matrix, 2), Value, "softmax: axis 2 is out of range for shape [2, 3]; expected -2 to 1");
    assert_error(samebits::sum(&matrix, [1, -1]), Value, "sum: axes [1, -1] name axis 1 twice");
    assert_error(samebits::mean(&[1, 2], ..), Type, "mean: x is i32; expected f16, bf16, f32 or f64");
    assert_error(samebits::sum_into(&matrix, 0, zeros(&[2]).view_mut()), Value, "sum: the buffer for the result has shape [2]; expected [3]");
    assert_error(compare(&matrix, &zeros(&[3, 2]), Rule::Bits), Value, "compare: actual has shape [2, 3]; expected [3, 2]");
    assert_error(Rule::named("bits", Limits { rtol: Some(0.1), ..Default::default() }), Value, "rtol is given with the bits rule; expected the allclose rule");
    assert_error(Rule::named("xla", Limits { tolerance: Some(-1.0), ..Default::default() }), Value, "tolerance is -1; expected a finite number, 0 or more");
    assert_error("avg".parse::<SegmentOp>(), Value, "unknown segment op \"avg\"; expected one of: sum, mean, sqrt_n, min, max, prod");
    assert_error(samebits::set_num_threads(0), Value, "0 threads; expected 1 to 1024");
}

#[test]
#[rustfmt::skip]
fn views_cannot_leave_their_data() {
    assert_error(View::new(&[1u16; 5], &[2, 3]), Value, "shape [2, 3] needs 6 u16 elements (12 bytes), but the data has 10 bytes");
    assert_error(Shape::new(&[1 << 32, 0, 1 << 32]), Value, "shape [4294967296, 0, 4294967296] has more than 9223372036854775807 elements");
    assert_error(Shape::new(&[1; 65]), Value, "a shape has 65 axes; expected at most 64");
    assert_error(ViewMut::strided(&mut [0; 4], DType::U8, &[2, 2], &[1, 1], 0), Value,
        "strides [1, 1] make the axes of shape [2, 2] overlap; expected each element of an output to have its own memory");
    assert_error(zeros(&[]).item::<f64>(), Type, "the elements are f32, not f64");
}
