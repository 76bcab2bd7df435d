//! Reductions that keep one running value per column: minima, maxima, products and integer sums.

use std::ops::Range;

use bytemuck::Pod;
use samebits_math::rounding::narrow_for;
use samebits_math::segment::{maximum, minimum};

use super::batches::{Batch, Reducer, staged_terms};
use super::terms::Terms;
use crate::cpu::Scratch;
use crate::cpu::panel::{LinesMut, Staged};
use crate::cpu::simd::{Compute, dispatch};
use crate::{Context, DType};

/// A reduction of terms of type `T`.
pub(super) trait Running<T>: Copy + Sync {
    type Value: Pod + Send + Sync;
    /// Whether the terms may be taken in any order, and so be shared among threads.
    const ORDER_FREE: bool = true;

    /// The value of no terms.
    fn start(self) -> Self::Value;
    /// The value of one term.
    fn lift(self, term: T) -> Self::Value;
    fn combine(self, a: Self::Value, b: Self::Value) -> Self::Value;
    fn finish(self, value: Self::Value) -> T;

    #[inline(always)]
    fn add_line(self, values: &mut [Self::Value], terms: &[T])
    where
        T: Copy,
    {
        for (value, &term) in values.iter_mut().zip(terms) {
            *value = self.combine(*value, self.lift(term));
        }
    }

    #[inline(always)]
    fn merge_line(self, values: &mut [Self::Value], others: &[Self::Value]) {
        for (value, &other) in values.iter_mut().zip(others) {
            *value = self.combine(*value, other);
        }
    }

    #[inline(always)]
    fn finish_line(self, values: &[Self::Value], out: &mut [T]) {
        for (result, &value) in out.iter_mut().zip(values) {
            *result = self.finish(value);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Extreme<const MAX: bool>;

impl<C: Compute, const MAX: bool> Running<C> for Extreme<MAX> {
    type Value = C;

    #[inline(always)]
    fn start(self) -> C {
        C::splat(if MAX { f64::NEG_INFINITY } else { f64::INFINITY })
    }
    #[inline(always)]
    fn lift(self, term: C) -> C {
        term
    }
    #[inline(always)]
    fn combine(self, a: C, b: C) -> C {
        if MAX { maximum(a, b) } else { minimum(a, b) }
    }
    #[inline(always)]
    fn finish(self, value: C) -> C {
        value.canonical()
    }
}

/// A product that will be stored as this dtype.
#[derive(Clone, Copy)]
pub(super) struct Product(pub DType);

impl<C: Compute> Running<C> for Product {
    type Value = f64;
    const ORDER_FREE: bool = false;

    #[inline(always)]
    fn start(self) -> f64 {
        1.0
    }
    #[inline(always)]
    fn lift(self, term: C) -> f64 {
        term.widen()
    }
    #[inline(always)]
    fn combine(self, a: f64, b: f64) -> f64 {
        a * b
    }
    #[inline(always)]
    fn finish(self, value: f64) -> C {
        narrow_for(self.0, value)
    }
}

#[derive(Clone, Copy)]
pub(super) struct IntegerSum;

impl Running<i64> for IntegerSum {
    type Value = i64;

    #[inline(always)]
    fn start(self) -> i64 {
        0
    }
    #[inline(always)]
    fn lift(self, term: i64) -> i64 {
        term
    }
    #[inline(always)]
    fn combine(self, a: i64, b: i64) -> i64 {
        a.wrapping_add(b)
    }
    #[inline(always)]
    fn finish(self, value: i64) -> i64 {
        value
    }
}

/// The term that is greatest once the bits of `flip` are inverted.
#[derive(Clone, Copy)]
pub(super) struct IntegerExtreme {
    pub flip: i64,
}

impl Running<i64> for IntegerExtreme {
    type Value = i64;

    #[inline(always)]
    fn start(self) -> i64 {
        i64::MIN
    }
    #[inline(always)]
    fn lift(self, term: i64) -> i64 {
        term ^ self.flip
    }
    #[inline(always)]
    fn combine(self, a: i64, b: i64) -> i64 {
        a.max(b)
    }
    #[inline(always)]
    fn finish(self, value: i64) -> i64 {
        value ^ self.flip
    }
}

/// A running reduction of grouped terms.
pub(super) struct Grouped<O, T> {
    pub op: O,
    pub fill: T,
}

impl<T: Staged, O: Running<T>> Grouped<O, T> {
    #[inline(always)]
    fn reduce(&self, batch: &Batch<T>, values: &mut [O::Value], out: &mut LinesMut<T>) {
        for segment in 0..batch.segments() {
            let (members, out) = (batch.members(segment), out.line(segment));
            if members.is_empty() {
                out.fill(self.fill);
                continue;
            }
            values.fill(self.op.start());
            for member in members {
                self.op.add_line(values, batch.term(member, 0, values.len()));
            }
            self.op.finish_line(values, out);
        }
    }
}

impl<T: Staged, O: Running<T>> Reducer<T> for Grouped<O, T> {
    fn batch(&self, cx: &Context, batch: &Batch<T>, out: &mut LinesMut<T>) {
        let mut values = Scratch::new(out.line(0).len());
        dispatch!(cx, _ => self.reduce(batch, &mut values, out));
    }

    fn long(
        &self,
        cx: &Context,
        terms: Terms<T>,
        members: Range<usize>,
        columns: Range<usize>,
        out: &mut [T],
    ) {
        let (op, chunk) = (self.op, staged_terms::<T>(columns.len()));
        let step = |values: &mut Scratch<O::Value>, range: Range<usize>| {
            for start in range.clone().step_by(chunk) {
                let (first, count) = (members.start + start, chunk.min(range.end - start));
                let panel = terms.load(cx, first..first + count, columns.clone());
                let (lines, values) = (panel.lines(), &mut values[..]);
                dispatch!(cx, _ => for line in 0..count {
                    op.add_line(values, lines.line(line));
                });
            }
        };
        let merge = |mut values: Scratch<O::Value>, others: Scratch<O::Value>| {
            op.merge_line(&mut values, &others);
            values
        };
        let start = || Scratch::filled(columns.len(), op.start());
        let threads = if O::ORDER_FREE { *cx } else { cx.alone() };
        op.finish_line(&threads.fold_ranges(members.len(), 2 * chunk, start, step, merge), out);
    }
}
