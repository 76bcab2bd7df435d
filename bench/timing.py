"""Times rival calls in alternating bursts, so that a noisy moment falls on all of them alike."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence

Call = Callable[[], object]

# A library's idle threads spin for a few milliseconds, which would slow the next library down.
PAUSE = 0.01


def medians(calls: Sequence[Call], rounds: int, burst: float, pause: float = PAUSE) -> list[float]:
    """Returns each warm call's median seconds over `rounds` bursts of about `burst` seconds."""
    samples: list[list[float]] = [[] for _ in calls]
    gc.disable()
    try:
        counts = [_calls_within(burst, call) for call in calls]
        for _ in range(rounds):
            for call, count, times in zip(calls, counts, samples, strict=True):
                time.sleep(pause)
                if count > 1:
                    # Waking threads and refilling caches is a cost of the pause, not of the call.
                    call()
                times.append(_seconds_each(call, count))
    finally:
        gc.enable()
    return [statistics.median(times) for times in samples]


def _calls_within(burst: float, call: Call) -> int:
    count = 1
    while (each := _seconds_each(call, count)) * count < burst / 4:
        count *= 4
    return max(1, round(burst / each))


def _seconds_each(call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count
