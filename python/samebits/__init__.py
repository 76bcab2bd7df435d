"""Tensor kernels that give the same bits on every CPU and GPU, thread count, batch size and layout.

Arguments are NumPy, PyTorch or JAX arrays, or anything else with `__dlpack__`, and are read in
place. A result is of the first argument's kind, and is differentiable in PyTorch and JAX.

>>> sb.sum(np.array([1e30, 1, -1e30], dtype=np.float32)).item()
1.0
"""

from ._core import (
    NUMERICS_VERSION,
    VERSION,
    Comparator,
    Comparison,
    compare,
    get_isa,
    get_num_threads,
    set_num_threads,
    tunings,
)
from ._frameworks import release_memory, simulated
from ._functions import (
    cross_entropy,
    cross_entropy_with_grad,
    depth_to_space,
    log_softmax,
    matmul,
    mean,
    segment_reduce,
    softmax,
    space_to_depth,
    sum,
)
from ._trees import assert_same, fingerprint

__version__ = VERSION

__all__ = [
    "NUMERICS_VERSION",
    "Comparator",
    "Comparison",
    "assert_same",
    "compare",
    "cross_entropy",
    "cross_entropy_with_grad",
    "depth_to_space",
    "fingerprint",
    "get_isa",
    "get_num_threads",
    "log_softmax",
    "matmul",
    "mean",
    "release_memory",
    "segment_reduce",
    "set_num_threads",
    "simulated",
    "softmax",
    "space_to_depth",
    "sum",
    "tunings",
]
