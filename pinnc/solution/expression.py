"""Any expression in the names of a problem, as a function of the coordinates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pinnc.compiler.probe import rule_columns
from pinnc.errors import LimitError
from pinnc.geometry.levels import TOLERANCE
from pinnc.graph.lowering import normal
from pinnc.graph.nodes import ZERO, Node, select, summed, total, variable, walk
from pinnc.graph.pairs import Pair
from pinnc.graph.program import Program, lay_out, rule_axes, rules_in
from pinnc.solution.fields import CHUNK, STEP, Fields, nodes_in
from pinnc.solution.points import Columns, PointError, checked, normals, spell

MAX_NODES = 4_000_000  # of the quadratures nested in one expression
_STRAY = variable("stray:")


class Expression:
    """Call it with coordinates by name. They broadcast, and the components of a vector come along a new first axis."""

    def __init__(self, components: Sequence[Pair], fields: Fields) -> None:
        self.components, self._fields, self._domain = tuple(components), fields, fields.domain
        self.is_complex = not all(pair.is_real for pair in components)
        self._roots = [part for pair in components for part in pair[: 1 + self.is_complex]]
        variables = frozenset().union(*(root.variables for root in self._roots))
        self._has_normal = any(normal(name).data in variables for name in self._domain.space)
        needed = variables | set(self._domain.space if self._has_normal else ())
        self.coordinates = tuple(name for name in self._domain.names if name in needed)  # on which the value depends
        self._axes = rule_axes(self._roots)
        self._rules = rule_columns(rules_in(self._roots), self._domain, fields.order)
        if nodes_in(self._rules) > MAX_NODES:
            raise LimitError(f"these integrals need more than {MAX_NODES:,} nodes", "Nest fewer of them.")
        self._programs: dict[tuple[Node, ...], Program] = {}
        # Reads at one point share a pass through the network. The walk puts a read after those in its point.
        self._sites: dict[tuple[tuple[str, ...], tuple[Node, ...]], list[Node]] = {}
        for leaf in (node for node in walk(self._roots) if node.op == "read"):
            self._sites.setdefault((fields.arguments(leaf.data[0]), leaf.args), []).append(leaf)
        self._buckets = [node for node in walk(self._roots) if node.op == "bucket"]

    def __call__(self, /, **given: Any) -> Any:
        points = checked(given, self.coordinates, self._domain)
        shape = np.broadcast_shapes(*(column.shape for column in points.values()))
        flat = {name: points[name].ravel() for name in self.coordinates}
        if self._has_normal:
            flat |= normals(flat, self._domain)
        first = where = np.arange(math.prod(shape))
        if not flat:
            first, where = first[:1], np.zeros_like(first)
        elif self._axes:  # an integral is dear, and a grid repeats the coordinates that it depends on
            _, first, where = np.unique(np.column_stack([*flat.values()]), True, True, axis=0)
        found = np.empty((len(self._roots), len(first)))
        step = max(1, 4 * CHUNK // (nodes_in(self._rules) * self._fields.variants))
        for start in range(0, len(first), step):
            rows = first[start : start + step]
            try:
                found[:, start : start + step] = self._chunk({name: column[rows] for name, column in flat.items()})
            except PointError as error:
                index = int(rows[error.index])
                cause = f"at {spell(points, index)}, {error.cause}" if points else error.cause
                raise PointError(cause, error.remedy, index) from None
        values = self._assemble(found if where is first else found[:, where.ravel()])
        values = values.reshape(len(self.components), *shape)
        return values[0] if len(self.components) == 1 else values

    def _assemble(self, parts: np.ndarray) -> np.ndarray:
        return parts[::2] + 1j * parts[1::2] if self.is_complex else parts

    def _summary(self, variants: np.ndarray) -> np.ndarray:
        """One value a point, from an array of shape (variants, points)."""
        return variants[0]

    def _chunk(self, points: Columns) -> list[np.ndarray]:
        """Arrays have an axis for the variants of the weights, one for the points, and one for each quadrature."""
        known = {variable(name): column[None] for name, column in lay_out(points, self._rules, self._axes).items()}
        strays = [stray for site in self._sites for stray in self._read(*site, known)]
        for bucket in self._buckets:
            [position], (low, high) = self._run(bucket.args, known), bucket.data.values[[0, -1]]
            slack = TOLERANCE * (high - low)
            cause = f"the table {bucket.data.name} is read outside its range, [{low:g}, {high:g}]"
            strays.append(([bucket], (position < low - slack) | (position > high + slack), cause))
        for culprits, outside, cause in strays:
            if outside.any():
                [used] = self._run([_uses(self._roots, culprits)], known | {_STRAY: outside.astype(float)})
                if used.any():
                    remedy = "Choose other points, or guard it as in `a if test else 0`."
                    raise PointError(cause, remedy, int(np.argmax(used.any(axis=0))))
        return [self._summary(values.reshape(values.shape[:2])) for values in self._run(self._roots, known)]

    def _run(self, roots: Sequence[Node], known: dict[Node, np.ndarray]) -> list[np.ndarray]:
        key = tuple(roots)
        if key not in self._programs:
            self._programs[key] = Program(roots, axes={name: axis + 1 for name, axis in self._axes.items()})
        program = self._programs[key]
        values = program(known[node] for node in program.inputs)
        return [np.array(value, copy=None, ndmin=2 + len(self._axes)) for value in values]

    def _read(
        self, names: tuple[str, ...], place: tuple[Node, ...], known: dict[Node, np.ndarray]
    ) -> list[tuple[list[Node], np.ndarray, str]]:
        """Adds the reads of one site to `known`, and returns where they fall outside the domain."""
        leaves = self._sites[names, place]
        point = dict(zip(names, np.broadcast_arrays(*self._run(place, known))))
        strays = []
        if not all(arg.op == "variable" and arg.data.rpartition(":")[2] == name for name, arg in zip(names, place)):
            for name in (name for name in names if self._domain[name].periodic):
                low, high = self._domain[name].low, self._domain[name].high
                point[name] = low + (point[name] - low) % (high - low)
            strays.append((leaves, ~self._domain.contains(point), f"{leaves[0].data[0]} is read outside the domain"))
        moving, *shape = next(iter(point.values())).shape if point else (1,) * (2 + len(self._axes))
        found = self._fields.values([leaf.data for leaf in leaves], {name: c.ravel() for name, c in point.items()})
        found = found.reshape(len(leaves), -1, moving, *shape)
        # Where the place itself moves with the weights, each variant is read at its own.
        known.update(zip(leaves, found[:, :, 0] if moving == 1 else np.einsum("lvv...->lv...", found)))
        return strays


class StandardError(Expression):
    """The standard deviation that the noise in the data leaves in an expression, to first order."""

    def _summary(self, variants: np.ndarray) -> np.ndarray:
        pairs = variants[: len(variants) // 2 * 2]
        return np.linalg.norm(pairs[::2] - pairs[1::2], axis=0) / (2 * STEP)

    def _assemble(self, parts: np.ndarray) -> np.ndarray:
        return np.hypot(parts[::2], parts[1::2]) if self.is_complex else parts


def _uses(roots: Sequence[Node], culprits: Sequence[Node]) -> Node:
    """Not zero where `_STRAY` is not, unless the culprits then lie only in branches that are not taken."""
    used: dict[Node, Node] = {}
    for node in walk(roots):
        inner = [used[arg] for arg in node.args]
        if node in culprits:
            used[node] = _STRAY
        elif node.op == "select":
            used[node] = inner[0] + select(node.args[0], inner[1], inner[2])
        elif node.op == "sum":
            used[node] = summed(variable(node.data.column("weight")) * inner[0], node.data)
        else:
            used[node] = total(dict.fromkeys(each for each in inner if each is not ZERO))
    return total(used[root] for root in roots)
