"""Named columns of numbers, whether they come from a file or from Python."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from pinnc.errors import DataError, Source, excerpt

MAX_BYTES = 500_000_000
SAMPLE = 1000  # rows from which it is judged what a column is
_QUOTED = 120  # characters: a header that is suggested for `with` must be whole to be of use
LISTED = 8  # rows that a note names
_WITH_UNIT = re.compile(r"(?!(?:re|im|abs)\()(.+?) ?(?:[(（](.+)[)）]|\[([^\[\]]+)\])")


def split_unit(header: str) -> tuple[str, str]:
    """`t (min)` and `t [min]` have one. The component `u[x]` has none."""
    found = _WITH_UNIT.fullmatch(header)
    return (found[1], found[2] or found[3]) if found else (header, "")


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
        self.written: list[str] = []  # the headers with their units, once those have been taken off
        self._kept: np.ndarray | None = None  # which rows of data count, if not all

    @abstractmethod
    def _numbers(self, columns: list[int]) -> list[np.ndarray]: ...

    @abstractmethod
    def texts(self, column: int, most: int | None = None) -> list[str]:
        """The cells of a column, or the first of them, as they are written."""

    @abstractmethod
    def sample(self) -> list[np.ndarray]:
        """The start of every column, roughly read, with NaN for whatever is not a number."""

    @abstractmethod
    def rows(self, indices: Sequence[int]) -> list[int]:
        """The numbers by which the user knows these rows of data."""

    def row(self, index: int) -> int:
        return self.rows([index])[0]

    def keep(self, is_kept: np.ndarray) -> None:
        """All other rows are passed over from now on, whatever they hold."""
        self._kept = is_kept

    def take_off_units(self, is_name: Callable[[str], bool]) -> None:
        self.written = self.headers
        self.headers = [header if is_name(header) else split_unit(header)[0] for header in self.written]

    def unit(self, column: int) -> str:
        """Of a column, as it is written."""
        return split_unit(self.written[column])[1] if self.written[column] != self.headers[column] else ""

    @property
    def is_in_capitals(self) -> bool:
        """So that MV may be a millivolt."""
        return "".join([*self.written, *map(self.unit, range(len(self.written)))]).isupper()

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
        return ", ".join(
            [*parts, *(f"column {column + 1} ({quote((self.written or self.headers)[column])})" for column in columns)]
        )
