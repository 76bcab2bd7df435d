//! Softmax and log-softmax on a GPU.

use samebits_gpu::kernels::softmax::Softmax;
use samebits_gpu::kernels::{SOFTMAX, SOFTMAX_GRADIENT};

use super::{Call, Form};
use crate::gpu::{Family, Gpu, Operand, Rows, Walk};
use crate::{Result, ViewMut};

pub(super) fn run(gpu: &mut Gpu, call: &Call, axis: usize, out: ViewMut) -> Result<()> {
    let (input, out, dtype) = (Operand::from(&call.input), Operand::from(out), call.input.dtype());
    let upstream =
        call.upstream.as_ref().map(|view| gpu.input(view, dtype.compute())).transpose()?;
    let operands = [Some(&input), upstream.as_ref(), Some(&out)];
    let walk = Walk::physical(operands, |other| other != axis);
    let (work, rows) = (Rows::along(&walk, &input, axis), walk.axes()?);
    let (family, kernels) = match upstream {
        None => (Family::Softmax, &SOFTMAX),
        Some(_) => (Family::SoftmaxGradient, &SOFTMAX_GRADIENT),
    };
    gpu.tune(family, dtype, work)?;
    let lines =
        operands.map(|operand| operand.map(|operand| operand.along(axis)).unwrap_or_default());
    let (classes, is_log) = (work.length, matches!(call.form, Form::Log));
    gpu.launch_teams(&kernels[input.kernel()], work, |teams| Softmax {
        teams,
        rows,
        lines,
        classes,
        is_log,
    })
}
