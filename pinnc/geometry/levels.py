"""Level functions in numbers: their values, gradients, sections and roots along lines. Points are rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

Array = np.ndarray

TOLERANCE = 1e-9  # of the size of the domain


def squares(vectors: Array) -> Array:
    return np.einsum("...i,...i->...", vectors, vectors)


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.sqrt(squares(vectors)), 1e-300)[..., None]


@dataclass(frozen=True, eq=False)
class Level:
    """A function whose zeros matter only within the box `extent`, of shape (2, coordinates)."""

    extent: Array

    def value(self, points: Array) -> Array:
        raise NotImplementedError

    def gradient(self, points: Array) -> Array:
        raise NotImplementedError

    def section(self, origin: Array, basis: Array, extent: Array) -> Self:
        """The function of `z` that this is at `origin + z @ basis`."""
        raise NotImplementedError

    def roots(self, origins: Array, directions: Array, grid: Array) -> Array:
        """For each line a row of the `t` at which the sign changes, padded with NaN. `grid` is where to look."""
        return find_roots(
            lambda rows, t: self.value(origins[rows] + t[..., None] * directions[rows]), len(origins), grid
        )

    def step(self, points: Array, sizes: Array) -> Array:
        """A step from each point towards the positive side, too short to pass any other surface."""
        return unit(self.gradient(points) * sizes) * (TOLERANCE * sizes)

    def project(self, points: Array, along: Array | float = 1.0) -> Array:
        """Newton's method towards the zero set, in the coordinates where `along` is 1."""
        values = self.value(points)
        for _ in range(20):
            slope = self.gradient(points) * along
            step = slope * (values / np.maximum(squares(slope), 1e-300))[:, None]
            for _ in range(30):  # hold back from where the level is undefined
                values = self.value(points - step)
                if not (lost := np.isnan(values) & np.isfinite(step[:, 0])).any():
                    break
                step[lost] *= 0.5
            points = points - step
            if not np.any(np.abs(step) > 1e-11 * np.nanmax(np.abs(points), initial=0)):
                break
        return points


@dataclass(frozen=True, eq=False)
class Flat(Level):
    """`offset + x @ slope`."""

    slope: Array
    offset: float

    def value(self, points: Array) -> Array:
        return points @ self.slope + self.offset

    def gradient(self, points: Array) -> Array:
        return np.broadcast_to(self.slope, points.shape)

    def section(self, origin: Array, basis: Array, extent: Array) -> Self:
        slope = basis @ self.slope
        slope[np.abs(slope) < 1e-13 * (np.abs(basis) @ np.abs(self.slope))] = 0
        return replace(self, extent=extent, slope=slope, offset=float(self.value(origin)))

    def roots(self, origins: Array, directions: Array, grid: Array) -> Array:
        rate = directions @ self.slope
        return (-self.value(origins) / np.where(rate == 0, np.nan, rate))[:, None]


@dataclass(frozen=True, eq=False)
class Quadric(Level):
    """`scale * (1 - |x @ matrix + shift|^2)`: an ellipsoid, or a cylinder if the matrix lacks rank."""

    matrix: Array
    shift: Array
    scale: float

    def value(self, points: Array) -> Array:
        return self.scale * (1 - squares(points @ self.matrix + self.shift))

    def gradient(self, points: Array) -> Array:
        return (points @ self.matrix + self.shift) @ (-2 * self.scale * self.matrix.T)

    def section(self, origin: Array, basis: Array, extent: Array) -> Self:
        return replace(self, extent=extent, matrix=basis @ self.matrix, shift=origin @ self.matrix + self.shift)

    def roots(self, origins: Array, directions: Array, grid: Array) -> Array:
        start, step = origins @ self.matrix + self.shift, directions @ self.matrix
        speed = squares(step)
        speed = np.where(speed > 1e-26 * squares(directions) * np.sum(self.matrix**2), speed, np.nan)
        nearest = -np.einsum("ij,ij->i", start, step) / speed
        depth = 1 - squares(start + nearest[:, None] * step)
        half = np.sqrt(np.where(depth > 1e-13, depth, np.nan) / speed)  # a line that only touches does not cross
        return np.stack([nearest - half, nearest + half], axis=1)

    @cached_property
    def principal(self) -> tuple[Array, Array, Array]:
        """The centre, the semi-axes (none if the zero set is empty), and unit vectors along which nothing changes."""
        left, values, right = np.linalg.svd(self.matrix)
        rank = int(np.sum(values > 1e-12 * values.max(initial=0)))
        shift = right @ self.shift
        centre = -(shift[:rank] / values[:rank]) @ left.T[:rank]
        depth = 1 - squares(shift[rank:])
        axes = left.T[:rank] * (np.sqrt(max(depth, 0)) / values[:rank, None])
        return centre, axes[: rank if depth > 1e-13 else 0], left.T[rank:]


@dataclass(frozen=True, eq=False)
class Implicit(Level):
    function: Callable[[Array], Array]
    slopes: Callable[[Array], Array]

    def value(self, points: Array) -> Array:
        return self.function(points)

    def gradient(self, points: Array) -> Array:
        return np.clip(self.slopes(points), -1e100, 1e100)  # a root has infinite slope at 0

    def section(self, origin: Array, basis: Array, extent: Array) -> Self:
        return replace(
            self,
            extent=extent,
            function=lambda z: self.function(z @ basis + origin),
            slopes=lambda z: self.slopes(z @ basis + origin) @ basis.T,
        )


def find_roots(function: Callable[[Array, Array], Array], count: int, grid: Array) -> Array:
    """The changes of sign of `count` functions of one variable, a row each, padded with NaN.

    `function(rows, t)` evaluates those rows. Where it is undefined it counts as negative.
    """

    def defined(rows: Array, t: Array) -> Array:
        return np.nan_to_num(function(rows, t), nan=-1.0, posinf=1e150, neginf=-1e150)

    knots = np.tile(np.concatenate([[2 * grid[0] - grid[1]], grid, [2 * grid[-1] - grid[-2]]]), (count, 1))
    values = defined(np.arange(count)[:, None], knots)
    _follow_dips(defined, knots, values)
    rows, cells = np.nonzero(np.diff(values > 0, axis=1))
    a, b, fa, fb = knots[rows, cells], knots[rows, cells + 1], values[rows, cells], values[rows, cells + 1]
    tolerance = 2e-15 * (np.abs(a) + np.abs(b))
    for _ in range(100):  # the Illinois method
        if np.all((np.abs(b - a) <= tolerance) | (fb == 0)):
            break
        c = b - fb * (b - a) / np.where(fb == fa, 1, fb - fa)
        fc = defined(rows, c)
        crossed = (fc > 0) != (fb > 0)
        a, fa, b, fb = np.where(crossed, b, a), np.where(crossed, fb, fa / 2), c, fc
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    roots = np.full((count, ranks.max(initial=-1) + 1), np.nan)
    roots[rows, ranks] = b
    return roots


def _follow_dips(function: Callable[[Array, Array], Array], knots: Array, values: Array) -> None:
    """Move a knot to the bottom of each dip towards zero, which may hide two roots."""
    sign = np.where(values[:, :-2] > 0, 1, -1)
    before, here, after = sign * values[:, :-2], sign * values[:, 1:-1], sign * values[:, 2:]
    rows, cells = np.nonzero(
        (here < before) & (here <= after) & (after > 0) & (here >= 0) & (3 * here < before + after)
    )
    if len(rows):
        middle, width = (knots[rows, cells] + knots[rows, cells + 2]) / 2, knots[rows, cells + 2] - knots[rows, cells]
        for _ in range(6):
            trials = middle[:, None] + width[:, None] * np.linspace(-0.5, 0.5, 17)
            best = np.argmin(sign[rows, cells, None] * function(rows[:, None], trials), axis=1)
            middle, width = trials[np.arange(len(rows)), best], width / 8
        knots[rows, cells + 1], values[rows, cells + 1] = middle, function(rows, middle)
    touches = np.abs(values[:, 1:-1]) < 1e-9 * np.minimum(before, after)
    values[:, 1:-1][touches] = values[:, :-2][touches]
