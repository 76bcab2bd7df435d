//! Rows of work, each done by a team of threads.
//!
//! A team is a power of two of threads, from one to a whole block. Its members meet through warp
//! shuffles, and through shared memory if they lie in several warps.
//!
//! When rows are few and long, each is also *split* among several blocks. Blocks cannot wait for each
//! other, so the kernel is then launched once for each of its reductions and once more. Pass `n`
//! recalls the first `n` reductions from the partial results that earlier passes stored, does its part
//! of the next, stores that, and stops. A kernel is written once, as if a team had the whole row.

use crate::share::Share;
use crate::{Buffer, Plain, Thread};

/// The most that a kernel reduces, which sizes the passes and the memory of a split launch.
#[derive(Clone, Copy)]
pub struct Steps {
    /// The reductions.
    pub count: u32,
    /// The 64-bit words in one partial result of each.
    pub words: u32,
}

impl Steps {
    pub(crate) const NONE: Self = Self { count: 0, words: 0 };

    /// One reduction of a `T`.
    pub(crate) const fn of<T>() -> Self {
        Self { count: 1, words: size_of::<T>().div_ceil(8) as u32 }
    }

    pub(crate) const fn then(self, next: Self) -> Self {
        Self { count: self.count + next.count, words: self.words + next.words }
    }
}

/// How the threads of a launch are dealt to rows.
///
/// From the lowest, the bits of a thread's index choose among adjacent rows, among the members of a
/// team, and among further rows.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Teams {
    /// How many rows there are: at least one.
    pub rows: u64,
    /// How many bits choose among adjacent rows.
    pub adjacent_bits: u32,
    /// How many bits choose among members.
    pub member_bits: u32,
    /// The base-2 logarithm of the blocks that share a row.
    pub part_bits: u32,
    /// Which launch this is of a split row.
    pub pass: u32,
    /// [`Steps::words`].
    pub words: u32,
    /// So many words for each part of each split row.
    pub partials: Buffer<u64>,
}

impl Teams {
    /// The shared memory that each thread needs to meet others.
    pub const SHARED_PER_THREAD: u32 = 40;

    /// Has this thread's team do its rows. `work` returns `None` if a reduction did.
    pub(crate) fn for_each(&self, thread: Thread, work: impl Fn(&mut Team) -> Option<()>) {
        let (low, members) = (self.adjacent_bits, self.member_bits);
        let member = thread.index >> low & ((1 << members) - 1);
        let slot = thread.index & ((1 << low) - 1) | thread.index >> (low + members) << low;
        let per_block = u64::from(thread.grid.threads >> members);
        let part = thread.block & ((1 << self.part_bits) - 1);
        // Every thread of a block goes round equally often, so that none misses a barrier.
        let mut first = u64::from(thread.block >> self.part_bits) * per_block;
        while first < self.rows {
            let row = first + u64::from(slot);
            let (is_active, row) = (row < self.rows, row.min(self.rows - 1));
            work(&mut Team {
                thread,
                teams: *self,
                row,
                is_active,
                member,
                part,
                step: 0,
                word: 0,
            });
            first += u64::from(thread.grid.blocks >> self.part_bits) * per_block;
        }
    }
}

/// One thread's view of its team, at one row.
pub(crate) struct Team {
    thread: Thread,
    teams: Teams,
    /// A row that exists, even if the team has none to do.
    pub row: u64,
    is_active: bool,
    member: u32,
    part: u32,
    /// The reductions so far.
    step: u32,
    /// The words of partial results so far.
    word: u32,
}

impl Team {
    /// Leaves the row undone. The team still has to attend every reduction.
    pub fn retire(&mut self) {
        self.is_active = false;
    }

    /// Whether the team is one thread, which is then free to leave reductions out.
    pub fn is_alone(&self) -> bool {
        self.teams.member_bits == 0
    }

    fn is_split(&self) -> bool {
        self.teams.part_bits > 0
    }

    /// Whether what comes before the next reduction is to be done in this launch.
    fn is_live(&self) -> bool {
        self.is_active && (!self.is_split() || self.step == self.teams.pass)
    }

    /// Whether this is the one thread that writes what there is one of per row.
    pub fn is_leader(&self) -> bool {
        self.is_live() && self.member == 0 && self.part == 0
    }

    /// This thread's share of the row, up to the next reduction.
    pub fn share(&self) -> Share {
        let rank = self.part << self.teams.member_bits | self.member;
        Share::new(
            self.is_live().then_some(rank),
            1 << (self.teams.member_bits + self.teams.part_bits),
        )
    }

    /// The merge of every member's `value`. `None` ends the pass of a split row.
    #[track_caller]
    pub fn reduce<T: Plain>(&mut self, value: T, merge: impl Fn(T, T) -> T) -> Option<T> {
        let total = self.combine(value, merge);
        self.settle().map(|()| total)
    }

    /// One of the values of a reduction, which [`Self::settle`] ends. A thread that had no share
    /// must pass what `merge` ignores.
    #[track_caller]
    pub fn combine<T: Plain>(&mut self, mut value: T, merge: impl Fn(T, T) -> T) -> T {
        let Teams { adjacent_bits, member_bits, part_bits, words, partials, pass, .. } = self.teams;
        let (first, size) =
            (self.row * u64::from(words) + u64::from(self.word), Steps::of::<T>().words);
        let start = |part: u32| 8 * ((first << part_bits) + u64::from(part * size));
        if self.is_active && self.is_split() && self.step < pass {
            let mut part = self.member;
            while part < 1 << part_bits {
                value = merge(value, partials.read(start(part)));
                part += 1 << member_bits;
            }
        }
        value = butterfly(self.thread, adjacent_bits..adjacent_bits + member_bits, value, merge);
        if self.is_split() && self.is_live() && self.member == 0 {
            partials.write(start(self.part), value);
        }
        self.word += size;
        debug_assert!(self.word <= words);
        value
    }

    /// Ends a reduction. `None` ends the pass of a split row.
    pub fn settle(&mut self) -> Option<()> {
        self.step += 1;
        (!self.is_split() || self.step <= self.teams.pass).then_some(())
    }

    /// The bitwise or of the `flags` of all threads that must attend reductions together.
    pub fn agree(&self, mut flags: u32) -> u32 {
        if self.is_alone() {
            return flags;
        }
        let (thread, warp_bits) = (self.thread, self.thread.warp().trailing_zeros());
        if thread.ballot(flags != 0) != 0 {
            flags = butterfly(thread, 0..warp_bits, flags, |a, b| a | b);
        }
        if self.teams.adjacent_bits + self.teams.member_bits > warp_bits {
            let block_bits = thread.grid.threads.trailing_zeros();
            flags = butterfly(thread, warp_bits..block_bits, flags, |a, b| a | b);
        }
        flags
    }
}

/// The merge of the values of the threads whose indices differ only in `bits`.
#[track_caller]
fn butterfly<T: Plain>(
    thread: Thread,
    bits: core::ops::Range<u32>,
    mut value: T,
    merge: impl Fn(T, T) -> T,
) -> T {
    const { assert!(size_of::<T>() <= Teams::SHARED_PER_THREAD as usize) };
    for bit in bits {
        let partner = thread.index ^ 1 << bit;
        let other = if 1 << bit < thread.warp() {
            thread.shuffle(value, partner & (thread.warp() - 1))
        } else {
            let slots = thread.shared::<T>(0);
            slots.set(thread.index, value);
            thread.barrier();
            let other = slots.get(partner);
            thread.barrier();
            other
        };
        value = merge(value, other);
    }
    value
}

/// The merge of the values of all threads of a block.
#[track_caller]
pub(crate) fn reduce_block<T: Plain>(thread: Thread, value: T, merge: impl Fn(T, T) -> T) -> T {
    butterfly(thread, 0..thread.grid.threads.trailing_zeros(), value, merge)
}
