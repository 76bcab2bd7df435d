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
    // NaNs are rare, and looking for them takes half the steps of replacing them.
    let mut suspicions = 0;
    let mut digest = mix_words(
        words,
        first_word,
        #[inline(always)]
        |word| {
            suspicions |= normaliser.suspicion(word);
            word
        },
    );
    if normaliser.is_needed(suspicions) {
        digest = mix_words(
            words,
            first_word,
            #[inline(always)]
            |word| normaliser.apply(word),
        );
    }
    match rest {
        [] => digest,
        _ => digest.plus(normaliser.apply(bits(rest) as u64), key(first_word + words.len() as u64)),
    }
}

#[inline(always)]
fn mix_words(words: &[[u8; 8]], first_word: u64, mut normalise: impl FnMut(u64) -> u64) -> Digest {
    let (mut digest, mut key) = (Digest::default(), key(first_word));
    for &word in words {
        digest = digest.plus(normalise(u64::from_le_bytes(word)), key);
        key = key.wrapping_add(KEY_STEP);
    }
    digest
}
