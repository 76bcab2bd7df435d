//! Reading any stretch of a tensor in row-major order, as it is stored.

use std::ops::Range;

use super::axes::{Axes, Block, Placement};
use super::matrix::load;
use super::moves::{gather, with_size};
use super::{Grid, Lines, LinesMut, Panel, Staged, Tile};
use crate::cpu::{Scratch, Variant};
use crate::{Context, DType, View};

/// An input, seen as one sequence of elements.
pub(crate) struct Flat<'a> {
    memory: &'a [u8],
    /// Each row is one run of evenly spaced elements.
    placement: Placement,
}

impl<'a> Flat<'a> {
    pub fn new(view: &View<'a>) -> Self {
        let all = Axes::new(view.shape().iter().copied().zip(view.strides().iter().copied()).rev());
        let (rows, columns) =
            (all.without_run(), Axes::new([(all.run(), all.stride())].into_iter()));
        let origin = view.geometry.offset as isize;
        Self {
            memory: view.data.host(),
            placement: Placement { dtype: view.dtype(), origin, rows, columns },
        }
    }

    /// Has each thread fold some stretches of inputs of one length into a state of its own. A
    /// stretch is the columns of a tile, and starts at a multiple of 64.
    pub fn fold<S: Send>(
        cx: &Context,
        inputs: &[&Self],
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, &Tile) + Sync,
        merge: impl Fn(S, S) -> S,
    ) -> S {
        let count = inputs[0].placement.rows.count * inputs[0].placement.columns.count;
        let stretch = inputs.iter().map(|input| input.stretch()).fold(0, usize::max);
        Grid::fixed(cx, [1, count], [1, stretch], false)
            .single(|band| band.fold_tiles(start, step, merge))
    }

    /// Whether every stretch is read in place.
    pub fn is_contiguous(&self) -> bool {
        self.placement.rows.count == 1 && self.placement.columns.stride() == 1
    }

    /// How many elements are best read at a time.
    fn stretch(&self) -> usize {
        let (size, width) = (self.placement.dtype.size(), self.placement.columns.count);
        let rows = if self.placement.block(0..2, 0..width).is_sideways() { 128 / size } else { 0 };
        // A transposed tensor is read enough rows at a time to use whole cache lines.
        rows.saturating_mul(width).clamp((16 << 10) / size, (4 << 20) / size).next_multiple_of(64)
    }

    /// The bytes of `elements`, as one line.
    pub fn read(&self, cx: &Context, elements: Range<usize>) -> Panel<'a, u8> {
        let (size, width) = (self.placement.dtype.size(), self.placement.columns.count);
        let (row, column, bytes) =
            (elements.start / width, elements.start % width, elements.len() * size);
        if column + elements.len() <= width
            && let Some(start) =
                self.placement.block(row..row + 1, column..column + elements.len()).contiguous()
        {
            return Panel::borrowed(Lines::new(&self.memory[start * size..][..bytes], 0, bytes));
        }
        let mut scratch = Scratch::new(bytes);
        self.read_into(cx, elements, &mut scratch);
        Panel::owned(scratch, bytes)
    }

    /// [`Self::read`], into `rest`.
    pub fn read_into(&self, cx: &Context, elements: Range<usize>, mut rest: &mut [u8]) {
        let (size, width) = (self.placement.dtype.size(), self.placement.columns.count);
        let mut at = elements.start;
        while at < elements.end {
            let (row, column, left) = (at / width, at % width, elements.end - at);
            let block = match column == 0 && left >= width {
                true => self.placement.block(row..row + left / width, 0..width),
                false => self.placement.block(row..row + 1, column..width.min(column + left)),
            };
            let to =
                rest.split_off_mut(..block.elements() * size).expect("the blocks fill the range");
            self.copy(cx, &block, to);
            at += block.elements();
        }
    }

    fn copy(&self, cx: &Context, block: &Block, to: &mut [u8]) {
        if !block.is_sideways() {
            cx.note(Variant::FlatGathered);
            return gather(cx, self.memory, block, to);
        }
        cx.note(Variant::FlatTransposed);
        match block.dtype.size() {
            4 => self.transpose_as::<f32>(cx, block, to),
            8 => self.transpose_as::<f64>(cx, block, to),
            _ => {
                with_size!(block.dtype, SIZE => self.transpose::<SIZE>(cx, block, to.as_chunks_mut().0))
            }
        }
    }

    /// Transposes in the registers of a float of the same size, which keep every bit.
    fn transpose_as<T: Staged>(&self, cx: &Context, block: &Block, to: &mut [u8]) {
        let natural = load::<T>(cx, self.memory, &retyped(block, T::STORED).transposed());
        let mut to = LinesMut::new(bytemuck::cast_slice_mut(to), block.height(), block.width());
        T::transpose(cx, natural.lines(), block.width(), &mut to);
    }

    fn transpose<const SIZE: usize>(&self, cx: &Context, block: &Block, to: &mut [[u8; SIZE]]) {
        let (height, width) = (block.height(), block.width());
        let mut natural = Scratch::<[u8; SIZE]>::new(to.len());
        gather(cx, self.memory, &block.clone().transposed(), natural.as_flattened_mut());
        for (strip, columns) in natural.chunks(64 * height).enumerate() {
            for (row, line) in to.chunks_exact_mut(width).enumerate() {
                for (element, column) in
                    line[64 * strip..].iter_mut().zip(columns.chunks_exact(height))
                {
                    *element = column[row];
                }
            }
        }
    }
}

fn retyped<'b>(block: &Block<'b>, dtype: DType) -> Block<'b> {
    let mut block = block.clone();
    block.dtype = dtype;
    block
}
