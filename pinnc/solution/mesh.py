"""Segments, triangles or tetrahedra that fill a slice of a domain: a grid, cut where it crosses the boundary."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from pinnc.geometry.domain import Domain
from pinnc.geometry.patches import boundary
from pinnc.solution.points import Columns

_BISECTIONS = 30
_FLAT = 1e-13  # of the largest volume
_SNAP = 1e-4  # a crossing within this share of an edge from its inner end is that end


@dataclass(frozen=True)
class Mesh:
    points: Columns  # along the axes of the slice
    cells: np.ndarray  # (cells, axes + 1) indices of points, positively oriented; neighbours share whole faces


def mesh(domain: Domain, counts: Mapping[str, int], fixed: Mapping[str, float]) -> Mesh:
    """`counts` has the number of even grid points along each axis, which must be finite. The mesh may be empty."""

    def contains(rows: np.ndarray) -> np.ndarray:
        return domain.contains({**{n: np.asarray(v) for n, v in fixed.items()}, **dict(zip(counts, rows.T))})

    axes = [_lines(domain, name, count) for name, count in counts.items()]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    cells, inside = _simplices([*map(len, axes)]), contains(points)
    whole = cells[inside[cells].all(axis=1)]
    cut = cells[inside[cells].any(axis=1) & ~inside[cells].all(axis=1)]
    if domain.regions or domain.test is not None:  # all corners of a cell may lie on the rim of a notch
        whole = whole[contains(points[whole].mean(axis=1))]
    if len(cut):
        # Entry (i, j) of a cell is an edge from its corner i to its corner j.
        starts, ends = np.broadcast_arrays(cut[:, :, None], cut[:, None, :])
        crosses = inside[starts] & ~inside[ends]
        edges, which = np.unique(starts[crosses] * len(points) + ends[crosses], return_inverse=True)
        inner, outer = np.divmod(edges, len(points))
        share, step = np.zeros((len(edges), 1)), points[outer] - points[inner]
        for power in range(1, _BISECTIONS + 1):
            share += 0.5**power * contains(points[inner] + (share + 0.5**power) * step)[:, None]
        crossings = starts.copy()
        crossings[crosses] = np.where(share[:, 0] < _SNAP, inner, len(points) + np.arange(len(edges)))[which]
        points = np.vstack([points, points[inner] + share * step])
        whole = np.vstack([whole, *_clipped(crossings, inside[cut])])
    used, cells = np.unique(_oriented(points, whole), return_inverse=True)
    return Mesh(dict(zip(counts, points[used].T)), cells.reshape(-1, len(axes) + 1))


def _lines(domain: Domain, name: str, count: int) -> np.ndarray:
    """Evenly spaced, and one more along each flat side, so that no fin or slot is lost between two."""
    even = np.linspace(domain[name].low, domain[name].high, count)
    surfaces = boundary(domain) if domain.regions or domain.test is not None else ()
    sides = np.unique([surface.fixed[1] for surface in surfaces if surface.fixed and surface.fixed[0] == name])
    sides = sides[(sides > even[0]) & (sides < even[-1])] if len(sides) <= count else sides[:0]
    is_clear = np.abs(even[:, None] - sides).min(1, initial=np.inf) > _SNAP * (even[1] - even[0])
    return np.union1d(even[is_clear], sides)


def _simplices(counts: Sequence[int]) -> np.ndarray:
    """Kuhn's triangulation: each path along the edges from a box's first corner to its last. Indices increase."""
    strides = [math.prod(counts[axis + 1 :]) for axis in range(len(counts))]
    firsts = np.arange(math.prod(counts)).reshape(counts)[(slice(-1),) * len(counts)].reshape(-1, 1)
    return np.vstack([firsts + np.cumsum([0, *order]) for order in permutations(strides)])


def _clipped(crossings: np.ndarray, inside: np.ndarray) -> Iterator[np.ndarray]:
    """What is left of a simplex is a product of two simplices, which the staircases through its corners divide.

    A row of the staircase is an inner corner. Its first column is that corner, and the others are the crossings on
    the way to each outer one.
    """
    dimension = inside.shape[1] - 1
    for pattern in np.unique(inside, axis=0):
        alike, inner, outer = crossings[(inside == pattern).all(axis=1)], *map(np.flatnonzero, (pattern, ~pattern))
        for downs in combinations(range(dimension), len(inner) - 1):
            rows = np.cumsum([0, *(step in downs for step in range(dimension))])
            columns = np.arange(dimension + 1) - rows
            yield alike[:, inner[rows], np.where(columns, outer[columns - 1], inner[rows])]


def _oriented(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Without the cells that snapping has flattened."""
    volumes = np.linalg.det(points[cells[:, 1:]] - points[cells[:, :1]])
    cells[volumes < 0, :2] = cells[volumes < 0, 1::-1]
    return cells[np.abs(volumes) > _FLAT * np.abs(volumes).max(initial=0)]


def even_counts(domain: Domain, names: Sequence[str], total: int) -> dict[str, int]:
    """About `total` points, in cells that are square in space unless it is very slender."""
    lengths = {name: domain[name].high - domain[name].low for name in names if name in domain.space}
    longest = max(lengths.values(), default=1.0)
    shares = np.array([max(lengths.get(name, longest) / longest, 0.1) for name in names])
    shares *= (total / shares.prod()) ** (1 / len(names))
    return {name: 4 * max(1, round(share / 4)) + 1 for name, share in zip(names, shares)}  # quarters are grid lines
