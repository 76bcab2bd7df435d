//! Running kernels on PyTorch's threads, through its stable C interface (2.10 and later).

use std::ffi::c_void;
use std::process;
use std::sync::OnceLock;

use pyo3::prelude::*;
use samebits::Executor;

type Chunk = unsafe extern "C" fn(begin: i64, end: i64, context: *mut c_void);
type ParallelFor =
    unsafe extern "C" fn(begin: i64, end: i64, grain: i64, Chunk, context: *mut c_void) -> i32;
type ThreadCount = unsafe extern "C" fn(count: *mut u32) -> i32;

pub struct TorchThreads {
    parallel_for: ParallelFor,
    thread_count: ThreadCount,
    /// OpenMP hangs in a forked child, so only this process may use the threads.
    process: u32,
}

pub static THREADS: OnceLock<TorchThreads> = OnceLock::new();

/// Takes the addresses of `torch_parallel_for` and `torch_get_num_threads`, which must stay loaded.
#[pyfunction]
pub fn use_torch_threads(parallel_for: usize, thread_count: usize, process: u32) {
    // SAFETY: the one caller, in this package, gives the addresses of functions of these types.
    THREADS.get_or_init(|| unsafe {
        TorchThreads {
            parallel_for: std::mem::transmute::<usize, ParallelFor>(parallel_for),
            thread_count: std::mem::transmute::<usize, ThreadCount>(thread_count),
            process,
        }
    });
}

impl Executor for TorchThreads {
    fn run(&self, threads: usize, mut work: &(dyn Fn() + Sync)) -> bool {
        unsafe extern "C" fn chunk(_: i64, _: i64, work: *mut c_void) {
            // SAFETY: the pointer is to `work`, which outlives the parallel region.
            unsafe { (*work.cast::<&(dyn Fn() + Sync)>())() }
        }
        let mut theirs = 0;
        // SAFETY: the calls follow the functions' C declarations, and `work` does not unwind.
        unsafe {
            process::id() == self.process
                && (self.thread_count)(&raw mut theirs) == 0
                && theirs > 1
                && (self.parallel_for)(0, threads as i64, 1, chunk, (&raw mut work).cast()) == 0
        }
    }
}
