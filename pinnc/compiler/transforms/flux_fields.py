"""A field that is defined as a flux, as in `q = -k*T_x`, is put into the other lines.

A system of first order so becomes one of second order, which cells can take. The field stays, with its own line, so it
has its values and its error like any other.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import sympy as sp

from pinnc.compiler.lowering import lower_lines
from pinnc.compiler.statements import Lowered
from pinnc.geometry.domain import Place
from pinnc.graph.lowering import whole_of
from pinnc.graph.nodes import reads
from pinnc.symbolic.algebra import multiply, power, rebuild
from pinnc.symbolic.calculus import flux_derivative, substitute
from pinnc.symbolic.nodes import Read, symbol
from pinnc.symbolic.outline import outline
from pinnc.system import Equation, Field, System


def _under_divergence(problem: Lowered) -> set[str]:
    """What is differentiated once in space, and never more or in time."""
    once, otherwise = set[str](), set[str]()
    for leaf in reads(*(statement.residual for statement in problem.equations)):
        if order := sum(leaf.orders):
            is_once = order == 1 and any(problem.order(leaf, x) for x in problem.domain.space)
            (once if is_once else otherwise).add(whole_of(leaf.name))
    return once - otherwise


def _solved_for(line: Equation, field: Field, names: set[str]) -> sp.Expr | None:
    """If the line is the field times a known function, plus terms of first order in other fields."""
    bare = Read(field.name, [0] * len(field.arguments), map(symbol, field.arguments))
    terms = sp.Add.make_args(line.residual)
    own, rest = ([term for term in terms if (field.name in outline(term).reads) == kind] for kind in (True, False))
    if line.place != Place() or len(own) != 1 or bare not in (factors := list(sp.Mul.make_args(own[0]))):
        return None
    factors.remove(bare)
    coefficient, value = multiply(*factors), sp.Add(*rest)
    is_flux = outline(value).order == 1 and outline(value).reads & names and not outline(coefficient).reads & names
    return multiply(-value, power(coefficient, sp.S.NegativeOne)) if is_flux else None


def _put_in(system: System, field: Field, value: sp.Expr, kept: set[Equation]) -> System:
    arguments = [*map(symbol, field.arguments)]

    @cache
    def changed(node: sp.Basic) -> sp.Basic:
        if field.name not in outline(node).reads:
            return node
        if not isinstance(node, Read) or node.name != field.name:
            return node if isinstance(node, Read) else rebuild(node, [*map(changed, node.args)])
        found = value
        for x in (x for x, order in zip(arguments, node.orders) for _ in range(order)):
            found = flux_derivative(found, x)
        return substitute(found, dict(zip(arguments, node.point)))

    lines = (line if line in kept else replace(line, residual=changed(line.residual)) for line in system.equations)
    return replace(system, equations=tuple(lines))


def with_fluxes_put_in(system: System) -> System:
    problem, names = lower_lines(system), {field.name for field in system.fields}
    time, candidates = system.domain.time, _under_divergence(problem)
    has_rates = {
        s.equation for s in problem.equations if time and any(problem.order(x, time.name) for x in reads(s.residual))
    }
    found = {}
    for field in (field for field in system.fields if not field.region and field.name in candidates):
        for k, line in enumerate(system.equations):
            if line not in has_rates and k not in found and (value := _solved_for(line, field, names)) is not None:
                found[k] = field, value
                break
    defined = {field.name for field, _ in found.values()}
    initial = {statement.equation for statement in problem.statements if statement.role == "initial"}
    for k, (field, value) in found.items():
        if defined.isdisjoint(outline(value).reads):  # else they define each other, as in `u' = v; v' = -u`
            system = _put_in(system, field, value, {system.equations[k], *initial})
    return system
