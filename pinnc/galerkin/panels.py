"""Panels of one kind and degree, with the numbers that the integrands leave to the solver."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from itertools import product

import numpy as np

from pinnc.compiler.form.form import Form
from pinnc.compiler.form.integrands import Integrand, Slot, supplied
from pinnc.galerkin.integrals import Fields, Integral, State
from pinnc.galerkin.precision import Factoriser
from pinnc.galerkin.space import Orders, Samples, Space
from pinnc.geometry.levels import Array
from pinnc.geometry.sampling import Patch
from pinnc.graph.calculus import derivative, partials
from pinnc.graph.integrals import normal
from pinnc.graph.nodes import ZERO, Node, variable
from pinnc.graph.program import Program
from pinnc.partition.quadrature import Panels

_WITHIN = 1e-14  # of the size of the domain: how far inside its cell the coefficients of a face are read
_ASIDE = 1e-10  # of the size of the domain: less than any cell, and more than a plane may have been moved
# Times the trace constant: twice what stability needs. More makes the cells stiff, and costs accuracy. Cut cells,
# materials and coefficients that follow the fields get that for each side of a simplex.
_PENALTY = 2.0


class Values:
    """Fields, with the scalars that go with them."""

    def __init__(self, space: Space, weights: Array, scalars: Array) -> None:
        self._coefficients, self.weights, self.scalars = cache(partial(space.coefficients, weights)), weights, scalars

    def __call__(self, orders: Orders) -> Array:
        return self._coefficients(orders)


class Terms(Integral):
    """An integrand with its derivatives by the scalars that it reads."""

    def __init__(self, integrand: Integrand, form: Form) -> None:
        super().__init__(integrand, len(form.fields))
        self.by_scalar: dict[int, Integral] = {}
        for k, name in enumerate(form.scalar_names):
            if slopes := {slot: by for slot, node in integrand.items() if (by := derivative(node, name)) is not ZERO}:
                self.by_scalar[k] = Integral(slopes, len(form.fields))


class Expression:
    """Its `slopes` are by its `leaves`, and then by each scalar."""

    def __init__(self, node: Node, scalars: Sequence[str]) -> None:
        by_leaf = partials(node)
        self.leaves, self.value = list(by_leaf), Program([node])
        self.slopes = Program([*by_leaf.values(), *(derivative(node, name) for name in scalars)])


class Compiled:
    """A Form's expressions as programs. They serve every partition."""

    def __init__(self, form: Form) -> None:
        self.form, integrands = form, (form.cell, form.interior, form.boundary, form.joints)
        self.cell, self.interior, self.boundary, self.joints = (Terms(each, form) for each in integrands)
        self.factorised = Factoriser()
        self.stiffness = [Program(list(symbol.values())) for symbol in form.stiffness]
        self.conjugates, self.tests, self.loads = map(Program, (form.conjugates, form.tests, form.loads))
        self.misses, self.jumps, contacts = Program(form.misses), Program(form.jumps), form.contacts
        self.contact, self.contact_misses = Terms(contacts.integrand, form), Program(contacts.misses)
        self.contact_slopes, self.contact_needs = Program(contacts.slopes), Program(contacts.needs + contacts.absent)
        self.slopes = Program([slope for condition in form.conditions for slope in condition.slopes])
        value = (0,) * len(form.names)
        self.points = [
            Terms({Slot(0, load.field, load.orders or value): load.strength}, form) for load in form.point_loads
        ]
        self.functionals = [Expression(functional.integrand, form.scalar_names) for functional in form.functionals]
        self.measured = [Expression(node, form.scalar_names) for node in form.measured]
        relations, names = (*form.relations, *form.constraints), form.scalar_names
        self.relations = Program(
            [each for node in relations for each in (node, *map(partial(derivative, node), names))]
        )


def lies_on(patches: Sequence[Patch], points: Array) -> Array:
    return np.any([patch.selects(dict(zip(patch.domain.names, points.T))) for patch in patches], axis=0)


def conditions_on(form: Form, groups: Sequence[Panels]) -> list[Array]:
    """Which conditions hold on each group of panels of the boundary: (panels, conditions)."""
    if not groups:
        return []
    points = np.concatenate([panels.anchors for panels in groups])
    for tail in form.stretching.tails:
        along = points[:, form.names.index(tail.name)]
        along[along == tail.end] = np.copysign(np.inf, tail.length)
    contains = cache(lambda patch: lies_on([patch], points))
    found = [np.any([contains(s.patch) for s in each.statements], axis=0) for each in form.conditions]
    ends = np.cumsum([len(panels.weights) for panels in groups[:-1]], dtype=int)
    return np.split(np.array(found, bool).reshape(len(found), len(points)).T, ends)


class CellPanels:
    """`holds` has the value of each test of the Form in each cell."""

    def __init__(
        self, compiled: Compiled, sides: Sequence[Samples], holds: Sequence[Array], normals: Array | None = None
    ) -> None:
        self.compiled, self.form, self.sides, self.integral = compiled, compiled.form, sides, compiled.cell
        self.holds, points, partition = holds, sides[0].panels.points, sides[0].space.partition
        self.columns: dict[Node, Array] = {
            variable(name): points[..., axis] for axis, name in enumerate(self.form.names)
        }
        if normals is not None:
            self.columns |= {normal(name): normals[..., axis] for axis, name in enumerate(self.form.names)}
        if self.form.has_bounds:
            space, cells = sides[0].space, sides[0].cells
            resolved = (space.cell_degrees[cells] + 1) ** 2 * np.abs(space.frames[cells]).max((1, 2)) / 2
            self.columns[supplied("sharpness")] = resolved[:, None]  # the most by which a derivative exceeds a value
        steps = 0 if normals is None else _WITHIN * np.maximum(np.abs(partition.low), np.abs(partition.high)) * normals
        for s, side in enumerate(sides):
            within = side.panels.points + (2 * s - 1) * steps
            self.columns |= {supplied("within", s, axis): within[..., axis] for axis in range(len(self.form.names))}
            self.columns |= {supplied("holds", s, k): values[side.cells, None] for k, values in enumerate(holds)}

    def state(self, fields: Fields) -> State:
        scalars = zip(map(variable, self.form.scalar_names), fields.scalars) if isinstance(fields, Values) else ()
        return State(self.sides, self.columns | dict(scalars), fields)


class PointPanels(CellPanels):
    """A point load lies at a vertex, and the cells that meet there share it evenly."""

    def __init__(self, compiled: Compiled, index: int, space: Space, holds: Sequence[Array]) -> None:
        point, partition = np.array(compiled.form.point_loads[index].point), space.partition
        steps = _ASIDE * (partition.high - partition.low) * np.array([*product((-1, 1), repeat=len(point))])
        panels = Panels(np.tile(point, (len(steps), 1, 1)), np.full((len(steps), 1), 1 / len(steps)))
        super().__init__(compiled, [space.samples(panels, partition.locate(point + steps), space.degree)], holds)
        self.integral = compiled.points[index]


class FacePanels(CellPanels):
    """`misses` gives, by field, how far the value on a side is off that of the face."""

    def __init__(
        self, compiled: Compiled, sides: Sequence[Samples], holds: Sequence[Array], normals: Array, traces: Array
    ) -> None:
        super().__init__(compiled, sides, holds, normals)
        self.integral, self.traces, self._is_weighted = compiled.interior, traces, False
        self.normals, self.misses = normals, compiled.jumps
        is_plain = self.form.has_fixed_coefficients and not self.form.tests
        needs_more = (side.space.is_cut[side.cells, None] | (not is_plain) for side in sides)
        self._margins = [_PENALTY * (1 + len(self.form.names) * own) for own in needs_more]
        # The slope that the penalty gives a field for each unit that it misses by.
        self.columns |= {supplied("steepness", s): own * traces[:, s, None] for s, own in enumerate(self._margins)}

    def take(self, own: Array, is_turned: bool = False) -> FacePanels:
        """Some of them, perhaps as the other side sees them."""
        turn = -1 if is_turned else 1
        sides = [side.take(own) for side in self.sides[::turn]]
        return FacePanels(self.compiled, sides, self.holds, turn * self.normals[own], self.traces[own, ::turn])

    def state(self, fields: Fields) -> State:
        state = super().state(fields)
        if not (self._is_weighted and self.form.has_fixed_coefficients):
            state.columns |= self._weights(state)
            self.columns, self._is_weighted = state.columns, True
        return state

    def _weights(self, state: State) -> dict[Node, Array]:
        return self.penalties(state)

    def penalties(self, state: State) -> dict[Node, Array]:
        return self._penalties(state, len(self.sides))

    def _penalties(self, state: State, count: int) -> dict[Node, Array]:
        """The softer side has the larger share in the mean flux, so a sliver or a contrast costs no accuracy."""
        halves, columns, sides = self.form.half_orders, dict[Node, Array](), range(count)
        traces = [self.traces[:, s, None] for s in sides]
        columns[supplied("trace")] = self.traces[:, :count].max(1, keepdims=True)
        symbols = [dict(zip(self.form.stiffness[s], state.run(self.compiled.stiffness[s]))) for s in sides]
        for i, j in self.form.stiffness[0]:
            stiff = [(np.abs(k[i, i]) + 1e-300) * trace ** (2 * halves[i] - 1) for k, trace in zip(symbols, traces)]
            shares = [other / (stiff[0] + stiff[1]) for other in stiff[::-1]] if len(sides) == 2 else [np.ones(())]
            columns[supplied("share", i)] = shares[0]
            for order in range(halves[i]):
                power = 2 * (halves[i] - order) - 1
                terms = (self._margins[s] * shares[s] ** 2 * traces[s] ** power * symbols[s][i, j] for s in sides)
                columns[supplied("penalty", i, j, order)] = np.sum([*terms], 0)
        return columns


def _inverse(rows: Array) -> Array:
    """The pseudo-inverse of each matrix, whose rows may have any units."""
    sizes = np.abs(rows).max(-1, keepdims=True)
    scales = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    rows = rows * scales
    return np.linalg.pinv(rows.mT @ rows, rtol=1e-12, hermitian=True) @ (rows * scales).mT


class BoundaryPanels(FacePanels):
    """`applies` says which conditions hold on each panel, and `imposes` which of those act."""

    def __init__(
        self,
        compiled: Compiled,
        sides: Sequence[Samples],
        holds: Sequence[Array],
        normals: Array,
        traces: Array,
        applies: Array,
    ) -> None:
        super().__init__(compiled, sides, holds, normals, traces)
        self._exists = sides[0].space.where(self.form.subdomains, self.form.names)[sides[0].cells]
        self._exists = self._exists[:, [trace.field for trace in self.form.traces]]
        if not self._exists.all():  # a closed region may claim a side that belongs to its neighbour
            acts_on = np.array([[slope is not ZERO for slope in each.slopes] for each in self.form.conditions], bool)
            acts_on = acts_on.reshape(-1, len(self.form.traces))
            applies = applies & ((self._exists @ acts_on.T) | ~acts_on.any(1))
        self.integral, self.misses, self.applies = compiled.boundary, compiled.misses, applies
        self.is_on_axis = np.zeros(len(applies), bool)
        for axis, end in ((self.form.names.index(name), end) for name, end in self.form.axes):
            self.is_on_axis |= (sides[0].panels.points[..., axis] == end).all(1)
        self.imposes = (
            applies & ~self.is_on_axis[:, None] & np.array([c.is_imposed for c in self.form.conditions], bool)
        )
        self.columns |= {supplied("applies", c): 1.0 * on[:, None] for c, on in enumerate(self.imposes.T)}

    def take(self, own: Array, is_turned: bool = False) -> BoundaryPanels:
        sides = [self.sides[0].take(own)]
        return BoundaryPanels(self.compiled, sides, self.holds, self.normals[own], self.traces[own], self.applies[own])

    def _solved(self, state: State) -> tuple[Array, Array, Array]:
        """At each node: the essential conditions solved for the traces, the projector on the traces that they leave
        free, and the other conditions solved for the derivatives in the fluxes that work on those.
        """
        slopes = state.stacked(self.compiled.slopes).reshape(
            *state.shape, len(self.form.conditions), len(self.form.traces)
        )
        slopes = np.nan_to_num(np.where(self.imposes[:, None, :, None], slopes, 0), posinf=0, neginf=0)
        is_essential = np.array([condition.is_essential for condition in self.form.conditions], bool)[:, None]
        essential = _inverse(slopes * is_essential)
        free = np.eye(slopes.shape[-1]) - essential @ (slopes * is_essential)
        free[np.abs(free) < 1e-13] = 0
        return essential, free, _inverse(slopes * ~is_essential @ free)

    def _weights(self, state: State) -> dict[Node, Array]:
        return self.penalties(state) | (self.combinations(state) if self.form.solved else {})

    def combinations(self, state: State) -> dict[Node, Array]:
        """Of the conditions that tie several traces."""
        essential, free, natural = self._solved(state)
        solved = essential + free @ state.stacked(self.compiled.conjugates).reshape(free.shape) @ natural
        return {supplied("solved", t, c): solved[..., t, c] for t, c in self.form.solved}

    def are_settled(self, fields: Fields) -> Array:
        """Whether the conditions on each panel fix each trace or its flux, and are no more than that takes."""
        _, free, natural = self._solved(self.state(fields))
        count, traces, absent = self.imposes.sum(1), self._exists.sum(1), (~self._exists).sum(1, keepdims=True)
        # Only for a plate in the plane have the integrands the forces at the corners of free edges.
        dimension, halves = len(self.form.names), [self.form.half_orders[trace.field] for trace in self.form.traces]
        is_plate = [
            dimension > 1 and (dimension, half) != (2, 2) and trace.order + 1 < half
            for trace, half in zip(self.form.traces, halves)
        ]
        is_held = ~free[..., is_plate, :].any((1, 2, 3))
        is_complete = (count == traces) & (
            np.linalg.matrix_rank(natural) == np.rint(np.einsum("...ii", free)) - absent
        ).all(1)
        return self.is_on_axis | (is_held & is_complete)
