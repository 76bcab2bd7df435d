//! `samebits._core`: arrays in, arrays out. The arithmetic is the library's, and the public
//! interface is the Python package's.

mod call;
mod comparison;
mod dlpack;
mod input;
mod ndarray;
mod ops;
mod torch;
mod torch_threads;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;
    use samebits::Context;

    #[pymodule_export]
    use crate::call::describe;
    use crate::call::raise;
    #[pymodule_export]
    use crate::comparison::{Comparator, Comparison, compare, fingerprint};
    #[pymodule_export]
    use crate::ops::{
        cross_entropy, cross_entropy_backward, cross_entropy_with_grad, matmul, matmul_backward,
        rearrange, segment_reduce, segment_reduce_backward, softmax, softmax_backward, sum,
        sum_backward,
    };

    #[pymodule_export]
    use crate::torch::gpu::set_simulating;
    #[pymodule_export]
    use crate::torch_threads::use_torch_threads;

    #[pymodule_export]
    const NUMERICS_VERSION: u32 = samebits::NUMERICS_VERSION;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Sets how many threads ops use, the caller's included. It never changes a result.
    #[pyfunction]
    fn set_num_threads(n: i64) -> PyResult<()> {
        samebits::set_num_threads(crate::input::size("set_num_threads", "n", n)?).map_err(raise)
    }

    /// How many threads ops use.
    #[pyfunction]
    fn get_num_threads() -> PyResult<usize> {
        Ok(Context::current().map_err(raise)?.threads())
    }

    /// The instruction set that ops use: "scalar", "avx2", "avx512" or "neon".
    #[pyfunction]
    fn get_isa() -> PyResult<&'static str> {
        Ok(Context::current().map_err(raise)?.isa().name())
    }

    /// What the GPU autotuner has found in this process, as a line for each class of calls.
    #[pyfunction]
    fn tunings() -> Vec<String> {
        samebits::tunings().iter().map(ToString::to_string).collect()
    }

    #[pyfunction]
    fn release_memory() {
        samebits::release_memory();
    }

    /// Runs the `samebits` command, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| samebits_cli::run(arguments))
    }
}
