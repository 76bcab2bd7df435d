//! The reference for fingerprints.

use samebits_math::fingerprint::{Digest, key};
use samebits_math::value::real;

use crate::tensor::bits;
use crate::{DType, View};

pub(super) fn digest(input: &View) -> Digest {
    let dtype = input.dtype().component();
    let mut bytes = Vec::new();
    for position in 0..input.shape().elements() {
        for part in input.bytes_at(&input.shape().coordinates(position)).chunks(dtype.size()) {
            let is_nan = dtype.nan_threshold().is_some() && real(dtype, bits(part) as u64).is_nan();
            let is_true = dtype == DType::Bool && part != [0];
            bytes.extend(part.iter().map(|&byte| if is_nan || is_true { 0xff } else { byte }));
        }
    }
    let words = bytes.chunks(8).map(|word| bits(word) as u64);
    words
        .zip(0..)
        .fold(Digest::default(), |digest, (word, position)| digest.plus(word, key(position)))
}
