//! Segment reductions on the CPU.
//!
//! Narrow terms are [scattered](scatter) into one table per thread. Wider ones are
//! [grouped](groups) by id, so that each segment is reduced in registers and written once.

mod backward;
mod batches;
mod groups;
mod running;
mod scatter;
mod sums;
mod terms;

pub(super) use backward::backward;
use running::{Extreme, IntegerExtreme, IntegerSum, Product, Running};
use terms::Source;

use super::SegmentOp;
use super::plan::Plan;
use crate::cpu::panel::{Sink, Split, Staged};
use crate::cpu::simd::Compute;
use crate::{Context, DType, Result, ViewMut};

/// Axis 0 against the rest.
fn by_rows(rank: usize) -> Split {
    Split::logical(rank, (1..rank).collect())
}

fn sink(out: ViewMut) -> Sink {
    let split = by_rows(out.shape().rank());
    Sink::new(out, &split)
}

pub(super) fn floats<C: Compute>(cx: &Context, plan: &Plan, out: ViewMut) -> Result<()> {
    let (dtype, sink) = (out.dtype(), sink(out));
    let (source, fill) = (Source::<C>::floats(cx, plan)?, plan.float_fill::<C>(dtype));
    match plan.op {
        SegmentOp::Min => running(cx, plan, &source, Extreme::<false>, fill, &sink),
        SegmentOp::Max => running(cx, plan, &source, Extreme::<true>, fill, &sink),
        SegmentOp::Prod => running(cx, plan, &source, Product(dtype), fill, &sink),
        op => {
            let terms_dtype = if plan.weights.is_some() { C::DTYPE } else { plan.data.dtype() };
            let precision = terms_dtype.precision().min(C::DTYPE.precision());
            let finish = sums::Finish { op, dtype, precision, fill };
            if scatter::suits(plan) && scatter::sums(cx, plan, &source, finish, &sink)? {
                return Ok(());
            }
            batches::reduce(cx, plan, &source, &finish, &sink)
        }
    }
}

pub(super) fn integers(cx: &Context, plan: &Plan, out: ViewMut) -> Result<()> {
    let (source, sink) = (Source::<i64>::unweighted(cx, plan)?, sink(out));
    let fill = plan.fill.integer().expect("the plan has checked the fill") as i64;
    // Flipping the top bit orders `u64` as `i64`, and flipping every bit reverses the order.
    let unsigned = if plan.data.dtype() == DType::U64 { i64::MIN } else { 0 };
    match plan.op {
        SegmentOp::Min => {
            running(cx, plan, &source, IntegerExtreme { flip: !unsigned }, fill, &sink)
        }
        SegmentOp::Max => {
            running(cx, plan, &source, IntegerExtreme { flip: unsigned }, fill, &sink)
        }
        _ => running(cx, plan, &source, IntegerSum, fill, &sink),
    }
}

fn running<T: Staged>(
    cx: &Context,
    plan: &Plan,
    source: &Source<T>,
    op: impl Running<T>,
    fill: T,
    sink: &Sink,
) -> Result<()> {
    match scatter::suits(plan) {
        true => scatter::running(cx, plan, source, op, fill, sink),
        false => batches::reduce(cx, plan, source, &running::Grouped { op, fill }, sink),
    }
}
