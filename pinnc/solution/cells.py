"""The cells of a solution, as far as its file holds them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pinnc.ansatz import Network
from pinnc.geometry.domain import Domain
from pinnc.graph.nodes import ONE, Node, Sum, total, walk
from pinnc.graph.program import Program, evaluate
from pinnc.partition.locator import Locator
from pinnc.runtime.polynomials import Polynomials
from pinnc.solution.points import Columns
from pinnc.training.result import Pieces

_HAIR = 1e-11  # of the size of the domain: well above round-off, and well below how far outside it a point may lie
_SKEW = np.array([1.0, 0.618, 0.414])  # a direction that lies along no likely surface
_CLOSE = 0.02  # the slope of a step against the axis that it keeps close to
_AHEAD = 1e5  # steps, after which one that leads out of the domain is seen to


@dataclass(frozen=True, eq=False)
class Cells:
    network: Network
    locator: Locator
    degrees: np.ndarray

    @property
    def names(self) -> tuple[str, ...]:
        return self.network.arguments

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the box of each cell."""
        low, high = self.locator.extents
        return low[self.locator.boxes], high[self.locator.boxes]

    def _inputs(self, points: np.ndarray) -> np.ndarray:
        """The locator's, for a point in each row."""
        columns = dict(zip(self.names, points.T))
        return np.nan_to_num(np.column_stack([evaluate(each, columns) for each in self.network.features]), nan=-1.0)

    def degrees_at(self, points: np.ndarray) -> np.ndarray:
        return self.degrees[self.locator.cells_of(self._inputs(points))]

    def depths(self, cell: int, points: np.ndarray) -> np.ndarray:
        """Positive at those points of a cut cell's box that lie in the cell."""
        walls = self.locator.walls[cell]
        return (self.locator.terms(self._inputs(points)) @ walls[walls.any(1)].T).min(1)

    def level(self, wall: np.ndarray) -> Node:
        """A wall as a function of the coordinates."""
        y = [feature - middle for feature, middle in zip(self.network.features, self.locator.bounds.mean(0).tolist())]
        terms = ONE, *y, *(a * b for a in y for b in y), *self.network.features[len(y) :]
        return total(factor * term for factor, term in zip(wall.tolist(), terms))


def cells_of(pieces: Pieces) -> Cells | None:
    """None for a solution that is made of networks on the whole domain."""
    piece = pieces.pieces[0]
    for network in piece.ansatz.networks:
        if isinstance(kernel := piece.weights.kernels[network.name], Polynomials):
            return Cells(network, kernel.locator, kernel.degrees)
    return None


def known_tests(roots: Iterable[Node], names: Collection[str]) -> list[Node]:
    """The outermost tests that depend on these coordinates alone."""

    def is_known(node: Node) -> bool:
        is_test = node.op in ("positive", "not", "and") and not node.trained
        return is_test and node.variables <= set(names) and not any(isinstance(each, Sum) for each in walk([node]))

    return [node for node in walk(roots, lambda node: not is_known(node)) if is_known(node)]


def off_interfaces(tests: Sequence[Node], points: Columns, domain: Domain) -> Columns:
    """Each point that lies on the edge of a test is moved by a hair, to a side where the tests hold as they do at it.

    The cell then goes with the coefficient: on an interface, `k*u_x` has the `k` and the slope of one material.
    """
    if not tests:
        return points
    program, names = Program(tests), domain.names
    x = np.column_stack([points[name] for name in names])
    hairs = _HAIR * np.array([max(c.high - c.low, abs(c.low), abs(c.high)) for c in domain.coordinates])

    def holds(x: np.ndarray) -> np.ndarray:
        return np.array(program.on(dict(zip(names, x.T))))

    own, skew = holds(x), hairs * _SKEW[: len(names)]
    rows = np.flatnonzero(np.any([holds(x + skew) != own, holds(x - skew) != own], (0, 1)))
    # Some steps keep close to an axis, to find a way in where an interface meets the boundary at a sharp angle.
    shares = np.vstack([np.ones(len(names)), np.maximum(np.eye(len(names)), _CLOSE)])
    for share, signs in product(shares, product((1, -1), repeat=len(names))):
        if len(rows):
            step = skew * share * signs
            is_inward = domain.contains(dict(zip(names, (x[rows] + _AHEAD * step).T)))
            is_alike = is_inward & (holds(moved := x[rows] + step) == own[:, rows]).all(0)
            x[rows[is_alike]], rows = moved[is_alike], rows[~is_alike]
    return points | dict(zip(names, x.T))
