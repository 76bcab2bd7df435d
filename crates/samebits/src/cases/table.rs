//! The rows of the case table.
//!
//! Sizes lie on both sides of the edges at which kernels change course: a vector (16, 32), narrow rows
//! (96), a fixed-point tally (2016), a tile (16384), a batch of segments (2048), a thread's share
//! (32768), a row that is kept whole (262144), and a product's few rows (8, 16) and block of terms (256).

use super::data::Order::{self, *};
use super::data::Values::{self, *};
use super::work::Pass::*;
use super::work::{Loss, Op, Segments, Work};
use super::{Case, Size};
use crate::DType::{self, *};
use crate::{ChannelOrder, Layout, Reduction, Rule, SegmentOp};

const FLOATS: &[DType] = &DType::ARITHMETIC;
const WIDE: &[DType] = &[F32, F64];
const MAIN: &[DType] = &[F32, BF16];
const INTEGERS: &[DType] = &[I8, U16, I32, I64, U64];

/// Rows under construction. New ones are of the current op and size.
struct Table {
    cases: Vec<Case>,
    op: &'static str,
    size: Size,
}

impl Table {
    fn add(
        &mut self,
        what: &str,
        dtypes: &[DType],
        op: Op,
        shape: &'static [usize],
        values: Values,
        order: Order,
    ) {
        let (work, size) = (Work { op, shape, values, order }, self.size);
        let case = |&dtype| Case { name: format!("{}/{what}/{dtype}", self.op), size, dtype, work };
        self.cases.extend(dtypes.iter().map(case));
    }
}

pub(super) fn cases() -> Vec<Case> {
    let mut table = Table { cases: Vec::new(), op: "", size: Size::Small };
    let ops: [(_, fn(&mut Table)); _] = [
        ("softmax", |table| softmax(table, false)),
        ("log-softmax", |table| softmax(table, true)),
        ("cross-entropy", cross_entropy),
        ("sum", sum),
        ("segment-reduce", segments),
        ("matmul", matmul),
        ("space-to-depth", |table| rearrange(table, true)),
        ("depth-to-space", |table| rearrange(table, false)),
        ("compare", compare),
        ("fingerprint", fingerprint),
    ];
    for (op, add_rows) in ops {
        (table.op, table.size) = (op, Size::Small);
        add_rows(&mut table);
    }
    table.cases
}

#[rustfmt::skip]
fn softmax(t: &mut Table, log: bool) {
    let on = |axis, pass| Op::Softmax { axis, log, pass };
    t.add("tiny", FLOATS, on(-1, All), &[2, 3], Bell, RowMajor);
    t.add("one-class", WIDE, on(-1, All), &[19, 1], Special(4), RowMajor);
    t.add("narrow", FLOATS, on(-1, All), &[163, 95], Special(300), RowMajor);
    t.add("four-classes", WIDE, on(-1, All), &[77, 4], Bell, RowMajor);
    t.add("just-wide", FLOATS, on(-1, All), &[37, 96], Peaked, RowMajor);
    t.add("past-a-tally", FLOATS, on(-1, All), &[5, 2017], Special(4000), Unaligned);
    t.add("tied", WIDE, on(-1, All), &[9, 145], Ties, Reversed);
    t.add("subnormal", FLOATS, on(-1, All), &[3, 70], Subnormal, Stepped);
    t.add("channels", FLOATS, on(1, All), &[3, 21, 5, 9], Peaked, RowMajor);
    t.add("column-major", MAIN, on(-1, All), &[47, 130], Bell, ColumnMajor);
    t.add("long-columns", WIDE, on(0, All), &[2049, 9], Bell, RowMajor);
    t.add("interleaved", MAIN, on(1, All), &[2, 700, 3], Bell, RowMajor);
    t.size = Size::Large;
    t.add("split-row", FLOATS, on(-1, All), &[262_145], Bell, RowMajor);
    t.add("streamed", &[F32], on(-1, Forward), &[85, 50257], Bell, RowMajor);
    t.size = Size::Benchmark;
    t.add("2048x50257", MAIN, on(-1, Forward), &[2048, 50257], Bell, RowMajor);
    t.add("gradient-2048x50257", &[F32], on(-1, Backward), &[2048, 50257], Bell, RowMajor);
    t.add("393216x128", &[F32], on(-1, Forward), &[393_216, 128], Bell, RowMajor);
}

#[rustfmt::skip]
fn cross_entropy(t: &mut Table) {
    let (plain, op) = (Loss::default(), Op::CrossEntropy);
    let options = Loss { ignoring: true, weighted: true, smoothing: 0.1, ..plain };
    let (each, summed) = (Reduction::None, Reduction::Sum);
    let soft = |shape| Loss { probabilities: Some(shape), ..plain };
    t.add("tiny", FLOATS, op(plain), &[32, 10], Bell, RowMajor);
    t.add("no-rows", WIDE, op(options), &[0, 5], Bell, RowMajor);
    t.add("narrow", FLOATS, op(Loss { ignoring: true, ..plain }), &[531, 21], Peaked, RowMajor);
    t.add("special", FLOATS, op(Loss { ignoring: true, reduction: each, ..plain }), &[70, 15], Special(30), Stepped);
    t.add("wide", FLOATS, op(Loss { ignoring: true, reduction: summed, ..plain }), &[4, 16385], Bell, RowMajor);
    t.add("weighted", FLOATS, op(Loss { smoothing: 0.0, ..options }), &[40, 129], Peaked, Unaligned);
    t.add("smoothed", FLOATS, op(Loss { smoothing: 0.3, reduction: each, ..plain }), &[9, 257], Special(900), RowMajor);
    t.add("all-options", FLOATS, op(options), &[50, 7], Bell, ColumnMajor);
    t.add("channels", FLOATS, op(Loss { axis_from_end: 2, reduction: each, ..options }), &[2, 19, 7, 11], Special(200), RowMajor);
    t.add("long-columns", WIDE, op(Loss { axis_from_end: 1, ..options }), &[2100, 8], Bell, RowMajor);
    t.add("probabilities", FLOATS, op(Loss { reduction: each, ..soft(&[]) }), &[33, 160], Special(300), RowMajor);
    t.add("probabilities-options", FLOATS, op(Loss { weighted: true, smoothing: 0.2, ..soft(&[]) }), &[35, 6], Peaked, Reversed);
    t.add("confident-probabilities", WIDE, op(soft(&[])), &[40, 5], Peaked, RowMajor);
    t.add("broadcast", FLOATS, op(soft(&[4, 1, 70])), &[5, 70], Bell, RowMajor);
    t.add("confident", WIDE, op(plain), &[300, 2], Scattered { width: 2 }, RowMajor);
    t.size = Size::Large;
    t.add("split-row", MAIN, op(options), &[2, 262_161], Bell, RowMajor);
    t.add("many-rows", MAIN, op(options), &[140_000, 3], Bell, RowMajor);
    t.add("streamed-narrow", &[F32], op(Loss { pass: Backward, ..plain }), &[200_000, 21], Bell, RowMajor);
    t.size = Size::Huge;
    t.add("past-2^32", &[F32], op(Loss { pass: Forward, ..plain }), &[65_537, 65_537], Bell, Repeated);
    t.size = Size::Benchmark;
    let fused = Loss { pass: Backward, ..plain };
    t.add("gradient-2048x50257", FLOATS, op(fused), &[2048, 50257], Bell, RowMajor);
    t.add("loss-2048x50257", &[F32], op(Loss { pass: Forward, ..plain }), &[2048, 50257], Bell, RowMajor);
    t.add("smoothed-2048x50257", &[F32], op(Loss { smoothing: 0.1, ..fused }), &[2048, 50257], Bell, RowMajor);
    t.add("probabilities-2048x50257", &[F32], op(Loss { probabilities: Some(&[]), ..fused }), &[2048, 50257], Bell, RowMajor);
    t.add("gradient-256x1000", &[F32], op(fused), &[256, 1000], Bell, RowMajor);
    t.add("gradient-32x10", &[F32], op(fused), &[32, 10], Bell, RowMajor);
    t.add("narrow-262144x21", MAIN, op(fused), &[262_144, 21], Bell, RowMajor);
    t.add("narrow-8000000x2", &[F32], op(fused), &[8_000_000, 2], Bell, RowMajor);
    t.add("narrow-500000x100", &[F32], op(fused), &[500_000, 100], Bell, RowMajor);
    t.add("one-row-64M", &[F32], op(fused), &[1, 64 << 20], Bell, RowMajor);
    t.add("axis-1-of-8x21x512x512", &[F32], op(Loss { axis_from_end: 2, ..fused }), &[8, 21, 512, 512], Bell, RowMajor);
    t.add("axis-1-of-16x150x128x128", &[F32], op(Loss { axis_from_end: 2, ..fused }), &[16, 150, 128, 128], Bell, RowMajor);
    t.add("axis-1-of-4x50257x256", &[F32], op(Loss { axis_from_end: 1, ..fused }), &[4, 50257, 256], Bell, RowMajor);
}

#[rustfmt::skip]
fn sum(t: &mut Table) {
    let over = |axes| Op::Sum { axes, pass: All };
    t.add("all", FLOATS, over(&[0]), &[16385], Bell, RowMajor);
    t.add("nothing", WIDE, over(&[1]), &[3, 0], Bell, RowMajor);
    t.add("rows", FLOATS, over(&[1]), &[37, 129], Special(100), Unaligned);
    t.add("pairs", FLOATS, over(&[1]), &[1100, 2], Bell, RowMajor);
    t.add("columns", FLOATS, over(&[0]), &[129, 1025], Bell, RowMajor);
    t.add("outer-axes", FLOATS, over(&[0, 2, 3]), &[5, 6, 7, 7], Bell, RowMajor);
    t.add("long-runs", MAIN, over(&[0, 2]), &[60, 3, 300], Bell, RowMajor);
    t.add("triples", WIDE, over(&[0]), &[700, 3], Bell, RowMajor);
    t.add("middle-axis", MAIN, over(&[1]), &[30, 9, 2], Ties, Reversed);
    t.add("repeated", MAIN, over(&[1]), &[4, 99], Bell, Repeated);
    t.add("subnormal", FLOATS, over(&[0]), &[7, 40], Subnormal, Stepped);
    t.add("cancelling-rows", FLOATS, over(&[1]), &[20, 300], Cancelling { width: 1 }, RowMajor);
    t.add("cancelling-columns", FLOATS, over(&[0]), &[90, 33], Cancelling { width: 33 }, RowMajor);
    t.add("scattered", FLOATS, over(&[0]), &[70_000], Scattered { width: 1 }, RowMajor);
    t.add("scattered-columns", WIDE, over(&[0]), &[25, 19], Scattered { width: 19 }, RowMajor);
    t.add("any-bits", FLOATS, over(&[1]), &[400, 3], Bits, RowMajor);
    t.add("integer-rows", INTEGERS, over(&[1]), &[3, 4100], Bits, RowMajor);
    t.add("integer-columns", &[Bool, U8, I16, U32, I64], over(&[0]), &[70, 45], Bits, RowMajor);
    t.size = Size::Huge;
    t.add("past-2^32", &[F32], Op::Sum { axes: &[0, 1], pass: Forward }, &[65_537, 65_537], Bell, Repeated);
    t.size = Size::Benchmark;
    let over = |axes| Op::Sum { axes, pass: Forward };
    t.add("all-100M", FLOATS, over(&[0]), &[100_000_000], Bell, RowMajor);
    t.add("rows-25000x4096", &[F32], over(&[1]), &[25_000, 4096], Bell, RowMajor);
    t.add("columns-25000x4096", MAIN, over(&[0]), &[25_000, 4096], Bell, RowMajor);
    t.add("rows-12Mx8", &[F32], over(&[1]), &[12_000_000, 8], Bell, RowMajor);
    t.add("columns-30Mx3", &[F32], over(&[0]), &[30_000_000, 3], Bell, RowMajor);
    t.add("channels-64x512x56x56", &[F32], over(&[0, 2, 3]), &[64, 512, 56, 56], Bell, RowMajor);
    t.add("cancelling-99M", &[F32], over(&[0]), &[99_000_000], Cancelling { width: 1 }, RowMajor);
    t.add("scattered-100M", &[F32], over(&[0]), &[100_000_000], Scattered { width: 1 }, RowMajor);
}

#[rustfmt::skip]
fn segments(t: &mut Table) {
    let into = |segments| Segments { segments, ids: Below(segments), ..Default::default() };
    let (op, sum, max) = (Op::Segment, Some(SegmentOp::Sum), Some(SegmentOp::Max));
    let runs = |bound, run| Segments { op: sum, ids: Runs { bound, run }, pass: Forward, ..into(bound) };
    let dropping = |segments| Segments { ids: SomeIgnored(segments + 2), fill: Some(7), ..into(segments) };
    t.add("scalars", FLOATS, op(into(40)), &[150], Special(40), RowMajor);
    t.add("triples", FLOATS, op(Segments { weighted: true, ..dropping(30) }), &[90, 3], NearOne, ColumnMajor);
    t.add("sparse-scalars", WIDE, op(into(300)), &[20], Bell, RowMajor);
    t.add("wide", FLOATS, op(into(12)), &[40, 83], Special(60), RowMajor);
    t.add("sorted", FLOATS, op(Segments { ids: Ascending { bound: 160, run: 7 }, ..into(163) }), &[1100, 5], NearOne, RowMajor);
    t.add("tied", FLOATS, op(dropping(6)), &[50, 2, 3], Ties, Stepped);
    t.add("subnormal", FLOATS, op(into(5)), &[20, 17], Subnormal, Unaligned);
    t.add("bags", FLOATS, op(Segments { gathered: Some(70), ..into(9) }), &[15, 33], NearOne, RowMajor);
    t.add("weighted-bags", FLOATS, op(Segments { gathered: Some(70), weighted: true, ..dropping(9) }), &[15, 16], Bell, RowMajor);
    t.add("mixed", FLOATS, op(Segments { weighted: true, other_dtype: Some(F32), ..into(4) }), &[9, 3, 2], NearOne, ColumnMajor);
    t.add("past-a-tile", MAIN, op(Segments { weighted: true, ..into(3) }), &[5, 1025], Bell, RowMajor);
    t.add("no-rows", WIDE, op(Segments { fill: Some(-1), ..into(3) }), &[0, 5], Bell, RowMajor);
    t.add("no-segments", WIDE, op(Segments { weighted: true, ..dropping(0) }), &[4, 5], Bell, RowMajor);
    t.add("cancelling", FLOATS, op(runs(7, 3)), &[60, 70], Cancelling { width: 70 }, RowMajor);
    t.add("scattered", FLOATS, op(runs(7, 5)), &[100, 18], Scattered { width: 18 }, RowMajor);
    t.add("scattered-scalars", WIDE, op(runs(9, 5)), &[1000], Scattered { width: 1 }, RowMajor);
    t.add("scattered-pairs", WIDE, op(runs(40, 5)), &[100, 2], Scattered { width: 2 }, RowMajor);
    t.add("infinite-and-cancelling", WIDE, op(runs(30, 3)), &[90, 40], Bits, RowMajor);
    t.add("long", MAIN, op(Segments { pass: Forward, ..into(2) }), &[4300, 5], NearOne, RowMajor);
    t.add("integer-scalars", INTEGERS, op(dropping(20)), &[70], Bits, RowMajor);
    t.add("integers", INTEGERS, op(into(20)), &[45, 9], Bits, RowMajor);
    t.size = Size::Large;
    t.add("many-scalars", WIDE, op(Segments { pass: Forward, ..dropping(3000) }), &[140_000], NearOne, RowMajor);
    t.add("skewed", &[F32, F16, I32], op(Segments { ids: Skewed(900), pass: Forward, ..into(900) }), &[70_000, 6], NearOne, RowMajor);
    t.add("many-gradients", &[F32], op(Segments { weighted: true, gathered: Some(70_000), ..into(9000) }), &[500, 5], NearOne, RowMajor);
    t.add("streamed", &[F32], op(Segments { op: sum, pass: Forward, ..into(5500) }), &[2000, 768], Bell, RowMajor);
    t.size = Size::Huge;
    t.add("past-2^32", &[F32], op(Segments { gathered: Some(500), pass: Forward, ..into(9) }), &[1 << 33, 20], NearOne, Repeated);
    t.size = Size::Benchmark;
    let summed = |segments| Segments { op: sum, pass: Forward, ..into(segments) };
    t.add("1Mx64-into-100k", MAIN, op(summed(100_000)), &[1_000_000, 64], Bell, RowMajor);
    t.add("sorted-1Mx64", &[F32], op(Segments { ids: Ascending { bound: 100_000, run: 10 }, ..summed(100_000) }), &[1_000_000, 64], Bell, RowMajor);
    t.add("skewed-1Mx64", &[F32], op(Segments { ids: Skewed(100_000), ..summed(100_000) }), &[1_000_000, 64], Bell, RowMajor);
    t.add("cancelling-1Mx64", &[F32], op(runs(100_000, 3)), &[999_999, 64], Cancelling { width: 64 }, RowMajor);
    t.add("scattered-1Mx64", &[F32], op(runs(100_000, 5)), &[1_000_000, 64], Scattered { width: 64 }, RowMajor);
    t.add("weighted-1Mx64", &[F32], op(Segments { weighted: true, ..summed(100_000) }), &[1_000_000, 64], Bell, RowMajor);
    t.add("max-1Mx64", &[F32], op(Segments { op: max, ..summed(100_000) }), &[1_000_000, 64], Bell, RowMajor);
    t.add("gradient-1Mx64", &[F32], op(Segments { pass: Backward, ..summed(100_000) }), &[1_000_000, 64], Bell, RowMajor);
    t.add("max-gradient-1Mx64", &[F32], op(Segments { op: max, pass: Backward, ..into(100_000) }), &[1_000_000, 64], Bell, RowMajor);
    t.add("16384x768-into-50257", &[F32], op(summed(50257)), &[16384, 768], Bell, RowMajor);
    t.add("10Mx1-into-100k", &[F32], op(summed(100_000)), &[10_000_000], Bell, RowMajor);
    t.add("skewed-10Mx1", &[F32], op(Segments { ids: Skewed(100_000), ..summed(100_000) }), &[10_000_000], Bell, RowMajor);
    t.add("cancelling-10Mx1", &[F32], op(runs(100_000, 3)), &[9_999_999], Cancelling { width: 1 }, RowMajor);
    t.add("scattered-10Mx1", &[F32], op(runs(100_000, 5)), &[10_000_000], Scattered { width: 1 }, RowMajor);
    t.add("1000x16-into-100", &[F32], op(summed(100)), &[1000, 16], Bell, RowMajor);
}

#[rustfmt::skip]
fn matmul(t: &mut Table) {
    let by = |by, order| Op::Matmul { by, order, bias: None, pass: All };
    let plus = |by, order, bias| Op::Matmul { by, order, bias: Some(bias), pass: All };
    let only = |by, order| Op::Matmul { by, order, bias: None, pass: Forward };
    t.add("tiny", FLOATS, plus(&[3, 4], RowMajor, &[4]), &[2, 3], Bell, RowMajor);
    t.add("no-terms", WIDE, plus(&[0, 20], RowMajor, &[19, 1]), &[19, 0], Bell, RowMajor);
    t.add("vectors", WIDE, by(&[8500], Stepped), &[8500], Bell, Reversed);
    t.add("one-row", FLOATS, by(&[257, 49], RowMajor), &[257], Bell, RowMajor);
    t.add("one-row-by-columns", FLOATS, by(&[273, 49], ColumnMajor), &[1, 273], Bell, Unaligned);
    t.add("one-column", MAIN, plus(&[33], RowMajor, &[]), &[2, 35, 33], Special(200), RowMajor);
    t.add("three-rows", WIDE, only(&[520, 17], ColumnMajor), &[3, 520], Subnormal, RowMajor);
    t.add("ten-rows", WIDE, plus(&[19, 121], ColumnMajor, &[121]), &[10, 19], Special(400), RowMajor);
    t.add("many-rows", FLOATS, plus(&[9, 131], RowMajor, &[23, 131]), &[23, 9], Special(300), ColumnMajor);
    t.add("past-a-block", MAIN, only(&[257, 21], ColumnMajor), &[17, 257], Subnormal, Stepped);
    t.add("batched", WIDE, by(&[3, 5, 18], Reversed), &[3, 17, 5], Ties, RowMajor);
    t.add("broadcast", MAIN, plus(&[3, 1, 5, 6], RowMajor, &[3, 1, 1, 6]), &[2, 1, 4, 7, 5], Bell, ChannelsLast);
    t.size = Size::Large;
    t.add("several-tiles", WIDE, only(&[530, 259], RowMajor), &[133, 530], Bell, RowMajor);
    t.add("linear", MAIN, plus(&[260, 70], ColumnMajor, &[70]), &[3, 90, 260], Bell, RowMajor);
    t.add("long", &[F32], only(&[16_400, 5], ColumnMajor), &[2, 16_400], Bell, RowMajor);
    t.add("wide", &[F32], only(&[300, 2112], RowMajor), &[7, 300], Bell, RowMajor);
    t.size = Size::Benchmark;
    t.add("1024x1024x1024", FLOATS, only(&[1024, 1024], RowMajor), &[1024, 1024], Bell, RowMajor);
    for (name, order) in [("", RowMajor), ("linear-", ColumnMajor)] {
        t.add(&format!("{name}512x768x3072"), &[F32], only(&[768, 3072], order), &[512, 768], Bell, RowMajor);
        t.add(&format!("{name}8x768x50257"), MAIN, only(&[768, 50257], order), &[8, 768], Bell, RowMajor);
        t.add(&format!("{name}1x768x3072"), &[F32], only(&[768, 3072], order), &[1, 768], Bell, RowMajor);
    }
}

/// Both directions take each shape: the block divides the height and the width, and its square
/// divides the channels.
#[rustfmt::skip]
fn rearrange(t: &mut Table, to_depth: bool) {
    use ChannelOrder::*;
    use Layout::*;
    const SIZES: &[DType] = &[U8, BF16, F32, F64, C128];
    let both = |block, layout| Op::Rearrange { to_depth, block, layout, order: None };
    let one = |block, layout, order| Op::Rearrange { to_depth, block, layout, order: Some(order) };
    t.add("tiny", &DType::ALL, both(2, Nchw), &[1, 4, 2, 6], Bits, RowMajor);
    t.add("empty", &[F32], both(2, Nhwc), &[3, 0, 2, 4], Bits, RowMajor);
    t.add("block-of-one", &[F32], both(1, Nchw), &[2, 3, 7, 9], Bits, Unaligned);
    t.add("odd-width", SIZES, both(2, Nchw), &[1, 4, 2, 114], Bits, RowMajor);
    t.add("odd-block", SIZES, both(3, Nhwc), &[1, 3, 9, 18], Bits, RowMajor);
    t.add("past-a-tile", &[F64], both(2, Nchw), &[1, 4, 38, 32], Bits, RowMajor);
    t.add("channels-last", &[U8, F32], both(4, Nchw), &[1, 16, 4, 20], Bits, ChannelsLast);
    t.add("reversed", MAIN, both(2, Nhwc), &[2, 4, 6, 12], Bits, Reversed);
    t.add("stepped", MAIN, both(2, Nchw), &[1, 4, 4, 34], Bits, Stepped);
    t.add("packed", &[I8], both(2, NchwVectC), &[2, 4, 2, 18, 4], Bits, RowMajor);
    t.add("packed-odd-block", &[I8], both(3, NchwVectC), &[2, 9, 3, 15, 4], Bits, RowMajor);
    t.add("packed-block-of-4", &[F8E4M3], both(4, NchwVectC), &[1, 16, 4, 8, 4], Bits, RowMajor);
    t.size = Size::Large;
    t.add("transposed", &[U8], one(2, Nchw, Crd), &[1, 128, 16, 128], Bits, ChannelsLast);
    t.add("transposed-prime-width", &[U8], one(2, Nchw, Dcr), &[1, 128, 32, 86], Bits, ChannelsLast);
    t.add("streamed", &[C128], one(2, Nchw, Crd), &[1, 16, 256, 258], Bits, RowMajor);
    t.size = Size::Benchmark;
    for (name, order) in [("DCR", Dcr), ("CRD", Crd)] {
        let mut add = |what, dtypes, block, layout, shape, memory| {
            t.add(&format!("{name}-{what}"), dtypes, one(block, layout, order), shape, Bits, memory);
        };
        add("NCHW-16x64x128x128", &SIZES[..4], 2, Nchw, &[16, 64, 128, 128], RowMajor);
        add("NHWC-16x128x128x64", &SIZES[..4], 2, Nhwc, &[16, 128, 128, 64], RowMajor);
        add("NCHW_VECT_C-64x16x128x128x4", &[I8], 2, NchwVectC, &[64, 16, 128, 128, 4], RowMajor);
        add("NCHW-96x64x128x128", &[F32], 2, Nchw, &[96, 64, 128, 128], RowMajor);
        add("NCHW-width-114", &[F32], 2, Nchw, &[20, 64, 114, 114], RowMajor);
        add("NCHW-width-14", &[F32], 2, Nchw, &[168, 512, 14, 14], RowMajor);
        add("NCHW-block-3", &[F32], 3, Nchw, &[16, 63, 129, 129], RowMajor);
        add("NCHW-block-16", &[F32], 16, Nchw, &[4, 256, 128, 128], RowMajor);
        add("NHWC-block-4", &[F32], 4, Nhwc, &[16, 128, 128, 64], RowMajor);
        add("NHWC-RGB", &[F32], 2, Nhwc, if to_depth { &[112, 224, 224, 3] } else { &[112, 112, 112, 12] }, RowMajor);
        add("NCHW_VECT_C-block-3", &[I8], 3, NchwVectC, &[64, 18, 120, 120, 4], RowMajor);
        add("channels-last-16x64x128x128", &[F32], 2, Nchw, &[16, 64, 128, 128], ChannelsLast);
        add("NCHW-1x4x8x8", &[F32], 2, Nchw, &[1, 4, 8, 8], RowMajor);
    }
}

#[rustfmt::skip]
fn compare(t: &mut Table) {
    let with = |other| Op::Compare { other, dtype: None, rule: None };
    t.add("nudged", FLOATS, with(Nudged(700)), &[3, 3001], Bell, RowMajor);
    t.add("special", FLOATS, with(Special(3)), &[31, 33], Special(5), ColumnMajor);
    t.add("subnormal", FLOATS, with(Ties), &[100], Subnormal, Unaligned);
    t.add("any-bits", &DType::ALL, with(Bell), &[300], Bits, RowMajor);
    t.add("mixed", &[F16, BF16, F64, I64, C64], Op::Compare { other: Special(9), dtype: Some(F32), rule: None }, &[1030], Special(7), RowMajor);
    t.size = Size::Large;
    t.add("rare", &[F32], with(Nudged(20_000)), &[300_000], Bell, RowMajor);
    t.size = Size::Huge;
    t.add("past-2^32", &[U8], Op::Compare { other: Bits, dtype: None, rule: Some(Rule::Bits) }, &[65_537, 65_537], Bits, Repeated);
    t.size = Size::Benchmark;
    let (bits, allclose) = (Some(Rule::Bits), Some(Rule::Allclose { rtol: None, atol: 0.0 }));
    t.add("equal-50M", &[F32], Op::Compare { other: Bell, dtype: None, rule: bits }, &[50_000_000], Bell, RowMajor);
    t.add("different-50M", MAIN, Op::Compare { other: Nudged(2), dtype: None, rule: bits }, &[50_000_000], Bell, RowMajor);
    t.add("allclose-50M", FLOATS, Op::Compare { other: Nudged(2), dtype: None, rule: allclose }, &[50_000_000], Bell, RowMajor);
    t.add("against-f32-50M", &[BF16], Op::Compare { other: Bell, dtype: Some(F32), rule: allclose }, &[50_000_000], Bell, RowMajor);
    t.add("different-50M", &[I32], Op::Compare { other: Ties, dtype: None, rule: bits }, &[50_000_000], Bell, RowMajor);
}

#[rustfmt::skip]
fn fingerprint(t: &mut Table) {
    let op = Op::Fingerprint;
    t.add("any-bits", &DType::ALL, op, &[7, 611], Bits, RowMajor);
    t.add("scalar", &[F32], op, &[], Bell, RowMajor);
    t.add("empty", &[F32], op, &[4, 0], Bell, RowMajor);
    t.add("column-major", &[U8, BF16, F32, F64, C128], op, &[67, 131], Bits, ColumnMajor);
    t.add("reversed", &[I8, F32], op, &[3, 5, 301], Special(9), Reversed);
    t.add("stepped", &[F16, C64], op, &[70_001], Bits, Stepped);
    t.size = Size::Huge;
    t.add("past-2^32", &[U8], op, &[65_537, 65_537], Bits, Repeated);
    t.size = Size::Benchmark;
    t.add("100M", MAIN, op, &[100_000_000], Bell, RowMajor);
    t.add("transposed-10000x10000", MAIN, op, &[10_000, 10_000], Bell, ColumnMajor);
}
