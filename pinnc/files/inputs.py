"""Opens whatever a user gives as data: a path, a stream, a dict of arrays, a structured array or a data frame."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from pinnc.errors import DataError, Source
from pinnc.files.cells import to_numbers
from pinnc.files.delimited import TextSheet
from pinnc.files.sheet import SAMPLE, Sheet


def open_sheet(content: Any, file: str, known: Callable[[str], bool], source: Source | None) -> Sheet:
    """`file` is the name in messages. `known` says whether a header means something to the caller."""
    if isinstance(content, str | PathLike):
        return TextSheet(Path(content), file, known, source)
    if isinstance(content, io.BufferedIOBase):
        return TextSheet(cast(BinaryIO, content), file, known, source)
    if names := getattr(getattr(content, "dtype", None), "names", None):
        columns = [(name, content[name]) for name in names]
    elif hasattr(content, "items"):
        columns = list(content.items())
        # A data frame often keeps a coordinate in its index.
        index, taken = getattr(content, "index", None), {str(name) for name, _ in columns}
        levels = [name for name in getattr(index, "names", ()) if name is not None and str(name) not in taken]
        if hasattr(content, "columns"):
            columns += [(name, content.index.get_level_values(name)) for name in levels]
    elif hasattr(content, "columns"):
        columns = [(name, content[name]) for name in content.columns]
    else:
        remedy = "Give a path, a dict of arrays by column name, a structured array or a data frame."
        raise DataError(f"{file}: the data, of type {type(content).__name__}, have no named columns", remedy, source)
    return ArraySheet(columns, file, source)


class ArraySheet(Sheet):
    """Rows count from 1. A column that is a single number holds for every row."""

    def __init__(self, columns: list[tuple[Any, Any]], file: str, source: Source | None) -> None:
        super().__init__(file, source)
        self.headers = [" ".join(str(name).split()) for name, _ in columns]
        self._columns = [values for _, values in columns]

    def rows(self, indices: Sequence[int]) -> list[int]:
        return [index + 1 for index in indices]

    def sample(self) -> list[np.ndarray]:
        def start(column: int) -> np.ndarray:
            try:
                return self._floats(column).ravel()[:SAMPLE]
            except DataError:
                return np.full(1, np.nan)

        return [*map(start, range(len(self.headers)))]

    def _numbers(self, columns: list[int]) -> list[np.ndarray]:
        arrays = [self._floats(column) for column in columns]
        shapes = {array.shape: column for column, array in zip(columns, arrays) if array.ndim}
        if len(shapes) > 1:
            cause = f"the columns differ in size: {', '.join(' by '.join(map(str, shape)) for shape in shapes)}"
            raise self.header_error(cause, "Give each a value for every row, NaN if unobserved.", *shapes.values())
        return [np.broadcast_to(array, next(iter(shapes), ())).flatten() for array in arrays]

    def _floats(self, column: int) -> np.ndarray:
        given = self._columns[column]
        try:
            array = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
        except (TypeError, ValueError):
            raise self.header_error("this is not an array", "Give one number a row.", column) from None
        if array.dtype.kind in "cmMbV":
            remedy = "Give real numbers: a time in the problem's unit, a complex value as two `let` names."
            raise self.header_error(f"values of type {array.dtype} are not real numbers", remedy, column)
        if array.dtype.kind in "fiu":
            values = array.astype(float)
        else:
            # Numbers among the texts are known already, and have no decimal mark to doubt.
            array = np.asarray(given, dtype=object)
            known = np.array([isinstance(cell, Real) and not isinstance(cell, bool) for cell in array.flat], bool)
            cells = ["" if is_known else str(cell) for cell, is_known in zip(array.flat, known)]
            (values,) = to_numbers([cells], lambda cause, remedy, index, _: self.error(cause, remedy, index, column))
            values[known] = array.ravel()[known]
        values = values.reshape(array.shape)
        if isinstance(given, np.ma.MaskedArray):
            values[np.ma.getmaskarray(given)] = np.nan
        return values.ravel() if values.ndim and values.size == max(values.shape) else values
