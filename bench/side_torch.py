"""PyTorch, eager and compiled, and samebits on PyTorch's tensors."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import samebits as sb
import side_samebits
from agreement import Array
from work import (
    COMPILED,
    COPY,
    EAGER,
    OURS_TORCH,
    AlongRows,
    Compare,
    CrossEntropy,
    Form,
    Matmul,
    Rearrange,
    Segments,
    Work,
    passed,
)


def forms(work: Work) -> Iterator[Form]:
    # Past a few shapes of one function, torch.compile would fall back to eager.
    torch.compiler.reset()
    yield from side_samebits.forms(work, OURS_TORCH, _tensor)
    match work:
        case CrossEntropy():
            yield from _cross_entropy(work)
        case AlongRows(op, x, axis):
            yield from _both(lambda x: getattr(torch, op)(x, axis), _tensor(x))
        case Segments():
            yield from _segments(work)
        case Matmul(left, right):
            yield Form(EAGER, partial(torch.matmul, _tensor(left), _tensor(right)))
        case Rearrange(op, x, block):
            move = torch.pixel_unshuffle if op == "space_to_depth" else torch.pixel_shuffle
            source = _tensor(x)
            yield from _both(lambda x: move(x, block), source)
            yield Form(EAGER, partial(move, source.to(memory_format=torch.channels_last), block))
            yield Form(COPY, partial(source.clone().copy_, source), None)
        case Compare(actual, expected, True, rtol, atol):
            check = partial(torch.testing.assert_close, rtol=rtol, atol=atol)
            yield Form(EAGER, partial(check, _tensor(actual), _tensor(expected)), passed)
        case Compare(actual, expected, False, rtol, atol):
            a, e = _tensor(actual), _tensor(expected)
            yield Form(EAGER, partial(torch.allclose, a, e, rtol, atol))
            fused = _compile(lambda a, e: torch.isclose(a, e, rtol, atol).all())
            yield Form(COMPILED, partial(fused, a, e))


def _cross_entropy(work: CrossEntropy) -> Iterator[Form]:
    logits, labels = _tensor(work.logits), _tensor(work.labels)
    leaf = logits.detach().requires_grad_()

    def loss(logits: Tensor) -> Tensor:
        return functional.cross_entropy(logits, labels)

    def with_gradient() -> tuple[Tensor, Tensor]:
        value = loss(leaf)
        return value, torch.autograd.grad(value, leaf)[0]

    def backward(forward: Callable[[Tensor], Any]) -> tuple[Tensor, Tensor | None]:
        value = forward(leaf)
        value.backward()
        gradient, leaf.grad = leaf.grad, None
        return value, gradient

    match work.gives:
        case "loss":
            yield from _both(loss, logits)
        case "gradient":
            yield Form(EAGER, with_gradient)
            # One graph for both passes lets the compiler fuse them.
            fused = _compile(torch.func.grad_and_value(loss))
            yield Form(COMPILED, partial(fused, logits), lambda result: result[::-1])
        case "backward":
            yield Form(OURS_TORCH, partial(backward, lambda x: sb.cross_entropy(x, labels)))
            yield Form(EAGER, partial(backward, loss))
            yield Form(COMPILED, partial(backward, _compile(loss)))


def _segments(work: Segments) -> Iterator[Form]:
    data, ids = _tensor(work.data), _tensor(work.ids)
    shape = (work.count, *data.shape[1:])

    def scatter(data: Tensor, ids: Tensor) -> Tensor:
        index = ids if data.ndim == 1 else ids[:, None].expand_as(data)
        if work.op == "sum":
            return torch.zeros(shape).scatter_add_(0, index, data)
        return torch.full(shape, -torch.inf).scatter_reduce_(0, index, data, "amax")

    yield from _both(scatter, data, ids)
    if work.op == "sum":
        yield Form(EAGER, lambda: torch.zeros(shape).index_add_(0, ids, data))


def _both(function: Callable[..., Any], *arguments: Tensor) -> Iterator[Form]:
    yield Form(EAGER, partial(function, *arguments))
    yield Form(COMPILED, partial(_compile(function), *arguments))


def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False, fullgraph=True)


def _tensor(x: Array) -> Tensor:
    if x.dtype.name == "bfloat16":
        return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(x)
