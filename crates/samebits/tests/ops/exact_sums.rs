//! Sums and means are the nearest number to the true result, as arithmetic on 2400 bits finds it.

use proptest::prelude::*;
use samebits::{DType, SegmentOp, SegmentReduce, Tensor, View};

use crate::support::*;

const PRECISION: usize = 2400;

fn decode(dtype: DType, bits: u64) -> f64 {
    reals(View::from_bytes(&bits.to_le_bytes()[..dtype.size()], dtype, &[]).unwrap())[0]
}

/// The number of `dtype` nearest to `total / divisor`, by bisection on its bits.
fn nearest(dtype: DType, total: &Big, divisor: usize) -> f64 {
    let infinity = dtype.nan_threshold().unwrap();
    let value = |bits| big(decode(dtype, bits), PRECISION);
    // For rounding, infinity stands one step past the largest number.
    let value =
        |bits| if bits == infinity { value(bits - 1) * 2 - value(bits - 2) } else { value(bits) };
    let size = if *total < Big::ZERO { -total.clone() } else { total.clone() } * 2;
    let (mut low, mut high) = (0, infinity);
    while low < high {
        let middle = low.midpoint(high);
        let boundary = (value(middle) + value(middle + 1)) * divisor;
        if size > boundary || (size == boundary && middle % 2 == 1) {
            low = middle + 1
        } else {
            high = middle
        }
    }
    if *total < Big::ZERO { -decode(dtype, low) } else { decode(dtype, low) }
}

/// Finite terms that tie, cancel, underflow and overflow far more often than random ones would.
fn awkward_terms(dtype: DType, count: usize, random: &mut Random) -> Vec<f64> {
    let (infinity, fraction) = (dtype.nan_threshold().unwrap(), dtype.precision() as usize - 1);
    let exponents = (infinity >> fraction) as usize;
    let spread = [1, 3, fraction + 3, 3 * fraction, exponents][random.below(5)].min(exponents);
    let base =
        [0, exponents - spread, random.below(exponents - spread + 1)][random.below(4).min(2)];
    let cleared = [0, random.below(fraction + 1)][random.below(2)];
    let mut terms = Vec::<f64>::new();
    while terms.len() < count {
        let bits =
            ((base + random.below(spread)) as u64) << fraction | random.word() >> (64 - fraction);
        terms.push(match random.below(5) {
            0 if !terms.is_empty() => -terms[random.below(terms.len())],
            1 | 2 => -decode(dtype, bits >> cleared << cleared),
            _ => decode(dtype, bits >> cleared << cleared),
        });
    }
    terms
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn every_kind_of_sum_is_correctly_rounded(
        dtype in float_dtype(),
        count in prop_oneof![4 => 1..8usize, 1 => 8..300usize],
        width in prop_oneof![1..4usize, 5..10usize],
        seed: u64,
    ) {
        let mut random = Random(seed);
        let rows: Vec<_> = (0..width).map(|_| awkward_terms(dtype, count, &mut random)).collect();
        let totals: Vec<Big> = rows.iter().map(|row| row.iter().map(|&term| big(term, PRECISION)).sum()).collect();
        let expected = |divisor| totals.iter().map(|total| nearest(dtype, total, divisor)).collect::<Vec<_>>();
        let (sums, means) = (expected(1), expected(count));

        let by_rows = tensor(dtype, &rows.concat(), &[width, count]);
        let by_columns: Tensor = by_rows.view().permute(&[1, 0]).unwrap().to_tensor().unwrap();
        for context in contexts() {
            context.install(|| {
                for (terms, axis) in [(&by_rows, 1), (&by_columns, 0)] {
                    assert_holds(&samebits::sum(terms, axis).unwrap(), &sums);
                    assert_holds(&samebits::mean(terms, axis).unwrap(), &means);
                }
                for (op, expected) in [(SegmentOp::Sum, &sums), (SegmentOp::Mean, &means)] {
                    let options = SegmentReduce { op, ..Default::default() };
                    assert_holds(&samebits::segment_reduce(&by_columns, &vec![0; count], &options).unwrap(), expected);
                }
            });
        }
    }
}

#[test]
fn long_sums_that_cancel_across_tiles_are_exact() {
    let mut random = Random(5);
    for dtype in DType::ARITHMETIC {
        for _ in 0..6 {
            let terms = awkward_terms(dtype, 50_000, &mut random);
            let all: Vec<_> =
                terms.iter().copied().chain(terms[1..].iter().map(|term| -term)).collect();
            for context in contexts() {
                assert_holds(
                    &context.install(|| samebits::sum(&vector(dtype, &all), ..)).unwrap(),
                    &[terms[0] + 0.0],
                );
            }
        }
    }
}
