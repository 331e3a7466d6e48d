"""Columns as numbers in the units of the problem."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from pinnc.errors import PinncError
from pinnc.files.sheet import Sheet, quote
from pinnc.files.times import DAY, elapsed, holds_times

# To SI, from a name, the text of a unit, if any, values, and whether the headers are all in capitals.
# It refuses a unit that the name cannot have.
Units = Callable[[str, str, np.ndarray, bool], np.ndarray]


def converted(sheet: Sheet, name: str, column: int, values: np.ndarray, units: Units | None) -> np.ndarray:
    """Numbers are taken as they are unless both the problem and the column have units."""
    try:
        return units(name, sheet.unit(column) or "", values, sheet.is_in_capitals) if units else values
    except PinncError as error:
        raise sheet.header_error(error.cause, error.remedy, column) from None


def quantities(
    sheet: Sheet, columns: Mapping[str, int], units: Units | None, time: str | None, groups: np.ndarray | None = None
) -> tuple[dict[str, np.ndarray], list[str]]:
    """By name, with notes. The column of `time` may hold clock times or dates, which each group of rows counts anew."""
    found, notes = {}, []
    if time and time in columns and holds_times(sheet.texts(column := columns[time], 100)):
        cells = sheet.texts(column)
        groups = np.zeros(len(cells)) if groups is None else groups
        seconds, are_dates = elapsed(cells, groups, lambda cause, remedy, row: sheet.error(cause, remedy, row, column))
        unit, found[time] = ("days", seconds / DAY) if are_dates and not units else ("seconds", seconds)
        notes.append(f"{sheet.file}: {quote(sheet.headers[column])} is counted in {unit} from its first time")
    numbers = sheet.numbers([column for name, column in columns.items() if name not in found])
    found |= {name: converted(sheet, name, c, numbers[c], units) for name, c in columns.items() if name not in found}
    return {name: found[name] for name in columns}, [*notes, *(() if units else sheet.units()), *sheet.comments()]
