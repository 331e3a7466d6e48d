"""What both front ends produce: the mathematics of a problem, with every name resolved."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Literal

import numpy as np
import sympy as sp

from pinnc.errors import Source
from pinnc.geometry.domain import Domain, Place
from pinnc.geometry.shapes import Shape


@dataclass(frozen=True)
class Field:
    name: str
    arguments: tuple[str, ...]
    complex: bool = False
    source: Source | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Unknown:
    """A constant to find (a Symbol in expressions) or, with arguments, a function (a Read)."""

    name: str
    arguments: tuple[str, ...] = ()
    guess: sp.Expr | None = None
    low: float = -inf
    high: float = inf
    source: Source | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Guess:
    """Where a field starts: a known function of its arguments. It chooses among isolated solutions."""

    name: str
    value: sp.Expr
    source: Source | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Equation:
    """One scalar equation or condition, `residual = 0` on `place`.

    A line whose fields are all read at one place has that place in `place.at` and bare fields in `residual`:
    `u(0, t) = 1` is `u(x, t) - 1` at x = 0. Any other line keeps its placed reads.
    """

    residual: sp.Expr
    place: Place = field(default_factory=Place)
    mode: Literal["auto", "hard", "soft"] = "auto"
    weight: float | None = None
    source: Source | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Definition:
    """A `let`. Statements have theirs substituted; these serve expressions that are asked of a solution."""

    name: str
    parameters: tuple[sp.Symbol, ...]
    value: sp.Expr | tuple[sp.Expr, ...]  # a tuple is a vector
    source: Source | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class Measurements:
    """The non-empty cells of one observed column of one data file."""

    file: str
    name: str  # what was observed, as the language spells it: "u", "u_x", a `let`
    expression: sp.Expr
    points: dict[str, np.ndarray]  # by coordinate; those on which `expression` does not depend may be absent
    values: np.ndarray
    noise: float | None = None
    source: Source | None = None

    @property
    def spread(self) -> float:
        """Of the values. If they are all alike, their size."""
        return float(np.std(self.values)) or float(np.abs(self.values).max()) or 1.0

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Measurements)
            and (self.expression, self.noise) == (other.expression, other.noise)
            and self.points.keys() == other.points.keys()
            and np.array_equal(self.values, other.values)
            and all(np.array_equal(column, other.points[name]) for name, column in self.points.items())
        )

    def __hash__(self) -> int:
        return hash((self.expression, self.noise, len(self.values)))


@dataclass(frozen=True, eq=False)
class Table:
    """A known function on a grid: `values[i, j]` belongs to `knots[0][i]` and `knots[1][j]`, which increase."""

    name: str
    arguments: tuple[str, ...]
    knots: tuple[np.ndarray, ...]
    values: np.ndarray
    smooth: bool = False
    source: Source | None = None

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table)
            and (self.name, self.arguments, self.smooth) == (other.name, other.arguments, other.smooth)
            and all(map(np.array_equal, (self.values, *self.knots), (other.values, *other.knots)))
        )

    def __hash__(self) -> int:
        return hash((self.name, self.arguments, self.smooth))


@dataclass(frozen=True)
class System:
    domain: Domain
    fields: tuple[Field, ...]
    equations: tuple[Equation, ...]
    unknowns: tuple[Unknown, ...] = ()
    data: tuple[Measurements, ...] = ()
    tables: tuple[Table, ...] = ()
    exact: tuple[tuple[str, sp.Expr], ...] = ()  # by field or unknown; never trained on
    guesses: tuple[Guess, ...] = field(default=(), kw_only=True)
    # Names and remarks are no part of the mathematics.
    exact_sources: Mapping[str, Source | None] = field(default_factory=dict, compare=False, kw_only=True)
    definitions: tuple[Definition, ...] = field(default=(), compare=False)
    shapes: tuple[tuple[str, Shape], ...] = field(default=(), compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)  # for the report: matched columns, unused names
