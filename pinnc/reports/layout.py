"""Sections and aligned columns."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

from pinnc.errors import excerpt

_WIDEST = 60  # a longer cell does not widen its column


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    rows = list(rows)
    widths = [max((len(cell) for cell in column if len(cell) <= _WIDEST), default=0) for column in zip(*rows)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths) if width or cell).rstrip() for row in rows]


def section(title: str, lines: Iterable[str]) -> list[str]:
    """Nothing, if there are no lines."""
    indented = [f"  {line}" for line in lines]
    return ["", title, *indented] if indented else []


def joined(lines: Iterable[str]) -> str:
    """Names from files may hold control characters, which a terminal would obey."""
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines).strip("\n")


def shortened(text: str, most: int = 100) -> str:
    return text if len(text) <= most else text[: excerpt(text, 0, most - 4)[1]].rstrip() + " ..."


def listed(items: Iterable[str], most: int = 6) -> str:
    distinct = list(dict.fromkeys(items))
    return "; ".join(
        distinct if len(distinct) <= most else [*distinct[: most - 1], f"and {len(distinct) - most + 1} more"]
    )


def counted(degrees: Collection[int]) -> str:
    """Cells, from the degree of each."""
    least, most = min(degrees), max(degrees)
    return f"{len(degrees):,} cell{'s' * (len(degrees) != 1)} of degree {least}" + f" to {most}" * int(most > least)


def with_error(value: float, stderr: float | None) -> str:
    """The value is given to the second digit of its standard error."""
    if stderr is None:
        return f"{value:.9g}"
    if not math.isfinite(stderr):
        return f"{value:.6g}, not determined"
    ratio = abs(value) / stderr if stderr else math.inf
    digits = max(2, math.floor(math.log10(abs(value))) - math.floor(math.log10(stderr)) + 2) if 0 < ratio < 1e9 else 9
    return f"{value:#.{digits}g}".replace(".e", "e").removesuffix(".") + f" +/- {stderr:.2g}"
