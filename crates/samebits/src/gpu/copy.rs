//! Planning a copy between two sets of strides.

use samebits_gpu::kernels::copy::{Direct, THREADS, TILE, Tiled, slot};
use samebits_gpu::kernels::{CAST, COPY, TRANSPOSE};
use samebits_gpu::{Grid, Line};

use super::operand::nearness;
use super::{Gpu, Operand, Walk, note};
use crate::tensor::PerAxis;
use crate::{DType, Result};

/// A dtype of each size that a copy moves.
const UNITS: [DType; 5] = [DType::U8, DType::U16, DType::U32, DType::U64, DType::C128];

/// A copy of units of `2^shift` bytes.
#[derive(Clone)]
struct Move<'a> {
    ends: [&'a Operand; 2],
    origins: [i64; 2],
    /// In the target's order, with the source's strides first.
    walk: Walk<2>,
    shift: usize,
}

impl Gpu {
    /// Copies between operands of one shape, and of one dtype or two float dtypes.
    pub fn copy(&self, from: &Operand, to: &Operand) -> Result<()> {
        let mut walk = Walk::physical([Some(to), Some(from)], |_| true);
        walk.0.iter_mut().for_each(|(_, strides)| strides.reverse());
        let (ends, count) = ([from, to], walk.count());
        if count == 0 {
            return Ok(());
        }
        if from.dtype() != to.dtype() {
            let job = Direct { axes: walk.axes()?, count, ends: ends.map(|end| end.line(1)) };
            return self.launch(&CAST[0], self.grid(count), job);
        }
        let (origins, shift) =
            (ends.map(|end| end.geometry.offset as i64), from.dtype().size().ilog2());
        let mut plan = Move { ends, origins, walk, shift: shift as usize };
        while plan.widen() {}
        plan.run(self)
    }
}

impl Move<'_> {
    /// Takes units two at a time, if they are neighbours at both ends and such pairs are aligned.
    fn widen(&mut self) -> bool {
        let [(size, [1, 1]), outer @ ..] = &mut self.walk.0[..] else { return false };
        let mut steps = outer.iter().flat_map(|(_, strides)| strides).chain(&self.origins);
        let is_aligned = self.ends.iter().all(|end| end.region.address % (2 << self.shift) == 0);
        if self.shift + 1 == UNITS.len()
            || *size % 2 != 0
            || !is_aligned
            || steps.any(|step| step % 2 != 0)
        {
            return false;
        }
        *size /= 2;
        outer.iter_mut().for_each(|(_, strides)| *strides = strides.map(|stride| stride / 2));
        self.walk = Walk::merging(self.walk.0.clone());
        (self.origins, self.shift) = (self.origins.map(|origin| origin / 2), self.shift + 1);
        true
    }

    fn lines(&self) -> [Line; 2] {
        [0, 1]
            .map(|end| Line::new(self.ends[end].buffer(), UNITS[self.shift], self.origins[end], 1))
    }

    fn run(mut self, gpu: &Gpu) -> Result<()> {
        let mut by_source: PerAxis<_> = (0..self.walk.0.len()).collect();
        by_source.sort_by_key(|&axis| nearness(self.walk.0[axis].1[0]));
        let Some(tile) = self.tile(&by_source) else {
            let (axes, count) = (self.walk.axes()?, self.walk.count());
            let grid = Grid { shared: 0, ..gpu.grid(count) };
            return gpu.launch(&COPY[self.shift], grid, Direct { axes, count, ends: self.lines() });
        };
        // What is left of an axis after its last whole tile is a copy of its own.
        for (axis, &extent) in tile.iter().enumerate() {
            let (size, strides) = self.walk.0[axis];
            let whole = size / extent * extent;
            if whole < size {
                note("ragged tiles");
                let mut rest = self.clone();
                rest.walk.0[axis].0 = size - whole;
                rest.walk = Walk::merging(rest.walk.0);
                rest.origins = [0, 1].map(|end| self.origins[end] + whole as i64 * strides[end]);
                rest.run(gpu)?;
                self.walk.0[axis].0 = whole;
            }
        }

        let axes = || self.walk.0.iter().zip(&tile);
        let tiles = Walk::merging(axes().map(|(&(size, strides), &extent)| {
            (size / extent, strides.map(|stride| stride * extent as i64))
        }));
        let reads = Walk::merging(by_source.iter().map(|&axis| {
            (tile[axis], [self.walk.0[axis].1[0], tile[..axis].iter().product::<u64>() as i64])
        }));
        let writes = Walk::merging(axes().map(|(&(_, [_, stride]), &extent)| (extent, [stride])));
        let (count, volume) = (tiles.count(), writes.count() as u32);
        let blocks = count.min(8 * gpu.processors()) as u32;
        let grid = Grid { blocks, threads: THREADS, shared: slot(volume) << self.shift.max(2) };
        let (tiles, reads, writes) = (tiles.axes()?, reads.axes()?, writes.axes()?);
        gpu.launch(
            &TRANSPOSE[self.shift],
            grid,
            Tiled { tiles, reads, writes, count, volume, ends: self.lines() },
        )
    }

    /// The extent along each axis of a tile that has long runs at both ends; or `None` if
    /// neighbouring threads can as well copy neighbouring units directly.
    fn tile(&self, by_source: &[usize]) -> Option<PerAxis<u64>> {
        let axes = &self.walk.0;
        if *by_source.first()? == 0 || self.shift >= TRANSPOSE.len() || self.walk.count() < 256 {
            return None;
        }
        let by_target: PerAxis<_> = (0..axes.len()).collect();
        let with_runs = |goals: [u64; 2]| {
            let mut tile = PerAxis::from_elem(1, axes.len());
            for (order, goal) in [by_source, &by_target].into_iter().zip(goals) {
                let mut run = 1;
                for &axis in order {
                    tile[axis] = tile[axis].max(axes[axis].0.min(goal / run));
                    run *= tile[axis];
                    if tile[axis] < axes[axis].0 {
                        break;
                    }
                }
            }
            tile
        };
        let goals = (2..=22).rev().map(|bits: u32| [1 << (bits / 2), 1 << bits.div_ceil(2)]);
        let mut tile =
            goals.map(with_runs).find(|tile| tile.iter().product::<u64>() <= TILE.into())?;
        for (extent, &(size, _)) in tile.iter_mut().zip(axes) {
            *extent = (*extent * 3 / 4 + 1..=*extent)
                .rev()
                .find(|even| size % even == 0)
                .unwrap_or(*extent);
        }
        let reach = |end: usize| -> u128 {
            let along = |(&extent, (_, strides)): (&u64, &(u64, [i64; 2]))| {
                u128::from(extent - 1) * u128::from(strides[end].unsigned_abs())
            };
            tile.iter().zip(axes).map(along).sum()
        };
        (reach(0).max(reach(1)) <= i32::MAX as u128).then_some(tile)
    }
}
