//! The kernel for one long dot product, in which each lane takes another block of terms.

use samebits_math::Lanes;
use samebits_math::matmul::{BLOCK, join, link};

use crate::Context;
use crate::cpu::Scratch;
use crate::cpu::panel::{Lines, Panel};
use crate::cpu::simd::{Backend, Compute, MAX_LANES, Unrolled, Vector, dispatch};

/// The most terms that [`dot`] takes.
pub(crate) const DOT_TERMS: usize = MAX_LANES * BLOCK;

/// Joins the chains of the products of `factors` to `total`.
pub(crate) fn dot<C: Compute>(cx: &Context, factors: [&[C]; 2], total: C) -> C {
    #[inline(always)]
    fn chain<C: Compute, S: Backend>(_: S, [a, b]: [Lines<C>; 2], chains: &mut [C]) {
        let lanes = Unrolled::<C, S>::LANES;
        for at in (0..MAX_LANES).step_by(lanes) {
            let mut chain = Unrolled::<C, S>::splat(0.0);
            for term in 0..BLOCK {
                chain = link(
                    chain,
                    Vector::load(&a.line(term)[at..]),
                    Vector::load(&b.line(term)[at..]),
                );
            }
            chain.store(&mut chains[at..]);
        }
    }
    let zero = C::splat(0.0);
    let [a, b] = factors.map(|terms| {
        let padded = (terms.len() < DOT_TERMS).then(|| {
            let mut padded = Scratch::filled(DOT_TERMS, zero);
            padded[..terms.len()].copy_from_slice(terms);
            padded
        });
        let blocks = Lines::new(padded.as_deref().unwrap_or(terms), BLOCK, BLOCK);
        Panel::build(BLOCK, MAX_LANES, |to| C::transpose(cx, blocks, MAX_LANES, to))
    });
    let mut chains = [zero; MAX_LANES];
    dispatch!(cx, simd => chain(simd, [a.lines(), b.lines()], &mut chains));
    chains.into_iter().fold(total, join)
}
