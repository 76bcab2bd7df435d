//! Times each benchmark of the case table beside a plain read and a warm copy of as many bytes.
//!
//! `cargo bench -p samebits -- [FILTER…]` runs those whose names contain any filter. The three are
//! timed in turn, on the same number of threads, so the ratios hold on a noisy machine. An op's
//! time includes allocating its outputs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use fearless_simd::{Level, dispatch};
use samebits::{Allocator, Context, DType, Memory, Result, Tensor, cases};

/// The limits are measured on inputs of at least this size; smaller ones stay in the cache.
const MEMORY_BOUND: usize = 16 << 20;

fn main() -> Result<()> {
    let filters: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let cx = Context::current()?;
    println!("{}, {} threads; medians", cx.isa(), cx.threads());
    println!("{:<52}{:>11}{:>8}{:>8}{:>12}", "case", "time", "/read", "/copy", "scratch MB");
    for case in cases::benchmarks() {
        if !filters.is_empty() && !filters.iter().any(|filter| case.name().contains(filter)) {
            continue;
        }
        let prepared = case.prepare()?;
        let mut op = || drop(black_box(prepared.run().expect("it has run once")));
        let scratch = scratch_bytes(cx, &prepared)? as f64 / 1e6;
        let (time, ratios) = if prepared.bytes() < MEMORY_BOUND {
            let [batch] = medians([&mut || (0..100).for_each(|_| op())]);
            (format!("{:.2} µs", batch * 1e4), String::new())
        } else {
            let mut from = Tensor::zeros(DType::U8, &[prepared.bytes() / 8 * 8])?;
            let mut to = Tensor::zeros(DType::U8, from.shape())?;
            from.as_bytes_mut()?.fill(1);
            let (from, to, threads) = (from.as_bytes()?, to.as_bytes_mut()?, cx.threads());
            let [time, read, copy] =
                medians([&mut op, &mut || read(from, threads), &mut || copy(from, to, threads)]);
            (format!("{:.2} ms", time * 1e3), format!("{:>8.2}{:>8.2}", time / read, time / copy))
        };
        println!("{:<52}{time:>11}{ratios:>16}{scratch:>12.1}", case.name());
        drop(prepared);
        samebits::release_memory();
    }
    Ok(())
}

/// The median seconds of each job, after a warm-up, running them in turn.
fn medians<const N: usize>(mut jobs: [&mut dyn FnMut(); N]) -> [f64; N] {
    jobs.iter_mut().for_each(|job| job());
    let (mut times, begun) = ([const { Vec::new() }; N], Instant::now());
    while times[0].len() < 5 || begun.elapsed() < Duration::from_millis(800) {
        for (job, times) in jobs.iter_mut().zip(&mut times) {
            let start = Instant::now();
            job();
            times.push(start.elapsed().as_secs_f64());
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

fn on_threads<T: Send>(mut parts: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    thread::scope(|scope| {
        let own = parts.next();
        parts.for_each(|part| drop(scope.spawn(|| work(part))));
        own.map(&work);
    });
}

fn read(bytes: &[u8], threads: usize) {
    let words: &[u64] = bytemuck::cast_slice(bytes);
    on_threads(words.chunks(words.len().div_ceil(threads)), |part| {
        black_box(dispatch!(Level::new(), _ => part.iter().fold(0, |all, word| all ^ word)));
    });
}

fn copy(from: &[u8], to: &mut [u8], threads: usize) {
    let share = from.len().div_ceil(threads);
    on_threads(from.chunks(share).zip(to.chunks_mut(share)), |(from, to)| to.copy_from_slice(from));
}

/// The most memory that a run adds, beyond its outputs and what threads kept from earlier cases.
fn scratch_bytes(cx: Context, prepared: &cases::Prepared) -> Result<usize> {
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    let outputs = cx.with_allocator(&Counting).install(|| prepared.run())?;
    let output_bytes: usize =
        outputs.iter().map(|output| output.shape().elements() * output.dtype().size()).sum();
    Ok((PEAK.load(Relaxed) - before).saturating_sub(output_bytes))
}

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// The heap, counted. As an [`Allocator`] it puts tensors there too.
struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;

// SAFETY: every call is passed to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

impl Allocator for Counting {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Words(vec![0; bytes.div_ceil(8)], bytes)))
    }
}

struct Words(Vec<u64>, usize);

impl Memory for Words {
    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.0)[..self.1]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.0)[..self.1]
    }
}
