"""Values and gradients against PyTorch in f64, math.fsum and mpmath, over seeded random options."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import samebits as sb

SEEDS = range(40)


def normal(rng, *shape, grad=True):
    return torch.tensor(rng.normal(size=shape) * 3, requires_grad=grad)


def assert_agree(rng, ours, theirs, *inputs):
    upstream = normal(rng, *theirs.shape, grad=False)
    found = [ours, *torch.autograd.grad(ours, inputs, upstream)]
    expected = [theirs, *torch.autograd.grad(theirs, inputs, upstream)]
    torch.testing.assert_close(found, expected, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("seed", SEEDS)
def test_softmax_sum_and_mean(seed):
    rng = np.random.default_rng(seed)
    x = normal(rng, *rng.integers(1, 9, rng.integers(1, 5)))
    axis = int(rng.integers(-x.ndim, x.ndim))
    assert_agree(rng, sb.softmax(x, axis), x.softmax(axis), x)
    assert_agree(rng, sb.log_softmax(x, axis), x.log_softmax(axis), x)
    axes = [None, axis, tuple(rng.permutation(x.ndim)[:2].tolist())][seed % 3]
    keep = bool(seed % 2)
    assert_agree(rng, sb.sum(x, axes, keep), x.sum(axes, keep), x)
    assert_agree(rng, sb.mean(x, axes, keep), x.mean(axes, keep), x)


@pytest.mark.parametrize("seed", range(120))
def test_cross_entropy(seed):
    rng = np.random.default_rng(seed)
    classes, rest = int(rng.choice([1, 3, 21, 200])), rng.integers(1, 5, rng.integers(0, 3))
    logits = normal(rng, 5, classes, *rest)
    options = {
        "weight": torch.tensor(rng.uniform(0.1, 2, classes)) if rng.random() < 0.5 else None,
        "label_smoothing": float(rng.choice([0, 0.1, 1])),
        "reduction": str(rng.choice(["mean", "sum", "none"])),
    }
    if seed % 2:
        target = torch.tensor(rng.random(logits.shape), requires_grad=True)
        inputs = logits, target
    else:
        target = torch.tensor(rng.integers(0, classes, (5, *rest)))
        target[1] = options["ignore_index"] = int(rng.choice([-100, -1, classes + 3]))
        inputs = (logits,)
    ours = sb.cross_entropy(logits, target, axis=1, **options)
    assert_agree(rng, ours, F.cross_entropy(logits, target, **options), *inputs)

    loss, gradient = sb.cross_entropy_with_grad(logits, target, axis=1, **options)
    sb.assert_same(loss, ours)
    sb.assert_same(gradient, torch.autograd.grad(loss.sum(), logits)[0])


@pytest.mark.parametrize("op", ["sum", "mean", "sqrt_n", "min", "max", "prod"])
@pytest.mark.parametrize("seed", range(10))
def test_segment_reduce(op, seed):
    rng = np.random.default_rng(seed)
    data, weights = normal(rng, 9, int(rng.choice([1, 3, 40]))), normal(rng, 14)
    ids, indices = torch.tensor(rng.integers(0, 6, 14)), torch.tensor(rng.integers(0, 9, 14))
    terms = data[indices] * weights[:, None]
    reduce = {"min": "amin", "max": "amax", "sqrt_n": "sum"}.get(op, op)
    empty = torch.full((7, data.shape[1]), float(op == "prod"), dtype=torch.float64)
    index = ids[:, None].expand_as(terms)
    expected = empty.scatter_reduce(0, index, terms, reduce, include_self=False)
    if op == "sqrt_n":
        expected = expected / ids.bincount(minlength=7).clamp(min=1).double().sqrt()[:, None]
    ours = sb.segment_reduce(data, ids, 7, op, indices=indices, weights=weights)
    assert_agree(rng, ours, expected, data, weights)


@pytest.mark.parametrize("block", [1, 2, 3])
def test_rearranging(block):
    rng = np.random.default_rng(block)
    x = normal(rng, 2, 5, 6, 12)
    deep = sb.space_to_depth(x, block, layout="NCHW", order="CRD")
    assert_agree(rng, deep, F.pixel_unshuffle(x, block), x)
    deep = deep.detach().requires_grad_()
    wide = sb.depth_to_space(deep, block, layout="NCHW", order="CRD")
    assert_agree(rng, wide, F.pixel_shuffle(deep, block), deep)


@pytest.mark.parametrize("seed", SEEDS)
def test_sums_equal_fsum_and_means_are_exact(seed):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=300) * 10.0 ** rng.integers(-5 * seed, 5 * seed + 1, 300)
    terms = rng.permutation(np.concatenate([terms, -terms[seed % 7 :]]))
    assert sb.sum(terms) == math.fsum(terms)
    assert sb.mean(terms) == float(sum(map(Fraction, terms)) / len(terms))
    assert sb.segment_reduce(terms, np.zeros(len(terms), np.uint8))[0] == math.fsum(terms)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("margin", [0, 1, 10, 40, 70])
def test_log_softmax_is_within_four_epsilons_of_mpmath(dtype, margin):
    logits = np.random.default_rng(margin).normal(size=50).astype(dtype)
    logits[7] += margin
    with mpmath.workprec(300):
        log_sum = mpmath.log(mpmath.fsum(mpmath.exp(float(logit)) for logit in logits))
        truth = [float(float(logit) - log_sum) for logit in logits]
    np.testing.assert_allclose(sb.log_softmax(logits), truth, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("seed", range(120))
def test_matmul(seed):
    rng = np.random.default_rng(seed)
    (m, k, n), batch = rng.choice([0, 1, 2, 5, 9, 20, 33], 3), rng.integers(1, 4, 3)

    def factor(*own):
        rank = rng.integers(-1, 4)
        stack = np.where(rng.random(3) < 0.6, batch, 1)[3 - max(rank, 0) :]
        return normal(rng, k) if rank < 0 else normal(rng, *stack, *own)

    a, b = factor(m, k), factor(k, n)
    shape = (a @ b).shape
    bias = normal(rng, *(size if rng.random() < 0.5 else 1 for size in shape[seed % 3 :]))
    # Sums of hundreds of products cancel, so they are scaled to the tolerance.
    assert_agree(rng, sb.matmul(a, b, bias=bias) / 64, (a @ b + bias) / 64, a, b, bias)
