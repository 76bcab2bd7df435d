"""The rows of the table in peers.py: their inputs and their targets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import ml_dtypes
import numpy as np

from agreement import Array
from timing import PAUSE
from work import (
    COMPILED,
    COPY,
    PEERS,
    AlongRows,
    Compare,
    CrossEntropy,
    Fingerprint,
    Matmul,
    Rearrange,
    Segments,
    Work,
)


@dataclass(frozen=True)
class Target:
    """A speed-up to reach over the fastest of the sides in `over`."""

    label: str
    speed_up: float
    over: tuple[str, ...] = PEERS


@dataclass(frozen=True)
class Row:
    name: str
    make: Callable[[], Work]
    target: Target | None = None
    large: bool = True
    tolerance: float = 1e-4
    pause: float = PAUSE


def _normal(*shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def _cross_entropy(
    rows: int,
    classes: int,
    gives: Literal["loss", "gradient", "backward"] = "gradient",
    dtype: Any = np.float32,
) -> Work:
    labels = np.random.default_rng(1).integers(classes, size=rows)
    return CrossEntropy(_normal(rows, classes).astype(dtype, copy=False), labels, gives)


def _segments(op: Literal["sum", "max"], shape: tuple[int, ...], count: int) -> Work:
    rng = np.random.default_rng(1)
    ids = rng.integers(count, size=shape[0])
    if op == "max":
        # Each library has its own maximum of nothing, so no segment is left empty.
        ids[:count] = np.arange(count)
        rng.shuffle(ids)
    return Segments(op, _normal(*shape), ids, count)


def _compare(report: bool) -> Work:
    expected = _normal(32_000_000)
    actual = expected.copy()
    # Close but not identical, so that no side can answer by comparing bytes.
    actual.view(np.uint32)[::3] ^= 1
    return Compare(actual, expected, report)


def _times(speed_up: float) -> Target:
    return Target(f"{speed_up:g}×", speed_up)


def _matmul(
    m: int, k: int, n: int, speed_up: float | None, is_linear: bool = False, dtype: Any = np.float32
) -> Row:
    """A linear layer's weight lies by columns."""

    def make() -> Work:
        a, b = (
            _normal(m, k).astype(dtype),
            _normal(*((n, k) if is_linear else (k, n))).astype(dtype),
        )
        return Matmul(a, b.T if is_linear else b)

    is_half = dtype != np.float32
    name = f"{'Linear' if is_linear else 'Matmul'}, {'bf16, ' * is_half}{m}×{k}×{n}"
    # OpenBLAS's threads spin for a tenth of a second.
    target = _times(speed_up) if speed_up else None
    return Row(name, make, target, large=False, tolerance=1e-2 if is_half else 1e-4, pause=0.15)


NEAR_A_COPY = Target("1.3× a copy's time", 1 / 1.3, (COPY,))

ROWS = [
    Row("Cross-entropy and gradient, 2048×50257", partial(_cross_entropy, 2048, 50257), _times(5)),
    Row("Cross-entropy, 2048×50257", partial(_cross_entropy, 2048, 50257, "loss"), _times(5)),
    Row(
        "Cross-entropy, loss.backward(), 2048×50257",
        partial(_cross_entropy, 2048, 50257, "backward"),
        Target("4× compiled", 4, (COMPILED,)),
    ),
    Row(
        "Cross-entropy and gradient, bf16, 2048×50257",
        partial(_cross_entropy, 2048, 50257, dtype=ml_dtypes.bfloat16),
        _times(1),
        tolerance=3e-2,
    ),
    Row("Cross-entropy and gradient, 262144×21", partial(_cross_entropy, 262144, 21), _times(2)),
    Row(
        "Cross-entropy and gradient, 256×1000",
        partial(_cross_entropy, 256, 1000),
        _times(2),
        large=False,
    ),
    Row(
        "Cross-entropy and gradient, 32×10", partial(_cross_entropy, 32, 10), _times(2), large=False
    ),
    Row("Softmax, 4096×4096", lambda: AlongRows("softmax", _normal(4096, 4096), 1)),
    Row("Log-softmax, 512×50257", lambda: AlongRows("log_softmax", _normal(512, 50257), 1)),
    Row("Sum of each row, 4096×4096", lambda: AlongRows("sum", _normal(4096, 4096), 1)),
    Row("Mean of each column, 16384×1000", lambda: AlongRows("mean", _normal(16384, 1000), 0)),
    Row(
        "Segment sum, 1M×64 into 100k",
        partial(_segments, "sum", (1_000_000, 64), 100_000),
        _times(1.5),
    ),
    Row(
        "Segment sum, 16384×768 into 50257",
        partial(_segments, "sum", (16384, 768), 50257),
        _times(2),
    ),
    Row(
        "Segment sum, 10M×1 into 100k", partial(_segments, "sum", (10_000_000,), 100_000), _times(1)
    ),
    Row(
        "Segment sum, 1000×16 into 100",
        partial(_segments, "sum", (1000, 16), 100),
        _times(1),
        large=False,
    ),
    Row(
        "Segment max, 1M×64 into 100k",
        partial(_segments, "max", (1_000_000, 64), 100_000),
        _times(2),
    ),
    _matmul(1024, 1024, 1024, 1),
    _matmul(1001, 777, 1234, 1),
    _matmul(512, 768, 3072, 1, is_linear=True),
    _matmul(512, 768, 3072, None, is_linear=True, dtype=ml_dtypes.bfloat16),
    _matmul(8, 768, 50257, 2),
    _matmul(8, 768, 50257, 2, is_linear=True),
    _matmul(1, 768, 3072, 1),
    _matmul(1, 768, 3072, 1, is_linear=True),
    Row(
        "Space to depth, NCHW, 16×64×128×128",
        lambda: Rearrange("space_to_depth", _normal(16, 64, 128, 128), 2, "NCHW"),
        NEAR_A_COPY,
        tolerance=0,
    ),
    Row(
        "Space to depth, NHWC, 16×128×128×64",
        lambda: Rearrange("space_to_depth", _normal(16, 64, 128, 128), 2, "NHWC"),
        NEAR_A_COPY,
        tolerance=0,
    ),
    Row(
        "Depth to space, NCHW, 16×256×64×64",
        lambda: Rearrange("depth_to_space", _normal(16, 256, 64, 64), 2, "NCHW"),
        NEAR_A_COPY,
        tolerance=0,
    ),
    Row("Compare, against assert_close, 32M", partial(_compare, report=True), _times(30)),
    Row("Compare, against allclose, 32M", partial(_compare, report=False)),
    Row("Fingerprint, 32M", lambda: Fingerprint(_normal(32_000_000))),
]
