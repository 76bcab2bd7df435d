//! Cross-entropy on the CPU.
//!
//! Each band is measured as softmax measures it. Everything else that is known per row is then
//! worked out a vector of rows at a time, and one more pass writes the gradient while the band is
//! still in the cache.

use samebits_math::Lanes;
use samebits_math::cross_entropy::{
    self as formulas, dense_gradient, distance_term, is_confident, other_term,
};
use samebits_math::softmax::Row;
use samebits_math::sum::{Exact, Rounding};

use super::Reduction;
use super::plan::{Outputs, Plan, Target};
use crate::cpu::panel::{
    Ahead, Band, Formula, Grid, LinesMut, Matrix, Panel, Passes, PerRow, Sink, Split, Sweep, Tile,
    add_exactly,
};
use crate::cpu::simd::{Backend, Compute, Unrolled, dispatch};
use crate::cpu::{Scratch, Variant};
use crate::ops::copy::{Dense, as_column};
use crate::ops::indices::Indices;
use crate::ops::reference::store;
use crate::ops::softmax::cpu::Measured;
use crate::tensor::PerAxis;
use crate::{Context, Result, View};

pub(super) fn run<C: Compute>(cx: &Context, plan: &Plan, out: Outputs) -> Result<()> {
    let split = Split::following(&plan.logits.geometry, plan.classes());
    let per_row = plan.reduction == Reduction::None;
    let weights = plan.weight.as_ref().map(|weight| Dense::<C>::new(cx, weight)).transpose()?;
    let label_weights = match (&plan.target, &weights, plan.reduction) {
        (Target::Labels { labels, ignored }, Some(weights), Reduction::Mean) => {
            Some(sum_label_weights(cx, labels, *ignored, weights))
        }
        _ => None,
    };
    let scalar = out.upstream.as_ref().filter(|_| !per_row);
    let mut upstream = scalar.map_or(C::splat(1.0), |upstream| as_column(upstream).get(cx, 0, 0));
    if plan.reduction == Reduction::Mean {
        upstream =
            formulas::mean_upstream(upstream, label_weights.map_or(plan.counted as f64, C::widen));
    }
    let weight_sum = match (&plan.target, &weights) {
        (Target::Labels { .. }, _) if !plan.is_smoothed() => C::splat(0.0),
        (_, Some(weights)) => sum_all(cx, weights),
        (_, None) => Exact::from_iter([plan.logits.shape()[plan.axis] as f64]).round(1, C::DTYPE),
    };

    let one = [C::splat(1.0)];
    let needs_weight_rows = plan.is_smoothed() || matches!(plan.target, Target::Probabilities(_));
    let weight_rows =
        needs_weight_rows.then(|| along_classes(plan, weights.as_deref().unwrap_or(&one)));
    let (row_losses, total_loss) = if per_row { (out.loss, None) } else { (None, out.loss) };
    let kernel = Kernel {
        plan,
        logits: Matrix::new(&plan.logits, &split),
        target: match &plan.target {
            Target::Labels { labels, .. } => Matrix::new(&labels.view, &split),
            Target::Probabilities(probabilities) => Matrix::new(probabilities, &split),
        },
        weights: weights.as_deref(),
        weight_rows: weight_rows.transpose()?.map(|view| Matrix::new(&view, &split)),
        weight_sum,
        upstream,
        upstream_rows: out.upstream.filter(|_| per_row).map(|view| Matrix::new(&view, &split)),
        needs_loss: row_losses.is_some() || total_loss.is_some(),
        logits_grad: out.logits_grad.map(|out| Sink::new(out, &split)),
        target_grad: out.target_grad.map(|out| Sink::new(out, &split)),
    };
    let row_losses = row_losses.map(|out| Sink::new(out, &split));

    let step = |total: &mut Exact<f64>, band: &Band| match (kernel.band(band), &row_losses) {
        (Some(losses), Some(sink)) => sink.write_column(band, losses.values()),
        (Some(losses), None) => add_exactly(cx, total, losses.values()),
        (None, _) => {}
    };
    let losses = Grid::new::<C>(cx, &kernel.logits, Passes::Several).fold_bands(
        Exact::default,
        step,
        Exact::merged,
    );
    if let Some(mut out) = total_loss {
        let loss = plan.reduce(losses, label_weights, out.dtype());
        store(&mut out, 0, loss);
    }
    Ok(())
}

/// One value, or one per class, in the shape of the logits.
fn along_classes<'a, C: Compute>(plan: &Plan, values: &'a [C]) -> Result<View<'a>> {
    let mut strides = PerAxis::from_elem(0, plan.logits.shape().rank());
    strides[plan.axis] = isize::from(values.len() > 1);
    View::strided(bytemuck::cast_slice(values), C::DTYPE, plan.logits.shape(), &strides, 0)
}

fn sum_all<C: Compute>(cx: &Context, values: &[C]) -> C {
    let mut total = Exact::default();
    add_exactly(cx, &mut total, values);
    total.round(1, C::DTYPE)
}

fn sum_label_weights<C: Compute>(
    cx: &Context,
    labels: &Indices,
    ignored: Option<i64>,
    weights: &[C],
) -> C {
    let step = |total: &mut Exact<f64>, _, labels: &[i64]| {
        let mut picked = Scratch::<C>::new(labels.len());
        for (weight, &label) in picked.iter_mut().zip(labels) {
            *weight = if Some(label) == ignored { C::splat(0.0) } else { weights[label as usize] };
        }
        add_exactly(cx, total, &picked);
    };
    labels.fold(cx, Exact::default, step, Exact::merged).round(1, C::DTYPE)
}

struct Kernel<'a, C> {
    plan: &'a Plan<'a>,
    logits: Matrix<'a>,
    /// The labels or the probabilities.
    target: Matrix<'a>,
    weights: Option<&'a [C]>,
    /// The class weights, or ones, in every row. Present if the target has a dense part.
    weight_rows: Option<Matrix<'a>>,
    /// The sum of one row of those, or zero.
    weight_sum: C,
    /// The upstream gradient of every row, unless `upstream_rows` has one for each.
    upstream: C,
    upstream_rows: Option<Matrix<'a>>,
    needs_loss: bool,
    logits_grad: Option<Sink<'a>>,
    target_grad: Option<Sink<'a>>,
}

/// The labels of a band.
struct Labels<C> {
    /// The label, or 0 where it is ignored.
    classes: Scratch<usize>,
    /// The label's weight; and 1, or 0 where the label is ignored.
    weights_and_counts: PerRow<C, 2>,
}

/// All that is known of the rows of a band.
struct Rows<'a, C> {
    measured: &'a Measured<'a, C>,
    /// The labels and their logits.
    labels: Option<(&'a Labels<C>, PerRow<C, 1>)>,
    smoothing: formulas::Smoothing,
    mass: PerRow<C, 1>,
    distance: PerRow<C, 1>,
    upstream: PerRow<C, 1>,
}

impl<C: Compute> Kernel<'_, C> {
    /// Writes the gradients of a band, and returns its losses if they are needed.
    fn band(&self, band: &Band) -> Option<PerRow<C, 1>> {
        let (cx, height, zero) = (band.cx(), band.height(), C::splat(0.0));
        let labels = self.labels(band);
        if labels.as_ref().is_some_and(Labels::are_all_ignored) {
            cx.note(Variant::CrossEntropyIgnoredBand);
            if let Some(sink) = &self.logits_grad {
                band.for_tiles(|tile| sink.write::<C>(tile, |out| write_zeros(tile, out)));
            }
            return self.needs_loss.then(|| PerRow::filled(height, zero));
        }

        let out = self.logits_grad.as_ref();
        let measured = Measured::new(band, &self.logits, out, out.is_some());
        let dense =
            self.weight_rows.as_ref().map(|weights| band.memo(|tile| self.dense(tile, weights)));
        let [maxima, _] = measured.leaders.arrays();
        let inner = Rounding::inner::<C>();
        let mut rows = Rows {
            labels: labels.as_ref().map(|labels| (labels, measured.pick(band, &labels.classes))),
            smoothing: self.plan.smoothing,
            mass: match (&dense, &labels) {
                (Some(dense), None) => band.sums(inner, &|tile| dense.get(tile)),
                _ => PerRow::filled(height, self.weight_sum),
            },
            distance: match dense.as_ref().filter(|_| self.needs_loss) {
                Some(dense) => {
                    let inputs = |tile: &Tile| [measured.logits(tile), dense.get(tile)];
                    band.sums_of(inner, Distances { shrink: self.plan.shrink() }, &inputs, [maxima])
                }
                None => PerRow::filled(height, zero),
            },
            upstream: PerRow::filled(height, self.upstream),
            measured: &measured,
        };
        if let Some(upstream) = &self.upstream_rows {
            rows.upstream
                .values_mut()
                .copy_from_slice(upstream.load_column(cx, band.rows()).values());
        }

        if let Some(sink) = &self.logits_grad {
            match &dense {
                Some(dense) => rows.write_dense_gradient(band, sink, &|tile| dense.get(tile)),
                None => rows.write_sparse_gradient(band, sink),
            }
        }
        if let (Some(sink), Some(weights)) = (&self.target_grad, &self.weight_rows) {
            rows.write_target_gradient(band, sink, weights);
        }
        self.needs_loss.then(|| rows.losses(cx))
    }

    fn labels(&self, band: &Band) -> Option<Labels<C>> {
        let Target::Labels { ignored, .. } = self.plan.target else { return None };
        let given = self.target.load_column::<i64>(band.cx(), band.rows());
        let mut labels = Labels {
            classes: Scratch::new(band.height()),
            weights_and_counts: PerRow::new(band.height()),
        };
        let [weights, counts] = labels.weights_and_counts.arrays_mut();
        dispatch!(band.cx(), _ => {
            for ((class, count), &label) in labels.classes.iter_mut().zip(counts).zip(given.values()) {
                let counted = Some(label) != ignored;
                (*class, *count) = if counted { (label as usize, C::splat(1.0)) } else { (0, C::splat(0.0)) };
            }
        });
        match self.weights {
            Some(table) => weights
                .iter_mut()
                .zip(labels.classes.iter())
                .for_each(|(weight, &class)| *weight = table[class]),
            None => weights.fill(C::splat(1.0)),
        }
        Some(labels)
    }

    /// The dense part of the target in a tile.
    fn dense<'a>(&'a self, tile: &Tile, weights: &'a Matrix) -> Panel<'a, C> {
        let (plan, smoothing) = (self.plan, self.plan.smoothing);
        match plan.target {
            Target::Labels { .. } => weights.load(tile),
            Target::Probabilities(_) if plan.weight.is_none() && !plan.is_smoothed() => {
                self.target.load(tile)
            }
            Target::Probabilities(_) => {
                let (probabilities, weights) = (self.target.load(tile), weights.load(tile));
                let sweep = Sweep::new(tile, [&probabilities, &weights], []);
                dispatch!(tile.cx(), simd => sweep.collect(simd, #[inline(always)] |[y, weight], []| {
                    smoothing.coefficient(y, weight)
                }))
            }
        }
    }
}

impl<C: Compute> Labels<C> {
    fn are_all_ignored(&self) -> bool {
        self.weights_and_counts.arrays()[1].iter().all(|count| count.is_zero())
    }
}

/// A vector of rows.
struct Lanewise<V: Lanes> {
    row: Row<V>,
    target: formulas::Target<V>,
    upstream: V,
    ignored: V::Mask,
}

impl<V: Lanes> Lanewise<V> {
    /// `values`, or zeros in rows that are ignored.
    #[inline(always)]
    fn counted<const N: usize>(&self, mut values: [V; N]) -> [V; N] {
        for value in &mut values {
            *value = V::select(self.ignored, V::splat(0.0), *value);
        }
        values
    }
}

impl<C: Compute> Rows<'_, C> {
    #[inline(always)]
    fn at<S: Backend>(&self, simd: S, row: usize) -> Lanewise<Unrolled<C, S>> {
        let ([mass], [distance]) = (self.mass.at(simd, row), self.distance.at(simd, row));
        let (target, count) = match &self.labels {
            Some((labels, logits)) => {
                let ([weight, count], [logit]) =
                    (labels.weights_and_counts.at(simd, row), logits.at(simd, row));
                (formulas::Target::label(logit, weight, self.smoothing, mass, distance), count)
            }
            None => (formulas::Target::probabilities(mass, distance), Lanes::splat(1.0)),
        };
        let [upstream] = self.upstream.at(simd, row);
        Lanewise { row: self.measured.rows(simd, row), target, upstream, ignored: count.is_zero() }
    }

    fn losses(&self, cx: &Context) -> PerRow<C, 1> {
        dispatch!(cx, simd => PerRow::compute(simd, self.mass.rows(), #[inline(always)] |row| {
            let rows = self.at(simd, row);
            rows.counted([rows.target.loss(rows.row)])
        }))
    }

    fn write_sparse_gradient(&self, band: &Band, sink: &Sink) {
        let mut at_labels = PerRow::new(band.height());
        let parameters = dispatch!(band.cx(), simd => PerRow::compute(simd, band.height(), #[inline(always)] |row| {
            let rows = self.at(simd, row);
            at_labels.set(row, rows.counted([rows.target.label_gradient(rows.row, rows.upstream)]));
            rows.counted(rows.target.sparse_parameters(rows.row, rows.upstream))
        }));
        band.for_tiles(|tile| {
            sink.write(tile, |out| {
                self.measured.write_probabilities(tile, &parameters, out);
                self.write_at_labels(tile, &at_labels, out);
            });
        });
    }

    fn write_dense_gradient<'p>(
        &self,
        band: &Band,
        sink: &Sink,
        dense: &(dyn Fn(&Tile) -> Panel<'p, C> + Sync),
    ) {
        let is_needed =
            self.labels.is_none() && self.measured.rests().iter().any(|&rest| is_confident(rest));
        let [_, pivots] = self.measured.leaders.arrays();
        let inputs = |tile: &Tile| [self.measured.logits(tile), dense(tile)];
        let others =
            is_needed.then(|| band.sums_of(Rounding::inner::<C>(), Others, &inputs, [pivots]));
        let mut at_labels = PerRow::new(band.height());
        let parameters = dispatch!(band.cx(), simd => PerRow::<C, 5>::compute(simd, band.height(), #[inline(always)] |row| {
            let rows = self.at(simd, row);
            at_labels.set(row, rows.counted([rows.target.label_gradient(rows.row, rows.upstream)]));
            let others = others.as_ref().map(#[inline(always)] |others| others.at(simd, row)[0]);
            rows.counted(rows.target.dense_parameters(rows.row, rows.upstream, others))
        }));
        band.for_tiles(|tile| {
            let (logits, dense) = (self.measured.logits(tile), dense(tile));
            let terms = self.measured.terms(tile, &logits);
            let sweep = Sweep::new(tile, [&logits, &terms, &dense], parameters.arrays()).prefetching([Ahead::NOTHING; 2]);
            sink.write(tile, |out| {
                dispatch!(band.cx(), simd => sweep.map(simd, out, #[inline(always)] |[x, term, dense], parameters| {
                    dense_gradient(x, term, dense, parameters)
                }));
                self.write_at_labels(tile, &at_labels, out);
            });
        });
    }

    /// Overwrites the gradient of each label that lies in the tile.
    fn write_at_labels(&self, tile: &Tile, gradients: &PerRow<C, 1>, out: &mut LinesMut<C>) {
        let Some((labels, _)) = &self.labels else { return };
        let columns = tile.columns();
        for (row, (class, &gradient)) in labels.classes.iter().zip(gradients.values()).enumerate() {
            if columns.contains(class) {
                let (line, at) = tile.locate(row, class - columns.start);
                out.line(line)[at] = gradient;
            }
        }
    }

    fn write_target_gradient(&self, band: &Band, sink: &Sink, weights: &Matrix) {
        let (logs, smoothing) = (self.measured.logs(band.cx()), self.smoothing);
        let [maxima, log_sums] = logs.arrays();
        band.for_tiles(|tile| {
            let (logits, weights) = (self.measured.logits(tile), weights.load(tile));
            let sweep = Sweep::new(tile, [&logits, &weights], [maxima, log_sums, self.upstream.values()]);
            sink.write(tile, |out| {
                dispatch!(band.cx(), simd => sweep.map(simd, out, #[inline(always)] |[x, weight], row| {
                    smoothing.target_gradient(x, weight, row)
                }));
            });
        });
    }
}

#[derive(Clone, Copy)]
struct Distances {
    shrink: f64,
}

impl Formula<2, 1> for Distances {
    #[inline(always)]
    fn term<V: Lanes>(self, [x, dense]: [V; 2], [max]: [V; 1]) -> V {
        distance_term(x, dense, max, self.shrink)
    }
}

#[derive(Clone, Copy)]
struct Others;

impl Formula<2, 1> for Others {
    #[inline(always)]
    fn term<V: Lanes>(self, [x, dense]: [V; 2], [pivot]: [V; 1]) -> V {
        other_term(x, dense, pivot)
    }
}

fn write_zeros<C: Compute>(tile: &Tile, out: &mut LinesMut<C>) {
    let sweep = Sweep::new(tile, [], []);
    dispatch!(tile.cx(), simd => sweep.map(simd, out, #[inline(always)] |[], []| Lanes::splat(0.0)));
}
