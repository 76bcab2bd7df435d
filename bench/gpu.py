"""Checks samebits' bits on a GPU, and times each op beside PyTorch.

It needs only PyTorch and a wheel built for the GPU. The exit status is 1 if any bits differ.
"""

import argparse
import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

import samebits as sb
from markdown_table import figure, table
from timing import medians

#: Calls that are queued for each wait, so that waiting does not count against short ones.
BATCH = 5


@dataclass
class Row:
    name: str
    inputs: Sequence[torch.Tensor]
    ours: Callable[..., Any]
    theirs: Callable[..., Any] | None
    #: The bytes that must be read and written, over those of the first input.
    traffic: float
    #: The targets, for an H100: a share of a copy's bandwidth, and a speed-up over PyTorch.
    of_copy: float | None = None
    speed_up: float | None = None


def with_gradient(op: Callable[..., Any]) -> Callable[..., Any]:
    def run(first: torch.Tensor, *others: torch.Tensor) -> Any:
        leaf = first.detach().requires_grad_()
        result = op(leaf, *others)
        upstream = result.detach() if result.ndim else None
        return [result.detach(), *torch.autograd.grad(result, leaf, upstream)]

    return run


def deterministic_sum(data: torch.Tensor, ids: torch.Tensor, segments: int) -> torch.Tensor:
    torch.use_deterministic_algorithms(True)
    try:
        return data.new_zeros(segments, *data.shape[1:]).index_add_(0, ids, data)
    finally:
        torch.use_deterministic_algorithms(False)


def loss_row(count: int, classes: int, dtype: torch.dtype, is_targeted: bool) -> Row:
    inputs = [torch.randn(count, classes).to(dtype), torch.randint(classes, (count,))]
    name = f"Cross-entropy and gradient, {str(dtype)[6:]}, {count}×{classes}"
    ours, theirs = with_gradient(sb.cross_entropy), with_gradient(F.cross_entropy)
    return Row(name, inputs, ours, theirs, 2, *((0.85, 2) if is_targeted else ()))


def segment_row(terms: int, width: int, segments: int, is_skewed: bool = False) -> Row:
    ids = (torch.rand(terms) ** (8 if is_skewed else 1) * segments).long().clamp_(max=segments - 1)
    return Row(
        f"Segment sum, {terms}×{width} into {segments}{', skewed' * is_skewed}",
        [torch.randn(terms, width), ids],
        lambda data, ids: sb.segment_reduce(data, ids, segments),
        lambda data, ids: deterministic_sum(data, ids, segments),
        traffic=1 + segments / terms,
        speed_up=2,
    )


def rows(shrink: int) -> Iterator[Row]:
    """The work, with `shrink` times fewer rows."""

    def few(count: int) -> int:
        return max(1, count // shrink)

    yield loss_row(few(2048), 50257, torch.float32, True)
    yield loss_row(few(2048), 50257, torch.bfloat16, False)
    yield loss_row(few(262144), 21, torch.float32, False)
    yield loss_row(few(256), 1000, torch.float32, False)
    x = torch.randn(few(16384), 4096)
    size = "×".join(map(str, x.shape))
    yield Row(f"Softmax, {size}", [x], sb.softmax, lambda x: x.softmax(-1), 2)
    yield Row(f"Log-softmax, {size}", [x], sb.log_softmax, lambda x: x.log_softmax(-1), 2)
    both = with_gradient(sb.softmax), with_gradient(lambda x: x.softmax(-1))
    yield Row("Softmax and gradient", [x], *both, 5)
    yield Row(f"Sum, {size}", [x], sb.sum, torch.sum, 1)
    yield Row("Sum of each row", [x], lambda x: sb.sum(x, 1), lambda x: x.sum(1), 1)
    yield Row("Mean of each column", [x], lambda x: sb.mean(x, 0), lambda x: x.mean(0), 1)
    yield Row("Compare, equal", [x, x.clone()], sb.compare, torch.equal, 2, of_copy=0.85)
    yield Row(
        "Compare, all close",
        [x, x.nextafter(2 * x)],
        lambda a, b: sb.compare(a, b, "allclose"),
        torch.allclose,
        2,
        of_copy=0.85,
    )
    yield Row("Fingerprint", [x], sb.fingerprint, None, 1)
    yield segment_row(few(1_000_000), 64, few(100_000))
    yield segment_row(few(1_000_000), 64, few(100_000), is_skewed=True)
    yield segment_row(few(16384), 768, few(50257))
    yield segment_row(few(10_000_000), 1, few(100_000))
    yield Row(
        "Segment sum and gradient",
        [x, torch.randint(100, (len(x),))],
        with_gradient(lambda data, ids: sb.segment_reduce(data, ids, 100)),
        with_gradient(lambda data, ids: deterministic_sum(data, ids, 100)),
        2,
    )
    for m, k, n in [(few(4096), 4096, few(4096)), (1, 4096, few(16384))]:
        factors = [torch.randn(n, k).T, torch.randn(m, k)]
        both = (lambda b, a: sb.matmul(a, b)), (lambda b, a: a @ b)
        yield Row(f"Linear, {m}×{k}×{n}", factors, *both, 1 + m / n + m / k, speed_up=0.85)
    images = torch.randn(few(4096), 4, 128, 128)
    for name, ours, theirs in [
        ("Space to depth", sb.space_to_depth, F.pixel_unshuffle),
        ("Depth to space", sb.depth_to_space, F.pixel_shuffle),
    ]:
        yield Row(
            f"{name}, NCHW",
            [images],
            lambda x, op=ours: op(x, 2, layout="NCHW", order="CRD"),
            lambda x, op=theirs: op(x, 2),
            2,
            of_copy=0.85,
        )
        yield Row(
            f"{name}, NHWC",
            [images.reshape(-1, 32, 32, 64)],
            lambda x, op=ours: op(x, 2, layout="NHWC", order="DCR"),
            None,
            2,
            of_copy=0.85,
        )


def measure(row: Row, device: str, placed: Callable[[], Any]) -> tuple[bool, list[str]]:
    """Whether the results are the CPU's, and the cells of the row."""

    def digest(result: Any) -> str:
        return repr(result) if isinstance(result, sb.Comparison) else sb.fingerprint(result)

    def batch(function: Callable[..., Any]) -> Callable[[], None]:
        def run() -> None:
            for _ in range(BATCH):
                function(*inputs)
            torch.get_device_module(device).synchronize()

        run()
        return run

    expected = digest(row.ours(*row.inputs))
    inputs = [tensor.to(device) for tensor in row.inputs]
    target = torch.empty_like(inputs[0])
    with placed():
        is_same = digest(row.ours(*inputs)) == expected
        calls = [row.ours, lambda x, *_: target.copy_(x), *filter(None, [row.theirs])]
        times = medians(list(map(batch, calls)), rounds=1 if device == "cpu" else 9, burst=0.02)
    ours, copy, *theirs = (1e3 * time / BATCH for time in times)
    of_copy, speed_up = row.traffic / 2 * copy / ours, theirs[0] / ours if theirs else None

    targets = []
    if row.of_copy and device != "cpu":
        targets.append(f"{row.of_copy:.0%} {'met' if of_copy >= row.of_copy else 'MISSED'}")
    if row.speed_up and speed_up and device != "cpu":
        targets.append(f"{row.speed_up}× {'met' if speed_up >= row.speed_up else 'MISSED'}")
    numbers = [figure(ours), figure(theirs[0] if theirs else None), figure(speed_up)]
    bits = "same" if is_same else "DIFFERENT"
    return is_same, [row.name, bits, *numbers, f"{of_copy:.0%}", ", ".join(targets)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    vendor = "hip" if torch.version.hip else "cuda"
    parser.add_argument(
        "--place",
        default=f"{vendor}:0",
        help="cuda:N or hip:N; or sim, to try this on small inputs, whose times mean nothing",
    )
    place = parser.parse_args().place
    is_simulated = place == "sim"
    if not is_simulated and place.partition(":")[0] != vendor:
        parser.error(f"--place is {place}; expected {vendor}:N, to suit this PyTorch, or sim")
    if not is_simulated and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --place sim tries this without one")
    # PyTorch brings the only HIP library that some machines have.
    command = "import torch, samebits.__main__ as command; command.main()"
    check = [sys.executable, "-c", command, "check", "--place", place]
    status = subprocess.run(check + ["--quick"] * is_simulated, check=False).returncode
    if status > 1:
        return status

    torch.manual_seed(0)
    device = "cpu" if is_simulated else place.replace("hip", "cuda")
    if not is_simulated:
        torch.cuda.set_device(torch.device(device).index or 0)
    placed = sb.simulated if is_simulated else contextlib.nullcontext
    results = [measure(row, device, placed) for row in rows(4096 if is_simulated else 1)]
    header = ["Median ms", "Bits", "samebits", "PyTorch", "Speed-up", "Of a copy", "Targets"]
    print(f"\nPyTorch {torch.__version__}, eager; its segment sums are deterministic\n")
    print(table(header, [cells for _, cells in results], text_columns=2), *sb.tunings(), sep="\n")
    return status if all(is_same for is_same, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
