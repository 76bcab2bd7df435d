//! Softmax with a denominator that no order of addition can change.
//!
//! 1. [`Leaders`] finds a row's largest logit `m` and second largest `r`.
//! 2. Each [`term`], `exp(min(x, r) - r)`, is added in fixed point by [`Tally`] and [`Denominator`].
//! 3. [`Row`] takes off the largest logit's term, exactly 1, and scales what is left by
//!    `exp(r - m)`. Measuring from `r` keeps that remainder accurate however small it is.

use crate::elementary::{exp, exp_nonpositive, log1p_nonnegative};
use crate::rounding::{magic, odd_sum, pow2, two_sum};
use crate::{Float, Lanes, WideLanes};

/// The two largest logits of a row, equal if the largest is tied. NaN counts as +inf.
#[derive(Clone, Copy)]
pub struct Leaders<V> {
    /// The largest.
    pub first: V,
    /// The second largest.
    pub second: V,
}

impl<V: Lanes> Leaders<V> {
    /// The leaders of no logits.
    #[inline(always)]
    pub fn none() -> Self {
        Self { first: V::splat(f64::NEG_INFINITY), second: V::splat(f64::NEG_INFINITY) }
    }

    /// Takes in one more logit.
    #[inline(always)]
    pub fn plus(self, logit: V) -> Self {
        let logit = logit.min_or(V::splat(f64::INFINITY));
        Self {
            first: self.first.max_or(logit),
            second: self.first.min_or(logit).max_or(self.second),
        }
    }

    /// The leaders of the logits of both.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        Self { second: self.second.max_or(other.second), ..self }.plus(other.first)
    }

    /// The largest logit. Which zero was met first must not matter, so a zero is +0.
    #[inline(always)]
    pub fn max(self) -> V {
        self.first + V::splat(0.0)
    }

    /// What terms are measured from: the second largest logit, or the largest if it is alone.
    #[inline(always)]
    pub fn pivot(self) -> V {
        V::select(self.second.is_eq(V::splat(f64::NEG_INFINITY)), self.first, self.second)
    }
}

/// A logit's term in the denominator. It lies in [0, 1], even in a row that holds NaN.
#[inline(always)]
pub fn term<V: Lanes>(logit: V, pivot: V) -> V {
    exp_nonpositive(logit.min_or(pivot) - pivot)
}

/// The units of the two halves of a fixed-point term, as powers of two.
const fn units<F: Float>() -> (i32, i32) {
    if F::SINGLE { (-20, -41) } else { (-41, -82) }
}

/// The sum of a few terms, each rounded to a multiple of 2^-41 (`f32`) or 2^-82 (`f64`).
///
/// The fields are integers in the bits of floats. Each includes a magic number per term, which
/// [`Tally::close`] takes off.
#[derive(Clone, Copy)]
pub struct Tally<V> {
    /// The sum of the upper halves.
    pub high: V,
    /// The sum of the lower halves.
    pub low: V,
}

impl<V: Lanes> Tally<V> {
    /// The most terms that fit.
    pub const CAPACITY: usize = 2047;

    /// The sum of nothing.
    #[inline(always)]
    pub fn zero() -> Self {
        Self { high: V::splat(0.0), low: V::splat(0.0) }
    }

    /// Adds one term.
    #[inline(always)]
    pub fn plus(self, term: V) -> Self {
        let (high_unit, low_unit) = units::<V::Scalar>();
        let high_magic = V::splat(magic::<V::Scalar>(high_unit));
        let high = term + high_magic;
        // The sum of the magic numbers is representable, and taking `high` from it is exact.
        let low = term + ((high_magic + V::splat(magic::<V::Scalar>(low_unit))) - high);
        self.merge(Self { high, low })
    }

    /// The sum of the terms of both.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        Self { high: self.high.bits_add(other.high), low: self.low.bits_add(other.low) }
    }

    /// The value, given how many terms went in.
    #[inline(always)]
    pub fn close(self, terms: usize) -> Denominator<V::Wide> {
        #[inline(always)]
        fn value<V: Lanes>(half: V, unit: i32, terms: usize) -> V::Wide {
            let magic = V::Scalar::splat(magic::<V::Scalar>(unit)).to_raw();
            let count = half.bits_sub(V::splat_bits(magic.wrapping_mul(terms as u64)));
            count.bits_as_count() * V::Wide::splat(pow2(unit))
        }
        debug_assert!(terms <= Self::CAPACITY);
        let (high_unit, low_unit) = units::<V::Scalar>();
        Denominator {
            whole: V::Wide::splat(0.0),
            high: value(self.high, high_unit, terms),
            low: value(self.low, low_unit, terms),
        }
    }
}

/// The exact sum of up to 2^53 fixed-point terms, in three digits that are each exact in `f64`.
#[derive(Clone, Copy)]
pub struct Denominator<W> {
    /// An integer.
    pub whole: W,
    /// A multiple of 2^-41, below 2^11.
    pub high: W,
    /// A multiple of the terms' quantum, below 2^52 of them.
    pub low: W,
}

impl<W: WideLanes> Denominator<W> {
    /// The sum of the terms of both.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        #[inline(always)]
        fn carry<W: WideLanes>(digit: W, unit: i32) -> (W, W) {
            let magic = W::splat(magic::<f64>(unit));
            let carried = (digit + magic) - magic;
            (carried, digit - carried)
        }
        let (to_high, low) = carry(self.low + other.low, -41);
        let (to_whole, high) = carry(self.high + other.high + to_high, 0);
        Self { whole: self.whole + other.whole + to_whole, high, low }
    }

    /// The sum less 1, rounded once (Boldo and Melquiond's sum of three).
    #[inline(always)]
    fn less_one(self) -> W {
        let (fraction, fraction_error) = two_sum(self.high, self.low);
        let (sum, error) = two_sum(self.whole - W::splat(1.0), fraction);
        sum + odd_sum(error, fraction_error)
    }
}

/// What is known of a row once its terms are added. In a row with NaN or +inf, or with only -inf,
/// every `f64` field is NaN.
#[derive(Clone, Copy)]
pub struct Row<V: Lanes> {
    /// The largest logit.
    pub max: V,
    /// What terms are measured from.
    pub pivot: V,
    /// The sum of `exp(x - max)` over every logit but the largest.
    pub rest: V::Wide,
    /// The probability of the largest logit.
    pub top: V::Wide,
    /// What turns the term of any other logit into its probability.
    pub scale: V::Wide,
}

impl<V: Lanes> Row<V> {
    /// Finishes a row.
    #[inline(always)]
    pub fn new(leaders: Leaders<V>, denominator: Denominator<V::Wide>) -> Self {
        let (max, pivot) = (leaders.max(), leaders.pivot());
        let (margin, lost) = two_sum(pivot.widen(), -max.widen());
        let mut gap = exp_nonpositive(margin);
        if !V::Scalar::SINGLE {
            gap = V::Wide::select(gap.is_zero(), gap, gap + gap * lost);
        }
        let rest =
            V::Wide::select(max.widen().finite(), denominator.less_one() * gap, Lanes::nan());
        let top = V::Wide::splat(1.0) / (V::Wide::splat(1.0) + rest);
        Self { max, pivot, rest, top, scale: gap * top }
    }

    /// The log of the denominator, less `max`. The two stay apart, since their sum would lose
    /// this one when the logits are huge.
    #[inline(always)]
    pub fn log_sum(self) -> V::Wide {
        log1p_nonnegative(self.rest)
    }

    /// The `[pivot, top, scale]` with which [`probability`] comes out multiplied by `factor`.
    #[inline(always)]
    pub fn scaled(self, factor: V::Wide) -> [V; 3] {
        [self.pivot, V::narrow(factor * self.top), V::narrow(factor * self.scale)]
    }
}

/// The softmax of one logit, from its [`term`] and [`Row::scaled`].
#[inline(always)]
pub fn probability<V: Lanes>(logit: V, term: V, [pivot, top, scale]: [V; 3]) -> V {
    V::select(pivot.is_lt(logit), top, term * scale).canonical()
}

/// The log-softmax of one logit, from [`Row::max`] and [`Row::log_sum`].
#[inline(always)]
pub fn log_probability<V: Lanes>(logit: V, max: V, log_sum: V) -> V {
    ((logit - max) - log_sum).canonical()
}

/// The gradient through softmax. `dot` is the row's exact sum of `upstream * output`.
#[inline(always)]
pub fn softmax_gradient<V: Lanes>(upstream: V, output: V, dot: V) -> V {
    (output * (upstream - dot)).canonical()
}

/// The gradient through log-softmax. `total` is the row's exact sum of `upstream`.
#[inline(always)]
pub fn log_softmax_gradient<V: Lanes>(upstream: V, output: V, total: V) -> V {
    (upstream - exp(output) * total).canonical()
}
