//! The inputs on which the autotuner checks and times launches.

use super::data::{Order, Values};
use super::work::{Loss, Op, Pass, Segments, Work};
use super::{Case, Size};
use crate::gpu::Family;
use crate::{DType, SegmentOp};

/// So many `rows` of `length` for the kernels of a family. If `is_across`, rows are adjacent in memory.
pub(crate) fn probe(
    family: Family,
    dtype: DType,
    [rows, length]: [usize; 2],
    is_across: bool,
) -> Case {
    let (shape, axis_from_end) = match family {
        Family::Segments(width) => ([rows * length, width], 0),
        _ if is_across => ([length, rows], 1),
        _ => ([rows, length], 0),
    };
    let softmax = |pass| Op::Softmax { axis: 1 - axis_from_end as isize, log: false, pass };
    let loss = Loss { axis_from_end, pass: Pass::Backward, ..Loss::default() };
    let op = match family {
        Family::Softmax => softmax(Pass::Forward),
        Family::SoftmaxGradient => softmax(Pass::Backward),
        Family::SparseCrossEntropy => Op::CrossEntropy(loss),
        Family::DenseCrossEntropy => Op::CrossEntropy(Loss { smoothing: 0.1, ..loss }),
        Family::Sum => Op::Sum { axes: if is_across { &[0] } else { &[1] }, pass: Pass::Forward },
        Family::Segments(_) => Op::Segment(Segments {
            op: Some(SegmentOp::Sum),
            segments: rows,
            ids: Values::Below(rows),
            pass: Pass::Forward,
            ..Segments::default()
        }),
    };
    // Each class is tuned once in a process.
    let shape = Box::leak(Box::new(shape));
    let work = Work { op, shape, values: Values::Bell, order: Order::RowMajor };
    Case { name: format!("{family:?}"), size: Size::Benchmark, dtype, work }
}
