//! Reading tiles of an input.

use std::ops::Range;

use bytemuck::{cast_slice_mut, try_cast_slice};

use super::axes::{Block, Placement, Split};
use super::moves::{gather, pick_lines};
use super::{Ahead, Lines, Panel, Staged, Tile};
use crate::cpu::{Scratch, Variant};
use crate::{Context, DType, View};

/// An input, seen as rows and columns.
pub(crate) struct Matrix<'a> {
    memory: &'a [u8],
    pub(super) placement: Placement,
}

impl<'a> Matrix<'a> {
    pub fn new(view: &View<'a>, split: &Split) -> Self {
        Self { memory: view.data.host(), placement: Placement::new(&view.geometry, split) }
    }

    pub fn dtype(&self) -> DType {
        self.placement.dtype
    }

    pub fn rows(&self) -> usize {
        self.placement.rows.count
    }

    pub fn columns(&self) -> usize {
        self.placement.columns.count
    }

    /// The elements of `tile`, and where those of the next tile are.
    pub fn load<T: Staged>(&self, tile: &Tile) -> Panel<'a, T> {
        let mut panel = load(tile.cx(), self.memory, &self.placement.tile(tile));
        panel.ahead = self.ahead(tile);
        panel
    }

    /// `columns` of `rows`, one row to a line.
    pub fn load_rows<T: Staged>(
        &self,
        cx: &Context,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Panel<'a, T> {
        load(cx, self.memory, &self.placement.block(rows, columns))
    }

    /// [`Self::load_rows`], with where the same columns of the rows after those are.
    pub fn load_before_next<T: Staged>(
        &self,
        cx: &Context,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Panel<'a, T> {
        let next = rows.end..self.rows().min(rows.end + rows.len());
        let mut panel = self.load_rows(cx, rows, columns.clone());
        if !next.is_empty() {
            panel.ahead = self.placement.block(next, columns).ahead(self.memory.as_ptr());
        }
        panel
    }

    /// Whether memory runs from row to row rather than within rows.
    pub fn runs_down(&self) -> bool {
        self.placement.block(0..self.rows(), 0..self.columns()).is_sideways()
    }

    /// [`Self::load_rows`], into lines with no gaps.
    pub fn copy_rows<T: Staged>(
        &self,
        cx: &Context,
        rows: Range<usize>,
        columns: Range<usize>,
        to: &mut [T],
    ) {
        fill(cx, self.memory, &self.placement.block(rows, columns), to);
    }

    /// One line of the first element of each of `rows`.
    pub fn load_column<T: Staged>(&self, cx: &Context, rows: Range<usize>) -> Panel<'a, T> {
        load(cx, self.memory, &self.placement.block(rows, 0..1).transposed())
    }

    /// One element.
    pub fn get<T: Staged>(&self, cx: &Context, row: usize, column: usize) -> T {
        self.load_rows(cx, row..row + 1, column..column + 1).values()[0]
    }

    /// `columns` of every row, if they can be read in place.
    pub fn in_place<T: Staged>(&self, columns: Range<usize>) -> Option<Lines<'a, T>> {
        borrow(self.memory, &self.placement.block(0..self.rows(), columns))
    }

    /// Copies `columns` of each of `rows`, which may lie anywhere, into `to`.
    pub fn pick<T: Staged>(
        &self,
        cx: &Context,
        rows: &[usize],
        columns: Range<usize>,
        to: &mut [T],
    ) {
        converting(cx, self.dtype(), to, |raw| self.pick_bytes(cx, rows, columns, raw));
    }

    /// [`Self::pick`], with the elements as they are stored.
    pub fn pick_bytes(&self, cx: &Context, rows: &[usize], columns: Range<usize>, to: &mut [u8]) {
        let size = self.dtype().size();
        let line_bytes = columns.len() * size;
        let Some((start, stride)) = self.placement.block(0..self.rows(), columns.clone()).even()
        else {
            for (&row, to) in rows.iter().zip(to.chunks_exact_mut(line_bytes)) {
                gather(cx, self.memory, &self.placement.block(row..row + 1, columns.clone()), to);
            }
            return;
        };
        pick_lines(&self.memory[start * size..], stride * size, line_bytes, rows, to);
    }

    /// Where the tile after `tile` is, if prefetching can follow it and would help.
    pub fn ahead(&self, tile: &Tile) -> Ahead {
        /// An input below this size is likely to be in the last cache level, from which the
        /// hardware's prefetchers keep up, unless they wait for a pass that only converts.
        const CACHED_BYTES: usize = 8 << 20;
        let is_cached = self.memory.len() < CACHED_BYTES && !self.dtype().is_half();
        let next = if is_cached { None } else { tile.next() };
        next.map_or(Ahead::NOTHING, |next| self.placement.tile(&next).ahead(self.memory.as_ptr()))
    }
}

#[inline]
fn borrow<'a, T: Staged>(memory: &'a [u8], block: &Block) -> Option<Lines<'a, T>> {
    let (start, stride) = block.even().filter(|_| block.dtype == T::STORED)?;
    let end = start + (block.height().checked_sub(1)?) * stride + block.width();
    let data = try_cast_slice(&memory[start * size_of::<T>()..end * size_of::<T>()]).ok()?;
    Some(Lines::new(data, stride, block.width()))
}

pub(super) fn load<'a, T: Staged>(cx: &Context, memory: &'a [u8], block: &Block) -> Panel<'a, T> {
    if let Some(lines) = borrow(memory, block) {
        cx.note(Variant::LoadBorrowed);
        return Panel::borrowed(lines);
    }
    if let Some(line) = block.repeated_line() {
        cx.note(Variant::LoadRepeated);
        return load(cx, memory, &line).repeated();
    }
    if block.is_sideways() {
        cx.note(Variant::LoadTransposed);
        let natural = load(cx, memory, &block.clone().transposed());
        return Panel::build(block.height(), block.width(), |to| {
            T::transpose(cx, natural.lines(), block.width(), to);
        });
    }
    let mut values = Scratch::new(block.elements());
    fill(cx, memory, block, &mut values);
    Panel::owned(values, block.width())
}

fn fill<T: Staged>(cx: &Context, memory: &[u8], block: &Block, to: &mut [T]) {
    let (dtype, size) = (block.dtype, block.dtype.size());
    if dtype != T::STORED && (block.has_long_runs() || block.contiguous().is_some()) {
        cx.note(Variant::LoadConverted);
        return block.for_each_run(|run| {
            let bytes = &memory[run.offset * size..][..run.length * size];
            T::convert_from(cx, dtype, bytes, &mut to[run.position..][..run.length]);
        });
    }
    cx.note(Variant::LoadGathered);
    converting(cx, dtype, to, |raw| gather(cx, memory, block, raw));
}

/// Fills `to` from the elements of `dtype` that `collect` writes.
fn converting<T: Staged>(
    cx: &Context,
    dtype: DType,
    to: &mut [T],
    collect: impl FnOnce(&mut [u8]),
) {
    if dtype == T::STORED {
        return collect(cast_slice_mut(to));
    }
    let mut raw = Scratch::new(to.len() * dtype.size());
    collect(&mut raw);
    T::convert_from(cx, dtype, &raw, to);
}
