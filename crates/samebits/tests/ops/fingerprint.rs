//! What a fingerprint sees, and what it does not.

use std::collections::HashSet;

use samebits::{DType, Fingerprint, Tensor, View};

use crate::support::*;

fn of<'a>(view: impl Into<View<'a>>) -> u128 {
    samebits::fingerprint(view).unwrap().0
}

#[test]
fn swaps_repeats_and_signs_are_seen() {
    everywhere(|dtype| {
        let all: [&[f64]; 9] = [
            &[1.0, 2.0],
            &[2.0, 1.0],
            &[3.0, 3.0],
            &[5.0, 5.0],
            &[1.0],
            &[-1.0],
            &[0.0],
            &[-0.0],
            &[0.0, 0.0],
        ];
        assert_eq!(
            all.iter().map(|values| of(&vector(dtype, values))).collect::<HashSet<_>>().len(),
            all.len()
        );
    });
}

#[test]
fn the_dtype_and_the_shape_are_seen() {
    let shapes: [&[usize]; 8] = [&[], &[1], &[1, 1], &[0], &[0, 3], &[3, 0], &[2, 3], &[3, 2]];
    let zeros = DType::ALL
        .iter()
        .flat_map(|&dtype| shapes.map(|shape| of(&Tensor::zeros(dtype, shape).unwrap())));
    assert_eq!(zeros.collect::<HashSet<_>>().len(), DType::ALL.len() * shapes.len());
}

#[test]
fn only_nans_and_truths_are_merged() {
    for (dtype, merged) in [
        (DType::Bool, 255),
        (DType::U8, 1),
        (DType::F8E4M3, 2),
        (DType::F8E5M2, 6),
        (DType::F16, 2046),
        (DType::BF16, 254),
    ] {
        let patterns = 1usize << (8 * dtype.size());
        let one = |bits: usize| {
            of(View::from_bytes(&bits.to_le_bytes()[..dtype.size()], dtype, &[]).unwrap())
        };
        assert_eq!(
            (0..patterns).map(one).collect::<HashSet<_>>().len(),
            patterns - merged + 1,
            "{dtype}"
        );
    }
    assert_eq!(of(&[[f64::NAN, 1.0]]), of(&[[f64::from_bits(u64::MAX - 5), 1.0]]));
    assert_ne!(of(&[f64::NAN]), of(&[INF]));
}

#[test]
fn flipping_any_bit_changes_half_the_fingerprint() {
    let mut words = [0u64; 40];
    let (original, mut changes) = (of(&words), [0; 128]);
    for flip in 0..40 * 64 {
        words[flip / 64] = 1 << (flip % 64);
        let difference = of(&words) ^ original;
        (0..128).for_each(|bit| changes[bit] += (difference >> bit & 1) as i32);
        words[flip / 64] = 0;
    }
    // Five standard deviations of 2560 fair coins.
    assert!(changes.iter().all(|count| (count - 1280).abs() < 127), "{changes:?}");
}

#[test]
fn no_two_pairs_of_flips_cancel() {
    let flips: Vec<_> =
        (0..8).flat_map(|word| (0..64).map(move |bit| (word, 1u64 << bit))).collect();
    let mut seen = HashSet::new();
    for (index, first) in flips.iter().enumerate() {
        for second in &flips[..index] {
            let mut words = [0u64; 8];
            words[first.0] ^= first.1;
            words[second.0] ^= second.1;
            assert!(seen.insert(of(&words)), "{words:x?}");
        }
    }
}

#[test]
fn a_fingerprint_prints_and_parses() {
    let text = "000000000000000000000000000000af";
    assert_eq!((text.parse(), Fingerprint(0xaf).to_string()), (Ok(Fingerprint(0xaf)), text.into()));
    assert!("af".parse::<Fingerprint>().is_err());
}
