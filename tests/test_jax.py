"""JAX arrays give PyTorch's bits under every transformation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import samebits as sb

LABELS, IDS = np.int32([2, -100, 0, 3]), np.int32([2, 0, 2, 2])
X, Y = np.random.default_rng(0).uniform(0.1, 2, (2, 3, 4, 4)).astype(np.float32)
IMAGE = {"layout": "NCHW", "order": "DCR"}

FUNCTIONS = {
    "matmul": lambda x, y, labels: sb.matmul(x, y, bias=y[0]),
    "softmax": lambda x, y, labels: sb.softmax(x, 0),
    "log_softmax": lambda x, y, labels: sb.log_softmax(x),
    "labels": lambda x, y, labels: sb.cross_entropy(x, labels, weight=[1, 2, 3, 4]),
    "probabilities": lambda x, y, labels: sb.cross_entropy(x, y, reduction="none"),
    "with_grad": lambda x, y, labels: sb.cross_entropy_with_grad(x, labels)[0],
    "sum": lambda x, y, labels: sb.sum(x, 1),
    "mean": lambda x, y, labels: sb.mean(x),
    "segments": lambda x, y, labels: sb.segment_reduce(x, IDS, op="max", weights=y[0]),
    "dropping": lambda x, y, labels: sb.segment_reduce(x, labels, 5, "mean", out_of_range="drop"),
    "rearrange": lambda x, y, labels: sb.space_to_depth(x.reshape(1, 2, 2, 4), 2, **IMAGE),
}


def in_torch(function, x, y):
    x, y = (torch.tensor(array, requires_grad=True) for array in (x, y))
    result = function(x, y, LABELS)
    return result, torch.autograd.grad(result.sum(), (x, y), materialize_grads=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_jit_grad_and_vmap(name):
    function, labels = FUNCTIONS[name], jnp.asarray(LABELS)
    gradient = jax.grad(lambda *arguments: function(*arguments).sum(), (0, 1))

    def both(*arguments):
        return function(*arguments), gradient(*arguments)

    expected = [in_torch(function, x, y) for x, y in zip(X, Y, strict=True)]
    for transformed in [both, jax.jit(both)]:
        found = transformed(jnp.asarray(X[0]), jnp.asarray(Y[0]), labels)
        assert isinstance(found[0], jax.Array)
        sb.assert_same(found, expected[0])
    mapped = jax.vmap(both, (0, 0, None))
    for found in [mapped(X, Y, labels), jax.jit(mapped)(X, Y, labels)]:
        sb.assert_same([jax.tree.map(lambda a, at=at: a[at], found) for at in range(3)], expected)


def test_a_numpy_first_argument_may_stand_beside_a_traced_one():
    gradient = jax.grad(lambda y: sb.cross_entropy(X[0], y))(Y[0])
    sb.assert_same(gradient, jax.grad(sb.cross_entropy, 1)(jnp.asarray(X[0]), Y[0]))


def test_bfloat16_and_integers():
    x = jnp.asarray(X[0], jnp.bfloat16)
    sb.assert_same(jax.jit(sb.softmax)(x), sb.softmax(torch.tensor(X[0]).bfloat16()))
    sb.assert_same([sb.sum(jnp.arange(4)), jax.jit(sb.sum)(jnp.arange(4))], [np.int32(6)] * 2)


def test_mistakes_are_reported():
    x = jnp.asarray(X[0])
    with pytest.raises(ValueError, match="labels have shape"):
        jax.jit(sb.cross_entropy)(x, LABELS[:2])
    with pytest.raises(ValueError, match="expected num_segments"):
        jax.jit(sb.segment_reduce)(x, IDS)
    with pytest.raises(Exception, match="label 9 at row 1"):
        jax.jit(sb.cross_entropy)(x, np.int32([0, 9, 0, 0])).block_until_ready()
    with pytest.raises(ValueError, match="weight has no gradient"):
        jax.grad(lambda weight: sb.cross_entropy(x, LABELS, weight=weight))(x[0])
    with pytest.raises(ValueError, match="fingerprint: x cannot be read in place"):
        jax.jit(sb.fingerprint)(x)


def test_a_second_derivative_raises():
    x = jnp.asarray(X[0])
    with pytest.raises(ValueError, match="do not support JVP"):
        jax.grad(lambda x: jax.grad(sb.cross_entropy)(x, LABELS).sum())(x)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        jax.grad(lambda x: sb.cross_entropy_with_grad(x, LABELS)[1].sum())(x)


def test_constants_are_fixed_when_the_op_is_called():
    x, labels, axes = jnp.asarray(X[0]), LABELS.copy(), [0]
    expected = jax.grad(sb.cross_entropy)(x, LABELS), jax.vjp(lambda x: sb.sum(x, 0), x)[1](x[0])
    _, loss_back = jax.vjp(lambda x: sb.cross_entropy(x, labels), x)
    _, sum_back = jax.vjp(lambda x: sb.sum(x, axes), x)
    labels[:], axes[0] = 1, 1
    sb.assert_same((loss_back(1.0)[0], sum_back(x[0])), expected)


def test_a_pytorch_gradient_is_not_lost_silently():
    with pytest.raises(TypeError, match="would be lost"):
        sb.segment_reduce(jnp.ones(2), [0, 0], weights=torch.ones(2, requires_grad=True))
