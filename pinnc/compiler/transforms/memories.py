"""What a line remembers of the past becomes a further field, so that a time slab needs only values at single times.

An integral over time does, if its kernel is made of exponentials, sines and powers. So does the reading of a sensor
that acts after a delay.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

import sympy as sp

from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.transforms.histories import with_histories
from pinnc.compiler.transforms.rewriting import defining
from pinnc.geometry.domain import Place, Plane, Region
from pinnc.symbolic.algebra import add, is_constant, multiply, rational, rebuild
from pinnc.symbolic.calculus import derivative, derivatives, integral, substitute
from pinnc.symbolic.nodes import Normal, Quadrature, Read, symbol
from pinnc.symbolic.outline import outline
from pinnc.system import Equation, Field, System

_MOST_TERMS = 256  # of one integral, once it is multiplied out
_OTHER_KERNEL = "an integral over time has a kernel that is not made of exponentials, sines and powers"

Factors = tuple[sp.Expr, ...]


def _split(argument: sp.Expr, t: sp.Symbol, s: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """As a sum of a part without s and a part without t."""
    now, then = sp.expand(argument).as_independent(s, as_Add=True)
    if t in outline(then).free or outline(argument).reads:
        raise NoWeakForm(_OTHER_KERNEL)
    return now, then


def _parts(factor: sp.Expr, t: sp.Symbol, s: sp.Symbol) -> list[Factors]:
    """As a sum of products, or nothing if it can stay. Derivatives in space come out too."""
    facts = outline(factor)
    has_both = {t, s} <= facts.free
    if factor.is_Add and (has_both or facts.order):
        return [(term,) for term in factor.args]
    if factor.is_Mul:
        return [factor.args]
    if not has_both or isinstance(factor, sp.exp):
        return []
    if factor.is_Pow and factor.exp.is_Integer and factor.exp > 1:
        return [(factor.base, factor.base ** (factor.exp - 1))]
    if not isinstance(factor, sp.sin | sp.cos):
        raise NoWeakForm(_OTHER_KERNEL)
    now, then = _split(factor.args[0], t, s)
    return [(factor.func(now), sp.cos(then)), (factor.func(now + sp.pi / 2), sp.sin(then))]


def _products(factors: Factors, t: sp.Symbol, s: sp.Symbol) -> Iterator[Factors]:
    for k, factor in enumerate(factors):
        if parts := _parts(factor, t, s):
            for part in parts:
                yield from _products((*factors[:k], *part, *factors[k + 1 :]), t, s)
            return
    yield factors


class _Memories:
    def __init__(self, system: System, histories: set[str]) -> None:
        assert system.domain.time is not None
        self.system, self.time, self.t = system, system.domain.time, symbol(system.domain.time.name)
        self.space = [*map(symbol, system.domain.space)]
        self.fields, self.lines = {field.name: field for field in system.fields}, list[Equation]()
        self._histories, self.changed = histories, cache(self._changed)
        self._integral, self._sensor = cache(self._new_integral), cache(self._new_sensor)

    def _field(self, of: sp.Expr) -> tuple[Read, Region | None]:
        facts = outline(of)
        is_spread = not facts.free.isdisjoint(self.space)
        read = [self.fields[name] for name in sorted(facts.reads) if name in self.fields]
        region = next((field.region for field in read if field.region and is_spread), None)
        is_complex = type(sp.I) in facts.kinds or any(field.complex for field in read)
        name, arguments = f"memory:{len(self.fields)}", self.system.domain.names if is_spread else (self.time.name,)
        self.fields[name] = Field(name, arguments, is_complex, region=region)
        return Read(name, [0] * len(arguments), map(symbol, arguments)), region

    def _before_start(self, node: Quadrature) -> sp.Expr:
        """Its value at the start, from the histories."""
        integrand, s, *limits = node.args
        low, high = (substitute(limit, {self.t: rational(self.time.low)}) for limit in limits)
        own = {each: sp.S.Zero for each in integrand.atoms(Read) if each.name in self.fields}
        if low != high and {each.name for each in own} - self._histories:
            raise NoWeakForm("an integral over time does not begin at the start, and a field in it has no history")
        if own and low != high and not all(bool((limit <= self.time.low) == sp.true) for limit in (low, high)):
            raise NoWeakForm("an integral runs over later times")
        known = integrand.xreplace(own)
        return integral(substitute(known, {self.t: rational(self.time.low)}), s, low, high)

    def _new_integral(self, node: Quadrature) -> Read:
        """Leibniz's rule. The integrand depends on the present only through exponentials."""
        (integrand, s, low, high), t = node.args, self.t
        exponents = (each.args[0] for each in sp.Mul.make_args(integrand) if t in outline(each).free)
        growth = add(*(derivative(_split(each, t, s)[0], t) for each in exponents))
        at_low, at_high = (multiply(substitute(integrand, {s: end}), derivative(end, t)) for end in (low, high))
        field, region = self._field(node)
        rate = add(self.changed(at_high), -self.changed(at_low), multiply(growth, field))
        start = Equation(field - self._before_start(node), Place(at=(Plane(t.name, self.time.low),)))
        self.lines += [defining(derivative(field, t) - rate, region), start]
        return field

    def _term(self, factors: Factors, s: sp.Symbol, *limits: sp.Expr) -> sp.Expr:
        """A derivative in space is taken outside where it can be, as cells need to see it."""
        within, by = [factor for factor in factors if s in outline(factor).free], list[sp.Symbol]()
        outside = [self.changed(factor) for factor in factors if factor not in within]
        spread = [k for k, factor in enumerate(within) if not outline(factor).free.isdisjoint(self.space)]
        if len(spread) == 1 and isinstance(read := within[spread[0]], Read) and read.name in self.fields:
            arguments = map(symbol, self.fields[read.name].arguments)
            orders = [n * (x == at and x in self.space) for n, x, at in zip(read.orders, arguments, read.point)]
            by = [x for x, order in zip(read.point, orders) for _ in range(order)]
            within[spread[0]] = Read(read.name, [a - b for a, b in zip(read.orders, orders)], read.point)
        return multiply(*outside, derivatives(self._integral(Quadrature(multiply(*within), s, *limits)), by))

    def _new_sensor(self, reading: Read) -> str:
        field, _ = self._field(reading)
        self.lines.append(Equation(field - reading))
        return field.name

    def _is_over_time(self, node: Quadrature) -> bool:
        facts, limits = outline(node), node.args[2:]
        reads = (each for each in node.args[0].atoms(Read) if each.name in self.fields)
        moments = [dict(zip(self.fields[each.name].arguments, each.point)).get(self.t.name, self.t) for each in reads]
        is_bound = any(each.name.startswith("_") for each in facts.free) or Normal in facts.kinds
        is_moving = {each for limit in limits for each in outline(limit).free} == {self.t}
        return is_moving and not is_bound and set(moments) != {self.t}

    def _changed(self, node: sp.Basic) -> sp.Basic:
        if outline(node).reads.isdisjoint(self.fields) and Quadrature not in outline(node).kinds:
            return node
        if isinstance(node, Quadrature) and self._is_over_time(node):
            terms = [*islice(_products(node.args[:1], self.t, node.args[1]), _MOST_TERMS + 1)]
            if len(terms) <= _MOST_TERMS:
                return add(*(self._term(each, *node.args[1:]) for each in terms))
        if not isinstance(node, Read):
            args = tuple(map(self.changed, node.args))
            return node if args == node.args else rebuild(node, args)
        point = dict(zip(self.fields[node.name].arguments, node.point)) if node.name in self.fields else {}
        moment = point.pop(self.t.name, self.t)
        if point and all(map(is_constant, point.values())) and moment != self.t and self.t in outline(moment).free:
            now = [self.t if slot == moment else slot for slot in node.point]
            return Read(self._sensor(Read(node.name, node.orders, now)), [0], [moment])
        return node


def with_memories(system: System) -> System:
    """The histories are put in too."""
    found = _Memories(with_histories(system), {history.name for history in system.histories})
    system = found.system
    lines = [replace(line, residual=found.changed(line.residual)) for line in system.equations]
    events = tuple(replace(event, test=found.changed(event.test)) for event in system.events)
    if not found.lines:
        return system
    return replace(system, fields=tuple(found.fields.values()), equations=(*found.lines, *lines), events=events)
