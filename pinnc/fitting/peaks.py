"""A `max` in an objective or a constraint, as one more unknown, its top, which none of its peaks may exceed.

The best design usually has several peaks of one height. The maximum has a kink there, while each peak is smooth.
A peak over a place is the value at a point that is found anew for each solution. Its slope is that at the point, as if
this stood still (Danskin, 1967).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import chain, zip_longest
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import sympy as sp

from pinnc.compiler.analysis.spectrum import window
from pinnc.compiler.lowering import lowering_for
from pinnc.compiler.numeric.extrema import Function, domain_along, summits
from pinnc.compiler.probe import Columns
from pinnc.errors import Source, Unsupported
from pinnc.fitting.functions import Series, expanded
from pinnc.fitting.model import Model, Prediction
from pinnc.geometry.domain import Domain, Place
from pinnc.geometry.levels import Array
from pinnc.graph.nodes import Node
from pinnc.symbolic.algebra import apply, rebuild
from pinnc.symbolic.calculus import substitute
from pinnc.symbolic.nodes import At, Maximum, Normal, Opaque, symbol
from pinnc.system import System, Unknown

TOP = "max.top"  # no name of the language has a point
_MOST_PEAKS = 16  # that are followed over one place. The best of n unknowns has at most n + 1 of one height
_SAME, _APART = 2e-3, 2e-2  # of the domain: points this near are on one peak, and this far a former peak is of use


class Landscape(NamedTuple):
    """What a `max` over a place ranges over."""

    height: sp.Expr
    place: Place
    axes: list[str]
    points: list[list[str]]  # for each row of its top, the constants that hold a point, as given columns are held


class Top(NamedTuple):
    name: str
    rows: range  # of the data: by how much the highest peak exceeds it, and then each peak


def with_tops(system: System) -> tuple[System, list[Top], list[Landscape]]:
    """A top that stands in the peaks of another comes before that."""
    domain, tops, landscapes = system.domain, list[Top](), list[Landscape]()
    excesses, unknowns = list[sp.Expr](), list[Unknown]()
    has_functions = any(unknown.arguments for unknown in system.unknowns)
    count = _MOST_PEAKS if has_functions else min(len(system.unknowns) + 2, _MOST_PEAKS)
    is_real = not any(each.complex for each in system.fields)

    def top_of(highest: sp.Expr, *peaks: sp.Expr) -> sp.Expr:
        first, name = len(system.data) + len(excesses), f"{TOP}#{len(tops)}"
        tops.append(Top(name, range(first, first + 1 + len(peaks))))
        excesses.extend(each - symbol(name) for each in (highest, *peaks))
        unknowns.append(Unknown(name, guess=sp.S.One))
        return symbol(name)

    def over_place(node: Maximum) -> sp.Expr:
        height, axes = node.args[0], [x.name for x in node.args[1]]
        points = [[f"peak{len(tops)}.{k}.{x}" for x in axes] for k in range(1 + count)]
        landscapes.append(Landscape(height, node.args[2].value, axes, points))
        unknowns.extend(Unknown(n, given=(sum(window(domain[x])) / 2,)) for p in points for x, n in zip(axes, p))
        return top_of(*(substitute(height, dict(zip(node.args[1], map(symbol, point)))) for point in points))

    @cache
    def lifted(node: sp.Expr) -> sp.Expr:
        if isinstance(node, Maximum):
            return over_place(node)
        if isinstance(node, Opaque) or not node.args:
            return node
        parts = [*map(lifted, node.args)]
        if isinstance(node, sp.Abs) and is_real and not node.has(sp.I):
            return top_of(rebuild(node, parts), parts[0], -parts[0])
        if isinstance(node, sp.Max | sp.Min):
            sign = 1 if isinstance(node, sp.Max) else -1
            peaks = [sign * part for part in parts]
            return sign * top_of(apply(sp.Max, *peaks), *peaks)
        return rebuild(node, parts)

    data = []
    for each in system.data:
        inner = {at: at.args[0] for at in each.expression.atoms(At) if isinstance(at.args[0], Maximum)}
        times = {at: Maximum(At(node.args[0], *at.args[1:]), *node.args[1:]) for at, node in inner.items()}
        data.append(replace(each, expression=lifted(_checked(each.expression.xreplace(times), system, each.source))))
    data += (replace(data[0], expression=each, source=None) for each in excesses)
    return replace(system, data=tuple(data), unknowns=(*system.unknowns, *unknowns)), tops, landscapes


def _checked(expression: sp.Expr, system: System, source: Source | None) -> sp.Expr:
    for node in expression.atoms(Maximum):
        if node.args[0].has(Normal, Maximum) or node.free_symbols & {*map(symbol, system.domain.names)}:
            cause = "in an objective, `max` and `min` take no normal, and nothing that they do not range over"
            raise Unsupported(cause, "Read the field at one time, as in max(T(x, 10)).", source)
    return expression


def _peaks(heights: Function, domain: Domain, landscape: Landscape, before: Array | None) -> Array | None:
    """A point for each row. A peak keeps the row of the nearest point `before`.

    Any other row stays where it was, since a peak that has gone may come back. Beside a peak, it moves to a low point.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and fits do not need it

    count, sizes = len(landscape.points) - 1, np.array([domain[x].axis.size for x in landscape.axes])
    found = np.array([[p[x] for x in landscape.axes] for p in summits(heights, domain, landscape.place, count)])
    if not len(found):
        return None
    found, points = found[:-1], np.repeat(found[-1:], count, 0)
    found = found[~np.tril(np.abs((found[:, None] - found) / sizes).max(2) < _SAME, -1).any(1)][:count]
    if before is not None:
        is_apart = np.abs((found[:, None] - before[1:]) / sizes).max(2).min(0) > _APART
        points[is_apart] = before[1:][is_apart]
    distances = np.linalg.norm((found[:, None] - (points if before is None else before[1:])) / sizes, axis=2)
    peaks, rows = linear_sum_assignment(np.sqrt(distances))  # so that a new peak displaces none that stood still
    points[rows] = found[peaks]
    return np.vstack([found[:1], points])


class Peaks:
    """Those of the predictions of one model."""

    def __init__(self, model: Model, landscapes: list[Landscape], series: Mapping[str, Series]) -> None:
        self._model, self._landscapes = model, landscapes
        self._heights = [lowering_for(model.system).real(expanded(each.height, series)) for each in landscapes]
        self._points = WeakKeyDictionary[Prediction, list[Array]]()

    def _give(self, points: list[Array]) -> None:
        for landscape, own in zip(self._landscapes, points):
            self._model.give(dict(zip(chain(*landscape.points), own.ravel().tolist())))

    def hold(self, prediction: Prediction) -> None:
        """Has the model measure at the peaks of this one."""
        self._give(self._points.get(prediction, []))

    def located(self, prediction: Prediction, near: Prediction | None) -> Prediction | None:
        """With the values at its own peaks."""
        model, points = self._model, list[Array]()
        earlier = self._points.get(near, ()) if near else ()

        def heights(height: Node, at: Columns) -> Array:
            return model.evaluated(prediction, [height], at, np.zeros(len(next(iter(at.values()))), int))[0]

        for landscape, height, before in zip_longest(self._landscapes, self._heights, earlier):
            domain = domain_along(model.problem.domain, landscape.axes)
            if (found := _peaks(partial(heights, height), domain, landscape, before)) is None:
                return None
            points.append(found)
        return self.measured(prediction, prediction.constants, points) if points else prediction

    def measured(
        self, prediction: Prediction, constants: Array, points: list[Array] | None = None
    ) -> Prediction | None:
        """The same solution, for `constants` that differ only in tops."""
        self._give(points := points or self._points.get(prediction, []))
        if found := self._model.remeasured(prediction, constants):
            self._points[found] = points
        return found
