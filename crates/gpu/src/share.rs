//! One thread's share of a loop.

use core::array::from_fn;

use crate::line::{Element, Fetched, Quad};
use crate::{Line, Thread};

/// Items `rank`, `rank + workers` and so on of some work, so that neighbouring threads take
/// neighbouring items.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    rank: u64,
    workers: u64,
    /// Whether the loop is rarely run, and is to be small and not fast.
    pub is_rare: bool,
}

impl Share {
    /// A rank beyond any work that fits in memory.
    const IDLE: u64 = 1 << 60;

    /// The share of the worker of this rank, or of one that is idle.
    pub fn new(rank: Option<u32>, workers: u32) -> Self {
        Self { rank: rank.map_or(Self::IDLE, u64::from), workers: workers.into(), is_rare: false }
    }

    /// A thread's share among the threads of its block.
    pub fn of_block(thread: Thread) -> Self {
        Self::new(Some(thread.index), thread.grid.threads)
    }

    /// A thread's share among all threads of the launch.
    pub fn of_grid(thread: Thread) -> Self {
        Self { rank: thread.rank(), workers: thread.workers(), is_rare: false }
    }

    /// The same share, of a loop that is [rare](Self::is_rare).
    pub fn rare(self) -> Self {
        Self { is_rare: true, ..self }
    }

    /// Shares of an outer and an inner loop, with up to `2^inner_bits` workers on the inner one.
    pub fn nested(self, inner_bits: u32) -> (Self, Self) {
        let bits = inner_bits.min(self.workers.trailing_zeros());
        let rank = if self.rank == Self::IDLE { Self::IDLE } else { self.rank >> bits };
        let inner = Self { rank: self.rank & ((1 << bits) - 1), workers: 1 << bits, ..self };
        (Self { rank, workers: self.workers >> bits, ..self }, inner)
    }

    pub fn each(self, count: u64, mut visit: impl FnMut(u64)) {
        let mut item = self.rank;
        while item < count {
            visit(item);
            item += self.workers;
        }
    }

    /// Calls `fetch` for `depth` items, up to 4, before it calls `visit` with what that gave.
    pub fn pipeline<T: Copy + Default>(
        self,
        count: u64,
        depth: usize,
        fetch: impl Fn(u64) -> T,
        visit: impl FnMut(u64, T),
    ) {
        self.gather(count, depth, |item| item, fetch, visit);
    }

    /// [`Self::pipeline`], where what to fetch for an item has to be loaded too.
    pub fn gather<T: Copy + Default>(
        self,
        count: u64,
        depth: usize,
        locate: impl Fn(u64) -> u64,
        fetch: impl Fn(u64) -> T,
        mut visit: impl FnMut(u64, T),
    ) {
        let mut first = self.rank;
        while first < count {
            // Slots without an item hold zeros. Left undefined, they would be given the loads before
            // them, and so wait for those.
            let item = |slot: usize| first + slot as u64 * self.workers;
            let exists: [_; 4] = from_fn(|slot| slot == 0 || slot < depth && item(slot) < count);
            let places: [_; 4] = from_fn(|slot| if exists[slot] { locate(item(slot)) } else { 0 });
            let fetched: [_; 4] =
                from_fn(|slot| if exists[slot] { fetch(places[slot]) } else { T::default() });
            for slot in 0..4 {
                if exists[slot] {
                    visit(places[slot], fetched[slot]);
                }
            }
            first += depth as u64 * self.workers;
        }
    }

    /// Visits lines of `length` a quad at a time. Any line but the first may be absent, and holds
    /// zeros.
    pub fn sweep<E: Element, const L: usize>(
        self,
        lines: [Line; L],
        length: u64,
        visit: impl FnMut(Quad, [[E; 4]; L]),
    ) {
        self.sweep_into(lines, [], length, visit);
    }

    /// [`Self::sweep`], for a `visit` that stores its quad in some of `outs`.
    pub fn sweep_into<E: Element, const L: usize, const M: usize>(
        self,
        lines: [Line; L],
        outs: [Line; M],
        length: u64,
        mut visit: impl FnMut(Quad, [[E; 4]; L]),
    ) {
        let is_present = |line: usize| line == 0 || lines[line].is_present();
        // Quads are aligned in the first line. The elements before the first of them come last.
        let head = lines[0].head::<E>();
        let (body, first) =
            (length.saturating_sub(head as u64), |item: u64| head + 4 * item as i64);
        let is_aligned = |all, line: Line| all & (!line.is_present() | line.has_piece::<E>(head));
        let is_alike =
            |all, line: Line| all & (!line.is_present() | (line.shift() == lines[0].shift()));
        let is_fast = !self.is_rare
            & lines.into_iter().fold(true, is_alike)
            & lines.into_iter().fold(true, is_aligned)
            & outs.into_iter().fold(true, is_aligned);

        // The main loop has no edges to check, and keeps about 64 bytes under way.
        let (depth, mut item) = ((16 / (L * size_of::<E>())).max(1), self.rank);
        E::sized(lines, |lines| {
            while is_fast && item + (depth as u64 - 1) * self.workers < body / 4 {
                let first = |slot: usize| first(item + slot as u64 * self.workers);
                let fetch = |line: usize, slot| match slot < depth {
                    true => lines[line].fetch::<E>(first(slot)),
                    false => Fetched::default(),
                };
                let fetched: [[_; 4]; L] = from_fn(|line| match is_present(line) {
                    true => from_fn(|slot| fetch(line, slot)),
                    false => Default::default(),
                });
                for slot in 0..depth {
                    let values = from_fn(|line| lines[line].unpack(fetched[line][slot]));
                    visit(Quad::piece(first(slot)), values);
                }
                item += depth as u64 * self.workers;
            }
        });
        let quads = body.div_ceil(4);
        Self { rank: item, ..self }.each(quads + u64::from(head > 0), |item| {
            let quad = Quad::new(if item < quads { first(item) } else { head - 4 }, length);
            let load = |line| match is_present(line) {
                true => lines[line].load(quad),
                false => lines[line].unpack(Fetched::default()),
            };
            visit(quad, from_fn(load));
        });
    }
}
