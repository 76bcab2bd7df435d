"""Comparing and fingerprinting nested dicts and lists of arrays, such as state dicts."""

import json
import numbers
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, Literal

import numpy as np

from . import _core

Rule = Literal["bits", "bytes", "ulp", "allclose", "xla"]

#: Far above any real state dict. It also stops at a container that holds itself.
MAX_DEPTH = 100
#: Leaves after this many are reported without their elements.
_DETAILED = 5


def _is_array(value: Any) -> bool:
    """Whether `value` is one array: that includes a number, and a regular list of numbers."""
    if isinstance(value, list | tuple):
        first = value
        for _ in range(MAX_DEPTH):
            first = first[0] if isinstance(first, list | tuple) and first else first
        return isinstance(first, numbers.Number) and _is_regular(value)
    if isinstance(value, str | bytes | type):
        return False
    if isinstance(value, int):
        return -(2**63) <= value < 2**64
    return (
        isinstance(value, float | complex | memoryview | range)
        or hasattr(value, "__dlpack__")
        or hasattr(value, "__array__")
    )


def _is_regular(numbers_: Any) -> bool:
    """Whether a list makes an array of one type of number, so that nothing in it is rounded."""
    try:
        kinds = set(map(type, np.array(numbers_, dtype=object).flat))
    except (ValueError, TypeError, RuntimeError):
        return False
    kind = kinds.pop()
    if kinds or not issubclass(kind, numbers.Number):
        return False
    return np.asarray(numbers_).dtype.kind in ("biu" if issubclass(kind, int) else "biufc")


def _children(value: Any, depth: int) -> Mapping[Any, Any] | None:
    """The items of a dict or a list, or None for a leaf."""
    if depth > MAX_DEPTH:
        raise ValueError(f"containers are nested more than {MAX_DEPTH} deep, or hold themselves")
    if isinstance(value, Mapping):
        return value
    return dict(enumerate(value)) if isinstance(value, list | tuple) else None


def _plain(op: str, path: str, value: Any) -> Any:
    """A leaf that is not an array, if its equality means what it should."""
    if value is None or isinstance(value, str | bytes | int):
        return value
    raise TypeError(
        f"{op}: {path or 'the argument'} is a {type(value).__name__}; expected an array, a number, "
        "a string, bytes, None, or a dict or list of those, such as a state_dict()"
    )


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Adds the path of a leaf to an error about it."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not path:
            raise
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{error} (at {path})") from error


def fingerprint(x: Any) -> str:
    """32 hex digits that stand for the dtype, shape and elements of an array.

    Nested dicts and lists may hold arrays, numbers, strings, bytes and None. The order of a dict's
    keys does not count, nor does an array's framework or strides. It is not cryptographic.

    >>> sb.fingerprint(np.float32([1, 2])) == sb.fingerprint(np.float32([2, 1]))
    False
    >>> sb.fingerprint({"a": np.ones(2), "b": 3}) == sb.fingerprint({"b": 3, "a": np.ones(2)})
    True
    """
    return _fingerprint(x, "x", 0)


def _fingerprint(value: Any, path: str, depth: int) -> str:
    if _is_array(value):
        with _naming(path if depth else ""):
            return _core.fingerprint(value)
    description: Any
    if (children := _children(value, depth)) is not None:
        items = sorted(
            (_fingerprint(key, path, depth + 1), _fingerprint(child, f"{path}[{key!r}]", depth + 1))
            for key, child in children.items()
        )
        description = ["dict" if isinstance(value, Mapping) else "list", items]
    elif isinstance(value, bytes):
        description = ["bytes", value.hex()]
    else:
        description = ["value", _plain("fingerprint", path, value)]
    # An unlikely shape keeps a description apart from an array of the same bytes.
    text = np.frombuffer(json.dumps(description).encode(), np.uint8)
    return _core.fingerprint(text.reshape(1, 1, 1, 1, 1, 1, 1, -1))


def assert_same(
    actual: Any,
    expected: Any,
    rule: Rule = "bits",
    *,
    ulps: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    tolerance: float | None = None,
) -> None:
    """Raises AssertionError unless two arrays, or nested dicts and lists of them, are the same.

    The rules are those of `compare`. The message reports every leaf that differs.

    >>> sb.assert_same({"bias": np.float32([1, 2.5])}, {"bias": np.float32([1, 2])})
    Traceback (most recent call last):
    AssertionError: 1 of 1 leaves differ under rule "bits"
    <BLANKLINE>
    ['bias']: float32 (2,): 1 of 2 elements differ; worst: 2097152 ULP, 5.000e-1 absolute, 2.500e-1 relative
      at [1]: 2.5, expected 2.0
    """  # noqa: E501
    __tracebackhide__ = True
    limits = {"ulps": ulps, "rtol": rtol, "atol": atol, "tolerance": tolerance}
    given: dict[str, Any] = {name: limit for name, limit in limits.items() if limit is not None}
    _core.compare(0, 0, rule, **given)
    verdicts = list(_verdicts(actual, expected, "", 0, {"rule": rule, **given}))
    failures = [(path, report) for path, report in verdicts if report]
    if not failures:
        return
    under = f'under rule "{rule}"' + "".join(f", {name}={limit}" for name, limit in given.items())
    if not failures[0][0]:
        raise AssertionError(f"Not the same {under}: {failures[0][1]}")
    lines = [f"{len(failures)} of {len(verdicts)} leaves differ {under}", ""]
    for index, (path, report) in enumerate(failures):
        lines += f"{path}: {report}".splitlines()[: 4 if index < _DETAILED else 1]
    raise AssertionError("\n".join(lines))


def _verdicts(
    actual: Any, expected: Any, path: str, depth: int, rule: dict[str, Any]
) -> Iterator[tuple[str, str]]:
    """The path of each leaf, and how it differs; or nothing if it does not."""
    if _is_array(actual) and _is_array(expected):
        with _naming(path):
            report = _compare_arrays(actual, expected, rule)
        yield path, report
        return
    ours, theirs = _children(actual, depth), _children(expected, depth)
    if (
        ours is None
        or theirs is None
        or isinstance(actual, Mapping) != isinstance(expected, Mapping)
    ):
        leaves = [
            _plain("assert_same", path, value)
            for value, children in [(actual, ours), (expected, theirs)]
            if children is None and not _is_array(value)
        ]
        yield path, "" if len(leaves) == 2 and actual == expected else _contrast(actual, expected)
        return
    for key in {**theirs, **ours}:
        where = f"{path}[{key!r}]"
        if key not in ours:
            yield where, f"missing, expected {_brief(theirs[key])}"
        elif key not in theirs:
            yield where, f"{_brief(ours[key])}, not expected"
        else:
            yield from _verdicts(ours[key], theirs[key], where, depth + 1, rule)


def _compare_arrays(actual: Any, expected: Any, rule: dict[str, Any]) -> str:
    if _shape(actual) != _shape(expected):
        return f"shape {_shape(actual)}, expected {_shape(expected)}"
    found = _core.compare(actual, expected, **rule)
    if found.ok:
        return ""
    if not found.elements or not (hasattr(actual, "shape") or isinstance(actual, list | tuple)):
        return _contrast(actual, expected)
    return f"{_brief(actual)}: {found}"


def _contrast(actual: Any, expected: Any) -> str:
    if isinstance(actual, str | bytes) and type(actual) is type(expected):
        pairs = zip(actual, expected, strict=False)
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        if same > 40:
            return f"from position {same}: {_contrast(actual[same:], expected[same:])}"
    return f"{_brief(actual)}, expected {_brief(expected)}"


def _shape(array: Any) -> tuple[int, ...]:
    return tuple(np.shape(array))


def _brief(value: Any) -> str:
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        return f"{getattr(value.dtype, 'name', value.dtype)} {_shape(value)}"
    if isinstance(value, Mapping | list | tuple):
        return f"a {type(value).__name__} of {len(value)}"
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:79]}…"
