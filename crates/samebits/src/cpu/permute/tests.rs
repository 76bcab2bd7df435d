use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{DType, Isa, Result, Tensor};

/// For each axis: its size, and on each side a key that orders it in memory and its step.
type Drawn = Vec<(usize, [(u8, isize); 2])>;

fn drawn() -> impl Strategy<Value = Drawn> {
    let size = prop_oneof![1..9usize, 1..70usize, select(&[16, 32, 64, 300][..])];
    let from = (any::<u8>(), select(&[1, 1, 1, 1, 1, -1, 2, 0][..]));
    let to = (any::<u8>(), select(&[1, 1, 1, 1, 1, 1, 1, -1, 2][..]));
    prop::collection::vec((size, [from, to]), 0..5)
        .prop_filter("too large", |axes| axes.iter().map(|a| a.0).product::<usize>() < 20_000)
}

/// The strides and the offset of one side, and the elements that its memory holds.
fn placement(axes: &Drawn, side: usize) -> (Vec<isize>, usize, usize) {
    let mut order: Vec<_> = (0..axes.len()).collect();
    order.sort_by_key(|&axis| axes[axis].1[side].0);
    let (mut strides, mut offset, mut held) = (vec![0; axes.len()], 0, 1);
    for axis in order {
        let (size, step) = (axes[axis].0, axes[axis].1[side].1);
        strides[axis] = step * held as isize;
        offset += if step < 0 { (size - 1) * held } else { 0 };
        held *= (size * step.unsigned_abs()).max(1);
    }
    (strides, offset, held)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_ways_of_large_copies_move_each_element_and_touch_nothing_else(
        axes in drawn(),
        dtype in select(&[DType::U8, DType::U16, DType::U32, DType::U64, DType::C128][..]),
        isa in select(Isa::available().collect::<Vec<_>>()),
        stream in select(&[0, usize::MAX][..]),
        skipped in select(&[0, 0, 3][..]),
    ) {
        let shape: Vec<_> = axes.iter().map(|axis| axis.0).collect();
        let (strides, offset, held) = placement(&axes, 0);
        let noise = |at: usize| ((at as u64).pow(2).wrapping_mul(0x9e37_79b9) >> 24) as u8;
        let source: Vec<_> = (0..held * dtype.size()).map(noise).collect();
        let from = View::strided(&source, dtype, &shape, &strides, offset)?;

        let (strides, offset, held) = placement(&axes, 1);
        let write = |fill: &dyn Fn(ViewMut)| -> Result<Tensor> {
            let mut memory = Tensor::zeros(DType::U8, &[skipped + held * dtype.size()])?;
            let bytes = &mut memory.as_bytes_mut().unwrap()[skipped..];
            fill(ViewMut::strided(bytes, dtype, &shape, &strides, offset)?);
            Ok(memory)
        };
        let cx = Context::current()?.with_isa(isa)?;
        let thresholds = Thresholds { stream, prefetch: 0, search: 0 };
        let found = write(&|to| permute_with(&cx, &from, to, thresholds))?;
        let expected = write(&|mut to| {
            (0..from.shape().elements()).for_each(|at| to.set_bits(at, from.bits_at(at)));
        })?;
        prop_assert!(found.as_bytes().unwrap() == expected.as_bytes().unwrap());
    }
}
