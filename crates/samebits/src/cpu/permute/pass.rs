//! Running a shuffle over a tile.

use fearless_simd::prelude::*;

use super::ahead::Ahead;
use super::ends::{Source, Target};
use crate::Context;
use crate::cpu::simd::{Backend, dispatch};

/// The most bytes that a vector has.
pub(super) const MAX_VECTOR: usize = 64;
/// How many vectors are made together, and so share the loading of each window's picks.
const BATCH: usize = 4;

/// The bytes of a vector in the context's instruction set.
pub(super) fn width(cx: &Context) -> usize {
    fn of<S: Backend>(_: S) -> usize {
        S::u8s::LEN
    }
    dispatch!(cx, simd => of(simd))
}

/// A vector's worth of the source, and what it gives to a vector of the target.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Window {
    /// For each byte of the target, the index of a byte of the window, or 255 for none.
    pub picks: [u8; MAX_VECTOR],
    pub offset: isize,
}

/// How each vector of a pass is made.
#[derive(Clone)]
pub(super) struct Pattern {
    /// With none, a vector is loaded as it is.
    pub windows: Vec<Window>,
    /// Whether the picks keep aligned 32-bit words together.
    pub words: bool,
    /// The bytes of a vector, and how many of them count. The rest hold anything.
    pub width: usize,
    pub filled: usize,
}

/// Vectors to store, each made by one pattern from another place in the source.
pub(super) struct Pass {
    pattern: Pattern,
    /// Offsets in the source and the target, in whole batches. Those in the target ascend, so each
    /// vector overwrites what the one before stored past its own bytes.
    vectors: Vec<[isize; 2]>,
    /// The least and the greatest offset at which a load starts.
    reach: [isize; 2],
}

impl Pass {
    pub fn new(pattern: Pattern, mut vectors: Vec<[isize; 2]>) -> Self {
        assert!(vectors[0][1] >= 0 && vectors.is_sorted_by_key(|&[_, target]| target));
        vectors.resize(vectors.len().next_multiple_of(BATCH), vectors[vectors.len() - 1]);
        let widen = |[least, most]: [isize; 2], at: isize| [least.min(at), most.max(at)];
        let [least, most] = vectors.iter().map(|&[source, _]| source).fold([0, 0], widen);
        let [before, after] = pattern.windows.iter().map(|w| w.offset).fold([0, 0], widen);
        Self { pattern, vectors, reach: [least + before, most + after] }
    }

    /// This pass with each vector stored where `place` says, if it has a place for all.
    pub fn retargeted(&self, mut place: impl FnMut(isize) -> Option<isize>) -> Option<Self> {
        let (mut vectors, mut last) = (self.vectors.clone(), 0);
        for [_, target] in &mut vectors {
            last = place(*target).filter(|&at| at >= last)?;
            *target = last;
        }
        Some(Self { pattern: self.pattern.clone(), vectors, reach: self.reach })
    }

    /// The bytes of a vector, if all of them count.
    pub fn full_width(&self) -> Option<usize> {
        Some(self.pattern.width).filter(|&width| width == self.pattern.filled)
    }

    /// How often it calls [`Ahead::step`].
    pub fn steps(&self) -> usize {
        self.vectors.len() / BATCH
    }

    /// The bytes of the target within which it writes.
    pub fn extent(&self) -> usize {
        self.vectors[self.vectors.len() - 1][1] as usize + self.pattern.width
    }

    /// Makes and stores each vector.
    ///
    /// # Safety
    ///
    /// No other thread may touch the bytes of the target that the vectors cover.
    pub unsafe fn run(&self, cx: &Context, from: Source, to: Target, ahead: &mut Ahead) {
        assert!(self.pattern.width == width(cx) && self.extent() <= to.bytes());
        let [first, last] = self.reach.map(|offset| from.index(offset));
        let inside = first <= last && last.saturating_add(self.pattern.width) <= from.memory.len();
        // SAFETY: the stores are in bounds and the caller's alone. Loads go unchecked only inside.
        unsafe {
            match (inside, self.pattern.words) {
                (true, true) => {
                    dispatch!(cx, s => self.sweep::<_, false, true>(s, from, to, ahead))
                }
                (true, _) => dispatch!(cx, s => self.sweep::<_, false, false>(s, from, to, ahead)),
                (false, _) => dispatch!(cx, s => self.sweep::<_, true, false>(s, from, to, ahead)),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::run`]. The stores must be in bounds, and unless `CHECKED` the loads too.
    #[inline(always)]
    unsafe fn sweep<S: Backend, const CHECKED: bool, const WORDS: bool>(
        &self,
        simd: S,
        from: Source,
        to: Target,
        ahead: &mut Ahead,
    ) {
        // These are copies so that they stay in registers, which the stores cannot alias.
        let (windows, mut cursor) = (&self.pattern.windows[..], *ahead);
        for batch in self.vectors.as_chunks::<BATCH>().0 {
            cursor.step();
            let mut vectors = [S::u8s::splat(simd, 0); BATCH];
            if windows.is_empty() {
                for (vector, &[source, _]) in vectors.iter_mut().zip(batch) {
                    // SAFETY: the caller's promise.
                    *vector = unsafe { load::<S, CHECKED>(simd, from.memory, from.index(source)) };
                }
            }
            for window in windows {
                let picks = S::u8s::from_slice(simd, &window.picks[..S::u8s::LEN]);
                let from = Source { origin: from.index(window.offset), ..from };
                for (vector, &[source, _]) in vectors.iter_mut().zip(batch) {
                    // SAFETY: the caller's promise.
                    let bytes =
                        unsafe { load::<S, CHECKED>(simd, from.memory, from.index(source)) };
                    *vector = match WORDS {
                        true => S::pick_words(*vector, bytes, picks),
                        false => S::pick(*vector, bytes, picks),
                    };
                }
            }
            for (vector, &[_, target]) in vectors.into_iter().zip(batch) {
                // SAFETY: the caller's promise.
                let bytes = unsafe { to.lend(target, S::u8s::LEN) };
                if to.streams() { S::stream(vector, bytes) } else { vector.store_slice(bytes) }
            }
        }
        *ahead = cursor;
    }
}

/// The vector at `index`, with zeros for whatever lies outside `memory`.
///
/// # Safety
///
/// Unless `CHECKED`, nothing may lie outside.
#[inline(always)]
unsafe fn load<S: Backend, const CHECKED: bool>(simd: S, memory: &[u8], index: usize) -> S::u8s {
    let range = index..index.wrapping_add(S::u8s::LEN);
    // SAFETY: the caller's promise.
    match if CHECKED { memory.get(range) } else { Some(unsafe { memory.get_unchecked(range) }) } {
        Some(bytes) => S::u8s::from_slice(simd, bytes),
        None => S::u8s::from_slice(simd, &at_edge(memory, index)[..S::u8s::LEN]),
    }
}

/// A window that crosses the end of `memory`, or with padding along a reversed axis its start.
#[cold]
fn at_edge(memory: &[u8], index: usize) -> [u8; MAX_VECTOR] {
    let before = if index as isize >= 0 { 0 } else { index.wrapping_neg().min(MAX_VECTOR) };
    let inside = memory.get(index.wrapping_add(before)..).unwrap_or_default();
    let (mut window, count) = ([0; MAX_VECTOR], inside.len().min(MAX_VECTOR - before));
    window[before..][..count].copy_from_slice(&inside[..count]);
    window
}
