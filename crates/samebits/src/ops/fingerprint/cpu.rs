//! Fingerprints on the CPU.

use samebits_math::fingerprint::{Digest, KEY_STEP, Normaliser, key};

use crate::cpu::panel::{Flat, Tile};
use crate::cpu::simd::dispatch;
use crate::tensor::bits;
use crate::{Context, View};

pub(super) fn digest(cx: &Context, input: &View) -> Digest {
    let (flat, normaliser) = (Flat::new(input), Normaliser::new(input.dtype()));
    let step = |digest: &mut Digest, tile: &Tile| {
        let (bytes, first_word) = (
            flat.read(cx, tile.columns()),
            tile.columns().start as u128 * input.dtype().size() as u128 / 8,
        );
        *digest =
            digest.merge(dispatch!(cx, _ => mix(bytes.values(), first_word as u64, normaliser)));
    };
    Flat::fold(cx, &[&flat], Digest::default, step, Digest::merge)
}

#[inline(always)]
fn mix(bytes: &[u8], first_word: u64, normaliser: Normaliser) -> Digest {
    let (words, rest) = bytes.as_chunks();
    let (mut digest, mut key) = (Digest::default(), key(first_word));
    for &word in words {
        digest = digest.plus(normaliser.apply(u64::from_le_bytes(word)), key);
        key = key.wrapping_add(KEY_STEP);
    }
    if rest.is_empty() { digest } else { digest.plus(normaliser.apply(bits(rest) as u64), key) }
}
