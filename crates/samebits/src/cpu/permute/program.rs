//! All that is done to one tile.

use super::ahead::{self, Ahead};
use super::axes::{Axis, volume};
use super::ends::{Source, Target};
use super::pass::Pass;
use super::runs::Runs;
use super::{Thresholds, route};
use crate::Context;
use crate::cpu::{Scratch, Variant};

/// How a tile gets from the source to the target.
pub(super) struct Program {
    /// Passes that write to scratch, each reading what the one before wrote.
    staged: Vec<Pass>,
    last: Last,
    /// What to prefetch of a later tile, and in how many steps.
    lines: Vec<isize>,
    steps: usize,
}

/// What writes the target.
enum Last {
    Pass(Pass),
    Runs(Runs),
}

impl Program {
    /// The program for `count` tiles. If `aligned`, each starts a cache line of the target.
    pub fn new(
        cx: &Context,
        tile: &[Axis],
        count: usize,
        thresholds: Thresholds,
        stream: bool,
        aligned: bool,
    ) -> Self {
        let (mut staged, runs) = match Runs::from_source(tile) {
            Some(runs) => (Vec::new(), runs),
            None => (route::passes(cx, tile, thresholds.search / count), Runs::from_packed(tile)),
        };
        cx.note(match staged.len() {
            0 => Variant::PermuteRuns,
            1 => Variant::PermuteOnePass,
            _ => Variant::PermuteSeveralPasses,
        });
        let direct = staged.last().filter(|_| aligned || !stream);
        let (steps, last) = match direct.and_then(|pass| runs.merged_into(pass, stream)) {
            Some(pass) => {
                cx.note(Variant::PermuteDirect);
                staged.pop();
                (pass.steps(), Last::Pass(pass))
            }
            None => (runs.steps(stream), Last::Runs(runs)),
        };
        let far = count * volume(tile) >= thresholds.prefetch;
        Self {
            lines: if far { ahead::lines(tile) } else { Vec::new() },
            steps: steps + staged.iter().map(Pass::steps).sum::<usize>(),
            staged,
            last,
        }
    }

    /// What a thread needs for [`Self::run`].
    pub fn scratch(&self) -> [Scratch<u8>; 2] {
        let bytes = self.staged.iter().map(Pass::extent).max().unwrap_or(0);
        [Scratch::new(bytes), Scratch::new(bytes)]
    }

    /// Copies one tile, and meanwhile prefetches the one at `later`.
    ///
    /// # Safety
    ///
    /// No other thread may touch the tile's bytes of the target.
    pub unsafe fn run(
        &self,
        cx: &Context,
        source: Source,
        target: Target,
        later: Source,
        [done, spare]: &mut [Scratch<u8>; 2],
    ) {
        let (mut from, ahead) = (source, &mut Ahead::new(later, &self.lines, self.steps));
        if let Last::Runs(runs) = &self.last {
            runs.prefetch_ends(target);
        }
        for pass in &self.staged {
            // SAFETY: the scratch is this thread's alone.
            unsafe { pass.run(cx, from, Target::new(spare, false), ahead) };
            std::mem::swap(done, spare);
            from = Source { memory: done, origin: 0 };
        }
        // SAFETY: both write only the tile's bytes, which the caller has to itself.
        unsafe {
            match &self.last {
                Last::Pass(pass) => pass.run(cx, from, target, ahead),
                Last::Runs(runs) => runs.copy(cx, from, target, ahead),
            }
        }
    }
}
