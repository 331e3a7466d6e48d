"""A rate that stands under derivatives in space, as in `u_xxt`, becomes a field of its own.

It then has what cells need of it: a flux, and a penalty on its jumps. `rate_conditions` gives it conditions.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import sympy as sp

from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.lowering import lower_lines
from pinnc.compiler.statements import Lowered
from pinnc.compiler.transforms.rewriting import defining
from pinnc.graph.lowering import whole_of
from pinnc.graph.nodes import reads
from pinnc.symbolic.algebra import add, multiply, rebuild
from pinnc.symbolic.calculus import derivative
from pinnc.symbolic.nodes import Partial, Read, symbol
from pinnc.symbolic.outline import outline
from pinnc.system import System

_RATE = "rate:"  # how the names of these fields begin


def rate_name(name: str) -> str:
    """Also for a part of a complex field."""
    return name.replace("(", f"({_RATE}") if whole_of(name) != name else _RATE + name


def is_rate(name: str) -> bool:
    return _RATE in name


def _under_fluxes(problem: Lowered, time: str) -> set[str]:
    """Under one derivative in space, the highest rate can stay if an elliptic equation holds its field together."""
    names = set()
    for leaf in reads(*(statement.residual for statement in problem.equations)):
        order = problem.order(leaf, time)
        if not 0 < order < sum(leaf.orders) or not problem.quantities[leaf.name].is_field:
            continue
        if sum(leaf.orders) > order + 1 or order < problem.highest_order(leaf.name, time):
            names.add(whole_of(leaf.name))
        elif all(problem.highest_order(leaf.name, x) < 2 for x in problem.domain.space):
            raise NoWeakForm("a rate is fixed only by equations of first order in space")
    return names


def _rate(expression: sp.Expr, t: sp.Symbol) -> sp.Expr:
    """Taken past products and derivatives in space, so that it reaches the fields."""
    if expression.is_Add:
        return add(*(_rate(term, t) for term in expression.args))
    if expression.is_Mul:
        factors = expression.args
        return add(*(multiply(*factors[:k], _rate(each, t), *factors[k + 1 :]) for k, each in enumerate(factors)))
    if isinstance(expression, Partial) and expression.args[1] != t:
        return Partial(inner, expression.args[1]) if (inner := _rate(expression.args[0], t)) != 0 else inner
    return derivative(expression, t)


def _with_rates(system: System, names: set[str], t: sp.Symbol) -> System:
    fields = {field.name: field for field in system.fields if field.name in names}

    @cache
    def changed(node: sp.Basic) -> sp.Basic:
        if isinstance(node, Read) and node.name in fields:
            orders, slot = list(node.orders), fields[node.name].arguments.index(t.name)
            orders[slot] -= 1
            return node if orders[slot] < 0 else Read(rate_name(node.name), orders, node.point)
        node = rebuild(node, [*map(changed, node.args)]) if outline(node).reads & names else node
        is_by_time = isinstance(node, Partial) and node.args[1] == t
        return changed(taken) if is_by_time and (taken := _rate(*node.args)) != node else node

    lines = [replace(line, residual=changed(line.residual)) for line in system.equations]
    for field in fields.values():
        point, orders = [*map(symbol, field.arguments)], [0] * len(field.arguments)
        definition = derivative(Read(field.name, orders, point), t) - Read(rate_name(field.name), orders, point)
        lines.append(defining(definition, field.region))
    rates = (replace(f, name=rate_name(f.name), vector=f.vector and rate_name(f.vector)) for f in fields.values())
    return replace(system, fields=(*system.fields, *rates), equations=tuple(lines))


def with_rate_fields(system: System) -> System:
    """Again for `u_xxtt`. A rate within a nonlinear function stays as it is."""
    time, done = system.domain.time, set[str]()
    while time and (names := _under_fluxes(lower_lines(system), time.name) - done):
        system, done = _with_rates(system, names, symbol(time.name)), done | names
    return system
