"""An objective and its constraints as quantities that a model predicts, as it does those that were measured."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.compiler.switches import crossing, is_known
from pinnc.errors import Source, Unsupported
from pinnc.geometry.domain import Plane
from pinnc.graph.lowering import lower
from pinnc.symbolic.algebra import rational
from pinnc.symbolic.calculus import substitute
from pinnc.symbolic.nodes import Normal, Opaque, Partial, Read, switch_level, symbol
from pinnc.symbolic.outline import distinct_nodes, outline
from pinnc.system import Equation, Measurements, System

_MOST_SWITCHES = 24  # at which the arcs of a control are cut


class Posed(NamedTuple):
    system: System  # its data are the objective, which is to be made least, and then the constraints
    is_equality: np.ndarray  # for each of those; any other constraint must not be positive


def _as_number(system: System, line: Equation) -> sp.Expr | None:
    """Its residual, if that is one number."""
    place = line.place
    if len(place.parts) > 1 or place.excluded or place.where is not None or line.residual.has(Normal):
        return None
    planes = [each for each in (*place.parts, *place.at) if isinstance(each, Plane)]
    value = substitute(line.residual, {symbol(plane.name): rational(plane.value) for plane in planes})
    is_number = len(planes) == len((*place.parts, *place.at)) and not value.free_symbols & {
        *map(symbol, system.domain.names)
    }
    return value if is_number else None


def _is_spare(system: System, line: Equation, keeps_levels: bool) -> bool:
    """Whether a line of one number is a demand on the unknowns, and no part of what settles the fields."""
    domain, planes = system.domain, [p for p in (*line.place.parts, *line.place.at) if isinstance(p, Plane)]
    if outline(line.residual).reads.isdisjoint(field.name for field in system.fields):
        return True
    if domain.time:
        return Plane(domain.time.name, domain.time.low) not in planes
    is_at_end = len(domain.names) == 1 and any(p.value in (domain[p.name].low, domain[p.name].high) for p in planes)
    return not (is_at_end or keeps_levels)


def demands(system: System, keeps_levels: bool) -> tuple[list[tuple[sp.Expr, Source | None]], tuple[Equation, ...]]:
    """The residuals of the spare lines, and the other lines."""
    numbers = [_as_number(system, line) if _is_spare(system, line, keeps_levels) else None for line in system.equations]
    lines = [*zip(numbers, system.equations)]
    return [(n, line.source) for n, line in lines if n is not None], tuple(line for n, line in lines if n is None)


def as_data(system: System) -> System:
    """With the conditions that settle the unknowns as measurements."""
    spare, equations = demands(system, keeps_levels=False)
    if len(spare) != len(system.unknowns) or any(unknown.arguments for unknown in system.unknowns):
        raise NoWeakForm("the conditions that are one number each do not match the unknowns")
    data = []
    for residual, source in spare:
        known, rest = residual.as_independent(sp.Symbol, Opaque, as_Add=True)
        data.append(Measurements("", "a condition", rest, {}, np.array([-float(known)]), None, source, is_pooled=True))
    return replace(system, equations=equations, data=tuple(data))


def _under_derivatives(expressions: Iterable[sp.Expr]) -> set[str]:
    nodes = (node for each in expressions for node in distinct_nodes(each))
    derived = (node for node in nodes if isinstance(node, Partial) or (isinstance(node, Read) and any(node.orders)))
    return {name for node in derived for name in outline(node).reads}


def in_steady_fluxes(system: System) -> set[str]:
    """What stands under a derivative in a steady equation. A kink in it would be a jump that no cell follows."""
    is_steady = system.fields and not system.domain.time
    return _under_derivatives(line.residual for line in system.equations if is_steady)


def controls(system: System) -> set[str]:
    """The bounded functions of time alone that an optimum may let jump."""
    if not (time := system.domain.time) or not time.axis.finite or not system.fields or not (goal := system.objective):
        return set()
    smooth = _under_derivatives([goal.value, *(line.residual for line in (*system.equations, *goal.constraints))])
    bounded = (u for u in system.unknowns if (u.low, u.high) != (-math.inf, math.inf))
    return {u.name for u in bounded if u.arguments == (time.name,) and not u.is_law} - smooth


def switching_times(system: System) -> tuple[float, ...]:
    """At which a known function jumps, as a tariff does, if there are few. A control may jump with it."""
    time, found = system.domain.time, set[float]()
    assert time
    for node in (node for line in system.equations for node in distinct_nodes(line.residual)):
        level = None if isinstance(node, sp.Abs) else switch_level(node)
        if level is not None and is_known(level, system.domain) and (line := crossing(lower(level))):
            found |= {line[1]} if line[0] == time.name and time.low < line[1] < time.high else set()
    return tuple(sorted(found)) if len(found) <= _MOST_SWITCHES else ()


def posed(system: System, keeps_levels: bool) -> Posed:
    """With `keeps_levels`, a line such as `mean(p) = 0` is left to give a steady field its level."""
    goal = system.objective
    assert goal
    if system.data:
        remedy = "Fit first, and put the values that are found into the problem to optimise."
        raise Unsupported("a problem cannot have both data and an objective", remedy, goal.source)
    spare, equations = demands(system, keeps_levels)
    rows = [(-goal.value if goal.is_maximum else goal.value, goal.source)]
    rows += [(line.residual, line.source) for line in goal.constraints]
    rows += spare
    data = tuple(Measurements("", "the objective", value, {}, np.zeros(1), source=source) for value, source in rows)
    is_equality = np.arange(len(rows)) > len(goal.constraints)
    return Posed(replace(system, equations=equations, data=data, objective=None), is_equality)
