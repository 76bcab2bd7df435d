"""Allocating PyTorch results, and reusing the memory of large ones.

The C library returns a large block to the system when it is freed, and faulting in a fresh one can
take longer than the op. So the storages of large results are remembered, and one that nothing else
refers to any more is used again. They stay PyTorch's own, and can be resized or shared as usual.
"""

import ctypes
import math
import sys
from typing import Any

import torch

_CPU = torch.device("cpu")
#: The most bytes that are remembered.
_LIMIT = 1 << 30
_use_count = getattr(torch._C, "_storage_Use_Count", None)
#: By id, oldest first. Taking an entry out is atomic, so no two threads can both have it.
_remembered: dict[int, torch.UntypedStorage] = {}


def c_functions() -> list[int] | None:
    """The addresses of the functions with which the extension makes a small tensor itself."""
    library = ctypes.CDLL(torch._C.__file__)
    names = (
        "torch_dtype_from_pyobject",
        "aoti_torch_empty_strided",
        "aoti_torch_get_data_ptr",
        "torch_tensor_to_pyobject",
        "aoti_torch_delete_tensor_object",
    )
    if not all(hasattr(library, name) for name in names):
        return None
    return [ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in names]


def fresh(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device=_CPU)


def empty(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """As `fresh`, but in the storage of a dropped result if one fits."""
    size = math.prod(shape) * dtype.itemsize
    if _use_count is None or size > _LIMIT:
        return fresh(shape, dtype)
    spare = _take_spare(size)
    tensor = fresh(shape if spare is None else (0,), dtype)
    if spare is not None:
        tensor.set_(spare).resize_(shape)
    storage = tensor.untyped_storage()
    if storage.device == _CPU:
        _remembered[id(storage)] = storage
    for key in list(_remembered):
        if sum(kept.nbytes() for kept in list(_remembered.values())) > _LIMIT:
            _remembered.pop(key, None)
    return tensor


def _take_spare(size: int) -> torch.UntypedStorage | None:
    """An unused storage of this size. Unused ones of other sizes are freed if there is none."""
    unused: list[torch.UntypedStorage] = []
    for key in reversed(list(_remembered)):
        held = [_remembered.pop(key, None)]
        if held[0] is None or held[0].is_shared() or not held[0].resizable():
            continue
        if _references(held) != _ALONE:
            _remembered[key] = held[0]
        elif held[0].nbytes() == size:
            _remembered.update((id(other), other) for other in unused)
            return held[0]
        else:
            unused.append(held[0])
    return None


def _references(held: list[Any]) -> tuple[int, int]:
    """How often PyTorch, and how often Python, refers to the storage in `held`."""
    return _use_count(held[0]._cdata) if _use_count else 0, sys.getrefcount(held[0])


_ALONE = _references([torch.UntypedStorage(1, device="cpu")])


def release() -> None:
    _remembered.clear()
