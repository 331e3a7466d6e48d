"""A Form on a Space: its residual, and its Jacobian as a block for each pair of neighbouring cells."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import cache, cached_property, partial

import numpy as np

from pinnc.galerkin.constraints import Constraints
from pinnc.galerkin.integrals import Fields
from pinnc.galerkin.matrix import BlockMatrix, Border, Pattern
from pinnc.galerkin.panels import BoundaryPanels, CellPanels, Compiled, FacePanels, conditions_at
from pinnc.galerkin.space import SPARE_NODES, Samples, Space, segment_sum
from pinnc.geometry.levels import Array
from pinnc.partition import legendre
from pinnc.partition.cells import OUTSIDE, Faces


class DiscreteProblem:
    """The unknowns are one vector: the weights of each cell, lowest degrees first, then one for each constraint.

    `finer` adds nodes to the rules.
    """

    def __init__(self, compiled: Compiled, space: Space, finer: int = 0) -> None:
        self.compiled, self.form, self.space = compiled, compiled.form, space
        self.shape = (len(space), len(self.form.fields), space.size)
        # A multiplier has one degree less than the fields that it constrains.
        self.degrees = space.degrees + np.equal(self.form.half_orders, 0)[:, None]
        self._order = np.argsort(self.degrees, axis=None, kind="stable")
        self._ranks = np.argsort(self._order).reshape(self.degrees.shape)
        self.constraints = Constraints(self.form, space)
        spare, partition = SPARE_NODES + finer, space.partition
        holds = compiled.tests.on(dict(zip(self.form.names, partition.anchors.T)))
        self.holds = holds = [np.broadcast_to(values, len(space)).astype(float) for values in holds]
        rules = partition.volumes(space.cell_degrees + spare).items() if finer else ()
        inside = [space.samples(*rule, order - spare) for order, rule in rules] or space.inside
        self.cells = [CellPanels(compiled, [samples], holds) for samples in inside]
        groups: list[tuple[Faces, list[Samples]]] = []
        for order, every in partition.faces(space.cell_degrees + spare).items():
            for ends in (1, 2):
                if len((faces := every.take((every.cells[:, 1] == OUTSIDE) == (ends == 1))).cells):
                    groups.append(
                        (faces, [space.samples(faces.panels, c, order - spare) for c in faces.cells.T[:ends]])
                    )
        anchors = [faces.panels.anchors for faces, sides in groups if len(sides) == 1]
        applies = iter(np.split(conditions_at(self.form, np.vstack(anchors)), np.cumsum([*map(len, anchors)])))
        self.interior: list[FacePanels] = []
        self.boundary: list[BoundaryPanels] = []
        for (faces, sides), traces in zip(groups, space.trace_constants(groups)):
            if len(sides) == 1:
                self.boundary.append(BoundaryPanels(compiled, sides, holds, faces.normals, traces, next(applies)))
            else:
                self.interior.append(FacePanels(compiled, sides, holds, faces.normals, traces))

    def weights(self, unknowns: Array) -> Array:
        return unknowns[: math.prod(self.shape)].reshape(self.shape[0], -1)[:, self._ranks]

    def fields(self, unknowns: Array) -> Fields:
        return cache(partial(self.space.coefficients, self.weights(unknowns)))

    def _ordered(self, weights: Array) -> Array:
        return weights.reshape(*weights.shape[:-2], len(self._order))[..., self._order]

    def unknowns(self, weights: Array) -> Array:
        """Without the degrees that a cell does not have."""
        used = weights * (self.degrees <= self.space.cell_degrees[:, None, None])
        return np.append(self._ordered(used), np.zeros(len(self.form.constraints)))

    def forces(self, unknowns: Array) -> Array:
        """Those with which the constraints act, shaped as weights."""
        return np.tensordot(unknowns[math.prod(self.shape) :], self.constraints.rows, 1)

    def sizes(self, lowered_by: int = 0) -> Array:
        """How many unknowns each cell has."""
        return np.searchsorted(self.degrees.ravel()[self._order], self.space.cell_degrees - lowered_by, side="right")

    @np.errstate(all="ignore")
    def residual(self, unknowns: Array) -> Array:
        fields, parts = self.fields(unknowns), defaultdict(list)
        for panels in (*self.cells, *self.interior, *self.boundary):
            for orders, samples, values in panels.integral.residual(panels.state(fields)):
                parts[orders].append((samples, values))
        rows = sum((self.space.integrals(each, orders) for orders, each in parts.items()), self.forces(unknowns))
        misses = np.tensordot(self.constraints.rows, self.weights(unknowns), 3) + self.constraints.offsets
        return np.append(self._ordered(rows), misses)

    @cached_property
    def pattern(self) -> Pattern:
        pairs = [np.column_stack([side.cells for side in panels.sides]) for panels in self.interior]
        return Pattern(self.sizes(), np.vstack([np.empty((0, 2), int), *pairs]))

    @np.errstate(all="ignore")
    def jacobian(self, unknowns: Array) -> BlockMatrix:
        fields, pattern, count = self.fields(unknowns), self.pattern, self.shape[1]
        degrees = np.maximum(*self.space.cell_degrees[[pattern.rows, pattern.columns]])  # of the blocks
        members = {degree: np.flatnonzero(degrees == degree) for degree in np.unique(degrees).tolist()}
        sizes = {degree: legendre.count(self.space.dimension, degree) for degree in members}
        stacks = {degree: np.zeros((len(members[degree]), count, count, n, n)) for degree, n in sizes.items()}
        for panels in (*self.cells, *self.interior, *self.boundary):
            for rows, columns, found in panels.integral.jacobian(panels.state(fields)):
                distinct, index = np.unique(pattern.index(rows, columns), return_inverse=True)
                found = segment_sum(found, index, len(distinct))
                for degree in set(degrees[distinct].tolist()):
                    own, n = degrees[distinct] == degree, sizes[degree]
                    stacks[degree][np.searchsorted(members[degree], distinct[own])] += found[own, :, :, :n, :n]
        for degree, n in sizes.items() if count > 1 else ():
            field, function = np.divmod(self._order[: np.count_nonzero(self.degrees <= degree)], self.shape[2])
            places = ((field[:, None] * count + field) * n + function[:, None]) * n + function
            stacks[degree] = stacks[degree].reshape(len(members[degree]), -1).take(places, 1)
        groups = [(members[degree], stack.reshape(len(stack), *stack.shape[-2:])) for degree, stack in stacks.items()]
        rows = self._ordered(self.constraints.rows)
        return BlockMatrix(pattern, groups, Border(rows, rows, np.zeros((len(rows), len(rows)))))
