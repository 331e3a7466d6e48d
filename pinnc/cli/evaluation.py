"""`pinnc eval`: from the arguments to points, and from values to columns."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentTypeError
from collections.abc import Sequence
from functools import partial

import numpy as np

from pinnc.cli.arguments import bindings
from pinnc.errors import DataError, OptionError
from pinnc.files.points import Points, read_points, write_csv
from pinnc.solution import BaseSolution
from pinnc.solution.grids import columns_of, grid_axes, grid_points
from pinnc.solution.points import QUANTITY, Columns, PointError, checked, column_in_si
from pinnc.solution.subdomains import require_fields


def _number(solution: BaseSolution, name: str, text: str) -> float:
    if QUANTITY.fullmatch(text):
        return checked({name: text}, (), solution.domain, solution.system.units)[name].item()
    try:
        return float(text)  # `inf` is a place, though not an expression
    except ValueError:
        expression = solution[text]
    if expression.coordinates or expression.is_complex or len(expression.components) > 1:
        raise OptionError(f"{name} cannot be {text}", "Give a real number, or an expression in constants.")
    return float(expression())


def point_of(solution: BaseSolution, text: str) -> Columns:
    try:
        pairs = bindings(text)
    except ArgumentTypeError as error:
        raise OptionError(f"--at: {error}", "Write --at x=0.5,t=1, or give a file.") from None
    if len(dict(pairs)) < len(pairs):
        raise OptionError("--at gives a coordinate twice", "For several points, give a file.")
    run, rest = solution.chosen(given := dict(pairs))
    label = {name: np.array([given[name].strip()]) for name in given.keys() - rest.keys()}
    return label | checked({name: [_number(run, name, value)] for name, value in rest.items()}, (), solution.domain)


def _points(solution: BaseSolution, needed: list[str], at: str | None, grid: int | None) -> Columns:
    by = experiments.name if (experiments := solution.system.experiments) else ""
    is_file = at is not None and ("=" not in at or os.path.exists(at))
    if at is not None and is_file:
        if grid is not None:
            raise OptionError("--grid cannot go with a file of points", "Give one or the other.")
        others = [name for name in solution.coordinates if name not in needed]
        content = sys.stdin.buffer if at == "-" else at
        to_si = partial(column_in_si, solution.system.units) if solution.system.units else None
        return read_points(content, needed, others, solution.domain.coordinates, by, to_si)
    fixed = {} if at is None else point_of(solution, at)
    # Without a label, each experiment gets its rows.
    labels = fixed.pop(by, np.array(experiments.labels) if experiments and by in needed else None)
    if grid is not None:
        fixed = grid_points(solution.domain, grid_axes(solution.window, grid, fixed))[0]
    if labels is not None:
        count = max(map(len, fixed.values()), default=1)
        fixed = {by: np.repeat(labels, count)} | {name: np.tile(each, len(labels)) for name, each in fixed.items()}
    if at is None and grid is None and (needed := [name for name in needed if name != by]):
        example = ",".join(f"{name}={solution.window[name].high:g}" for name in needed)
        raise OptionError("no points are given", f"Add --at POINTS.csv, --at {example} or --grid 11.")
    return fixed


def write_values(solution: BaseSolution, texts: Sequence[str], at: str | None, grid: int | None, stderr: bool) -> None:
    """Nothing is printed until every value is known."""
    wanted = []
    for text in texts or solution.fields or solution.curves or solution.functions:
        wanted += [(text, solution[text]), *([(f"stderr({text})", solution.stderr(text))] if stderr else [])]
    names = [*([solution.system.experiments.name] if solution.system.experiments else []), *solution.coordinates]
    needed = [name for name in names if any(name in each.coordinates for _, each in wanted)]
    points = _points(solution, needed, at, grid)
    columns = {name: points[name] for name in names if name in points}
    try:
        for text in (texts or solution.fields or solution.curves or solution.functions) if grid is None else ():
            require_fields(solution.system, text, points, solution.domain)
        for name, values in (column for text, each in wanted for column in columns_of(text, each, points)):
            while name in columns:
                name += " "  # a repeated expression still gets a column; the header drops the space
            columns[name] = values
    except PointError as error:
        if isinstance(points, Points):
            raise DataError(f"{points.where(error.index)}: {error.cause}", error.remedy) from None
        raise
    write_csv(sys.stdout, columns)
