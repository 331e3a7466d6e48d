"""Any expression in the names of a problem, as a function of the coordinates."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from pinnc.graph.integrals import normal
from pinnc.graph.nodes import summed, walk
from pinnc.graph.pairs import Pair, modulus
from pinnc.solution.evaluation import Evaluation
from pinnc.solution.fields import Fields
from pinnc.solution.points import Columns, PointError, checked, normals, spell

_FINEST_ORDER, _FINEST_NODES = 512, 70_000  # a quadrature past either is not refined again
_COARSEST_ORDER = 12
_FINE, _COARSE = 1e-12, 1e-6  # between these, an integral is made as accurate as the solution


class Expression:
    """Call it with coordinates by name. They broadcast, and the components of a vector come along a new first axis."""

    def __init__(self, components: Sequence[Pair], fields: Fields, accuracy: float) -> None:
        self.components, self._fields, self._accuracy = tuple(components), fields, accuracy
        self.is_complex = not all(pair.is_real for pair in components)
        roots, domain = [part for pair in components for part in pair[: 1 + self.is_complex]], fields.domain
        variables = frozenset().union(*(root.variables for root in roots))
        self._has_normal = any(normal(name).data in variables for name in domain.space)
        needed = variables | set(domain.space if self._has_normal else ())
        self.coordinates = tuple(name for name in domain.names if name in needed)  # on which the value depends
        # The change in each outermost integral is judged against the integral of its magnitude, which cannot cancel.
        integrals = [node for node in walk(roots, lambda node: node.op != "sum") if node.op == "sum"]
        sizes = [summed(modulus(Pair(*node.args)), node.data) for node in integrals]
        self._evaluation, self._parts = Evaluation([*roots, *integrals, *sizes], fields), len(roots)
        self._has_integral = bool(integrals)

    def __call__(self, /, **given: Any) -> Any:
        points = checked(given, self.coordinates, self._fields.domain)
        shape = np.broadcast_shapes(*(column.shape for column in points.values()))
        flat = {name: points[name].ravel() for name in self.coordinates}
        if self._has_normal:
            flat |= normals(flat, self._fields.domain)
        rows = where = np.arange(math.prod(shape))
        if not flat:
            rows, where = rows[:1], np.zeros_like(rows)
        elif self._has_integral:  # it is dear, and a grid repeats the coordinates that it depends on
            _, rows, where = np.unique(np.column_stack([*flat.values()]), True, True, axis=0)
        try:
            parts = self._settled(flat, rows)
        except PointError as error:
            cause = f"at {spell(points, error.index)}, {error.cause}" if points else error.cause
            raise PointError(cause, error.remedy, error.index) from None
        parts = parts if where is rows else parts[:, where.ravel()]
        if self.is_complex:
            parts = np.hypot(parts[::2], parts[1::2]) if self._fields.varied else parts[::2] + 1j * parts[1::2]
        values = parts.reshape(len(self.components), *shape)
        return values[0] if len(self.components) == 1 else values

    def _settled(self, points: Columns, rows: np.ndarray) -> np.ndarray:
        """Training never saw these integrals, so their order is doubled at each point until they stop changing."""
        order, evaluation = self._fields.order, self._evaluation
        found = evaluation.values(points, rows, order)
        waiting = np.arange(len(rows) if self._has_integral and not self._fields.varied else 0)
        changes, tolerance = np.zeros(0), min(max(_FINE, self._accuracy), _COARSE)
        while len(waiting) and order <= _FINEST_ORDER and evaluation.nodes(order) <= _FINEST_NODES:
            order, before = 2 * order, found[:, waiting]
            found[:, waiting] = evaluation.values(points, rows[waiting], order)
            changes = self._changes(before, found[:, waiting])
            waiting, changes = waiting[changes > tolerance], changes[changes > tolerance]
        if len(changes) and any(math.isinf(c.high - c.low) for c in self._fields.domain.coordinates):
            found[:, waiting], changes = self._short_of_the_tail(points, rows[waiting], found[:, waiting], changes)
        if (change := changes.max(initial=0)) > max(self._accuracy, _COARSE):
            cause = "its integrand has a jump, a peak, a singularity or a tail that does not quite vanish"
            warnings.warn(
                f"an integral is uncertain by {change:.0e} of its size: {cause}", RuntimeWarning, stacklevel=3
            )
        return found[: self._parts]

    def _changes(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """At each point, the largest of any integral."""
        (old, _), (new, sizes) = (np.split(found[self._parts :], 2) for found in (before, after))
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.abs(new - old) / sizes).max(axis=0)

    def _short_of_the_tail(
        self, points: Columns, rows: np.ndarray, found: np.ndarray, changes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Far out a field is nothing but its error, and a finer rule reaches further: so a coarser one may be better.

        The order is halved for as long as that at least halves the change.
        """
        order, is_falling = 2 * self._fields.order, np.ones(len(rows), bool)
        finer, last = self._evaluation.values(points, rows, order), np.full(len(rows), math.inf)
        while (order := order // 2) >= _COARSEST_ORDER:
            coarser = self._evaluation.values(points, rows, order)
            change = self._changes(finer, coarser)
            is_falling &= change < last / 2
            wins = is_falling & (change < changes) & np.isfinite(last)
            found, changes = np.where(wins, coarser, found), np.where(wins, change, changes)
            finer, last = coarser, change
        return found, changes
