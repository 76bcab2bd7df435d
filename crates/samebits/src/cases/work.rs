//! Turning a row of the table into inputs and calls.

use super::Prepared;
use super::data::{Input, Order, Values};
use crate::{
    Axes, ChannelOrder, CrossEntropy, DType, Layout, OutOfRange, Place, Reduction, Result, Rule,
    SegmentOp, SegmentReduce, Shape, Tensor,
};

/// An op and its main input.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub op: Op,
    pub shape: &'static [usize],
    pub values: Values,
    pub order: Order,
}

/// Which results a case computes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Pass {
    Forward,
    /// The gradient for the main input; for cross-entropy, fused with the loss.
    Backward,
    /// Every result that the op has.
    #[default]
    All,
}

#[derive(Clone, Copy)]
pub(super) enum Op {
    Softmax {
        axis: isize,
        log: bool,
        pass: Pass,
    },
    CrossEntropy(Loss),
    Sum {
        axes: &'static [isize],
        pass: Pass,
    },
    Segment(Segments),
    /// Times a tensor of this shape and order.
    Matmul {
        by: &'static [usize],
        order: Order,
        bias: Option<&'static [usize]>,
        pass: Pass,
    },
    /// In one channel order or both.
    Rearrange {
        to_depth: bool,
        block: usize,
        layout: Layout,
        order: Option<ChannelOrder>,
    },
    /// Against a tensor of these values and this dtype, under one rule or all.
    Compare {
        other: Values,
        dtype: Option<DType>,
        rule: Option<Rule>,
    },
    Fingerprint,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Loss {
    /// Counted back from the last.
    pub axis_from_end: usize,
    /// The shape of target probabilities; empty for that of the logits. Labels if `None`.
    pub probabilities: Option<&'static [usize]>,
    pub ignoring: bool,
    pub weighted: bool,
    pub smoothing: f64,
    pub reduction: Reduction,
    pub pass: Pass,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Segments {
    /// Every op that the dtype has, if `None`.
    pub op: Option<SegmentOp>,
    pub segments: usize,
    pub ids: Values,
    /// The number of indices, if there are any.
    pub gathered: Option<usize>,
    pub weighted: bool,
    /// That of the weights and the upstream gradient, if not the data's.
    pub other_dtype: Option<DType>,
    pub fill: Option<i64>,
    pub pass: Pass,
}

type Run = Box<dyn Fn() -> Result<Vec<Tensor>>>;

impl Work {
    pub fn prepare(&self, dtype: DType, place: Place) -> Result<Prepared> {
        let input = Input::new(place, dtype, self.shape, self.values, self.order, 1)?;
        let mut bytes = input.bytes();
        let run = match self.op {
            Op::Softmax { axis, log, pass } => softmax(input, axis, log, pass)?,
            Op::CrossEntropy(loss) => cross_entropy(input, loss)?,
            Op::Sum { axes, pass } => Box::new(move || {
                let mut results = vec![crate::sum(input.view(), Axes::from(axes))?];
                if pass == Pass::All && dtype.is_arithmetic() {
                    results.push(crate::mean(input.view(), Axes::from(axes))?);
                }
                Ok(results)
            }),
            Op::Segment(segments) => segment(input, segments)?,
            Op::Matmul { by, order, bias, pass } => {
                // Products of two subnormal numbers would all be zero.
                let values =
                    if let Values::Subnormal = self.values { Values::Bell } else { self.values };
                let other = Input::new(place, dtype, by, values, order, 2)?;
                bytes += other.bytes();
                matmul(input, other, bias, pass)?
            }
            Op::Rearrange { to_depth, block, layout, order } => Box::new(move || {
                let op = if to_depth { crate::space_to_depth } else { crate::depth_to_space };
                let orders = if order.is_some() { order.as_slice() } else { ChannelOrder::ALL };
                orders.iter().map(|&order| op(input.view(), block, layout, order)).collect()
            }),
            Op::Compare { other, dtype: other_dtype, rule } => {
                let other = Input::new(
                    place,
                    other_dtype.unwrap_or(dtype),
                    self.shape,
                    other,
                    self.order,
                    1,
                )?;
                bytes += other.bytes();
                compare(input, other, rule)
            }
            Op::Fingerprint => Box::new(move || {
                Ok(vec![Tensor::new(&crate::fingerprint(input.view())?.0.to_le_bytes(), &[16])?])
            }),
        };
        Ok(Prepared { bytes, run })
    }
}

fn softmax(input: Input, axis: isize, log: bool, pass: Pass) -> Result<Run> {
    let forward = move |x: &Input| {
        if log { crate::log_softmax(x.view(), axis) } else { crate::softmax(x.view(), axis) }
    };
    if pass == Pass::Forward {
        return Ok(Box::new(move || Ok(vec![forward(&input)?])));
    }
    let upstream = input.beside(input.view().dtype(), input.view().shape(), Values::Bell, 2)?;
    let output = forward(&input)?;
    Ok(Box::new(move || {
        let backward = if log { crate::log_softmax_backward } else { crate::softmax_backward };
        let gradient = backward(upstream.view(), &output, axis)?;
        Ok(if pass == Pass::All { vec![forward(&input)?, gradient] } else { vec![gradient] })
    }))
}

fn cross_entropy(logits: Input, loss: Loss) -> Result<Run> {
    let (dtype, given) = (logits.view().dtype(), logits.view().shape().clone());
    let target_shape = loss
        .probabilities
        .filter(|shape| !shape.is_empty())
        .map_or(Ok(given.clone()), Shape::new)?;
    let mut rows = given.broadcast(&target_shape)?.to_vec();
    let axis = rows.len() - 1 - loss.axis_from_end;
    let classes = rows.remove(axis);
    let labels = if loss.ignoring { Values::SomeIgnored(classes) } else { Values::Below(classes) };
    let target = match loss.probabilities {
        Some(_) => logits.beside(dtype, &target_shape, Values::Unit, 2)?,
        None => logits.beside(DType::I64, &rows, labels, 2)?,
    };
    let weight =
        loss.weighted.then(|| logits.beside(dtype, &[classes], Values::Unit, 3)).transpose()?;
    let upstream = logits.beside(
        dtype,
        if loss.reduction == Reduction::None { &rows } else { &[] },
        Values::Bell,
        4,
    )?;
    Ok(Box::new(move || {
        let (logits, target) = (&logits.view(), &target.view());
        let options = &CrossEntropy {
            axis: Some(axis as isize),
            weight: weight.as_ref().map(Input::view),
            label_smoothing: loss.smoothing,
            reduction: loss.reduction,
            ..Default::default()
        };
        let mut results = Vec::new();
        if loss.pass != Pass::Backward {
            results.push(crate::cross_entropy(logits, target, options)?);
        }
        if loss.pass != Pass::Forward {
            results
                .extend(<[_; 2]>::from(crate::cross_entropy_with_grad(logits, target, options)?));
        }
        if loss.pass == Pass::All {
            results.push(crate::cross_entropy_backward(upstream.view(), logits, target, options)?);
        }
        if loss.pass == Pass::All && loss.probabilities.is_some() {
            results.push(crate::cross_entropy_target_backward(
                upstream.view(),
                logits,
                target,
                options,
            )?);
        }
        Ok(results)
    }))
}

fn segment(data: Input, case: Segments) -> Result<Run> {
    let (dtype, mut shape) = (data.view().dtype(), data.view().shape().to_vec());
    let rows = std::mem::replace(&mut shape[0], case.segments);
    let terms = [case.gathered.unwrap_or(rows)];
    let ids =
        data.beside(if dtype.is_half() { DType::I32 } else { DType::I64 }, &terms, case.ids, 2)?;
    let indices = case
        .gathered
        .map(|_| data.beside(DType::I64, &terms, Values::Below(rows), 3))
        .transpose()?;
    let other = case.other_dtype.unwrap_or(dtype);
    let weights = case.weighted.then(|| data.beside(other, &terms, Values::Bell, 4)).transpose()?;
    let has_gradient = case.pass != Pass::Forward && dtype.is_arithmetic();
    let upstream = has_gradient.then(|| data.beside(other, &shape, Values::Bell, 5)).transpose()?;
    let ops = match case.op {
        Some(op) => vec![op],
        None if dtype.is_arithmetic() => SegmentOp::ALL.to_vec(),
        None => vec![SegmentOp::Sum, SegmentOp::Min, SegmentOp::Max],
    };
    Ok(Box::new(move || {
        let (data, ids, mut results) = (&data.view(), &ids.view(), Vec::new());
        for &op in &ops {
            let options = &SegmentReduce {
                op,
                num_segments: Some(case.segments),
                indices: indices.as_ref().map(Input::view),
                weights: weights.as_ref().map(Input::view),
                fill: case.fill.map(Into::into),
                out_of_range: if let Values::SomeIgnored(_) = case.ids {
                    OutOfRange::Drop
                } else {
                    OutOfRange::Error
                },
            };
            if case.pass != Pass::Backward {
                results.push(crate::segment_reduce(data, ids, options)?);
            }
            if let Some(upstream) = &upstream {
                results.push(crate::segment_reduce_backward(upstream.view(), data, ids, options)?);
                if case.weighted {
                    results.push(crate::segment_reduce_weights_backward(
                        upstream.view(),
                        data,
                        ids,
                        options,
                    )?);
                }
            }
        }
        Ok(results)
    }))
}

fn matmul(a: Input, b: Input, bias: Option<&[usize]>, pass: Pass) -> Result<Run> {
    let dtype = a.view().dtype();
    let bias = bias.map(|shape| a.beside(dtype, shape, Values::Bell, 3)).transpose()?;
    Ok(Box::new(move || {
        let (a, b) = (&a.view(), &b.view());
        let product = match &bias {
            Some(bias) => crate::matmul_with_bias(a, b, bias.view())?,
            None => crate::matmul(a, b)?,
        };
        let mut results = Vec::new();
        if pass == Pass::All {
            results.push(crate::matmul_a_backward(&product, a, b)?);
            results.push(crate::matmul_b_backward(&product, a, b)?);
            results.extend(
                bias.as_ref()
                    .map(|bias| crate::matmul_bias_backward(&product, bias.view()))
                    .transpose()?,
            );
        }
        results.push(product);
        Ok(results)
    }))
}

fn compare(actual: Input, expected: Input, rule: Option<Rule>) -> Run {
    const RULES: [Rule; 5] = [
        Rule::Bytes,
        Rule::Bits,
        Rule::Ulp { ulps: 2 },
        Rule::Allclose { rtol: None, atol: 1e-7 },
        Rule::Xla { tolerance: 0.1 },
    ];
    Box::new(move || {
        let report = |&rule| {
            let found = crate::compare(actual.view(), expected.view(), rule)?;
            let mut numbers = vec![found.ok.into(), found.mismatches, found.nan_mismatches];
            numbers.extend(
                [found.max_abs.to_bits(), found.max_rel.to_bits()].into_iter().chain(found.max_ulp),
            );
            numbers.extend(
                found.samples.iter().flat_map(|sample| &sample.coordinates).map(|&at| at as u64),
            );
            Tensor::new(&numbers, &[numbers.len()])
        };
        if rule.is_some() { rule.as_slice() } else { &RULES }.iter().map(report).collect()
    })
}
