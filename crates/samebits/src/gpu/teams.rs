//! Sizing launches: how many threads share a row, and how many blocks there are.

use std::fmt;

use samebits_gpu::kernels::Kernel;
use samebits_gpu::{Grid, Teams};

use super::{Gpu, Operand, Walk, note};
use crate::Result;

/// A way to size launches, which changes their speed and never their bits. The autotuner picks one
/// unless [`Context::with_launch`](crate::Context::with_launch) does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    threads: u32,
    /// The elements of a row that a thread should have before another joins its team.
    depth: u64,
    /// The most blocks for each multiprocessor. Few keep long rows in the cache between reads.
    blocks: u64,
}

impl Launch {
    /// Every variant. The first is used where nothing has been measured.
    pub const ALL: [Self; 6] = [
        Self { threads: 256, depth: 32, blocks: 64 },
        Self { threads: 512, depth: 32, blocks: 1 },
        Self { threads: 512, depth: 64, blocks: 2 },
        Self { threads: 128, depth: 128, blocks: 128 },
        Self { threads: 256, depth: 8, blocks: 8 },
        Self { threads: 64, depth: 16, blocks: 256 },
    ];
}

/// As `THREADS/DEPTH/BLOCKS`.
impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}/{}", self.threads, self.depth, self.blocks))
    }
}

/// Independent rows of work.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub count: u64,
    /// The elements in a typical one. A row of one is done by a single thread.
    pub length: u64,
    /// How many lie side by side in memory, so that neighbouring threads should take neighbouring rows.
    pub adjacent: u64,
}

impl Rows {
    /// So many rows, each of which one thread does.
    pub fn single(count: u64) -> Self {
        Self { count, length: 1, adjacent: 1 }
    }

    /// The lines of `main` along `axis`, which start where `walk` goes.
    pub fn along<const N: usize>(walk: &Walk<N>, main: &Operand, axis: usize) -> Self {
        let adjacent = walk.closer_than(main.geometry.strides[axis] as i64);
        Self { count: walk.count(), length: main.shape()[axis] as u64, adjacent }
    }
}

fn bits_to_count(count: u64) -> u32 {
    count.next_power_of_two().ilog2()
}

impl Gpu {
    /// The threads that keep the device busy.
    fn capacity(&self) -> u64 {
        self.processors() * (self.launch.blocks * u64::from(self.launch.threads)).min(1024)
    }

    /// A grid whose threads share so many items.
    pub fn grid(&self, items: u64) -> Grid {
        let threads = self.launch.threads;
        let blocks = items.min(4 * self.capacity()).div_ceil(threads.into()).max(1) as u32;
        Grid { blocks, threads, shared: threads * Teams::SHARED_PER_THREAD }
    }

    /// Queues a kernel that deals `rows` to teams, in several passes if they are few and long.
    pub fn launch_teams<P: Copy>(
        &self,
        kernel: &Kernel<P>,
        Rows { count: rows, length, adjacent }: Rows,
        parameters: impl Fn(Teams) -> P,
    ) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        let Launch { threads, depth, blocks } = self.launch;
        let adjacent_bits = bits_to_count(adjacent).min(5);
        // A device that is short of rows gives each thread less, down to two quads.
        let to_fill = (self.capacity() / rows).min(length / 8);
        let member_bits =
            bits_to_count(length.div_ceil(depth).max(to_fill)).min(threads.ilog2() - adjacent_bits);
        let groups = rows.div_ceil((threads >> member_bits).into());

        // Each pass costs a launch, in which every block merges all the parts.
        let to_fill = self.capacity() / (groups * u64::from(threads));
        let parts = to_fill.min(length / (32 << member_bits)).min(4 << member_bits);
        let part_bits = if parts >= 4 && kernel.steps.count > 0 { bits_to_count(parts) } else { 0 };
        let words = kernel.steps.words;
        let (passes, partials) = match part_bits {
            0 => (1, Default::default()),
            _ => (kernel.steps.count + 1, self.words((rows * u64::from(words)) << part_bits)?),
        };
        note(match (part_bits, member_bits, adjacent_bits) {
            (1.., _, 0) => "split along",
            (1.., _, 1..) => "split across",
            (0, 0, _) => "single threads",
            (0, ..6, 0) => "teams in a warp",
            (0, 6.., 0) => "teams of warps",
            (0, 1.., 1..) => "teams across",
        });

        let blocks = (groups.min(self.processors() * blocks) << part_bits) as u32;
        let shared =
            if adjacent_bits + member_bits > 5 { threads * Teams::SHARED_PER_THREAD } else { 0 };
        (0..passes).try_for_each(|pass| {
            let teams =
                Teams { rows, adjacent_bits, member_bits, part_bits, pass, words, partials };
            self.launch(kernel, Grid { blocks, threads, shared }, parameters(teams))
        })
    }
}
