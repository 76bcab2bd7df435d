//! Grouping terms by key on a GPU, and launching a kernel over the groups.

use samebits_gpu::kernels::group::{Entries, Pass, SHARED, Starts, THREADS, TILE};
use samebits_gpu::kernels::segment::{Op, Segments, Terms};
use samebits_gpu::kernels::{COUNT_DIGITS, FIND_STARTS, Kernel, SCAN_DIGITS, SCATTER_DIGITS};
use samebits_gpu::{Buffer, Divisor, Grid, Line, Table};

use crate::Result;
use crate::error::ensure;
use crate::gpu::{Gpu, Rows, note};

/// What terms are grouped by.
pub(super) struct Keys {
    pub values: Line,
    pub terms: u64,
    /// The number of groups. A term with any other key is dropped.
    pub bound: u64,
    /// Whether all are in range and none is less than the one before.
    pub are_sorted: bool,
    /// Further keys with their bound, which only drop terms.
    pub filter: Option<(Line, u64)>,
}

/// Segments of like lengths, which one launch does.
#[derive(Clone, Copy)]
struct Tier {
    /// Absent for all that are no longer than `limit`.
    list: Buffer<u64>,
    count: u64,
    typical: u64,
    limit: u64,
}

pub(super) struct Groups {
    entries: Entries,
    starts: Buffer<u64>,
    tiers: [Tier; 3],
}

fn bits_to_hold(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}

impl Groups {
    pub fn new(gpu: &Gpu, Keys { values, terms, bound, are_sorted, filter }: Keys) -> Result<Self> {
        let (term_bits, key_bits) = (bits_to_hold(terms), bits_to_hold(bound));
        ensure!(
            term_bits + key_bits <= u64::BITS,
            Value,
            "there are {terms} ids and {bound} segments or rows; expected a product below 2^62 on a GPU"
        );
        let (filter, filter_bound) = filter.unwrap_or((Line::default(), 1));
        let stored = Buffer::default();
        let mut entries =
            Entries { stored, keys: values, bound, filter, filter_bound, terms, term_bits };
        if are_sorted {
            note("sorted ids");
        } else if terms > 0 {
            entries = sort(gpu, entries, key_bits)?;
        }

        let typical = terms.div_ceil(bound.max(1));
        let long = (8 * typical).max(128);
        let (limits, starts) = ([long, 32 * long], gpu.words(bound + 1)?);
        let lists = [gpu.words(terms / limits[0])?, gpu.words(terms / limits[1])?];
        let find = |record| {
            let job = Starts { entries, starts, limits, lists, record };
            gpu.launch(&FIND_STARTS[0], Grid { shared: 0, ..gpu.grid(bound + 1) }, job)
        };
        let [longs, giants, longest] = match terms > long {
            true => gpu.record([0; 3], find)?,
            false => find(Buffer::default()).map(|()| [0; 3])?,
        };
        let listed = |list, count, typical| Tier { list, count, typical, limit: u64::MAX };
        let tiers = [
            Tier { list: Buffer::default(), count: bound, typical, limit: long },
            listed(lists[0], longs, longest.min(limits[1])),
            listed(lists[1], giants, longest),
        ];
        Ok(Self { entries, starts, tiers })
    }

    /// The parameters of a reduction into `out`, with a fill of zero.
    pub fn job(&self, op: Op, terms: Terms, width: u64, out: Table) -> Segments {
        Segments {
            teams: Default::default(),
            terms,
            width,
            quads: Divisor::new(width.div_ceil(4)),
            entries: self.entries.stored,
            term_mask: (1 << self.entries.term_bits) - 1,
            starts: self.starts,
            list: Buffer::default(),
            limit: u64::MAX,
            op,
            fill: 0,
            out,
            upstream: Table::default(),
            products: Table::default(),
        }
    }

    /// Runs a kernel on every segment, with teams that suit its length.
    pub fn launch(&self, gpu: &Gpu, kernel: &Kernel<Segments>, job: Segments) -> Result<()> {
        let quads = job.width.div_ceil(4);
        let names = ["short segments", "long segments", "giant segments"];
        for (Tier { list, count, typical, limit }, name) in self.tiers.into_iter().zip(names) {
            if count > 0 {
                note(name);
            }
            let rows = Rows { count: count * quads, length: typical, adjacent: quads };
            gpu.launch_teams(kernel, rows, |teams| Segments { teams, list, limit, ..job })?;
        }
        Ok(())
    }

    /// Runs a kernel on every segment, with teams of one.
    pub fn launch_alone(&self, gpu: &Gpu, kernel: &Kernel<Segments>, job: Segments) -> Result<()> {
        let rows = Rows::single(self.entries.bound * job.width.div_ceil(4));
        gpu.launch_teams(kernel, rows, |teams| Segments { teams, ..job })
    }
}

fn sort(gpu: &Gpu, mut entries: Entries, key_bits: u32) -> Result<Entries> {
    let (terms, passes) = (entries.terms, key_bits.div_ceil(THREADS.ilog2()));
    let stretch = terms.div_ceil(4 * gpu.processors()).next_multiple_of(TILE).min(1 << 31);
    let stretches = terms.div_ceil(stretch);
    let counts = gpu.words(u64::from(THREADS) * (stretches + 1))?;
    let grid = |blocks| Grid { blocks, threads: THREADS, shared: SHARED };
    let (mut spare, mut sorted_bits) = (None, 0);
    for left in (1..=passes).rev() {
        let (bits, shift) =
            ((key_bits - sorted_bits).div_ceil(left), entries.term_bits + sorted_bits);
        let to = spare.map_or_else(|| gpu.words(terms), Ok)?;
        let pass = Pass { from: entries, to, counts, stretch, stretches, shift, bits };
        gpu.launch(&COUNT_DIGITS[0], grid(stretches as u32), pass)?;
        gpu.launch(&SCAN_DIGITS[0], grid(1 << bits), pass)?;
        gpu.launch(&SCATTER_DIGITS[0], grid(stretches as u32), pass)?;
        spare = Some(entries.stored).filter(|stored| stored.is_present());
        (entries.stored, sorted_bits) = (to, sorted_bits + bits);
    }
    Ok(entries)
}
