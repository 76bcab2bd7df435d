//! Segment reductions on a GPU. Terms are [grouped](groups) by id, so that no float is ever added
//! atomically and each result is written once.

mod groups;

use groups::{Groups, Keys};
use samebits_gpu::kernels::segment::{Op, Segments, Terms};
use samebits_gpu::kernels::segment_gradient::PerTerm;
use samebits_gpu::kernels::{
    SEGMENT_FOLD, SEGMENT_SHARES, SEGMENT_SUM, SPREAD_SHARES, WEIGHT_GRADIENT,
};
use samebits_gpu::{Divisor, Line, Table};
use samebits_math::Float;

use super::plan::Plan;
use super::{SegmentGradients, SegmentOp};
use crate::gpu::{Family, Gpu, Operand, Rows};
use crate::{DType, Result, View, ViewMut};

fn kernel_op(op: SegmentOp) -> Op {
    match op {
        SegmentOp::Sum => Op::Sum,
        SegmentOp::Mean => Op::Mean,
        SegmentOp::SqrtN => Op::SqrtN,
        SegmentOp::Min => Op::Min,
        SegmentOp::Max => Op::Max,
        SegmentOp::Prod => Op::Prod,
    }
}

fn line(view: &View) -> Line {
    Operand::from(view).along(0)
}

fn terms(gpu: &Gpu, plan: &Plan) -> Result<Terms> {
    let compute = plan.data.dtype().compute();
    let weights = plan.weights.as_ref().map(|weights| gpu.input(weights, compute)).transpose()?;
    Ok(Terms {
        table: gpu.input_table(&Operand::from(&plan.data))?,
        rows: plan.indices.as_ref().map(line).unwrap_or_default(),
        weights: weights.map(|weights| weights.along(0)).unwrap_or_default(),
    })
}

/// Groups the terms by id, unless an id is out of range and may not be dropped.
fn by_id(gpu: &mut Gpu, plan: &Plan) -> Result<Groups> {
    let (terms, bound) = (plan.ids.len() as u64, plan.segments as u64);
    let census = plan.ids.census_on(gpu, plan.segments, None)?;
    if census.stray.is_some() {
        plan.allow_skipping(&gpu.cx)?;
    }
    let rows = Rows { count: bound, length: terms.div_ceil(bound.max(1)), adjacent: 1 };
    gpu.tune(Family::Segments(plan.width()), plan.data.dtype(), rows)?;
    let are_sorted = census.ascends && census.stray.is_none();
    Groups::new(gpu, Keys { values: line(&plan.ids.view), terms, bound, are_sorted, filter: None })
}

pub(super) fn forward(gpu: &mut Gpu, plan: &Plan, out: ViewMut) -> Result<()> {
    let (groups, out, op) = (by_id(gpu, plan)?, Operand::from(out), kernel_op(plan.op));
    let (dtype, kernel) = (out.dtype(), out.kernel());
    let fill = match dtype.compute() {
        DType::F32 => plan.float_fill::<f32>(dtype).to_raw(),
        DType::F64 => plan.float_fill::<f64>(dtype).to_raw(),
        _ => plan.fill.integer().expect("the plan has checked the fill") as u64,
    };
    let job = groups.job(op, terms(gpu, plan)?, plan.width() as u64, gpu.output_table(&out)?);
    let job = Segments { fill, ..job };
    match op {
        Op::Prod => groups.launch_alone(gpu, &SEGMENT_FOLD[kernel], job),
        Op::Sum | Op::Mean | Op::SqrtN if !dtype.is_integer() => {
            groups.launch(gpu, &SEGMENT_SUM[kernel], job)
        }
        _ => groups.launch(gpu, &SEGMENT_FOLD[kernel], job),
    }
}

/// Each term's share of the gradient, with its weight.
fn shares(gpu: &mut Gpu, plan: &Plan, data: Terms, upstream: &Operand) -> Result<Terms> {
    let (op, width, ids) = (kernel_op(plan.op), plan.width(), line(&plan.ids.view));
    let (kernel, compute) = (&SEGMENT_SHARES[upstream.kernel()], upstream.dtype().compute());
    let upstream = gpu.input_table(upstream)?;
    if op == Op::Sum || width == 0 {
        return Ok(Terms { table: upstream, rows: ids, ..data });
    }
    let groups = by_id(gpu, plan)?;
    let table = |dtype, rows| gpu.output_table(&gpu.scratch(dtype, &[rows, width])?);
    let per_segment = matches!(op, Op::Mean | Op::SqrtN);
    let out = table(compute, if per_segment { plan.segments } else { plan.ids.len() })?;
    let products =
        if op == Op::Prod { table(DType::F64, plan.ids.len())? } else { Table::default() };
    let job = Segments { upstream, products, ..groups.job(op, data, width as u64, out) };
    match op {
        Op::Min | Op::Max => groups.launch(gpu, kernel, job)?,
        _ => groups.launch_alone(gpu, kernel, job)?,
    }
    Ok(Terms { table: out, rows: if per_segment { ids } else { Line::default() }, ..data })
}

pub(super) fn backward(
    gpu: &mut Gpu,
    plan: &Plan,
    upstream: &View,
    gradients: SegmentGradients,
) -> Result<()> {
    let (compute, data) = (plan.data.dtype().compute(), terms(gpu, plan)?);
    let upstream = gpu.input(upstream, compute)?;
    let (shares, kernel) = (shares(gpu, plan, data, &upstream)?, upstream.kernel());
    let (count, width, segments) =
        (plan.ids.len() as u64, plan.width() as u64, plan.segments as u64);
    let (ids, quads) = (line(&plan.ids.view), width.div_ceil(4));
    let per_term = |teams, out| PerTerm {
        teams,
        shares,
        data,
        ids,
        segments,
        width,
        quads: Divisor::new(quads.max(1)),
        out,
    };
    if let Some(out) = gradients.data.filter(|out| out.shape().elements() > 0) {
        let (bound, out) = (out.shape()[0] as u64, gpu.output_table(&Operand::from(out))?);
        if let Some(indices) = &plan.indices {
            // Each row of the data gets the sum of the shares of the terms that name it.
            let filter = Some((ids, segments));
            let groups = Groups::new(
                gpu,
                Keys { values: line(indices), terms: count, bound, are_sorted: false, filter },
            )?;
            groups.launch(gpu, &SEGMENT_SUM[kernel], groups.job(Op::Sum, shares, width, out))?;
        } else {
            gpu.launch_teams(&SPREAD_SHARES[kernel], Rows::single(count * quads), |teams| {
                per_term(teams, out)
            })?;
        }
    }
    if let Some(out) = gradients.weights {
        let (out, rows) = (
            gpu.output_table(&gpu.output(out, compute)?)?,
            Rows { count, length: width, adjacent: 1 },
        );
        gpu.launch_teams(&WEIGHT_GRADIENT[kernel], rows, |teams| per_term(teams, out))?;
    }
    Ok(())
}
