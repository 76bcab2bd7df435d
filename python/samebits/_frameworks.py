"""Choosing, by the first argument, how an op runs and what kind of array it returns."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import _core, _torch_threads
from ._mixing import refuse_tracked
from ._ops import Call, Options
from ._options import explain

Runner = Callable[[Call, tuple[Any, ...], Options], Any]


def _run_numpy(call: Call, arrays: tuple[Any, ...], options: Options) -> Any:
    for array in arrays[1:]:
        if array is None or type(array) is np.ndarray:
            continue
        # A NumPy constant may stand beside an argument that a framework is differentiating.
        if "jax" in sys.modules and isinstance(array, sys.modules["jax"].core.Tracer):
            return _runner_for(array)(call, arrays, options)
        refuse_tracked(call, (array,))
    return call.run(*arrays, options)


def _converting(convert: Callable[[Any, Any], Any]) -> Runner:
    """Runs in NumPy, and hands each result to `convert` with the first argument."""

    def run(call: Call, arrays: tuple[Any, ...], options: Options) -> Any:
        refuse_tracked(call, arrays[:1])
        results = _run_numpy(call, arrays, options)
        if call.is_fused:
            return tuple(convert(arrays[0], np.asarray(result)) for result in results)
        return convert(arrays[0], np.asarray(results))

    return run


def _to_tensorflow(_first: Any, result: Any) -> Any:
    tf = sys.modules["tensorflow"]
    # These do not lie in our memory, and TensorFlow aborts on memory that is not aligned.
    if result.size == 0 or result.ndim == 0:
        return tf.constant(result)
    # NumPy exports only its own dtypes, so the others travel as integers.
    plain = result if result.dtype.isbuiltin == 1 else result.view(f"u{result.itemsize}")
    tensor = tf.experimental.dlpack.from_dlpack(plain.__dlpack__())
    return tensor if plain is result else tf.bitcast(tensor, result.dtype)


def _runner_for(first: Any) -> Runner:
    def is_a(module: str, name: str) -> bool:
        return isinstance(first, getattr(sys.modules.get(module), name, ()))

    if is_a("torch", "Tensor"):
        from . import _torch

        _torch_threads.borrow(sys.modules["torch"]._C.__file__)
        return _torch.run
    if is_a("jax", "Array") or is_a("jax.core", "Tracer"):
        from . import _jax

        return _jax.run
    if is_a("tensorflow", "Tensor") or is_a("tensorflow", "Variable"):
        return _converting(_to_tensorflow)
    if hasattr(first, "__array_namespace__") and not isinstance(first, np.ndarray | np.generic):
        return _converting(lambda first, result: first.__array_namespace__().from_dlpack(result))
    return _run_numpy


_RUNNERS: dict[type, Runner] = {}


def run(call: Call, arrays: tuple[Any, ...], options: Options) -> Any:
    kind = type(arrays[0])
    runner = _RUNNERS.get(kind) or _RUNNERS.setdefault(kind, _runner_for(arrays[0]))
    try:
        return runner(call, arrays, options)
    except (TypeError, OverflowError):
        explain(call, options)
        raise


def release_memory() -> None:
    """Frees the memory of dropped results that is kept for reuse."""
    _core.release_memory()
    if torch_memory := sys.modules.get("samebits._torch_memory"):
        torch_memory.release()


@contextmanager
def simulated() -> Iterator[None]:
    """Runs ops on PyTorch's CPU tensors in the GPU simulator, in every thread. It is slow.

    >>> import torch
    >>> with sb.simulated():
    ...     sb.softmax(torch.zeros(2))
    tensor([0.5000, 0.5000])
    """
    before = _core.set_simulating(True)
    try:
        yield
    finally:
        _core.set_simulating(before)
