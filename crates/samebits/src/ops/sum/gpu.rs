//! Sums and means on a GPU.

use samebits_gpu::kernels::SUM;
pub(in crate::ops) use samebits_gpu::kernels::sum::Finish;
use samebits_gpu::kernels::sum::Sum;

use crate::Result;
use crate::gpu::{Family, Gpu, Operand, Rows, Walk};
use crate::tensor::AxisSet;

/// Sums `input` over `axes`. `out` has the input's other axes, and is of its compute type.
pub(in crate::ops) fn reduce(
    gpu: &mut Gpu,
    input: &Operand,
    axes: AxisSet,
    finish: Finish,
    out: &Operand,
) -> Result<()> {
    let kept = Walk::physical([Some(input), Some(out)], |axis| !axes.has(axis));
    // The order of the terms is free, so the axis with the shortest stride makes the runs.
    let mut outer = Walk::physical([Some(input)], |axis| axes.has(axis));
    let (length, [stride]) = if outer.0.is_empty() { (1, [1]) } else { outer.0.remove(0) };
    let runs = outer.count();
    let work =
        Rows { count: kept.count(), length: runs * length, adjacent: kept.closer_than(stride) };
    gpu.tune(Family::Sum, input.dtype(), work)?;
    let job = Sum {
        teams: Default::default(),
        rows: kept.axes()?,
        run_starts: outer.axes()?,
        input: input.line(stride),
        out: out.line(0),
        runs,
        length,
        run_bits: if runs == 1 {
            u32::MAX
        } else {
            length.div_ceil(16).next_power_of_two().ilog2()
        },
        finish,
    };
    gpu.launch_teams(&SUM[input.kernel()], work, |teams| Sum { teams, ..job })
}
