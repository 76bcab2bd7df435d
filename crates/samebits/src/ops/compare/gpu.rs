//! Comparisons on a GPU.

use samebits_gpu::Grid;
use samebits_gpu::kernels::COMPARE;
use samebits_gpu::kernels::compare::{Compare, SAMPLES, SHARED, SUMMARY};
use samebits_math::compare::{Summary, Test};

use super::{Comparison, Findings};
use crate::gpu::{Gpu, Operand, Walk};
use crate::{Result, View};

const _: () = assert!(SAMPLES as usize == Comparison::MAX_SAMPLES);

pub(super) fn compare(gpu: &Gpu, test: Test, pair: [&View; 2]) -> Result<Findings> {
    let [a, b] = pair.map(Operand::from);
    let (walk, same_dtype) =
        (Walk::logical([Some(&a), Some(&b)], |_| true), a.dtype() == b.dtype());
    let (axes, count) = (walk.axes()?, walk.count());
    let pieces = if same_dtype { a.pieces().min(b.pieces()) } else { 0 };
    let (kernel, grid) = (&COMPARE[if same_dtype { a.kernel() } else { 2 }], gpu.grid(count));
    let mut blank = [u64::MAX; SUMMARY as usize + SAMPLES as usize];
    blank[..SUMMARY as usize].fill(0);
    let [mismatches, nan_mismatches, max_ulp, max_abs, max_rel, first @ ..] =
        gpu.record(blank, |record| {
            let job = Compare {
                axes,
                pair: [a.line(1), b.line(1)],
                count,
                pieces,
                rule: test.into(),
                record,
            };
            gpu.launch(kernel, Grid { shared: grid.shared + SHARED, ..grid }, job)
        })?;
    Ok(Findings {
        summary: Summary { mismatches, nan_mismatches, max_ulp, max_abs, max_rel },
        first: first.into_iter().filter(|&at| at != u64::MAX).map(|at| at as usize).collect(),
    })
}
