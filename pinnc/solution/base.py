"""A system with the result of training it: all that reports, pictures and exports read."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp

from pinnc.compiler.checks.completeness import without_level
from pinnc.compiler.lowering import lower_lines, lowering_for
from pinnc.errors import blamed_on
from pinnc.frontend.text import parse_expression
from pinnc.geometry.domain import Domain, Place
from pinnc.graph.pairs import Pair
from pinnc.solution.accuracy import POINTS, even_points, relative_error
from pinnc.solution.cells import cells_of
from pinnc.solution.expression import Expression
from pinnc.solution.fields import Fields
from pinnc.symbolic.nodes import Held, Total, symbol
from pinnc.system import System
from pinnc.training.options import Progress
from pinnc.training.result import Estimate, Result

_REMEMBERED = 256  # compiled expressions


class BaseSolution:
    """Values and errors. `pinnc.Solution` adds the methods that report, save, draw and export them."""

    def __init__(self, system: System, result: Result) -> None:
        self.system, self.result = system, result
        self._compiled: dict[tuple[bool, str], Expression] = {}

    @cached_property
    def domain(self) -> Domain:
        """The problem's domain, with the reach that training gave to each infinite interval."""
        domain, reaches = self.system.domain, self.result.reaches
        coordinates = (replace(each, reach=reaches.get(each.name, each.reach)) for each in domain.coordinates)
        return replace(domain, coordinates=tuple(coordinates))

    @cached_property
    def window(self) -> Domain:
        """The finite part of the domain, over which errors are measured."""
        stored = self.result.windows  # as training chose them, whatever the compiler would choose today
        ends = ((each, *stored.get(each.name, (each.low, each.high))) for each in self.domain.coordinates)
        return replace(self.domain, coordinates=tuple(replace(each, low=a, high=b) for each, a, b in ends))

    @property
    def coordinates(self) -> tuple[str, ...]:
        return self.system.domain.names

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.system.fields)

    @property
    def functions(self) -> tuple[str, ...]:
        """The fields, then the unknown functions."""
        return (*self.fields, *(unknown.name for unknown in self.system.unknowns if unknown.arguments))

    @property
    def converged(self) -> bool:
        return self.result.converged

    @property
    def error_estimate(self) -> float:
        """The largest estimated error of a field, as a share of its variation. Infinite if none could be made."""
        return self.result.error_estimate

    @property
    def seconds(self) -> float:
        return self.result.seconds

    @property
    def history(self) -> tuple[Progress, ...]:
        return self.result.history

    @property
    def unknowns(self) -> dict[str, Estimate]:
        """The unknown constants. Unknown functions are evaluated as fields are."""
        return dict(self.result.unknowns)

    @property
    def correlations(self) -> np.ndarray:
        """Between the unknown constants, in their order. Empty without data."""
        return np.array(self.result.correlations, dtype=float).reshape([len(self.result.correlations)] * 2)

    @cached_property
    def exact(self) -> dict[str, Expression]:
        """The `exact` lines. A field that nothing gives a level is taken at zero mean, as training takes it."""
        lines, floating = {}, without_level(lower_lines(self.system)) if self.system.exact else ()
        space = sp.Tuple(*map(symbol, self.domain.space)), Held(Place())
        for name, exact in self.system.exact:
            if name in floating and self.domain.space:
                exact -= Total(exact, *space) / Total(sp.S.One, *space)
            with blamed_on(self.system.exact_sources.get(name)):
                lines[name] = self.compiled(exact)
        return lines

    @cached_property
    def true_errors(self) -> dict[str, float]:
        """For each `exact` line, the error in the measure of `error_estimate`."""
        # Cells on a line may resolve a layer that the usual points would step over.
        count = POINTS * (64 if len(self.coordinates) == 1 and cells_of(self.result.solution) else 1)
        points, errors = even_points(self.window, count) if self.exact else {}, {}
        for name, exact in self.exact.items():
            found = self[name](**points)
            with blamed_on(self.system.exact_sources.get(name)):
                errors[name] = relative_error(found, exact(**points))
        return errors

    @property
    def true_error(self) -> float | None:
        """The largest of `true_errors`, if there are any."""
        return float(np.max([*self.true_errors.values()])) if self.system.exact else None

    def __getitem__(self, expression: str | sp.Expr) -> Expression:
        return self._expression(expression, varied=False)

    __iter__ = None  # or Python would try solution[0], solution[1] and so on

    def stderr(self, expression: str | sp.Expr) -> Expression:
        """The standard error that the noise in the data leaves in an expression: zero if there are no data."""
        return self._expression(expression, varied=True)

    def compiled(self, *components: sp.Expr) -> Expression:
        """The same as indexing, for expressions that are already resolved, such as those in `system`."""
        return self.of_graphs(self._lowered(components))

    def of_graphs(self, components: list[Pair]) -> Expression:
        """The same for expressions that are already lowered."""
        return Expression(components, self._fields, self.error_estimate)

    def _expression(self, expression: str | sp.Expr, varied: bool) -> Expression:
        if isinstance(expression, str) and (varied, expression) in self._compiled:
            return self._compiled[varied, expression]
        pairs = self._lowered(parse_expression(expression, self.system))
        compiled = Expression(pairs, self._varied if varied else self._fields, self.error_estimate)
        if isinstance(expression, str) and len(self._compiled) < _REMEMBERED:
            self._compiled[varied, expression] = compiled
        return compiled

    def _lowered(self, components: tuple[sp.Expr, ...]) -> list[Pair]:
        return list(map(lowering_for(replace(self.system, domain=self.domain)).pair, components))

    @cached_property
    def _fields(self) -> Fields:
        return Fields(self.result.solution, self.domain, self.result.order)

    @cached_property
    def _varied(self) -> Fields:
        return Fields(self.result.solution, self.domain, self.result.order, varied=True)
