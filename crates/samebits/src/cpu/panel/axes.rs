//! Where the rows and columns of a tensor lie in memory.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Ahead, Tile};
use crate::DType;
use crate::tensor::{AxisSet, Geometry, PerAxis};

/// Which axes of a shape count rows and which count columns, each from slowest to fastest. All the
/// operands of an op share one.
pub(crate) struct Split {
    rows: PerAxis<u8>,
    columns: PerAxis<u8>,
}

impl Split {
    /// `columns` against the other axes, in row-major order.
    pub fn logical(rank: usize, columns: AxisSet) -> Self {
        let (columns, rows) = (0..rank as u8).partition(|&axis| columns.has(axis.into()));
        Self { rows, columns }
    }

    /// `columns` against the other axes, in the order that `main` has in memory.
    pub fn following(main: &Geometry, columns: AxisSet) -> Self {
        let mut split = Self::logical(main.shape.rank(), columns);
        for axes in [&mut split.rows, &mut split.columns] {
            // A stride of zero wraps around, so that broadcast axes come first.
            axes.sort_by_key(|&axis| {
                Reverse(main.strides[usize::from(axis)].unsigned_abs().wrapping_sub(1))
            });
        }
        split
    }
}

#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    stride: isize,
}

/// Several axes counted by one index, merged wherever their strides allow.
pub(super) struct Axes {
    /// Fastest first.
    outer: SmallVec<[Axis; 2]>,
    inner: Axis,
    pub count: usize,
}

impl Axes {
    /// From sizes and strides, fastest first.
    pub fn new(steps: impl Iterator<Item = (usize, isize)>) -> Self {
        let mut axes =
            Self { outer: SmallVec::new(), inner: Axis { size: 1, stride: 0 }, count: 1 };
        for (size, stride) in steps.filter(|&(size, _)| size != 1) {
            let last = axes.outer.last_mut().unwrap_or(&mut axes.inner);
            if axes.count == 1 {
                *last = Axis { size, stride };
            } else if stride == last.stride * last.size as isize {
                last.size *= size;
            } else {
                axes.outer.push(Axis { size, stride });
            }
            axes.count *= size;
        }
        axes
    }

    /// The distance between neighbours within a run.
    pub fn stride(&self) -> isize {
        self.inner.stride
    }

    /// The length of a run of evenly spaced elements.
    pub fn run(&self) -> usize {
        self.inner.size
    }

    /// The axes above the runs.
    pub fn without_run(&self) -> Self {
        Self::new(self.outer.iter().map(|axis| (axis.size, axis.stride)))
    }

    #[inline]
    pub fn offset(&self, index: usize) -> isize {
        if self.outer.is_empty() {
            return index as isize * self.inner.stride;
        }
        let axes = std::iter::once(&self.inner).chain(&self.outer);
        let step = |(offset, rest), axis: &Axis| {
            (offset + (rest % axis.size) as isize * axis.stride, rest / axis.size)
        };
        axes.fold((0, index), step).0
    }

    fn is_one_run(&self, range: &Range<usize>) -> bool {
        self.outer.is_empty() || range.start % self.inner.size + range.len() <= self.inner.size
    }

    /// The offset and the length of each run that `range` touches.
    #[inline]
    fn runs(&self, range: Range<usize>) -> impl Iterator<Item = (isize, usize)> {
        let next_axis = self.outer.first().copied().unwrap_or(Axis { size: 1, stride: 0 });
        // Dividing is slow, so it is done only when the axis above the runs wraps around.
        let (mut at, mut start, mut runs_left) = (range.start, 0, 0);
        std::iter::from_fn(move || {
            if at >= range.end {
                return None;
            }
            let mut skipped = 0;
            if runs_left == 0 {
                skipped = at % self.inner.size;
                runs_left = next_axis.size - at / self.inner.size % next_axis.size;
                start = self.offset(at - skipped);
            }
            let length = (self.inner.size - skipped).min(range.end - at);
            let offset = start + skipped as isize * self.inner.stride;
            (at, start, runs_left) = (at + length, start + next_axis.stride, runs_left - 1);
            Some((offset, length))
        })
    }
}

/// A tensor's dtype, and the place of each of its rows and columns.
pub(super) struct Placement {
    pub dtype: DType,
    pub origin: isize,
    pub rows: Axes,
    pub columns: Axes,
}

impl Placement {
    pub fn new(geometry: &Geometry, split: &Split) -> Self {
        let axes = |axes: &[u8]| {
            let step =
                |&axis| (geometry.shape[usize::from(axis)], geometry.strides[usize::from(axis)]);
            Axes::new(axes.iter().rev().map(step))
        };
        let (rows, columns) = (axes(&split.rows), axes(&split.columns));
        Self { dtype: geometry.dtype, origin: geometry.offset as isize, rows, columns }
    }

    /// The given rows and columns, with the rows as lines.
    #[inline]
    pub fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Block<'_> {
        let (lines, within) = ((&self.rows, rows), (&self.columns, columns));
        Block { dtype: self.dtype, origin: self.origin, lines, within }
    }

    #[inline]
    pub fn tile(&self, tile: &Tile) -> Block<'_> {
        let block = self.block(tile.rows(), tile.columns());
        if tile.is_across() { block.transposed() } else { block }
    }
}

/// A rectangle of elements in memory, seen as lines of equal width.
#[derive(Clone)]
pub(super) struct Block<'a> {
    pub dtype: DType,
    origin: isize,
    lines: (&'a Axes, Range<usize>),
    within: (&'a Axes, Range<usize>),
}

/// Evenly spaced elements of a [`Block`].
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// Where the first is in memory.
    pub offset: usize,
    pub stride: isize,
    /// Where the first is in the block, counting line by line.
    pub position: usize,
    pub length: usize,
}

impl Block<'_> {
    pub fn height(&self) -> usize {
        self.lines.1.len()
    }

    pub fn width(&self) -> usize {
        self.within.1.len()
    }

    pub fn elements(&self) -> usize {
        self.height() * self.width()
    }

    pub fn transposed(self) -> Self {
        Self { lines: self.within, within: self.lines, ..self }
    }

    /// The first line, if all lines are the same memory.
    pub fn repeated_line(&self) -> Option<Self> {
        let (axes, range) = &self.lines;
        (range.len() > 1 && axes.stride() == 0 && axes.is_one_run(range))
            .then(|| Self { lines: (axes, range.start..range.start + 1), ..self.clone() })
    }

    /// Whether memory runs from line to line rather than within lines.
    pub fn is_sideways(&self) -> bool {
        let (down, along) =
            (self.lines.0.stride().unsigned_abs(), self.within.0.stride().unsigned_abs());
        self.height() > 1 && self.width() > 1 && down != 0 && down < along
    }

    /// Whether the runs are contiguous, and long enough to be worth a call each.
    pub fn has_long_runs(&self) -> bool {
        self.within.0.stride() == 1 && self.within.0.run().min(self.width()) >= 16
    }

    /// The offset of the first element and the stride of lines, if lines are contiguous and evenly
    /// spaced in ascending order.
    #[inline]
    pub fn even(&self) -> Option<(usize, usize)> {
        let ((down, lines), (along, within)) = (&self.lines, &self.within);
        let dense = within.len() == 1 || (along.stride() == 1 && along.is_one_run(within));
        let stride = if lines.len() == 1 { within.len() as isize } else { down.stride() };
        (dense && stride >= 0 && down.is_one_run(lines)).then(|| {
            let start = self.origin + down.offset(lines.start) + along.offset(within.start);
            (start as usize, stride as usize)
        })
    }

    /// The offset of the first element, if all follow it with no gaps.
    #[inline]
    pub fn contiguous(&self) -> Option<usize> {
        self.even().filter(|&(_, stride)| stride == self.width()).map(|(start, _)| start)
    }

    /// The block within `memory`, as something to prefetch.
    pub fn ahead(&self, memory: *const u8) -> Ahead {
        let size = self.dtype.size();
        let sideways = || Some((self.clone().transposed().contiguous()?, self.width()));
        self.even().or_else(sideways).map_or(Ahead::NOTHING, |(start, stride)| {
            Ahead::new(memory.wrapping_add(start * size), stride * size, size, self.elements())
        })
    }

    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(Run)) {
        if let Some(offset) = self.contiguous() {
            return visit(Run { offset, stride: 1, position: 0, length: self.elements() });
        }
        // Positions in a single column count down the lines, which makes for longer runs.
        let block = if self.width() == 1 { self.clone().transposed() } else { self.clone() };
        let ((down, lines), (along, within)) = (block.lines, block.within);
        let runs: SmallVec<[_; 16]> = along.runs(within).collect();
        let mut position = 0;
        for (first, count) in down.runs(lines) {
            for line in 0..count as isize {
                for &(offset, length) in &runs {
                    let offset = (self.origin + first + line * down.stride() + offset) as usize;
                    visit(Run { offset, stride: along.stride(), position, length });
                    position += length;
                }
            }
        }
    }
}
