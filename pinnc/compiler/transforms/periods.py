"""Conditions that tie each field and its derivatives at one end to the other end make that coordinate periodic."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pinnc.compiler.lowering import lower_lines, lowering_for
from pinnc.compiler.probe import probe, sample_at
from pinnc.compiler.statements import Lowered, Statement
from pinnc.geometry.domain import Coordinate, Place
from pinnc.graph.calculus import known_part, partials, substitute
from pinnc.graph.nodes import ZERO, Constant, reads
from pinnc.symbolic.nodes import Partial
from pinnc.system import System


def _tie(problem: Lowered, statement: Statement, c: Coordinate) -> tuple[str, int] | None:
    """The field and the order of the derivative, if the line says that this is the same at both ends."""
    slopes, line = partials(statement.residual), statement.equation
    values = [slope.value for slope in slopes.values() if isinstance(slope, Constant)]
    if len(values) != 2 or values[0] != -values[1] or known_part(statement.residual) is not ZERO:
        return None
    name, order = (leaf := next(iter(slopes))).name, problem.order(leaf, c.name)
    ends = {substitute(problem.quantities[name].read(**{c.name: order}), {c.name: end}) for end in (c.low, c.high)}
    return (name, order) if ends == slopes.keys() and line.place == Place() and line.mode != "hard" else None


def _has_periodic_fluxes(system: System, problem: Lowered, c: Coordinate) -> bool:
    """Else a period, which ties the fluxes, would say something other than lines that tie the derivatives."""
    derivatives = {each for statement in problem.equations for each in statement.equation.residual.atoms(Partial)}
    lowering = lowering_for(system)
    fluxes = [part for each in derivatives if each.args[1].name == c.name for part in lowering.pair(each.args[0])]
    values = dict(zip(leaves := reads(*fluxes), np.linspace(0.3, 0.7, len(leaves))))
    ends = (sample_at(problem.domain, c.name, end) for end in (c.low, c.high))
    low, high = (probe(fluxes, at, problem.domain, values.__getitem__) for at in ends)
    return np.allclose(low, high, rtol=1e-9, atol=0)


def with_periods(system: System) -> System:
    if system.domain.regions or system.has_regions:
        return system
    for name in system.domain.space:
        problem, c = lower_lines(system), system.domain[name]
        if c.is_infinite or any(s.patch.fixed.get(name) in (c.low, c.high) for s in problem.statements):
            continue
        ties = {tie: statement.equation for statement in problem.conditions if (tie := _tie(problem, statement, c))}
        needed = {(field.name, k) for field in problem.fields for k in range(problem.highest_order(field.name, name))}
        if ties and needed <= ties.keys() and _has_periodic_fluxes(system, problem, c):
            coordinates = tuple(replace(c, periodic=True) if each is c else each for each in system.domain.coordinates)
            equations = tuple(line for line in system.equations if line not in ties.values())
            system = replace(system, domain=replace(system.domain, coordinates=coordinates), equations=equations)
    return system
