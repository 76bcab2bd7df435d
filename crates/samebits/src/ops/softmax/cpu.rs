//! Softmax and log-softmax on the CPU, and the passes that cross-entropy shares with them.

use samebits_math::Lanes;
use samebits_math::softmax::{self, Leaders, Row, term};
use samebits_math::sum::Rounding;

use super::Form;
use crate::cpu::panel::{
    Ahead, Band, FixedSum, Grid, LinesMut, Matrix, Panel, Passes, PerRow, Products, Sink, Split,
    Sweep, Tile, TopTwo, Totals,
};
use crate::cpu::simd::{Backend, Compute, Unrolled, dispatch};
use crate::tensor::AxisSet;
use crate::{Context, View, ViewMut};

/// A band of logits, with the leaders and the denominator of each row.
///
/// A band that is one tile is read from memory once and its terms are kept. A longer one is read
/// again by each pass.
pub(in crate::ops) struct Measured<'a, C> {
    matrix: &'a Matrix<'a>,
    whole_logits: Option<Panel<'a, C>>,
    whole_terms: Option<Panel<'a, C>>,
    /// The largest logit and the pivot.
    pub leaders: PerRow<C, 2>,
    /// The rest of each [`Row`].
    shares: PerRow<f64, 3>,
}

impl<'a, C: Compute> Measured<'a, C> {
    /// `out` is where the band's results will go, if there is one for each logit.
    pub fn new(band: &Band, matrix: &'a Matrix<'a>, out: Option<&Sink>, needs_terms: bool) -> Self {
        let (cx, rows) = (band.cx(), band.height());
        let logits = band.memo(|tile| matrix.load::<C>(tile));
        let top_two = band.reduce(|totals, tile| {
            let logits = logits.get(tile);
            let sweep = Sweep::new(tile, [&logits], []);
            dispatch!(cx, simd => sweep.fold(simd, TopTwo, totals, None, #[inline(always)] |[x], []| x));
        });
        let leaders = dispatch!(cx, simd => PerRow::<C, 2>::compute(simd, rows, #[inline(always)] |row| {
            let leaders = TopTwo::leaders(top_two.get(row));
            [leaders.max(), leaders.pivot()]
        }));

        let [_, pivots] = leaders.arrays();
        let ahead = |tile: &Tile| {
            let out = out.filter(|_| logits.whole.is_some());
            [matrix.ahead(tile), out.map_or(Ahead::NOTHING, |out| out.ahead(tile))]
        };
        let (denominators, whole_terms) = match (band.whole(), &logits.whole) {
            (Some(tile), Some(logits)) if needs_terms => {
                let mut totals = Totals::new(rows);
                let terms = Panel::build(tile.height(), tile.width(), |kept| {
                    add_terms(&tile, logits, ahead(&tile), pivots, &mut totals, Some(kept));
                });
                (totals, Some(terms))
            }
            _ => {
                let add = |totals: &mut _, tile: &Tile| {
                    add_terms(tile, &logits.get(tile), ahead(tile), pivots, totals, None);
                };
                (band.reduce(add), None)
            }
        };
        let mut shares = PerRow::new(rows);
        dispatch!(cx, simd => PerRow::<C, 0>::compute(simd, rows, #[inline(always)] |row| {
            let [first, second] = leaders.at(simd, row);
            let finished = Row::new(Leaders { first, second }, FixedSum::denominator(denominators.get(row)));
            shares.set(row, [finished.rest, finished.top, finished.scale]);
            []
        }));
        Self { matrix, whole_logits: logits.whole, whole_terms, leaders, shares }
    }

    /// The rows from `row` on.
    #[inline(always)]
    pub fn rows<S: Backend>(&self, simd: S, row: usize) -> Row<Unrolled<C, S>> {
        let ([max, pivot], [rest, top, scale]) = (self.leaders.at(simd, row), self.shares.get(row));
        Row { max, pivot, rest, top, scale }
    }

    /// The [`Row::rest`] of each row.
    pub fn rests(&self) -> &[f64] {
        self.shares.arrays()[0]
    }

    pub fn logits(&self, tile: &Tile) -> Panel<'_, C> {
        self.whole_logits.as_ref().map_or_else(|| self.matrix.load(tile), Panel::reborrow)
    }

    /// The logit in each row's column of `columns`.
    pub fn pick(&self, band: &Band, columns: &[usize]) -> PerRow<C, 1> {
        let mut picked = PerRow::new(band.height());
        let slots = picked.values_mut().iter_mut().zip(columns).enumerate();
        if let (Some(tile), Some(logits)) = (band.whole(), &self.whole_logits) {
            let ((values, stride), across) = (logits.lines().parts(), tile.is_across());
            let (row_step, column_step) = if across { (1, stride) } else { (stride, 1) };
            slots.for_each(|(row, (slot, column))| {
                *slot = values[row * row_step + column * column_step]
            });
        } else {
            let first = band.rows().start;
            slots.for_each(|(row, (slot, &column))| {
                *slot = self.matrix.get(band.cx(), first + row, column)
            });
        }
        picked
    }

    pub fn terms(&self, tile: &Tile, logits: &Panel<C>) -> Panel<'_, C> {
        let compute = || {
            let sweep = Sweep::new(tile, [logits], [self.leaders.arrays()[1]]);
            dispatch!(tile.cx(), simd => sweep.collect(simd, #[inline(always)] |[x], [pivot]| term(x, pivot)))
        };
        self.whole_terms.as_ref().map_or_else(compute, Panel::reborrow)
    }

    /// Writes the probabilities of a tile, each row's as [`Row::scaled`] in `parameters`.
    pub fn write_probabilities(
        &self,
        tile: &Tile,
        parameters: &PerRow<C, 3>,
        out: &mut LinesMut<C>,
    ) {
        let logits = self.logits(tile);
        let terms = self.terms(tile, &logits);
        let sweep = Sweep::new(tile, [&logits, &terms], parameters.arrays())
            .prefetching([Ahead::NOTHING; 2]);
        dispatch!(tile.cx(), simd => sweep.map(simd, out, #[inline(always)] |[x, term], parameters| {
            softmax::probability(x, term, parameters)
        }));
    }

    /// The largest logit and the [`Row::log_sum`] of each row.
    pub fn logs(&self, cx: &Context) -> PerRow<C, 2> {
        dispatch!(cx, simd => PerRow::compute(simd, self.leaders.rows(), #[inline(always)] |row| {
            let rows = self.rows(simd, row);
            [rows.max, Lanes::narrow(rows.log_sum())]
        }))
    }
}

/// The pass with the exponentials, which is long enough to fetch the next tile behind it.
fn add_terms<C: Compute>(
    tile: &Tile,
    logits: &Panel<C>,
    ahead: [Ahead; 2],
    pivots: &[C],
    totals: &mut Totals<FixedSum>,
    kept: Option<&mut LinesMut<C>>,
) {
    let sweep = Sweep::new(tile, [logits], [pivots]).prefetching(ahead);
    dispatch!(tile.cx(), simd => sweep.fold(simd, FixedSum, totals, kept, #[inline(always)] |[x], [pivot]| term(x, pivot)));
}

pub(super) fn forward<C: Compute>(
    cx: &Context,
    form: Form,
    input: &View,
    axis: AxisSet,
    out: ViewMut,
) {
    let split = Split::following(&input.geometry, axis);
    let (logits, sink) = (Matrix::new(input, &split), Sink::new(out, &split));
    Grid::new::<C>(cx, &logits, Passes::Several).for_bands(|band| match form {
        Form::Linear => {
            let measured = Measured::<C>::new(band, &logits, Some(&sink), true);
            let parameters = dispatch!(cx, simd => PerRow::compute(simd, band.height(), #[inline(always)] |row| {
                measured.rows(simd, row).scaled(Lanes::splat(1.0))
            }));
            band.for_tiles(|tile| sink.write(tile, |out| measured.write_probabilities(tile, &parameters, out)));
        }
        Form::Log => {
            let measured = Measured::<C>::new(band, &logits, Some(&sink), false);
            let logs = measured.logs(cx);
            band.for_tiles(|tile| {
                let logits = measured.logits(tile);
                let sweep = Sweep::new(tile, [&logits], logs.arrays());
                sink.write(tile, |out| {
                    dispatch!(cx, simd => sweep.map(simd, out, #[inline(always)] |[x], [max, log_sum]| {
                        softmax::log_probability(x, max, log_sum)
                    }));
                });
            });
        }
    });
}

pub(super) fn backward<C: Compute>(
    cx: &Context,
    form: Form,
    upstream: &View,
    output: &View,
    axis: AxisSet,
    out: ViewMut,
) {
    let split = Split::following(&output.geometry, axis);
    let (upstream, output) = (Matrix::new(upstream, &split), Matrix::new(output, &split));
    let sink = Sink::new(out, &split);
    Grid::new::<C>(cx, &output, Passes::Several).for_bands(|band| {
        let ahead = |tile: &Tile| [upstream.ahead(tile), output.ahead(tile)];
        let upstream = band.memo(|tile| upstream.load::<C>(tile));
        let output = band.memo(|tile| output.load::<C>(tile));
        let inner = Rounding::inner::<C>();
        let totals = match form {
            Form::Linear => {
                band.sums_of(inner, Products, &|tile| [upstream.get(tile), output.get(tile)], [])
            }
            Form::Log => band.sums(inner, &|tile| upstream.get(tile)),
        };
        band.for_tiles(|tile| {
            let (upstream, output) = (upstream.get(tile), output.get(tile));
            let sweep =
                Sweep::new(tile, [&upstream, &output], totals.arrays()).prefetching(ahead(tile));
            sink.write(tile, |out| match form {
                Form::Linear => {
                    dispatch!(cx, simd => sweep.map(simd, out, #[inline(always)] |[g, y], [dot]| {
                        softmax::softmax_gradient(g, y, dot)
                    }))
                }
                Form::Log => {
                    dispatch!(cx, simd => sweep.map(simd, out, #[inline(always)] |[g, y], [total]| {
                        softmax::log_softmax_gradient(g, y, total)
                    }))
                }
            });
        });
    });
}
