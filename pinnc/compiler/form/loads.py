"""What the deltas of an equation put on faces and on points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pinnc.compiler.deltas import Deltas
from pinnc.compiler.form.fluxes import Balance, NoWeakForm, order_of
from pinnc.compiler.form.instant import space_of
from pinnc.compiler.form.integrands import Side
from pinnc.geometry.domain import Domain
from pinnc.graph.calculus import derivative
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import ZERO, Node, both, positive, reads, select, total

_ON_SURFACE = 1e-7  # of the size of the domain: a face this near to the zeros of a level lies on them
_CLEAR = 1e-6  # of the size of the domain: a point source must be this far inside


class PointLoad(NamedTuple):
    point: tuple[float, ...]
    field: int
    strength: Node
    orders: tuple[int, ...] = ()  # of the derivative of the test function on which it works, if any


def strengths(balance: Balance, deltas: Deltas) -> dict[Node, Node]:
    """Of each delta that stands alone, by its level."""
    found = {lower(level): deltas.strength(balance.sources, [name]) for level, name in deltas.names.items()}
    return {level: strength for level, strength in found.items() if strength is not ZERO}


def on_faces(balance: Balance, deltas: Deltas, side: Side) -> Node:
    """The load for each unit of area. The level of a delta is a test, so cells end at its zeros."""
    domain, terms = space_of(deltas.system.domain), []
    size = max(c.axis.size for c in domain.coordinates)
    for level, strength in strengths(balance, deltas).items():
        if not level.variables <= set(domain.names):
            raise NoWeakForm("a delta moves, or acts at an instant")
        if any(order_of(leaf) >= balance.half_order for leaf in reads(strength)):
            raise NoWeakForm("a delta is multiplied by a derivative that jumps there")
        slope = total(derivative(level, name) ** 2 for name in domain.names) ** 0.5
        first, second = (side(select(positive(level), 1, 0), s) for s in (0, 1))
        # The sign of a level may also change from one end of a period to the other.
        is_on = both(positive((first - second) ** 2), positive((_ON_SURFACE * size * slope) ** 2 - level**2))
        terms.append(select(is_on, (side(strength, 0) + side(strength, 1)) / (2 * slope), 0))
    return total(terms)


def _is_well_inside(point: Sequence[float], domain: Domain) -> bool:
    steps = _CLEAR * np.array([c.axis.size for c in domain.coordinates])
    around = point + steps * np.array([*product((-1, 1), repeat=len(point))])
    return bool(domain.contains(dict(zip(domain.names, around.T))).all())


def at_points(balances: Sequence[Balance], deltas: Deltas) -> Iterator[PointLoad]:
    domain = space_of(deltas.system.domain)
    for field, balance in enumerate(balances):
        for position, strength in deltas.points(balance.sources):
            point = tuple(position[name] for name in domain.names)
            if not _is_well_inside(point, domain):
                raise NoWeakForm("a point source does not lie inside the domain")
            if strength.trained and (2 * balance.half_order <= len(point) or any(map(order_of, reads(strength)))):
                raise NoWeakForm("a point source reads a field where that may be infinite")
            yield PointLoad(point, field, strength)
