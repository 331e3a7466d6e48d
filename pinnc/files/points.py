"""Points in, values out: the files of `pinnc eval`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import BinaryIO, TextIO

import numpy as np
import orjson

from pinnc.files.experiments import labels_in
from pinnc.files.headers import open_columns
from pinnc.files.quantities import Units, quantities
from pinnc.files.sheet import Sheet
from pinnc.geometry.domain import Coordinate

_CHUNK = 20_000  # rows formatted at a time


class Points(dict[str, np.ndarray]):
    """Coordinates by name, which can say where in their file a point was."""

    def __init__(self, sheet: Sheet, columns: dict[str, int], by: str, units: Units | None) -> None:
        numbers, self.notes = quantities(sheet, {n: c for n, c in columns.items() if n != by}, units, None)
        super().__init__({n: labels_in(sheet, c) if n == by else numbers[n] for n, c in columns.items()})
        for name, values in self.items():
            sheet.require(values == "" if name == by else np.isnan(values), columns[name], f"Give {name} in every row.")
        self._sheet, self._columns = sheet, columns

    def where(self, index: int, *names: str) -> str:
        """`points.csv, row 7` for the point with this index, then the columns of any `names`."""
        return self._sheet.where(int(index), *(self._columns[name] for name in names))


def read_points(
    content: str | PathLike[str] | BinaryIO,
    names: Sequence[str],
    optional: Sequence[str] = (),
    coordinates: Sequence[Coordinate] = (),
    by: str = "",
    units: Units | None = None,
) -> Points:
    """The columns for `names`, and for those of `optional` that have one. Other columns may hold anything.

    That for `by` has the labels of experiments.
    """
    file = fspath(content) if isinstance(content, str | PathLike) else "<stdin>"
    sheet, columns = open_columns(content, file, names, optional, coordinates=coordinates, has_units=bool(units))
    if not columns:
        raise sheet.header_error("no column is a coordinate", f"Name the columns {', '.join(optional)}.")
    points = Points(sheet, columns, by, units)
    for note in points.notes:
        warnings.warn(note, stacklevel=2)
    return points


def write_csv(stream: TextIO, columns: Mapping[str, np.ndarray]) -> None:
    """Numbers have the fewest digits that read back exactly. A complex column h becomes re(h) and im(h)."""
    parts: list[tuple[str, np.ndarray]] = []
    for name, values in zip(columns, np.broadcast_arrays(*columns.values())):
        split = np.iscomplexobj(values)
        parts += [(f"re({name})", values.real), (f"im({name})", values.imag)] if split else [(name, values)]
    stream.write(",".join(_header(name) for name, _ in parts) + "\n")
    arrays = [values.ravel() for _, values in parts]
    if arrays[0].dtype.kind == "U":  # the labels of experiments
        cells = (map(_header, each) if each.dtype.kind == "U" else map(repr, each.tolist()) for each in arrays)
        stream.writelines(",".join(row) + "\n" for row in zip(*cells))
        return
    for start in range(0, len(arrays[0]), _CHUNK):
        block = np.stack([values[start : start + _CHUNK] for values in arrays], axis=1, dtype=float)
        # orjson writes floats ten times as fast as `repr`, but has only `null` for those that are not finite.
        rows = orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].decode().replace("],[", "\n")
        stream.write(rows.replace("null", "%r") % tuple(block[~np.isfinite(block)].tolist()) + "\n")


def _header(expression: str) -> str:
    text = " ".join(expression.split())
    if text.startswith(("=", "+", "-", "@")):  # a spreadsheet would run it as a formula; brackets keep the meaning
        text = f"({text})"
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"') else text
