"""Draws the speed-up over the fastest peer, as bars that go left of 1× for a loss."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from results import Result

# The chart brings its own background, as no text colour reads well on both white and black.
PAPER, INK, FAINT, WIN, LOSS = "#f6f8fa", "#1f2328", "#59636e", "#2a6fbb", "#c8501e"
STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 9,
    "text.color": INK,
    # Text stays text, and ids stay put, so that the file is small and its diffs are too.
    "svg.fonttype": "none",
    "svg.hashsalt": "samebits",
}


def draw(results: Sequence[Result], path: Path) -> None:
    """Writes the chart in the format that `path` names. Rows with no peer are left out."""
    bars = {r.row.name: min(r.speed_ups().values()) for r in results if r.speed_ups()}
    if not bars:
        raise SystemExit("There is nothing to chart, as no row has a peer.")
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type, unused-ignore]
        _figure(bars).savefig(path, metadata={"Date": None})


def _figure(bars: dict[str, float]) -> Figure:
    height = 0.8 + 0.22 * len(bars)
    figure = Figure(figsize=(7.6, height), facecolor=PAPER)
    title = "Speed of samebits against the fastest peer"
    note = "Log scale. Each bar is the slower of samebits on NumPy arrays and on PyTorch tensors."
    figure.text(0.02, 1 - 0.27 / height, title, size=11, weight="bold")
    figure.text(0.02, 1 - 0.47 / height, note, color=FAINT)

    axes = figure.add_axes((0.44, 0.15 / height, 0.54, 1 - 0.8 / height))
    axes.set_axis_off()
    axes.set_xscale("log")
    low, high = min(1, *bars.values()), max(2, *bars.values())
    room = high / low
    axes.set_xlim(low / room ** (0.35 if low < 1 else 0.03), high * room**0.18)
    axes.set_ylim(len(bars) - 0.5, -0.5)
    axes.axvline(1, color=FAINT, linewidth=0.8)
    for y, (name, speed_up) in enumerate(bars.items()):
        won = speed_up >= 1
        axes.barh(y, speed_up - 1, left=1, height=0.66, color=WIN if won else LOSS)
        axes.text(-0.42 / 0.54, y, name, va="center", transform=axes.get_yaxis_transform())
        axes.annotate(
            _times(speed_up) if won else f"{_times(1 / speed_up)} slower",
            (speed_up, y),
            xytext=(4 if won else -4, 0),
            textcoords="offset points",
            ha="left" if won else "right",
            va="center",
        )
    return figure


def _times(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.2f}×" if ratio < 1.1 else f"{ratio:.1f}×"
