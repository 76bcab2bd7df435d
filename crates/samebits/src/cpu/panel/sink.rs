//! Writing tiles of an output, from several threads.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use bytemuck::cast_slice;

use super::axes::{Block, Placement, Run, Split};
use super::moves::{stream_copy, with_size};
use super::{Ahead, Band, LinesMut, Panel, Staged, Tile};
use crate::cpu::simd::fence;
use crate::cpu::{Scratch, Variant};
use crate::{Context, DType, ViewMut};

/// An output, seen as rows and columns.
///
/// Threads write through a shared reference. That is sound because the elements of a `ViewMut` do
/// not overlap, and because a write needs a [`Tile`] or a [`Band`]: those that one parallel loop
/// hands out are disjoint, and a sink serves one loop at a time.
pub(crate) struct Sink<'a> {
    memory: *mut u8,
    bytes: usize,
    placement: Placement,
    stream: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: see above.
unsafe impl Sync for Sink<'_> {}

impl<'a> Sink<'a> {
    /// An output of this many bytes would not stay in the cache, so it is written past it, which
    /// saves reading each line first.
    pub const STREAM_FROM: usize = 16 << 20;

    pub fn new(view: ViewMut<'a>, split: &Split) -> Self {
        let (geometry, memory) = (view.geometry, view.data.host());
        Self {
            stream: geometry.shape.elements() * geometry.dtype.size() >= Self::STREAM_FROM,
            placement: Placement::new(&geometry, split),
            bytes: memory.len(),
            memory: memory.as_mut_ptr(),
            borrow: PhantomData,
        }
    }

    pub fn dtype(&self) -> DType {
        self.placement.dtype
    }

    /// Where `tile` is, unless it will be streamed. A store to a line that is not in the cache has
    /// to read it first.
    pub fn ahead(&self, tile: &Tile) -> Ahead {
        if self.stream { Ahead::NOTHING } else { self.placement.tile(tile).ahead(self.memory) }
    }

    /// Has `fill` write all of `tile`, in place if memory has that form. `fill` must not use
    /// this sink itself.
    pub fn write<T: Staged>(&self, tile: &Tile, fill: impl FnOnce(&mut LinesMut<T>)) {
        let (cx, block) = (tile.cx(), self.placement.tile(tile));
        // Short lines stream better from a copy: whole, and after any second thoughts of `fill`.
        let is_long = block.width() * size_of::<T>() >= 2048;
        let (mut direct, mut staged) =
            (self.lend(&block).filter(|_| is_long || !self.stream), None);
        let mut lines = direct.take().unwrap_or_else(|| {
            LinesMut::new(
                staged.insert(Scratch::new(block.elements())),
                block.height(),
                block.width(),
            )
        });
        fill(&mut lines);
        let streamed = lines.stream;
        match staged {
            Some(values) => self.store(cx, &block, &values),
            None => cx.note(if streamed { Variant::StoreStreamed } else { Variant::StoreDirect }),
        }
    }

    /// Writes one value per row of `band`, to an output that has one column.
    pub fn write_column<T: Staged>(&self, band: &Band, values: &[T]) {
        self.store(band.cx(), &self.placement.block(band.rows(), 0..1).transposed(), values);
    }

    /// Writes the elements of `tile` as they are, line after line.
    pub fn write_bytes(&self, tile: &Tile, bytes: &[u8]) {
        self.scatter(tile.cx(), &self.placement.tile(tile), bytes);
    }

    /// [`Self::write_bytes`] of what `fill` writes: in place, if the tile is contiguous and
    /// stays in the cache. The bytes are aligned to the size of an element.
    pub fn fill_bytes(&self, tile: &Tile, fill: impl FnOnce(&mut [u8])) {
        let block = self.placement.tile(tile);
        let is_aligned = self.memory.addr().is_multiple_of(block.dtype.size());
        if let Some(start) = block.contiguous().filter(|_| is_aligned && !self.stream) {
            return self.with_elements(start..start + block.elements(), fill);
        }
        let mut bytes = Scratch::new(block.elements() * block.dtype.size());
        fill(&mut bytes);
        self.scatter(tile.cx(), &block, &bytes);
    }

    /// The memory of `block`, if it has the form of a panel.
    fn lend<T: Staged>(&self, block: &Block) -> Option<LinesMut<'_, T>> {
        let (start, stride) = block.even().filter(|_| block.dtype == T::STORED)?;
        let end = start + (block.height() - 1) * stride + block.width();
        assert!(end * size_of::<T>() <= self.bytes);
        let start = self.memory.wrapping_add(start * size_of::<T>()).cast::<T>();
        // SAFETY: the lines are aligned and in bounds, and belong to the caller's tile.
        let mut lines = start
            .is_aligned()
            .then(|| unsafe { LinesMut::from_raw(start, stride, block.height(), block.width()) })?;
        lines.stream = self.stream;
        Some(lines)
    }

    fn store<T: Staged>(&self, cx: &Context, block: &Block, values: &[T]) {
        let (dtype, height, width) = (block.dtype, block.height(), block.width());
        if block.is_sideways() {
            cx.note(Variant::StoreTransposed);
            let (from, natural) =
                (super::Lines::new(values, width, width), block.clone().transposed());
            if let Some(mut to) = self.lend(&natural).filter(|_| !self.stream) {
                return T::transpose(cx, from, height, &mut to);
            }
            let turned = Panel::build(width, height, |to| T::transpose(cx, from, height, to));
            return self.store(cx, &natural, turned.lines().parts().0);
        }
        if dtype == T::STORED {
            return self.scatter(cx, block, cast_slice(values));
        }
        cx.note(Variant::StoreConverted);
        if let Some(start) = block.contiguous().filter(|_| !self.stream) {
            return self.with_elements(start..start + values.len(), |to| {
                T::convert_to(cx, dtype, values, to)
            });
        }
        let mut raw = Scratch::new(values.len() * dtype.size());
        T::convert_to(cx, dtype, values, &mut raw);
        self.scatter(cx, block, &raw);
    }

    fn scatter(&self, cx: &Context, block: &Block, bytes: &[u8]) {
        cx.note(Variant::StoreScattered);
        with_size!(block.dtype, SIZE => self.scatter_sized::<SIZE>(cx, block, bytes.as_chunks().0));
        if self.stream {
            fence();
        }
    }

    fn scatter_sized<const SIZE: usize>(
        &self,
        cx: &Context,
        block: &Block,
        elements: &[[u8; SIZE]],
    ) {
        let held = self.bytes / SIZE;
        block.for_each_run(
            #[inline(always)]
            |Run { offset, stride, position, length }| {
                let from = &elements[position..position + length];
                if stride == 1 && length >= 8 {
                    return self.with_elements(offset..offset + length, |to| {
                        match self.stream && to.len() >= 256 {
                            true => stream_copy(cx, from.as_flattened(), to),
                            false => to.copy_from_slice(from.as_flattened()),
                        }
                    });
                }
                for (index, &element) in from.iter().enumerate() {
                    let at = offset.wrapping_add_signed(index as isize * stride);
                    assert!(at < held);
                    // SAFETY: the element is in bounds, and belongs to the caller's tile.
                    unsafe { self.memory.cast::<[u8; SIZE]>().add(at).write(element) };
                }
            },
        );
    }

    /// Lends the bytes of contiguous elements of the caller's tile.
    #[inline(always)]
    fn with_elements(&self, elements: Range<usize>, write: impl FnOnce(&mut [u8])) {
        let size = self.dtype().size();
        assert!(elements.end * size <= self.bytes);
        // SAFETY: the elements are in bounds, and belong to the caller's tile.
        write(unsafe {
            slice::from_raw_parts_mut(self.memory.add(elements.start * size), elements.len() * size)
        });
    }
}
