//! Reducing narrow terms by scattering them into one table per thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use samebits_math::rounding::is_exact_sum;
use samebits_math::sum::{Estimate, Exact};

use super::running::Running;
use super::sums::Finish;
use super::terms::Source;
use crate::cpu::panel::{Grid, Lines, Sink, Staged, merge_each};
use crate::cpu::simd::Compute;
use crate::cpu::{Buffer, Variant};
use crate::ops::segment::plan::Plan;
use crate::{Context, Result, SegmentOp};

/// Whether the terms are too narrow to fill a vector, and the tables no bigger than the input.
pub(super) fn suits(plan: &Plan) -> bool {
    plan.width() <= 4 && plan.segments <= 2 * plan.ids.len()
}

/// The fewest ids that repay waking a thread.
const GRAIN: usize = 32 << 10;

/// Some successive terms, with their ids.
#[derive(Clone, Copy)]
struct Chunk<'a, T> {
    ids: &'a [i64],
    terms: Lines<'a, T>,
    width: usize,
}

impl<T: Copy> Chunk<'_, T> {
    /// Calls `visit` with each element, the cell of its result, and that cell's index. Returns
    /// whether every id was in range.
    ///
    /// It stays a function of its own so that the loop has the registers to itself.
    #[inline(never)]
    fn scatter<V>(self, cells: &mut [V], mut visit: impl FnMut(&mut V, usize, T)) -> bool {
        let ((values, step), mut complete) = (self.terms.parts(), true);
        if (self.width, step) == (1, 1) {
            for (&id, &value) in self.ids.iter().zip(values) {
                match cells.get_mut(id as usize) {
                    Some(cell) => visit(cell, id as usize, value),
                    None => complete = false,
                }
            }
            return complete;
        }
        let segments = cells.len() / self.width;
        for (line, &id) in self.ids.iter().enumerate() {
            if id as usize >= segments {
                complete = false;
                continue;
            }
            let (first, values) = (id as usize * self.width, &values[line * step..][..self.width]);
            for ((index, cell), &value) in (first..).zip(&mut cells[first..]).zip(values) {
                visit(cell, index, value);
            }
        }
        complete
    }
}

/// Calls `visit` with the terms from `first` on, which have `ids`.
fn with_chunk<T: Staged, R>(
    cx: &Context,
    source: &Source<T>,
    first: usize,
    ids: &[i64],
    visit: impl FnOnce(Chunk<T>) -> R,
) -> R {
    let (terms, width) = (source.terms(), source.terms().width());
    visit(Chunk { ids, terms: terms.load(cx, first..first + ids.len(), 0..width).lines(), width })
}

/// `planes` tables of one cell per result, and the number of terms of each segment, per thread.
struct Tables<V> {
    cells: Buffer<V>,
    /// Only one, of no meaning, unless they were asked for.
    counts: Buffer<usize>,
    /// The cells of one thread.
    stride: usize,
}

impl<V: Pod + Send + Sync> Tables<V> {
    /// Shares the terms among the threads of `cx`. `add` scatters a chunk into a thread's cells.
    fn scatter<T: Staged>(
        cx: &Context,
        plan: &Plan,
        source: &Source<T>,
        (start, planes, counting): (V, usize, bool),
        add: impl Fn(&mut [V], Chunk<T>) -> bool + Sync,
    ) -> Result<Self> {
        cx.note(Variant::SegmentScatter);
        let (count, segments, width) = (plan.ids.len(), plan.segments, plan.width());
        let parts = cx.threads().min(count / GRAIN.max(2 * segments)).max(1);
        let (stride, counted) = (planes * segments * width, if counting { segments } else { 1 });
        let (mut cells, mut counts) =
            (Buffer::new(cx, parts * stride)?, Buffer::new(cx, parts * counted)?);
        let skipped = AtomicBool::new(false);

        let tables = cells.chunks_mut(stride).zip(counts.chunks_mut(counted)).enumerate();
        cx.for_parts(tables, |(part, (cells, counts))| {
            cells.fill(start);
            counts.fill(0);
            let share = count.div_ceil(parts);
            plan.ids.for_chunks(cx, part * share..count.min((part + 1) * share), |first, ids| {
                if !with_chunk(cx, source, first, ids, |chunk| add(cells, chunk)) {
                    skipped.store(true, Ordering::Relaxed);
                }
                if counting {
                    let kept = ids.iter().filter(|&&id| (id as usize) < segments);
                    kept.for_each(|&id| counts[id as usize] += 1);
                }
            });
        });
        if skipped.into_inner() {
            plan.allow_skipping(cx)?;
        }
        let (total, others) = counts.split_at_mut(counted);
        for other in others.chunks(counted) {
            total.iter_mut().zip(other).for_each(|(total, other)| *total += other);
        }
        Ok(Self { cells, counts, stride })
    }
}

/// Writes each result, which is given its segment and its index.
fn write<T: Staged>(
    cx: &Context,
    plan: &Plan,
    sink: &Sink,
    result: impl Fn(usize, usize) -> T + Sync,
) {
    let width = plan.width();
    Grid::fixed(cx, [plan.segments, width], [2048, width], false).for_bands(|band| {
        band.for_tiles(|tile| {
            sink.write(tile, |out| {
                for (line, segment) in tile.rows().enumerate() {
                    for (column, slot) in out.line(line).iter_mut().enumerate() {
                        *slot = result(segment, segment * width + column);
                    }
                }
            });
        });
    });
}

pub(super) fn running<T: Staged, O: Running<T>>(
    cx: &Context,
    plan: &Plan,
    source: &Source<T>,
    op: O,
    fill: T,
    sink: &Sink,
) -> Result<()> {
    let add = |cells: &mut [O::Value], chunk: Chunk<T>| {
        chunk.scatter(cells, move |cell, _, term| *cell = op.combine(*cell, op.lift(term)))
    };
    let counting = bytemuck::bytes_of(&op.finish(op.start())) != bytemuck::bytes_of(&fill);
    let threads = if O::ORDER_FREE { *cx } else { cx.alone() };
    let Tables { mut cells, counts, stride } =
        Tables::scatter(&threads, plan, source, (op.start(), 1, counting), add)?;
    let (values, others) = cells.split_at_mut(stride);
    others.chunks(stride).for_each(|other| op.merge_line(values, other));
    let (values, counts) = (&*values, &counts[..]);
    write(cx, plan, sink, |segment, index| {
        if counting && counts[segment] == 0 { fill } else { op.finish(values[index]) }
    });
    Ok(())
}

/// Writes the sums, unless so many are uncertain that the terms are better grouped.
///
/// The first plane holds the `high` of each [`Estimate`], and the other two its pairs of `low` and
/// `error`. Adding an `f32` to an `f64` is nearly always exact, so only the first needs to stay in
/// the cache.
pub(super) fn sums<C: Compute>(
    cx: &Context,
    plan: &Plan,
    source: &Source<C>,
    finish: Finish<C>,
    sink: &Sink,
) -> Result<bool> {
    let plane = plan.segments * plan.width();
    let add = |cells: &mut [f64], chunk: Chunk<C>| {
        let (highs, rest) = cells.split_at_mut(plane);
        let rest = rest.as_chunks_mut().0;
        chunk.scatter(highs, move |high, index, term| {
            let (before, term) = (*high, term.widen());
            *high = before + term;
            if !(C::SINGLE && is_exact_sum(before, term)) {
                let [low, error] = rest[index];
                let sum = Estimate { high: before, low, error }.plus(term);
                rest[index] = [sum.low, sum.error];
            }
        })
    };
    let counting = finish.op != SegmentOp::Sum || finish.fill.to_raw() != 0;
    let tables = Tables::scatter(cx, plan, source, (0.0, 3, counting), add)?;
    let (cells, counts) = (&tables.cells[..], &tables.counts[..]);
    let count = |segment: usize| if counting { counts[segment] } else { 1 };
    let settle = |segment: usize, index: usize| {
        let part = |cells: &[f64]| {
            Estimate::from([cells[index], cells[plane + 2 * index], cells[plane + 2 * index + 1]])
        };
        let sum = cells[tables.stride..]
            .chunks(tables.stride)
            .map(part)
            .fold(part(cells), Estimate::merge);
        match count(segment) {
            0 => (finish.fill, true),
            count => finish.settle::<C>(sum, count),
        }
    };
    let uncertain = Mutex::new(Vec::new());
    write(cx, plan, sink, |segment, index| {
        let (result, certain) = settle(segment, index);
        if !certain {
            uncertain.lock().unwrap_or_else(PoisonError::into_inner).push(index);
        }
        result
    });
    let uncertain = uncertain.into_inner().unwrap_or_else(PoisonError::into_inner);
    if uncertain.is_empty() {
        return Ok(true);
    }
    // Exact sums are large, so that many of them would outgrow the input.
    if uncertain.len() * cx.threads() > plan.ids.len() / 16 {
        cx.note(Variant::SegmentScatterGivenUp);
        return Ok(false);
    }

    cx.note(Variant::SegmentScatterExact);
    let mut slots = Buffer::filled(cx, plane, usize::MAX)?;
    uncertain.iter().enumerate().for_each(|(slot, &index)| slots[index] = slot);
    let slots = &slots[..];
    let add = |sums: &mut Vec<Exact<C>>, first: usize, ids: &[i64]| {
        // The cells hold nothing: the threads share `slots`, and add to sums of their own.
        with_chunk(cx, source, first, ids, |chunk| {
            chunk.scatter(&mut vec![(); plane], |(), index, term| {
                if let Some(sum) = sums.get_mut(slots[index]) {
                    sum.add(term);
                }
            })
        });
    };
    let sums = plan.ids.fold(cx, || vec![Exact::default(); uncertain.len()], add, merge_each);
    write(cx, plan, sink, |segment, index| match sums.get(slots[index]) {
        Some(&sum) => finish.exact(sum, count(segment)),
        None => settle(segment, index).0,
    });
    Ok(true)
}
