"""Values on a grid: a table, arrays, or a mesh of the true shape."""

from __future__ import annotations

import io
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from pinnc.errors import DataError
from pinnc.files.points import write_csv
from pinnc.solution import BaseSolution
from pinnc.solution.expression import Expression
from pinnc.solution.grids import check_count, columns_of, grid_axes, grid_points
from pinnc.solution.mesh import even_counts, mesh
from pinnc.solution.points import Columns
from pinnc.solution.views import view_of

MAX_MESH = 2_000_000  # points of the grid from which a mesh is cut
_POINTS = 40_000  # of a grid whose size is not given
_ALONG_A_LINE = 1001
_CELLS = ("line", "triangle", "tetra")


@dataclass(frozen=True)
class Request:
    solution: BaseSolution
    expressions: Mapping[str, Expression]
    at: Mapping[str, float]
    grid: int | None

    def axes(self) -> Columns:
        free = max(1, len(self.solution.coordinates) - len(self.at))
        usual = min(_ALONG_A_LINE, 2 * round(_POINTS ** (1 / free) / 2) + 1)  # an odd count has the middle
        return grid_axes(self.solution.window, usual if self.grid is None else self.grid, self.at)

    def columns(self, points: Mapping[str, Any]) -> Columns:
        return dict(column for text, each in self.expressions.items() for column in columns_of(text, each, points))


def write_table(request: Request, stream: BinaryIO) -> None:
    points, _ = grid_points(request.solution.domain, request.axes())
    with io.TextIOWrapper(stream, encoding="utf-8", newline="") as text:
        write_csv(text, points | request.columns(points))


def write_npz(request: Request, stream: BinaryIO) -> None:
    """An array has an axis for each coordinate that is not fixed, and NaN outside the domain."""
    axes = request.axes()
    points, inside = grid_points(request.solution.domain, axes)
    shape = [len(axis) for name, axis in axes.items() if name not in request.at]
    arrays: dict[str, Any] = {**axes, **request.at}
    for name, values in request.columns(points).items():
        whole = np.full(len(inside), np.nan, values.dtype)
        whole[inside] = values
        arrays.setdefault(name, whole.reshape(shape))
    with zipfile.ZipFile(stream, "w") as archive:  # np.savez would take a field named `file` for its own argument
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)


def _padded(columns: Sequence[np.ndarray]) -> np.ndarray:
    """A point or a vector, to ParaView, has three components."""
    return np.pad(np.column_stack(columns), [(0, 0), (0, max(0, 3 - len(columns)))])


def _in_frame(
    text: str, values: np.ndarray, count: int, space: Sequence[str], frame: Sequence[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """A vector in space gets the components along the axes of the file. Each other one is an array of its own."""
    if count == 1:
        yield text, values
    elif count != len(space):
        yield text, _padded([*values])
    else:
        along = dict(zip(space, values))
        yield text, _padded([along.get(name, np.zeros_like(values[0])) for name in frame])
        yield from ((f"{text}[{i}]", along[name]) for i, name in enumerate(space, 1) if name not in frame)


def write_vtu(request: Request, stream: BinaryIO) -> None:
    import meshio

    window = request.solution.window
    view = view_of(window, window.names, request.at, most=3)
    if not view.axes:
        raise DataError("every coordinate is fixed, which leaves no mesh", "Fix fewer, or write a .csv.")
    if request.grid is None:
        counts = even_counts(window, view.axes, _POINTS if len(view.axes) > 1 else _ALONG_A_LINE)
    else:
        check_count(request.grid, len(view.axes), MAX_MESH)
        counts = dict.fromkeys(view.axes, request.grid)
    cut = mesh(window, counts, view.fixed)
    if not len(cut.cells):
        raise DataError("no cell of this grid lies in the domain", "Use a finer grid, or a slice that cuts the domain.")
    if held := view.caption(*request.at):
        warnings.warn(f"the mesh spans {', '.join(view.axes)} at {held}; `at` chooses another slice", stacklevel=4)
    points = dict(zip([*cut.points, *view.fixed], np.broadcast_arrays(*cut.points.values(), *view.fixed.values())))
    # A slice stays where it lies in space, if that leaves an axis of the file for each of its own.
    frame = [*window.space, *(name for name in view.axes if name not in window.space)]
    frame = frame if len(frame) <= 3 else [*view.axes]
    arrays: Columns = {}
    for text, expression in request.expressions.items():
        for name, values in _in_frame(text, expression(**points), len(expression.components), window.space, frame):
            arrays |= (
                {f"re({name})": values.real, f"im({name})": values.imag} if expression.is_complex else {name: values}
            )
    places = _padded([points[name] for name in frame])
    # meshio writes names into its XML as they are.
    named = {escape(name).encode("ascii", "xmlcharrefreplace").decode(): a for name, a in (arrays | points).items()}
    meshio.vtu.write(stream.name, meshio.Mesh(places, [(_CELLS[len(counts) - 1], cut.cells)], named))
