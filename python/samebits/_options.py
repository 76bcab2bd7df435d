"""The options of a call: holding them until the backward pass, and explaining bad ones."""

import numbers
from collections.abc import Callable
from typing import Any

from ._ops import Call, Options

_PLAIN = frozenset({type(None), bool, int, float, str})


def frozen(call: Call, options: Options) -> Options:
    """The options as plain values, which the caller cannot change before the backward pass."""
    if _PLAIN.issuperset(map(type, options)):
        return options

    def plain(value: Any) -> Any:
        if getattr(value, "requires_grad", False):
            raise ValueError(f"{call.name}: options have no gradient; expected constants")
        value = value.tolist() if hasattr(value, "tolist") else value
        return tuple(map(plain, value)) if isinstance(value, list | tuple) else value

    return tuple(map(plain, options))


def _is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63


def _is_number(value: Any) -> bool:
    return value.bit_length() < 1024 if isinstance(value, int) else isinstance(value, numbers.Real)


def _are_axes(value: Any) -> bool:
    return all(map(_is_integer, value)) if isinstance(value, tuple) else _is_integer(value)


_KINDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "int": (_is_integer, "an integer of at most 64 bits"),
    "axes": (_are_axes, "an integer or a sequence of them"),
    "float": (_is_number, "a number"),
    "bool": (lambda value: isinstance(value, bool), "True or False"),
    "str": (lambda value: isinstance(value, str), "a string"),
}


def explain(call: Call, options: Options) -> None:
    """Raises an error that names the first option of the wrong type, if there is one."""
    for declared, value in zip(call.op.options, frozen(call, options), strict=False):
        name, _, kind = declared.partition(": ")
        fits, expected = _KINDS[kind.removesuffix("?")]
        if not (fits(value) or (value is None and kind.endswith("?"))):
            error = ValueError if type(value) is int and kind not in ("bool", "str") else TypeError
            raise error(f"{call.name}: {name} is {value!r:.60}; expected {expected}") from None
