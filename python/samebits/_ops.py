"""Each op with its gradients, in one form that serves every framework."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from . import _core

Options = tuple[Any, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Op:
    """An op on some arrays, any but the first of which may be None, and a tuple of options."""

    #: The names of the arrays.
    arrays: tuple[str, ...]
    #: The names and kinds of the options that users give. A question mark allows None.
    options: tuple[str, ...]
    #: Called with the arrays and the options.
    forward: Callable[..., Any]
    #: By array, if it has one. Called with the upstream gradient, what is saved and the options.
    gradients: Mapping[str, Callable[..., Any]]
    #: What the gradients need: the arrays, the result, or the first array's shape.
    saves: Literal["arrays", "result", "shape"]
    #: Like `forward`, but also returns the first array's gradient for an upstream gradient of 1.
    fused: Callable[..., Any] | None = None


def _rearrange_back(upstream: Any, _shape: Sequence[int], options: Options) -> Any:
    *same, to_depth = options
    return _core.rearrange(upstream, (*same, not to_depth))


SOFTMAX = Op(("x",), ("axis: int",), _core.softmax, {"x": _core.softmax_backward}, "result")
SUM = Op(("x",), ("axis: axes?", "keepdims: bool"), _core.sum, {"x": _core.sum_backward}, "shape")
REARRANGE = Op(
    ("x",),
    ("block: int", "layout: str", "order: str"),
    _core.rearrange,
    {"x": _rearrange_back},
    "shape",
)
CROSS_ENTROPY = Op(
    ("logits", "target", "weight"),
    ("axis: int?", "ignore_index: int", "label_smoothing: float", "reduction: str"),
    _core.cross_entropy,
    {
        "logits": partial(_core.cross_entropy_backward, False),
        "target": partial(_core.cross_entropy_backward, True),
    },
    "arrays",
    _core.cross_entropy_with_grad,
)
MATMUL = Op(
    ("a", "b", "bias"),
    (),
    _core.matmul,
    {name: partial(_core.matmul_backward, at) for at, name in enumerate(["a", "b", "bias"])},
    "arrays",
)
SEGMENT_REDUCE = Op(
    ("data", "ids", "indices", "weights"),
    ("num_segments: int?", "op: str", "fill: float?", "out_of_range: str"),
    _core.segment_reduce,
    {
        "data": partial(_core.segment_reduce_backward, False),
        "weights": partial(_core.segment_reduce_backward, True),
    },
    "arrays",
)


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    """What a public function does: an op, alone or fused with its gradient."""

    name: str
    op: Op
    #: The op's `forward` or `fused`.
    run: Callable[..., Any]

    @property
    def is_fused(self) -> bool:
        return self.run is self.op.fused

    def gradient(self, index: int) -> Callable[..., Any]:
        """The gradient for one of the arrays."""
        array = self.op.arrays[index]
        if array not in self.op.gradients:
            raise ValueError(f"{self.name}: {array} has no gradient; expected it to be a constant")
        return self.op.gradients[array]

    def second_derivative(self) -> NotImplementedError:
        return NotImplementedError(f"{self.name}: samebits has no second derivative")
