//! Elementary functions. The polynomials are minimax fits, found by the Remez exchange.

use crate::rounding::{add_to_exponent, magic, pow2};
use crate::{Float, Lanes, WideLanes};

/// ln 2 to 32 bits, whose product with an exponent is exact, and what remains of it.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];

/// What `exp` needs to know about a type.
struct Exp {
    /// ln 2 in two parts, such that subtracting a multiple of the first is exact.
    ln_2: [f64; 2],
    /// `(exp(r) - 1 - r) / r²` for `|r| <= ln(2) / 2`, in ascending powers.
    polynomial: &'static [f64],
    /// Below the first the result is zero, and above the second it is infinite.
    range: [f64; 2],
}

impl Exp {
    const SINGLE: Self = Self {
        ln_2: [core::f32::consts::LN_2 as f64, -1.904_654_299_957_768e-9],
        polynomial: &[
            0.4999999403953552,
            0.16666527092456818,
            0.04166826605796814,
            0.008368070237338543,
            0.0013817863073199987,
        ],
        range: [-104.0, 89.0],
    };

    const DOUBLE: Self = Self {
        ln_2: LN_2,
        polynomial: &[
            0.5000000000000004,
            0.1666666666666646,
            0.041666666666572406,
            0.008333333333480766,
            0.001388888893355296,
            0.00019841269510955967,
            2.480150270219251e-05,
            2.7557599099017853e-06,
            2.762706598709541e-07,
            2.4992011613013867e-08,
        ],
        range: [-746.0, 710.0],
    };

    #[inline(always)]
    const fn of<V: Lanes>() -> &'static Self {
        if V::Scalar::SINGLE { &Self::SINGLE } else { &Self::DOUBLE }
    }
}

#[inline(always)]
fn horner<V: Lanes>(x: V, ascending: &[f64]) -> V {
    let mut power = ascending.len() - 1;
    let mut value = V::splat(ascending[power]);
    while power > 0 {
        power -= 1;
        value = value.madd(x, V::splat(ascending[power]));
    }
    value
}

/// `exp(x)` as `fraction * 2^exponent`.
///
/// 1. Adding a magic number rounds `x / ln 2` to an integer `n`.
/// 2. `r = x - n ln 2`, in two steps of which the first is exact.
/// 3. A polynomial gives `exp(r)`.
#[inline(always)]
fn split_exp<V: Lanes>(x: V) -> (V, V) {
    let Exp { ln_2, polynomial, .. } = *Exp::of::<V>();
    let magic = V::splat(magic::<V::Scalar>(0));
    let n = x.madd(V::splat(core::f64::consts::LOG2_E), magic) - magic;
    let r = n.madd(V::splat(-ln_2[1]), n.madd(V::splat(-ln_2[0]), x));
    let one = V::splat(1.0);
    (horner(r, polynomial).madd(r, one).madd(r, one), n)
}

/// `exp(x)`, within 1 ULP in `f32` and 1.5 ULP in `f64`. `exp(0)` is exactly 1.
#[inline(always)]
pub fn exp<V: Lanes>(x: V) -> V {
    let [least, most] = Exp::of::<V>().range;
    let (fraction, n) = split_exp(x);
    // Halving the exponent keeps the first product normal, so that only the second rounds.
    let magic = V::splat(magic::<V::Scalar>(0));
    let half = (n * V::splat(0.5) + magic) - magic;
    let value = add_to_exponent(fraction, half) * add_to_exponent(V::splat(1.0), n - half);
    let value = V::select(x.is_lt(V::splat(least)), V::splat(0.0), value);
    V::select(x.is_le(V::splat(most)), value, x + V::splat(f64::INFINITY))
}

/// [`exp`] for `x <= 0`, in fewer steps. NaN gives zero, so the result always lies in [0, 1].
#[inline(always)]
pub fn exp_nonpositive<V: Lanes>(x: V) -> V {
    let (fraction, n) = split_exp(x);
    fraction.scale_down(n, V::splat(Exp::of::<V>().range[0]).is_le(x))
}

/// `ln(1 + x)` for finite `x >= 0`, within 1.5 ULP. NaN gives NaN.
///
/// 1. `1 + x` is rounded to `2^k (1 + f)` with `1 + f` between √½ and √2.
/// 2. `ln(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`, rearranged so that `f` leads.
/// 3. What step 1 lost, divided by `1 + x`, is added back.
#[inline(always)]
pub fn log1p_nonnegative<W: WideLanes>(x: W) -> W {
    /// `(2 atanh(s) / s - 2) / s²` in ascending powers of `s²`.
    const ATANH: [f64; 7] = [
        0.6666666666666685,
        0.3999999999970159,
        0.28571428684284594,
        0.2222220409464359,
        0.18183295462161195,
        0.15320551473234648,
        0.14734067808209783,
    ];
    let (one, integers) = (W::splat(1.0), W::splat(pow2(52)));
    let sum = one + x;
    let exponent = sum.bits_sub(W::splat(core::f64::consts::FRAC_1_SQRT_2)).bits_shr(52);
    let k = exponent.or(integers) - integers;
    let f = sum.bits_sub(exponent.bits_shl(52)) - one;

    let s = f / (W::splat(2.0) + f);
    let half_square = W::splat(0.5) * f * f;
    let series = s * (half_square + s * s * horner(s * s, &ATANH));

    let lost = (x - (sum - one)) / sum;
    k * W::splat(LN_2[0]) + (f - (half_square - (series + (k * W::splat(LN_2[1]) + lost))))
}
