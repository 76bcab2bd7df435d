//! The threads of one block, as coroutines that stop wherever they meet.

use std::cell::{Cell, RefCell};
use std::panic::Location;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use samebits_gpu::{Access, Grid, Simulator, Thread};

use super::races::Races;
use super::{Random, panics};

/// Only the pages that a kernel touches take up memory.
const STACK: usize = 512 << 10;

thread_local! {
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// What a thread waits for, and at which line of the kernel.
#[derive(Clone, Copy, PartialEq)]
struct Meeting {
    is_barrier: bool,
    at: &'static Location<'static>,
}

impl Meeting {
    fn unattended(self) -> String {
        let (scope, at) = (if self.is_barrier { "block" } else { "warp" }, self.at);
        format!("at {}:{}: only some threads of a {scope} came here", at.file(), at.line())
    }
}

pub(super) struct Block {
    grid: Grid,
    warp: u32,
    shared: Vec<Cell<u128>>,
    races: RefCell<Races>,
    /// What each thread offers its warp. A thread may be one exchange ahead of the others, so there
    /// are two sets, which are used in turn.
    offers: [Vec<Cell<[u32; 10]>>; 2],
    /// The latest vote of each warp, in the same two sets.
    ballots: [Vec<Cell<u64>>; 2],
}

/// The hardware, as one thread sees it.
struct Lane<'a> {
    block: &'a Block,
    index: u32,
    turn: Cell<usize>,
    yielder: &'a Yielder<(), Meeting>,
}

impl Lane<'_> {
    #[track_caller]
    fn meet(&self, is_barrier: bool) {
        self.yielder.suspend(Meeting { is_barrier, at: Location::caller() });
    }
}

impl Simulator for Lane<'_> {
    fn warp(&self) -> u32 {
        self.block.warp
    }

    fn barrier(&self) {
        self.meet(true);
    }

    fn shuffle(&self, words: &mut [u32], lane: u32) {
        assert!(lane < self.warp(), "lane {lane} is beyond the warp");
        let (offers, mut offer) =
            (&self.block.offers[self.turn.replace(1 - self.turn.get())], [0; _]);
        offer[..words.len()].copy_from_slice(words);
        offers[self.index as usize].set(offer);
        self.meet(false);
        let source = self.index & !(self.warp() - 1) | lane;
        words.copy_from_slice(&offers[source as usize].get()[..words.len()]);
    }

    fn ballot(&self, vote: bool) -> u64 {
        let ballots = &self.block.ballots[self.turn.replace(1 - self.turn.get())];
        let (votes, lane) =
            (&ballots[(self.index / self.warp()) as usize], self.index % self.warp());
        votes.set(votes.get() & !(1 << lane) | u64::from(vote) << lane);
        self.meet(false);
        votes.get()
    }

    fn shared(&self, start: u32, bytes: usize, access: Access) -> *mut u8 {
        let verdict = self.block.races.borrow_mut().note(self.index, start as usize, bytes, access);
        if let Err(complaint) = verdict {
            panic!("shared memory at byte {start} {complaint}");
        }
        self.block.shared.as_ptr().cast::<u8>().cast_mut().wrapping_add(start as usize)
    }
}

type Routine = Coroutine<(), Meeting, Result<(), String>>;

impl Block {
    pub fn new(grid: Grid, warp: u32) -> Self {
        let (threads, bytes) = (grid.threads as usize, grid.shared as usize);
        Self {
            grid,
            warp,
            shared: vec![Cell::new(0); bytes.div_ceil(16)],
            races: RefCell::new(Races::new(bytes)),
            offers: [(); 2].map(|()| vec![Cell::default(); threads]),
            ballots: [(); 2].map(|()| vec![Cell::new(0); threads / warp as usize]),
        }
    }

    /// Runs block `number` to its end, or to its first fault.
    pub fn run(
        &self,
        number: u32,
        kernel: &dyn Fn(Thread),
        random: &mut Random,
    ) -> Result<(), String> {
        self.races.borrow_mut().start_block();
        let start = |index| {
            let stack =
                STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK), Ok);
            let stack = stack.map_err(|cause| format!("for want of a stack: {cause}"))?;
            let body = move |yielder: &Yielder<(), Meeting>, ()| {
                let lane = Lane { block: self, index, turn: Cell::new(0), yielder };
                // SAFETY: a kernel cannot keep its thread, so the lane outlives all uses. Its shared
                // memory is as large as the grid asks, and coroutines run one at a time.
                let thread = unsafe {
                    let lane = std::mem::transmute::<&dyn Simulator, &'static dyn Simulator>(&lane);
                    Thread::simulated(index, number, self.grid, lane)
                };
                panics::caught(|| kernel(thread))
            };
            // SAFETY: every coroutine is ended before this function returns.
            Ok(unsafe { Routine::with_stack_unchecked(stack, body) })
        };
        let mut routines = (0..self.grid.threads).map(start).collect::<Result<Vec<_>, String>>()?;
        let outcome = self.schedule(&mut routines, random);
        for mut routine in routines {
            // SAFETY: kernels hold nothing that has to be dropped.
            unsafe { routine.force_reset() };
            STACKS.with_borrow_mut(|stacks| stacks.push(routine.into_stack()));
        }
        outcome.map_err(|fault| format!("in block {number} {fault}"))
    }

    fn schedule(&self, routines: &mut [Routine], random: &mut Random) -> Result<(), String> {
        let mut warps: Vec<_> = routines.chunks_mut(self.warp as usize).collect();
        let mut lanes = Vec::from_iter(0..self.warp as usize);
        loop {
            random.shuffle(&mut warps);
            let mut stops = warps.iter_mut().map(|warp| {
                loop {
                    random.shuffle(&mut lanes);
                    let resume = |&lane: &usize| match warp[lane].resume(()) {
                        CoroutineResult::Yield(meeting) => Ok(Some(meeting)),
                        CoroutineResult::Return(outcome) => outcome.map(|()| None),
                    };
                    match common(&mut lanes.iter().map(resume))? {
                        Some(Meeting { is_barrier: false, .. }) => {}
                        stop => break Ok(stop),
                    }
                }
            });
            if common(&mut stops)?.is_none() {
                return Ok(());
            }
            self.races.borrow_mut().pass_barrier();
        }
    }
}

/// The one place where some threads have all stopped: a meeting, or else their end.
fn common(
    stops: &mut impl Iterator<Item = Result<Option<Meeting>, String>>,
) -> Result<Option<Meeting>, String> {
    let (first, mut missed) = (stops.next().transpose()?.flatten(), None);
    for stop in stops {
        // A failed check says more than the meeting that it made a thread miss.
        let stop = stop?;
        if stop != first {
            missed = first.or(stop);
        }
    }
    missed.map_or(Ok(first), |meeting| Err(meeting.unattended()))
}
