"""Named columns of numbers, whether they come from a file or from Python."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from pinnc.errors import DataError, Source, excerpt

SAMPLE = 1000  # rows from which it is judged what a column is
_QUOTED = 120  # characters: a header that is suggested for `with` must be whole to be of use
LISTED = 8  # rows that a note names


def quote(text: str) -> str:
    """A user's text for a message: short, and with no control characters."""
    _, end = excerpt(text, 0, _QUOTED)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:end])
    return f'"{shown}..."' if end < len(text) else f'"{shown}"'


def listing(texts: Sequence[str]) -> str:
    return ", ".join(map(quote, texts[:20])) + (f" and {len(texts) - 20} more" if len(texts) > 20 else "")


def row_list(rows: Sequence[int], count: int = 0) -> str:
    """`rows` may be only the first of `count`."""
    count = max(count, len(rows))
    return f"row{'s' * (count > 1)} {', '.join(map(str, rows[:LISTED]))}" + f" and {count - LISTED} more" * (
        count > LISTED
    )


class Sheet(ABC):
    """Cells become numbers only on request, so a column that nobody asks for may hold anything."""

    headers: list[str]
    header_row: int | None = None

    def __init__(self, file: str, source: Source | None) -> None:
        self.file = file
        self.source = source

    @abstractmethod
    def _numbers(self, columns: list[int]) -> list[np.ndarray]: ...

    @abstractmethod
    def sample(self) -> list[np.ndarray]:
        """The start of every column, roughly read, with NaN for whatever is not a number."""

    @abstractmethod
    def rows(self, indices: Sequence[int]) -> list[int]:
        """The numbers by which the user knows these rows of data."""

    def row(self, index: int) -> int:
        return self.rows([index])[0]

    def units(self) -> list[str]:
        """A note on each row of units."""
        return []

    def comments(self) -> list[str]:
        """A note on the rows of numbers that `numbers` has left out, if any."""
        return []

    def numbers(self, columns: Sequence[int]) -> dict[int, np.ndarray]:
        """These columns as finite floats, with NaN for an empty cell."""
        wanted = sorted(set(columns))
        found = dict(zip(wanted, self._numbers(wanted)))
        for column, values in found.items():
            if not len(values):
                raise self.header_error("there are no rows of data", "Put one row a point under the column names.")
            if (infinite := np.isinf(values)).any():
                raise self.error("the number is infinite", "Give a finite number.", int(infinite.argmax()), column)
        return found

    def require(self, empty: np.ndarray, column: int, remedy: str) -> None:
        """Refuse the first of the cells that `empty` marks."""
        if empty.any():
            raise self.error("the cell has no value", remedy, int(empty.argmax()), column)

    def where(self, index: int, *columns: int) -> str:
        """`obs.csv, row 7, column 2 ("u")`, for a row of data counted from 0."""
        return self._place(self.row(index), columns)

    def error(self, cause: str, remedy: str, index: int, *columns: int) -> DataError:
        return DataError(f"{self.where(index, *columns)}: {cause}", remedy, self.source)

    def header_error(self, cause: str, remedy: str, *columns: int) -> DataError:
        return DataError(f"{self._place(self.header_row, columns)}: {cause}", remedy, self.source)

    def _place(self, row: int | None, columns: Sequence[int]) -> str:
        parts = [self.file] if row is None else [self.file, f"row {row}"]
        return ", ".join([*parts, *(f"column {column + 1} ({quote(self.headers[column])})" for column in columns)])
