"""Turning what cannot be read in place into a plain NumPy array."""

import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray


def as_array(
    value: Any, op: str, name: str, expect: Literal["anything", "floats", "integers"]
) -> NDArray[Any]:
    """A list, a scalar, a subclass or an ill-formed array, as an array that the core can read."""
    items = value if isinstance(value, list | tuple) else (value,)
    if "numpy.ma" in sys.modules and any(isinstance(item, np.ma.MaskedArray) for item in items):
        raise TypeError(f"{op}: {name} is a masked array; expected a plain one, as from .filled()")
    if items and getattr(items[0], "requires_grad", False):
        raise TypeError(f"{op}: {name} is a list of tensors with gradients; expected torch.stack")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{op}: {name} is not an array: {error}") from None
    if not hasattr(value, "dtype"):
        if array.dtype.kind in "OSU":
            raise TypeError(
                f"{op}: {name} is {value!r:.60}; expected an array, or numbers of 64 bits"
            )
        if expect == "floats" and array.dtype.kind in "biu":
            return array.astype(np.float64)
        if expect == "integers" and array.size == 0:
            return array.astype(np.int64)
    if not array.dtype.isnative or any(step % (array.itemsize or 1) for step in array.strides):
        return array.astype(array.dtype.newbyteorder("="), order="C")
    return array
