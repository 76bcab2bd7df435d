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

/// The square from `[column, term]`, with a vector for each term.
#[inline(always)]
fn load<V: Vector<Scalar: Compute>>(
    right: Lines<V::Scalar>,
    columns: usize,
    [column, term]: [usize; 2],
    padded: &mut [V::Scalar; SIDE * SIDE],
) -> [V; SIDE] {
    let ((values, stride), lanes) = (right.parts(), V::LANES);
    let lines = if column + lanes <= columns && term + lanes <= right.width() {
        Lines::new(&values[column * stride + term..], stride, lanes)
    } else {
        pad(right, columns, [column, term], &mut padded[..lanes * SIDE]);
        Lines::new(padded, SIDE, lanes)
    };
    lines.assert_holds(lanes, lanes);
    let mut square = [V::splat(0.0); SIDE];
    for (line, vector) in square[..lanes].iter_mut().enumerate() {
        // SAFETY: as asserted.
        *vector = V::load(unsafe { lines.piece(line, 0, lanes) });
    }
    V::transposed(square)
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
    let mut fetched = 0;
    for first in (0..columns).step_by(SETS * lanes) {
        for block in (0..terms).step_by(BLOCK) {
            let mut chains = [[zero; ROWS]; SETS];
            for term in (block..terms.min(block + BLOCK)).step_by(lanes) {
                let left = &left[term * ROWS..][..lanes * ROWS];
                let at = |set: usize| [first + set * lanes, term];
                let square: [C::Register<S>; SIDE] = load(right, columns, at(0), &mut padded);
                let second =
                    if SETS == 2 { load(right, columns, at(1), &mut padded) } else { square };
                ahead.fetch_run(&mut fetched, SETS * lanes * lanes * size_of::<C>());
                for step in 0..lanes {
                    for row in 0..ROWS {
                        let left = Lanes::broadcast(left[step * ROWS + row]);
                        chains[0][row] = link(chains[0][row], left, square[step]);
                        if let Some(chains) = chains.get_mut(1) {
                            chains[row] = link(chains[row], left, second[step]);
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
