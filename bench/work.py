"""The kinds of work that peers.py times, described apart from any library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from agreement import Array, as_numpy

Layout = Literal["NCHW", "NHWC"]

OURS_NUMPY = "samebits, NumPy"
OURS_TORCH = "samebits, PyTorch"
EAGER = "PyTorch"
COMPILED = "Compiled"
JAX = "JAX"
TENSORFLOW = "TensorFlow"
NUMPY = "NumPy"
COPY = "Warm copy"

OURS = (OURS_NUMPY, OURS_TORCH)
PEERS = (EAGER, COMPILED, JAX, TENSORFLOW, NUMPY)


@dataclass(frozen=True)
class Form:
    """One way to do the work. A side with several forms is credited with its fastest."""

    side: str
    call: Callable[[], Any]
    # Brings the result to the common layout, off the clock. None if there is nothing to check.
    common: Callable[[Any], Any] | None = lambda result: result


@dataclass(frozen=True)
class CrossEntropy:
    """The mean loss; alone, with its gradient, or through PyTorch's `loss.backward()`."""

    logits: Array
    labels: Array
    gives: Literal["loss", "gradient", "backward"]


@dataclass(frozen=True)
class AlongRows:
    op: Literal["softmax", "log_softmax", "sum", "mean"]
    x: Array
    axis: int


@dataclass(frozen=True)
class Segments:
    op: Literal["sum", "max"]
    data: Array
    ids: Array
    count: int


@dataclass(frozen=True)
class Matmul:
    a: Array
    b: Array


@dataclass(frozen=True)
class Rearrange:
    """`x` is NCHW in CRD order, as PyTorch has it. NHWC is in DCR order, as TensorFlow has it."""

    op: Literal["space_to_depth", "depth_to_space"]
    x: Array
    block: int
    our_layout: Layout

    def input(self, layout: Layout) -> Array:
        if layout == "NCHW":
            return self.x
        n, _, h, w = self.x.shape
        pixels = self.block**2 if self.op == "depth_to_space" else 1
        moved = self.x.reshape(n, -1, pixels, h, w).transpose(0, 3, 4, 2, 1)
        return np.ascontiguousarray(moved).reshape(n, h, w, -1)

    def common(self, layout: Layout) -> Callable[[Any], Array]:
        def from_nhwc(result: Any) -> Array:
            n, h, w, _ = result.shape
            pixels = self.block**2 if self.op == "space_to_depth" else 1
            moved = as_numpy(result).reshape(n, h, w, pixels, -1).transpose(0, 4, 3, 1, 2)
            return moved.reshape(n, -1, h, w)

        return as_numpy if layout == "NCHW" else from_nhwc


@dataclass(frozen=True)
class Compare:
    """With `report`, peers use their test assertions. Without, they only answer yes or no."""

    actual: Array
    expected: Array
    report: bool
    rtol: float = 1.3e-6
    atol: float = 1e-5


@dataclass(frozen=True)
class Fingerprint:
    x: Array


Work = CrossEntropy | AlongRows | Segments | Matmul | Rearrange | Compare | Fingerprint


def passed(_: object) -> bool:
    """The answer of an assertion that did not raise."""
    return True
