"""The smooth arcs that a zero set leaves in a plane figure."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pinnc.errors import LimitError
from pinnc.geometry.figures import Figure, stretches
from pinnc.geometry.levels import Array, Flat, Implicit, Level, Quadric, find_roots, squares

Curve = Callable[[Array], tuple[Array, Array]]  # from [0, 1] to points, and the speed there

_GRID = 200  # points a side on which an implicit curve is first found
_MOST_CONTOURS = 50


@dataclass(frozen=True)
class Arc:
    level: Level
    curve: Curve
    start: float
    stop: float

    def points(self, count: int) -> Array:
        return self.curve(np.linspace(self.start, self.stop, count))[0]

    def turns(self, index: int) -> Array:
        """The points at which one coordinate turns back."""
        if isinstance(self.level, Flat):
            return np.empty((0, 2))
        roots = _roots(self.curve, lambda points: self.level.gradient(points)[:, 1 - index])
        return self.curve(roots[(roots >= self.start) & (roots <= self.stop)])[0]


def arcs(figure: Figure, level: Level) -> list[Arc]:
    """The parts of a level's zero set on which the figure's test holds."""
    if isinstance(level, Flat):
        return list(_segments(figure, level))
    near = figure.within(level.extent)
    if near is None or not np.all(near.box[0] < near.box[1]):
        return []
    return [arc for curve in _curves(near, level) for arc in _split(near, level, curve)]


def edge(figure: Figure) -> list[Arc]:
    """All arcs with the figure on one side only."""

    def parts(level: Level, points: Array) -> Array:
        step = level.step(points, figure.sizes)
        return figure.holds(points + step) != figure.holds(points - step)

    bare = replace(figure, origin=np.zeros(2), basis=np.eye(2))
    return [arc for level in figure.levels for arc in arcs(replace(bare, keep=partial(parts, level)), level)]


def _segments(figure: Figure, level: Flat) -> Iterator[Arc]:
    line = replace(figure, keep=figure.holds, origin=np.zeros(2), basis=np.eye(2)).section(level)
    if line is None:
        return
    [axis] = line.axes

    def curve(s: Array) -> tuple[Array, Array]:
        x = axis.at(s)
        return line.embed(x[:, None]), axis.length * line.tilt * axis.stretch(x)

    for _, start, stop in zip(*line.chords(np.zeros((1, 1)), np.ones(1), axis)):
        yield Arc(level, curve, start, stop)


def _split(figure: Figure, level: Level, curve: Curve) -> Iterator[Arc]:
    trace, cuts = curve(np.linspace(0, 1, 7))[0], [np.empty(0)]
    for other in figure.levels:
        coincides = np.abs(other.value(trace)) <= 1e-10 * np.sqrt(squares(other.gradient(trace) * figure.sizes))
        if not coincides.all():
            cuts.append(_roots(curve, other.value))
    for _, start, stop in zip(*stretches(np.concatenate(cuts)[None], lambda _, s: figure.holds(curve(s)[0]))):
        yield Arc(level, curve, start, stop)


def _roots(curve: Curve, function: Callable[[Array], Array]) -> Array:
    return find_roots(lambda _, s: function(curve(s.ravel())[0]).reshape(s.shape), 1, np.linspace(0, 1, 129))[0]


def _curves(figure: Figure, level: Level) -> Iterator[Curve]:
    if isinstance(level, Quadric) and len(level.principal[1]) != 1:
        centre, axes, _ = level.principal
        if len(axes):
            yield partial(_ellipse, centre, axes)
        return
    for points in _contours(figure, level):
        # Follow the curve as a graph over whichever coordinate it mostly runs along.
        steps = np.diff(points, axis=0) / figure.sizes
        first = 0
        while first < len(steps):
            along = int(np.argmax(np.abs(steps[first])))
            steep = 1.5 * steps[first:, along] * np.sign(steps[first, along]) < np.abs(steps[first:, 1 - along])
            last = first + int(np.argmax(steep)) if steep.any() else len(steps)
            run = points[first : last + 1]
            yield partial(_graph, level, run[np.argsort(run[:, along])], along)
            first = last


def _ellipse(centre: Array, axes: Array, s: Array) -> tuple[Array, Array]:
    circle = np.column_stack([np.cos(2 * np.pi * s), np.sin(2 * np.pi * s)])
    return circle @ axes + centre, 2 * np.pi * np.sqrt(circle**2 @ squares(axes)[::-1])


def _graph(level: Level, guide: Array, along: int, s: Array) -> tuple[Array, Array]:
    points, length = np.empty((len(s), 2)), guide[-1, along] - guide[0, along]
    points[:, along] = guide[0, along] + length * s
    points[:, 1 - along] = np.interp(points[:, along], guide[:, along], guide[:, 1 - along])
    points = level.project(points, np.eye(2)[1 - along])
    slope = level.gradient(points)
    return points, length * np.sqrt(squares(slope)) / np.maximum(np.abs(slope[:, 1 - along]), 1e-300)


def _contours(figure: Figure, level: Level) -> Iterator[Array]:
    """Polylines with their vertices on the zero set."""
    # Reach past the box, which the curve may only touch, unless the level is undefined there.
    for margin in (0.0137, -1e-15):
        x, y = (
            axis.at(np.linspace(-margin, 1 + 1.3 * margin, _GRID) if axis.finite else np.linspace(1e-3, 0.999, _GRID))
            for axis in figure.axes
        )
        lines, defined = _march(level, x, y)
        if defined:
            break
    if len(lines) > _MOST_CONTOURS:
        raise LimitError(
            f"An inequality has a boundary too fine to follow: it falls into more than {_MOST_CONTOURS} curves.",
            "Write a thin band as two inequalities, one for each side, or build the region from shapes.",
        )
    cell = np.array([np.diff(x).min(), np.diff(y).min()])
    for line in lines:
        box = np.stack([line.min(axis=0), line.max(axis=0)])
        if np.array_equal(line[0], line[-1]) and np.any(box[1] - box[0] < 20 * cell):  # a small loop: look closer
            closer, _ = _march(level, *np.linspace(box[0] - 2 * cell, box[1] + 2 * cell, _GRID).T)
            gaps = [np.abs(np.stack([near.min(axis=0), near.max(axis=0)]) - box).sum() for near in closer]
            line = closer[np.argmin(gaps)] if closer else line
        points = level.project(line)
        points = points[np.isfinite(points).all(axis=1)]
        apart = squares(np.diff(points, axis=0, append=np.inf) / cell) > 1e-8
        if apart.sum() > 1:
            yield points[apart]


def _march(level: Level, x: Array, y: Array) -> tuple[list[Array], bool]:
    """The contours of zero on a grid, and whether the level is defined all over it."""
    from contourpy import contour_generator

    values = np.ma.masked_invalid(level.value(np.stack(np.meshgrid(x, y), axis=-1)))
    return [np.asarray(line) for line in contour_generator(x, y, values).lines(0.0)], not values.mask.any()


def crowding(arc: Arc) -> int:
    """How often to crowd a rule's nodes beside an arc: an implicit curve may turn as flatly as a fourth power."""
    return 0 if isinstance(arc.level, Flat) else 2 if isinstance(arc.level, Implicit) else 1
