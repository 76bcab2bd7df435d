"""The ordinary combinations of op, size, dtype, axis and layout that sweep.py times."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import samebits as sb

Shape = tuple[int, ...]
Function = Callable[[Tensor], Any]
# Given the input, an op makes its other arguments and returns our function and PyTorch's.
Op = Callable[[Tensor], tuple[Function, Function]]

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16, "f64": torch.float64}


@dataclass(frozen=True)
class Case:
    op_name: str
    op: Op
    shape: Shape
    dtype: str = "f32"
    layout: str = "contiguous"
    backward: bool = False

    @property
    def name(self) -> str:
        passes = "with backward" if self.backward else "forward"
        size = "×".join(map(str, self.shape))
        return f"{self.op_name}, {size}, {self.dtype}, {self.layout}, {passes}"

    def input(self) -> Tensor:
        *outer, width = self.shape
        match self.layout:
            case "transposed":
                return _normal(self.shape[::-1], self.dtype).t()
            case "channels-last":
                return _normal(self.shape, self.dtype).to(memory_format=torch.channels_last)
            case "sliced":
                return _normal((*outer, width + 7), self.dtype)[..., 3 : 3 + width]
            case "every other":
                return _normal((*outer, 2 * width), self.dtype)[..., ::2]
        return _normal(self.shape, self.dtype)


@cache
def _noise() -> Tensor:
    """Drawing fresh numbers for each case would take longer than timing it."""
    return torch.randn(1 << 24, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def _normal(shape: Shape, dtype: str) -> Tensor:
    return _noise()[: math.prod(shape)].to(DTYPES[dtype], copy=True).view(shape)


def _along(name: str, axis: int | Shape | None) -> tuple[str, Op]:
    ours, theirs = getattr(sb, name), getattr(torch, name)
    label = f"{name} of all" if axis is None else f"{name} axis={axis}"
    return label, lambda _: (lambda x: ours(x, axis), lambda x: theirs(x, axis))


def _cross_entropy(variant: str = "labels") -> tuple[str, Op]:
    def op(x: Tensor) -> tuple[Function, Function]:
        classes = x.shape[1]
        target = torch.randint(classes, (x.shape[0], *x.shape[2:]))
        options: dict[str, Any] = {}
        match variant:
            case "probabilities":
                target = torch.randn_like(x).softmax(1)
            case "smoothing":
                options["label_smoothing"] = 0.1
            case "weights":
                options["weight"] = torch.rand(classes, dtype=x.dtype)
            case "unreduced":
                options["reduction"] = "none"
            case "half ignored":
                target[::2] = -100
        return (
            lambda x: sb.cross_entropy(x, target, axis=1, **options),
            lambda x: functional.cross_entropy(x, target, **options),
        )

    return f"cross_entropy {variant}", op


def _segments(name: Any, count: int, sort: bool = False) -> tuple[str, Op]:
    def op(x: Tensor) -> tuple[Function, Function]:
        ids = torch.randint(count, x.shape[:1])
        ids = ids.sort().values if sort else ids
        index = ids if x.ndim == 1 else ids[:, None].expand_as(x)
        shape = (count, *x.shape[1:])
        reduce = {"max": "amax", "min": "amin"}.get(name, name)

        def theirs(x: Tensor) -> Tensor:
            if name == "sum":
                return x.new_zeros(shape).index_add_(0, ids, x)
            empty = x.new_full(shape, int(name == "prod"))
            return empty.scatter_reduce_(0, index, x, reduce, include_self=False)

        return lambda x: sb.segment_reduce(x, ids, count, name), theirs

    return f"segment {name} into {count}{' sorted' if sort else ''}", op


def _embedding_bag(bags: int, size: int) -> tuple[str, Op]:
    def op(x: Tensor) -> tuple[Function, Function]:
        indices = torch.randint(len(x), (bags, size))
        flat, ids = indices.flatten(), torch.arange(bags).repeat_interleave(size)
        return (
            lambda x: sb.segment_reduce(x, ids, bags, indices=flat),
            lambda x: functional.embedding_bag(indices, x, mode="sum"),
        )

    return f"segment sum of {bags} bags of {size}", op


def _rearrange(name: str, block: int) -> tuple[str, Op]:
    ours = partial(getattr(sb, name), block=block, layout="NCHW", order="CRD")
    theirs = torch.pixel_unshuffle if name == "space_to_depth" else torch.pixel_shuffle
    return f"{name} block={block}", lambda _: (ours, lambda x: theirs(x, block))


def _compare(rule: str) -> tuple[str, Op]:
    def op(x: Tensor) -> tuple[Function, Function]:
        other = x.clone()
        if rule == "bits":
            return lambda x: sb.compare(x, other).ok, lambda x: torch.equal(x, other)
        return lambda x: sb.compare(x, other, "allclose").ok, lambda x: torch.allclose(x, other)

    return f"compare {rule}", op


def cases() -> Iterator[Case]:
    def forward(op: tuple[str, Op], shape: Shape, *rest: Any) -> Iterator[Case]:
        yield Case(*op, shape, *rest)

    def both(op: tuple[str, Op], shape: Shape, *rest: Any) -> Iterator[Case]:
        case = Case(*op, shape, *rest)
        yield case
        yield replace(case, backward=True)

    yield from both(_cross_entropy(), (8, 10))
    yield from both(_cross_entropy(), (4096, 2))
    yield from both(_cross_entropy(), (128, 1000), "f64")
    yield from both(_cross_entropy(), (256, 32000), "bf16")
    yield from both(_cross_entropy(), (509, 1031), "f16")
    yield from both(_cross_entropy(), (1000, 777), "f32", "transposed")
    yield from both(_cross_entropy(), (4, 21, 128, 128))
    yield from both(_cross_entropy(), (4, 19, 97, 97), "f32", "channels-last")
    yield from both(_cross_entropy("half ignored"), (127, 50257), "f32", "sliced")
    yield from both(_cross_entropy(), (1, 128256))
    yield from both(_cross_entropy("probabilities"), (2049, 10), "bf16")
    yield from both(_cross_entropy("smoothing"), (256, 1000))
    yield from both(_cross_entropy("weights"), (10000, 37))
    yield from both(_cross_entropy("probabilities"), (256, 1000))
    yield from both(_cross_entropy("unreduced"), (1024, 100))

    yield from both(_along("softmax", -1), (4, 10))
    yield from both(_along("softmax", -1), (8, 12, 128, 128))
    yield from both(_along("softmax", -1), (4, 12, 197, 197), "bf16")
    yield from both(_along("softmax", -1), (100003, 3))
    yield from both(_along("softmax", 0), (1000, 1000))
    yield from both(_along("softmax", 1), (8, 21, 64, 64), "f16")
    yield from forward(_along("softmax", -1), (1, 50257))
    yield from forward(_along("softmax", -1), (3000, 4096))
    yield from forward(_along("softmax", -1), (512, 512), "f64")
    yield from forward(_along("softmax", -1), (777, 1000), "f32", "transposed")
    yield from forward(_along("softmax", 1), (8, 21, 64, 64), "f32", "channels-last")
    yield from both(_along("log_softmax", -1), (64, 100))
    yield from both(_along("log_softmax", -1), (128, 32000), "bf16")
    yield from both(_along("log_softmax", -1), (333, 1001), "f64")
    yield from both(_along("log_softmax", 1), (16, 150, 33, 33))
    yield from forward(_along("log_softmax", -1), (512, 1000), "f32", "every other")

    yield from both(_along("sum", None), (100,))
    yield from both(_along("sum", -1), (1024, 1024))
    yield from both(_along("sum", 0), (4096, 768), "bf16")
    yield from forward(_along("sum", None), (65536,))
    yield from forward(_along("sum", None), (12_000_001,))
    yield from forward(_along("sum", None), (1_000_000,), "f64")
    yield from forward(_along("sum", None), (1000, 1000), "f32", "every other")
    yield from forward(_along("sum", -1), (250_000, 4))
    yield from forward(_along("sum", 0), (250_000, 3))
    yield from forward(_along("sum", 0), (8, 500_000))
    yield from forward(_along("sum", -1), (1001, 999), "f32", "transposed")
    yield from forward(_along("sum", (0, 2, 3)), (32, 64, 28, 28))
    yield from both(_along("sum", 1), (64, 129, 65), "f16")
    yield from forward(_along("sum", -1), (32, 100), "f64")
    yield from both(_along("mean", None), (32, 10))
    yield from both(_along("mean", -1), (8, 128, 768))
    yield from both(_along("mean", (2, 3)), (32, 512, 7, 7))
    yield from forward(_along("mean", (0, 2, 3)), (32, 64, 28, 28), "f32", "channels-last")
    yield from forward(_along("mean", 1), (32, 197, 384), "f16")
    yield from forward(_along("mean", 0), (2000, 300), "f64", "sliced")

    yield from both(_segments("sum", 10), (100, 8))
    yield from both(_segments("sum", 5000), (100_000, 64))
    yield from both(_segments("sum", 1000), (20_000, 128), "bf16")
    yield from both(_segments("mean", 1000, sort=True), (50_000, 33))
    yield from both(_segments("max", 2000), (20_000, 32))
    yield from both(_segments("max", 100), (5000,), "f64")
    yield from forward(_segments("prod", 5000), (20_000, 16))
    yield from forward(_segments("sum", 4), (100_000, 100), "f32", "sliced")
    yield from both(_embedding_bag(512, 20), (50_000, 64))
    yield from forward(_segments("sum", 256), (1_000_000,))
    yield from forward(_segments("sum", 10_000), (100_000, 3), "f64")
    yield from forward(_segments("sum", 1000), (20_000, 50), "f32", "transposed")
    yield from forward(_segments("min", 1000), (30_000, 17), "f16")

    yield from both(_rearrange("space_to_depth", 2), (1, 3, 8, 8))
    yield from both(_rearrange("space_to_depth", 2), (8, 3, 224, 224))
    yield from both(_rearrange("depth_to_space", 2), (4, 256, 48, 48), "bf16")
    yield from both(_rearrange("depth_to_space", 3), (1, 27, 181, 321))
    yield from forward(_rearrange("space_to_depth", 16), (16, 3, 224, 224), "f16")
    yield from forward(_rearrange("space_to_depth", 2), (8, 64, 56, 56), "f32", "channels-last")
    yield from forward(_rearrange("depth_to_space", 2), (8, 64, 56, 56), "f32", "channels-last")
    yield from forward(_rearrange("depth_to_space", 4), (2, 48, 250, 250), "f64", "sliced")

    yield from forward(_compare("bits"), (10, 10))
    yield from forward(_compare("bits"), (3000, 4096))
    yield from forward(_compare("bits"), (1000, 999), "f64", "transposed")
    yield from forward(_compare("allclose"), (100, 100))
    yield from forward(_compare("allclose"), (1000, 1000), "bf16", "sliced")
