//! Cutting rows and columns into cache-sized tiles, and sharing those among threads.

use std::ops::Range;

use bytemuck::Pod;

use super::{Matrix, Panel, Reduction, Totals};
use crate::Context;
use crate::cpu::Variant;
use crate::cpu::simd::MAX_LANES;

/// The fewest bytes in a tile. Each tile costs a few hundred nanoseconds to set up.
const TILE_BYTES: usize = 64 << 10;
/// The bytes up to which rows that are read several times are still kept whole.
const WHOLE_BYTES: usize = 1 << 20;
/// Rows shorter than this go across the lanes.
const NARROW: usize = 96;
/// The fewest elements that repay waking a thread.
const GRAIN: usize = 32 << 10;

/// How often an op reads each element.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passes {
    One,
    Several,
}

/// A way to cut a matrix into tiles.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    cx: Context,
    rows: usize,
    columns: usize,
    across: bool,
    tile_rows: usize,
    tile_columns: usize,
}

impl Grid {
    /// The tiles that suit `main`, when panels hold `T`.
    pub fn new<T>(cx: &Context, main: &Matrix, passes: Passes) -> Self {
        let (down, along) = (&main.placement.rows, &main.placement.columns);
        let (rows, columns) = (down.count, along.count);
        let side_by_side = down.run() >= 8
            && (1..along.stride().unsigned_abs()).contains(&down.stride().unsigned_abs());
        let across = side_by_side || (columns < NARROW && rows > 2);
        // Tiles grow while each thread has several, and those in use stay in the second cache level.
        let (least, whole) = (TILE_BYTES / size_of::<T>(), WHOLE_BYTES / size_of::<T>());
        let growth = if passes == Passes::One { 4 } else { 2 };
        let tile = (rows.saturating_mul(columns) / (4 * cx.threads())).clamp(least, growth * least);
        let columns_held = columns.max(1);

        let (tile_rows, tile_columns) = if !across {
            let keeps_threads_busy = rows >= cx.threads() || columns < 2 * GRAIN;
            let most = if passes == Passes::Several && keeps_threads_busy { whole } else { tile };
            // Rows that interleave in memory are split together, so that it is read once.
            let interleaved = down.stride().unsigned_abs() < along.stride().unsigned_abs();
            let together = if interleaved { down.run().clamp(1, 8) } else { 1 };
            // A tile that ends where a run ends is read in place.
            let by_runs = !interleaved && (256..=4 * least).contains(&along.run());
            let most = if passes == Passes::One && by_runs { most.min(along.run()) } else { most };
            match columns_held * together <= most {
                true => ((tile / columns_held).max(together), columns_held),
                false if by_runs => ((tile / along.run()).max(1), along.run()),
                false => (together, tile / together / MAX_LANES * MAX_LANES),
            }
        } else if columns < NARROW || (passes == Passes::Several && columns <= whole / 128) {
            // An odd number of vectors, so that a panel's lines fall in different cache sets.
            ((((tile / columns_held).clamp(64, 1024) / MAX_LANES) | 1) * MAX_LANES, columns_held)
        } else {
            let tile_rows = if down.run() >= 64 { down.run() } else { rows }.clamp(1, 1024);
            (tile_rows, (tile / tile_rows).max(16))
        };
        Self { cx: *cx, rows, columns, across, tile_rows, tile_columns }
    }

    /// Tiles of a given size. Their lines are columns if `across`, and otherwise rows.
    pub fn fixed(
        cx: &Context,
        [rows, columns]: [usize; 2],
        tile: [usize; 2],
        across: bool,
    ) -> Self {
        Self {
            cx: *cx,
            rows,
            columns,
            across,
            tile_rows: tile[0].max(1),
            tile_columns: tile[1].max(1),
        }
    }

    /// Has each thread fold some bands into a state of its own.
    ///
    /// With too few bands for the threads, the tiles within each band are shared instead.
    pub fn fold_bands<S: Send>(
        &self,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, &Band) + Sync,
        merge: impl Fn(S, S) -> S,
    ) -> S {
        let (bands, whole) =
            (self.rows.div_ceil(self.tile_rows), self.columns <= self.tile_columns);
        self.cx.note(match (self.across, whole) {
            (false, true) => Variant::AlongWhole,
            (false, false) => Variant::AlongSplit,
            (true, true) => Variant::AcrossWhole,
            (true, false) => Variant::AcrossSplit,
        });
        let by_band = whole || bands >= 4 * self.cx.threads();
        let (outer, inner) =
            if by_band { (self.cx, self.cx.alone()) } else { (self.cx.alone(), self.cx) };
        let grid = Self { cx: inner, ..*self };
        let grain = GRAIN / self.tile_rows.saturating_mul(self.columns.max(8));
        let visit = |state: &mut S, bands: Range<usize>| {
            for first in bands.map(|band| band * self.tile_rows) {
                step(
                    state,
                    &Band { grid: &grid, rows: first..self.rows.min(first + self.tile_rows) },
                );
            }
        };
        outer.fold_ranges(bands, grain, start, visit, merge)
    }

    /// Calls `work` on all rows as one band.
    pub fn single<R>(&self, work: impl FnOnce(&Band) -> R) -> R {
        work(&Band { grid: self, rows: 0..self.rows })
    }

    pub fn for_bands(&self, work: impl Fn(&Band) + Sync) {
        self.fold_bands(|| (), |(), band| work(band), |(), ()| ());
    }

    /// Calls `work` on the bands between successive `cuts`, which ascend, each worth a thread.
    pub fn for_cuts(&self, cuts: &[usize], work: impl Fn(&Band) + Sync) {
        assert!(cuts.is_sorted() && cuts.last() <= Some(&self.rows));
        let grid = if cuts.len() > 2 { Self { cx: self.cx.alone(), ..*self } } else { *self };
        self.cx.for_parts(cuts.windows(2), |cut| work(&Band { grid: &grid, rows: cut[0]..cut[1] }));
    }
}

/// Some rows, with all their columns.
pub(crate) struct Band<'a> {
    grid: &'a Grid,
    rows: Range<usize>,
}

impl<'a> Band<'a> {
    pub fn cx(&self) -> &'a Context {
        &self.grid.cx
    }

    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    fn tile(&self, index: usize) -> Tile<'a> {
        let first = index * self.grid.tile_columns;
        let columns = first..self.grid.columns.min(first + self.grid.tile_columns);
        Tile { grid: self.grid, rows: self.rows(), columns }
    }

    /// The band's only tile, if it has just one.
    pub fn whole(&self) -> Option<Tile<'a>> {
        (1..=self.grid.tile_columns).contains(&self.grid.columns).then(|| self.tile(0))
    }

    /// Has each thread fold some of the band's tiles into a state of its own.
    pub fn fold_tiles<S: Send>(
        &self,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, &Tile) + Sync,
        merge: impl Fn(S, S) -> S,
    ) -> S {
        if let Some(tile) = self.whole() {
            let mut state = start();
            step(&mut state, &tile);
            return state;
        }
        let tiles = self.grid.columns.div_ceil(self.grid.tile_columns);
        let grain = GRAIN.div_ceil(self.height().max(1) * self.grid.tile_columns);
        let visit = |state: &mut S, tiles: Range<usize>| {
            tiles.for_each(|tile| step(state, &self.tile(tile)))
        };
        self.cx().fold_ranges(tiles, grain, start, visit, merge)
    }

    pub fn for_tiles(&self, work: impl Fn(&Tile) + Sync) {
        self.fold_tiles(|| (), |(), tile| work(tile), |(), ()| ());
    }

    /// The totals of the rows, to which `add` adds each tile.
    pub fn reduce<R: Reduction<N>, const N: usize>(
        &self,
        add: impl Fn(&mut Totals<R, N>, &Tile) + Sync,
    ) -> Totals<R, N> {
        self.fold_tiles(|| Totals::new(self.height()), add, Totals::merge)
    }

    /// Panels that `make` gives, made only once if the band is one tile.
    pub fn memo<'p, T: Pod, F: Fn(&Tile) -> Panel<'p, T>>(&self, make: F) -> Memo<'p, T, F> {
        Memo { whole: self.whole().map(|tile| make(&tile)), make }
    }
}

/// See [`Band::memo`].
pub(crate) struct Memo<'p, T, F> {
    pub whole: Option<Panel<'p, T>>,
    make: F,
}

impl<'p, T: Pod, F: Fn(&Tile) -> Panel<'p, T>> Memo<'p, T, F> {
    pub fn get(&self, tile: &Tile) -> Panel<'_, T> {
        self.whole.as_ref().map_or_else(|| (self.make)(tile), Panel::reborrow)
    }
}

/// Some columns of some rows, and the right to write them.
pub(crate) struct Tile<'a> {
    grid: &'a Grid,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl<'a> Tile<'a> {
    pub fn cx(&self) -> &'a Context {
        &self.grid.cx
    }

    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    pub fn is_across(&self) -> bool {
        self.grid.across
    }

    /// The number of lines in a panel of this tile.
    pub fn height(&self) -> usize {
        if self.is_across() { self.columns.len() } else { self.rows.len() }
    }

    /// The length of those lines.
    pub fn width(&self) -> usize {
        if self.is_across() { self.rows.len() } else { self.columns.len() }
    }

    /// The line, and the place in it, of a row and a column that count from the tile's first.
    #[inline(always)]
    pub fn locate(&self, row: usize, column: usize) -> (usize, usize) {
        if self.is_across() { (column, row) } else { (row, column) }
    }

    /// Some of this tile's rows.
    pub fn with_rows(&self, rows: Range<usize>) -> Self {
        assert!(self.rows.start <= rows.start && rows.end <= self.rows.end);
        Self { grid: self.grid, rows, columns: self.columns() }
    }

    /// The tile that this thread is likely to read next.
    pub(super) fn next(&self) -> Option<Self> {
        let Grid { rows, columns, .. } = *self.grid;
        let after = |range: &Range<usize>, end: usize| range.end..end.min(range.end + range.len());
        let (rows, columns) = match self.columns.len() == columns {
            true => (after(&self.rows, rows), self.columns()),
            false => (self.rows(), after(&self.columns, columns)),
        };
        (!rows.is_empty() && !columns.is_empty()).then_some(Self { grid: self.grid, rows, columns })
    }
}

impl Grid {
    /// Calls `work` on each tile of so many matrices, whose rows lie one after another. No tile
    /// crosses from one to the next, and a thread takes at least `grain` of them.
    pub fn for_stacked_tiles(
        cx: &Context,
        [matrices, rows, columns]: [usize; 3],
        [tile_rows, tile_columns]: [usize; 2],
        grain: usize,
        work: impl Fn(&Tile) + Sync,
    ) {
        let grid = &Self {
            cx: *cx,
            rows: matrices * rows,
            columns,
            across: false,
            tile_rows,
            tile_columns,
        };
        let (down, across) = (rows.div_ceil(tile_rows), columns.div_ceil(tile_columns));
        cx.for_ranges(matrices * down * across, grain, |indices| {
            for index in indices {
                let (band, left) = (index / across, index % across * tile_columns);
                let (first, top) = (band / down * rows, band % down * tile_rows);
                let rows = first + top..first + rows.min(top + tile_rows);
                work(&Tile { grid, rows, columns: left..columns.min(left + tile_columns) });
            }
        });
    }
}
