"""True results and gradients, on arrays of f64 or of mpmath numbers.

Each function returns the result, and the gradient for `x` given the upstream gradient `g`. None of
them subtracts from 1 a probability that is near 1, so tiny losses and gradients keep their digits.
"""

import mpmath
import numpy as np
from torch import Tensor, float64

from agreement import Array

Truth = tuple[Array, Array]

mpmath.mp.prec = 200


def widen(x: Tensor, precise: bool) -> Array:
    """Converts without rounding: to mpmath numbers if `precise`, and otherwise to f64."""
    values = x.detach().to(float64).numpy()
    return np.asarray(np.frompyfunc(mpmath.mpf, 1, 1)(values)) if precise else values


def softmax(x: Array, g: Array) -> Truth:
    log_p, top = _log_softmax(x)
    p = _apply("exp", log_p)
    # A constant added to a row of g changes nothing, and this one removes the cancellation.
    g = g - _row_sums(g * top)
    return p, p * (g - _row_sums(g * p))


def log_softmax(x: Array, g: Array) -> Truth:
    log_p, top = _log_softmax(x)
    return log_p, _log_softmax_gradient(log_p, top, g)


def cross_entropy(x: Array, g: Array, target: Array, smoothing: float = 0) -> Truth:
    """Each row's loss, for a `target` of probabilities."""
    log_p, top = _log_softmax(x)
    s = mpmath.mpf(smoothing) if x.dtype == object else smoothing
    a = target * (1 - s) + s / x.shape[1]
    return -(a * log_p).sum(axis=1), _log_softmax_gradient(log_p, top, -a * g[:, None])


def total(x: Array, g: Array) -> Truth:
    return x.sum(axis=1), np.broadcast_to(g[:, None], x.shape)


def mean(x: Array, g: Array) -> Truth:
    result, gradient = total(x, g)
    return result / x.shape[1], gradient / x.shape[1]


def segment_sum(x: Array, g: Array, ids: Array) -> Truth:
    result = np.zeros_like(g)
    np.add.at(result, ids, x)
    return result, g[ids]


def matmul(x: Array, g: Array, by: Array) -> Truth:
    return x @ by, g @ by.T


def _log_softmax(x: Array) -> tuple[Array, Array]:
    """Also returns a mask of one largest logit per row."""
    top = np.arange(x.shape[1]) == x.argmax(axis=1)[:, None]
    shifted = x - x.max(axis=1, keepdims=True)
    return shifted - _apply("log1p", _row_sums(_apply("exp", shifted) * ~top)), top


def _log_softmax_gradient(log_p: Array, top: Array, g: Array) -> Array:
    others = (g - _apply("exp", log_p) * _row_sums(g)) * ~top
    # A row's gradient sums to zero, which gives the largest logit's without cancellation.
    return np.where(top, -_row_sums(others), others)


def _row_sums(x: Array) -> Array:
    return np.asarray(x.sum(axis=1, keepdims=True))


def _apply(name: str, x: Array) -> Array:
    precise = x.dtype == object
    return np.asarray(
        (np.frompyfunc(getattr(mpmath, name), 1, 1) if precise else getattr(np, name))(x)
    )
