"""TensorFlow, both as its own kernels called eagerly and compiled by XLA."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from agreement import Array
from work import (
    TENSORFLOW,
    AlongRows,
    Compare,
    CrossEntropy,
    Form,
    Matmul,
    Rearrange,
    Segments,
    Work,
    passed,
)


def forms(work: Work) -> Iterator[Form]:
    match work:
        case CrossEntropy(logits, labels, "loss"):
            yield from _both(lambda x, y: tf.reduce_mean(_fused(x, y)[0]), logits, labels)
        case CrossEntropy(logits, labels, "gradient"):
            yield from _both(_fused, logits, labels, common=_mean)
        case AlongRows(op, x, axis):
            along = getattr(tf.nn, op) if "softmax" in op else getattr(tf, f"reduce_{op}")
            yield from _both(lambda x: along(x, axis), x)
        case Segments(op, data, ids, count):
            reduce = getattr(tf.math, f"unsorted_segment_{op}")
            yield from _both(lambda data, ids: reduce(data, ids, count), data, ids)
        case Matmul(left, right):
            yield from _both(tf.matmul, left, right)
        case Rearrange(op, _, block):
            move = getattr(tf.nn, op)
            yield from _both(
                lambda x: move(x, block), work.input("NHWC"), common=work.common("NHWC")
            )
        case Compare(actual, expected, True, rtol, atol):
            a, e = tf.constant(actual), tf.constant(expected)
            yield Form(TENSORFLOW, partial(tf.debugging.assert_near, a, e, rtol, atol), passed)


def _both(
    function: Callable[..., Any], *inputs: Array, common: Callable[[Any], Any] = lambda x: x
) -> Iterator[Form]:
    arguments = [tf.constant(x) for x in inputs]
    compiled = tf.function(function, jit_compile=True, autograph=False)
    yield Form(TENSORFLOW, partial(function, *arguments), common)
    yield Form(TENSORFLOW, partial(compiled.get_concrete_function(*arguments), *arguments), common)


def _fused(logits: Any, labels: Any) -> Any:
    """Each row's loss and its gradient, from one kernel."""
    if logits.dtype == tf.bfloat16:
        # The kernel would sum a row in bf16, so TensorFlow's own loss widens its logits too.
        losses, gradient = _fused(tf.cast(logits, tf.float32), labels)
        return losses, tf.cast(gradient, tf.bfloat16)
    return tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=labels)


def _mean(result: Any) -> tuple[Array, Array]:
    """The mean is taken off the clock, in TensorFlow's favour: it would cost a second pass."""
    losses, gradient = (np.asarray(x, dtype=np.float32) for x in result)
    return losses.mean(), gradient / len(losses)
