//! The two loops that every row kernel is made of: map a tile, or fold it row by row.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::{Ahead, Lines, LinesMut, Panel, Reduction, Tile, Totals};
use crate::cpu::Scratch;
use crate::cpu::simd::{Backend, Compute, MAX_LANES, Register, Unrolled, Vector, fence};

/// One pass over a tile, with `I` panels and `P` parameters per row.
///
/// A formula is an `#[inline(always)]` closure from a vector of each panel and of each parameter
/// to a vector of results. It cannot tell whether its lanes run along a row or across rows.
///
/// Sizes are checked once, before the loops: checking each vector costs as much as a short formula.
#[derive(Clone, Copy)]
pub(crate) struct Sweep<'a, C, const I: usize, const P: usize> {
    inputs: [Lines<'a, C>; I],
    parameters: [&'a [C]; P],
    ahead: [Ahead; 2],
    height: usize,
    width: usize,
    across: bool,
}

impl<'a, C: Compute, const I: usize, const P: usize> Sweep<'a, C, I, P> {
    /// A pass that prefetches what the first panel asks for.
    #[inline]
    pub fn new(tile: &Tile, inputs: [&'a Panel<C>; I], parameters: [&'a [C]; P]) -> Self {
        inputs.iter().for_each(|panel| panel.lines().assert_holds(tile.height(), tile.width()));
        assert!(parameters.iter().all(|parameter| parameter.len() >= tile.rows().len()));
        Self {
            ahead: [inputs.first().map_or(Ahead::NOTHING, |panel| panel.ahead), Ahead::NOTHING],
            inputs: inputs.map(Panel::lines),
            parameters,
            height: tile.height(),
            width: tile.width(),
            across: tile.is_across(),
        }
    }

    pub fn prefetching(self, ahead: [Ahead; 2]) -> Self {
        Self { ahead, ..self }
    }

    /// A vector of each panel, whose counterpart in the next tile is prefetched.
    ///
    /// # Safety
    ///
    /// The `count` elements from `at` in `line` must lie within the tile.
    #[inline(always)]
    unsafe fn read<V: Vector<Scalar = C>>(&self, line: usize, at: usize, count: usize) -> [V; I] {
        self.ahead[0].fetch_vector::<C>(line, at, count);
        self.ahead[1].fetch_vector::<C>(line, at, count);
        let mut vectors = [V::splat(0.0); I];
        for (vector, input) in vectors.iter_mut().zip(&self.inputs) {
            // SAFETY: `new` has checked that each panel holds the tile.
            *vector = V::read(unsafe { input.piece(line, at, count) }, 0, count);
        }
        vectors
    }

    /// The parameters of `count` rows from `at`, one row to a lane.
    ///
    /// # Safety
    ///
    /// The rows must be the tile's.
    #[inline(always)]
    unsafe fn per_lane<V: Vector<Scalar = C>>(&self, at: usize, count: usize) -> [V; P] {
        let mut vectors = [V::splat(0.0); P];
        for (vector, parameter) in vectors.iter_mut().zip(&self.parameters) {
            // SAFETY: `new` has checked that each parameter has a value for every row.
            *vector = V::read(unsafe { parameter.get_unchecked(at..at + count) }, 0, count);
        }
        vectors
    }

    /// The parameters of one row, in every lane.
    #[inline(always)]
    fn broadcast<V: Vector<Scalar = C>>(&self, row: usize) -> [V; P] {
        let mut vectors = [V::splat(0.0); P];
        for (vector, parameter) in vectors.iter_mut().zip(&self.parameters) {
            *vector = V::broadcast(parameter[row]);
        }
        vectors
    }

    /// Writes the result of `formula` for each element.
    #[inline(always)]
    pub fn map<S: Backend>(
        self,
        _: S,
        out: &mut LinesMut<C>,
        formula: impl Fn([Unrolled<C, S>; I], [Unrolled<C, S>; P]) -> Unrolled<C, S>,
    ) {
        let mut out = out.checked(self.height, self.width);
        for line in 0..self.height {
            let mut head = self.width;
            if out.stream {
                // Streaming stores start at a cache line.
                head = out.line(line).as_ptr().align_offset(64).min(self.width);
                self.map_line(line, head..self.width, &mut out, true, &formula);
            }
            self.map_line(line, 0..head, &mut out, false, &formula);
        }
        if out.stream {
            fence();
        }
    }

    /// Maps part of a line of the tile, to an output that holds the tile.
    #[inline(always)]
    fn map_line<V: Vector<Scalar = C>>(
        &self,
        line: usize,
        part: Range<usize>,
        out: &mut LinesMut<C>,
        stream: bool,
        formula: &impl Fn([V; I], [V; P]) -> V,
    ) {
        assert!(line < self.height && part.end <= self.width);
        let mut out = out.checked(self.height, self.width);
        let of_row = (!self.across).then(
            #[inline(always)]
            || self.broadcast(line),
        );
        for_vectors(
            part,
            V::LANES,
            // SAFETY: the piece lies within the tile, whose lines run across its rows if there is
            // no `of_row`.
            #[inline(always)]
            |at, count| unsafe {
                let parameters = match of_row {
                    Some(parameters) => parameters,
                    None => self.per_lane(at, count),
                };
                let result = formula(self.read(line, at, count), parameters);
                result.write(out.piece(line, at, count), 0, count, stream);
            },
        );
    }

    /// [`Self::map`], into a new panel.
    #[inline(always)]
    pub fn collect<S: Backend>(
        self,
        simd: S,
        formula: impl Fn([Unrolled<C, S>; I], [Unrolled<C, S>; P]) -> Unrolled<C, S>,
    ) -> Panel<'static, C> {
        let mut results = Scratch::new(self.height * self.width);
        self.map(simd, &mut LinesMut::new(&mut results, self.height, self.width), formula);
        Panel::owned(results, self.width)
    }

    /// Adds the result of `formula` for each element to its row's total, and writes it to `kept`.
    #[inline(always)]
    pub fn fold<S: Backend, R: Reduction<N>, const N: usize>(
        self,
        _: S,
        reduction: R,
        totals: &mut Totals<R, N>,
        kept: Option<&mut LinesMut<C>>,
        formula: impl Fn([Unrolled<C, S>; I], [Unrolled<C, S>; P]) -> Unrolled<C, S>,
    ) {
        match self.across {
            true => self.fold_across(reduction, totals, kept, formula),
            false => self.fold_along(reduction, totals, kept, formula),
        }
    }

    #[inline(always)]
    fn fold_along<V: Register<Scalar = C>, R: Reduction<N>, const N: usize>(
        self,
        reduction: R,
        totals: &mut Totals<R, N>,
        kept: Option<&mut LinesMut<C>>,
        formula: impl Fn([V; I], [V; P]) -> V,
    ) {
        let (started, totals) = totals.begin();
        let mut kept = kept.map(|kept| kept.checked(self.height, self.width));
        // Filling these would cost more than folding a small tile.
        let mut states = [MaybeUninit::uninit(); MAX_LANES];
        for start in (0..self.width).step_by(R::SPAN) {
            let length = R::SPAN.min(self.width - start);
            for first in (0..self.height).step_by(V::LANES) {
                let rows = V::LANES.min(self.height - first);
                for (row, slot) in (first..).zip(&mut states[..rows]) {
                    let (parameters, mut state) = (self.broadcast(row), R::start::<V>());
                    for_vectors(
                        start..start + length,
                        V::LANES,
                        // SAFETY: the piece lies within the tile.
                        #[inline(always)]
                        |at, count| unsafe {
                            let term = formula(self.read(row, at, count), parameters);
                            if let Some(kept) = &mut kept {
                                term.write(kept.piece(row, at, count), 0, count, false);
                            }
                            state = R::push(state, term.keep(count, R::NEUTRAL));
                        },
                    );
                    slot.write(state);
                }
                // SAFETY: the loop above has written these.
                let states = unsafe { states[..rows].assume_init_mut() };
                // Folding the rows in pairs, as a transposition would, leaves one row per lane at
                // the cost of one step per row. Lanes past the last row hold anything.
                for half in (0..V::LANES.ilog2()).rev().map(|stage| 1 << stage) {
                    for row in 0..rows.min(half) {
                        let other = states[(row + half).min(rows - 1)];
                        states[row] = R::fold_lanes::<V>(states[row], other);
                    }
                }
                let steps = length.div_ceil(V::LANES);
                let depth = steps + V::LANES.ilog2() as usize;
                let mut total = reduction.close::<V>(states[0], steps * V::LANES, depth);
                if started || start > 0 {
                    total = R::combine(totals.get(first), total);
                }
                totals.set(first, total);
            }
        }
    }

    #[inline(always)]
    fn fold_across<V: Register<Scalar = C>, R: Reduction<N>, const N: usize>(
        self,
        reduction: R,
        totals: &mut Totals<R, N>,
        kept: Option<&mut LinesMut<C>>,
        formula: impl Fn([V; I], [V; P]) -> V,
    ) {
        let (started, totals) = totals.begin();
        let mut kept = kept.map(|kept| kept.checked(self.height, self.width));
        for start in (0..self.height).step_by(R::SPAN) {
            let lines = start..self.height.min(start + R::SPAN);
            for_vectors(
                0..self.width,
                V::LANES,
                #[inline(always)]
                |at, count| {
                    let mut state = R::start::<V>();
                    // SAFETY: each piece lies within the tile, whose lines run across its rows.
                    unsafe {
                        let parameters = self.per_lane(at, count);
                        for line in lines.clone() {
                            let term = formula(self.read(line, at, count), parameters);
                            if let Some(kept) = &mut kept {
                                term.write(kept.piece(line, at, count), 0, count, false);
                            }
                            state = R::push(state, term);
                        }
                    }
                    let mut total = reduction.close::<V>(state, lines.len(), lines.len());
                    if started || start > 0 {
                        total = R::combine(totals.get(at), total);
                    }
                    totals.set(at, total);
                },
            );
        }
    }
}

/// Calls `step` with the start and the count of each piece of `range`: whole vectors, and then
/// what is left. `step` is inlined once for each kind.
#[inline(always)]
pub(crate) fn for_vectors(range: Range<usize>, lanes: usize, mut step: impl FnMut(usize, usize)) {
    let (whole, left) = (range.len() / lanes, range.len() % lanes);
    for vector in 0..whole {
        step(range.start + vector * lanes, lanes);
    }
    if left > 0 {
        step(range.end - left, left);
    }
}
