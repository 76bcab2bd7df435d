"""PyTorch tensors on a GPU. Without one, the simulator takes the same path through the package."""

import contextlib

import numpy as np
import pytest
import torch

import samebits as sb


@pytest.fixture(params=["sim", "gpu"])
def there(request):
    """Calls a function on copies of some tensors in the place, and gives its results on the CPU."""
    if request.param == "gpu" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    device = "cpu" if request.param == "sim" else "cuda"

    def run(function, *tensors):
        copies = [t.detach().to(device, copy=True).requires_grad_(t.requires_grad) for t in tensors]
        with sb.simulated() if request.param == "sim" else contextlib.nullcontext():
            results = function(*copies)
        assert all(r.device.type == device for r in results if isinstance(r, torch.Tensor))
        return [r.cpu() if isinstance(r, torch.Tensor) else r for r in results]

    return run


IDS = torch.tensor([2, 0, 2, 2, 1, 0])
OPS = {
    "cross_entropy": lambda x, ids: sb.cross_entropy(x, ids, label_smoothing=0.1),
    "scaled loss": lambda x, ids: sb.cross_entropy(x, ids) * 4,
    "softmax": lambda x, ids: sb.softmax(x.T, axis=0),
    "log_softmax": lambda x, ids: sb.log_softmax(x[:, 1::2]),
    "matmul": lambda x, ids: sb.matmul(x.T, x, bias=x[0]),
    "mean": lambda x, ids: sb.mean(x, 1),
    "segment max": lambda x, ids: sb.segment_reduce(x, ids, op="max"),
    "bags": lambda x, ids: sb.segment_reduce(x, ids, 4, indices=ids),
    "space_to_depth": lambda x, ids: sb.space_to_depth(
        x[None, None], 2, layout="NCHW", order="CRD"
    ),
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_results_and_gradients_are_the_cpus(there, op, dtype):
    x = torch.randn(6, 70, generator=torch.manual_seed(0)).to(dtype).requires_grad_()

    def both(x, ids):
        result = op(x, ids)
        upstream = result.detach() if result.ndim else None
        return [result, *torch.autograd.grad(result, x, upstream)]

    sb.assert_same(there(both, x, IDS), both(x, IDS))


def test_comparing_and_fingerprinting_are_the_cpus(there):
    a = torch.arange(1000.0).reshape(10, 100)
    b = a.index_fill(1, torch.tensor([7, 50]), 0.5)

    def reports(a, b):
        return [sb.fingerprint({"a": a.T}), repr(sb.Comparator(b).compare(a))]

    assert there(reports, a, b) == reports(a, b)


def test_a_bad_label_is_the_cpus_error_and_the_next_call_works(there):
    def calls(logits, labels):
        with pytest.raises(IndexError, match="label 9 at row 1 is out of range for 3 classes"):
            sb.cross_entropy(logits, labels)
        return [sb.cross_entropy(logits, labels % 3)]

    logits, labels = torch.eye(3), torch.tensor([0, 9, -5])
    sb.assert_same(there(calls, logits, labels), [sb.cross_entropy(logits, labels % 3)])


def test_an_argument_on_the_cpu_is_not_copied_silently(there):
    with pytest.raises(ValueError, match=r"target is on cpu; expected (sim|cuda:0|hip:0)"):
        there(lambda logits: [sb.cross_entropy(logits, np.array([0, 1]))], torch.eye(2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: x.to_sparse(), "sum: x cannot be read in place"),
        (lambda x: x.to("meta"), "sum: x cannot be read in place"),
        (lambda x: x.to(torch.float8_e4m3fnuz), "sum: x has dtype torch.float8_e4m3fnuz"),
    ],
)
def test_a_tensor_that_cannot_be_read_is_named(there, make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        there(lambda x: [sb.sum(make(x))], torch.ones(2))


def test_an_unaligned_tensor_is_named():
    x = torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1)
    with pytest.raises(ValueError, match=r"sum: x cannot be read.*aligned to 4"), sb.simulated():
        sb.sum(x)


def test_a_comparator_names_the_argument_that_is_elsewhere(there):
    comparator = sb.Comparator(torch.ones(3))
    with pytest.raises(ValueError, match=r"actual is on \S+; expected cpu"):
        there(lambda x: [comparator.compare(x)], torch.ones(3))


@pytest.mark.parametrize("error", [KeyboardInterrupt, torch.OutOfMemoryError])
def test_what_the_allocator_raises_comes_through(there, error):
    class Failing(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            if function is torch.empty:
                raise error
            return function(*arguments, **options or {})

    def calls(x):
        with pytest.raises(error), Failing():
            sb.sum(x)
        return [sb.sum(x)]

    assert there(calls, torch.ones(3)) == [3]


def test_a_subclass_is_read_in_place(there):
    class Tagged(torch.Tensor):
        pass

    assert there(lambda x: [sb.sum(x.as_subclass(Tagged)[1:])], torch.arange(4.0)) == [6]


def test_simulating_ends_with_its_block():
    with pytest.raises(ValueError, match="expected sim"), sb.simulated():
        sb.compare(torch.ones(2), np.ones(2, np.float32))
    assert sb.compare(torch.ones(2), np.ones(2, np.float32))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_work_is_queued_on_the_current_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1 << 20, device="cuda")
        torch.cuda._sleep(1 << 28)
        assert sb.sum(x.add_(1)).item() == 1 << 20
