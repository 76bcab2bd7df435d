"""The peak memory of one call, from Linux's high-water mark of resident pages."""

import ctypes
import gc
from pathlib import Path

import samebits as sb
from timing import Call


def peak_bytes(call: Call) -> int | None:
    """Returns what `call` adds at its peak, outputs included, or None if the system cannot say."""
    try:
        _empty_caches()
        Path("/proc/self/clear_refs").write_text("5")
        before = _status("VmRSS")
        # The mark is read while the result lives, as the kernel updates it lazily.
        result = call()
        peak = _status("VmHWM")
        del result
    except (OSError, KeyError):
        return None
    return max(0, peak - before)


def _empty_caches() -> None:
    """A call that reuses memory kept from an earlier one would seem to need none."""
    gc.collect(1)
    sb.release_memory()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _status(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    return int(fields[field].split()[0]) * 1024
