"""samebits, on whichever kind of array `convert` makes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import samebits as sb
from agreement import Array
from work import (
    OURS_NUMPY,
    AlongRows,
    Compare,
    CrossEntropy,
    Fingerprint,
    Form,
    Matmul,
    Rearrange,
    Segments,
    Work,
)


def forms(
    work: Work, side: str = OURS_NUMPY, convert: Callable[[Array], Any] = lambda x: x
) -> Iterator[Form]:
    match work:
        case CrossEntropy(logits, labels, "loss"):
            yield Form(side, partial(sb.cross_entropy, convert(logits), convert(labels)))
        case CrossEntropy(logits, labels, "gradient"):
            yield Form(side, partial(sb.cross_entropy_with_grad, convert(logits), convert(labels)))
        case AlongRows(op, x, axis):
            yield Form(side, partial(getattr(sb, op), convert(x), axis))
        case Segments(op, data, ids, count):
            yield Form(side, partial(sb.segment_reduce, convert(data), convert(ids), count, op))
        case Matmul(a, b):
            yield Form(side, partial(sb.matmul, convert(a), convert(b)))
        case Rearrange(op, _, block, layout):
            order = "CRD" if layout == "NCHW" else "DCR"
            x = convert(work.input(layout))
            call = partial(getattr(sb, op), x, block, layout=layout, order=order)
            yield Form(side, call, work.common(layout))
        case Compare(actual, expected, _, rtol, atol):
            found, wanted = convert(actual), convert(expected)
            yield Form(side, lambda: sb.compare(found, wanted, "allclose", rtol=rtol, atol=atol).ok)
        case Fingerprint(x):
            yield Form(side, partial(sb.fingerprint, convert(x)), lambda hex: int(hex[:8], 16))
