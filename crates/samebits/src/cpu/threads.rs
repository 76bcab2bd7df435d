//! Sharing work among threads.
//!
//! The caller works too, and waits only for helpers that have begun. A helper that wakes too late
//! finds the job closed, so a small job never pays for a sleeping thread.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::{hint, mem, process, ptr, thread};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::{Variant, in_standard_mode};
use crate::Context;

/// Threads that belong to someone else, for [`Context::with_executor`]. A framework whose threads
/// spin between its ops would otherwise fight ours for the processors.
pub trait Executor: Sync {
    /// Calls `work`, which never unwinds, on up to `threads` threads at once, and waits for them.
    /// If it returns false, it has done nothing and the library's own threads are used.
    fn run(&self, threads: usize, work: &(dyn Fn() + Sync)) -> bool;
}

impl Context {
    /// Cuts `0..count` into ranges of at least `grain`, and has each thread fold some of them, in
    /// ascending order, into a state of its own. The states are merged in any order.
    pub(crate) fn fold_ranges<S: Send>(
        &self,
        count: usize,
        grain: usize,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, Range<usize>) + Sync,
        merge: impl Fn(S, S) -> S,
    ) -> S {
        let grain = grain.max(1);
        let threads = self.threads().min(count / grain);
        if threads <= 1 {
            let mut state = start();
            step(&mut state, 0..count);
            return state;
        }
        self.note(Variant::Threads);
        let (next, states) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(threads)));
        // Ranges shrink as the end nears: long ones keep prefetching useful, short ones balance.
        let end = |at: usize| count.min(at + ((count - at) / (4 * threads)).max(grain));
        share(self.executor(), threads - 1, &|| {
            let mut state = None;
            while let Ok(at) =
                next.fetch_update(Relaxed, Relaxed, |at| (at < count).then(|| end(at)))
            {
                step(state.get_or_insert_with(&start), at..end(at));
            }
            states.lock().unwrap_or_else(PoisonError::into_inner).extend(state);
        });
        let states = states.into_inner().unwrap_or_else(PoisonError::into_inner);
        states.into_iter().reduce(merge).unwrap_or_else(start)
    }

    /// Calls `work` on ranges of at least `grain` that together make up `0..count`.
    pub(crate) fn for_ranges(
        &self,
        count: usize,
        grain: usize,
        work: impl Fn(Range<usize>) + Sync,
    ) {
        self.fold_ranges(count, grain, || (), |(), range| work(range), |(), ()| ());
    }

    /// Calls `work` on each of `parts`, which are worth a thread each.
    pub(crate) fn for_parts<T: Send>(
        &self,
        parts: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) + Sync,
    ) {
        let (count, parts) = (parts.len(), Mutex::new(parts));
        let next = || parts.lock().unwrap_or_else(PoisonError::into_inner).next();
        self.for_ranges(count, 1, |range| range.filter_map(|_| next()).for_each(&work));
    }
}

/// `values` as cells that several threads may write.
pub(crate) fn shared(values: &mut [usize]) -> &[AtomicUsize] {
    const { assert!(align_of::<usize>() == align_of::<AtomicUsize>()) };
    // SAFETY: the types have one layout, and the exclusive borrow lasts as long as the result.
    unsafe { std::slice::from_raw_parts(values.as_mut_ptr().cast(), values.len()) }
}

/// Work that helpers may join until it is closed.
struct Job {
    /// Valid while the job is open or `state` counts a helper.
    work: *const (dyn Fn() + Sync),
    /// The number of helpers at work, plus [`Self::CLOSED`].
    state: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `work` points to a `Sync` closure, and the other fields are `Send` and `Sync`.
unsafe impl Send for Job {}
// SAFETY: as for `Send`.
unsafe impl Sync for Job {}

impl Job {
    const CLOSED: usize = 1 << (usize::BITS - 1);

    fn help(&self) {
        if self
            .state
            .fetch_update(Acquire, Relaxed, |n| (n < Self::CLOSED).then_some(n + 1))
            .is_ok()
        {
            // SAFETY: `share` does not return while `state` counts this helper.
            let work = unsafe { &*self.work };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| in_standard_mode(work))) {
                *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
            self.state.fetch_sub(1, Release);
        }
    }

    fn close(&self) {
        self.state.fetch_or(Self::CLOSED, AcqRel);
        let mut spins = 0;
        while self.state.load(Acquire) != Self::CLOSED {
            spins += 1;
            if spins < 1000 { hint::spin_loop() } else { thread::yield_now() }
        }
    }
}

/// Calls `work` on this thread, and on up to `helpers` others if they are free in time.
fn share(executor: Option<&dyn Executor>, helpers: usize, work: &(dyn Fn() + Sync)) {
    // SAFETY: only the lifetime changes, and `close` below outlasts every use of the pointer.
    let erased = unsafe { mem::transmute::<&(dyn Fn() + Sync), *const (dyn Fn() + Sync)>(work) };
    let job = Arc::new(Job { work: erased, state: AtomicUsize::new(0), panic: Mutex::new(None) });
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let borrowed = executor.is_some_and(|executor| executor.run(helpers + 1, &|| job.help()));
        if !borrowed && let Some(pool) = pool(helpers) {
            for _ in 0..helpers {
                let job = Arc::clone(&job);
                pool.spawn(move || job.help());
            }
        }
        work();
    }));
    job.close();
    let helper_panic = job.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(panic) = outcome.err().or(helper_panic) {
        resume_unwind(panic);
    }
}

/// A pool of at least `threads`, or `None` if the system will not start them.
///
/// Threads do not survive `fork`, so a pool belongs to one process id, and it is found without a
/// lock that a vanished thread could hold.
fn pool(threads: usize) -> Option<&'static ThreadPool> {
    struct Owned {
        process: u32,
        pool: ThreadPool,
    }
    static LATEST: AtomicPtr<Owned> = AtomicPtr::new(ptr::null_mut());

    let (latest, process) = (LATEST.load(Acquire), process::id());
    // SAFETY: the pointer is null or was leaked below, and is never freed once published.
    let ours = unsafe { latest.as_ref() }.filter(|owned| owned.process == process);
    let had = ours.map_or(0, |owned| owned.pool.current_num_threads());
    if had >= threads {
        return ours.map(|owned| &owned.pool);
    }
    // A pool that is outgrown stays behind, asleep. Doubling keeps those few.
    let builder = ThreadPoolBuilder::new().num_threads(threads.max(2 * had));
    let built = builder.thread_name(|index| format!("samebits-{index}")).build().ok()?;
    let new = Box::into_raw(Box::new(Owned { process, pool: built }));
    if LATEST.compare_exchange(latest, new, AcqRel, Acquire).is_err() {
        // SAFETY: another thread's pool was published instead, so nothing else has seen `new`.
        drop(unsafe { Box::from_raw(new) });
    }
    pool(threads)
}
