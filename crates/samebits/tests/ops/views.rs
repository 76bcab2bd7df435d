//! Shapes and views.

use proptest::prelude::*;
use samebits::{DType, Shape, Tensor, View};

use crate::support::*;

#[test]
fn views_rearrange_without_copying() {
    let values: Vec<i32> = (0..24).collect();
    let cube = View::new(&values, &[2, 3, 4]).unwrap();
    let column = cube.slice(-1, 1..2, 1).unwrap().slice(1, 0..3, -1).unwrap();
    assert_eq!(column.to_vec::<i32>().unwrap(), [9, 5, 1, 21, 17, 13]);
    assert_eq!(cube.permute(&[2, 0, 1]).unwrap().reshape(&[4, 6]).unwrap().strides(), [1, 4]);
    assert_eq!(
        View::from(&[7, 8]).broadcast_to(&[2, 2]).unwrap().to_vec::<i32>().unwrap(),
        [7, 8, 7, 8]
    );
    assert_eq!(
        (cube.get(&[1, 2, 3]), cube.get(&[2, 0, 0]), cube.get(&[0])),
        (Some(23.into()), None, None)
    );
    assert_eq!(format!("{cube:?}"), "i32[2, 3, 4] [0, 1, 2, 3, 4, 5, 6, 7, …]");
}

#[test]
fn ops_take_the_highest_rank() {
    let mut shape = [1; Shape::MAX_RANK];
    (shape[0], shape[30], shape[63]) = (2, 2, 2);
    let zeros = Tensor::zeros(DType::F32, &shape).unwrap();
    assert_holds(
        &samebits::sum(&samebits::softmax(&zeros, -1).unwrap(), [0, 30]).unwrap(),
        &[2.0, 2.0],
    );
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_strides_are_refused_or_stay_within_the_data(
        axes in prop::collection::vec((0..5usize, prop_oneof![9 => -9..9isize, 1 => any::<isize>()]), 0..4),
        offset in 0..40usize,
    ) {
        let data: Vec<u8> = (0..40).collect();
        let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
        let step = |places: Vec<i128>, &(size, stride): &(usize, isize)| {
            places.iter().flat_map(|place| (0..size as i128).map(move |at| place + at * stride as i128)).collect()
        };
        let places = axes.iter().fold(vec![offset as i128], step);
        let expected = places.iter().all(|place| (0..40).contains(place)).then(|| places.iter().map(|&place| place as u8).collect());
        let view = View::strided(&data, DType::U8, &shape, &strides, offset);
        prop_assert_eq!(view.as_ref().ok().map(|view| view.to_vec::<u8>().unwrap()), expected.clone());

        let reversed: Vec<_> = shape.iter().rev().copied().collect();
        if let Ok(reshaped) = view.and_then(|view| view.reshape(&reversed)) {
            prop_assert_eq!(reshaped.to_vec::<u8>().ok(), expected);
        }
    }
}
