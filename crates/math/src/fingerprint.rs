//! The fingerprint: 128 bits over a tensor's dtype, shape and elements.
//!
//! The elements, in logical order and little-endian, are cut into 64-bit words, the last padded
//! with zeros. Each word is mixed with its position and the mixes are summed, so the words can be
//! visited in any order. It is not cryptographic.

use crate::DType;

/// The distance between the keys of neighbouring words: 2^64 over the golden ratio.
pub const KEY_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// The key of the word at `position`.
#[inline(always)]
pub fn key(position: u64) -> u64 {
    position.wrapping_add(1).wrapping_mul(KEY_STEP)
}

/// Rounds of Philox-2x32 without a key: a bijection whose one multiplication, 32 by 32 bits, is
/// fast on every processor.
#[inline(always)]
fn rounds<const COUNT: usize>(mut state: u64) -> u64 {
    for _ in 0..COUNT {
        let product = (state & 0xffff_ffff) * 0xd256_d193;
        state = (product ^ (state & !0xffff_ffff)).rotate_left(32);
    }
    state
}

/// Sets every bit of each element of a word that is a NaN, or a true bool.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Normaliser {
    /// The top bit of each element, or nothing for integers.
    tops: u64,
    /// What makes an element's other bits carry into its top bit if it is to be replaced.
    addend: u64,
    /// The top bits that ask for replacement by themselves.
    truths: u64,
    top_bit: u32,
}

impl Normaliser {
    /// The normaliser for elements of `dtype`.
    pub fn new(dtype: DType) -> Self {
        let top_bit = 8 * dtype.component().size() as u32 - 1;
        let ones = u64::MAX / (u64::MAX >> (63 - top_bit));
        let (tops, is_bool) = (ones << top_bit, dtype == DType::Bool);
        let truths = if is_bool { tops } else { 0 };
        match dtype.nan_threshold().or(is_bool.then_some(0)) {
            Some(most) => Self { tops, addend: !tops - most * ones, truths, top_bit },
            None => Self { tops: 0, addend: 0, truths, top_bit },
        }
    }

    /// What [`Self::is_needed`] asks for, of one word.
    #[inline(always)]
    pub fn suspicion(self, word: u64) -> u64 {
        (word & !self.tops) + self.addend
    }

    /// Whether any of some words may need replacing, given the bitwise or of their suspicions.
    pub fn is_needed(self, suspicions: u64) -> bool {
        (suspicions & self.tops) | self.truths != 0
    }

    /// The word as the fingerprint sees it.
    #[inline(always)]
    pub fn apply(self, word: u64) -> u64 {
        let flags = (self.suspicion(word) & self.tops) | (word & self.truths);
        word | flags | (flags - (flags >> self.top_bit))
    }
}

/// The sum of the mixes of some words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Digest(pub u64, pub u64);

impl Digest {
    /// Adds a normalised word under its [`key`]. No two pairs of word and key have the same mix.
    #[inline(always)]
    pub fn plus(self, word: u64, key: u64) -> Self {
        let first = rounds::<4>(word ^ key);
        self.merge(Self(first, rounds::<2>(first ^ key)))
    }

    /// The digest of the words of both.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0), self.1.wrapping_add(other.1))
    }

    /// The fingerprint of a tensor whose elements have this digest.
    pub fn finish(self, dtype: DType, shape: impl IntoIterator<Item = u64>) -> u128 {
        let Self(mut left, mut right) = self;
        for (position, word) in (0..).zip([dtype as u64].into_iter().chain(shape)) {
            left ^= rounds::<10>(rounds::<10>(word ^ key(position)) ^ right);
            right ^= rounds::<10>(left);
            left ^= rounds::<10>(right);
        }
        u128::from(left) << 64 | u128::from(right)
    }
}
