"""The Evolution: an initial-value problem as a Form at each instant, and equations that are one number each."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.analysis.spectrum import window
from pinnc.compiler.form.form import Form
from pinnc.compiler.form.integrands import Integrand, Slot
from pinnc.compiler.statements import Lowered
from pinnc.errors import Source
from pinnc.geometry.domain import Coordinate
from pinnc.graph.calculus import is_affine, partials
from pinnc.graph.lowering import whole_of
from pinnc.graph.nodes import Node, reads

LUMPED = 2  # the side of a `Slot` that is one number at each time
INTEGRAL = "integral:"  # how the names of the lumped fields that are integrals begin
FREE = "start:free"  # a variable of order one, in the initial values that no condition fixes
GAP = "start:gap"  # a small variable, by which an interval that starts empty is open

Target = tuple[int, int]  # the number of a field in `Evolution.names`, and the order of a rate of it


class Trigger(NamedTuple):
    """An event. One with no assignments ends the time."""

    test: Node
    assignments: dict[Target, Node]
    source: Source | None


@dataclass(frozen=True, eq=False)
class Evolution:
    """Its expressions read the clock, the constants, the locks and the earlier values as variables, and fields as
    `Slot`s whose last order is that of the rate.

    The fields in space come first in `names`. The lumped ones follow: the fields of time alone, and then the integrals
    and the multipliers of constraints.
    """

    problem: Lowered  # in space and time
    scales: Scales
    form: Form | None  # None without space
    start: float  # by the clock, which is the time times `direction`
    direction: int
    names: tuple[str, ...]
    orders: tuple[int, ...]  # of the highest rate of each
    equations: Integrand  # the lumped ones; the Form's functionals add to those that follow the fields' own
    initial: dict[Target, Node]  # also of the fields with no rate, for which it is only a guess
    pasts: dict[str, tuple[Target, Node]]  # with the moment at which each is read
    levels: tuple[Node, ...]  # of the locks
    triggers: tuple[Trigger, ...]

    @property
    def time(self) -> Coordinate:
        assert self.problem.domain.time is not None
        return self.problem.domain.time

    @property
    def end(self) -> float:
        return self.time.high if self.direction > 0 else -self.time.low

    @cached_property
    def span(self) -> float:
        """Of the time or, if that is endless, of the part that pictures show."""
        low, high = window(self.time)
        return high - low

    @cached_property
    def sizes(self) -> np.ndarray:
        """That are expected, by name."""
        return np.array([self.scales.sizes.get(name, 1.0) for name in self.names])

    @cached_property
    def declared(self) -> list[str]:
        """The names that are the user's own. Those that the compiler adds have a colon."""
        return [name for name in self.names if ":" not in name]

    @property
    def constants(self) -> list[str]:
        return [unknown.name for unknown in self.problem.unknowns]

    @property
    def dimension(self) -> int:
        return len(self.form.names) if self.form else 0

    @property
    def spatial(self) -> int:
        """The number of fields in space."""
        return len(self.form.fields) if self.form else 0

    @cached_property
    def roots(self) -> list[Node]:
        return [*self.equations.values(), *(self.form.expressions if self.form else ())]

    @cached_property
    def has_fixed_jacobian(self) -> bool:
        """Between changes of the locks."""
        moving = {self.time.name, *self.pasts}
        slopes = (slope for root in self.roots for slope in partials(root).values())
        return all(map(is_affine, self.roots)) and all(moving.isdisjoint(slope.variables) for slope in slopes)

    @cached_property
    def is_smooth(self) -> np.ndarray:
        """By name. A multiplier, such as a pressure, answers each small jolt with a spike, however short the slab."""
        rows = [[*map(Slot.of, reads(node))] for node in self.equations.values()]
        settled = {slot.field for row in rows if not any(each.orders[-1] for each in row) for slot in row}
        lumped = [k in settled or order > 0 for k, order in enumerate(self.orders) if k >= self.spatial]
        smooth = [*map(bool, self.form.half_orders if self.form else ()), *lumped]
        return np.logical_and(smooth, [name in self.problem.quantities for name in self.names]) & ~self._is_flux

    @cached_property
    def _is_flux(self) -> np.ndarray:
        """By name: a field that only shows a derivative of others. It would ask for far finer cells than they need."""
        rows = [*self.equations.items(), *(self.form.cell.items() if self.form else ())]
        pairs = [(test.field, Slot.of(leaf)) for test, node in rows for leaf in reads(node)]
        derived = {row for row, slot in pairs if slot.side != LUMPED and any(slot.orders[:-1])}
        needed = {slot.field for row, slot in pairs if slot.field != row or any(slot.orders)}
        return np.isin(np.arange(len(self.names)), [*derived - needed]) & (np.arange(len(self.names)) < self.spatial)

    @cached_property
    def has_constraints(self) -> bool:
        return any(
            name in self.problem.quantities for name in np.compress(~self.is_smooth & ~self._is_flux, self.names)
        )

    @cached_property
    def is_diffusive(self) -> bool:
        """Whether the fields in space smooth themselves out, and carry no waves."""
        own = range(self.spatial)
        has_stiffness = self.form is not None and any((i, i) in self.form.stiffness[0] for i in own)
        return has_stiffness and all(self.orders[i] < 2 and whole_of(self.names[i]) == self.names[i] for i in own)

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset().union(*(node.variables for node in (*self.roots, *self.initial.values())))

    @cached_property
    def has_varying_stiffness(self) -> bool:
        """Whether a conductivity depends on the fields in space."""
        symbols = self.form.stiffness[0].values() if self.form else ()
        return any(Slot.of(leaf).side != LUMPED for leaf in reads(*symbols))
