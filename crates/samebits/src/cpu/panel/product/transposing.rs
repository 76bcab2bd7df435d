//! The kernel for a few rows times a factor that lies in columns. It reads squares of that, and
//! transposes each in registers.

use samebits_math::Lanes;
use samebits_math::matmul::{BLOCK, link};

use super::Chain;
use crate::Context;
use crate::cpu::Scratch;
use crate::cpu::panel::{Lines, LinesMut, Panel};
use crate::cpu::simd::{Backend, Compute, SIDE, Vector, dispatch};

/// The most rows that one pass takes.
const PASS: usize = 8;

/// The rows of a left factor, term by term for each pass. Zeros pad the rows of a pass to a power of
/// two, and the terms to whole squares.
pub(crate) struct Interleaved<C> {
    values: Scratch<C>,
    /// The distance from one pass to the next.
    stride: usize,
}

fn passes(height: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..height).step_by(PASS).map(move |first| (first, PASS.min(height - first)))
}

impl<C: Compute> Interleaved<C> {
    pub fn new(left: Lines<C>, height: usize) -> Self {
        let stride = left.width().next_multiple_of(SIDE) * height.next_power_of_two().min(PASS);
        let mut values = Scratch::filled(stride * height.div_ceil(PASS), C::splat(0.0));
        for ((first, rows), values) in passes(height).zip(values.chunks_mut(stride)) {
            for row in 0..rows {
                let slots = values[row..].iter_mut().step_by(rows.next_power_of_two());
                slots.zip(left.line(first + row)).for_each(|(slot, &value)| *slot = value);
            }
        }
        Self { values, stride }
    }

    /// Chains the product of this and `right`, whose lines are the columns of `out`, block by block.
    pub fn multiply(&self, cx: &Context, right: &Panel<C>, chain: Chain, out: &mut LinesMut<C>) {
        for ((first, rows), left) in passes(out.height()).zip(self.values.chunks(self.stride)) {
            let out = &mut out.part(first..first + rows, 0..out.width());
            // One row needs two sets of columns, or each step would wait for the one before.
            dispatch!(cx, simd => match rows {
                1 => pass::<C, _, 1, 2>(simd, left, right, chain, out),
                2 => pass::<C, _, 2, 1>(simd, left, right, chain, out),
                3 | 4 => pass::<C, _, 4, 1>(simd, left, right, chain, out),
                _ => pass::<C, _, 8, 1>(simd, left, right, chain, out),
            });
        }
    }
}

/// Copies what there is of a square from `[column, term]`, and pads it with zeros.
#[cold]
fn pad<C: Compute>(right: Lines<C>, columns: usize, [column, term]: [usize; 2], square: &mut [C]) {
    square.fill(C::splat(0.0));
    for (line, to) in (column..columns).zip(square.chunks_mut(SIDE)) {
        to.iter_mut().zip(&right.line(line)[term..]).for_each(|(to, &value)| *to = value);
    }
}

#[inline(always)]
fn pass<C: Compute, S: Backend, const ROWS: usize, const SETS: usize>(
    _: S,
    left: &[C],
    right: &Panel<C>,
    chain: Chain,
    out: &mut LinesMut<C>,
) {
    let (lanes, zero) = (C::Register::<S>::LANES, C::Register::<S>::splat(0.0));
    let (ahead, right, columns) = (right.ahead, right.lines(), out.width());
    let (terms, mut padded) = (right.width(), [C::splat(0.0); SIDE * SIDE]);
    let ((values, stride), mut fetched) = (right.parts(), 0);
    right.assert_holds(columns, terms);
    for first in (0..columns).step_by(SETS * lanes) {
        for block in (0..terms).step_by(BLOCK) {
            let mut chains = [[zero; ROWS]; SETS];
            for term in (block..terms.min(block + BLOCK)).step_by(lanes) {
                let left = &left[term * ROWS..][..lanes * ROWS];
                for (set, chains) in chains.iter_mut().enumerate() {
                    let column = first + set * lanes;
                    let lines = if column + lanes <= columns && term + lanes <= terms {
                        Lines::new(&values[column * stride + term..], stride, lanes)
                    } else {
                        pad(right, columns, [column, term], &mut padded[..lanes * SIDE]);
                        Lines::new(&padded, SIDE, lanes)
                    };
                    let mut square = [zero; SIDE];
                    for (line, vector) in square[..lanes].iter_mut().enumerate() {
                        // SAFETY: the square lies within the factor, or is the padded one.
                        *vector = Vector::load(unsafe { lines.piece(line, 0, lanes) });
                    }
                    ahead.fetch_run(&mut fetched, lanes * lanes * size_of::<C>());
                    for (step, &right) in Vector::transposed(square)[..lanes].iter().enumerate() {
                        for (row, chain) in chains.iter_mut().enumerate() {
                            *chain = link(*chain, Lanes::broadcast(left[step * ROWS + row]), right);
                        }
                    }
                }
            }
            let chain = if block == 0 { chain } else { Chain::Later };
            for (set, chains) in chains.iter().enumerate() {
                let start = columns.min(first + set * lanes);
                for (row, &value) in chains.iter().enumerate() {
                    if row < out.height() {
                        chain.store(value, &mut out.line(row)[start..columns.min(start + lanes)]);
                    }
                }
            }
        }
    }
}
