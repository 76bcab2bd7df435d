"""Times samebits against PyTorch eager over ordinary sizes, dtypes, axes and layouts."""

import argparse
import statistics
from functools import partial

import torch
from torch import Tensor

from agreement import disagreement, sample
from markdown_table import figure, table
from sweep_cases import Case, Function, cases
from timing import Call, medians

ROUNDS = 5
BURST = 0.015
# PyTorch rounds between steps, and some of its sums accumulate in the data's own dtype.
TOLERANCES = {"f64": 1e-10, "f32": 1e-4, "f16": 1e-2, "bf16": 5e-2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", metavar="FILTER", help="text in a case's name")
    filters = [text.lower().replace("×", "x") for text in parser.parse_args().filters or [""]]
    chosen = [c for c in cases() if any(f in c.name.lower().replace("×", "x") for f in filters)]
    if not chosen:
        parser.error("no case matches. Try an op, a size, a dtype or a layout, such as bf16")

    results = []
    for case in chosen:
        ours, theirs = measure(case)
        results.append((theirs / ours, case.name, ours, theirs))
    lines = [
        [name, figure(ours * 1e6), figure(theirs * 1e6), f"{speed_up:.2f}×"]
        for speed_up, name, ours, theirs in sorted(results)
    ]
    print(table(["Median µs", "samebits", "PyTorch", "Speed-up"], lines))
    speed_ups = [result[0] for result in results]
    print(
        f"\nSlower than PyTorch in {sum(s < 1 for s in speed_ups)} of {len(results)} cases. "
        f"The geometric mean of the speed-ups is {statistics.geometric_mean(speed_ups):.2f}×."
    )


def measure(case: Case) -> list[float]:
    torch.manual_seed(0)
    x = case.input()
    functions = case.op(x)
    calls: list[Call]
    if case.backward:
        upstream = torch.randn_like(functions[1](x))
        calls = [partial(with_backward, f, x.requires_grad_(), upstream) for f in functions]
    else:
        calls = [partial(f, x) for f in functions]
    ours, theirs = (sample(call()) for call in calls)
    if problem := disagreement(ours, theirs, TOLERANCES[case.dtype]):
        raise SystemExit(f"{case.name}: samebits and PyTorch disagree, with {problem}")
    return medians(calls, ROUNDS, BURST)


def with_backward(function: Function, x: Tensor, upstream: Tensor) -> tuple[Tensor, Tensor | None]:
    output = function(x)
    # Unlike autograd.grad, this makes a side that returns a broadcast view pay for a real gradient.
    output.backward(upstream)
    gradient, x.grad = x.grad, None
    return output, gradient


if __name__ == "__main__":
    main()
