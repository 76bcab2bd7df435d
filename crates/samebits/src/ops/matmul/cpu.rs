//! Matrix products on the CPU. Each thread takes whole tiles of the output.
//!
//! With many rows, a block of the right factor is packed once and serves them all. With few, each
//! element of it is used so little that it is read where it lies, in either layout.

use std::ops::Range;

use samebits_math::matmul::BLOCK;

use super::plan::{Group, Plan};
use crate::cpu::panel::product::{self, Chain, DOT_TERMS, Interleaved, Packed};
use crate::cpu::panel::{Grid, LinesMut, Matrix, Sink, Split, Tile};
use crate::cpu::simd::Compute;
use crate::cpu::{Scratch, Variant};
use crate::{Context, Isa, Result, View, ViewMut};

/// The most rows that count as few.
const THIN: usize = 16;
/// The fewest multiply-adds that repay waking a thread.
const GRAIN: usize = 1 << 20;

struct Operands<'a> {
    left: Matrix<'a>,
    /// The right factor, in lines that run as its memory does.
    right: Matrix<'a>,
    /// Whether those are its columns, as in a linear layer's weight.
    is_by_columns: bool,
    bias: Option<Matrix<'a>>,
    rows: usize,
    columns: usize,
    terms: usize,
}

fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

fn moved(range: &Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

pub(super) fn product<'a, C: Compute>(cx: &Context, plan: &Plan<'a>, out: ViewMut) -> Result<()> {
    let ([batch, rows, columns, terms], [left, right]) = (plan.sizes(), plan.factors()?);
    let split = |rank: usize, last| Split::logical(rank, (rank - plan.rank(last)..rank).collect());
    let matrix = |view: &View<'a>, last| Matrix::new(view, &split(view.shape().rank(), last));
    let by_columns = matrix(&right, Group::Terms);
    let is_by_columns = !by_columns.runs_down();
    let bias = plan.bias()?;
    let operands = Operands {
        left: matrix(&left, Group::Terms),
        right: if is_by_columns {
            by_columns
        } else {
            matrix(&plan.right_by_terms()?, Group::Columns)
        },
        is_by_columns,
        bias: bias.as_ref().map(|bias| matrix(bias, Group::Columns)),
        rows,
        columns,
        terms,
    };
    let split = split(out.shape().rank(), Group::Columns);
    let (sink, tile) = (Sink::new(out, &split), operands.tile_size::<C>(cx, batch));
    let grain = GRAIN.div_ceil((tile[0].max(6) * tile[1]).saturating_mul(terms.max(16)));
    Grid::for_stacked_tiles(cx, [batch, rows, columns], tile, grain, |tile| {
        sink.write(tile, |out: &mut LinesMut<C>| operands.fill(tile, out));
    });
    Ok(())
}

impl Operands<'_> {
    /// Rows and columns. Tiles are of even sizes, and as many as share out evenly.
    fn tile_size<C>(&self, cx: &Context, batch: usize) -> [usize; 2] {
        // A packed block fills half of the second-level cache, which is larger where AVX-512 is.
        let packed = if cx.isa() == Isa::Avx512 { 2048 } else { 1024 };
        let widest = if self.rows <= THIN { 8192 } else { packed } / size_of::<C>();
        let (mut down, mut across) = (self.rows.div_ceil(1536), self.columns.div_ceil(widest));
        let work = (batch * self.rows.max(6) * self.columns).saturating_mul(self.terms);
        let threads = cx.threads().min(work / GRAIN).max(1);
        let size = |down: usize, across: usize| {
            [
                self.rows.div_ceil(down).next_multiple_of(6),
                self.columns.div_ceil(across).next_multiple_of(64),
            ]
        };
        loop {
            let [rows, columns] = size(down, across);
            let count = batch * self.rows.div_ceil(rows) * self.columns.div_ceil(columns);
            // A further cut across packs nothing twice.
            match count >= 8 * threads || count.is_multiple_of(threads) {
                false if columns > 128 && 2 * columns >= rows.min(384) => across += 1,
                false if rows > 24 => down += 1,
                false if columns > 64 => across += 1,
                _ => return [rows.min(self.rows), columns.min(self.columns)],
            }
        }
    }

    fn fill<C: Compute>(&self, tile: &Tile, out: &mut LinesMut<C>) {
        match (self.rows <= THIN, self.is_by_columns) {
            _ if self.terms == 0 => {
                (0..tile.height()).for_each(|row| out.line(row).fill(C::splat(0.0)));
            }
            (false, _) => return self.packing(tile, out),
            _ if self.rows * self.columns <= 4 && self.terms >= DOT_TERMS => self.dots(tile, out),
            (true, false) => self.thin_by_terms(tile, out),
            (true, true) => self.thin_by_columns(tile, out),
        }
        self.finish(tile, tile.rows(), out);
    }

    fn finish<C: Compute>(&self, tile: &Tile, rows: Range<usize>, out: &mut LinesMut<C>) {
        let bias = self.bias.as_ref().map(|bias| bias.load_rows(tile.cx(), rows, tile.columns()));
        product::finish(tile.cx(), bias.as_ref().map(|bias| bias.lines()), out);
    }

    /// The rows and columns of `self.right` that hold some terms of some columns for `tile`.
    fn in_right(
        &self,
        tile: &Tile,
        terms: Range<usize>,
        columns: Range<usize>,
    ) -> [Range<usize>; 2] {
        let item = tile.rows().start / self.rows;
        match self.is_by_columns {
            true => [moved(&columns, item * self.columns), terms],
            false => [moved(&terms, item * self.terms), columns],
        }
    }

    fn packing<C: Compute>(&self, tile: &Tile, out: &mut LinesMut<C>) {
        /// The rows that are loaded at a time, and then finished while they are in the cache.
        const STRIPE: usize = 96;
        let (cx, first) = (tile.cx(), tile.rows().start);
        cx.note(if self.is_by_columns { Variant::PackedByColumns } else { Variant::PackedByTerms });
        let mut packed = Packed::<C>::new(cx, self.terms.min(BLOCK), tile.width());
        for terms in pieces(0..self.terms, BLOCK) {
            let [lines, within] = self.in_right(tile, terms.clone(), tile.columns());
            let step = if self.is_by_columns { packed.span() } else { 16 };
            for piece in pieces(lines.clone(), step) {
                let panel = self.right.load_rows(cx, piece.clone(), within.clone());
                let (at, count) = (piece.start - lines.start, piece.len());
                match self.is_by_columns {
                    true => packed.set_columns(cx, at, panel.lines(), count),
                    false => packed.set_terms(cx, at, panel.lines(), count),
                }
            }
            let chain = if terms.start == 0 { Chain::First } else { Chain::Later };
            for rows in pieces(tile.rows(), STRIPE) {
                let left = self.left.load_rows(cx, rows.clone(), terms.clone());
                let out = &mut out.part(rows.start - first..rows.end - first, 0..tile.width());
                packed.multiply(cx, left.lines(), chain, out);
                if terms.end == self.terms {
                    self.finish(tile, rows, out);
                }
            }
        }
    }

    /// Does each result by itself, since there are too few to fill the lanes.
    fn dots<C: Compute>(&self, tile: &Tile, out: &mut LinesMut<C>) {
        let cx = tile.cx();
        cx.note(Variant::Dots);
        for (down, row) in tile.rows().enumerate() {
            for (column, total) in tile.columns().zip(out.line(down)) {
                *total = pieces(0..self.terms, DOT_TERMS).fold(C::splat(0.0), |total, terms| {
                    let left = self.left.load_rows(cx, row..row + 1, terms.clone());
                    let mut right = Scratch::new(terms.len());
                    let [lines, within] = self.in_right(tile, terms, column..column + 1);
                    self.right.copy_rows(cx, lines, within, &mut right);
                    product::dot(cx, [left.values(), &right], total)
                });
            }
        }
    }

    /// Follows a few lines of the right factor at a time, and keeps the chains in memory between them.
    fn thin_by_terms<C: Compute>(&self, tile: &Tile, out: &mut LinesMut<C>) {
        let (cx, height, width) = (tile.cx(), tile.height(), tile.width());
        cx.note(Variant::ThinByTerms);
        // Lines whole pages apart share a set of the first-level cache, which has eight ways on most
        // processors without AVX-512.
        let fewest = if cx.isa() == Isa::Avx512 { 16 } else { 8 };
        let step = (4096 / width).next_power_of_two().clamp(fewest, BLOCK);
        let mut chains = (self.terms > BLOCK).then(|| Scratch::new(height * width));
        for block in pieces(0..self.terms, BLOCK) {
            let left = self.left.load_rows(cx, tile.rows(), block.clone());
            let mut later = chains
                .as_mut()
                .filter(|_| block.start > 0)
                .map(|chains| LinesMut::new(chains, height, width));
            for terms in pieces(block.clone(), step) {
                let [lines, within] = self.in_right(tile, terms.clone(), tile.columns());
                // One row keeps up with the hardware's prefetchers, and is only slowed by ours.
                let load = if height == 1 { Matrix::load_rows } else { Matrix::load_before_next };
                let right = load(&self.right, cx, lines, within);
                let left = left.lines().columns(terms.start - block.start..terms.end - block.start);
                let chain = if terms.start == block.start { Chain::First } else { Chain::Resumed };
                match &mut later {
                    Some(chains) => product::multiply(cx, left, &right, chain, chains),
                    None => product::multiply(cx, left, &right, chain, out),
                }
            }
            if let Some(chains) = &mut later {
                product::join(cx, chains, out);
            }
        }
    }

    /// Follows a few columns of the right factor at a time, which are transposed in registers.
    fn thin_by_columns<C: Compute>(&self, tile: &Tile, out: &mut LinesMut<C>) {
        let (cx, first) = (tile.cx(), tile.columns().start);
        cx.note(Variant::ThinByColumns);
        for terms in pieces(0..self.terms, 64 * BLOCK) {
            let left = self.left.load_rows(cx, tile.rows(), terms.clone());
            let left = Interleaved::new(left.lines(), tile.height());
            let chain = if terms.start == 0 { Chain::First } else { Chain::Later };
            for columns in
                pieces(tile.columns(), 8192usize.div_ceil(terms.len()).next_multiple_of(32))
            {
                let [lines, within] = self.in_right(tile, terms.clone(), columns.clone());
                let right = self.right.load_before_next(cx, lines, within);
                let out =
                    &mut out.part(0..tile.height(), columns.start - first..columns.end - first);
                left.multiply(cx, &right, chain, out);
            }
        }
    }
}
