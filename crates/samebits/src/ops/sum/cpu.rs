//! Sums and means on the CPU.

use samebits_math::sum::Rounding;

use crate::cpu::Scratch;
use crate::cpu::panel::{Grid, Lines, Matrix, Passes, Sink, Split, Tile};
use crate::cpu::simd::{Compute, dispatch};
use crate::tensor::AxisSet;
use crate::{Context, View, ViewMut};

pub(super) fn floats<C: Compute>(
    cx: &Context,
    input: &View,
    axes: AxisSet,
    divisor: Option<u64>,
    out: ViewMut,
) {
    let rounding = Rounding { precision: input.dtype().precision(), divisor, dtype: out.dtype() };
    let split = Split::following(&input.geometry, axes);
    let (terms, sink) = (Matrix::new(input, &split), Sink::new(out, &split));
    Grid::new::<C>(cx, &terms, Passes::One).for_bands(|band| {
        sink.write_column(band, band.sums::<C>(rounding, &|tile| terms.load(tile)).values());
    });
}

pub(super) fn integers(cx: &Context, input: &View, axes: AxisSet, out: ViewMut) {
    let split = Split::following(&input.geometry, axes);
    let (terms, sink) = (Matrix::new(input, &split), Sink::new(out, &split));
    Grid::new::<i64>(cx, &terms, Passes::One).for_bands(|band| {
        let add = |sums: &mut Scratch<i64>, tile: &Tile| {
            let terms = terms.load(tile);
            dispatch!(cx, _ => add_tile(sums, tile, terms.lines()));
        };
        let merge = |mut sums: Scratch<i64>, others: Scratch<i64>| {
            add_line(&mut sums, &others);
            sums
        };
        sink.write_column(band, &band.fold_tiles(|| Scratch::filled(band.height(), 0), add, merge));
    });
}

#[inline(always)]
fn add_tile(sums: &mut [i64], tile: &Tile, terms: Lines<i64>) {
    for line in 0..tile.height() {
        if tile.is_across() {
            add_line(sums, terms.line(line));
        } else {
            sums[line] =
                terms.line(line).iter().fold(sums[line], |sum, &term| sum.wrapping_add(term));
        }
    }
}

#[inline(always)]
fn add_line(sums: &mut [i64], terms: &[i64]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum = sum.wrapping_add(term);
    }
}
