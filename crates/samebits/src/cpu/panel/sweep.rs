//! The two loops that every row kernel is made of: map a tile, or fold it row by row.

use super::{Ahead, Lines, LinesMut, Panel, Reduction, Tile, Totals};
use crate::cpu::Scratch;
use crate::cpu::simd::{Backend, Compute, MAX_LANES, Register, Unrolled, Vector, fence};

/// One pass over a tile, with `I` panels and `P` parameters per row.
///
/// A formula is an `#[inline(always)]` closure from a vector of each panel and of each parameter
/// to a vector of results. It cannot tell whether its lanes run along a row or across rows.
#[derive(Clone, Copy)]
pub(crate) struct Sweep<'a, C, const I: usize, const P: usize> {
    inputs: [Lines<'a, C>; I],
    parameters: [&'a [C]; P],
    ahead: Ahead,
    height: usize,
    width: usize,
    across: bool,
}

impl<'a, C: Compute, const I: usize, const P: usize> Sweep<'a, C, I, P> {
    /// A pass that prefetches what the first panel asks for.
    #[inline]
    pub fn new(tile: &Tile, inputs: [&'a Panel<C>; I], parameters: [&'a [C]; P]) -> Self {
        Self {
            ahead: inputs.first().map_or(Ahead::NOTHING, |panel| panel.ahead),
            inputs: inputs.map(Panel::lines),
            parameters,
            height: tile.height(),
            width: tile.width(),
            across: tile.is_across(),
        }
    }

    pub fn prefetching(self, ahead: Ahead) -> Self {
        Self { ahead, ..self }
    }

    #[inline(always)]
    fn lines(&self, line: usize) -> [&'a [C]; I] {
        let mut lines = [&[][..]; I];
        for (slot, input) in lines.iter_mut().zip(&self.inputs) {
            *slot = &input.line(line)[..self.width];
        }
        lines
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
        let stream = out.stream;
        for line in 0..self.height {
            let (inputs, out) = (self.lines(line), &mut out.line(line)[..self.width]);
            // Streaming stores start at a cache line.
            let head = if stream { out.as_ptr().align_offset(64).min(self.width) } else { 0 };
            let lanes = Unrolled::<C, S>::LANES;
            if self.across {
                for_vectors(
                    head,
                    self.width,
                    lanes,
                    #[inline(always)]
                    |at, count| {
                        self.ahead.fetch_vector::<C>(line, at, count);
                        let result =
                            formula(read(&inputs, at, count), read(&self.parameters, at, count));
                        result.write(out, at, count, stream && at >= head);
                    },
                );
            } else {
                let parameters = self.broadcast(line);
                for_vectors(
                    head,
                    self.width,
                    lanes,
                    #[inline(always)]
                    |at, count| {
                        self.ahead.fetch_vector::<C>(line, at, count);
                        formula(read(&inputs, at, count), parameters).write(
                            out,
                            at,
                            count,
                            stream && at >= head,
                        );
                    },
                );
            }
        }
        if stream {
            fence();
        }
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
        mut kept: Option<&mut LinesMut<C>>,
        formula: impl Fn([V; I], [V; P]) -> V,
    ) {
        let (started, totals) = totals.begin();

        let mut states = [R::start::<V>(); MAX_LANES];
        for start in (0..self.width).step_by(R::SPAN) {
            let length = R::SPAN.min(self.width - start);
            for first in (0..self.height).step_by(V::LANES) {
                let rows = V::LANES.min(self.height - first);
                for (row, slot) in (first..).zip(&mut states[..rows]) {
                    let (inputs, parameters) = (self.lines(row), self.broadcast(row));
                    let mut kept = kept.as_mut().map(|kept| &mut kept.line(row)[..self.width]);
                    let mut state = R::start::<V>();
                    for_vectors(
                        0,
                        length,
                        V::LANES,
                        #[inline(always)]
                        |at, count| {
                            self.ahead.fetch_vector::<C>(row, start + at, count);
                            let term = formula(read(&inputs, start + at, count), parameters);
                            if let Some(kept) = &mut kept {
                                term.write(kept, start + at, count, false);
                            }
                            state = R::push(state, term.keep(count, R::NEUTRAL));
                        },
                    );
                    *slot = state;
                }
                // Folding the rows in pairs, as a transposition would, leaves one row per lane at
                // the cost of one step per row. Lanes past the last row hold anything.
                for half in (0..V::LANES.ilog2()).rev().map(|stage| 1 << stage) {
                    for row in 0..rows.min(half) {
                        states[row] = R::fold_lanes::<V>(states[row], states[row + half]);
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
        mut kept: Option<&mut LinesMut<C>>,
        formula: impl Fn([V; I], [V; P]) -> V,
    ) {
        let (started, totals) = totals.begin();
        for start in (0..self.height).step_by(R::SPAN) {
            let lines = start..self.height.min(start + R::SPAN);
            for_vectors(
                0,
                self.width,
                V::LANES,
                #[inline(always)]
                |at, count| {
                    let parameters = read(&self.parameters, at, count);
                    let mut state = R::start::<V>();
                    for line in lines.clone() {
                        self.ahead.fetch_vector::<C>(line, at, count);
                        let term = formula(read(&self.lines(line), at, count), parameters);
                        if let Some(kept) = &mut kept {
                            term.write(kept.line(line), at, count, false);
                        }
                        state = R::push(state, term);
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

#[inline(always)]
fn read<V: Vector, const N: usize>(arrays: &[&[V::Scalar]; N], at: usize, count: usize) -> [V; N] {
    let mut vectors = [V::splat(0.0); N];
    for (vector, array) in vectors.iter_mut().zip(arrays) {
        *vector = V::read(array, at, count);
    }
    vectors
}

/// Calls `step` with the start and the count of each piece of `0..length`: whole vectors from
/// `head` on, and shorter pieces before and after. `step` is inlined once for each kind.
#[inline(always)]
pub(crate) fn for_vectors(
    head: usize,
    length: usize,
    lanes: usize,
    mut step: impl FnMut(usize, usize),
) {
    let mut at = 0;
    while at < length {
        if at >= head {
            for _ in 0..(length - at) / lanes {
                step(at, lanes);
                at += lanes;
            }
        }
        let count = if at < head { head - at } else { length - at }.min(lanes - 1);
        if count > 0 {
            step(at, count);
            at += count;
        }
    }
}
