//! Describing tensors to kernels.

use samebits_gpu::{Axes, Line, MAX_AXES, Table};

use super::{Gpu, note};
use crate::error::bail;
use crate::tensor::{Bytes, Geometry, PerAxis, Region};
use crate::{DType, Result, Shape, View, ViewMut};

/// An input, an output or a temporary of an op on a device.
#[derive(Clone)]
pub(crate) struct Operand {
    pub region: Region,
    pub geometry: Geometry,
}

impl From<&View<'_>> for Operand {
    fn from(view: &View) -> Self {
        let Bytes::Device(region) = view.data else { unreachable!("ops check places first") };
        Self { region, geometry: view.geometry.clone() }
    }
}

impl From<ViewMut<'_>> for Operand {
    fn from(view: ViewMut) -> Self {
        Self::from(&view.view())
    }
}

impl Operand {
    pub fn dtype(&self) -> DType {
        self.geometry.dtype
    }

    pub fn shape(&self) -> &Shape {
        &self.geometry.shape
    }

    pub fn view(&self) -> View<'_> {
        View { data: Bytes::Device(self.region), geometry: self.geometry.clone() }
    }

    /// Which of a table of kernels computes on it: that for f32, for f64 or for integers.
    pub fn kernel(&self) -> usize {
        match self.dtype().compute() {
            DType::F32 => 0,
            DType::F64 => 1,
            _ => 2,
        }
    }

    /// The elements that are `stride` apart, from the first.
    pub fn line(&self, stride: i64) -> Line {
        Line::new(self.buffer(), self.dtype(), self.geometry.offset as i64, stride)
    }

    /// The elements along `axis`, from the first.
    pub fn along(&self, axis: usize) -> Line {
        self.line(self.geometry.strides[axis] as i64)
    }

    /// Axis 0 against the rest, if the elements of a row are evenly spaced.
    pub fn table(&self) -> Option<Table> {
        let stride = match Walk::logical([Some(self)], |axis| axis > 0).0[..] {
            [] => 1,
            [(_, [stride])] => stride,
            _ => return None,
        };
        Some(Table { first: self.line(stride), pitch: self.geometry.strides[0] as i64 })
    }

    /// How many aligned pieces of 16 bytes it begins with, if it is contiguous.
    pub fn pieces(&self) -> u64 {
        let is_aligned = |start: usize| (self.region.address + start as u64).is_multiple_of(16);
        let bytes = self.geometry.contiguous_bytes().filter(|bytes| is_aligned(bytes.start));
        bytes.map_or(0, |bytes| bytes.len() as u64 / 16)
    }
}

impl Gpu {
    /// A float input of a kernel that computes in `compute`. It is cast first if it needs another.
    pub fn input(&self, view: &View, compute: DType) -> Result<Operand> {
        let input = Operand::from(view);
        if input.dtype().compute() == compute { Ok(input) } else { self.copied(&input, compute) }
    }

    /// A float output of a kernel that computes in `compute`. It is cast afterwards if it needs another.
    pub fn output(&self, view: ViewMut, compute: DType) -> Result<Operand> {
        let out = Operand::from(view);
        if out.dtype().compute() == compute { Ok(out) } else { self.stand_in(&out, compute) }
    }

    /// An input as a table, which it is copied into if it has to be.
    pub fn input_table(&self, input: &Operand) -> Result<Table> {
        input.table().map_or_else(|| self.input_table(&self.copied(input, input.dtype())?), Ok)
    }

    /// An output as a table, which it is copied from if it has to be.
    pub fn output_table(&self, out: &Operand) -> Result<Table> {
        out.table().map_or_else(|| self.output_table(&self.stand_in(out, out.dtype())?), Ok)
    }

    /// A copy of an input in row-major order.
    pub fn copied(&self, input: &Operand, dtype: DType) -> Result<Operand> {
        note("copied input");
        let copy = self.scratch(dtype, input.shape())?;
        self.copy(input, &copy).map(|()| copy)
    }

    /// A temporary in row-major order, which is copied to `out` when the op ends.
    pub fn stand_in(&self, out: &Operand, dtype: DType) -> Result<Operand> {
        let temporary = self.scratch(dtype, out.shape())?;
        self.staged.borrow_mut().push([temporary.clone(), out.clone()]);
        Ok(temporary)
    }
}

/// Some axes that `N` operands share, innermost first, each with its size and their strides. Axes
/// along which all are evenly spaced are merged. The first operand gives the sizes.
#[derive(Clone)]
pub(crate) struct Walk<const N: usize>(pub PerAxis<(u64, [i64; N])>);

impl<const N: usize> Walk<N> {
    /// The axes that are `wanted`, in row-major order.
    pub fn logical(operands: [Option<&Operand>; N], wanted: impl Fn(usize) -> bool) -> Self {
        Self::merging(Self::listed(operands, wanted))
    }

    /// The axes that are `wanted`, in the order in which the first operand lies in memory.
    pub fn physical(operands: [Option<&Operand>; N], wanted: impl Fn(usize) -> bool) -> Self {
        let mut axes = Self::listed(operands, wanted);
        axes.sort_by_key(|&(_, strides)| nearness(strides[0]));
        Self::merging(axes)
    }

    fn listed(
        operands: [Option<&Operand>; N],
        wanted: impl Fn(usize) -> bool,
    ) -> PerAxis<(u64, [i64; N])> {
        let sizes = operands[0].map_or(&[][..], |first| first.shape());
        let strides =
            |axis: usize| operands.map(|of| of.map_or(0, |of| of.geometry.strides[axis] as i64));
        let axes = (0..sizes.len()).rev().filter(|&axis| wanted(axis) && sizes[axis] != 1);
        axes.map(|axis| (sizes[axis] as u64, strides(axis))).collect()
    }

    pub fn merging(axes: impl IntoIterator<Item = (u64, [i64; N])>) -> Self {
        let mut merged = PerAxis::<(u64, [i64; N])>::new();
        for (size, strides) in axes.into_iter().filter(|&(size, _)| size != 1) {
            match merged.last_mut() {
                _ if size == 0 => return Self([(0, [0; N])].into_iter().collect()),
                Some((inner, steps))
                    if steps.map(|step| step.wrapping_mul(*inner as i64)) == strides =>
                {
                    *inner *= size
                }
                _ => merged.push((size, strides)),
            }
        }
        Self(merged)
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|&(size, _)| size).product()
    }

    /// How many neighbouring positions lie closer together in the first operand than `stride`.
    pub fn closer_than(&self, stride: i64) -> u64 {
        let innermost =
            self.0.first().filter(|(_, strides)| nearness(strides[0]) < stride.unsigned_abs());
        innermost.map_or(1, |_| self.count())
    }

    pub fn axes(&self) -> Result<Axes<N>> {
        let Some(axes) = Axes::new(&self.0) else {
            bail!(
                Value,
                "the strides leave {} axes that cannot be merged; expected at most {MAX_AXES} on a GPU",
                self.0.len()
            );
        };
        Ok(axes)
    }
}

/// Orders strides from the shortest. An axis that only repeats comes last.
pub(super) fn nearness(stride: i64) -> u64 {
    if stride == 0 { u64::MAX } else { stride.unsigned_abs() }
}
