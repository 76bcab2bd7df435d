"""The seeded inputs of accuracy.py, and each op as samebits, PyTorch and the truth compute it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

import samebits as sb
import truth
from agreement import Array

# mpmath is slow, so f64 gets fewer and shorter rows.
SHAPES = [(512, 10), (256, 101), (64, 1000), (4, 50257)]
F64_SHAPES = [(24, 10), (6, 101), (1, 1000)]
SEGMENTS = 8


@dataclass(frozen=True)
class Case:
    op: str
    inputs: str
    x: Tensor
    ours: Callable[[Tensor], Tensor]
    theirs: Callable[[Tensor], Tensor]
    truth: Callable[[Array, Array], truth.Truth]


def cases(dtype: torch.dtype) -> Iterator[Case]:
    torch.manual_seed(0)
    for rows, length in F64_SHAPES if dtype == torch.float64 else SHAPES:
        for scale in (0.1, 1, 4):
            labels = torch.randint(length, (rows,))
            yield from _classifying("ordinary", (scale * _normal(rows, length)).to(dtype), labels)
        for margin in (10, 20, 40):
            labels = torch.randint(length, (rows,))
            logits = _normal(rows, length) + margin * functional.one_hot(labels, length)
            yield from _classifying("confident", logits.to(dtype), labels)
        for scale, inputs in product((1e-3, 1, 1e3), ("positive", "both signs")):
            x = (scale * _normal(rows, length)).to(dtype)
            yield from _summing(inputs, x.abs() if inputs == "positive" else x)
    for rows, length in F64_SHAPES if dtype == torch.float64 else SHAPES:
        # With both signs, the worst relative error is that of whichever result lies nearest to 0.
        x, by = (_normal(*shape).abs().to(dtype) for shape in [(rows, length), (length, 32)])
        true = partial(truth.matmul, by=truth.widen(by, precise=dtype == torch.float64))
        ours, theirs = partial(sb.matmul, b=by), partial(torch.matmul, other=by)
        yield Case("Matmul", "positive", x, ours, theirs, true)


def _normal(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.float64)


def _classifying(inputs: str, x: Tensor, labels: Tensor) -> Iterator[Case]:
    for name, op in (("Softmax", "softmax"), ("Log-softmax", "log_softmax")):
        ours, theirs = partial(getattr(sb, op), axis=1), partial(getattr(torch, op), dim=1)
        yield Case(name, inputs, x, ours, theirs, getattr(truth, op))

    one_hot = functional.one_hot(labels, x.shape[1])
    # A teacher that roughly agrees with the logits, as in distillation.
    teacher = (x + _normal(*x.shape)).softmax(1).to(x.dtype)
    for name, target, probabilities, smoothing in (
        ("labels", labels, one_hot, 0.0),
        ("smoothing", labels, one_hot, 0.1),
        ("probabilities", teacher, teacher, 0.0),
    ):
        ours, theirs = (
            partial(function, target=target, label_smoothing=smoothing, reduction="none")
            for function in (sb.cross_entropy, functional.cross_entropy)
        )
        wide = truth.widen(probabilities, precise=x.dtype == torch.float64)
        true = partial(truth.cross_entropy, target=wide, smoothing=smoothing)
        yield Case(f"Cross-entropy, {name}", inputs, x, ours, theirs, true)


def _summing(inputs: str, x: Tensor) -> Iterator[Case]:
    yield Case("Sum", inputs, x, lambda x: sb.sum(x, 1), lambda x: x.sum(1), truth.total)
    yield Case("Mean", inputs, x, lambda x: sb.mean(x, 1), lambda x: x.mean(1), truth.mean)
    ids = torch.randint(SEGMENTS, x.shape[1:])
    yield Case(
        "Segment sum",
        inputs,
        x.t().contiguous(),
        lambda x: sb.segment_reduce(x, ids, SEGMENTS),
        lambda x: x.new_zeros(SEGMENTS, x.shape[1]).index_add(0, ids, x),
        partial(truth.segment_sum, ids=ids.numpy()),
    )
