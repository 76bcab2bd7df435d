"""Prints the worst errors of samebits and PyTorch. Exits 1 if ours is ever over twice theirs."""

import argparse
import math
import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from accuracy_cases import Case, cases
from agreement import Array
from markdown_table import figure, table
from truth import widen

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f64": torch.float64}
SIDES = ("samebits", "PyTorch")
LEGEND = """\
Errors are relative, in units of the dtype's ε: 2⁻²³ for f32, 2⁻⁷ for bf16 and 2⁻⁵² for f64. Correct
rounding gives at most 0.5, and 1/ε means that no digit is right. Each element of a result is
measured against its own true value, and each of a gradient against the largest true value in its
row. The truth is computed in f64 for f32 and bf16, and by mpmath with 200 bits for f64.

Ordinary logits are normal, with deviations of 0.1, 1 and 4. Confident ones have the label's logit
raised by 10, 20 or 40. Rows have 10 to 50257 elements, or up to 1000 in f64."""


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    # PyTorch's errors depend on how its threads split the work.
    torch.set_num_threads(1)
    # The worst error by quantity and inputs, and then by dtype and side.
    worst: dict[tuple[str, str], dict[tuple[str, str], float]] = defaultdict(dict)
    for name, dtype in DTYPES.items():
        for case in cases(dtype):
            for quantity, side, error in errors(case):
                row = worst[quantity, case.inputs]
                row[name, side] = max(error, row.get((name, side), 0))

    columns = [(name, side) for name in DTYPES for side in SIDES]
    quantities = [quantity for quantity, _ in worst]
    keys = sorted(worst, key=lambda key: quantities.index(key[0]))
    lines = [[*key, *(figure(worst[key][column]) for column in columns)] for key in keys]
    print(table(["Worst error", "Inputs", *map(" ".join, columns)], lines, text_columns=2))
    print(f"\n{LEGEND}")

    failures = [
        f"{quantity}, {inputs}, {name}: the error of samebits is over twice PyTorch's"
        for (quantity, inputs), row in worst.items()
        for name in DTYPES
        if row[name, "samebits"] > 2 * row[name, "PyTorch"] or math.isinf(row[name, "samebits"])
    ]
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


def errors(case: Case) -> Iterator[tuple[str, str, float]]:
    precise = case.x.dtype == torch.float64
    upstream = torch.randn_like(case.theirs(case.x))
    result, gradient = case.truth(widen(case.x, precise), widen(upstream, precise))
    # An element of a gradient is a difference, which can be near zero by chance.
    largest = abs(gradient).max(axis=1, keepdims=True)
    for side, function in zip(SIDES, (case.ours, case.theirs), strict=True):
        x = case.x.detach().requires_grad_()
        output = function(x)
        (x_gradient,) = torch.autograd.grad(output, x, upstream)
        yield case.op, side, worst_error(output, result, abs(result))
        yield f"{case.op}: gradient", side, worst_error(x_gradient, gradient, largest)


def worst_error(actual: Tensor, true: Array, size: Array) -> float:
    if not actual.isfinite().all():
        return math.inf
    limits = torch.finfo(actual.dtype)
    distance = abs(widen(actual, precise=true.dtype == object) - true).astype(np.float64)
    # Below the smallest normal number, a dtype's spacing stops shrinking.
    return float((distance / np.maximum(size.astype(np.float64), limits.tiny)).max() / limits.eps)


if __name__ == "__main__":
    sys.exit(main())
