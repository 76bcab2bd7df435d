"""JAX arrays, under `jit`, `grad` and `vmap` too."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.custom_derivatives import SymbolicZero

from . import _core
from ._mixing import refuse_tracked
from ._ops import SEGMENT_REDUCE, Call, Options
from ._options import frozen

_OWN = jax.Array, jax.core.Tracer


def run(call: Call, arrays: tuple[Any, ...], options: Options) -> Any:
    refuse_tracked(call, arrays)
    if not _any_traced(arrays):
        return _hand_over(call.run(*arrays, options))
    if call.op is SEGMENT_REDUCE and options[0] is None and _any_traced(arrays[1:2]):
        raise ValueError(f"{call.name}: ids are being traced by JAX; expected num_segments too")

    # What JAX does not own may change before the call runs, or before its backward pass does.
    options = frozen(call, options)
    others = (array if isinstance(array, _OWN) else copy.deepcopy(array) for array in arrays[1:])
    arrays = (_as_own(arrays[0]), *others)

    shape, dtype = _core.describe(call.run, (*map(_stand_in, arrays), options))
    kind: Any = jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(dtype))
    kinds = (kind, _kind_of(arrays[0])) if call.is_fused else kind
    traced = [index for index, array in enumerate(arrays) if isinstance(array, jax.core.Tracer)]

    def merged(values: Any) -> tuple[Any, ...]:
        given = dict(zip(traced, values, strict=True))
        return tuple(given.get(index, array) for index, array in enumerate(arrays))

    def forward(*values: Any) -> Any:
        return _callback(call.run, kinds, merged(values), options)

    def forward_saving(*primals: Any) -> Any:
        values = tuple(primal.value for primal in primals)
        result = forward(*values)
        # Only the structure of `wanted` matters, which survives tracing.
        wanted = {index: None for index, one in zip(traced, primals, strict=True) if one.perturbed}
        return result, ({"arrays": values, "result": result, "shape": None}[call.op.saves], wanted)

    def backward(residuals: Any, upstream: Any) -> Any:
        kept, wanted = residuals
        if call.is_fused:
            upstream, for_gradient = upstream
            if not isinstance(for_gradient, SymbolicZero):
                raise call.second_derivative()
        if isinstance(upstream, SymbolicZero):
            return (None,) * len(traced)
        saved = merged(kept) if call.op.saves == "arrays" else (kept,)
        saved = (inputs[0].shape,) if call.op.saves == "shape" else saved
        return tuple(
            _callback(call.gradient(index), inputs[index], (upstream, *saved), options)
            if index in wanted
            else None
            for index in traced
        )

    inputs = {index: _kind_of(arrays[index]) for index in {0, *traced}}
    differentiable: Any = jax.custom_vjp(forward)
    differentiable.defvjp(forward_saving, backward, symbolic_zeros=True)
    return differentiable(*(arrays[index] for index in traced))


def _any_traced(values: tuple[Any, ...]) -> bool:
    return any(isinstance(value, jax.core.Tracer) for value in values)


def _as_own(first: Any) -> Any:
    """The first argument, in the dtype that JAX would give it. Only floats have gradients."""
    if isinstance(first, _OWN):
        return first
    array = np.asarray(first, None if hasattr(first, "dtype") else float)
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype))


def _kind_of(array: Any) -> Any:
    return jax.ShapeDtypeStruct(array.shape, array.dtype)


def _stand_in(array: Any) -> Any:
    """Zeros that take no memory, in place of values that are not known yet."""
    if isinstance(array, jax.core.Tracer):
        return np.broadcast_to(np.zeros((), array.dtype), array.shape)
    return array


def _hand_over(results: Any) -> Any:
    return jax.device_put(results, jax.local_devices(backend="cpu")[0], may_alias=True)


def _callback(
    function: Callable[..., Any], kinds: Any, arguments: tuple[Any, ...], options: Options
) -> Any:
    """Calls `function` now, or once the traced `arguments` have values."""
    if not _any_traced(arguments):
        return _hand_over(function(*arguments, options))
    traced = {at: value for at, value in enumerate(arguments) if isinstance(value, jax.core.Tracer)}
    constants = [None if at in traced else value for at, value in enumerate(arguments)]
    on_host = partial(_on_host, function, kinds, constants, options)
    return jax.pure_callback(on_host, kinds, traced, vmap_method="sequential")


def _on_host(
    function: Callable[..., Any],
    kinds: Any,
    constants: list[Any],
    options: Options,
    values: dict[int, Any],
) -> Any:
    arguments = (np.asarray(values[at]) if at in values else it for at, it in enumerate(constants))
    results = function(*arguments, options)
    # Integer sums are cut to 32 bits here, unless JAX has 64.
    return jax.tree.map(lambda result, kind: np.asarray(result, kind.dtype), results, kinds)
