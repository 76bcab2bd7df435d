"""Lending PyTorch's threads to the kernels, so that two pools do not fight over the processors."""

import ctypes
import os
import sys

from . import _core

#: The process that imported samebits. OpenMP hangs in a forked child.
_PROCESS = os.getpid()


def borrow(torch_library: str) -> None:
    """Does nothing where PyTorch does not offer them, and in a worker that may have been forked."""
    library = ctypes.CDLL(torch_library)
    names = "torch_parallel_for", "torch_get_num_threads"
    is_worker = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process()
    if not is_worker and all(hasattr(library, name) for name in names):
        run, count = (ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in names)
        _core.use_torch_threads(run, count, _PROCESS)
