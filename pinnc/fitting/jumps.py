"""Jumps that move with the unknowns, within an integral.

A rule of quadrature cannot see a jump move between its points, so it gets the slope of the integral wrong. The slabs
can. So an integral over time becomes a field that adds up the integrand, and any other with such a jump is refused.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import sympy as sp

from pinnc.errors import Unsupported
from pinnc.geometry.domain import Place, Plane
from pinnc.symbolic.algebra import rational
from pinnc.symbolic.calculus import substitute
from pinnc.symbolic.nodes import End, Maximum, Quadrature, Read, Total, switch_level, symbol
from pinnc.symbolic.outline import distinct_nodes, outline
from pinnc.system import Equation, Field, System

SUM = "sum."  # starts the name of a field that adds something up. No name of the language has a point
_STEPS = sp.Piecewise, sp.Heaviside, sp.sign
_KINKS = sp.Abs, sp.Max, sp.Min  # at which the slope of an integrand jumps


def _time_axes(system: System) -> dict[str, int]:
    """Which argument of each field is the time."""
    time = system.domain.time
    return {f.name: f.arguments.index(time.name) for f in system.fields if time and time.name in f.arguments}


def with_sums(system: System) -> System:
    """`end(t)` is the sum of 1, since an event that stops the time leaves the fields as they are."""
    if not (time := system.domain.time) or not system.fields:
        return system
    t, start, sums = symbol(time.name), rational(time.low), dict[sp.Expr, str]()
    functions = [u for u in system.unknowns if u.arguments == (time.name,)]
    axes = _time_axes(system) | {each.name: 0 for each in functions}
    expressions = (*(line.residual for line in system.equations), *(each.expression for each in system.data))
    has_steps = any(not outline(each).kinds.isdisjoint(_STEPS) for each in expressions)
    may_jump = has_steps or system.events or any(math.isfinite(u.low) or math.isfinite(u.high) for u in functions)
    constants = {symbol(each.name) for each in system.unknowns}

    def summed(rate: sp.Expr, until: sp.Expr) -> sp.Expr:
        return Read(sums.setdefault(rate, f"{SUM}{len(sums)}"), [0], [until])

    def is_rate(integrand: sp.Expr, variable: sp.Symbol) -> bool:
        """Whether it reads the fields at that time alone, and depends on no other coordinate."""
        moments = {n.point[axes[n.name]] for n in distinct_nodes(integrand) if isinstance(n, Read) and n.name in axes}
        is_plain = outline(integrand).kinds.isdisjoint([End, Maximum]) and moments <= {variable}
        return is_plain and outline(integrand).free <= {variable, *constants}

    @cache
    def visit(node: sp.Basic) -> sp.Basic:
        if isinstance(node, End):
            return start + summed(sp.S.One, rational(time.high))
        if isinstance(node, Quadrature) and (may_jump or not outline(node).kinds.isdisjoint(_KINKS)):
            integrand, variable, low, high = node.args
            factor, rate = integrand.as_independent(variable, as_Add=False)
            is_whole = low == start and (high == rational(time.high) or isinstance(high, End))
            if (is_whole or not outline(rate).reads.isdisjoint(axes)) and is_rate(rate, variable):
                rate = substitute(rate, {variable: t})
                return visit(factor) * (summed(rate, visit(high)) - (0 if low == start else summed(rate, visit(low))))
        if outline(node).kinds.isdisjoint([End, Quadrature]):
            return node
        return node.xreplace({each: visit(each) for each in (node.point if isinstance(node, Read) else node.args)})

    data = tuple(replace(each, expression=visit(each.expression)) for each in system.data)
    lines = [Equation(Read(name, [1], [t]) - rate) for rate, name in sums.items()]
    lines += [Equation(Read(name, [0], [t]), Place(at=(Plane(time.name, time.low),))) for name in sums.values()]
    fields = (Field(name, (time.name,)) for name in sums.values())
    return replace(system, fields=(*system.fields, *fields), equations=(*system.equations, *lines), data=data)


def _is_kink(step: sp.Basic, level: sp.Expr) -> bool:
    """Whether two branches are seen to agree where the test turns."""
    if not isinstance(step, sp.Piecewise) or len(step.args) > 2:
        return False
    terms = ((*term.as_coeff_Mul(), level - term) for term in sp.Add.make_args(level) if not term.is_number)
    roots = ({moving: -rest / factor} for factor, moving, rest in terms if not rest.has(moving))
    return any(sp.expand((step.args[0][0] - step.args[1][0]).xreplace(root)) == 0 for root in roots)


def _jumps(integrand: sp.Expr) -> Iterator[sp.Expr]:
    """The levels on whose zeros it jumps."""
    for step in (node for node in distinct_nodes(integrand) if isinstance(node, _STEPS)):
        tests = [test for _, test in step.args] if isinstance(step, sp.Piecewise) else []
        levels = map(switch_level, [each for test in tests for each in test.atoms(sp.Rel)] or [step])
        yield from (level for level in levels if level is not None and not _is_kink(step, level))


def require_still_jumps(system: System) -> None:
    """In the integrals that `with_sums` has left. A shape that moves takes its points along."""
    sought = {symbol(u.name) for u in system.unknowns if not (u.given or system.moving_shapes)}
    varying = {each.name for each in system.fields} | {each.name for each in system.unknowns}

    def moves(level: sp.Basic) -> bool:
        return bool(outline(level).free & sought or outline(level).reads & varying)

    kicked = {name for event in system.events if moves(event.test) for name, _ in event.assignments}
    axes = _time_axes(system)
    for data in system.data:
        for integral in (node for node in distinct_nodes(data.expression) if isinstance(node, Quadrature | Total)):
            integrand = integral.args[0]
            own = outline(integrand).free - outline(integral).free
            reads = (n for n in distinct_nodes(integrand) if isinstance(n, Read) and n.name in kicked & axes.keys())
            if any(own & outline(each.point[axes[each.name]]).free for each in reads):
                cause = "this integral cannot follow an event whose time moves with the unknowns"
                raise Unsupported(cause, "Write it as a field with an equation, as in A' = C - A.", data.source)
            if any(moves(level) and own & outline(level).free for level in _jumps(integrand)):
                remedy = "Make it a limit or a named shape, or write a kink with max and a step with tanh."
                raise Unsupported("in this integral a test cannot move with the unknowns", remedy, data.source)
