//! Grouping terms by id: a stable radix sort, whose time does not depend on how skewed the ids are.
//!
//! An *entry* is a term's number with its key above it. Each pass sorts by one digit of the key, in
//! three launches. Every block counts the digits in its stretch of entries, the counts are scanned,
//! and every block then scatters its stretch.

use core::array::from_fn;
use core::sync::atomic::Ordering::Relaxed;

use crate::share::Share;
use crate::{Buffer, Line, Thread};

/// The threads in a block, and the most values of a digit.
pub const THREADS: u32 = 256;
/// The entries that each thread ranks between barriers.
const DEPTH: usize = 8;
/// The entries that a block ranks between barriers. A stretch is a multiple of it.
pub const TILE: u64 = THREADS as u64 * DEPTH as u64;
/// For each digit: where it goes next, and a count in each of up to eight warps.
pub const SHARED: u32 = THREADS * (8 + 8 * 4);

/// The terms, in some order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entries {
    /// If absent, the terms are in their own order.
    pub stored: Buffer<u64>,
    /// Each term's key. A term is dropped, by getting the key `bound`, unless that is below `bound`
    /// and its element of `filter` is below `filter_bound`.
    pub keys: Line,
    pub bound: u64,
    /// Absent if it drops nothing.
    pub filter: Line,
    pub filter_bound: u64,
    pub terms: u64,
    /// The bits of an entry that hold the term.
    pub term_bits: u32,
}

impl Entries {
    fn get(&self, position: u64) -> u64 {
        if self.stored.is_present() {
            return self.stored.get(position);
        }
        let is_kept = (self.filter.get_or::<i64>(position, 0) as u64) < self.filter_bound;
        let key = (self.keys.get::<i64>(position) as u64).min(self.bound);
        (if is_kept { key } else { self.bound }) << self.term_bits | position
    }

    fn key(&self, position: u64) -> u64 {
        self.get(position) >> self.term_bits
    }

    /// The first position whose key is at least `key`, once they are sorted.
    fn lower_bound(&self, key: u64) -> u64 {
        let (mut low, mut high) = (0, self.terms);
        while low < high {
            let middle = low + (high - low) / 2;
            (low, high) = if self.key(middle) < key { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}

/// One pass of the sort.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pass {
    pub from: Entries,
    pub to: Buffer<u64>,
    /// For each of [`THREADS`] digits: one number for each stretch, and then their total.
    pub counts: Buffer<u64>,
    pub stretch: u64,
    pub stretches: u64,
    /// Where the digit lies in an entry, and its width.
    pub shift: u32,
    pub bits: u32,
}

impl Pass {
    fn digit(&self, entry: u64) -> u32 {
        (entry >> self.shift) as u32 & ((1 << self.bits) - 1)
    }

    fn count_index(&self, digit: u32, stretch: u64) -> u64 {
        u64::from(digit) * (self.stretches + 1) + stretch
    }

    fn stretch_of(&self, thread: Thread) -> (u64, u64) {
        let start = u64::from(thread.block) * self.stretch;
        (start, self.from.terms.min(start + self.stretch))
    }
}

/// One block for each stretch.
pub(super) fn count(pass: &Pass, thread: Thread) {
    let (counts, (start, end)) = (thread.shared::<u32>(0), pass.stretch_of(thread));
    counts.set(thread.index, 0);
    thread.barrier();
    let fetch = |at| pass.from.get(start + at);
    Share::of_block(thread).pipeline(end - start, 4, fetch, |_, entry| {
        counts.fetch_add(pass.digit(entry), 1);
    });
    thread.barrier();
    let index = pass.count_index(thread.index, thread.block.into());
    pass.counts.set(index, counts.get(thread.index).into());
}

/// The sum of the values of the threads before this one, and of all in the block.
fn scan_block(thread: Thread, value: u64) -> (u64, u64) {
    let (mut through, mut distance) = (value, 1);
    while distance < thread.warp() {
        let before = thread.shuffle(through, thread.lane().saturating_sub(distance));
        through += if thread.lane() >= distance { before } else { 0 };
        distance *= 2;
    }
    let (of_warps, own_warp) = (thread.shared::<u64>(0), thread.index / thread.warp());
    if thread.lane() == thread.warp() - 1 {
        of_warps.set(own_warp, through);
    }
    thread.barrier();
    let (mut before, mut total) = (through - value, 0);
    for warp in 0..THREADS / thread.warp() {
        let sum = of_warps.get(warp);
        (before, total) = (before + if warp < own_warp { sum } else { 0 }, total + sum);
    }
    thread.barrier();
    (before, total)
}

/// One block for each digit turns each of its counts into the sum of those before it.
pub(super) fn scan(pass: &Pass, thread: Thread) {
    let (mut first, mut carried) = (0, 0);
    while first <= pass.stretches {
        let stretch = first + u64::from(thread.index);
        let index = pass.count_index(thread.block, stretch);
        let count = if stretch < pass.stretches { pass.counts.get(index) } else { 0 };
        let (before, total) = scan_block(thread, count);
        if stretch <= pass.stretches {
            pass.counts.set(index, carried + before);
        }
        (first, carried) = (first + u64::from(THREADS), carried + total);
    }
}

/// One block for each stretch. Thread `d` keeps the books of digit `d`.
pub(super) fn scatter(pass: &Pass, thread: Thread) {
    let (targets, counts) = (thread.shared::<u64>(0), thread.shared::<u32>(8 * THREADS));
    let (warps, own_warp) = (THREADS / thread.warp(), thread.index / thread.warp());
    let count = |stretch| match thread.index < 1 << pass.bits {
        true => pass.counts.get(pass.count_index(thread.index, stretch)),
        false => 0,
    };
    let mut target = scan_block(thread, count(pass.stretches)).0 + count(thread.block.into());
    let (mut tile, end) = pass.stretch_of(thread);
    while tile < end {
        for warp in 0..warps {
            counts.set(warp * THREADS + thread.index, 0);
        }
        thread.barrier();

        // Each warp takes a run of the tile, and ranks its entries among those of the same digit.
        let first = tile + u64::from(own_warp * thread.warp() * DEPTH as u32 + thread.lane());
        let position = |slot: usize| first + slot as u64 * u64::from(thread.warp());
        let entries: [_; DEPTH] =
            from_fn(|slot| if position(slot) < end { pass.from.get(position(slot)) } else { 0 });
        let ranks: [_; DEPTH] = from_fn(|slot| {
            let (digit, exists) = (pass.digit(entries[slot]), position(slot) < end);
            let mut peers = thread.ballot(exists);
            if peers == 0 {
                return 0;
            }
            for bit in 0..pass.bits {
                let is_set = digit >> bit & 1 == 1;
                peers &= thread.ballot(is_set) ^ if is_set { 0 } else { u64::MAX };
            }
            let leader = if exists { peers.trailing_zeros() } else { thread.lane() };
            let earlier = match exists && leader == thread.lane() {
                true => counts.fetch_add(own_warp * THREADS + digit, peers.count_ones()),
                false => 0,
            };
            thread.shuffle(earlier, leader) + (peers & ((1 << thread.lane()) - 1)).count_ones()
        });
        thread.barrier();

        targets.set(thread.index, target);
        let mut before = 0;
        for warp in 0..warps {
            let count = counts.get(warp * THREADS + thread.index);
            counts.set(warp * THREADS + thread.index, before);
            before += count;
        }
        target += u64::from(before);
        thread.barrier();

        for slot in 0..DEPTH {
            if position(slot) < end {
                let digit = pass.digit(entries[slot]);
                let rank = counts.get(own_warp * THREADS + digit) + ranks[slot];
                pass.to.set(targets.get(digit) + u64::from(rank), entries[slot]);
            }
        }
        thread.barrier();
        tile += TILE;
    }
}

/// Finds where each segment starts among sorted entries, and lists the long ones.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Starts {
    pub entries: Entries,
    /// One for each segment, and one for the end of the last.
    pub starts: Buffer<u64>,
    /// A segment goes on the last list whose limit it is longer than, in no fixed order.
    pub limits: [u64; 2],
    pub lists: [Buffer<u64>; 2],
    /// Zeros that become the length of each list, and of the longest segment on one.
    pub record: Buffer<u64>,
}

pub(super) fn find_starts(job: &Starts, thread: Thread) {
    let entries = &job.entries;
    Share::of_grid(thread).each(entries.bound + 1, |segment| {
        let start = entries.lower_bound(segment);
        job.starts.set(segment, start);
        let beyond = start + job.limits[0];
        if segment < entries.bound && beyond < entries.terms && entries.key(beyond) == segment {
            let length = entries.lower_bound(segment + 1) - start;
            let is_giant = length > job.limits[1];
            let list = if is_giant { job.lists[1] } else { job.lists[0] };
            list.set(job.record.atomic(is_giant.into()).fetch_add(1, Relaxed), segment);
            job.record.atomic(2).fetch_max(length, Relaxed);
        }
    });
}
