"""Checks that rival calls compute the same thing, so that their times can be compared."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Sample = list[tuple[tuple[int, ...], Array]]

SAMPLE_SIZE = 200_000


def as_numpy(value: Any) -> Array:
    if hasattr(value, "detach"):
        # PyTorch does not hand bf16 to NumPy.
        value = value.detach().float() if value.element_size() == 2 else value.detach()
    return np.asarray(value)


def sample(result: Any) -> Sample:
    """Keeps each output's shape and evenly spread elements, as whole outputs are slow to check."""
    outputs = map(as_numpy, result if isinstance(result, tuple) else (result,))
    # An odd step visits every column of a width that is a power of two.
    return [(x.shape, x.flat[:: x.size // SAMPLE_SIZE | 1].astype(np.float64)) for x in outputs]


def disagreement(actual: Sample, expected: Sample, tolerance: float) -> str | None:
    """Says how two results differ, unless their relative distance is within `tolerance`."""
    for (shape, values), (expected_shape, truth) in zip(actual, expected, strict=True):
        if shape != expected_shape:
            return f"shape {shape} against {expected_shape}"
        # np.linalg.norm would start BLAS threads, which then spin beside the timed calls.
        distance, size = np.sqrt(np.sum((values - truth) ** 2)), np.sqrt(np.sum(truth**2))
        if not distance <= tolerance * size:
            return f"a distance of {distance:.3g} from a result of size {size:.3g}"
    return None
