"""What may be passed, and what comes back."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import samebits as sb

X = np.random.default_rng(0).normal(size=(6, 10)).astype(np.float32)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def field(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


class Producer:
    """Has DLPack and nothing else."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Subclass(np.ndarray):
    pass


FORMS = [
    read_only,
    unaligned,
    field,
    np.asfortranarray,
    Producer,
    memoryview,
    lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    lambda x: x.astype(x.dtype.newbyteorder()),
    lambda x: x.view(Subclass),
]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_an_array_gives_one_result(form):
    labels = np.arange(6)
    sb.assert_same(
        sb.cross_entropy_with_grad(form(X), labels), sb.cross_entropy_with_grad(X, labels)
    )
    assert sb.fingerprint(form(X)) == sb.fingerprint(X)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_results_keep_the_dtype_and_are_ordinary_arrays(dtype):
    result = sb.softmax(X.astype(dtype))
    assert (type(result), result.dtype) == (np.ndarray, dtype)
    assert result.flags.writeable and result.flags.c_contiguous and result.flags.aligned
    assert type(sb.sum(X.astype(dtype))) is dtype
    assert sb.softmax(np.zeros((0, 3), dtype)).shape == (0, 3)


def test_every_dtype_can_be_moved_and_compared():
    narrow = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.bfloat16]
    dtypes = [*map(np.dtype, "?bBhHiIqQefdFD"), *narrow]
    images = [np.arange(4).reshape(1, 2, 2, 1).astype(dtype) for dtype in dtypes]
    for image in images:
        deep = sb.space_to_depth(image, 2, layout="NHWC", order="DCR")
        assert (deep.dtype, deep.tobytes()) == (image.dtype, image.tobytes())
    assert len(set(map(sb.fingerprint, images))) == len(dtypes)


def test_nothing_is_copied_on_the_way_in_or_out():
    x = read_only(np.ones((1000, 1000)))[::-1]
    tracemalloc.start()
    result = sb.softmax(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 100 and not result.flags.owndata
    assert sb.sum(np.broadcast_to(np.float32(1), (2**16, 2**16 + 1))) == 2**32 + 2**16


def test_lists_and_scalars_work_as_in_numpy():
    sb.assert_same(sb.softmax([1, 2]), sb.softmax(np.array([1.0, 2.0])))
    sb.assert_same(sb.sum([1, 2]), np.int64(3))
    sb.assert_same(sb.mean(range(4)), np.float64(1.5))
    sb.assert_same(sb.sum(2.5), np.float64(2.5))
    sb.assert_same(sb.cross_entropy([0, 0], np.int8(1)), np.log(2))
    sb.assert_same(sb.segment_reduce([], [], 2), np.zeros(2))
    sb.assert_same(sb.segment_reduce([1, 2], [0, 0], op="mean"), np.array([1.5]))
    sb.assert_same(sb.sum(X, np.int64(1)), sb.sum(X, [-1]))
    sb.assert_same(sb.segment_reduce([1], [1], fill=2**63 - 1), np.array([2**63 - 1, 1]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sb.cross_entropy(X, [0, 1, 2, 10, 4, 5]), IndexError, "label 10 at row 3"),
        (lambda: sb.cross_entropy(X, [0]), ValueError, r"labels have shape \[1\]; expected \[6\]"),
        (lambda: sb.cross_entropy(X, [0] * 6, reduction="avg"), ValueError, "none, mean, sum"),
        (lambda: sb.softmax(np.arange(3)), TypeError, "softmax: x is i64; expected f16"),
        (lambda: sb.softmax(X, 2), ValueError, "axis 2 is out of range"),
        (lambda: sb.softmax(X, 10**30), ValueError, "softmax: axis is 1000"),
        (lambda: sb.sum(X, "0"), TypeError, "sum: axis is '0'; expected an integer or a"),
        (lambda: sb.segment_reduce(X, [0] * 6, "max"), TypeError, "num_segments is 'max'"),
        (lambda: sb.softmax(None), TypeError, "softmax: x is None; expected an array"),
        (lambda: sb.sum(np.array(["a"])), TypeError, "sum: x has dtype <U1"),
        (lambda: sb.sum(np.zeros(2, ml_dtypes.int4)), TypeError, "has dtype int4"),
        (lambda: sb.sum([[1], [2, 3]]), ValueError, "sum: x is not an array"),
        (lambda: sb.sum(np.ma.array([1.0], mask=[1])), TypeError, "masked array"),
        (lambda: sb.segment_reduce([1.0, 2.0], [-2, 0]), IndexError, "id -2 at row 0"),
        (lambda: sb.segment_reduce([1.0], [0], -1), ValueError, "num_segments is -1"),
        (lambda: sb.segment_reduce([1.0], [2**58]), MemoryError, "cannot allocate"),
        (lambda: sb.space_to_depth(X, 2, layout="CHW", order="DCR"), ValueError, "NCHW, NHWC"),
        (lambda: sb.compare(X, X, rtol=0.1), ValueError, "expected the allclose rule"),
        (lambda: sb.set_num_threads(0), ValueError, "expected 1 to 1024"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
