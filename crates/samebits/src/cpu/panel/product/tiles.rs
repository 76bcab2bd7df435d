//! The register-tiled kernel: up to six rows by up to four vectors, over lines of terms.

use std::slice;

use samebits_math::Lanes;
use samebits_math::matmul::link;

use super::Chain;
use crate::Context;
use crate::cpu::Scratch;
use crate::cpu::panel::{Ahead, Lines, LinesMut, Panel};
use crate::cpu::simd::{Backend, Compute, Vector, dispatch, prefetch};

/// The vectors across a whole tile. Six rows of them leave registers for one line and a broadcast.
const fn vectors<S: Backend>() -> usize {
    S::REGISTERS / 8
}

#[inline(always)]
fn span<C: Compute, S: Backend>(_: S) -> usize {
    vectors::<S>() * C::Register::<S>::LANES
}

/// A block of a right factor, as strips of one tile's width, each of which is contiguous.
pub(crate) struct Packed<C> {
    values: Scratch<C>,
    span: usize,
    /// The elements in a strip.
    strip: usize,
}

impl<C: Compute> Packed<C> {
    pub fn new(cx: &Context, terms: usize, columns: usize) -> Self {
        let span = dispatch!(cx, simd => span::<C, _>(simd));
        Self {
            values: Scratch::new(terms * columns.next_multiple_of(span)),
            span,
            strip: terms * span,
        }
    }

    /// The columns in a strip.
    pub fn span(&self) -> usize {
        self.span
    }

    /// Sets the strip that starts at column `first`, from `count` lines that are columns.
    pub fn set_columns(&mut self, cx: &Context, first: usize, from: Lines<C>, count: usize) {
        let (strip, terms) = (&mut self.values[first / self.span * self.strip..], from.width());
        C::transpose(
            cx,
            from,
            count,
            &mut LinesMut::new(strip, terms, self.span).part(0..terms, 0..count),
        );
    }

    /// Sets `count` terms of every column, from term `first` on.
    pub fn set_terms(&mut self, cx: &Context, first: usize, from: Lines<C>, count: usize) {
        #[inline(always)]
        fn line<C: Compute, S: Backend>(simd: S, from: &[C], strip: usize, to: &mut [C]) {
            let whole = from.chunks_exact(span::<C, S>(simd));
            let (strips, rest) = (whole.len(), whole.remainder());
            for (index, piece) in whole.enumerate() {
                to[index * strip..][..piece.len()].copy_from_slice(piece);
            }
            if !rest.is_empty() {
                to[strips * strip..][..rest.len()].copy_from_slice(rest);
            }
        }
        let (values, span, strip) = (&mut self.values[..], self.span, self.strip);
        dispatch!(cx, simd => for term in 0..count {
            line(simd, from.line(term), strip, &mut values[(first + term) * span..]);
        });
    }

    /// Chains the product of `left` and as many terms of this as that has, for each element of `out`.
    pub fn multiply(&self, cx: &Context, left: Lines<C>, chain: Chain, out: &mut LinesMut<C>) {
        let right = Right {
            values: &self.values,
            term: self.span,
            strip: self.strip,
            ahead: Ahead::NOTHING,
        };
        dispatch!(cx, simd => run::<C, _, true>(simd, left, right, chain, out));
    }
}

/// [`Packed::multiply`], for a right factor that lies in lines of terms.
pub(crate) fn multiply<C: Compute>(
    cx: &Context,
    left: Lines<C>,
    right: &Panel<C>,
    chain: Chain,
    out: &mut LinesMut<C>,
) {
    let ((values, term), ahead) = (right.lines().parts(), right.ahead);
    dispatch!(cx, simd => {
        let right = Right { values, term, strip: span::<C, _>(simd), ahead };
        run::<C, _, false>(simd, left, right, chain, out);
    });
}

#[derive(Clone, Copy)]
struct Right<'a, C> {
    values: &'a [C],
    /// The distance from one term to the next, and from one strip to the next.
    term: usize,
    strip: usize,
    ahead: Ahead,
}

/// The operands of a call, which have been checked to hold all of its rows, terms and columns.
struct Job<'a, C> {
    left: Lines<'a, C>,
    right: Right<'a, C>,
    out: LinesMut<'a, C>,
    chain: Chain,
}

#[inline(always)]
fn run<C: Compute, S: Backend, const IS_PACKED: bool>(
    simd: S,
    left: Lines<C>,
    mut right: Right<C>,
    chain: Chain,
    out: &mut LinesMut<C>,
) {
    let (height, width, terms, span) =
        (out.height(), out.width(), left.width(), span::<C, S>(simd));
    if IS_PACKED {
        // Constants let the loops drop a register and a branch.
        (right.term, right.ahead) = (span, Ahead::NOTHING);
    }
    left.assert_holds(height, terms);
    let last = (width - 1) / span * right.strip + (terms - 1) * right.term + (width - 1) % span;
    assert!(right.strip >= span && last < right.values.len());
    let mut job = Job { left, right, out: out.checked(height, width), chain };
    let mut row = 0;
    while row < height {
        row += match height - row {
            1 => job.stripe::<S, 1, IS_PACKED>(row),
            2 | 3 => job.stripe::<S, 2, IS_PACKED>(row),
            4 | 5 | 8 => job.stripe::<S, 4, IS_PACKED>(row),
            _ => job.stripe::<S, 6, IS_PACKED>(row),
        };
    }
}

impl<C: Compute> Job<'_, C> {
    /// Does `ROWS` rows from `row` on, and returns how many that is.
    #[inline(always)]
    fn stripe<S: Backend, const ROWS: usize, const IS_PACKED: bool>(
        &mut self,
        row: usize,
    ) -> usize {
        let (width, lanes, mut column) = (self.out.width(), C::Register::<S>::LANES, 0);
        if IS_PACKED {
            let (values, stride) = self.left.parts();
            for next in row + ROWS..row + 2 * ROWS {
                for term in (0..self.left.width()).step_by(64 / size_of::<C>()) {
                    prefetch(values.as_ptr().wrapping_add(next * stride + term));
                }
            }
        }
        // A few columns first, if that keeps every later load within a cache line.
        let is_even = !IS_PACKED && self.right.term.is_multiple_of(lanes) && width > 8 * lanes;
        let head = self.right.values.as_ptr().align_offset(lanes * size_of::<C>()) % lanes;
        while column < width {
            let at = [row, column];
            let left = if is_even && column < head { head } else { width - column };
            column += match left / lanes {
                4.. if vectors::<S>() == 4 => self.tile::<S, ROWS, 4, IS_PACKED>(at, lanes),
                2.. => self.tile::<S, ROWS, 2, IS_PACKED>(at, lanes),
                1 => self.tile::<S, ROWS, 1, IS_PACKED>(at, lanes),
                0 => self.tile::<S, ROWS, 1, IS_PACKED>(at, left % lanes),
            };
        }
        ROWS
    }

    /// Does `ROWS` by `VECTORS` of `count` lanes, within one strip, and returns how many columns that is.
    #[inline(always)]
    fn tile<S: Backend, const ROWS: usize, const VECTORS: usize, const IS_PACKED: bool>(
        &mut self,
        [row, column]: [usize; 2],
        count: usize,
    ) -> usize {
        type V<C, S> = <C as Compute>::Register<S>;
        let (lanes, span) = (V::<C, S>::LANES, span::<C, S>(S::new()));
        let zero = V::<C, S>::splat(0.0);
        let mut chains = [[zero; VECTORS]; ROWS];
        for (down, chains) in chains.iter_mut().enumerate() {
            for (across, chain) in chains.iter_mut().enumerate() {
                // SAFETY: the tile lies within the output.
                let out = unsafe { self.out.piece(row + down, column + across * lanes, count) };
                if IS_PACKED {
                    prefetch(out.as_ptr());
                } else if self.chain == Chain::Resumed {
                    *chain = Vector::read(out, 0, count);
                }
            }
        }
        let Right { values, term: stride, strip, ahead } = self.right;
        let start = values[column / span * strip + column % span..].as_ptr();
        for term in 0..self.left.width() {
            let mut line = [zero; VECTORS];
            for (across, vector) in line.iter_mut().enumerate() {
                // SAFETY: these come no later than the last element, which `run` has checked.
                let values = unsafe {
                    slice::from_raw_parts(start.add(term * stride + across * lanes), count)
                };
                *vector = Vector::read(values, 0, count);
            }
            ahead.fetch_vector::<C>(term, column, VECTORS * lanes);
            for (down, chains) in chains.iter_mut().enumerate() {
                // SAFETY: the row and the term are within the left factor.
                let left = Lanes::broadcast(unsafe { self.left.piece(row + down, term, 1) }[0]);
                for (chain, &right) in chains.iter_mut().zip(&line) {
                    *chain = link(*chain, left, right);
                }
            }
        }
        for (down, chains) in chains.iter().enumerate() {
            for (across, &chain) in chains.iter().enumerate() {
                // SAFETY: the tile lies within the output.
                self.chain.store(chain, unsafe {
                    self.out.piece(row + down, column + across * lanes, count)
                });
            }
        }
        VECTORS * count
    }
}
