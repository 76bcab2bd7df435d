//! The gradients of segment reductions.
//!
//! The gradient of each term is a row of a table of *shares*. The gradient for the data is then
//! itself a segment sum, of shares by the data's rows; that for a weight is a dot product.

use std::ops::Range;

use samebits_math::Lanes;
use samebits_math::segment::{is_tied, product_gradient, quotient, root};
use samebits_math::sum::Rounding;

use super::batches::staged_terms;
use super::groups::{Groups, Keys};
use super::running::{Extreme, Running};
use super::terms::Source;
use super::{by_rows, floats, sink};
use crate::cpu::panel::{Grid, Matrix, Products, Sweep, Tile};
use crate::cpu::simd::{Compute, dispatch};
use crate::cpu::{Buffer, Variant};
use crate::ops::copy::Dense;
use crate::ops::indices::Indices;
use crate::ops::segment::plan::Plan;

use crate::{
    Context, OutOfRange, Result, SegmentGradients, SegmentOp, Tensor, Value, View, ViewMut,
};

pub(in crate::ops::segment) fn backward<C: Compute>(
    cx: &Context,
    plan: &Plan,
    upstream: &View,
    gradients: SegmentGradients,
) -> Result<()> {
    let (terms, width) = (plan.ids.len(), plan.width());
    let ids = Dense::<i64>::new(cx, &plan.ids.view)?;
    let is_kept = |term: usize| (ids[term] as usize) < plan.segments;
    let dropping = plan.out_of_range == OutOfRange::Drop && !(0..terms).all(is_kept);

    // A dropped term reads the first share, which exists, and its gradients are then set aside.
    let upstream_rows = Matrix::new(upstream, &by_rows(upstream.shape().rank()));
    let (table, share_rows) = match plan.op {
        SegmentOp::Sum | SegmentOp::Mean | SegmentOp::SqrtN => {
            let table = (plan.op != SegmentOp::Sum || plan.segments == 0)
                .then(|| divided::<C>(cx, plan, &upstream_rows));
            let rows = dropping
                .then(|| per_term(cx, terms, |term| if is_kept(term) { ids[term] } else { 0 }));
            (table.transpose()?, rows.transpose()?)
        }
        SegmentOp::Min | SegmentOp::Max | SegmentOp::Prod => {
            let groups = Groups::new(cx, plan)?;
            let mut rows = per_term(cx, terms, |term| if is_kept(term) { term as i64 } else { 0 })?;
            (0..)
                .zip(groups.order().unwrap_or_default())
                .for_each(|(member, &term)| rows[term] = member);
            (Some(per_member::<C>(cx, plan, &groups, &upstream_rows)?), Some(rows))
        }
    };
    let shares = match &table {
        Some(table) => View::from_bytes(
            bytemuck::cast_slice(table),
            C::DTYPE,
            &[table.len().checked_div(width).unwrap_or(0), width],
        )?,
        None => upstream.clone(),
    };

    let indices =
        plan.indices.as_ref().map(|indices| Dense::<i64>::new(cx, indices)).transpose()?;
    let data_row = |term: usize| indices.as_ref().map_or(term as i64, |indices| indices[term]);
    let data_rows = dropping
        .then(|| per_term(cx, terms, |term| if is_kept(term) { data_row(term) } else { -1 }))
        .transpose()?;
    let data_rows = data_rows.as_deref().or(indices.as_deref());
    let transposed = Plan {
        op: SegmentOp::Sum,
        data: shares,
        ids: Indices::new(cx, "ids", data_rows.unwrap_or(&ids).into())?,
        segments: plan.data.shape()[0],
        indices: Some(share_rows.as_deref().unwrap_or(&ids).into()),
        weights: plan.weights.clone(),
        fill: Value::Int(0),
        out_of_range: OutOfRange::Drop,
    };

    match gradients.data.filter(|out| out.shape().elements() > 0) {
        Some(out) if data_rows.is_some() => {
            cx.note(Variant::SegmentGradientSummed);
            floats::<C>(cx, &transposed, out)?;
        }
        Some(out) if plan.weights.is_none() && 2 * transposed.data.shape()[0] <= terms => {
            repeat::<C>(cx, &transposed.data, share_rows.as_deref().unwrap_or(&ids), out)?;
        }
        Some(out) => gather(cx, &Source::<C>::floats(cx, &transposed)?, out),
        None => {}
    }
    if let Some(out) = gradients.weights {
        let factors = [Source::<C>::unweighted(cx, &transposed)?, Source::unweighted(cx, plan)?];
        dot_products(cx, &factors, &is_kept, out);
    }
    Ok(())
}

fn per_term(cx: &Context, terms: usize, value: impl Fn(usize) -> i64) -> Result<Buffer<i64>> {
    let mut values = Buffer::new(cx, terms)?;
    values.iter_mut().enumerate().for_each(|(term, slot)| *slot = value(term));
    Ok(values)
}

/// Tiles of whole terms, or of long parts of them.
fn grid<C>(cx: &Context, terms: usize, width: usize) -> Grid {
    let columns = width.min(4096);
    Grid::fixed(cx, [terms, width], [staged_terms::<C>(columns), columns], false)
}

/// Writes each term as its own sum.
fn gather<C: Compute>(cx: &Context, source: &Source<C>, out: ViewMut) {
    cx.note(Variant::SegmentGradientGathered);
    let (terms, rows, sink) = (source.terms(), out.shape()[0], sink(out));
    grid::<C>(cx, rows, terms.width()).for_bands(|band| {
        band.for_tiles(|tile| {
            let shares = terms.load(cx, tile.rows(), tile.columns());
            let sweep = Sweep::new(tile, [&shares], []);
            sink.write(tile, |out| {
                dispatch!(cx, simd => sweep.map(simd, out, #[inline(always)] |[share], []| (share + Lanes::splat(0.0)).canonical()));
            });
        });
    });
}

/// [`gather`], for terms that are `rows` of a few shares. Each share is converted only once.
fn repeat<C: Compute>(cx: &Context, shares: &View, rows: &[i64], out: ViewMut) -> Result<()> {
    cx.note(Variant::SegmentGradientRepeated);
    let mut table = Tensor::scratch(cx, out.dtype(), shares.shape().clone())?;
    gather(cx, &Source::<C>::rows_of(shares), table.view_mut());
    let table = Matrix::new(&table.view(), &by_rows(table.shape().rank()));
    let (rows, sink): (&[usize], _) = (bytemuck::cast_slice(rows), sink(out));
    grid::<C>(cx, rows.len(), table.columns()).for_bands(|band| {
        band.for_tiles(|tile| {
            sink.fill_bytes(tile, |to| {
                table.pick_bytes(cx, &rows[tile.rows()], tile.columns(), to)
            });
        });
    });
    Ok(())
}

/// Writes the dot product of each term of one source with that of the other.
fn dot_products<C: Compute>(
    cx: &Context,
    factors: &[Source<C>; 2],
    is_kept: &(dyn Fn(usize) -> bool + Sync),
    out: ViewMut,
) {
    let factors = factors.each_ref().map(Source::terms);
    let (rounding, rows, sink) =
        (Rounding { dtype: out.dtype(), ..Rounding::inner::<C>() }, out.shape()[0], sink(out));
    grid::<C>(cx, rows, factors[1].width()).for_bands(|band| {
        let load = |tile: &Tile| factors.map(|terms| terms.load(cx, tile.rows(), tile.columns()));
        let mut sums = band.sums_of(rounding, Products, &load, []);
        for (_, sum) in band.rows().zip(sums.values_mut()).filter(|&(term, _)| !is_kept(term)) {
            *sum = C::splat(0.0);
        }
        sink.write_column(band, sums.values());
    });
}

/// One share per segment, and at least one: the upstream gradient over the count or its root.
fn divided<C: Compute>(cx: &Context, plan: &Plan, upstream: &Matrix) -> Result<Buffer<C>> {
    let (segments, width) = (plan.segments, plan.width());
    if width == 0 {
        return Buffer::new(cx, 0);
    }
    let mut counts = Buffer::filled(cx, segments + 1, 0)?;
    plan.ids
        .for_chunks(cx, 0..plan.ids.len(), |_, ids| Keys::whole(segments).tally(ids, &mut counts));
    let mut shares = Buffer::<C>::new(cx, segments.max(1) * width)?;
    let rows = staged_terms::<C>(width);
    cx.for_parts(shares[..segments * width].chunks_mut(rows * width).enumerate(), |(part, shares)| {
        upstream.copy_rows(cx, part * rows..part * rows + shares.len() / width, 0..width, shares);
        dispatch!(cx, _ => for (line, &count) in shares.chunks_exact_mut(width).zip(&counts[part * rows..]) {
            let divisor = if plan.op == SegmentOp::Mean { count as f64 } else { root(count as u64) };
            for share in line {
                *share = quotient(*share, divisor, C::DTYPE);
            }
        });
    });
    Ok(shares)
}

/// One share per member, and at least one. Each starts as the member's term.
fn per_member<C: Compute>(
    cx: &Context,
    plan: &Plan,
    groups: &Groups,
    upstream: &Matrix,
) -> Result<Buffer<C>> {
    let width = plan.width();
    let mut shares = Buffer::<C>::new(cx, groups.all_members().max(1).saturating_mul(width))?;
    let (cuts, mut rest) = (groups.cuts(cx, width), &mut shares[..]);
    let parts = cuts.windows(2).map(|cut| {
        let length = groups.members(cut[0]..cut[1]).len() * width;
        (cut[0]..cut[1], rest.split_off_mut(..length).expect("every member has a share"))
    });
    Source::<C>::floats(cx, plan)?.reordered(cx, groups.order(), |terms| {
        cx.for_parts(parts, |(segments, shares): (Range<usize>, &mut [C])| {
            let (first, mut work) = (groups.starts[segments.start], Work::new(width));
            let (chunk, mut copied) = (staged_terms::<C>(width), 0);
            for segment in segments.filter(|_| width > 0) {
                let Range { start, end } = groups.members(segment..segment + 1);
                // Terms are copied a chunk ahead, so that they are in the cache when they are used.
                while copied < end - first {
                    let next = (copied + chunk).min(shares.len() / width);
                    terms.copy(
                        cx,
                        first + copied..first + next,
                        0..width,
                        &mut shares[copied * width..next * width],
                    );
                    copied = next;
                }
                if start < end {
                    upstream.copy_rows(cx, segment..segment + 1, 0..width, &mut work.upstream);
                    let shares = &mut shares[(start - first) * width..(end - first) * width];
                    dispatch!(cx, _ => match plan.op {
                        SegmentOp::Min => work.split_among_ties(Extreme::<false>, shares),
                        SegmentOp::Max => work.split_among_ties(Extreme::<true>, shares),
                        _ => work.multiply_others(shares),
                    });
                }
            }
        });
    })?;
    Ok(shares)
}

/// Turns the terms of one segment into their shares.
struct Work<C> {
    upstream: Vec<C>,
    extremes: Vec<C>,
    /// The count of ties, or the product so far, of each column.
    running: Vec<f64>,
    /// The product of the factors after each.
    after: Vec<f64>,
}

impl<C: Compute> Work<C> {
    fn new(width: usize) -> Self {
        let zeros = vec![C::splat(0.0); width];
        Self {
            upstream: zeros.clone(),
            extremes: zeros,
            running: vec![0.0; width],
            after: Vec::new(),
        }
    }

    #[inline(always)]
    fn split_among_ties(&mut self, op: impl Running<C, Value = C>, terms: &mut [C]) {
        let Self { upstream, extremes, running: ties, .. } = self;
        extremes.fill(op.start());
        for line in terms.chunks_exact(ties.len()) {
            op.add_line(extremes, line);
        }
        ties.fill(0.0);
        for line in terms.chunks_exact(ties.len()) {
            for ((ties, &term), &extreme) in ties.iter_mut().zip(line).zip(extremes.iter()) {
                *ties += if is_tied(term, extreme) { 1.0 } else { 0.0 };
            }
        }
        for (share, &ties) in upstream.iter_mut().zip(ties.iter()) {
            *share = quotient(*share, ties, C::DTYPE);
        }
        for line in terms.chunks_exact_mut(ties.len()) {
            for ((term, &extreme), &share) in
                line.iter_mut().zip(extremes.iter()).zip(upstream.iter())
            {
                *term = if is_tied(*term, extreme) { share } else { C::splat(0.0) };
            }
        }
    }

    #[inline(always)]
    fn multiply_others(&mut self, terms: &mut [C]) {
        let Self { upstream, running: products, after, .. } = self;
        let width = products.len();
        after.resize(terms.len(), 0.0);
        products.fill(1.0);
        for (line, after) in terms.chunks_exact(width).zip(after.chunks_exact_mut(width)).rev() {
            for ((product, after), term) in products.iter_mut().zip(after).zip(line) {
                (*after, *product) = (*product, *product * term.widen());
            }
        }
        products.fill(1.0);
        for (line, after) in terms.chunks_exact_mut(width).zip(after.chunks_exact(width)) {
            for (((before, &after), term), &upstream) in
                products.iter_mut().zip(after).zip(line).zip(upstream.iter())
            {
                (*term, *before) =
                    (product_gradient(upstream, *before, after), *before * term.widen());
            }
        }
    }
}
