//! Checking the arguments of segment reductions.

use samebits_math::Float;
use samebits_math::rounding::narrow_for;

use super::{OutOfRange, SegmentGradients, SegmentOp, SegmentReduce, cpu, gpu, spec};
use crate::error::{bail, ensure};
use crate::gpu::Gpu;
use crate::ops::indices::{Indices, expected_range};
use crate::ops::{expect_float, in_compute_type};
use crate::tensor::PerAxis;
use crate::{Context, DType, Kind, Result, Shape, Value, View, ViewMut};

/// A reduction of one *term* per id: a row of the data, times its weight.
pub(super) struct Plan<'a> {
    pub op: SegmentOp,
    pub data: View<'a>,
    /// Not yet checked against `segments`: kernels skip ids that are out of range as they meet
    /// them, and then ask [`Self::allow_skipping`] before they write.
    pub ids: Indices<'a>,
    pub segments: usize,
    /// Each names a row of the data.
    pub indices: Option<View<'a>>,
    pub weights: Option<View<'a>>,
    /// An integer that fits, if the data are integers.
    pub fill: Value,
    pub out_of_range: OutOfRange,
}

impl<'a> Plan<'a> {
    pub fn new(
        cx: &Context,
        data: View<'a>,
        ids: View<'a>,
        options: &SegmentReduce<'a>,
    ) -> Result<Self> {
        let SegmentReduce { op, num_segments, indices, weights, fill, out_of_range } =
            options.clone();
        let (dtype, shape) = (data.dtype(), data.shape());
        ensure!(
            dtype.is_arithmetic() || dtype.is_integer(),
            DType,
            "data is {dtype}; expected f16, bf16, f32, f64 or an integer dtype"
        );
        if !op.takes_integers() {
            expect_float(cx, &format!("data for {op}"), &data)?;
        }
        let Some(&rows) = shape.first() else {
            bail!(Value, "data is a scalar; expected an axis of rows");
        };
        let ids = Indices::new(cx, "ids", ids)?;
        let (terms, found) = (ids.len(), ids.view.shape());
        ensure!(found.rank() == 1, Value, "ids have shape {found}; expected one axis");
        let one_per_id = |name, view: &View| {
            ensure!(
                view.shape() == found,
                Value,
                "{name} have shape {}; expected {found}, one per id",
                view.shape()
            );
            Ok(())
        };

        if let Some(indices) = &indices {
            one_per_id("indices", indices)?;
            Indices::new(cx, "indices", indices.clone())?.check(cx, rows, None, |index| {
                bail!(
                    Index,
                    "index {index} is out of range for data of {rows} rows; expected {}",
                    expected_range(rows)
                )
            })?;
        } else {
            ensure!(
                terms == rows,
                Value,
                "there are {terms} ids; expected {rows}, one per row of data of shape {shape}"
            );
        }
        if let Some(weights) = &weights {
            expect_float(cx, "data with weights", &data)?;
            expect_float(cx, "weights", weights)?;
            one_per_id("weights", weights)?;
        }
        let fill = checked_fill(fill.unwrap_or(Value::Int((op == SegmentOp::Prod).into())), dtype)?;
        let segments = num_segments.map_or_else(|| ids.bound(cx), Ok)?;
        Ok(Self { op, data, ids, segments, indices, weights, fill, out_of_range })
    }

    /// The elements in a row.
    pub fn width(&self) -> usize {
        self.data.shape()[1..].iter().product()
    }

    /// The fill, rounded for storing as `dtype`.
    pub fn float_fill<C: Float>(&self, dtype: DType) -> C {
        narrow_for(dtype, self.fill.real())
    }

    pub fn result_shape(&self) -> Result<Shape> {
        let mut sizes = PerAxis::from_slice(self.data.shape());
        sizes[0] = self.segments;
        Shape::new(&sizes)
    }

    pub fn given_weights(&self) -> Result<&View<'a>> {
        let Some(weights) = &self.weights else {
            bail!(Value, "no weights are given, so they have no gradient");
        };
        Ok(weights)
    }

    /// Fails if any id is out of range and such ids are not to be dropped.
    pub fn allow_skipping(&self, cx: &Context) -> Result<()> {
        let segments = self.segments;
        if self.out_of_range == OutOfRange::Error {
            self.ids.check(cx, segments, None, |id| {
                bail!(
                    Index,
                    "id {id} is out of range with num_segments {segments}; expected {}",
                    expected_range(segments)
                )
            })?;
        }
        Ok(())
    }

    pub fn forward(&self, cx: &Context, out: ViewMut) -> Result<()> {
        let dtype = self.data.dtype();
        out.expect(cx, "the result", dtype, &self.result_shape()?)?;
        if cx.is_reference() || out.shape().elements() == 0 {
            self.allow_skipping(cx)?;
        }
        match (dtype.is_integer(), cx.is_reference()) {
            _ if out.shape().elements() == 0 => Ok(()),
            _ if cx.is_on_gpu() => Gpu::run(cx, |gpu| gpu::forward(gpu, self, out)),
            (false, _) => in_compute_type!(cx, dtype, floats(self, out)),
            (true, true) => spec::integers(self, out),
            (true, false) => cpu::integers(cx, self, out),
        }
    }

    pub fn backward(
        &self,
        cx: &Context,
        upstream: &View,
        gradients: SegmentGradients,
    ) -> Result<()> {
        expect_float(cx, "data", &self.data)?;
        expect_float(cx, "upstream", upstream)?;
        let (found, expected) = (upstream.shape(), self.result_shape()?);
        ensure!(
            *found == expected,
            Value,
            "upstream has shape {found}; expected the result's, {expected}"
        );
        if let Some(out) = &gradients.data {
            out.expect(cx, "the gradient for the data", self.data.dtype(), self.data.shape())?;
        }
        if let Some(out) = &gradients.weights {
            let weights = self.given_weights()?;
            out.expect(cx, "the gradient for the weights", weights.dtype(), weights.shape())?;
        }
        self.allow_skipping(cx)?;
        match cx.is_on_gpu() {
            true => Gpu::run(cx, |gpu| gpu::backward(gpu, self, upstream, gradients)),
            false => in_compute_type!(cx, self.data.dtype(), backward(self, upstream, gradients)),
        }
    }
}

fn checked_fill(fill: Value, dtype: DType) -> Result<Value> {
    let shown = fill.of(DType::F64);
    ensure!(!matches!(fill, Value::Complex(..)), Value, "fill is {shown}; expected a real number");
    if !dtype.is_integer() {
        return Ok(fill);
    }
    let span = 1i128 << dtype.precision();
    let range = if dtype.kind() == Kind::Signed { -span / 2..span / 2 } else { 0..span };
    let whole = (fill.real() % 1.0 == 0.0).then_some(fill.real() as i128);
    match fill.integer().or(whole).filter(|integer| range.contains(integer)) {
        Some(integer) => Ok(Value::Int(integer)),
        None => bail!(
            Value,
            "fill is {shown}; expected an integer from {} to {} for {dtype} data",
            range.start,
            range.end - 1
        ),
    }
}
