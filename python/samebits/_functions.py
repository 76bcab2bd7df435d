"""The ops, as users call them."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from . import _core
from ._frameworks import run
from ._ops import CROSS_ENTROPY, MATMUL, REARRANGE, SEGMENT_REDUCE, SOFTMAX, SUM, Call, Op

#: A NumPy, PyTorch or JAX array, anything else with `__dlpack__`, a list or a number.
Array: TypeAlias = Any
Reduction: TypeAlias = Literal["mean", "sum", "none"]
Layout: TypeAlias = Literal["NCHW", "NHWC", "NCHW_VECT_C"]
Order: TypeAlias = Literal["DCR", "CRD"]


def _plain(name: str, op: Op) -> Call:
    return Call(name, op, op.forward)


_SOFTMAX = _plain("softmax", SOFTMAX)
_LOG_SOFTMAX = _plain("log_softmax", SOFTMAX)
_CROSS_ENTROPY = _plain("cross_entropy", CROSS_ENTROPY)
_WITH_GRAD = Call("cross_entropy_with_grad", CROSS_ENTROPY, _core.cross_entropy_with_grad)
_SUM = _plain("sum", SUM)
_MEAN = _plain("mean", SUM)
_MATMUL = _plain("matmul", MATMUL)
_SEGMENT_REDUCE = _plain("segment_reduce", SEGMENT_REDUCE)
_SPACE_TO_DEPTH = _plain("space_to_depth", REARRANGE)
_DEPTH_TO_SPACE = _plain("depth_to_space", REARRANGE)


def softmax(x: Array, axis: int = -1) -> Array:
    """`exp(x) / sum(exp(x))` along `axis`.

    A row with NaN or +inf, or with only -inf, gives NaN.

    >>> sb.softmax([0, 0, -np.inf])
    array([0.5, 0.5, 0. ])
    """
    return run(_SOFTMAX, (x,), (axis, False))


def log_softmax(x: Array, axis: int = -1) -> Array:
    """The logarithm of `softmax`, accurate even where that is nearly 1.

    >>> sb.log_softmax(np.float32([40, 0]))
    array([-4.248354e-18, -4.000000e+01], dtype=float32)
    """
    return run(_LOG_SOFTMAX, (x,), (axis, True))


def cross_entropy(
    logits: Array,
    target: Array,
    *,
    axis: int | None = None,
    weight: Array | None = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: Reduction = "mean",
) -> Array:
    """The cross-entropy between the softmax of `logits` and `target`.

    An integer target holds class labels, in the shape of the logits without `axis`. A float target
    holds probabilities, and broadcasts with the logits. `axis` is the last unless given; above two
    dimensions, where PyTorch's axis 1 would fit too, it must be given. The other options have
    PyTorch's meanings.

    >>> sb.cross_entropy(np.float32([[40, 0], [1, 1]]), [0, 1], reduction="none")
    array([4.248354e-18, 6.931472e-01], dtype=float32)
    """
    options = (axis, ignore_index, label_smoothing, reduction)
    return run(_CROSS_ENTROPY, (logits, target, weight), options)


def cross_entropy_with_grad(
    logits: Array,
    target: Array,
    *,
    axis: int | None = None,
    weight: Array | None = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: Reduction = "mean",
) -> tuple[Array, Array]:
    """`cross_entropy` and its gradient for the logits, from one read of them.

    With `reduction="none"` the gradient is that of the sum of the losses.

    >>> loss, gradient = sb.cross_entropy_with_grad([[0, 0]], [1])
    >>> gradient
    array([[ 0.5, -0.5]])
    """
    options = (axis, ignore_index, label_smoothing, reduction)
    both: tuple[Array, Array] = run(_WITH_GRAD, (logits, target, weight), options)
    return both


def sum(x: Array, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Array:
    """The exact sum over `axis`, or over every axis, rounded once.

    Floats keep their dtype. Signed integers and bools give int64, and unsigned integers uint64.

    >>> sb.sum([[1e30, 1, -1e30], [0.1, 0.2, 0.3]], axis=1)
    array([1. , 0.6])
    """
    return run(_SUM, (x,), (axis, keepdims, False))


def mean(x: Array, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Array:
    """The exact mean of floats over `axis`, or over every axis, rounded once.

    >>> sb.mean(np.float16([60000, 60000]), keepdims=True).tolist()
    [60000.0]
    """
    return run(_MEAN, (x,), (axis, keepdims, True))


def matmul(a: Array, b: Array, *, bias: Array | None = None) -> Array:
    """The matrix product, by NumPy's rules, plus a `bias` that broadcasts to it.

    The result has the dtype of `a`, and `b` may be float64 only if `a` is. A row of it is the same
    alone as in any batch.

    >>> sb.matmul(np.float32([[1, 2], [3, 4]]), np.float32([1, -1]), bias=0.5)
    array([-0.5, -0.5], dtype=float32)
    """
    return run(_MATMUL, (a, b, bias), ())


def segment_reduce(
    data: Array,
    ids: Array,
    num_segments: int | None = None,
    op: Literal["sum", "mean", "sqrt_n", "min", "max", "prod"] = "sum",
    *,
    indices: Array | None = None,
    weights: Array | None = None,
    fill: float | None = None,
    out_of_range: Literal["error", "drop"] = "error",
) -> Array:
    """Combines the rows of `data` that have the same id. The ids need not be sorted.

    With `indices` and `weights`, one of each per id, it reduces `data[indices]` scaled per row,
    without building it. An empty segment gives `fill`: by default 0, or 1 for "prod". An id outside
    `range(num_segments)` raises IndexError, unless `out_of_range="drop"`.

    >>> sb.segment_reduce([-4.0, 5.0, -7.0], [0, 2, 0], op="max")
    array([-4.,  0.,  5.])
    """
    options = (num_segments, op, fill, out_of_range)
    return run(_SEGMENT_REDUCE, (data, ids, indices, weights), options)


def space_to_depth(x: Array, block: int, *, layout: Layout, order: Order) -> Array:
    """Moves each `block` by `block` square of pixels into channels.

    `order` is "DCR" for TensorFlow's channel order, or "CRD" for that of PyTorch's pixel_unshuffle.

    >>> image = np.array([[0, 1, 2, 3], [10, 11, 12, 13]]).reshape(1, 2, 2, 2)
    >>> sb.space_to_depth(image, 2, layout="NCHW", order="DCR").ravel()
    array([ 0, 10,  1, 11,  2, 12,  3, 13])
    """
    return run(_SPACE_TO_DEPTH, (x,), (block, layout, order, True))


def depth_to_space(x: Array, block: int, *, layout: Layout, order: Order) -> Array:
    """The inverse of `space_to_depth`.

    >>> sb.depth_to_space(np.arange(4).reshape(1, 4, 1, 1), 2, layout="NCHW", order="CRD")
    array([[[[0, 1],
             [2, 3]]]])
    """
    return run(_DEPTH_TO_SPACE, (x,), (block, layout, order, False))
