//! Matrix products. An exact sum would cost too much here, so the order of the terms is fixed.
//!
//! The terms of one result are cut into blocks of [`BLOCK`]. Each block is a chain of fused
//! multiply-adds from +0, in ascending order. The blocks are added in ascending order, and then the
//! bias. Nothing else enters, so a kernel may tile rows and columns in any way.

use crate::Lanes;

/// The terms in each chain but the last.
pub const BLOCK: usize = 256;

/// A chain, one term longer.
#[inline(always)]
pub fn link<V: Lanes>(chain: V, a: V, b: V) -> V {
    a.fma(b, chain)
}

/// The total of the earlier blocks and the next. A kernel may take the first block as it is.
#[inline(always)]
pub fn join<V: Lanes>(total: V, chain: V) -> V {
    total + chain
}

/// The result, where `bias` is zero if there is none. Any zero becomes +0, so that terms of zero
/// change nothing.
#[inline(always)]
pub fn finish<V: Lanes>(total: V, bias: V) -> V {
    (total + bias + V::splat(0.0)).canonical()
}
