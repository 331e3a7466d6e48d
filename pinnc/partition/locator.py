"""Finds the cell of a point, from plain arrays that a saved solution can hold. Any array library will do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from pinnc.geometry.levels import TOLERANCE, Array
from pinnc.partition.surfaces import Curved, Implicit
from pinnc.partition.tree import Box, Tree

_NOWHERE = -1e300  # the depth of a point in a box that has no cell


@dataclass(frozen=True, eq=False)
class Locator:
    """A point is a row of its coordinates, and then the values there of any implicit surfaces."""

    bounds: Array  # (2, coordinates)
    axes: Array  # of the split at each node of the tree, root first
    positions: Array
    children: Array  # (nodes, 2): below and above. A box is its own child.
    candidates: Array  # (nodes, most): the cells in each box, padded with -1
    # (cells, most, terms): each cell is where these are positive. They are about distances, and their terms are 1, the
    # coordinates from the middle of the bounds, the products of two of those, and the implicit surfaces.
    walls: Array

    @classmethod
    def of(
        cls,
        bounds: Array,
        nodes: Sequence[Tree],
        children: Array,
        parts: dict[Box, dict[int, int]],
        implicit: list[Implicit],
    ) -> Locator:
        cells = {box: {cell: sign for sign, cell in own.items() if cell >= 0} for box, own in parts.items()}
        dimension, most = bounds.shape[1], max(1, *(len(box.cuts) for box in cells))
        candidates = np.full((len(nodes), max(map(len, cells.values()))), -1)
        walls = np.zeros((sum(map(len, cells.values())), most, 1 + dimension + dimension**2 + len(implicit)))

        def terms(surface: Curved, box: Box) -> Array:
            row, slope = np.zeros(walls.shape[2]), np.linalg.norm(surface.gradient((box.low + box.high) / 2))
            if isinstance(surface, Implicit):
                row[implicit.index(surface) - len(implicit)] = 1
            else:
                row[: len(row) - len(implicit)] = [surface.offset, *surface.slope, *surface.curvature.ravel() / 2]
            return row / (slope or 1)

        for index, box in ((index, node) for index, node in enumerate(nodes) if isinstance(node, Box)):
            candidates[index, : len(cells[box])] = list(cells[box])
            for (i, surface), (cell, sign) in product(enumerate(box.cuts), cells[box].items()):
                walls[cell, i] = terms(surface, box) * (1 if sign >> i & 1 else -1)
        axes, positions = zip(*((0, 0.0) if isinstance(node, Box) else node.plane for node in nodes))
        return cls(bounds, np.array(axes), np.array(positions), children, candidates, walls)

    @cached_property
    def depth(self) -> int:
        depth, nodes = 0, np.zeros(1, int)
        while len(nodes := np.unique(self.children[nodes[self.children[nodes, 0] != nodes]])):
            depth += 1
        return depth

    @cached_property
    def _has_walls(self) -> bool:
        return bool(self.walls.any())

    @cached_property
    def _nudges(self) -> Array:
        """A point on the boundary may fall into a box beyond it. One of these steps leads back."""
        sizes = np.maximum(self.bounds[1] - self.bounds[0], 1e-5 * np.abs(self.bounds[0]))
        return 2 * TOLERANCE * sizes * np.array(list(product((-1, 1), repeat=len(sizes))))

    def _search(self, points: Any, nudge: Array, xp: Any, array: Any) -> tuple[Any, Any]:
        """The best cell in the box that holds each nudged point, and how far outside it the point lies, negated."""
        x = points[:, : len(nudge)]
        axes, positions, children = map(array, (self.axes, self.positions, self.children.ravel()))
        moved, nodes = x + array(nudge), xp.zeros_like(x[:, 0], dtype=xp.int64)
        for _ in range(self.depth):
            along, before = axes[nodes], nodes
            position = moved[:, 0]
            for axis in range(1, len(nudge)):
                position = xp.where(along == axis, moved[:, axis], position)
            nodes = children[2 * nodes + (position > positions[nodes])]
            if xp is np and np.array_equal(nodes, before):
                break
        cells, y = array(self.candidates)[nodes], x - array(self.bounds.mean(0))
        depths = xp.where(cells < 0, array(np.float64(_NOWHERE)), array(np.float64(0)))
        if self._has_walls:
            squares = (y[:, :, None] * y[:, None]).reshape(-1, len(nudge) ** 2)
            terms = xp.concatenate([xp.ones_like(y[:, :1]), y, squares, points[:, len(nudge) :]], 1)
            distances = xp.einsum("pcwt,pt->pcw", array(self.walls)[cells * (cells >= 0)], terms)
            depths = xp.minimum(depths, xp.amin(distances, 2))
        return _best(((cells[:, k], depths[:, k]) for k in range(self.candidates.shape[1])), xp)

    def cells_of(self, points: Array) -> Array:
        """A point outside the domain gets any cell."""
        cells, depths = self._search(points, 0 * self._nudges[0], np, np.asarray)
        if len(lost := np.flatnonzero(depths < 0)):
            cells[lost] = self.thoroughly(points[lost], np, np.asarray)
        return cells

    def thoroughly(self, points: Any, xp: Any, array: Any) -> Any:
        """The same with no decision that depends on the points, so that it can be traced."""
        nudges = (0 * self._nudges[0], *self._nudges)
        cells = _best((self._search(points, nudge, xp, array) for nudge in nudges), xp)[0]
        return cells * (cells >= 0)


def _best(found: Any, xp: Any) -> tuple[Any, Any]:
    """Of pairs of cells and depths, the deepest for each point."""
    (cells, depths), *others = found
    for other, depth in others:
        cells, depths = xp.where(depth > depths, other, cells), xp.maximum(depth, depths)
    return cells, depths
