//! The inner loops of matrix products, on panels. Each lane holds a chain of its own, which
//! so keeps its order.

mod dots;
mod tiles;
mod transposing;

pub(crate) use dots::{DOT_TERMS, dot};
use samebits_math::{Lanes, matmul};
pub(crate) use tiles::{Packed, multiply};
pub(crate) use transposing::Interleaved;

use super::{Lines, LinesMut};
use crate::Context;
use crate::cpu::simd::{Backend, Compute, Vector, dispatch};

/// How the chains of one call relate to what the output holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Chain {
    /// They start at zero, and replace it.
    First,
    /// They start at zero, and are joined to it.
    Later,
    /// They start from it, and replace it.
    Resumed,
}

impl Chain {
    /// Stores a finished chain in `out`, which holds at most a vector.
    #[inline(always)]
    fn store<V: Vector>(self, chain: V, out: &mut [V::Scalar]) {
        let count = out.len();
        let total =
            if self == Self::Later { matmul::join(V::read(out, 0, count), chain) } else { chain };
        total.write(out, 0, count, false);
    }
}

/// Joins `chains` to the totals in `out`.
pub(crate) fn join<C: Compute>(cx: &Context, chains: &mut LinesMut<C>, out: &mut LinesMut<C>) {
    for row in 0..out.height() {
        let pairs = out.line(row).iter_mut().zip(chains.line(row));
        dispatch!(cx, _ => for (total, chain) in pairs {
            *total = matmul::join(*total, *chain);
        });
    }
}

/// Turns totals into results.
pub(crate) fn finish<C: Compute>(cx: &Context, bias: Option<Lines<C>>, out: &mut LinesMut<C>) {
    #[inline(always)]
    fn rows<C: Compute, S: Backend>(_: S, bias: Option<Lines<C>>, out: &mut LinesMut<C>) {
        for row in 0..out.height() {
            let (line, lanes) = (out.line(row), C::Register::<S>::LANES);
            let (bias, whole) = (bias.map(|bias| bias.line(row)), line.len() - line.len() % lanes);
            for at in (0..whole).step_by(lanes) {
                vector::<C::Register<S>>(bias, line, at, lanes);
            }
            if whole < line.len() {
                vector::<C::Register<S>>(bias, line, whole, line.len() - whole);
            }
        }
    }
    #[inline(always)]
    fn vector<V: Vector>(
        bias: Option<&[V::Scalar]>,
        line: &mut [V::Scalar],
        at: usize,
        count: usize,
    ) {
        let bias = if let Some(bias) = bias { V::read(bias, at, count) } else { Lanes::splat(0.0) };
        matmul::finish(V::read(line, at, count), bias).write(line, at, count, false);
    }
    dispatch!(cx, simd => rows(simd, bias, out));
}
