"""Markdown tables that also line up in a terminal."""

from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Aligns the first `text_columns` columns left, and the others, which hold numbers, right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * (w - 1) + ("-" if i < text_columns else ":") for i, w in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.ljust(widths[i]) if i < text_columns else cell.rjust(widths[i])
            for i, cell in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))


def figure(value: float | None) -> str:
    """Three significant digits, or an empty cell for a number that was not measured."""
    if value is None:
        return ""
    return f"{value:.0f}" if 100 <= value < 1e5 else f"{value:.3g}"
