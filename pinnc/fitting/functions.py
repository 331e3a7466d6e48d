"""Unknown functions as unknown constants: each becomes a series, of Chebyshev polynomials or of waves round a period.

The first series has one term, the level of the function. Its solution says how large the function is, and over which
values a law is needed.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import sympy as sp

from pinnc.compiler.transforms.rewriting import with_expressions
from pinnc.geometry.levels import Array
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import Node
from pinnc.graph.program import evaluate
from pinnc.symbolic.algebra import rational, rebuild
from pinnc.symbolic.calculus import derivatives, substitute
from pinnc.symbolic.nodes import Read, symbol
from pinnc.symbolic.outline import outline
from pinnc.system import System, Unknown

NEUTRAL = 1.0  # the constant of a term that adds nothing. Solvers measure a constant against itself, so it is not 0.
MOST_TERMS = 160
_FIRST_DEGREE, GROWTH, MOST_DEGREE = {1: 10, 2: 5}, 1.5, 80  # the first by the number of arguments
_USED = 0.8  # the share of the polynomials' interval that an open range takes
_SHARPNESS = 16  # of the function that bends all values of an open range into that interval
_RESTING = 0.9  # a series that is clipped over this share all but jumps from bound to bound
_POINTS = 20_000  # at which two series are compared
INSIDE = 0.05  # of its size: how far within its bounds a function starts


def is_coefficient(name: str) -> bool:
    return "#" in name


class Range(NamedTuple):
    """Of an argument. An open one may be left, and the function then levels off."""

    low: float
    high: float
    kind: Literal["closed", "open", "periodic"]

    def term(self, x: sp.Expr, k: int) -> sp.Expr:
        unit = (2 * x - rational(self.low) - rational(self.high)) / (rational(self.high) - rational(self.low))
        if self.kind == "periodic":
            return (sp.sin if k % 2 else sp.cos)((k + 1) // 2 * sp.pi * unit)
        if self.kind == "open":
            unit = rational(_USED) * unit
            unit *= (1 + unit**_SHARPNESS) ** sp.Rational(-1, _SHARPNESS)
        return _chebyshev(k, unit)

    def is_near(self, other: Range) -> bool:
        """Whether the ends agree to within half of the margin."""
        slack = (self.high - self.low) * (1 / _USED - 1) / 4
        return max(abs(other.low - self.low), abs(other.high - self.high)) <= slack


@cache
def _chebyshev(k: int, x: sp.Expr) -> sp.Expr:
    """By doubling: as a tree, the usual recurrence grows exponentially."""
    if k < 2:
        return x if k else sp.S.One
    return 2 * _chebyshev(k // 2, x) * _chebyshev(k - k // 2, x) - _chebyshev(k % 2, x)


@dataclass(frozen=True)
class Series:
    unknown: Unknown
    degree: int = 0
    ranges: tuple[Range, ...] = ()
    level: float = 1.0  # the factor of `_shape` round which it varies
    size: float = 1.0
    is_clipped: bool = False  # it may rest on its bounds; else it only nears them

    @property
    def _shape(self) -> sp.Expr:
        guess = self.unknown.guess
        return guess if guess is not None and guess.free_symbols else sp.S.One

    @property
    def _level(self) -> sp.Expr:
        return rational(self.level) * self._shape

    @cached_property
    def orders(self) -> list[tuple[int, ...]]:
        every = product(range(self.degree + 1), repeat=len(self.unknown.arguments))
        return sorted((each for each in every if sum(each) <= self.degree), key=sum)

    @cached_property
    def constants(self) -> list[Unknown]:
        unknown = replace(self.unknown, arguments=(), is_law=False)
        if not self.degree:
            return [unknown if self._shape == 1 else replace(unknown, guess=sp.S.One, low=1.0, high=1.0)]
        free = replace(unknown, guess=rational(NEUTRAL), low=-math.inf, high=math.inf)
        return [replace(free, name=f"{unknown.name}#{k}") for k in range(len(self.orders))]

    @cached_property
    def _terms(self) -> list[sp.Expr]:
        point = [*map(symbol, self.unknown.arguments)]
        return [sp.Mul(*map(Range.term, self.ranges, point, orders)) for orders in self.orders]

    @cached_property
    def body(self) -> sp.Expr:
        if not self.degree:
            return symbol(self.unknown.name) * self._shape
        terms = zip(self.constants, self._terms)
        series = sp.Add(*((symbol(each.name) - rational(NEUTRAL)) * term for each, term in terms))
        low, high, level = rational(self.unknown.low), rational(self.unknown.high), self._level
        if self.is_clipped or (low.is_infinite and high.is_infinite):
            return self.clipped(level + rational(self.size) * series)
        if low.is_infinite or high.is_infinite:
            return (end := high if low.is_infinite else low) + (level - end) * sp.exp(series)
        return low + (high - low) * (level - low) / (level - low + (high - level) * sp.exp(-series))

    def clipped(self, value: sp.Expr) -> sp.Expr:
        low, high = rational(self.unknown.low), rational(self.unknown.high)
        value = value if low.is_infinite else sp.Max(value, low, evaluate=False)
        return value if high.is_infinite else sp.Min(value, high, evaluate=False)

    def begun(self, level: float, size: float, ranges: tuple[Range, ...]) -> Series:
        """After the fit of its level alone."""
        low, high = self.unknown.low, self.unknown.high
        size = min(max(size, abs(level)), high - low)
        if self._shape == 1:
            level = float(np.clip(level, low + INSIDE * size, high - INSIDE * size))
        return replace(self, degree=_FIRST_DEGREE.get(len(ranges), 3), ranges=ranges, level=level, size=size)

    @property
    def grown(self) -> Series:
        """Itself, if it has all the terms that it may."""
        larger = replace(self, degree=round(GROWTH * self.degree))
        count = math.comb(larger.degree + len(self.ranges), len(self.ranges))
        return larger if count <= MOST_TERMS and larger.degree <= MOST_DEGREE else self

    def lengthened(self, values: Array, allowed: float) -> Series:
        """With more terms, since with these values of its constants it leaves out more than is `allowed`."""
        return self.grown

    @cached_property
    def points(self) -> dict[str, Array]:
        axes = (np.linspace(*each[:2], round(_POINTS ** (1 / len(self.ranges)))) for each in self.ranges)
        return {name: axis.ravel() for name, axis in zip(self.unknown.arguments, np.meshgrid(*axes))}

    @cached_property
    def _graph(self) -> Node:
        return lower(self.body)

    def sampled(self, values: Array) -> Array:
        """The function for some values of its constants, at points that cover its ranges."""
        found = evaluate(self._graph, self.points | {each.name: value for each, value in zip(self.constants, values)})
        return np.broadcast_to(found, self.points[self.unknown.arguments[0]].shape)

    def like(self, old: Series, values: Array) -> Array:
        """Its constants for the function that `values` give in another series. Each experiment has a row."""
        if not old.degree:
            return np.full((len(values), len(self.orders)), NEUTRAL)
        low, high = self.unknown.low, self.unknown.high
        if (
            self.is_clipped
            and math.isfinite(high - low)
            and np.isin(old.sampled(values[0]), [low, high]).mean() > _RESTING
        ):
            # Far beyond a bound a series has no slope, so further terms would not be seen to give further jumps.
            middle, level = (low + high) / 2, evaluate(lower(self._level), self.points)
            wanted = (middle + (old.sampled(values[0]) - middle) / 2 - level) / self.size
            return NEUTRAL + np.linalg.lstsq(self._basis(self.points), wanted, rcond=1e-3)[0][None]
        if old.ranges == self.ranges:
            return np.pad(values, [(0, 0), (0, len(self.orders) - len(old.orders))], constant_values=NEUTRAL)
        wanted = old._basis(self.points) @ (values - NEUTRAL).T
        return NEUTRAL + np.linalg.lstsq(self._basis(self.points), wanted, rcond=1e-3)[0].T

    def _basis(self, points: dict[str, Array]) -> Array:
        return np.transpose([evaluate(lower(term), points) for term in self._terms])


def expanded(expression: sp.Basic, series: Mapping[str, Series]) -> sp.Basic:
    @cache
    def visit(node: sp.Basic) -> sp.Basic:
        if Read not in outline(node).kinds:
            return node
        if not isinstance(node, Read):
            return rebuild(node, [*map(visit, node.args)])
        point = [*map(visit, node.point)]
        if (own := series.get(node.name)) is None:
            return Read(node.name, node.orders, point)
        names = [*map(symbol, own.unknown.arguments)]
        by = [name for name, order in zip(names, node.orders) for _ in range(order)]
        return substitute(derivatives(own.body, by), dict(zip(names, point)))

    return visit(expression)


def with_series(system: System, series: Mapping[str, Series]) -> System:
    unknowns = (series[each.name].constants if each.arguments else [each] for each in system.unknowns)
    changed = with_expressions(system, partial(expanded, series=series)) if series else system
    return replace(changed, unknowns=tuple(constant for each in unknowns for constant in each))
