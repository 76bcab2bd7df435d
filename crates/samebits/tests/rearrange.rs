//! Space-to-depth and depth-to-space against their definition as a reshape and a permutation.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use samebits::ChannelOrder::{self, Crd, Dcr};
use samebits::Layout::{self, Nchw, NchwVectC, Nhwc};
use samebits::{
    Context, DType, ErrorKind, Isa, Result, Tensor, View, ViewMut, depth_to_space,
    depth_to_space_into, space_to_depth, space_to_depth_into,
};

/// `x` seen as `shape`, with its axes then put in the order `axes`.
fn permuted(x: &Tensor, shape: &[usize], axes: &[usize]) -> Result<Tensor> {
    x.view().reshape(shape)?.permute(axes)?.to_tensor()
}

/// An NCHW tensor in another layout.
fn laid_out(x: &Tensor, layout: Layout) -> Result<Tensor> {
    let [n, c, h, w] = x.shape()[..] else { panic!("the tensor is NCHW") };
    match layout {
        Nchw => x.view().to_tensor(),
        Nhwc => permuted(x, &[n, c, h, w], &[0, 2, 3, 1]),
        NchwVectC => permuted(x, &[n, c / 4, 4, h, w], &[0, 1, 3, 4, 2]),
    }
}

/// The same noise in both forms, by the definition.
#[derive(Debug)]
struct Forms {
    space: Tensor,
    depth: Tensor,
}

impl Forms {
    /// The batch and channels are the space form's, and the height and width the depth form's.
    fn new(
        dtype: DType,
        [n, c, h, w]: [usize; 4],
        block: usize,
        layout: Layout,
        order: ChannelOrder,
    ) -> Result<Self> {
        let (dtype, c) = if layout == NchwVectC { (DType::I8, 4 * c) } else { (dtype, c) };
        let mut space = Tensor::zeros(dtype, &[n, c, h * block, w * block])?;
        let mut state = 1u64;
        for byte in space.as_bytes_mut().unwrap() {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            *byte = (state >> 56) as u8;
        }
        let axes = if order == Dcr { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
        let depth = permuted(&space, &[n, c, h, block, w, block], &axes)?;
        let depth = depth.reshape(&[n, c * block * block, h, w])?;
        Ok(Self { space: laid_out(&space, layout)?, depth: laid_out(&depth, layout)? })
    }
}

/// A way for a tensor of up to five axes to lie in memory.
#[derive(Clone, Debug)]
struct Storage {
    /// The axes, fastest first.
    order: Vec<usize>,
    /// For each axis, the step between its elements and the padding after them.
    spacing: [(isize, usize); 5],
    skipped_bytes: usize,
}

fn storages() -> impl Strategy<Value = Storage> {
    let row_major = || Just(vec![4, 3, 2, 1, 0]);
    let order = prop_oneof![row_major(), row_major().prop_shuffle()];
    let any_spacing = [(); 5].map(|()| (select(&[1, 1, 1, -1, 2][..]), select(&[0, 0, 1][..])));
    (order, prop_oneof![Just([(1, 0); 5]), any_spacing], 0..3usize)
        .prop_map(|(order, spacing, skipped_bytes)| Storage { order, spacing, skipped_bytes })
}

/// A tensor's elements among filler bytes.
struct Stored {
    memory: Vec<u8>,
    skipped_bytes: usize,
    strides: Vec<isize>,
    offset: usize,
}

impl Stored {
    const FILLER: u8 = 0xa5;

    fn new(x: &Tensor, storage: &Storage) -> Self {
        let (shape, size, skipped_bytes) = (x.shape(), x.dtype().size(), storage.skipped_bytes);
        let (mut strides, mut offset, mut held) = (vec![0; shape.rank()], 0, 1);
        for &axis in storage.order.iter().filter(|&&axis| axis < shape.rank()) {
            let (step, padding) = storage.spacing[axis];
            strides[axis] = step * held as isize;
            offset += if step < 0 { shape[axis].saturating_sub(1) * held } else { 0 };
            held *= shape[axis] * step.unsigned_abs() + padding;
        }
        let mut memory = vec![Self::FILLER; skipped_bytes + held * size];
        for (mut position, element) in x.as_bytes().unwrap().chunks(size).enumerate() {
            let mut at = offset as isize;
            for (length, stride) in shape.iter().zip(&strides).rev() {
                (at, position) = (at + (position % length) as isize * stride, position / length);
            }
            memory[skipped_bytes + at as usize * size..][..size].copy_from_slice(element);
        }
        Self { memory, skipped_bytes, strides, offset }
    }

    fn view(&self, like: &Tensor) -> Result<View<'_>> {
        let data = &self.memory[self.skipped_bytes..];
        View::strided(data, like.dtype(), like.shape(), &self.strides, self.offset)
    }

    fn view_mut(&mut self, like: &Tensor) -> Result<ViewMut<'_>> {
        let data = &mut self.memory[self.skipped_bytes..];
        ViewMut::strided(data, like.dtype(), like.shape(), &self.strides, self.offset)
    }
}

fn contexts() -> impl Strategy<Value = Context> {
    let isas = select(Isa::available().collect::<Vec<_>>());
    (isas, 1..4usize, prop::bool::weighted(0.1)).prop_map(|(isa, threads, reference)| {
        let context = Context::current().and_then(|cx| cx.with_isa(isa)?.with_threads(threads));
        if reference { context.unwrap().with_reference() } else { context.unwrap() }
    })
}

/// Sizes as [`Forms::new`] takes them, and a block.
fn sizes() -> impl Strategy<Value = ([usize; 4], usize)> {
    let size = || prop_oneof![4 => 1..5usize, 2 => 1..20usize, 1 => 0..140usize];
    ((1..3usize, size(), size(), size()), prop_oneof![3 => 1..5usize, 1 => 5..18usize])
        .prop_map(|(sizes, block)| (<[usize; 4]>::from(sizes), block))
        .prop_filter("too large", |(sizes, b)| sizes.iter().product::<usize>() * b * b < 20_000)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_strides_give_the_definition_and_leave_the_gaps_alone(
        (sizes, block) in sizes(),
        dtype in select(&DType::ALL[..]),
        layout in select(Layout::ALL),
        order in select(ChannelOrder::ALL),
        (reading, writing) in (storages(), storages()),
        context in contexts(),
    ) {
        let Forms { space, depth } = Forms::new(dtype, sizes, block, layout, order)?;
        for (to_depth, from, to) in [(true, &space, &depth), (false, &depth, &space)] {
            let (x, expected) = (Stored::new(from, &reading), Stored::new(to, &writing));
            let mut out = Stored::new(to, &writing);
            out.memory.fill(Stored::FILLER);
            let op = if to_depth { space_to_depth_into } else { depth_to_space_into };
            context.install(|| op(x.view(from)?, block, layout, order, out.view_mut(to)?))?;
            prop_assert!(out.memory == expected.memory, "to depth: {to_depth}");
        }
    }

    #[test]
    fn a_round_trip_passes_through_the_definition_and_keeps_every_bit(
        (sizes, block) in sizes(),
        dtype in select(&DType::ALL[..]),
        layout in select(Layout::ALL),
        order in select(ChannelOrder::ALL),
        context in contexts(),
    ) {
        let Forms { space, depth } = Forms::new(dtype, sizes, block, layout, order)?;
        let there = context.install(|| space_to_depth(&space, block, layout, order))?;
        let back = context.install(|| depth_to_space(&there, block, layout, order))?;
        prop_assert!((there.shape(), there.as_bytes().unwrap()) == (depth.shape(), depth.as_bytes().unwrap()));
        prop_assert!((back.shape(), back.as_bytes().unwrap()) == (space.shape(), space.as_bytes().unwrap()));
    }
}

#[test]
fn crd_keeps_each_channel_together_and_dcr_interleaves_them() -> Result<()> {
    let image = View::new(&[0, 1, 2, 3, 10, 11, 12, 13], &[1, 2, 2, 2])?;
    let channels = |order| space_to_depth(&image, 2, Nchw, order)?.to_vec::<i32>();
    assert_eq!(channels(Crd)?, [0, 1, 2, 3, 10, 11, 12, 13]);
    assert_eq!(channels(Dcr)?, [0, 10, 1, 11, 2, 12, 3, 13]);
    Ok(())
}

#[test]
fn a_broadcast_input_gives_what_its_copy_gives() -> Result<()> {
    let row: Vec<u16> = (0..72).collect();
    for shape in [[1, 1, 1, 72], [1, 1, 72, 1], [1, 72, 1, 1]] {
        let x = View::new(&row, &shape)?.broadcast_to(&[2, 72, 72, 72])?;
        let copy = x.to_tensor()?;
        for op in [space_to_depth, depth_to_space] {
            let (found, expected) = (op(x.clone(), 3, Nchw, Dcr)?, op(copy.view(), 3, Nchw, Dcr)?);
            assert!(
                found.as_bytes().unwrap() == expected.as_bytes().unwrap(),
                "repeating {shape:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn empty_tensors_get_the_right_shape_whatever_the_block() -> Result<()> {
    let empty = |shape: &[usize]| View::new::<u8>(&[], shape);
    assert_eq!(*space_to_depth(empty(&[0, 3, 4, 6])?, 2, Nchw, Crd)?.shape(), [0, 12, 2, 3]);
    assert_eq!(*depth_to_space(empty(&[1, 2, 3, 0])?, 5, Nhwc, Dcr)?.shape(), [1, 10, 15, 0]);
    for op in [space_to_depth, depth_to_space] {
        assert_eq!(*op(empty(&[1, 0, 0, 0])?, usize::MAX, Nchw, Crd)?.shape(), [1, 0, 0, 0]);
    }
    Ok(())
}

#[test]
fn errors_name_the_axis_and_what_was_expected() -> Result<()> {
    let zeros = |shape: &[usize]| View::scalar(&0u8).broadcast_to(shape);
    let cases = [
        (
            space_to_depth(zeros(&[1, 1, 2, 2])?, 0, Nchw, Dcr),
            "space_to_depth: the block is 0; expected 1 or more",
        ),
        (
            space_to_depth(zeros(&[1, 2, 2])?, 2, Nhwc, Dcr),
            "space_to_depth: x has shape [1, 2, 2]; expected [N, H, W, C] for layout NHWC",
        ),
        (
            depth_to_space(zeros(&[1, 4, 1, 1, 3])?, 2, NchwVectC, Dcr),
            "depth_to_space: x has shape [1, 4, 1, 1, 3]; expected [N, C/4, H, W, 4] for layout \
             NCHW_VECT_C",
        ),
        (
            space_to_depth(zeros(&[1, 3, 4, 5])?, 2, Nchw, Crd),
            "space_to_depth: axis 3 (width) of shape [1, 3, 4, 5] has size 5; expected a multiple \
             of 2, the block",
        ),
        (
            space_to_depth(zeros(&[1, 3, 4, 5])?, 2, Nhwc, Crd),
            "space_to_depth: axis 1 (height) of shape [1, 3, 4, 5] has size 3; expected a \
             multiple of 2, the block",
        ),
        (
            depth_to_space(zeros(&[1, 2, 1, 1, 4])?, 2, NchwVectC, Crd),
            "depth_to_space: axis 1 (channels) of shape [1, 2, 1, 1, 4] has size 2; expected a \
             multiple of 4, the square of the block",
        ),
        (
            depth_to_space(zeros(&[1, 4, 1, 1])?, 1 << 32, Nchw, Dcr),
            "depth_to_space: axis 1 (channels) of shape [1, 4, 1, 1] has size 4; expected a \
             multiple of 18446744073709551616, the square of the block",
        ),
        (
            space_to_depth(zeros(&[1, 2, 0, 0])?, 1 << 31, Nchw, Dcr),
            "space_to_depth: block 2147483648 makes axis 1 (channels) of shape [1, 2, 0, 0] \
             longer than 9223372036854775807",
        ),
    ];
    for (result, message) in cases {
        let error = result.unwrap_err();
        assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Value, message));
    }
    Ok(())
}

#[test]
fn packed_channels_must_have_8_bits() -> Result<()> {
    let x = View::new(&[0f32; 4], &[1, 1, 1, 1, 4])?;
    let error = space_to_depth(x, 1, NchwVectC, Dcr).unwrap_err();
    let message = "space_to_depth: x is f32; expected an 8-bit dtype for layout NCHW_VECT_C";
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::DType, message));
    Ok(())
}

#[test]
fn a_buffer_of_the_wrong_shape_is_refused_and_not_written() -> Result<()> {
    let (x, mut buffer) = (View::new(&[1u8; 4], &[1, 1, 2, 2])?, [0u8; 4]);
    let out = ViewMut::new(&mut buffer, &[1, 1, 2, 2])?;
    assert_eq!(
        space_to_depth_into(x, 2, Nchw, Dcr, out).unwrap_err().to_string(),
        "space_to_depth: the buffer for the result has shape [1, 1, 2, 2]; expected [1, 4, 1, 1]"
    );
    assert_eq!(buffer, [0; 4]);
    Ok(())
}
