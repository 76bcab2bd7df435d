"""JAX, jitted, with its inputs already on the device."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

from agreement import Array
from work import JAX, AlongRows, Compare, CrossEntropy, Form, Matmul, Rearrange, Segments, Work


def forms(work: Work) -> Iterator[Form]:
    match work:
        case CrossEntropy(logits, labels, "loss"):
            yield Form(JAX, _jit(_loss, logits, labels))
        case CrossEntropy(logits, labels, "gradient"):
            both = _jit(jax.value_and_grad(_loss), logits, labels, outputs=2)
            yield Form(JAX, both)
        case AlongRows(op, x, axis):
            along = getattr(jax.nn if "softmax" in op else jnp, op)
            yield Form(JAX, _jit(lambda x: along(x, axis), x))
        case Segments(op, data, ids, count):
            reduce = getattr(jax.ops, f"segment_{op}")
            yield Form(JAX, _jit(lambda data, ids: reduce(data, ids, count), data, ids))
        case Matmul(a, b):
            yield Form(JAX, _jit(jnp.matmul, a, b))
        case Rearrange(op, _, block):
            move = _space_to_depth if op == "space_to_depth" else _depth_to_space
            yield Form(JAX, _jit(lambda x: move(x, block), work.input("NHWC")), work.common("NHWC"))
        case Compare(actual, expected, False, rtol, atol):
            yield Form(JAX, _jit(lambda a, e: jnp.allclose(a, e, rtol, atol), actual, expected))


def _jit(function: Callable[..., Any], *inputs: Array, outputs: int = 1) -> Callable[[], Any]:
    jitted = jax.jit(function)
    arguments = [jnp.asarray(x) for x in inputs]
    if outputs == 1:
        return lambda: jitted(*arguments).block_until_ready()

    def call() -> Any:
        result = jitted(*arguments)
        # The outputs become ready together, and jax.block_until_ready adds microseconds.
        result[-1].block_until_ready()
        return result

    return call


def _loss(logits: jax.Array, labels: jax.Array) -> jax.Array:
    logits = logits.astype(jnp.float32)
    chosen = jnp.take_along_axis(logits, labels[:, None], axis=1)[:, 0]
    return jnp.mean(jax.nn.logsumexp(logits, axis=1) - chosen)


def _space_to_depth(x: jax.Array, b: int) -> jax.Array:
    n, h, w, c = x.shape
    return x.reshape(n, h // b, b, w // b, b, c).swapaxes(2, 3).reshape(n, h // b, w // b, -1)


def _depth_to_space(x: jax.Array, b: int) -> jax.Array:
    n, h, w, _ = x.shape
    return x.reshape(n, h, w, b, b, -1).swapaxes(2, 3).reshape(n, h * b, w * b, -1)
