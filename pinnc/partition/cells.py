"""The cells and faces of a tree. A cell is the part of a box that lies on one side of each surface that cuts it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pinnc.geometry.levels import Array, unit
from pinnc.graph.calculus import substitute
from pinnc.graph.nodes import variable
from pinnc.partition.locator import Locator
from pinnc.partition.predicates import Predicate, Side, holds, junction
from pinnc.partition.quadrature import Panels, joined, on_boxes, on_cut_box, on_surface, signs_of
from pinnc.partition.surfaces import Curved, Implicit, Plane
from pinnc.partition.tree import Box, Splitter, Step, Tree

OUTSIDE, MISSING = -1, -2  # in place of a cell; a part is missing if it is too thin to hold a node
_ORDER = 3  # of the rule by which the parts of a box are found


class Volumes(NamedTuple):
    panels: Panels
    cells: Array  # of each panel


class Faces(NamedTuple):
    panels: Panels
    cells: Array  # (panels, 2): the normal points from the first into the second, which may be OUTSIDE
    normals: Array
    sides: Array  # (panels, 2): the panels that make one smooth side of a cell have the same number

    def take(self, index: Array | slice) -> Faces:
        return Faces(self.panels.take(index), self.cells[index], self.normals[index], self.sides[index])


def _moved(surface: Curved, step: Array) -> Curved:
    if isinstance(surface, Implicit):
        back = {name: variable(name) - length for name, length in zip(surface.names, step.tolist())}
        return replace(surface, level=substitute(surface.level, back))
    return replace(surface, centre=surface.centre + step)


@dataclass(frozen=True, eq=False)
class Partition:
    tree: Tree
    low: Array
    high: Array
    periodic: tuple[int, ...] = ()  # axes along which a face at the high end leads to the cell at the low end
    # Rules on cut boxes are dear, so refinements of a partition share them.
    _rules: dict[object, Panels] = field(default_factory=dict, repr=False)
    _sharp: dict[Box, Array] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, low: Array, high: Array, inside: Predicate, materials: Sequence[Predicate]) -> Partition:
        """No predicate changes within a cell."""
        sides = [
            Side(Plane(axis, float(x)), sign) for end, sign in ((low, 1), (high, -1)) for axis, x in enumerate(end)
        ]
        return cls(Splitter(low, high).build(low, high, [junction(True, [inside, *sides]), *materials]), low, high)

    def refine(self, marks: Mapping[Box, Sequence[Step]]) -> Partition:
        return replace(self, tree=Splitter(self.low, self.high).refine(self.tree, marks))

    def __len__(self) -> int:
        return len(self.boxes)

    @cached_property
    def nodes(self) -> tuple[list[Tree], Array]:
        """All of the tree, root first, and the numbers of each node's two children. A box is its own child."""
        nodes, children = [self.tree], []
        for index, node in enumerate(nodes):
            children.append((index, index) if isinstance(node, Box) else (len(nodes), len(nodes) + 1))
            nodes += () if isinstance(node, Box) else (node.below, node.above)
        return nodes, np.array(children)

    @cached_property
    def parts(self) -> dict[Box, dict[int, int]]:
        """The cell of each part of each box, by the signs of the box's cuts."""
        parts, count = dict[Box, dict[int, int]](), 0
        for box in (node for node in self.nodes[0] if isinstance(node, Box)):
            anchors = self._on_box(box, _ORDER).anchors if box.cuts else [(box.low + box.high) / 2]
            signs = signs_of(box.cuts, np.asarray(anchors)).tolist() if box.cuts else [0]
            parts[box] = {}
            for sign, anchor in dict(zip(signs, anchors)).items():
                is_inside = holds(box.predicates[0], anchor)
                parts[box][sign], count = count if is_inside else OUTSIDE, count + is_inside
        return parts

    @cached_property
    def boxes(self) -> list[Box]:
        """Of each cell."""
        return [box for box, cells in self.parts.items() for cell in cells.values() if cell != OUTSIDE]

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """Of the box of each cell."""
        return np.array([box.low for box in self.boxes]), np.array([box.high for box in self.boxes])

    @cached_property
    def anchors(self) -> Array:
        """A point well inside each cell."""
        panels, cells = self.volumes(np.full(len(self), _ORDER))[_ORDER]
        largest = np.lexsort([panels.weights.sum(1), cells])[np.searchsorted(cells, range(len(self)), "right") - 1]
        return panels.anchors[largest]

    @cached_property
    def implicit(self) -> list[Implicit]:
        return list(dict.fromkeys(cut for box in self.boxes for cut in box.cuts if isinstance(cut, Implicit)))

    @cached_property
    def locator(self) -> Locator:
        return Locator.of(np.array([self.low, self.high]), *self.nodes, self.parts, self.implicit)

    def locate(self, points: Array) -> Array:
        """The cell of each point of the domain."""
        return self.locator.cells_of(np.column_stack([points, *(cut.value(points) for cut in self.implicit)]))

    @cached_property
    def sharp_ends(self) -> Array:
        """`Splitter.sharp_ends` of the box of each cell."""
        splitter = Splitter(self.low, self.high)
        self._sharp.update({box: splitter.sharp_ends(box) for box in self.boxes if box not in self._sharp})
        return np.array([self._sharp[box] for box in self.boxes])

    def _cells(self, box: Box, signs: Array) -> list[int]:
        return [self.parts[box].get(sign, MISSING) for sign in signs.tolist()]

    def _on_box(self, box: Box, order: int) -> Panels:
        if (box, order) not in self._rules:
            self._rules[box, order] = on_cut_box(box.cuts, box.low, box.high, order)
        return self._rules[box, order]

    def by_box(self, values: Array) -> Array:
        """For each cell, the largest of the values of the cells in its box."""
        is_first = np.array([box is not before for before, box in zip([None, *self.boxes], self.boxes)])
        return np.maximum.reduceat(values, np.flatnonzero(is_first))[np.cumsum(is_first) - 1]

    def volumes(self, orders: Array) -> dict[int, Volumes]:
        """By the number of Gauss nodes along each axis of a panel, which `orders` gives for each cell."""
        (low, high), found = self.bounds, {}
        is_cut = np.array([bool(box.cuts) for box in self.boxes])
        for order in np.unique(orders).tolist():
            cells = np.flatnonzero((orders == order) & ~is_cut).tolist()
            panels = [on_boxes(low[cells], high[cells], range(len(self.low)), order)]
            for box in dict.fromkeys(self.boxes[cell] for cell in np.flatnonzero((orders == order) & is_cut)):
                panels.append(self._on_box(box, order))
                cells += self._cells(box, signs_of(box.cuts, panels[-1].anchors))
            kept = np.argsort(cells, kind="stable")[np.count_nonzero(np.less(cells, 0)) :]
            found[order] = Volumes(joined(panels).take(kept), np.array(cells)[kept])
        return found

    def faces(self, orders: Array) -> dict[int, Faces]:
        """The same for faces, which take the higher order of their two cells. On the boundary the cell comes first.

        Faces of order 0 are left out.
        """
        by_box, groups, found = dict(zip(self.boxes, orders.tolist())), defaultdict(list), {}
        for order, faces in (*self._on_planes(by_box), *self._on_cuts(by_box)):
            groups[order].append(faces)
        for order, group in groups.items():
            cells, normals, sides = (np.concatenate([faces[i] for faces in group]) for i in (1, 2, 3))
            turned = cells[:, 0] == OUTSIDE
            cells[turned], sides[turned], normals[turned] = cells[turned, ::-1], sides[turned, ::-1], -normals[turned]
            faces = Faces(joined([faces.panels for faces in group]), cells, normals, sides)
            found[order] = faces.take((cells[:, 0] >= 0) & (cells[:, 1] != MISSING))
        return found

    def beside(self, panels: Panels, cells: Array) -> Panels:
        """Faces as these cells see them: a period away, if they wrap round."""
        for axis in self.periodic:
            wraps = (panels.points[..., axis] == self.high[axis]).all(1) & (
                self.bounds[1][cells, axis] < self.high[axis]
            )
            panels = panels._replace(points=panels.points.copy())
            panels.points[wraps, :, axis] = self.low[axis]
        return panels

    def _on_cuts(self, orders: Mapping[Box, int]) -> Iterator[tuple[int, Faces]]:
        for box, order in orders.items():
            for i, surface in enumerate(box.cuts if order else ()):
                if (box, surface, order) not in self._rules:
                    others = [other for other in box.cuts if other is not surface]
                    self._rules[box, surface, order] = on_surface(surface, others, box.low, box.high, order)
                if len((panels := self._rules[box, surface, order]).weights):
                    signs = signs_of(box.cuts, panels.anchors)
                    cells = np.transpose([self._cells(box, signs & ~(1 << i)), self._cells(box, signs | 1 << i)])
                    sides = np.full(cells.shape, 2 * len(self.low) + i)
                    yield order, Faces(panels, cells, unit(surface.gradient(panels.points)), sides)

    def _on_planes(self, by_box: Mapping[Box, int]) -> Iterator[tuple[int, Faces]]:
        beyond = Box(self.low, self.high, (False,))
        nodes, dimension = [*self.nodes[0], beyond], len(self.low)
        boxes = {index: node for index, node in enumerate(nodes) if isinstance(node, Box)}
        parts = self.parts | {beyond: {0: OUTSIDE}}
        whole, orders = np.zeros((2, len(nodes)), int)  # of each box: its cell if it is not cut, and its order
        whole[[*boxes]] = [MISSING if box.cuts else parts[box][0] for box in boxes.values()]
        orders[[*boxes]] = [by_box.get(box, 0) for box in boxes.values()]
        for axis in range(dimension):
            pairs, low, high = self._neighbours(axis)
            is_cut, highest = (whole[pairs] == MISSING).any(1), orders[pairs].max(1)
            for order in np.unique(highest[highest > 0]).tolist():
                plain, cut = (highest == order) & ~is_cut, (highest == order) & is_cut
                panels = [on_boxes(low[plain], high[plain], [a for a in range(dimension) if a != axis], order)]
                cells = whole[pairs[plain]].tolist()
                for pair, start, end in zip(pairs[cut].tolist(), low[cut], high[cut]):
                    both = [boxes[index] for index in pair]
                    first, second = (box.cuts for box in both)
                    key = (first, second, *start, *end, order)
                    if start[axis] == self.high[axis]:
                        second = tuple(_moved(cut, (self.high - self.low) * np.eye(dimension)[axis]) for cut in second)
                    if key not in self._rules:
                        self._rules[key] = on_cut_box(tuple(dict.fromkeys(first + second)), start, end, order)
                    panels.append(self._rules[key])
                    signs = [signs_of(cuts, panels[-1].anchors).tolist() for cuts in (first, second)]
                    cells += zip(*([parts[box].get(sign, MISSING) for sign in own] for box, own in zip(both, signs)))
                every, sides = joined(panels), np.tile([2 * axis + 1, 2 * axis], (len(cells), 1))
                normals = np.broadcast_to(np.eye(dimension)[axis], every.points.shape)
                yield order, Faces(every, np.array(cells, int).reshape(-1, 2), normals, sides)

    @cached_property
    def _extents(self) -> tuple[Array, Array, Array]:
        """The ends of every node, and the axis along which it is split. Last comes all that is beyond the root."""
        nodes, children = self.nodes
        low, high = (np.tile(end, (len(nodes) + 1, 1)) for end in (self.low, self.high))
        axes = np.full(len(nodes) + 1, -1)
        for index, (node, (below, above)) in enumerate(zip(nodes, children.tolist())):
            if not isinstance(node, Box):
                low[below : above + 1], high[below : above + 1] = low[index], high[index]
                axes[index] = node.plane.axis
                high[below, node.plane.axis] = low[above, node.plane.axis] = node.plane.position
        return low, high, axes

    def _neighbours(self, axis: int) -> tuple[Array, Array, Array]:
        """The pairs of boxes that meet across an axis, and the ends of the face that each pair shares."""
        (low, high, axes), children = self._extents, self.nodes[1]
        beyond, others = len(children), np.arange(len(self.low)) != axis
        pairs = np.vstack(
            [children[axes[:-1] == axis], [[0, 0]] if axis in self.periodic else [[beyond, 0], [0, beyond]]]
        )
        done = []
        while len(pairs):  # replace one node of each pair by those of its children that still touch the other
            is_done = (axes[pairs] < 0).all(1)
            done.append(pairs[is_done])
            pairs = pairs[~is_done]
            rows, end = np.arange(len(pairs)), (axes[pairs[:, 0]] < 0).astype(int)
            parents, halves = pairs[rows, end], []
            for child in (0, 1):
                half = pairs.copy()
                half[rows, end] = children[parents, child]
                overlaps = (high[half].min(1) > low[half].max(1))[:, others].all(1)
                halves.append(half[overlaps & ((axes[parents] != axis) | (child != end))])
            pairs = np.vstack(halves)
        pairs = np.vstack(done)
        start, stop = low[pairs].max(1), high[pairs].min(1)
        position = np.where(pairs[:, 0] == beyond, self.low[axis], high[pairs[:, 0], axis])
        start[:, axis] = stop[:, axis] = position
        return pairs, start, stop
