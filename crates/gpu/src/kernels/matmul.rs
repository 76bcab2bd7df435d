//! Matrix products: tiled through shared memory, or with a thread for each chain.

use core::array::from_fn;

use samebits_math::DType;
use samebits_math::matmul::{BLOCK, finish, join, link};

use crate::line::{Quad, Real};
use crate::memory::Four;
use crate::share::Share;
use crate::{Axes, Buffer, Divisor, Line, Shared, Table, Thread};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Matmul {
    /// Where each matrix starts in each of the `tables`.
    pub batch: Axes<4>,
    /// The output; the left and the right factor, each in lines of terms; and the bias, or absent.
    pub tables: [Table; 4],
    /// The rows, the columns and the terms.
    pub sizes: [u64; 3],
    /// Into how many pieces the rows and the columns of a matrix are cut.
    pub cuts: [Divisor; 2],
    /// The blocks of terms, or one if there are none.
    pub blocks: Divisor,
    /// The items of work.
    pub count: u64,
    /// Scratch of the compute type.
    pub kept: Buffer<u8>,
}

impl Matmul {
    /// The matrix, and the pieces of its rows and columns, that a number stands for.
    fn piece(&self, number: u64) -> [u64; 3] {
        let (rest, across) = self.cuts[1].divide(number);
        let (matrix, down) = self.cuts[0].divide(rest);
        [matrix, down, across]
    }

    fn tables(&self, matrix: u64) -> [Table; 4] {
        let offsets = self.batch.offsets(matrix);
        from_fn(|at| Table { first: self.tables[at].first.moved(offsets[at]), ..self.tables[at] })
    }
}

/// The rows that a thread of [`chains`] takes.
pub const THIN_ROWS: u64 = 4;

/// Keeps each chain of each result, by matrix, block, row and column.
pub(super) fn chains<C: Real>(job: &Matmul, thread: Thread) {
    let ([rows, columns, terms], zero) = (job.sizes, C::splat(0.0));
    Share::of_grid(thread).each(job.count, |item| {
        let [stack, down, column] = job.piece(item);
        let (matrix, block) = job.blocks.divide(stack);
        let ([_, left, right, _], first) = (job.tables(matrix), block * BLOCK as u64);
        let (row, mut chains) = (down * THIN_ROWS, [zero; THIN_ROWS as usize]);
        let load = |quad: u64| right.row(column).load(Quad::new((first + 4 * quad) as i64, terms));
        let quads = (terms - first).min(BLOCK as u64).div_ceil(4);
        Share::new(Some(0), 1).pipeline(
            quads,
            4,
            |quad| Four(load(quad)),
            |quad, Four(b)| {
                for at in 0..THIN_ROWS {
                    if row + at < rows {
                        let a =
                            left.row(row + at).load(Quad::new((first + 4 * quad) as i64, terms));
                        let chain = &mut chains[at as usize];
                        *chain = (0..4).fold(*chain, |chain, term| link(chain, a[term], b[term]));
                    }
                }
            },
        );
        for at in 0..THIN_ROWS {
            if row + at < rows {
                let index = (stack * rows + row + at) * columns + column;
                job.kept.cast().set(index, chains[at as usize]);
            }
        }
    });
}

/// Joins what [`chains`] kept.
pub(super) fn totals<C: Real>(job: &Matmul, thread: Thread) {
    let ([rows, columns, terms], zero) = (job.sizes, C::splat(0.0));
    let blocks = terms.div_ceil(BLOCK as u64);
    Share::of_grid(thread).each(job.count, |item| {
        let ([matrix, row, column], mut total) = (job.piece(item), zero);
        let index = |block| ((matrix * blocks + block) * rows + row) * columns + column;
        let chain = |block| job.kept.cast::<C>().get(index(block));
        Share::new(Some(0), 1).pipeline(blocks, 4, chain, |_, chain| total = join(total, chain));
        let [out, _, _, bias] = job.tables(matrix).map(|table| table.row(row));
        out.set(column, finish(total, bias.get_or(column, zero)));
    });
}

/// The threads in a block of [`tiles`], which lie in a square of 16.
pub const THREADS: u32 = 256;

/// The rows and the columns of a tile. Each thread has one quad of each in 64.
pub const fn tile_side(compute: DType) -> u32 {
    512 / compute.size() as u32
}

/// The terms in a slice of a factor, which makes one quad for each thread to load.
const fn depth(compute: DType) -> u32 {
    4 * THREADS / tile_side(compute)
}

/// The quads from one term of a slice to the next. The spare one spreads terms over the banks.
const fn pitch(compute: DType) -> u32 {
    tile_side(compute) / 4 + 1
}

const fn slice_bytes(compute: DType) -> u32 {
    depth(compute) * pitch(compute) * 4 * compute.size() as u32
}

/// Two slices of each factor: one is filled while the other is used.
pub const fn shared_bytes(compute: DType) -> u32 {
    4 * slice_bytes(compute)
}

/// One thread's part in bringing slices of a factor to shared memory. Its quads run as memory does.
#[derive(Clone, Copy)]
struct Feed {
    /// From its quad of the first slice on.
    line: Line,
    /// The elements from one term to the next.
    step: i64,
    /// The lines of the factor from that of the quad on, up to four.
    lines: u32,
    /// The quad's line in the tile, and its term in a slice.
    within: u32,
    term: u32,
    is_along_terms: bool,
    /// Whether its quad of any whole slice is one aligned piece of memory.
    is_piece: bool,
}

impl Feed {
    fn new<C: Real>(thread: Thread, table: Table, lines: u64, first: u64) -> Self {
        let (is_along_terms, index) = (table.pitch != 1, thread.index);
        let (per_line, per_term) = (depth(C::DTYPE) / 4, tile_side(C::DTYPE) / 4);
        let (within, term) = match is_along_terms {
            true => (index / per_line, 4 * (index % per_line)),
            false => (4 * (index % per_term), index / per_term),
        };
        let (row, step) = (first + u64::from(within), table.first.stride());
        let line = table.row(row).moved(i64::from(term) * step);
        let line = if is_along_terms { line } else { line.with_stride(1) };
        let lines = lines.saturating_sub(row).min(4) as u32;
        let is_piece = line.has_piece::<C>(0) && lines >= if is_along_terms { 1 } else { 4 };
        Self { line, step, lines, within, term, is_along_terms, is_piece }
    }

    /// Its quad of the slice from term `first` on. What lies outside the factor is zero.
    fn load<C: Real>(&self, first: u64, terms: u64) -> [C; 4] {
        let line = self.line.moved(first as i64 * self.step);
        if self.is_piece && first + u64::from(depth(C::DTYPE)) <= terms {
            return line.load(Quad::piece(0));
        }
        let (terms, lines) =
            (terms.saturating_sub(first + u64::from(self.term)), self.lines.into());
        let (along, across) = if self.is_along_terms { (terms, lines) } else { (lines, terms) };
        line.load(Quad::new(0, if across > 0 { along } else { 0 }))
    }

    fn store<C: Real>(&self, thread: Thread, start: u32, values: [C; 4]) {
        let pitch = pitch(C::DTYPE);
        if !self.is_along_terms {
            return thread.shared(start).set(self.term * pitch + self.within / 4, Four(values));
        }
        for (at, value) in values.into_iter().enumerate() {
            thread.shared(start).set((self.term + at as u32) * 4 * pitch + self.within, value);
        }
    }
}

/// Each thread chains `QUADS` quads of rows by as many of columns. Registers hold only the current
/// chains, and the totals of earlier blocks are kept in memory.
pub(super) fn tiles<C: Real, const QUADS: usize>(job: &Matmul, thread: Thread) {
    const { assert!(64 * QUADS as u32 == tile_side(C::DTYPE)) };
    let ([rows, columns, terms], zero) = (job.sizes, C::splat(0.0));
    let (side, depth, slice) =
        (u64::from(tile_side(C::DTYPE)), depth(C::DTYPE), slice_bytes(C::DTYPE));
    // A warp of 32 covers four quads by eight, which reads the least from shared memory.
    let index = thread.index;
    let (down, across) = (index >> 6 << 2 | index >> 3 & 3, index >> 2 & 8 | index & 7);
    let kept = |row: usize, quad: usize| {
        let slot =
            u64::from(thread.block) * (4 * QUADS * QUADS) as u64 + (row * QUADS + quad) as u64;
        slot * u64::from(THREADS) + u64::from(index)
    };
    let mut tile = u64::from(thread.block);
    while tile < job.count {
        let [matrix, top, first] = job.piece(tile);
        let [_, left, right, _] = job.tables(matrix);
        let feeds = [
            Feed::new::<C>(thread, left, rows, top * side),
            Feed::new::<C>(thread, right, columns, first * side),
        ];
        let mut chains = [[[[zero; 4]; QUADS]; 4]; QUADS];
        let (mut next, mut term, mut start) = (feeds.map(|feed| feed.load::<C>(0, terms)), 0, 0);
        while term < terms {
            feeds[0].store(thread, start, next[0]);
            feeds[1].store(thread, start + slice, next[1]);
            thread.barrier();
            term += u64::from(depth);
            next = feeds.map(|feed| feed.load(term, terms));
            multiply(
                [start, start + slice].map(|start| thread.shared(start)),
                [down, across],
                &mut chains,
            );
            start = 2 * slice - start;
            let (is_last, has_total) = (term >= terms, term > BLOCK as u64);
            if term.is_multiple_of(BLOCK as u64) || is_last {
                for (row, chains) in chains.as_flattened_mut().iter_mut().enumerate() {
                    for (quad, chains) in chains.iter_mut().enumerate() {
                        let totals = job.kept.cast::<Four<C>>();
                        if has_total {
                            let Four(total) = totals.get(kept(row, quad));
                            *chains = from_fn(|at| join(total[at], chains[at]));
                        }
                        if !is_last {
                            totals
                                .set(kept(row, quad), Four(core::mem::replace(chains, [zero; 4])));
                        }
                    }
                }
            }
        }
        thread.barrier();

        let [out, _, _, bias] = job.tables(matrix);
        for (at, totals) in chains.as_flattened().iter().enumerate() {
            let row = top * side + u64::from(4 * down) + (at / 4 * 64 + at % 4) as u64;
            for (at, totals) in totals.iter().enumerate() {
                let column = first * side + u64::from(4 * across) + 64 * at as u64;
                let quad = Quad::new(column as i64, if row < rows { columns } else { 0 });
                let bias =
                    if bias.first.is_present() { bias.row(row).load(quad) } else { [zero; 4] };
                out.row(row).store::<C>(quad, from_fn(|at| finish(totals[at], bias[at])));
            }
        }
        tile += u64::from(thread.grid.blocks);
    }
}

/// Links one slice of each factor to a thread's chains.
fn multiply<C: Real, const QUADS: usize>(
    slices: [Shared<Four<C>>; 2],
    places: [u32; 2],
    chains: &mut [[[[C; 4]; QUADS]; 4]; QUADS],
) {
    for term in 0..depth(C::DTYPE) {
        let read = |factor: usize| -> [[C; 4]; QUADS] {
            from_fn(|quad| {
                slices[factor].get(term * pitch(C::DTYPE) + 16 * quad as u32 + places[factor]).0
            })
        };
        let (a, b) = (read(0), read(1));
        for (chains, &a) in chains.as_flattened_mut().iter_mut().zip(a.as_flattened()) {
            for (chain, &b) in chains.as_flattened_mut().iter_mut().zip(b.as_flattened()) {
                *chain = link(*chain, a, b);
            }
        }
    }
}
