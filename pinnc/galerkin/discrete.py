"""A Form on a Space: its residual, and its Jacobian as a block for each pair of neighbouring cells."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pinnc.galerkin.border import ScalarEquations
from pinnc.galerkin.contacts import contacts_among
from pinnc.galerkin.functionals import Places
from pinnc.galerkin.integrals import Integral, State
from pinnc.galerkin.joints import joints_of
from pinnc.galerkin.matrix import BlockMatrix, Border, Pattern
from pinnc.galerkin.panels import BoundaryPanels, CellPanels, Compiled, FacePanels, PointPanels, Values, conditions_on
from pinnc.galerkin.space import SPARE_NODES, Samples, Space
from pinnc.geometry.levels import Array
from pinnc.graph.calculus import substitute
from pinnc.partition import legendre
from pinnc.partition.cells import OUTSIDE, Faces

_FINER = 2  # nodes along each axis that a finer rule adds


class DiscreteProblem:
    """The unknowns are one vector: the weights of each cell, lowest degrees first, then those of the border."""

    def __init__(self, compiled: Compiled, space: Space) -> None:
        self.compiled, self.form, self.space = compiled, compiled.form, space
        self.shape = (len(space), len(self.form.fields), space.size)
        self.size = math.prod(self.shape)
        self._held = None if self.form.relations else self.form.starts
        # A multiplier has one degree less than the fields that it constrains.
        self.degrees = space.degrees + np.equal(self.form.half_orders, 0)[:, None]
        self._order = np.argsort(self.degrees, axis=None, kind="stable")
        self._ranks = np.argsort(self._order).reshape(self.degrees.shape)
        holds = compiled.tests.on(dict(zip(self.form.names, space.partition.anchors.T)))
        self.holds = [np.broadcast_to(values, len(space)).astype(float) for values in holds]
        self.exists = space.where(self.form.subdomains, self.form.names)  # (cells, fields)
        self.cells = [CellPanels(compiled, [samples], self.holds) for samples in space.inside]
        self._points = [PointPanels(compiled, index, space, self.holds) for index in range(len(compiled.points))]
        groups = self._sampled_faces(SPARE_NODES, (1, 2))
        self._traces = space.trace_constants(groups)
        self.interior: list[FacePanels] = []
        self._joints: list[CellPanels] = []
        self._use_faces(groups)
        if self.form.joints:
            self._joints += joints_of(self.boundary)
            self.panels += self._joints

    def _sampled_faces(self, spare: int, kinds: tuple[int, ...]) -> list[tuple[Faces, list[Samples]]]:
        """Those on the boundary, which have 1 cell, or those that have 2, or both."""
        space, partition, groups = self.space, self.space.partition, []
        for order, every in partition.faces(space.cell_degrees + spare, is_outer=2 not in kinds).items():
            like = np.lexsort(space.cell_degrees[every.cells.T])  # such cells are assembled together
            for ends in kinds:
                if len((faces := every.take(like[(every.cells[like, 1] == OUTSIDE) == (ends == 1)])).cells):
                    own = ((partition.beside(faces.panels, cells), cells) for cells in faces.cells.T[:ends])
                    groups.append((faces, [space.samples(*each, order - spare) for each in own]))
        return groups

    def _use_faces(self, groups: list[tuple[Faces, list[Samples]]]) -> None:
        """Between cells the present ones stay, if no others are given."""
        applies = iter(conditions_on(self.form, [sides[0].panels for _, sides in groups if len(sides) == 1]))
        interior, self.boundary = [], list[BoundaryPanels]()
        for faces, sides in groups:
            shared = self.compiled, sides, self.holds, faces.normals, self._traces[faces.cells, faces.sides]
            if len(sides) == 1:
                self.boundary.append(BoundaryPanels(*shared, next(applies)))
            else:
                interior.append(FacePanels(*shared))
        if interior or not self.interior:
            self.interior, self.contacts = interior, [*contacts_among(interior, self.exists)]
        self.faces = [*self.interior, *self.boundary, *self.contacts]
        self.panels = [*self.cells, *self.faces, *self._points, *self._joints]
        self.places = Places(self.cells, self.interior, self.boundary, self.exists)
        self.border = ScalarEquations(self.compiled, self.space, self.places)

    def with_nodes(self, more: int, is_everywhere: bool) -> DiscreteProblem:
        """With finer rules, on the boundary at least. They show what the usual ones miss."""
        finer, space, spare = copy.copy(self), self.space, SPARE_NODES + more
        if is_everywhere:
            rules = space.partition.volumes(space.cell_degrees + spare).items()
            inside = [space.samples_inside(*rule, order - spare) for order, rule in rules]
            finer.cells = [CellPanels(self.compiled, [samples], self.holds) for samples in inside]
        finer._use_faces(self._sampled_faces(spare, (1, 2) if is_everywhere else (1,)))
        return finer

    @cached_property
    def finer(self) -> DiscreteProblem:
        return self.with_nodes(_FINER, is_everywhere=True)

    @cached_property
    def finer_on_boundary(self) -> DiscreteProblem:
        return self.with_nodes(_FINER, is_everywhere=False)

    def holding(self, constants: Array) -> DiscreteProblem:
        """With these values for the unknown constants, in place of the conditions that would settle them."""
        held = copy.copy(self)
        held._held = constants
        return held

    def bare(self) -> DiscreteProblem:
        """Without the rules and the pattern, which take nearly all of its memory. It only reads unknowns."""
        bare = object.__new__(DiscreteProblem)
        vars(bare).update({name: vars(self)[name] for name in ("form", "space", "shape", "size", "_ranks")})
        return bare

    def with_numbers(self, unknowns: Array) -> DiscreteProblem:
        """With the values of the scalars written into the conditions."""
        known, numbers = copy.copy(self), dict(zip(self.form.scalar_names, self.scalars(unknowns).tolist()))
        conditions = tuple(replace(c, residual=substitute(c.residual, numbers)) for c in self.form.conditions)
        known.form = replace(self.form, conditions=conditions)
        return known

    def weights(self, unknowns: Array) -> Array:
        return unknowns[: self.size].reshape(self.shape[0], -1)[:, self._ranks]

    def scalars(self, unknowns: Array) -> Array:
        return unknowns[self.size : self.size + len(self.form.units)] * self.form.units

    def constants(self, unknowns: Array) -> Array:
        return self.scalars(unknowns)[: len(self.form.starts)]

    def fields(self, unknowns: Array) -> Values:
        return Values(self.space, self.weights(unknowns), self.scalars(unknowns))

    def _ordered(self, weights: Array) -> Array:
        return weights.reshape(*weights.shape[:-2], len(self._order))[..., self._order]

    def unknowns(self, weights: Array) -> Array:
        """Without the degrees and the fields that a cell does not have."""
        used = weights * (self.degrees <= self.space.cell_degrees[:, None, None]) * self.exists[..., None]
        return np.append(self._ordered(used), np.zeros(len(self.border)))

    @np.errstate(all="ignore")
    def completed(self, weights: Array, constants: Array) -> Array:
        """The unknowns for some fields and constants, with the values that the functionals then have."""
        unknowns, count = self.unknowns(weights), len(constants)
        scalars = unknowns[self.size : self.size + len(self.form.units)]
        scalars[:count] = constants / self.form.units[:count]
        for _ in range(self.form.nesting):
            scalars[count:] = self.border.shares(self.fields(unknowns)).sum(1) / self.form.units[count:]
        return unknowns

    def forces(self, unknowns: Array) -> Array:
        """Those with which the constraints act, shaped as weights."""
        return np.tensordot(unknowns[self.size + len(self.form.units) :], self.border.forces, 1)

    def sizes(self, lowered_by: int = 0) -> Array:
        """How many unknowns each cell has."""
        return np.searchsorted(self.degrees.ravel()[self._order], self.space.cell_degrees - lowered_by, side="right")

    def _tested(self, integrals: Iterable[tuple[Integral, State]]) -> Array:
        """Their sum, shaped as weights."""
        parts = defaultdict(list)
        for integral, state in integrals:
            for orders, samples, values in integral.residual(state):
                parts[orders].append((samples, values))
        return sum((self.space.integrals(each, orders) for orders, each in parts.items()), np.zeros(self.shape))

    @np.errstate(all="ignore")
    def residual(self, unknowns: Array) -> Array:
        fields = self.fields(unknowns)
        rows = self._tested((panels.integral, panels.state(fields)) for panels in self.panels) + self.forces(unknowns)
        return np.append(self._ordered(rows), self.border.residual(fields, self._held))

    @np.errstate(all="ignore")
    def changed_by(self, finer: DiscreteProblem, unknowns: Array) -> Array:
        """What other rules add to the residual, shaped as weights."""
        fields, both = self.fields(unknowns), (self.panels, finer.panels)
        old, new = ([each for each in own if each not in other] for own, other in (both, both[::-1]))
        before, after = (self._tested((each.integral, each.state(fields)) for each in own) for own in (old, new))
        return after - before

    @cached_property
    def pattern(self) -> Pattern:
        pairs = [np.column_stack([side.cells for side in panels.sides]) for panels in (*self.interior, *self._joints)]
        return Pattern(self.sizes(), np.vstack([np.empty((0, 2), int), *pairs]))

    def _stacks(self, parts: Iterable[tuple[Array, Array, Array]]) -> list[tuple[Array, Array]]:
        """Of `BlockMatrix`, one for each pair of degrees, from the parts that `Integral.jacobian` gives."""
        pattern, count, size = self.pattern, self.shape[1], partial(legendre.count, self.space.dimension)
        degrees = self.space.cell_degrees[np.column_stack([pattern.rows, pattern.columns])]
        keys, kinds = np.unique(degrees @ [self.space.degree + 1, 1], return_inverse=True)
        pairs = [divmod(key, self.space.degree + 1) for key in keys.tolist()]
        members = [np.flatnonzero(kinds == kind) for kind in range(len(pairs))]
        stacks: list[Array]
        stacks = [np.zeros((len(own), count, size(m), count, size(n))) for own, (m, n) in zip(members, pairs)]
        blocks = {
            k: block for own, stack in zip(members, stacks) for k, block in zip(own.tolist(), stack.swapaxes(2, 3))
        }
        for rows, columns, found in parts:
            for block, part in zip(map(blocks.__getitem__, pattern.index(rows, columns).tolist()), found):
                block += part if part.shape == block.shape else part[..., : block.shape[2], : block.shape[3]]
        blocks.clear()  # it would keep each stack alive beside its copy
        for kind, pair in enumerate(pairs):
            stacks[kind] = stacks[kind].reshape(len(members[kind]), count * size(pair[0]), -1)
            for axis, degree in enumerate(pair, 1) if count > 1 else ():
                fields, functions = np.divmod(self._order[: np.sum(self.degrees <= degree)], self.shape[2])
                stacks[kind] = stacks[kind].take(fields * size(degree) + functions, axis)
        return [*zip(members, stacks)]

    @np.errstate(all="ignore")
    def jacobian(self, unknowns: Array) -> BlockMatrix:
        fields = self.fields(unknowns)
        stacks = self._stacks(found for each in self.panels for found in each.integral.jacobian(each.state(fields)))
        states = [(panels.integral, panels.state(fields)) for panels in self.panels if panels.integral.by_scalar]
        rows, corner = self.border.jacobian(fields, self._held)
        by_scalars = (
            unit * self._tested((terms.by_scalar[k], state) for terms, state in states if k in terms.by_scalar)
            for k, unit in enumerate(self.form.units)
        )
        columns = np.reshape([*by_scalars, *self.border.forces], rows.shape)
        return BlockMatrix(self.pattern, stacks, Border(self._ordered(rows), self._ordered(columns), corner))

    @np.errstate(all="ignore")
    def slope(self, unknowns: Array, k: int, factor: float = 1.0) -> BlockMatrix:
        """Of the blocks of the Jacobian by one scalar, times a factor."""
        fields, extra = self.fields(unknowns), len(self.border)
        own = (panels for panels in self.panels if k in panels.integral.by_scalar)
        parts = (found for panels in own for found in panels.integral.by_scalar[k].jacobian(panels.state(fields)))
        stacks = self._stacks((rows, columns, factor * blocks) for rows, columns, blocks in parts)
        empty = np.zeros((extra, len(self.space), len(self._order)))
        return BlockMatrix(self.pattern, stacks, Border(empty, empty, np.zeros((extra, extra))))
