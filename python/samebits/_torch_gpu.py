"""PyTorch's streams and allocator, for the extension's GPU ops."""

from functools import cache

import torch


@cache
def _device(place: str) -> torch.device:
    # PyTorch calls AMD's GPUs "cuda" too. The simulator's memory is the host's.
    return torch.device("cpu" if place == "sim" else place.replace("hip", "cuda"))


def stream(place: str) -> int:
    return 0 if place == "sim" else int(torch.cuda.current_stream(_device(place)).cuda_stream)


def empty(shape: tuple[int, ...], dtype: torch.dtype, place: str) -> tuple[torch.Tensor, int]:
    tensor = torch.empty(shape, dtype=dtype, device=_device(place))
    return tensor, tensor.data_ptr()
