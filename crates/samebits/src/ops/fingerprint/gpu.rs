//! Fingerprints on a GPU.

use samebits_gpu::kernels::FINGERPRINT;
use samebits_gpu::kernels::fingerprint::Fingerprint;
use samebits_math::fingerprint::{Digest, Normaliser};

use crate::Result;
use crate::gpu::{Gpu, Operand, Walk};

pub(super) fn digest(gpu: &Gpu, input: &Operand) -> Result<Digest> {
    let (walk, normaliser) =
        (Walk::logical([Some(input)], |_| true), Normaliser::new(input.dtype()));
    let (axes, count, pieces) = (walk.axes()?, walk.count(), input.pieces());
    let [left, right] = gpu.record([0; 2], |record| {
        let job = Fingerprint { axes, input: input.line(1), count, pieces, normaliser, record };
        gpu.launch(&FINGERPRINT[0], gpu.grid(count), job)
    })?;
    Ok(Digest(left, right))
}
