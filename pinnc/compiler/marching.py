"""Initial-value problems, and how one is cut into windows that each start where the last one ended."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import sympy as sp

from pinnc.compiler.analysis.zeros import zeros_along
from pinnc.compiler.lowering import lower_system
from pinnc.compiler.statements import Lowered, Statement
from pinnc.compiler.switches import crossing, levels_in
from pinnc.errors import ProblemError
from pinnc.geometry.domain import Coordinate, Domain, Place, Plane
from pinnc.geometry.patches import patches
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import given, reads, variable
from pinnc.system import Equation, System

Earlier = Callable[..., np.ndarray]  # (field, orders, *point) -> the last window's solution


@dataclass(frozen=True)
class Marching:
    system: System
    axis: str
    start: float
    end: float
    orders: dict[str, int]  # how many derivatives of each field are handed on
    breaks: tuple[float, ...]  # where known functions switch: a window is smooth if it ends there
    impulses: tuple[float, ...]  # where a delta acts: no window may end there

    def window(self, near: float, far: float, earlier: Earlier | None) -> Lowered:
        whole = self.system.domain
        low, high = sorted((near, far))
        domain = replace(
            whole,
            coordinates=tuple(replace(c, low=low, high=high) if c.name == self.axis else c for c in whole.coordinates),
        )
        equations = tuple(self._equations(domain, earlier is None))
        problem = lower_system(replace(self.system, domain=domain, equations=equations))
        if earlier is None:
            return problem
        place = Place(at=(Plane(self.axis, near),))
        [patch], handed = patches(domain, place), []
        for field in problem.fields:
            for order in range(self.orders[field.name]):
                leaf = field.read(**{self.axis: order})
                residual = leaf - given(partial(earlier, field.name), leaf.data[1], leaf.args)
                handed.append(
                    Statement(
                        residual, patch, "initial" if domain.time else "boundary", Equation(sp.S.Zero, place), domain
                    )
                )
        return replace(problem, statements=(*problem.statements, *handed))

    def _equations(self, domain: Domain, is_first: bool) -> Iterator[Equation]:
        span = domain[self.axis]
        for equation in self.system.equations:
            place = equation.place
            if not is_first:
                parts = tuple(part for part in place.parts if not (isinstance(part, Plane) and part.name == self.axis))
                if any(plane.name == self.axis for plane in place.at) or (place.parts and not parts):
                    continue
                place = replace(place, parts=parts)
            try:
                patches(domain, place)
            except ProblemError:  # its `where` lies in another window
                continue
            elsewhere = {
                d: 0
                for d in equation.residual.atoms(sp.DiracDelta)
                if not all(span.low < x < span.high for x in _zeros([d.args[0]], self.axis))
            }
            yield replace(equation, residual=equation.residual.xreplace(elsewhere), place=place)


def _zeros(levels: list[sp.Expr], axis: str) -> list[float]:
    return [found[1] for level in levels if (found := crossing(lower(level))) and found[0] == axis]


def _breaks(level: sp.Expr, axis: Coordinate) -> list[float]:
    node = lower(level)
    if node.variables != {axis.name}:
        return []
    return [found[1]] if (found := crossing(node)) else zeros_along(node, axis, {}).tolist()


def marching(system: System, problem: Lowered) -> Marching | None:
    """If all conditions along some coordinate lie at one end of it, and nothing reaches across it."""
    domain = problem.domain
    axis = domain.time or (domain[domain.space[0]] if len(domain.space) == 1 else None)
    if axis is None or axis.periodic or math.isinf(axis.high - axis.low) or problem.unknowns or problem.observations:
        return None
    ends = {
        s.patch.fixed[axis.name] for s in problem.conditions if axis.name in s.patch.fixed and s.role != "interface"
    }
    slots = {
        problem.slot(leaf, axis.name)
        for leaf in reads(*(statement.residual for statement in problem.statements if statement.role != "interface"))
    }
    if len(ends) != 1 or not ends <= {axis.low, axis.high} or slots != {variable(axis.name)}:
        return None
    orders = {field.name: problem.highest_order(field.name, axis.name) for field in problem.fields}
    starting = [s for s in problem.conditions if axis.name in s.patch.fixed and s.role != "interface"]
    if not any(orders.values()) or len(starting) < sum(orders.values()):
        return None
    system = replace(system, domain=domain)
    deltas = [delta.args[0] for equation in system.equations for delta in equation.residual.atoms(sp.DiracDelta)]
    # A jump condition is a row inside a window, and would be lost between two.
    impulses = {
        *_zeros(deltas, axis.name),
        *(k.patch.fixed[axis.name] for k in problem.kinks if k.has_conditions and axis.name in k.patch.fixed),
    }
    breaks = {
        x
        for equation in system.equations
        for x in (x for level in levels_in(equation, system) for x in _breaks(level, axis))
    } - impulses
    [start] = ends
    return Marching(
        system,
        axis.name,
        start,
        axis.high if start == axis.low else axis.low,
        orders,
        tuple(sorted(breaks)),
        tuple(sorted(impulses)),
    )
