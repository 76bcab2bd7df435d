//! The ops. Each takes its arrays and then one tuple of options, which its gradients take too.

use std::str::FromStr;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyTuple;
use samebits::{Axes, CrossEntropy, SegmentReduce, Value};

use crate::call::{Object, call, call_many};
use crate::input::Expect::{Anything, Floats, Integers};
use crate::input::{Input, size};

fn named<T: FromStr<Err = samebits::Error>>(op: &str, name: &str) -> PyResult<T> {
    name.parse().map_err(|error| PyValueError::new_err(format!("{op}: {error}")))
}

#[pyfunction]
pub fn softmax<'py>(x: &Object<'py>, options: (isize, bool)) -> PyResult<Object<'py>> {
    let (py, (axis, log)) = (x.py(), options);
    let x = Input::new(if log { "log_softmax" } else { "softmax" }, "x", x, Floats)?;
    let view = x.view();
    call(py, &x, x.elements(), || {
        if log { samebits::log_softmax(view, axis) } else { samebits::softmax(view, axis) }
    })
}

#[pyfunction]
pub fn softmax_backward<'py>(
    upstream: &Object<'py>,
    output: &Object<'py>,
    options: (isize, bool),
) -> PyResult<Object<'py>> {
    const OP: &str = "softmax_backward";
    let (py, (axis, log)) = (upstream.py(), options);
    let (upstream, output) =
        (Input::new(OP, "upstream", upstream, Floats)?, Input::new(OP, "output", output, Floats)?);
    let (g, y) = (upstream.view(), output.view());
    call(py, &upstream, output.elements(), || {
        if log {
            samebits::log_softmax_backward(g, y, axis)
        } else {
            samebits::softmax_backward(g, y, axis)
        }
    })
}

/// The options of an op that has none.
type NoOptions<'py> = Bound<'py, PyTuple>;

#[pyfunction]
pub fn matmul<'py>(
    a: &Object<'py>,
    b: &Object<'py>,
    bias: &Object<'py>,
    _options: &NoOptions,
) -> PyResult<Object<'py>> {
    const OP: &str = "matmul";
    let (py, bias) = (a.py(), Input::optional(OP, "bias", bias, Floats)?);
    let (a, b) = (Input::new(OP, "a", a, Floats)?, Input::new(OP, "b", b, Floats)?);
    let (x, y, bias) = (a.view(), b.view(), bias.as_ref().map(Input::view));
    call(py, &a, product_size(&a, &b), || match bias {
        Some(bias) => samebits::matmul_with_bias(x, y, bias),
        None => samebits::matmul(x, y),
    })
}

/// About as many elements as another op gets through while it multiplies these.
fn product_size(a: &Input, b: &Input) -> usize {
    let terms = a.view().shape().last().map_or(1, |&terms| terms.max(1));
    b.elements()
        .max(a.elements())
        .max((a.elements() / terms).saturating_mul(b.elements()) / terms.min(32))
}

/// The gradient for the first, second or third array.
#[pyfunction]
pub fn matmul_backward<'py>(
    which: u8,
    upstream: &Object<'py>,
    a: &Object<'py>,
    b: &Object<'py>,
    bias: &Object<'py>,
    _options: &NoOptions,
) -> PyResult<Object<'py>> {
    const OP: &str = "matmul_backward";
    let (py, first) = (upstream.py(), Input::new(OP, "upstream", upstream, Floats)?);
    if which == 2 {
        let bias = Input::new(OP, "bias", bias, Floats)?;
        let (g, like) = (first.view(), bias.view());
        return call(py, &first, first.elements(), || samebits::matmul_bias_backward(g, like));
    }
    let (a, b) = (Input::new(OP, "a", a, Floats)?, Input::new(OP, "b", b, Floats)?);
    let (g, x, y) = (first.view(), a.view(), b.view());
    call(py, &first, product_size(&a, &b), || match which {
        0 => samebits::matmul_a_backward(g, x, y),
        _ => samebits::matmul_b_backward(g, x, y),
    })
}

/// The axis, `ignore_index`, the smoothing and the reduction.
type LossOptions = (Option<isize>, i64, f64, PyBackedStr);

struct Loss<'py> {
    logits: Input<'py>,
    target: Input<'py>,
    weight: Option<Input<'py>>,
    /// Without the weight.
    options: CrossEntropy<'static>,
}

impl<'py> Loss<'py> {
    const OP: &'static str = "cross_entropy";

    fn new([logits, target, weight]: [&Object<'py>; 3], options: LossOptions) -> PyResult<Self> {
        let (axis, ignore_index, label_smoothing, reduction) = options;
        let reduction = named(Self::OP, &reduction)?;
        Ok(Self {
            logits: Input::new(Self::OP, "logits", logits, Floats)?,
            target: Input::new(Self::OP, "target", target, Integers)?,
            weight: Input::optional(Self::OP, "weight", weight, Floats)?,
            options: CrossEntropy { axis, weight: None, ignore_index, label_smoothing, reduction },
        })
    }

    fn options(&self) -> CrossEntropy<'_> {
        CrossEntropy { weight: self.weight.as_ref().map(Input::view), ..self.options }
    }

    fn elements(&self) -> usize {
        self.logits.elements().max(self.target.elements())
    }
}

#[pyfunction]
pub fn cross_entropy<'py>(
    logits: &Object<'py>,
    target: &Object<'py>,
    weight: &Object<'py>,
    options: LossOptions,
) -> PyResult<Object<'py>> {
    let loss = Loss::new([logits, target, weight], options)?;
    let (x, y, options) = (loss.logits.view(), loss.target.view(), loss.options());
    call(logits.py(), &loss.logits, loss.elements(), || samebits::cross_entropy(x, y, &options))
}

#[pyfunction]
pub fn cross_entropy_with_grad<'py>(
    logits: &Object<'py>,
    target: &Object<'py>,
    weight: &Object<'py>,
    options: LossOptions,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let loss = Loss::new([logits, target, weight], options)?;
    let (x, y, options) = (loss.logits.view(), loss.target.view(), loss.options());
    let both = || samebits::cross_entropy_with_grad(x, y, &options).map(Into::into);
    let [loss, gradient] = call_many(logits.py(), &loss.logits, loss.elements(), both)?;
    Ok((loss?, gradient?))
}

/// The gradient for the logits, or else for the target.
#[pyfunction]
pub fn cross_entropy_backward<'py>(
    for_target: bool,
    upstream: &Object<'py>,
    logits: &Object<'py>,
    target: &Object<'py>,
    weight: &Object<'py>,
    options: LossOptions,
) -> PyResult<Object<'py>> {
    let (loss, first) = (
        Loss::new([logits, target, weight], options)?,
        Input::new(Loss::OP, "upstream", upstream, Floats)?,
    );
    let (g, x, y, options) = (first.view(), loss.logits.view(), loss.target.view(), loss.options());
    call(upstream.py(), &first, loss.elements(), || match for_target {
        true => samebits::cross_entropy_target_backward(g, x, y, &options),
        false => samebits::cross_entropy_backward(g, x, y, &options),
    })
}

/// One axis, or several.
#[derive(FromPyObject)]
pub enum AxisArgument {
    #[pyo3(annotation = "int")]
    One(isize),
    #[pyo3(annotation = "Sequence[int]")]
    Several(Vec<isize>),
}

/// The axes, `keepdims`, and whether it is a mean.
type SumOptions = (Option<AxisArgument>, bool, bool);

fn axes(axis: Option<AxisArgument>, keepdims: bool) -> Axes {
    let axes = match axis {
        None => Axes::from(..),
        Some(AxisArgument::One(axis)) => axis.into(),
        Some(AxisArgument::Several(axes)) => axes.as_slice().into(),
    };
    axes.keepdims(keepdims)
}

#[pyfunction]
pub fn sum<'py>(x: &Object<'py>, options: SumOptions) -> PyResult<Object<'py>> {
    let (py, (axis, keepdims, mean)) = (x.py(), options);
    let x = if mean {
        Input::new("mean", "x", x, Floats)?
    } else {
        Input::new("sum", "x", x, Anything)?
    };
    let (view, axes) = (x.view(), axes(axis, keepdims));
    call(py, &x, x.elements(), || {
        if mean { samebits::mean(view, axes) } else { samebits::sum(view, axes) }
    })
}

#[pyfunction]
pub fn sum_backward<'py>(
    upstream: &Object<'py>,
    shape: Vec<usize>,
    options: SumOptions,
) -> PyResult<Object<'py>> {
    let (py, (axis, keepdims, mean)) = (upstream.py(), options);
    let upstream = Input::new("sum_backward", "upstream", upstream, Floats)?;
    let (g, axes) = (upstream.view(), axes(axis, keepdims));
    call(py, &upstream, shape.iter().product(), || {
        if mean {
            samebits::mean_backward(g, &shape, axes)
        } else {
            samebits::sum_backward(g, &shape, axes)
        }
    })
}

/// An integer, held exactly, or a float.
#[derive(FromPyObject)]
pub enum Number {
    #[pyo3(annotation = "int")]
    Int(i128),
    #[pyo3(annotation = "float")]
    Float(f64),
}

/// The number of segments, the op, the fill and the policy for ids out of range.
type SegmentOptions = (Option<i64>, PyBackedStr, Option<Number>, PyBackedStr);

struct Segments<'py> {
    data: Input<'py>,
    ids: Input<'py>,
    indices: Option<Input<'py>>,
    weights: Option<Input<'py>>,
    /// Without the indices and the weights.
    options: SegmentReduce<'static>,
}

impl<'py> Segments<'py> {
    const OP: &'static str = "segment_reduce";

    fn new(
        [data, ids, indices, weights]: [&Object<'py>; 4],
        options: SegmentOptions,
    ) -> PyResult<Self> {
        let (segments, op, fill, out_of_range) = options;
        let options = SegmentReduce {
            op: named(Self::OP, &op)?,
            num_segments: segments
                .map(|count| size(Self::OP, "num_segments", count))
                .transpose()?,
            fill: fill.map(|fill| match fill {
                Number::Int(integer) => Value::Int(integer),
                Number::Float(real) => Value::Float(real),
            }),
            out_of_range: named(Self::OP, &out_of_range)?,
            ..Default::default()
        };
        let takes_integers = options.op.takes_integers() && weights.is_none();
        Ok(Self {
            data: Input::new(
                Self::OP,
                "data",
                data,
                if takes_integers { Anything } else { Floats },
            )?,
            ids: Input::new(Self::OP, "ids", ids, Integers)?,
            indices: Input::optional(Self::OP, "indices", indices, Integers)?,
            weights: Input::optional(Self::OP, "weights", weights, Floats)?,
            options,
        })
    }

    fn options(&self) -> SegmentReduce<'_> {
        let [indices, weights] =
            [&self.indices, &self.weights].map(|input| input.as_ref().map(Input::view));
        SegmentReduce { indices, weights, ..self.options }
    }

    fn elements(&self) -> usize {
        let width: usize = self.data.view().shape().iter().skip(1).product();
        width.saturating_mul(self.ids.elements().max(self.options.num_segments.unwrap_or(0)))
    }
}

#[pyfunction]
pub fn segment_reduce<'py>(
    data: &Object<'py>,
    ids: &Object<'py>,
    indices: &Object<'py>,
    weights: &Object<'py>,
    options: SegmentOptions,
) -> PyResult<Object<'py>> {
    let segments = Segments::new([data, ids, indices, weights], options)?;
    let (x, ids, options) = (segments.data.view(), segments.ids.view(), segments.options());
    call(data.py(), &segments.data, segments.elements(), || {
        samebits::segment_reduce(x, ids, &options)
    })
}

/// The gradient for the data, or else for the weights.
#[pyfunction]
pub fn segment_reduce_backward<'py>(
    for_weights: bool,
    upstream: &Object<'py>,
    data: &Object<'py>,
    ids: &Object<'py>,
    indices: &Object<'py>,
    weights: &Object<'py>,
    options: SegmentOptions,
) -> PyResult<Object<'py>> {
    let segments = Segments::new([data, ids, indices, weights], options)?;
    let first = Input::new(Segments::OP, "upstream", upstream, Floats)?;
    let (g, x, ids, options) =
        (first.view(), segments.data.view(), segments.ids.view(), segments.options());
    call(upstream.py(), &first, segments.elements().max(segments.data.elements()), || {
        match for_weights {
            true => samebits::segment_reduce_weights_backward(g, x, ids, &options),
            false => samebits::segment_reduce_backward(g, x, ids, &options),
        }
    })
}

/// The options are the block, the layout, the order, and whether it is space to depth.
#[pyfunction]
pub fn rearrange<'py>(
    x: &Object<'py>,
    options: (i64, PyBackedStr, PyBackedStr, bool),
) -> PyResult<Object<'py>> {
    let (py, (block, layout, order, to_depth)) = (x.py(), options);
    let op = if to_depth { "space_to_depth" } else { "depth_to_space" };
    let (block, layout, order) =
        (size(op, "block", block)?, named(op, &layout)?, named(op, &order)?);
    let x = Input::new(op, "x", x, Anything)?;
    let view = x.view();
    call(py, &x, x.elements(), || match to_depth {
        true => samebits::space_to_depth(view, block, layout, order),
        false => samebits::depth_to_space(view, block, layout, order),
    })
}
