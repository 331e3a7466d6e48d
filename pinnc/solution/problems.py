"""The problem of a saved solution: its text in the language, and the numbers of its data and tables.

Those numbers were matched to names and accepted when the problem was first read. They do not go through the readers of
data files again, whose rules may have changed since.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pinnc import limits
from pinnc.errors import Source
from pinnc.frontend.expressions import Evaluator
from pinnc.frontend.printing import Columns, to_text
from pinnc.frontend.resolve import resolve
from pinnc.frontend.scope import Scope
from pinnc.frontend.syntax import read_expression, read_statements
from pinnc.frontend.tree import SyntaxNode
from pinnc.solution import schema
from pinnc.solution.archive import MAX_DOCUMENT, Arrays
from pinnc.system import Measurements, System, Table

_FILE = "<saved>"


def write_problem(system: System, arrays: Arrays) -> schema.Problem:
    text, files = to_text(system)
    return schema.Problem(
        text=text,
        files={file: {name: arrays.add(column) for name, column in columns.items()} for file, columns in files.items()},
        sources=tuple(_write_source(each.source) if each.source else None for each in system.equations),
        notes=system.notes,
    )


def read_problem(saved: schema.Problem, arrays: Arrays) -> System:
    # The text has its lets substituted, so it may be far longer than what was typed. Without lets, a character counts
    # as work once for each level round it: so this allows any saved text, and still no short one that explodes.
    statements, most_work = (
        read_statements(saved.text, _FILE, MAX_DOCUMENT),
        limits.WORK + limits.NESTING * len(saved.text),
    )
    limits.require(sum(len(name) for file in saved.files.values() for name in file), limits.TEXT, "the text of headers")

    def columns(statement: SyntaxNode) -> Columns:
        if (file := _file(statement)) not in saved.files:
            raise ValueError(f"{file} is missing")
        found = {name: arrays.take(index) for name, index in saved.files[file].items()}
        [(rows,)] = {column.shape for column in found.values()}
        if not (rows and all(np.isfinite(column).all() for column in found.values())):
            raise ValueError(f"{file} lacks numbers")
        return found

    tables = {_file(each): _table(each, columns(each)) for each in statements if each.kind == "table"}
    # A table's statement declares its name, so the front end must see it. It needs content, but not the real one.
    blanks = {file: ([[0, 1]] * table.values.ndim, np.zeros([2] * table.values.ndim)) for file, table in tables.items()}
    lines = [each for each in statements if each.kind != "data"]
    system = resolve(lines, file=_FILE, folder=None, let={}, data=blanks, most_work=most_work)
    evaluator = Evaluator(Scope.of(system))
    data = (_measurements(each, columns(each), evaluator, saved.files) for each in statements if each.kind == "data")
    sources = (_read_source(source) if source else None for source in saved.sources)
    equations = (replace(each, source=source) for each, source in zip(system.equations, sources, strict=True))
    return replace(
        system, equations=tuple(equations), data=tuple(data), tables=tuple(tables.values()), notes=saved.notes
    )


def _write_source(source: Source) -> schema.Source:
    return schema.Source(
        file=source.file, line=source.line, column=source.column, text=source.text, statement=source.statement
    )


def _read_source(saved: schema.Source) -> Source:
    return Source(file=saved.file, line=saved.line, column=saved.column, text=saved.text, statement=saved.statement)


def _file(statement: SyntaxNode) -> str:
    [name] = statement.all("string")
    return name.value


def _table(statement: SyntaxNode, columns: Columns) -> Table:
    """The rows are the points of the grid in C order."""
    head = statement.children[0]
    knots = tuple(np.unique(columns[argument]) for argument in head.names())
    shape = tuple(map(len, knots))
    values = columns[head.name].reshape(shape)  # first, since it refuses a grid that is larger than the file
    grid = np.meshgrid(*knots, indexing="ij")
    if min(shape) < 2 or not all(np.array_equal(columns[a], along.ravel()) for a, along in zip(head.names(), grid)):
        raise ValueError(f"the table {head.name} is not a grid")
    return Table(head.name, head.names(), knots, values, bool(statement.find("smooth")), statement.source)


def _measurements(
    statement: SyntaxNode, columns: Columns, evaluator: Evaluator, files: Collection[str]
) -> Measurements:
    """One column is named by the expression that was observed, and the others by coordinates."""
    scope = evaluator.scope
    points = {name: column for name, column in columns.items() if name in scope.roles}
    [name] = columns.keys() - points.keys()
    [expression] = evaluator.final(evaluator.scalar(read_expression(name)))
    clause = statement.find("noise")
    noise = evaluator.real(evaluator.value(clause.children[0]), "noise") if clause else None
    is_placed = points.keys() >= set(scope.mentioned(expression, "coordinate"))
    if not (is_placed and scope.mentioned(expression, "field", "unknown") and (noise is None or noise > 0)):
        raise ValueError(f"the measurements of {name} do not fit the problem")
    first = re.sub(r" \(\d+\)$", "", _file(statement))  # a file's later columns are stored as "obs.csv (2)" and so on
    file = first if first in files else _file(statement)
    return Measurements(file, name, expression, points, columns[name], noise, statement.source)
