"""The partition and the degrees with which to go on from an earlier solution."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc.geometry.levels import Array
from pinnc.partition.cells import OUTSIDE, Partition
from pinnc.partition.locator import Locator
from pinnc.partition.surfaces import Plane
from pinnc.partition.tree import SMALLEST, Box, Split, Splitter, Tree


class Earlier(NamedTuple):
    """It may belong to a problem with other data, or to another shape with the same bounds."""

    locator: Locator
    degrees: Array
    constants: dict[str, float]
    values: Callable[[Array], Array] | None  # from points to fields, each along the last axis


def _descended(locator: Locator, box: Box, node: int, slack: Array) -> tuple[int, Plane | None]:
    """The last node that holds all of a box, and its plane if that passes through the box."""
    while locator.children[node, 0] != node:
        axis, position = int(locator.axes[node]), float(locator.positions[node])
        if box.low[axis] + slack[axis] < position < box.high[axis] - slack[axis]:
            return node, Plane(axis, position)
        node = locator.children[node, int(box.low[axis] + box.high[axis] > 2 * position)]
    return node, None


def refined_like(partition: Partition, earlier: Earlier, most: int) -> tuple[Partition, Array]:
    """With all of its splits, and its degrees up to `most`."""
    splitter, locator = Splitter(partition.low, partition.high), earlier.locator
    slack = SMALLEST / 2 * (partition.high - partition.low)

    def grafted(tree: Tree, node: int) -> Tree:
        if isinstance(tree, Split):
            return Split(tree.plane, grafted(tree.below, node), grafted(tree.above, node))
        node, plane = _descended(locator, tree, node, slack)
        is_split = plane is not None and tree.predicates[0] is not False
        return grafted(splitter.refine(tree, {tree: [(plane, 0)]}), node) if plane and is_split else tree

    partition = replace(partition, tree=grafted(partition.tree, 0))
    cells = locator.candidates[[_descended(locator, box, 0, slack)[0] for box in partition.boxes]]
    degrees = np.where(cells >= 0, earlier.degrees[cells], most).min(1)
    # On the boundary the degrees were raised to lift the conditions, by more than the solve needs.
    [faces] = partition.faces(np.full(len(partition), 2)).values()
    inner = np.delete(degrees, faces.cells[faces.cells[:, 1] == OUTSIDE, 0])
    return partition, np.minimum(degrees, min(most, inner.max() + 1) if len(inner) else most)
