"""What is integrated against the test functions on faces: the symmetric interior penalty method.

A cell integrates the residual of each equation as it is written. A function that jumps has derivatives on the faces
too, and the terms here are those, with each flux and value replaced by a mean over both sides. A penalty on the jumps
makes the whole stable (Arnold, Brezzi, Cockburn and Marini, 2002). Every term vanishes for the true solution.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations_with_replacement, permutations, product
from typing import NamedTuple

from pinnc.compiler.form.fluxes import Balance, Path, normal_power, normal_slope
from pinnc.graph.calculus import partials, replace_reads
from pinnc.graph.integrals import normal
from pinnc.graph.nodes import (
    FALSE,
    ZERO,
    Node,
    Read,
    Variable,
    both,
    constant,
    negation,
    positive,
    read,
    reads,
    select,
    total,
    variable,
)

_STIFFENING = 0.1  # of the trace constant: a little is enough to let a front pass
FROZEN = 4  # is added to the side of a `Slot` that the Jacobian leaves out

Orders = tuple[int, ...]
Side = Callable[[Node, int], Node]  # an expression as it is on one side of a face


class Slot(NamedTuple):
    """A derivative of a field, or of its test function, on side 0 or 1 of a face. A cell has only side 0."""

    side: int
    field: int
    orders: Orders

    @property
    def leaf(self) -> Read:
        return read(f"{self.side}:{self.field}", self.orders)

    @classmethod
    def of(cls, leaf: Read) -> Slot:
        assert isinstance(leaf, Read)
        side, field = leaf.name.split(":")
        return cls(int(side), int(field), leaf.orders)


class Trace(NamedTuple):
    """A normal derivative of a field that a condition may fix. Else the flux that works on it is given."""

    field: int
    order: int


Integrand = dict[Slot, Node]  # what multiplies each derivative of each test function


def supplied(kind: str, *index: int) -> Variable:
    """A number that depends on the cells, and that the solver supplies at each point."""
    return variable(f"{kind}{list(index)}")


def traces_of(balances: Sequence[Balance]) -> list[Trace]:
    return [Trace(i, order) for i, balance in enumerate(balances) for order in range(balance.half_order)]


def _abs(node: Node) -> Node:
    return select(positive(node), node, -node)


class Faces:
    def __init__(
        self,
        balances: Sequence[Balance],
        names: tuple[str, ...],
        side: Side,
        exists: Callable[[str, int], Node],
        is_steady: bool,
    ) -> None:
        self.balances, self.names, self.side, self._is_steady = balances, names, side, is_steady
        self._exists = [[exists(balance.field, s) for s in (0, 1)] for balance in balances]
        self.index = {balance.field: i for i, balance in enumerate(balances)}
        self.primal = [i for i, balance in enumerate(balances) if balance.half_order]
        self.value = (0,) * len(names)
        # By equation, the fields that it reads, and its own. Pairs of all fields would cost their square.
        named = ({balance.field, *(leaf.name for leaf in reads(balance.residual))} for balance in balances)
        self.coupled = [sorted(self.index[n] for n in each & self.index.keys()) for each in named]
        self.coupled = [[j for j in each if balances[j].half_order] for each in self.coupled]
        self.stiffness, self._transport = cache(self._stiffness), cache(self._speeds)

    def _orders(self, path: Path) -> Orders:
        return tuple(path.count(axis) for axis in range(len(self.names)))

    def _paths(self, length: int) -> Iterator[Path]:
        return product(range(len(self.names)), repeat=length)

    def _slope(self, node: Node, j: int, order: int) -> Node:
        return normal_slope(node, self.balances[j].field, order, self.names)

    def _stiffness(self, i: int, j: int) -> Node:
        """The principal symbol along the normal: for diffusion, the conductivity across the face."""
        half = self.balances[i].half_order
        if self.balances[j].half_order != half or not half or not self.balances[i].is_elliptic:
            return ZERO
        return (-1) ** half * self._slope(self.balances[i].flux(half, self.names), j, half)

    def conjugate(self, test: Trace, trial: Trace) -> Node:
        """How the flux that works on one trace moves with the highest derivative in the flux that works on another."""
        if trial.field not in self.coupled[test.field]:
            return ZERO
        flux = (-1) ** test.order * self.balances[test.field].flux(test.order + 1, self.names)
        return self.by_flux(flux, trial)

    def by_flux(self, node: Node, trace: Trace) -> Node:
        return self._slope(node, trace.field, 2 * self.balances[trace.field].half_order - 1 - trace.order)

    def by_trace(self, node: Node, trace: Trace) -> Node:
        return self._slope(node, *trace)

    def _speeds(self, i: int) -> dict[int, tuple[Node, Node]]:
        """By field, the normal speed at which it is carried: outside the flux, and within it."""
        balance = self.balances[i]
        remainder, flux = balance.remainder(self.names), balance.flux(1, self.names)
        return {j: (self._slope(remainder, j, 1), self._slope(flux, j, 0)) for j in self.coupled[i]}

    def _dissipation(self, i: int) -> Node:
        """The speed by which a jump is damped: its own, and that of the waves that it makes with other fields."""
        own, capacity = total(self._transport(i)[i]), self.balances[i].capacity
        others = (j for j in self.coupled[i] if j != i and self.balances[j].capacity is not ZERO)
        squares = total(
            total(self._transport(i)[j]) * total(self._transport(j).get(i, ())) * capacity / self.balances[j].capacity
            for j in (() if self.balances[i].is_elliptic else others)
        )
        return 0.5 * total(_abs(self.side(own, s)) + _abs(self.side(squares, s)) ** 0.5 for s in (0, 1))

    def _dispersion(self, i: int) -> Node:
        """In an equation of third order, the speed at which the slope is carried."""
        balance = self.balances[i]
        is_third_order = balance.half_order == 2 and not balance.is_elliptic
        return -self._slope(balance.flux(2, self.names), i, 1) if is_third_order else ZERO

    def _stiffening(self, i: int, change: Node) -> Node:
        """A further penalty in time, by how much the stiffness would differ across a jump in the field itself.

        Without it nothing would flow into a cell whose conductivity vanishes with its field, as in dry soil.
        """
        own, value = self.side(self.stiffness(i, i), 0), Slot(0, i, self.value).leaf
        [other] = replace_reads([own], lambda leaf: leaf + change if leaf is value else leaf)
        return _STIFFENING * supplied("trace") * _abs(other - own) if self.balances[i].is_by_parts else ZERO

    def by_parts(self, i: int) -> dict[Orders, Node]:
        """What multiplies each derivative of the test function in a cell."""
        balance = self.balances[i]
        fluxes = {self._orders(path): -flux for path, flux in balance.fluxes.items()}
        return {self.value: balance.remainder(self.names), **fluxes}

    def _own_flux(self, i: int, side: int) -> Node:
        """What the integration by parts leaves on a face."""
        return self.side(self.balances[i].flux(1, self.names), side) if self.balances[i].is_by_parts else ZERO

    def _adjoint(self, i: int) -> Iterator[tuple[Orders, Node, int, Orders]]:
        """Derivatives of the test function, their coefficients, and the derivative of a field whose jump each meets."""
        half = self.balances[i].half_order
        for path, flux in ((path, flux) for path, flux in self.balances[i].fluxes.items() if len(path) == half):
            for leaf, slope in partials(flux).items():
                name, orders = leaf.key
                # A mixed derivative is shared among the orders of its axes, as in the fluxes.
                inners = sorted({*permutations(axis for axis, order in enumerate(orders) for _ in range(order))})
                for inner, k in product(inners, range(sum(orders))):
                    coefficient = (-1) ** (half + k) / len(inners) * slope * normal(self.names[inner[k]])
                    yield self._orders(path + inner[:k]), coefficient, self.index[name], self._orders(inner[k + 1 :])

    def excess(self, trace: Trace, miss: Node) -> Node | None:
        """By how much a flux that is not linear in the gradient is off, if the normal slope is off by `miss`.

        Its tangent would not do: where no fluid is sheared, that of a power law is infinite.
        """
        if not (self._is_steady and self.balances[trace.field].is_by_parts):
            return None
        own = self._own_flux(trace.field, 0)
        steps = {Slot(0, trace.field, self._orders((k,))).leaf: normal(x) * miss for k, x in enumerate(self.names)}
        [wanted] = replace_reads([own], lambda leaf: leaf - steps.get(leaf, ZERO))
        return own - select(positive(wanted**2 + 1), wanted, 0)  # at rest a power law is 0*inf

    def _frozen(self, coefficient: Node, side: int) -> Node:
        """As a penalty is. Its slope times a jump would spoil the steps from a guess that misses the conditions."""
        node = self.side(coefficient, side)
        if not self._is_steady:
            return node
        return replace_reads([node], lambda leaf: Slot.of(leaf)._replace(side=side + FROZEN).leaf)[0]

    def _partner(self, i: int) -> int:
        """The equation in which the multiplier of a constraint acts."""
        field = self.balances[i].field
        acted_on = (j for j in self.primal if any(leaf.name == field for leaf in reads(self.balances[j].residual)))
        return next(acted_on, self.primal[0])

    def jump(self, j: int, orders: Orders) -> Node:
        return select(both(*self._exists[j]), Slot(1, j, orders).leaf - Slot(0, j, orders).leaf, 0)

    def needs_condition(self, j: int, side: int) -> Node:
        """Whether a field ends on this side of a face, and diffuses or flows in there."""
        ends, balance = both(self._exists[j][side], negation(self._exists[j][1 - side])), self.balances[j]
        if not balance.half_order:
            return FALSE
        speed = self.side(total(self._transport(j)[j]), side)
        return ends if balance.is_elliptic else both(ends, positive((2 * side - 1) * speed))

    def _joins(self, slot: Slot) -> Node:
        """Whether an equation reaches across a face. A constraint does if the fields that it constrains do."""
        found = self._exists[slot.field][slot.side]
        for j in [slot.field] if self.balances[slot.field].half_order else self.coupled[slot.field]:
            found = both(found, both(*self._exists[j]))
        return found

    def interior(self, loads: Sequence[Node]) -> Integrand:
        """The normal points from side 0 into side 1. `share` weighs the flux of side 0 in the mean.

        `loads` has the deltas of each equation, which the jump of its flux must cancel.
        """
        terms: Integrand = defaultdict(lambda: ZERO)
        side, jump = self.side, self.jump

        for i, balance in enumerate(self.balances):
            # A constraint carries values, whose mean has the opposite weights. That keeps the system symmetric.
            owner = i if balance.half_order else self._partner(i)
            share = supplied("share", owner) if self.balances[owner].is_elliptic else constant(0.5)
            shares = (share, 1 - share)[:: 1 if balance.half_order else -1]
            for s, sign in ((0, 1), (1, -1)):
                terms[Slot(s, i, self.value)] += shares[1 - s] * loads[i]
                for path, flux in balance.fluxes.items():
                    change = (side(flux, 1) - side(flux, 0)) * normal(self.names[path[-1]])
                    terms[Slot(s, i, self._orders(path[:-1]))] += (-1) ** (len(path) - 1) * shares[1 - s] * change
                for orders, coefficient, j, lower in self._adjoint(i):
                    terms[Slot(s, i, orders)] += shares[s] * self._frozen(coefficient, s) * jump(j, lower)
                for order, j in product(range(balance.half_order), self.coupled[i]):
                    for path in combinations_with_replacement(range(len(self.names)), order):
                        if self.stiffness(i, j) is not ZERO:
                            orders = self._orders(path)
                            terms[Slot(s, i, orders)] -= sign * supplied("penalty", i, j, order) * jump(j, orders)
                for j, (outside, _) in self._transport(i).items() if balance.half_order else ():
                    terms[Slot(s, i, self.value)] += 0.5 * side(outside, s) * jump(j, self.value)
                stiffening = self._stiffening(i, jump(i, self.value)) * jump(i, self.value)
                terms[Slot(s, i, self.value)] += sign * (self._own_flux(i, s) - stiffening)
                if balance.half_order:  # upwinding
                    terms[Slot(s, i, self.value)] -= 0.5 * sign * self._dissipation(i) * jump(i, self.value)
                for orders in map(self._orders, self._paths(1)):
                    terms[Slot(s, i, orders)] -= 0.5 * sign * _abs(side(self._dispersion(i), 0)) * jump(i, orders)
        return {slot: select(self._joins(slot), node, 0) for slot, node in terms.items() if node is not ZERO}

    def boundary(
        self, misses: dict[Trace, Node], excesses: dict[Trace, Node], held: dict[Trace, dict[Trace, Node]]
    ) -> Integrand:
        """From how far each trace is off what the conditions ask, each flux that works on a trace, and the projector
        on the traces that are held.
        """
        terms: Integrand = defaultdict(lambda: ZERO)

        def along_normal(trace: Trace, node: Node) -> None:
            for orders in map(self._orders, self._paths(trace.order)):
                terms[Slot(0, trace.field, orders)] += node * normal_power(orders, self.names)

        def miss(j: int, orders: Orders) -> Node:
            return misses.get(Trace(j, sum(orders)), ZERO) * normal_power(orders, self.names)

        def penalty(trace: Trace) -> Node:
            i, order = trace
            penalised = (j for j in self.coupled[i] if self.stiffness(i, j) is not ZERO)
            return total(supplied("penalty", i, j, order) * misses[Trace(j, order)] for j in penalised)

        for trace, excess in excesses.items():
            along_normal(trace, -excess)
            # Where the flux on a trace is given, a penalty that the miss of another one put there would be a leak.
            along_normal(trace, total(share * penalty(other) for other, share in held[trace].items()))
        for i, balance in enumerate(self.balances):
            own = miss(i, self.value)
            terms[Slot(0, i, self.value)] += self._own_flux(i, 0) + self._stiffening(i, -own) * own
            for orders, coefficient, j, lower in self._adjoint(i):
                terms[Slot(0, i, orders)] -= self._frozen(coefficient, 0) * miss(j, lower)
            for j, (outside, inside) in self._transport(i).items():
                speed = self.side(outside + inside, 0)
                if not balance.half_order:
                    inflow = self.side(inside, 0)
                elif i == j:
                    inflow = 0.5 * (speed - _abs(speed))
                else:  # with no penalty, the flow through the side must be that of the given values
                    inflow = 0.5 * speed if balance.is_elliptic else speed
                terms[Slot(0, i, self.value)] -= inflow * miss(j, self.value)
            if (speed := self.side(self._dispersion(i), 0)) is not ZERO:
                along_normal(Trace(i, 1), -0.5 * (speed - _abs(speed)) * misses[Trace(i, 1)])
        return {s: select(self._exists[s.field][0], node, 0) for s, node in terms.items() if node is not ZERO}
