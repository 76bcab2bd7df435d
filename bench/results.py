"""What peers.py measured for a row, and the tables that show it."""

from collections.abc import Sequence
from dataclasses import dataclass

from markdown_table import figure, table
from rows import Row
from work import COPY, OURS, PEERS


@dataclass(frozen=True)
class Result:
    row: Row
    seconds: dict[str, float]
    peak_bytes: dict[str, int]

    def speed_ups(self, over: Sequence[str] = PEERS) -> dict[str, float]:
        """How many times as fast as the fastest of `over` each side of samebits is."""
        rivals = [self.seconds[side] for side in over if side in self.seconds]
        if not rivals:
            return {}
        return {side: min(rivals) / self.seconds[side] for side in OURS if side in self.seconds}

    def verdict(self) -> str:
        target = self.row.target
        if target is None:
            return ""
        speed_ups = self.speed_ups(target.over)
        if not speed_ups:
            return "no peer"
        met = [side for side, speed_up in speed_ups.items() if speed_up >= target.speed_up]
        if len(met) == len(speed_ups):
            return "yes"
        return f"**{met[0].removeprefix('samebits, ')} only**" if met else "**no**"


def time_table(results: Sequence[Result]) -> str:
    sides = [s for s in (*OURS, *PEERS, COPY) if any(s in r.seconds for r in results)]
    lines = [
        [
            r.row.name,
            *(figure(r.seconds[side] * 1e3) if side in r.seconds else "" for side in sides),
            " / ".join(f"{speed_up:.2f}×" for speed_up in r.speed_ups().values()),
            r.row.target.label if r.row.target else "",
            r.verdict(),
        ]
        for r in results
    ]
    return table(["Median ms", *sides, "Speed-up", "Target", "Met"], lines)


def memory_table(results: Sequence[Result]) -> str:
    sides = [s for s in (*OURS, *PEERS) if any(s in r.peak_bytes for r in results)]
    lines = [
        [r.row.name, *(f"{r.peak_bytes[s] / 1e6:.0f}" if s in r.peak_bytes else "" for s in sides)]
        for r in results
        if r.peak_bytes
    ]
    return table(["Peak MB of one call", *sides], lines)
