//! Reading the terms of a segment reduction: rows of the data, picked and weighted.

use std::ops::Range;

use super::by_rows;
use crate::cpu::panel::{Lines, Matrix, Panel, Staged};
use crate::cpu::simd::{Compute, dispatch};
use crate::cpu::{Buffer, Scratch};
use crate::ops::copy::Dense;
use crate::ops::segment::plan::Plan;
use crate::{Context, Result, View};

/// Multiplies each line of a panel by its weight.
type Scale<T> = fn(&Context, &mut [T], &[T]);

/// The arguments that make up the terms, in the types that kernels read.
pub(super) struct Source<'a, T> {
    data: Matrix<'a>,
    indices: Option<Dense<'a, i64>>,
    weights: Option<(Dense<'a, T>, Scale<T>)>,
}

impl<'a, C: Compute> Source<'a, C> {
    pub fn floats(cx: &Context, plan: &Plan<'a>) -> Result<Self> {
        #[inline(always)]
        fn scale_lines<C: Compute>(values: &mut [C], weights: &[C]) {
            let width = values.len() / weights.len();
            for (line, &weight) in values.chunks_exact_mut(width).zip(weights) {
                line.iter_mut().for_each(|value| *value = *value * weight);
            }
        }
        let scale: Scale<C> =
            |cx, values, weights| dispatch!(cx, _ => scale_lines(values, weights));
        let weights = plan.weights.as_ref().map(|weights| Dense::new(cx, weights)).transpose()?;
        Ok(Self { weights: weights.map(|weights| (weights, scale)), ..Self::unweighted(cx, plan)? })
    }
}

impl<'a, T: Staged> Source<'a, T> {
    pub fn unweighted(cx: &Context, plan: &Plan<'a>) -> Result<Self> {
        let indices = plan.indices.as_ref().map(|indices| Dense::new(cx, indices)).transpose()?;
        Ok(Self { indices, ..Self::rows_of(&plan.data) })
    }

    /// Each row of `data` as a term.
    pub fn rows_of(data: &View<'a>) -> Self {
        Self {
            data: Matrix::new(data, &by_rows(data.shape().rank())),
            indices: None,
            weights: None,
        }
    }

    /// The terms in the order of the ids.
    pub fn terms(&self) -> Terms<'_, T> {
        Terms {
            data: &self.data,
            rows: self.indices.as_deref().map(bytemuck::cast_slice),
            weights: self.weights.as_ref().map(|(weights, scale)| (&weights[..], *scale)),
        }
    }

    /// Calls `work` with the terms in another order, if one is given.
    pub fn reordered<R>(
        &self,
        cx: &Context,
        order: Option<&[usize]>,
        work: impl FnOnce(Terms<T>) -> R,
    ) -> Result<R> {
        let terms = self.terms();
        let Some(order) = order else { return Ok(work(terms)) };
        let rows = terms.rows.map(|rows| reorder(cx, rows, order)).transpose()?;
        let weights = terms.weights.map(|(weights, _)| reorder(cx, weights, order)).transpose()?;
        let weights = weights.as_deref().zip(terms.weights.map(|(_, scale)| scale));
        Ok(work(Terms { data: terms.data, rows: Some(rows.as_deref().unwrap_or(order)), weights }))
    }
}

fn reorder<T: bytemuck::Pod + Send + Sync>(
    cx: &Context,
    values: &[T],
    order: &[usize],
) -> Result<Buffer<T>> {
    const CHUNK: usize = 16 << 10;
    let mut reordered = Buffer::new(cx, order.len())?;
    cx.for_parts(reordered.chunks_mut(CHUNK).zip(order.chunks(CHUNK)), |(chunk, order)| {
        chunk.iter_mut().zip(order).for_each(|(value, &from)| *value = values[from]);
    });
    Ok(reordered)
}

/// A sequence of terms.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a, T> {
    data: &'a Matrix<'a>,
    /// The row of each term, unless that is its own position.
    rows: Option<&'a [usize]>,
    weights: Option<(&'a [T], Scale<T>)>,
}

impl<'a, T: Staged> Terms<'a, T> {
    pub fn width(&self) -> usize {
        self.data.columns()
    }

    /// The rows of the data, if the terms can be read there.
    pub fn in_place(&self, columns: Range<usize>) -> Option<Lines<'a, T>> {
        self.data.in_place(columns).filter(|_| self.weights.is_none())
    }

    /// The row of each term, unless that is its own position.
    pub fn rows(&self) -> Option<&'a [usize]> {
        self.rows
    }

    /// Some columns of some terms, one term to a line.
    pub fn load(&self, cx: &Context, terms: Range<usize>, columns: Range<usize>) -> Panel<'a, T> {
        if self.rows.is_none() && self.weights.is_none() {
            return self.data.load_rows(cx, terms, columns);
        }
        let (mut values, width) = (Scratch::new(terms.len() * columns.len()), columns.len());
        self.copy(cx, terms, columns, &mut values);
        Panel::owned(values, width)
    }

    /// [`Self::load`], into lines with no gaps.
    pub fn copy(&self, cx: &Context, terms: Range<usize>, columns: Range<usize>, to: &mut [T]) {
        if to.is_empty() {
            return;
        }
        match self.rows {
            Some(rows) => self.data.pick(cx, &rows[terms.clone()], columns, to),
            None => self.data.copy_rows(cx, terms.clone(), columns, to),
        }
        if let Some((weights, scale)) = self.weights {
            scale(cx, to, &weights[terms]);
        }
    }
}
