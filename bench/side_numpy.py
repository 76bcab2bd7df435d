"""NumPy where it has the op, and the warm copy that rearranging is measured against."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from work import COPY, NUMPY, AlongRows, Compare, Form, Matmul, Rearrange, Work, passed

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
POOL = ThreadPoolExecutor(THREADS)


def forms(work: Work) -> Iterator[Form]:
    match work:
        case AlongRows("sum" | "mean" as op, x, axis):
            yield Form(NUMPY, partial(getattr(np, op), x, axis))
        case Compare(actual, expected, True, rtol, atol):
            call = partial(np.testing.assert_allclose, actual, expected, rtol, atol)
            yield Form(NUMPY, call, passed)
        case Compare(actual, expected, False, rtol, atol):
            yield Form(NUMPY, partial(np.allclose, actual, expected, rtol, atol))
        case Matmul(a, b) if a.itemsize > 2:
            yield Form(NUMPY, partial(np.matmul, a, b))
        case Rearrange(_, x):
            sources = np.array_split(x.reshape(-1), THREADS)
            copies = [source.copy() for source in sources]
            yield Form(COPY, lambda: list(POOL.map(np.copyto, copies, sources)), None)
