"""A problem in time as it stands at one instant: a problem in space, in which the rates of the fields are given.

The time, the fields of time alone and the values that they had earlier are all constants there.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.analysis.spectrum import window
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.statements import Lowered, Quantity, Statement
from pinnc.geometry.domain import Domain, Place
from pinnc.geometry.patches import patches
from pinnc.graph.calculus import rewrite
from pinnc.graph.nodes import Node, Read, constant, read, variable

EASED = "start:eased"  # a constant that soon falls from 1 to 0


class Rate(NamedTuple):
    """A derivative of a field by the clock."""

    field: str
    order: int

    @property
    def name(self) -> str:
        return self.field + "'" * self.order


class Past(NamedTuple):
    rate: Rate
    moment: Node  # by the clock


class Clock:
    """Rewrites expressions for an instant. The clock is the time or, if that runs backwards, its negative."""

    def __init__(self, problem: Lowered, direction: int) -> None:
        assert problem.domain.time is not None
        self.problem, self.direction, self.name = problem, direction, problem.domain.time.name
        self.rates: dict[str, Rate] = {}  # all that were read, the fields themselves included
        self.pasts: dict[Past, str] = {}
        self._time = direction * read(self.name)

    def __call__(self, root: Node) -> Node:
        return rewrite([root], self._changed)[0]

    def _changed(self, node: Node) -> Node:
        if node is variable(self.name):
            return self._time
        quantity = self.problem.quantities.get(node.name) if isinstance(node, Read) else None
        if quantity is None or self.name not in quantity.arguments:
            return node
        assert isinstance(node, Read)
        if len(node.args) < len(quantity.arguments):  # it has been here before
            return node
        orders, point, slot = list(node.orders), list(node.args), quantity.arguments.index(self.name)
        rate, moment = Rate(node.name, orders.pop(slot)), point.pop(slot)
        self.rates[rate.name], sign = rate, self.direction**rate.order
        if rate.order and sum(orders) > 1:
            raise NoWeakForm("a rate stands under two derivatives in space, within a nonlinear function")
        if moment is self._time:
            return sign * read(rate.name, orders, point)
        if moment.variables or any(orders) or point != [*map(variable, self.problem.domain.space)][: len(point)]:
            raise NoWeakForm("an integral runs over time, or a field is read at another time and place")
        return sign * read(self.pasts.setdefault(Past(rate, self.direction * moment), f"past:{len(self.pasts)}"))


@dataclass(frozen=True, eq=False)
class Instant(Lowered):
    clock: Clock = field(kw_only=True)
    numbers: tuple[Node, ...] = field(kw_only=True)  # expressions that are one number each, for the Form's relations

    @property
    def rates(self) -> dict[str, Rate]:
        """Of the fields in space."""
        return {name: rate for name, rate in self.clock.rates.items() if rate.order and self.quantities[name].is_field}

    @property
    def fields(self) -> list[Quantity]:
        rates = self.rates
        return [quantity for quantity in super().fields if quantity.name not in rates]


def rates_in(problem: Lowered) -> dict[str, Rate]:
    return problem.rates if isinstance(problem, Instant) else {}


def space_of(domain: Domain) -> Domain:
    tested = () if domain.test is None else domain.test.free_symbols
    if any(each.name not in domain.space for each in tested):
        raise NoWeakForm("the domain changes in time")
    return replace(domain, coordinates=tuple(map(domain.__getitem__, domain.space)))


def _in_space(place: Place, space: Domain) -> Place:
    tested = () if place.where is None else place.where.free_symbols
    planes = (getattr(part, "name", space.names[0]) for part in (*place.parts, *place.excluded, *place.at))
    if not {*planes, *(each.name for each in tested)} <= set(space.names):
        raise NoWeakForm("a line holds only for a part of the time")
    return place


def instant_of(
    clock: Clock, statements: list[Statement], numbers: list[Node], scales: Scales
) -> tuple[Instant, Scales]:
    """`statements` are the equations in space and their conditions on the boundary. `numbers` have seen the clock."""
    problem, space = clock.problem, space_of(clock.problem.domain)
    lines = {(clock(s.residual), s.equation): s.role for s in statements}
    local = tuple(
        Statement(residual, patch, role, equation, space)
        for (residual, equation), role in lines.items()
        for patch in patches(space, _in_space(equation.place, space))
    )
    low, high = window(problem.domain[clock.name])
    quantities = {name: q for name, q in problem.quantities.items() if not q.is_field}
    quantities[clock.name] = Quantity(clock.name, (), False, constant(clock.direction * (low + high) / 2))
    sizes, offsets = scales.sizes | {clock.name: high - low}, scales.offsets | {clock.name: (low + high) / 2}
    offsets[clock.name] *= clock.direction
    quantities[EASED], sizes[EASED] = Quantity(EASED, (), False, constant(0.5)), 1.0
    own = {field.name: Rate(field.name, 0) for field in problem.fields}
    for name, rate in (own | clock.rates | {name: past.rate for past, name in clock.pasts.items()}).items():
        arguments = space.names * (problem.quantities[rate.field].arguments != (clock.name,) and name == rate.name)
        sizes[name] = scales.sizes[rate.field] * scales.wavenumbers[clock.name] ** rate.order
        offsets[name] = scales.offsets.get(rate.field, 0.0) * (not rate.order)
        guess = None if arguments else constant(offsets[name] + sizes[name] / 2)
        quantities[name] = Quantity(name, arguments, bool(arguments), guess)
    instant = Instant(space, quantities, local, clock=clock, numbers=tuple(numbers))
    return instant, replace(scales, sizes=sizes, offsets=offsets)
