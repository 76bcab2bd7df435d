//! Softmax cross-entropy.
//!
//! Labels, probabilities, class weights and smoothing all come down to a coefficient `a[c]` per
//! class. The loss is `-Σ a[c] log p[c]`, and its gradient is `p[c] Σa - a[c]`. A [`Target`] holds
//! the coefficients as a mass on one label plus a multiple of a dense vector `b`: the class weights
//! under smoothing, or the weighted probabilities.

use crate::rounding::narrow_for;
use crate::softmax::{Row, log_probability, term};
use crate::{DType, Float, Lanes};

/// `coefficient * value`, where a coefficient of zero cancels even an infinity.
#[inline(always)]
fn weighted<V: Lanes>(coefficient: V, value: V) -> V {
    V::select(coefficient.is_zero(), V::splat(0.0), coefficient * value)
}

/// How label smoothing divides a row's mass.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Smoothing {
    /// What stays with the target.
    pub keep: f64,
    /// What each class gets.
    pub share: f64,
    /// A power of two that is no more than one over the number of classes. A sum over the classes
    /// is formed at this scale, where logits masked with the least float do not overflow it.
    pub shrink: f64,
}

impl Smoothing {
    /// Smoothing by `amount` over `classes`.
    pub fn new(amount: f64, classes: u64) -> Self {
        Self {
            keep: 1.0 - amount,
            share: amount / classes as f64,
            shrink: 1.0 / classes.next_power_of_two() as f64,
        }
    }

    /// The `b[c]` of a target probability.
    #[inline(always)]
    pub fn coefficient<V: Lanes>(self, probability: V, weight: V) -> V {
        (probability * V::splat(self.keep) + V::splat(self.share)) * weight
    }

    /// The gradient for a target probability.
    #[inline(always)]
    pub fn target_gradient<V: Lanes>(self, logit: V, weight: V, row: [V; 3]) -> V {
        let [max, log_sum, upstream] = row;
        let factor = upstream * V::splat(self.keep) * weight;
        weighted(factor, V::splat(0.0) - log_probability(logit, max, log_sum)).canonical()
    }
}

/// One term of a row's distance. `shrink` is [`Smoothing::shrink`] for labels, and 1 for probabilities.
#[inline(always)]
pub fn distance_term<V: Lanes>(logit: V, dense: V, max: V, shrink: f64) -> V {
    weighted(dense * V::splat(shrink), max - logit)
}

/// A class's `b[c]`, unless its logit alone is the largest.
#[inline(always)]
pub fn other_term<V: Lanes>(logit: V, dense: V, pivot: V) -> V {
    V::select(pivot.is_lt(logit), V::splat(0.0), dense)
}

/// Whether a row with this [`Row::rest`] has a probability above one half.
#[inline(always)]
pub fn is_confident<W: Lanes>(rest: W) -> W::Mask {
    rest.is_lt(W::splat(1.0))
}

/// A row's coefficients.
#[derive(Clone, Copy)]
pub struct Target<V: Lanes> {
    /// The logit of the label.
    label_logit: V,
    /// The class weight of the label.
    label_weight: V::Wide,
    /// The coefficient of the label, apart from its dense share.
    label_mass: V::Wide,
    /// The multiple of `b`.
    share: V::Wide,
    /// The exact sum of `b`, rounded to the compute type.
    dense_mass: V::Wide,
    /// The exact sum of each class's [`distance_term`], rounded to the compute type, at full scale.
    distance: V::Wide,
}

impl<V: Lanes> Target<V> {
    /// A class label. `weights` and `distance` are sums over the class weights; both may be zero
    /// when there is no smoothing.
    #[inline(always)]
    pub fn label(logit: V, weight: V, smoothing: Smoothing, weights: V, distance: V) -> Self {
        Self {
            label_logit: logit,
            label_weight: weight.widen(),
            label_mass: weight.widen() * V::Wide::splat(smoothing.keep),
            share: V::Wide::splat(smoothing.share),
            dense_mass: weights.widen(),
            distance: distance.widen() * V::Wide::splat(1.0 / smoothing.shrink),
        }
    }

    /// Probabilities, whose coefficients sum to `mass`.
    #[inline(always)]
    pub fn probabilities(mass: V, distance: V) -> Self {
        let zero = V::splat(0.0);
        Self::label(zero, zero, Smoothing { keep: 0.0, share: 1.0, shrink: 1.0 }, mass, distance)
    }

    #[inline(always)]
    fn mass(self) -> V::Wide {
        self.label_mass + self.share * self.dense_mass
    }

    /// The row's loss.
    #[inline(always)]
    pub fn loss(self, row: Row<V>) -> V {
        let label = weighted(self.label_mass, row.max.widen() - self.label_logit.widen());
        V::narrow(label + self.share * self.distance + self.mass() * row.log_sum()).canonical()
    }

    /// The parameters with which [`crate::softmax::probability`] is the gradient of any logit but
    /// the label's, when there is no dense part.
    #[inline(always)]
    pub fn sparse_parameters(self, row: Row<V>, upstream: V) -> [V; 3] {
        row.scaled(upstream.widen() * self.mass())
    }

    /// The parameters of [`dense_gradient`]. For probabilities, `others` is the exact sum of each
    /// class's [`other_term`]; it is read only in rows that [are confident](is_confident).
    #[inline(always)]
    pub fn dense_parameters(self, row: Row<V>, upstream: V, others: Option<V>) -> [V; 5] {
        let (upstream, zero) = (upstream.widen(), V::Wide::splat(0.0));
        let [pivot, _, scale] = row.scaled(upstream * self.mass());
        let (mut top, mut top_share) = (self.mass() * row.top, self.share);
        if let Some(others) = others {
            // `A p - a` is then `(A - a) - A (1 - p)`, of which both parts may be tiny.
            let by_rest = others.widen() - self.mass() * (row.rest * row.top);
            top = V::Wide::select(is_confident(row.rest), by_rest, top);
            top_share = V::Wide::select(is_confident(row.rest), zero, top_share);
        }
        let share = V::narrow(upstream * self.share);
        [pivot, V::narrow(upstream * top), V::narrow(upstream * top_share), scale, share]
    }

    /// The gradient of the label's logit.
    #[inline(always)]
    pub fn label_gradient(self, row: Row<V>, upstream: V) -> V {
        let is_top = row.pivot.widen().is_lt(self.label_logit.widen());
        let other = term(self.label_logit, row.pivot).widen() * row.scale;
        let coefficient = self.label_mass + self.share * self.label_weight;
        let direct = self.mass() * V::Wide::select(is_top, row.top, other) - coefficient;
        let elsewhere = self.share * (self.dense_mass - self.label_weight);
        let by_rest = elsewhere - self.mass() * (row.rest * row.top);
        let confident = is_top & is_confident(row.rest);
        V::narrow(upstream.widen() * V::Wide::select(confident, by_rest, direct)).canonical()
    }
}

/// The gradient of a logit whose `b[c]` is `dense`, from its term and
/// [`Target::dense_parameters`].
#[inline(always)]
pub fn dense_gradient<V: Lanes>(logit: V, term: V, dense: V, parameters: [V; 5]) -> V {
    let [pivot, top, top_share, scale, share] = parameters;
    let is_top = pivot.is_lt(logit);
    (V::select(is_top, top, term * scale) - weighted(V::select(is_top, top_share, share), dense))
        .canonical()
}

/// The upstream gradient of each row under a mean. A mean over nothing has a gradient of zero.
pub fn mean_upstream<F: Float>(upstream: F, divisor: f64) -> F {
    if divisor == 0.0 { F::splat(0.0) } else { F::narrow(upstream.widen() / divisor) }
}

/// The mean under class weights, from the two exact sums rounded to the compute type. Over no
/// weight it is NaN, even if smoothing has left a loss.
pub fn weighted_mean<F: Float>(losses: F, weights: F, dtype: DType) -> F {
    if weights.is_zero() { F::nan() } else { narrow_for(dtype, losses.widen() / weights.widen()) }
}
