"""Graphs over fields and unknowns, at flat arrays of points and with quadratures of a given order."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from pinnc.compiler.probe import Columns, rule_columns
from pinnc.errors import LimitError
from pinnc.geometry.domain import Domain
from pinnc.geometry.levels import TOLERANCE
from pinnc.graph.nodes import (
    ZERO,
    Bucket,
    Node,
    Read,
    Sum,
    Variable,
    select,
    split_column,
    summed,
    total,
    variable,
    walk,
)
from pinnc.graph.program import Program, lay_out, rule_axes, rules_in

MAX_NODES = 4_000_000  # of the quadratures nested in one expression
VALUES_AT_ONCE = 131_072  # in one array, which bounds memory
_STRAY = variable("stray:")

Derivative = tuple[str, tuple[int, ...]]  # a name, and an order for each of its arguments
Known = dict[Node, np.ndarray]
Stray = tuple[Sequence[Node], np.ndarray, str]  # reads, where they fall outside their range, and what to say then


class Functions(Protocol):
    """The fields and unknowns of a solution, in one variant or in several that lie close together."""

    domain: Domain
    order: int  # of the first quadrature that is tried
    variants: int

    def arguments(self, name: str) -> tuple[str, ...]: ...

    def values(self, derivatives: Sequence[Derivative], points: Columns) -> np.ndarray:
        """Of shape (derivatives, variants, points), for functions whose arguments are the keys of `points`."""

    def guides(self) -> list[Node]:
        """Known functions of the coordinates that vary quickly where the solution may."""


class OutOfRange(Exception):
    """A field or a table is read where it has no value, for the point with this index."""

    def __init__(self, cause: str, index: int) -> None:
        super().__init__(cause, index)
        self.cause, self.index = cause, index


def nodes_in(rules: Columns) -> int:
    """The most values that quadratures make of one point. Only those of different depths can nest."""
    by_depth: dict[str, int] = {}
    for name, column in rules.items():
        depth = name.partition("/")[0]
        by_depth[depth] = max(by_depth.get(depth, 1), len(column))
    return math.prod(by_depth.values())


class Evaluation:
    """If it `is_strict`, a read outside its range raises `OutOfRange`."""

    def __init__(self, roots: Sequence[Node], fields: Functions, is_strict: bool = True) -> None:
        self.roots, self._fields, self._domain, self._is_strict = tuple(roots), fields, fields.domain, is_strict
        self._axes, self._rules = rule_axes(roots), rules_in(roots)
        self._programs: dict[tuple[Node, ...], Program] = {}
        # Reads at one point share a pass through the network. The walk puts a read after those in its point.
        self._sites: dict[tuple[tuple[str, ...], tuple[Node, ...]], list[Read]] = {}
        for leaf in (node for node in walk(roots) if isinstance(node, Read)):
            self._sites.setdefault((fields.arguments(leaf.name), leaf.args), []).append(leaf)
        self._buckets = [node for node in walk(roots) if isinstance(node, Bucket)]

    def nodes(self, order: int) -> int:
        return nodes_in(rule_columns(self._rules, self._domain, order))

    def values(
        self, points: Columns, rows: np.ndarray, order: int, varying: Mapping[str, np.ndarray] | None = None
    ) -> np.ndarray:
        """Of shape (roots, variants, rows), at some rows of the points. `varying` has variables of that shape too."""
        rules = rule_columns(self._rules, self._domain, order)
        if nodes_in(rules) > MAX_NODES:
            raise LimitError(f"these integrals need more than {MAX_NODES:,} nodes", "Nest fewer of them.")
        found = np.empty((len(self.roots), self._fields.variants, len(rows)))
        step = max(1, VALUES_AT_ONCE // (nodes_in(rules) * self._fields.variants))
        for start in range(0, len(rows), step):
            span = slice(start, start + step)
            columns = lay_out({name: column[rows[span]] for name, column in points.items()}, rules, self._axes)
            # Arrays have an axis for the variants of the weights, one for the points, and one for each quadrature.
            known: Known = {variable(name): column[None] for name, column in columns.items()}
            known |= {variable(name): values[:, span] for name, values in (varying or {}).items()}
            strays = [stray for site in self._sites for stray in self._read(*site, known)]
            if self._is_strict:
                for stray in (*strays, *(self._table_stray(bucket, known) for bucket in self._buckets)):
                    self._refuse_if_used(stray, known, rows[span])
            for row, values in zip(found, self._run(self.roots, known)):
                row[:, span] = values.reshape(values.shape[:2])
        return found

    def _run(self, roots: tuple[Node, ...], known: Known) -> list[np.ndarray]:
        if roots not in self._programs:
            self._programs[roots] = Program(roots, axes={name: axis + 1 for name, axis in self._axes.items()})
        program = self._programs[roots]
        values = program(known[node] for node in program.inputs)
        return [np.array(value, copy=None, ndmin=2 + len(self._axes)) for value in values]

    def _read(self, names: tuple[str, ...], place: tuple[Node, ...], known: Known) -> list[Stray]:
        """Adds the reads of one site to `known`."""
        leaves = self._sites[names, place]
        point = dict(zip(names, np.broadcast_arrays(*self._run(place, known))))
        strays: list[Stray] = []
        if not all(isinstance(arg, Variable) and split_column(arg.name)[1] == name for name, arg in zip(names, place)):
            for name in (name for name in names if self._domain[name].periodic):
                low, high = self._domain[name].low, self._domain[name].high
                point[name] = low + (point[name] - low) % (high - low)
            if self._is_strict:
                strays.append((leaves, ~self._domain.contains(point), f"{leaves[0].name} is read outside the domain"))
        moving, *shape = next(iter(point.values())).shape if point else (1,) * (2 + len(self._axes))
        found = self._fields.values([leaf.key for leaf in leaves], {name: c.ravel() for name, c in point.items()})
        found = found.reshape(len(leaves), -1, moving, *shape)
        # Where the place itself moves with the weights, each variant is read at its own.
        known.update(zip(leaves, found[:, :, 0] if moving == 1 else np.einsum("lvv...->lv...", found)))
        return strays

    def _table_stray(self, bucket: Bucket, known: Known) -> Stray:
        [position], (low, high) = self._run(bucket.args, known), bucket.knots.values[[0, -1]]
        outside = np.abs(position - (low + high) / 2) > (0.5 + TOLERANCE) * (high - low)
        return [bucket], outside, f"the table {bucket.knots.name} is read outside its range, [{low:g}, {high:g}]"

    def _refuse_if_used(self, stray: Stray, known: Known, rows: np.ndarray) -> None:
        culprits, outside, cause = stray
        if outside.any():
            [used] = self._run((_uses(self.roots, culprits),), known | {_STRAY: outside.astype(float)})
            if used.any():
                raise OutOfRange(cause, int(rows[np.argmax(used.any(axis=0))]))


def _uses(roots: Sequence[Node], culprits: Sequence[Node]) -> Node:
    """Not zero where `_STRAY` is not, unless the culprits then lie only in branches that are not taken."""
    used: dict[Node, Node] = {}
    for node in walk(roots):
        inner = [used[arg] for arg in node.args]
        if node in culprits:
            used[node] = _STRAY
        elif node.op == "select":
            used[node] = inner[0] + select(node.args[0], inner[1], inner[2])
        elif isinstance(node, Sum):
            used[node] = summed(variable(node.rule.column("weight")) * inner[0], node.rule)
        else:
            used[node] = total(dict.fromkeys(each for each in inner if each is not ZERO))
    return total(used[root] for root in roots)
