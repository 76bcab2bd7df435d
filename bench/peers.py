"""Times samebits beside PyTorch (eager and compiled), JAX and TensorFlow, with peak memory."""

import argparse
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from agreement import disagreement, sample
from memory import peak_bytes
from results import Result, memory_table, time_table
from rows import ROWS, Row
from timing import medians
from work import COPY, TENSORFLOW, Form, Work

Library = Callable[[Work], Iterable[Form]]

BURST = 0.03
LEGEND = """\
Times include allocating the outputs, and a peer is credited with the fastest of its forms.
"Compiled" is torch.compile. The speed-up is over the fastest peer, for samebits on NumPy arrays /
on PyTorch tensors; below 1× is a loss."""
MEMORY_LEGEND = """\
The growth in resident memory, outputs included, after emptying the caches that can be emptied.
TensorFlow is left out, as its allocator keeps all that it takes. JAX's figures can be too low."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", metavar="FILTER", help="text in a row's name")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also draw the speed-ups")
    parser.add_argument("--rounds", type=int, default=5, help="bursts per side (default 5)")
    options = parser.parse_args()
    filters = [text.lower().replace("×", "x") for text in options.filters or [""]]
    rows = [row for row in ROWS if any(f in row.name.lower().replace("×", "x") for f in filters)]
    if not rows:
        parser.error("no row matches. The rows are:\n" + "\n".join(row.name for row in ROWS))
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")

    libraries = load_libraries()
    results = []
    for number, row in enumerate(rows, 1):
        print(f"[{number}/{len(rows)}] {row.name}", file=sys.stderr)
        results.append(measure(row, libraries, options.rounds))

    print(f"\n{time_table(results)}\n\n{LEGEND}")
    if any(result.peak_bytes for result in results):
        print(f"\n{memory_table(results)}\n\n{MEMORY_LEGEND}")
    elif any(result.row.large and result.seconds for result in results):
        print("\nPeak memory is not shown, as it needs Linux's /proc/self/clear_refs.")
    if options.chart:
        # Only the chart needs matplotlib.
        from chart import draw

        draw(results, options.chart)


def load_libraries() -> list[Library]:
    # Every side runs on the processor, even where there is a GPU.
    os.environ.update(JAX_PLATFORMS="cpu", CUDA_VISIBLE_DEVICES="")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    libraries, versions = [], []
    for name in ("samebits", "torch", "jax", "tensorflow", "numpy"):
        if importlib.util.find_spec(name) is None:
            print(f"{name} is not installed, so it is skipped.")
            continue
        libraries.append(importlib.import_module(f"side_{name}").forms)
        versions.append(f"{name} {importlib.import_module(name).__version__}")
    print(", ".join(versions))
    return libraries


def measure(row: Row, libraries: Sequence[Library], rounds: int) -> Result:
    work = row.make()
    forms = [form for library in libraries for form in library(work)]
    warm_up_and_check(row, forms)
    times = medians([form.call for form in forms], rounds, BURST, row.pause)

    seconds: dict[str, float] = {}
    peaks: dict[str, int] = {}
    for time, form in sorted(zip(times, forms, strict=True), key=lambda pair: pair[0]):
        if form.side in seconds:
            continue
        seconds[form.side] = time
        weighed = row.large and form.side not in (COPY, TENSORFLOW)
        if weighed and (peak := peak_bytes(form.call)) is not None:
            peaks[form.side] = peak
    return Result(row, seconds, peaks)


def warm_up_and_check(row: Row, forms: Sequence[Form]) -> None:
    samples = [(form.side, sample(form.common(form.call()))) for form in forms if form.common]
    for side, actual in samples[1:]:
        first, expected = samples[0]
        if problem := disagreement(actual, expected, row.tolerance):
            raise SystemExit(f"{row.name}: {side} and {first} disagree, with {problem}")


if __name__ == "__main__":
    main()
