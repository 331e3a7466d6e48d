"""Text cells to numbers. The decimal mark is decided once for all the columns that are read."""

from __future__ import annotations

import re
from collections.abc import Callable
from math import nan

import numpy as np

from pinnc.files.sheet import quote

Fault = Callable[[str, str, int, int], Exception]  # from cause, remedy, row and position in the list of columns

_EMPTY = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "-", "--", "—"})
_LOOKALIKES = str.maketrans("−–－＋．’\xa0\u202f\u2009", "---+.'   ", "\u200b\ufeff")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eEdD][-+]?\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234: a fraction, or thousands
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_REMEDY = "Write a plain number such as 1.5 or 2e-3, or leave the cell empty. Remove units, totals and remarks."


def looks_numeric(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.translate(_LOOKALIKES).strip()))


def to_numbers(columns: list[list[str]], fault: Fault, *, decimal_comma: bool = False) -> list[np.ndarray]:
    """NaN stands for an empty cell. `decimal_comma` settles "1,234" where no other cell does."""
    columns = [[cell.strip() if cell.isascii() else cell.translate(_LOOKALIKES).strip() for cell in c] for c in columns]
    marks = {mark for text in map("".join, columns) for mark in ".," if mark in text}
    if marks == {","} and not decimal_comma:
        decimal_comma = any("," in cell and not _GROUPED.fullmatch(cell) for column in columns for cell in column)
    # Which mark a cell such as "1,234" has is known if the file has one kind only, or groups thousands beyond doubt.
    decimal = "." if "," not in marks else "," if marks == {","} and decimal_comma else None
    plain = [values for column in columns if (values := _plain(column, decimal)) is not None]
    if len(plain) == len(columns):
        return plain
    grouping = _grouping_marks(columns)

    def read(cell: str) -> float:
        if cell.lower() in _EMPTY:
            return nan
        if either := _EITHER.fullmatch(cell):
            if grouping == {either[1]}:
                return float(cell.replace(either[1], ""))
            if either[1] != decimal and grouping != set(".,") - {either[1]}:
                raise _Ambiguous(f"{cell.replace(',', '.')} or {cell.replace(either[1], '')}")
        elif grouped := _GROUPED.fullmatch(cell):
            cell = cell.replace(grouped[1], "")
        if _NUMBER.fullmatch(cell):
            cell = cell.lower().replace("d", "e")  # Fortran's exponent
        return float(cell.replace(",", ".").replace("_", "?"))  # float() would take 1_0 for 10

    results = [np.empty(len(column)) for column in columns]
    for index, row in enumerate(zip(*columns)):
        for position, cell in enumerate(row):
            try:
                results[position][index] = read(cell)
            except _Ambiguous as readings:
                remedy = "Save the numbers with one kind of decimal mark and no separator of thousands."
                raise fault(f"{quote(cell)} could be {readings}", remedy, index, position) from None
            except ValueError:
                raise fault(f"{quote(cell)} is not a number", _REMEDY, index, position) from None
    return results


class _Ambiguous(ValueError):
    """A cell that is two different numbers, by two conventions."""


def _plain(column: list[str], decimal: str | None) -> np.ndarray | None:
    """The quick way, for a column of nothing but ordinary numbers and empty cells."""
    if decimal is None or "_" in "".join(column):
        return None
    try:
        return np.array([nan if cell.lower() in _EMPTY else float(cell.replace(decimal, ".")) for cell in column])
    except ValueError:
        return None


def _grouping_marks(columns: list[list[str]]) -> set[str]:
    """The marks that cells such as "1,234.5" or "1.234.567" show to separate thousands."""
    matches = (_GROUPED.fullmatch(cell) for column in columns for cell in column if not _EITHER.fullmatch(cell))
    return {match[1] for match in matches if match} & set(".,")
