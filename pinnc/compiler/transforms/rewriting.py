"""What passes from one System to another have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

import sympy as sp

from pinnc.geometry.domain import Place, Region
from pinnc.geometry.membership import inside
from pinnc.symbolic.algebra import rebuild
from pinnc.symbolic.nodes import At, Partial, Quadrature, Read, symbol
from pinnc.system import Equation, Field, System, Unknown


def with_expressions(system: System, change: Callable[[sp.Basic], sp.Basic]) -> System:
    """With each expression changed that a solver reads. Those that serve only to judge the solution are dropped."""
    objective = system.objective
    if objective:
        constraints = tuple(replace(each, residual=change(each.residual)) for each in objective.constraints)
        objective = replace(objective, value=change(objective.value), constraints=constraints)
    events = tuple(
        replace(each, test=change(each.test), assignments=tuple((name, change(to)) for name, to in each.assignments))
        for each in system.events
    )
    return replace(
        system,
        equations=tuple(replace(each, residual=change(each.residual)) for each in system.equations),
        data=tuple(replace(each, expression=change(each.expression)) for each in system.data),
        reports=tuple(replace(each, value=change(each.value)) for each in system.reports),
        histories=tuple(replace(each, value=change(each.value)) for each in system.histories),
        events=events,
        objective=objective,
        exact=(),
    )


def defining(residual: sp.Expr, region: Region | None) -> Equation:
    """The equation of a field that the compiler adds, wherever that exists."""
    where = inside(region.shape, [*map(symbol, region.names)]) if region else None
    return Equation(residual, Place(where=where), within=region)


class ChangeOfCoordinates(ABC):
    """The chain rule. `mapped` gives an expression as a function of reference coordinates, which keep the names `x`."""

    def __init__(self, system: System, x: tuple[sp.Symbol, ...]) -> None:
        functions: list[Field | Unknown] = [*system.fields, *(each for each in system.unknowns if not each.is_law)]
        named = {each.name: [*map(symbol, each.arguments)] for each in functions}
        self._arguments = {name: arguments for name, arguments in named.items() if {*x} & {*arguments}}
        self.x, self.mapped = x, cache(self._mapped)

    @abstractmethod
    def _derivative(self, mapped: sp.Expr, by: sp.Symbol) -> sp.Expr:
        """By a true coordinate."""

    @abstractmethod
    def placed(self, mapped: sp.Expr, point: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
        """At true values of some coordinates, which are already mapped themselves."""

    def _mapped(self, node: sp.Basic) -> sp.Basic:
        """A subclass first sees to the coordinates themselves, to normals, and to integrals over places."""
        if isinstance(node, Read):
            if (arguments := self._arguments.get(node.name)) is None:
                return Read(node.name, node.orders, map(self.mapped, node.point))
            bare = Read(node.name, [0] * len(arguments), arguments)
            for by in (by for by, order in zip(arguments, node.orders) for _ in range(order)):
                bare = self._derivative(bare, by)
            return self.placed(bare, dict(zip(arguments, map(self.mapped, node.point))))
        if isinstance(node, Partial):
            return self._derivative(self.mapped(node.args[0]), node.args[1])
        if isinstance(node, At):
            return self.placed(self.mapped(node.args[0]), dict(zip(node.args[1], map(self.mapped, node.args[2]))))
        if isinstance(node, Quadrature):
            return Quadrature(self.mapped(node.args[0]), node.args[1], *map(self.mapped, node.args[2:]))
        return rebuild(node, [*map(self.mapped, node.args)]) if node.args else node
