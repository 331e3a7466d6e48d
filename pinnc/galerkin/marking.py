"""Which boxes to split, along which axes, and where.

A cell that is smooth is halved. In one that has a corner, an edge or a layer at one end, the high degrees of the
solution are steepest at that end, and the box is split close to it. Repeating that grades the cells geometrically, with
which the error falls exponentially in their number (Babuska and Guo, 1986).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pinnc.galerkin.estimate import ErrorEstimate
from pinnc.galerkin.space import Space, segment_sum
from pinnc.galerkin.vertices import Vertices
from pinnc.geometry.levels import Array
from pinnc.partition.surfaces import Plane
from pinnc.partition.tree import SMALLEST, Box, Step

_MOST_DEGREE = {1: 14, 2: 10, 3: 10}  # by dimension
_MOST_RAISE = {1: 3, 2: 3, 3: 2}  # of a degree, in one round
_SHORT_OF = {1: 0.45, 2: 0.5, 3: 0.7}  # the share of the aim that a round tries for
# The share of the indicators that the unmarked cells keep. In three dimensions a needless cell costs more than a round.
_LEAST_LEFT, _MOST_LEFT = {1: 0.001, 2: 1e-4, 3: 0.025}, 0.3
_RATIO = 0.25  # of graded cells
_MOST_LAYERS, _SURE_LAYERS, _DOUBTFUL_LAYERS = 3, 4, 2  # in one round; at one of the `Vertices`; where no decay is slow
_GAIN = 5.0  # by which a layer lessens the error from a typical singular point
_LOPSIDED = 0.4  # how far from the middle, in half widths, the steepness must lie for a box to be graded
_REGULAR = 4.5  # at a vertex, weights that fall faster than this power of the degree gain more from a higher degree
_ROUGH, _LOW_DEGREE = 0.6, 5  # a rate of decay at which a higher degree is of no use; below this degree, none is known
# In space, a total degree below this misses even the smooth part of a field, and so says nothing of a singular one.
_TELLING_DEGREE = {1: 0, 2: 0, 3: 6}
_STUCK = 0.7  # a share of the indicators: if cells that cannot be split hold it, the others are not worth refining
_TIE = 1e-3  # cells that a symmetry makes alike are marked together
_MINOR = 0.15  # an axis with less than this share of the steepness along the steepest is not split
# In the plane a round costs more than the cells that a wrong guess wastes, so a cell gets all that it may need at once.
_RING, _HALF = 30.0, 8.0  # by which the error falls in the cells round a graded one, and in any other that is split
_RING_RATE = 0.4  # at which it then falls with the degree
_SMOOTH = 0.45  # a rate of decay below which a cell has no layer at one end
_SHORTFALL = 2  # degrees: a smooth cell that lacks more than these, after it is raised, is split as well
_UNRESOLVED = 0.1  # an error at which a slow decay says nothing of a singular point


class _Cell(NamedTuple):
    """What is known of a marked cell."""

    box: Box
    degree: int
    rate: float
    excess: float  # the logarithm of the factor by which its error should fall
    sharp: Array  # its `Partition.sharp_ends`
    is_steep: Array  # by axis
    centres: Array  # of the steepness

    @property
    def room(self) -> int:
        """For more degrees in this round."""
        return min(_MOST_DEGREE[len(self.sharp)] - self.degree, _MOST_RAISE[len(self.sharp)])

    @property
    def wanted(self) -> int:
        """The degrees that would do, if its weights go on to fall as they have."""
        return max(1, math.ceil(self.excess / -math.log(min(self.rate, 0.9) + 1e-3)))

    @property
    def is_singular(self) -> bool:
        is_slow = self.rate**2 > ((self.degree - 1.5) / (self.degree + 0.5)) ** _REGULAR
        return bool(is_slow and self.sharp[self.is_steep].any() and self.degree >= _TELLING_DEGREE[len(self.sharp)])

    @property
    def gains_from_degree(self) -> bool:
        return self.room > 0 and (self.rate < _ROUGH or self.degree < _LOW_DEGREE)

    def steps(self, least: Array, most_layers: int) -> list[Step]:
        """With layers they grade it towards its sharp ends."""
        ends = np.sign(self.centres) * (np.abs(self.centres) > _LOPSIDED)
        ends = np.where(self.sharp.sum(1) == 1, self.sharp @ [-1, 1], ends) if most_layers else ends
        layers = max(1, min(math.ceil(self.excess / math.log(_GAIN)), most_layers))
        return _steps(self.box, np.flatnonzero(self.is_steep).tolist(), ends, layers, least)


def _steepness(space: Space, weights: Array, cells: Array) -> tuple[Array, Array]:
    """For some cells and each axis: the energy in the derivative, and where in [-1, 1] it is centred."""
    slopes = [space.coefficients(weights, tuple(orders)) for orders in np.eye(space.dimension, dtype=int).tolist()]
    sums = np.zeros((len(space), 2, space.dimension))
    for samples in (inside.take(np.isin(inside.cells, cells)) for inside in space.inside):
        low, high = (end[samples.cells, None] for end in space.partition.bounds)
        squares = np.stack([(samples.values(slope) ** 2).sum(2) for slope in slopes], -1)
        squares *= samples.panels.weights[..., None] * (high - low) ** 2
        moments = squares * (2 * samples.panels.points - low - high) / (high - low)
        sums += segment_sum(np.stack([squares.sum(1), moments.sum(1)], 1), samples.cells, len(space))
    return sums[cells, 0], sums[cells, 1] / np.maximum(sums[cells, 0], 1e-300)


def _steps(box: Box, axes: list[int], ends: Array, layers: int, least: Array) -> list[Step]:
    low, high, steps = box.low.copy(), box.high.copy(), []
    for layer in range(layers):
        for axis in sorted(axes, key=lambda axis: (abs(ends[axis]), low[axis] - high[axis])):
            end = int(ends[axis])
            if (end or not layer) and high[axis] - low[axis] > least[axis]:
                position = low[axis] + (high[axis] - low[axis]) * (0.5 + end * (0.5 - _RATIO))
                steps.append((Plane(axis, float(position)), end))
                if end:
                    (low if end > 0 else high)[axis] = position
    return steps


def _by_decay(cell: _Cell, least: Array) -> tuple[list[Step] | None, int]:
    """How to split a cell, if at all, and the degrees to add."""
    if cell.gains_from_degree and not cell.is_singular:
        return None, min(cell.wanted, cell.room)
    return cell.steps(least, _MOST_LAYERS * cell.is_singular), 0


def _in_plane(cell: _Cell, least: Array, vertices: Vertices, error: float) -> tuple[list[Step] | None, int]:
    """The same. A singular part may hide beneath a smooth one, so here the geometry counts too."""
    layers = _MOST_LAYERS if cell.is_singular else _DOUBTFUL_LAYERS * bool(cell.sharp.any() and cell.wanted > cell.room)
    layers = min(layers, 1) if error > _UNRESOLVED else layers
    if vertices.touch(cell.box):
        cell, layers = cell._replace(is_steep=np.ones(2, bool)), _SURE_LAYERS * bool(layers or cell.excess > 1)
    if layers:
        steps = cell.steps(least, layers)
    elif cell.excess and (plane := vertices.shortening(cell.box)):
        steps = [(plane, 0)]
    elif cell.gains_from_degree and cell.wanted <= cell.room + _SHORTFALL:
        return None, min(cell.wanted, cell.room)
    else:
        steps = cell._replace(centres=cell.centres * (cell.rate > _SMOOTH)).steps(least, 0)
    lacking = (cell.excess - math.log(_RING if layers else _HALF)) / -math.log(_RING_RATE)
    return steps, max(0, min(math.ceil(lacking), cell.room))


def marks(
    space: Space,
    weights: Array,
    estimate: ErrorEstimate,
    aim: float,
    vertices: Vertices,
    tails: Sequence[tuple[int, float]],
) -> tuple[dict[Box, list[Step]], Array]:
    """The splits, and the new degree of each cell: enough to reach the aim, if one round can.

    `tails` has the axis and the position of each end that stands for infinity.
    """
    partition, indicators, degrees = space.partition, estimate.indicators, space.cell_degrees.copy()
    worth = indicators / (degrees + 1.0) ** (3 * (space.dimension - 1))  # for the cost of a cell in a factor
    order = np.argsort(worth)
    left = (
        np.clip((_SHORT_OF[space.dimension] * aim / estimate.error) ** 2, _LEAST_LEFT[space.dimension], _MOST_LEFT)
        * indicators.sum()
    )
    cells = order[worth[order] >= (1 - _TIE) * worth[order[np.searchsorted(np.cumsum(indicators[order]), left)]]]
    # The logarithm of the factor by which the error from each cell should fall.
    excesses = np.log(np.maximum(indicators[cells] * len(cells) / max(left, 1e-300), 1)) / 2
    is_high = space.degrees >= degrees[:, None, None] - 1
    energies, centres = _steepness(space, weights * is_high / estimate.units[:, None], cells)
    for axis, end in tails:  # what decays there is steepest at the near end, but hardest to follow at the far one
        centres[np.any([each[cells, axis] == end for each in partition.bounds], 0), axis] = 0
    least = 4 * SMALLEST * np.maximum(partition.high - partition.low, np.abs(partition.high) / 100)
    splits, stuck = {}, 0.0
    for k, excess, energy, centre in zip(cells.tolist(), excesses.tolist(), energies, centres):
        box, is_steep = partition.boxes[k], energy >= _MINOR * energy.max()
        cell = _Cell(box, degrees[k], estimate.rates[k], excess, partition.sharp_ends[k], is_steep, centre)
        steps, more = (
            _in_plane(cell, least, vertices, estimate.error) if space.dimension == 2 else _by_decay(cell, least)
        )
        degrees[k] += more
        if steps is not None:
            splits[box] = steps  # of the cells of one box, the worst comes last
            stuck += indicators[k] * (not steps)
    if stuck > max(_STUCK, (aim / estimate.error) ** 2) * indicators.sum():
        return {}, space.cell_degrees
    return {box: steps for box, steps in splits.items() if steps}, degrees
