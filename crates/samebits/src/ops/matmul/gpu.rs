//! Matrix products on a GPU.

use samebits_gpu::kernels::matmul::{Matmul, THIN_ROWS, THREADS, shared_bytes, tile_side};
use samebits_gpu::kernels::{MATMUL_CHAINS, MATMUL_TILES, MATMUL_TOTALS};
use samebits_gpu::{Divisor, Grid, Table};
use samebits_math::matmul::BLOCK;

use super::plan::{Group, Plan};
use crate::gpu::{Gpu, Operand, Walk};
use crate::{DType, Result, View, ViewMut};

pub(super) fn run(gpu: &mut Gpu, plan: &Plan, out: ViewMut) -> Result<()> {
    let (gpu, compute, outer) = (&*gpu, plan.compute, plan.rank(Group::Batch));
    let [batch, rows, columns, terms] = plan.sizes();
    // Each operand becomes a stack of matrices, by way of a copy if its strides do not allow that.
    let stacked = |operand: &Operand, sizes: [usize; 2]| {
        let shape = [&operand.shape()[..outer], &sizes].concat();
        Ok(Operand { geometry: operand.geometry.reshape(&shape)?, region: operand.region })
    };
    let input = |view: &View, sizes| -> Result<Operand> {
        let operand = gpu.input(view, compute)?;
        stacked(&operand, sizes)
            .or_else(|_| stacked(&gpu.copied(&operand, operand.dtype())?, sizes))
    };
    let [left, right] = plan.factors()?;
    let (left, right) = (input(&left, [rows, terms])?, input(&right, [columns, terms])?);
    let bias = plan.bias()?.map(|bias| input(&bias, [rows, columns])).transpose()?;
    let out = Operand::from(out);
    let out = match stacked(&out, [rows, columns]) {
        Ok(stacked) if out.dtype().compute() == compute => stacked,
        _ => stacked(&gpu.stand_in(&out, compute)?, [rows, columns])?,
    };

    let operands = [Some(&out), Some(&left), Some(&right), bias.as_ref()];
    let table = |of: &Operand| Table {
        first: of.along(outer + 1),
        pitch: of.geometry.strides[outer] as i64,
    };
    let [batch, rows, columns, terms] = [batch, rows, columns, terms].map(|size| size as u64);
    let (kernel, blocks) = (usize::from(compute == DType::F64), terms.div_ceil(BLOCK as u64));
    let job = |down, across, count, kept: u64| -> Result<_> {
        Ok(Matmul {
            batch: Walk::logical(operands, |axis| axis < outer).axes()?,
            tables: operands.map(|operand| operand.map(table).unwrap_or_default()),
            sizes: [rows, columns, terms],
            cuts: [Divisor::new(down), Divisor::new(across)],
            blocks: Divisor::new(blocks.max(1)),
            count,
            kept: gpu.scratch(compute, &[kept as usize])?.buffer(),
        })
    };
    let side = u64::from(tile_side(compute));
    let (down, across) = (rows.div_ceil(side), columns.div_ceil(side));
    let tiles = batch * down * across;
    // With few rows, or few tiles, there is more to share among threads in the blocks of terms.
    if rows <= 2 * THIN_ROWS || 8 * tiles <= gpu.processors() && rows <= BLOCK as u64 {
        let (down, results) = (rows.div_ceil(THIN_ROWS), batch * rows * columns);
        let job = job(down, columns, batch * down * columns * blocks, results * blocks)?;
        gpu.launch(&MATMUL_CHAINS[kernel], Grid { shared: 0, ..gpu.grid(job.count) }, job)?;
        let job = Matmul { cuts: [Divisor::new(rows), job.cuts[1]], count: results, ..job };
        return gpu.launch(&MATMUL_TOTALS[kernel], Grid { shared: 0, ..gpu.grid(results) }, job);
    }
    let resident = tiles.min(2 * gpu.processors());
    let job = job(down, across, tiles, if blocks > 1 { resident * side * side } else { 0 })?;
    let grid = Grid { blocks: resident as u32, threads: THREADS, shared: shared_bytes(compute) };
    gpu.launch(&MATMUL_TILES[kernel], grid, job)
}
