"""Sets of points, known through their chords: the stretches of a line that lie in them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pinnc import deadline
from pinnc.geometry.levels import TOLERANCE, Array, Flat, Level

_FAR = 1e-9  # how near a unit coordinate comes to an infinite end


@dataclass(frozen=True)
class Axis:
    """An interval as the image of [0, 1]. Half of an infinite one lies within `reach` of its end, or of 0."""

    low: float
    high: float
    reach: float = 1.0

    @property
    def finite(self) -> bool:
        return math.isfinite(self.high - self.low)

    @property
    def length(self) -> float:
        """An infinite interval is measured in its unit coordinate."""
        return self.high - self.low if self.finite else 1.0

    @property
    def size(self) -> float:
        """What tolerances are fractions of. They must exceed the round-off of an interval far from 0."""
        return max(self.length, 1e-5 * abs(self.low)) if self.finite else self.reach

    def at(self, s: Array) -> Array:
        if self.finite:
            return self.low + (self.high - self.low) * s
        s = np.clip(s, 0 if math.isfinite(self.low) else _FAR, 1 if math.isfinite(self.high) else 1 - _FAR)
        if math.isfinite(self.low):
            return self.low + self.reach * s / (1 - s)
        if math.isfinite(self.high):
            return self.high - self.reach * (1 - s) / s
        return 0.75 * self.reach * (s - 0.5) / (s * (1 - s))

    def unit(self, x: Array) -> Array:
        x = np.clip(x, max(self.low, -1e100), min(self.high, 1e100))
        if self.finite:
            return (x - self.low) / (self.high - self.low)
        if math.isfinite(self.low):
            return (x - self.low) / (x - self.low + self.reach)
        if math.isfinite(self.high):
            return self.reach / (self.high - x + self.reach)
        return 0.5 + x / (1.5 * self.reach + np.hypot(1.5 * self.reach, 2 * x))

    def stretch(self, x: Array) -> Array:
        """True length over the length by which the interval is measured, near `x`."""
        if self.finite:
            return np.ones_like(x)
        s = self.unit(x)
        if math.isinf(self.low) and math.isinf(self.high):
            return 0.75 * self.reach * (s * s - s + 0.5) / (s * (1 - s)) ** 2
        return self.reach / (1 - s if math.isfinite(self.low) else s) ** 2


UNIT = Axis(0.0, 1.0)


@dataclass(frozen=True, eq=False)
class Figure:
    """The points `z` of a box for which `keep(origin + z @ basis)` holds. That changes only on zeros of `levels`."""

    axes: tuple[Axis, ...]
    levels: tuple[Level, ...]
    enclosing: tuple[Level, ...]  # known to be positive all over the figure
    keep: Callable[[Array], Array]
    origin: Array
    basis: Array

    @property
    def dimension(self) -> int:
        return len(self.axes)

    @cached_property
    def box(self) -> Array:
        return np.array([[axis.low for axis in self.axes], [axis.high for axis in self.axes]])

    @cached_property
    def sizes(self) -> Array:
        return np.array([axis.size for axis in self.axes])

    @property
    def tilt(self) -> float:
        """True measure over measure in `z`."""
        return math.sqrt(np.linalg.det(self.basis @ self.basis.T))

    def embed(self, points: Array) -> Array:
        return points @ self.basis + self.origin

    def holds(self, points: Array) -> Array:
        deadline.check()
        return self.keep(self.embed(points))

    def at(self, cube: Array) -> Array:
        """Map columns of the unit cube to the first axes; the others are left at 0."""
        points = np.zeros((len(cube), self.dimension))
        for i in range(cube.shape[1]):
            points[:, i] = self.axes[i].at(cube[:, i])
        return points

    def within(self, box: Array) -> Figure | None:
        """The figure in a smaller box, less the levels that do not reach it."""
        low, high, margin = np.maximum(box[0], self.box[0]), np.minimum(box[1], self.box[1]), TOLERANCE * self.sizes
        if np.any(low > high + margin):
            return None
        extents = np.reshape([level.extent for level in self.levels], (-1, 2, self.dimension))
        near = np.all((extents[:, 0] <= high + margin) & (extents[:, 1] >= low - margin), axis=1)
        axes = tuple(Axis(float(a), float(b), axis.reach) for a, b, axis in zip(low, high, self.axes))
        return replace(self, axes=axes, levels=tuple(self.levels[i] for i in np.flatnonzero(near)))

    def narrowed(self) -> Figure | None:
        """The figure in the box that its enclosing levels leave, or None if they leave none."""
        box = self.box.copy()
        for level in self.enclosing:
            if isinstance(level, Flat) and np.count_nonzero(level.slope) == 1:
                index = int(np.argmax(level.slope != 0))
                side, end = int(level.slope[index] < 0), -level.offset / level.slope[index]
                box[side, index] = (max, min)[side](box[side, index], end)
        return self.within(box) if np.all(box[1] - box[0] > 1e-11 * self.sizes) else None

    def section(self, plane: Flat) -> Figure | None:
        """The part in a plane, over all coordinates but the one across which the plane mostly lies."""
        across = int(np.argmax(np.abs(plane.slope) * self.sizes))
        others = [i for i in range(self.dimension) if i != across]
        origin, basis = np.zeros(self.dimension), np.eye(self.dimension)[others]
        origin[across] = -plane.offset / plane.slope[across]
        basis[:, across] = -plane.slope[others] / plane.slope[across]
        box = plane.extent.copy()
        if not basis[:, across].any():
            box[:, across] = origin[across]
        near = self.within(box)
        if near is None or any(not near.axes[i].low < near.axes[i].high for i in others):
            return None

        def cut(levels: tuple[Level, ...]) -> tuple[Level, ...]:
            sections = (level.section(origin, basis, level.extent[:, others]) for level in levels)
            return tuple(level for level in sections if not isinstance(level, Flat) or level.slope.any())

        axes = tuple(near.axes[i] for i in others)
        return Figure(axes, cut(near.levels), cut(self.enclosing), self.keep, self.embed(origin), basis @ self.basis)

    def slice(self, index: int, value: float) -> Figure | None:
        everywhere = np.repeat([[-np.inf], [np.inf]], self.dimension, axis=1)
        return self.section(Flat(everywhere, np.eye(self.dimension)[index], -value))

    def chords(self, origins: Array, directions: Array, axis: Axis) -> tuple[Array, Array, Array]:
        """The row, start and end of each chord of the lines `origin + axis.at(s) * direction`, in `s`."""
        directions = np.broadcast_to(directions, origins.shape)
        grid, margin, cuts = axis.at(np.linspace(0, 1, 65 if len(origins) > 1 else 1025)), TOLERANCE * self.sizes, []
        for level in self.levels:
            roots = level.roots(origins, directions, grid)
            if len(self.levels) > 12:  # most of them lie far from any one line
                hits = origins[:, None] + roots[..., None] * directions[:, None]
                roots[np.any((hits < level.extent[0] - margin) | (hits > level.extent[1] + margin), axis=2)] = np.nan
            cuts.append(roots)
        inner = axis.unit(np.concatenate([np.empty((len(origins), 0)), *cuts], axis=1))
        return stretches(inner, lambda rows, s: self.holds(origins[rows] + axis.at(s)[:, None] * directions[rows]))


def stretches(cuts: Array, holds: Callable[[Array, Array], Array]) -> tuple[Array, Array, Array]:
    """Divide [0, 1] at each row of cuts, and give the row, start and end of the parts in which `holds(rows, s)`."""
    ends = np.sort(np.column_stack([np.zeros(len(cuts)), np.clip(cuts, 0, 1), np.ones(len(cuts))]), axis=1)
    rows, cells = np.nonzero(np.diff(ends, axis=1) > 1e-11)
    starts, stops = ends[rows, cells], ends[rows, cells + 1]
    # Two probes, off the middle: one could land where another surface just touches.
    probes = np.concatenate([starts + fraction * (stops - starts) for fraction in (0.2937, 0.6411)])
    kept = holds(np.tile(rows, 2), probes).reshape(2, -1).all(axis=0)
    return rows[kept], starts[kept], stops[kept]
