//! Copies between any strides and places, and into the compute type.

use std::ops::Deref;

use super::produce;
use crate::cpu::Buffer;
use crate::cpu::panel::{Flat, Matrix, Sink, Split, Staged, Tile};
use crate::gpu::{Gpu, Operand};
use crate::tensor::AxisSet;
use crate::{Context, Place, Result, Tensor, View, ViewMut};

pub(crate) fn copy(input: &View, place: Place) -> Result<Tensor> {
    Context::enter("copy", place, |cx| {
        produce(cx, input.dtype(), input.shape().clone(), |out| transfer(cx, input, out))
    })
}

/// Copies into a contiguous tensor on the context's place. Only contiguous bytes cross between
/// places, and always by way of the host.
fn transfer(cx: &Context, input: &View, out: ViewMut) -> Result<()> {
    let (from, to) = (input.place(), cx.place());
    let by_way_of = |place| {
        let mut halfway = Tensor::scratch(&cx.at(place), input.dtype(), input.shape().clone())?;
        transfer(&cx.at(place), input, halfway.view_mut()).map(|()| halfway)
    };
    match (from, to, input.geometry.contiguous_bytes()) {
        (Place::Cpu, Place::Cpu, _) => {
            copy_into(cx, input, out);
            Ok(())
        }
        _ if from == to => Gpu::run(cx, |gpu| gpu.copy(&input.into(), &out.into())),
        (_, _, None) => transfer(cx, &by_way_of(from)?.view(), out),
        (Place::Cpu, _, Some(bytes)) => {
            Gpu::run(cx, |gpu| gpu.upload(&input.data.host()[bytes], Operand::from(out).region, 0))
        }
        (_, Place::Cpu, Some(bytes)) => Gpu::run(&cx.at(from), |gpu| {
            gpu.download(Operand::from(input).region, bytes.start, out.data.host())
        }),
        _ => transfer(cx, &by_way_of(Place::Cpu)?.view(), out),
    }
}

/// Copies the elements in row-major order. The dtypes and the element counts are the same.
pub(super) fn copy_into(cx: &Context, input: &View, out: ViewMut) {
    let (flat, rank) = (Flat::new(input), out.shape().rank());
    let sink = Sink::new(out, &Split::logical(rank, (0..rank).collect()));
    let step = |_: &mut (), tile: &Tile| match flat.is_contiguous() {
        true => sink.write_bytes(tile, flat.read(cx, tile.columns()).values()),
        false => sink.fill_bytes(tile, |to| flat.read_into(cx, tile.columns(), to)),
    };
    Flat::fold(cx, &[&flat], || (), step, |(), ()| ());
}

/// A tensor's elements as a matrix of one column, in row-major order.
pub(super) fn as_column<'a>(view: &View<'a>) -> Matrix<'a> {
    Matrix::new(view, &Split::logical(view.shape().rank(), AxisSet::default()))
}

/// A tensor's elements as a slice of `T`, borrowed if they are stored so.
pub(super) enum Dense<'a, T> {
    Borrowed(&'a [T]),
    Converted(Buffer<T>),
}

impl<'a, T: Staged> Dense<'a, T> {
    pub fn new(cx: &Context, view: &View<'a>) -> Result<Self> {
        const CHUNK: usize = 16 << 10;
        let bytes = view.contiguous_bytes().filter(|_| view.dtype() == T::STORED);
        if let Some(values) = bytes.and_then(|bytes| bytemuck::try_cast_slice(bytes).ok()) {
            return Ok(Self::Borrowed(values));
        }
        let (column, mut values) = (as_column(view), Buffer::new(cx, view.shape().elements())?);
        cx.for_parts(values.chunks_mut(CHUNK).enumerate(), |(index, chunk)| {
            let rows = index * CHUNK..index * CHUNK + chunk.len();
            chunk.copy_from_slice(column.load_column(cx, rows).values());
        });
        Ok(Self::Converted(values))
    }
}

impl<T: Staged> Deref for Dense<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Borrowed(values) => values,
            Self::Converted(values) => values,
        }
    }
}
