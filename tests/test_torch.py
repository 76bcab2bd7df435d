"""PyTorch tensors and autograd."""

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import samebits as sb

LABELS, IDS = torch.tensor([2, -100, 0, 3]), torch.tensor([2, 0, 2, 2])
IMAGE = {"layout": "NHWC", "order": "CRD"}

# Each takes two 4×4 matrices.
FUNCTIONS = {
    "matmul": lambda x, y: sb.matmul(x, y.mT, bias=y[..., 0]),
    "softmax": lambda x, _: sb.softmax(x, 0),
    "log_softmax": lambda x, _: sb.log_softmax(x),
    "labels": lambda x, _: sb.cross_entropy(x, LABELS, weight=[1, 2, 3, 4], label_smoothing=0.2),
    "rows": lambda x, _: sb.cross_entropy(x, LABELS.numpy(), reduction="none"),
    "probabilities": lambda x, y: sb.cross_entropy(x, y.abs(), label_smoothing=0.1),
    "broadcast": lambda x, y: sb.cross_entropy(x[0], y[:, :1].abs(), reduction="sum"),
    "with_grad": lambda x, _: sb.cross_entropy_with_grad(x, LABELS)[0],
    "sum": lambda x, _: sb.sum(x, 1),
    "mean": lambda x, _: sb.mean(x, keepdims=True),
    "space_to_depth": lambda x, _: sb.space_to_depth(x.view(1, 2, 4, 2), 2, **IMAGE),
    "depth_to_space": lambda x, _: sb.depth_to_space(x.view(1, 1, 2, 8), 2, **IMAGE),
    **{
        f"segment_{op}": lambda x, y, op=op: sb.segment_reduce(x, IDS, op=op, weights=y[0])
        for op in ["sum", "mean", "sqrt_n", "min", "max", "prod"]
    },
}


def inputs():
    generator = torch.Generator().manual_seed(0)
    return [
        torch.randn(4, 4, dtype=torch.float64, generator=generator).requires_grad_() for _ in "xy"
    ]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradcheck(name):
    assert torch.autograd.gradcheck(FUNCTIONS[name], inputs())


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if "depth" not in name])
def test_a_second_derivative_raises_even_beside_other_terms(name):
    x, y = inputs()
    result = FUNCTIONS[name](x, y)
    loss = result.square().sum() if name in ("sum", "mean") else result.sum()
    (gradient,) = torch.autograd.grad(loss, x, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        (gradient.square().sum() + x.sum()).backward()


def test_what_has_no_gradient_raises():
    x, y = inputs()
    with pytest.raises(NotImplementedError, match="no second derivative"):
        sb.cross_entropy_with_grad(x, LABELS)[1].sum().backward()
    with pytest.raises(ValueError, match="weight has no gradient"):
        sb.cross_entropy(x, LABELS, weight=y[0])
    with pytest.raises(TypeError, match="gradient of another argument would be lost"):
        sb.cross_entropy(x.detach().numpy(), y)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        sb.softmax(forward_ad.make_dual(x.detach(), y.detach()))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_a_gradient_is_the_same_whether_or_not_the_forward_pass_made_it(dtype):
    x = inputs()[0].detach().to(dtype).requires_grad_()
    seen = {}
    for scale in [1, 1, 3, 3, 1, 1]:
        loss = sb.cross_entropy(x, LABELS) * scale
        for _ in range(2):
            x.grad = None
            loss.backward(retain_graph=True)
            sb.assert_same(x.grad, seen.setdefault(scale, x.grad.clone()))
            x.grad.zero_()
    sb.assert_same(seen[1], sb.cross_entropy_with_grad(x.detach(), LABELS)[1])
    assert not sb.compare(seen[1], seen[3])


def test_backward_allocates_one_gradient():
    x = torch.zeros(64, 4096, requires_grad=True)
    labels = torch.zeros(64, dtype=torch.int64)
    sb.cross_entropy(x, labels).backward()
    x.grad = None
    with torch.profiler.profile(profile_memory=True) as profile:
        sb.cross_entropy(x, labels).backward()
    large = [event for event in profile.events() if event.self_cpu_memory_usage >= x.nbytes]
    assert len(large) == 1


def test_writing_an_input_before_backward_is_noticed_or_harmless():
    x = inputs()[0] * 1
    loss = sb.cross_entropy(x, LABELS)
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()

    x, labels = inputs()[0], LABELS.numpy().copy()
    losses = sb.cross_entropy(x, labels, reduction="none")
    labels[:] = 1
    expected = sb.cross_entropy_with_grad(x.detach(), LABELS, reduction="none")[1]
    sb.assert_same(torch.autograd.grad(losses.sum(), x)[0], expected)


def test_results_are_ordinary_tensors():
    x = inputs()[0]
    sb.sum(x, 0).mul_(2).sum().backward()
    sb.assert_same(x.grad, torch.full_like(x, 2))
    plain = x.detach().clone()
    assert sb.softmax(plain).resize_(100).shape == (100,)
    assert plain.resize_(100).shape == (100,) and plain._version == 1
    with torch.inference_mode():
        assert not sb.softmax(x).requires_grad
    with torch.device("meta"):
        assert sb.sum(x).device.type == "cpu"
    assert sb.softmax(torch.zeros(0, 3)).shape == (0, 3)


LARGE = torch.zeros(()).expand(4096, 2048)
HOLDERS = {
    "tensor": (lambda result: result, lambda held: held),
    "view": (lambda result: result[5:].detach(), lambda held: held),
    "array": (lambda result: result.numpy(), torch.from_numpy),
    "capsule": (lambda result: result.__dlpack__(), torch.from_dlpack),
    "storage": (lambda result: result.untyped_storage(), lambda held: torch.empty(0).set_(held)),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_large_result_is_not_reused_while_anything_holds_it(name):
    hold, read = HOLDERS[name]
    held = hold(sb.softmax(LARGE))
    for _ in range(3):
        sb.log_softmax(LARGE)
    assert (read(held) == 1 / 2048).all()


def test_a_dropped_large_result_is_reused_and_stays_ordinary():
    sb.release_memory()
    address = sb.softmax(LARGE).data_ptr()
    taken = torch.empty(LARGE.shape)
    with torch.inference_mode():
        assert sb.softmax(LARGE).data_ptr() == address != taken.data_ptr()
    x = torch.zeros(LARGE.shape, requires_grad=True)
    for _ in range(2):
        x.grad = None
        sb.cross_entropy(x, torch.zeros(4096, dtype=torch.int64)).backward()
    assert x.grad.data_ptr() == address
    x.grad.untyped_storage().resize_(0)
    x.grad = None
    assert sb.softmax(LARGE).resize_(2**24).numel() == 2**24


@pytest.mark.parametrize("shape", [(), (1,), (3, 1, 4), (2, 0, 3)])
def test_results_have_the_form_of_fresh_tensors(shape):
    x = torch.nn.Parameter(torch.ones(*shape, 1, dtype=torch.bfloat16))
    for mode in [torch.no_grad, torch.inference_mode]:
        with mode():
            result, fresh = sb.sum(x, -1), torch.ones(shape, dtype=x.dtype)
        sb.assert_same(result, fresh)
        assert type(result) is torch.Tensor and result.stride() == fresh.stride()
        assert result.is_inference() == fresh.is_inference()


def test_lazy_signs_are_resolved():
    z = torch.tensor([1 + 2j, 3 - 4j])
    sb.assert_same(z.conj(), np.complex64([1 - 2j, 3 + 4j]))
    assert z.conj().imag.is_neg() and sb.sum(z.conj().imag).item() == 2


def test_tensors_without_plain_host_memory_are_refused():
    for tensor in [torch.zeros(3, device="meta"), torch.eye(3).to_sparse()]:
        with pytest.raises(ValueError, match="softmax: x "):
            sb.softmax(tensor)


def test_a_compiled_function_gives_the_same_bits():
    def step(x):
        return sb.cross_entropy(x * 2, LABELS) + sb.sum(x)

    x = inputs()[0]
    eager, compiled = step(x), torch.compile(step, backend="eager")(x)
    sb.assert_same(
        [compiled, torch.autograd.grad(compiled, x)], [eager, torch.autograd.grad(eager, x)]
    )


def test_options_are_fixed_when_the_op_is_called():
    x, axes = inputs()[0], [0]
    sums = sb.sum(x, axes)
    axes[0] = 1
    upstream = torch.arange(4.0, dtype=torch.float64)
    sb.assert_same(torch.autograd.grad(sums, x, upstream)[0], upstream.expand(4, 4))
    with pytest.raises(ValueError, match="options have no gradient"):
        sb.cross_entropy(x, LABELS, label_smoothing=torch.tensor(0.1, requires_grad=True))


def test_hooks_on_saved_tensors_see_all_that_the_gradient_comes_from():
    x = inputs()[0]
    sb.cross_entropy(x, LABELS).backward()
    with torch.autograd.graph.saved_tensors_hooks(torch.round, lambda saved: saved):
        loss = sb.cross_entropy(x, LABELS)
    expected = sb.cross_entropy_with_grad(x.detach().round(), LABELS)[1]
    sb.assert_same(torch.autograd.grad(loss, x)[0], expected)


def test_sparse_and_lazily_zero_upstream_gradients():
    x = inputs()[0]

    def gradient(then):
        return torch.autograd.grad(then(sb.softmax(x)).square().sum(), x)[0]

    sparse = gradient(lambda p: torch.nn.functional.embedding(IDS[:2], p, sparse=True))
    sb.assert_same(sparse, gradient(lambda p: p[IDS[:2]]))
    assert not gradient(torch.sgn).any()


def test_autocast_gives_a_float32_loss_as_pytorch_does():
    x = inputs()[0].detach().bfloat16()
    with torch.autocast("cpu"):
        loss = sb.cross_entropy(x, LABELS)
    sb.assert_same(loss, sb.cross_entropy(x.float(), LABELS))


def test_tracing_fails_loudly_and_leaves_no_trace():
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.proxy_tensor import make_fx

    with pytest.raises(NotImplementedError, match="make_fx"):
        make_fx(lambda x: sb.softmax(x))(torch.zeros(3))
    sb.release_memory()
    with FakeTensorMode(allow_non_fake_inputs=True), pytest.raises((MemoryError, ValueError)):
        sb.softmax(LARGE)
    assert sb.softmax(LARGE)[0, 0] == 1 / 2048


def test_flushing_subnormals_changes_no_result_or_report():
    tiny, other = np.float32([1e-40, 1e-40]), np.float32([1e-40, 2e-40])
    expected = sb.sum(tiny).tobytes(), str(sb.compare(tiny, other))
    torch.set_flush_denormal(True)
    try:
        found = sb.sum(tiny).tobytes(), str(sb.compare(tiny, other))
    finally:
        torch.set_flush_denormal(False)
    assert found == expected
