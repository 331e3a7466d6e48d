"""Even sampling and quadrature on figures: points, intervals and volumes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from pinnc.geometry.arcs import Arc, crowding, edge
from pinnc.geometry.figures import UNIT, Axis, Figure
from pinnc.geometry.levels import Array, Flat, Level, Quadric, squares
from pinnc.geometry.rules import (
    Rule,
    ball_volume,
    gauss,
    product,
    sphere_columns,
    sphere_points,
    sphere_rule,
    uniform_source,
)

_LEAST_ACCEPTANCE = 0.15  # below this, finding chords is quicker than rejecting points


class Piece:
    """A set to sample evenly and to integrate over. Points are in the coordinates of its figure."""

    figure: Figure
    dimension: int
    columns: int  # of the unit cube that `place` takes
    measure: float
    acceptance: float = 1.0  # the part of its points that `place` keeps, on average

    def place(self, cube: Array) -> tuple[Array, Array | bool]:
        """A point for each row of the unit cube, and whether to keep it."""
        raise NotImplementedError

    def rule(self, order: int) -> Rule | None:
        """A Gauss rule, if one is known."""
        return None


class Points(Piece):
    def __init__(self, figure: Figure, points: Array) -> None:
        self.figure, self.points, self.measure = figure, points, len(points)
        self.dimension, self.columns = 0, int(len(points) > 1)

    def place(self, cube: Array) -> tuple[Array, bool]:
        return self.points[pick(np.ones(len(self.points)), cube.sum(axis=1))[0]], True

    def rule(self, order: int) -> Rule:
        return self.points, np.ones(len(self.points))


class Intervals(Piece):
    dimension = columns = 1

    def __init__(self, figure: Figure) -> None:
        self.figure, self.axis = figure, figure.axes[0]
        _, self.starts, self.stops = figure.chords(np.zeros((1, 1)), np.ones(1), self.axis)
        self.measure = float(np.sum(self.stops - self.starts)) * self.axis.length

    def place(self, cube: Array) -> tuple[Array, bool]:
        lengths = self.stops - self.starts
        index, fraction = pick(lengths, cube[:, 0]) if len(lengths) > 1 else (0, cube[:, 0])
        return self.axis.at(self.starts[index] + lengths[index] * fraction)[:, None], True

    def rule(self, order: int) -> Rule:
        nodes, weights = gauss(self.starts, self.stops, order)
        x = self.axis.at(nodes.ravel())
        return x[:, None], weights.ravel() * self.axis.length * self.axis.stretch(x)


def pick(weights: Array, s: Array) -> tuple[Array, Array]:
    """Lay the weights end to end over [0, 1]: in which does each `s` fall, and how far along it?"""
    ends = np.cumsum(weights)
    index = np.minimum(np.searchsorted(ends, s * ends[-1], side="right"), len(ends) - 1)
    return index, np.clip(1 + (s * ends[-1] - ends[index]) / weights[index], 0, 1)


@dataclass(frozen=True, eq=False)
class Polar:
    """An ellipsoid or a cylinder, as rays from its centre or axis."""

    centre: Array
    radii: Array  # semi-axes, as rows
    lengthwise: Array  # unit vectors along a cylinder
    span: Array  # the least and greatest distance along each of those

    @staticmethod
    def of(level: Level, figure: Figure) -> Polar | None:
        if not isinstance(level, Quadric) or len(level.principal[1]) < 2:
            return None
        centre, radii, lengthwise = level.principal
        terms = lengthwise * np.where(np.abs(lengthwise) > 1e-14, figure.box[:, None], 0)
        span = np.stack([terms.min(axis=0).sum(axis=1), terms.max(axis=0).sum(axis=1)])
        polar = Polar(centre, radii, lengthwise, span)
        for cap in figure.enclosing:
            if isinstance(cap, Flat) and len(lengthwise) == 1 and polar.is_square_to(cap):
                rate = float(cap.slope @ lengthwise[0])
                span[int(rate < 0)] = (max if rate > 0 else min)(span[int(rate < 0), 0], -cap.offset / rate)
        return polar if np.isfinite(span).all() and np.all(span[0] < span[1]) else None

    @property
    def rank(self) -> int:
        return len(self.radii)

    @property
    def columns(self) -> int:
        return sphere_columns(self.rank) + len(self.lengthwise)

    @property
    def volume(self) -> float:
        return ball_volume(self.rank) * float(np.prod(np.sqrt(squares(self.radii))) * np.prod(np.diff(self.span.T)))

    def is_square_to(self, plane: Flat) -> bool:
        return bool(np.all((self.radii @ plane.slope) ** 2 < 1e-24 * squares(self.radii) * squares(plane.slope)))

    def rays(self, cube: Array) -> tuple[Array, Array]:
        """Where each ray starts, and its unit vector in the frame of the semi-axes."""
        split = sphere_columns(self.rank)
        along = self.span[0] + (self.span[1] - self.span[0]) * cube[:, split:]
        return self.centre + along @ self.lengthwise, sphere_points(self.rank, cube[:, :split])

    def is_symmetric(self, level: Level) -> bool:
        """Whether a level cuts all rays from one start alike, or not at all."""
        if isinstance(level, Flat):
            reach = math.sqrt(squares(self.radii @ level.slope)) * (1 - 1e-12)
            ends = level.value(self.centre + self.span @ self.lengthwise)
            return self.is_square_to(level) or bool(np.all(ends >= reach) or np.all(ends <= -reach))
        if not isinstance(level, Quadric):
            return False
        axes, drift = self.radii @ level.matrix, (self.span[1] - self.span[0]) @ self.lengthwise @ level.matrix
        offset = self.centre @ level.matrix + level.shift
        similar = np.allclose(axes @ axes.T / squares(axes[0]), np.eye(self.rank), atol=1e-12, rtol=0)
        return similar and squares(offset) + squares(drift) < 1e-22


class Volume(Piece):
    """A figure of two or more dimensions, swept by parallel lines or by the rays of a quadric that holds it."""

    def __init__(self, figure: Figure) -> None:
        self.figure, self.dimension = figure, figure.dimension
        self._sweep()
        if self.acceptance < _LEAST_ACCEPTANCE and self.dimension == 2 and (box := self.bounds()) is not None:
            self.figure = figure.within(box) or figure
            self._sweep()
        self._rejects = self.acceptance >= _LEAST_ACCEPTANCE
        self.acceptance = min(self.acceptance, 1.0) if self._rejects else 1.0

    def _sweep(self) -> None:
        figure = self.figure
        self._gross, self._polar = math.prod(axis.length for axis in figure.axes), None
        for level in figure.enclosing:
            polar = Polar.of(level, figure) if isinstance(level, Quadric) and level.scale > 0 else None
            if polar and polar.volume < self._gross and all(axis.finite for axis in figure.axes):
                self._gross, self._polar = polar.volume, polar
        self._power, self._axis = (self._polar.rank, UNIT) if self._polar else (1, figure.axes[-1])
        self.columns = 1 + (self._polar.columns if self._polar else self.dimension - 1)
        count = 256 if self.dimension == 2 else 2048
        _, starts, stops = figure.chords(*self._lines(uniform_source()(count, self.columns - 1)), self._axis)
        self.acceptance = float(np.sum(stops**self._power - starts**self._power)) / count
        self.measure = self._gross * self.acceptance

    def _lines(self, cube: Array) -> tuple[Array, Array]:
        if self._polar:
            origins, directions = self._polar.rays(cube)
            return origins, directions @ self._polar.radii
        return self.figure.at(cube), np.broadcast_to(np.eye(self.dimension)[-1], (len(cube), self.dimension))

    def place(self, cube: Array) -> tuple[Array, Array | bool]:
        if self._rejects:
            origins, directions = self._lines(cube[:, :-1])
            points = origins + self._axis.at(cube[:, -1:] ** (1 / self._power)) * directions
            return points, self.figure.holds(points)
        bases = cube[:, :-1] if len(cube) >= 256 else np.vstack([cube[:, :-1], uniform_source()(256, self.columns - 1)])
        origins, directions = self._lines(bases[np.argsort(bases[:, 0])])
        rows, starts, stops = self.figure.chords(origins, directions, self._axis)
        if not len(rows):
            return origins[: len(cube)], False
        masses = stops**self._power - starts**self._power
        # Chords are drawn by their mass. Equal steps, dealt out in the order of a column, draw each about once.
        index = pick(masses, (np.argsort(np.argsort(cube[:, 0])) + cube[0, -1]) / len(cube))[0]
        s = (starts[index] ** self._power + masses[index] * cube[:, -1]) ** (1 / self._power)
        return origins[rows[index]] + self._axis.at(s)[:, None] * directions[rows[index]], True

    @cached_property
    def _edge(self) -> list[Arc]:
        return edge(self.figure)

    def bounds(self) -> Array | None:
        """The least box round a plane figure, if its edge tells."""
        if not self._edge or not all(axis.finite for axis in self.figure.axes):
            return None
        points = np.vstack([points for arc in self._edge for points in (arc.points(3), arc.turns(0), arc.turns(1))])
        box = np.stack([points.min(axis=0), points.max(axis=0)])
        for side, index in np.ndindex(2, 2):  # a side of the box may be the edge, though no level says so
            inner = self.figure.slice(index, self.figure.axes[index].at(np.array(abs(side - 1e-9))).item())
            if inner and Intervals(inner).measure > 1e-3 * inner.sizes[0]:
                box[side, index] = self.figure.box[side, index]
        return box if np.all(box[0] < box[1]) else None

    def rule(self, order: int) -> Rule | None:
        polar = self._polar
        if polar and len(polar.lengthwise) <= 1 and all(map(polar.is_symmetric, self.figure.levels)):
            return self._polar_rule(polar, order)
        if self.dimension > 3:
            return None
        axis = self.figure.axes[0]
        breaks, crowded = self._breaks_of_edge() if self.dimension == 2 else self._breaks_of_levels()
        nodes, weights = gauss(breaks[:-1], breaks[1:], order, crowded)
        x = axis.at(nodes.ravel())
        weights = weights.ravel() * axis.length * axis.stretch(x)
        if self.dimension == 2:
            origins = self.figure.at(nodes.reshape(-1, 1))
            upward = np.broadcast_to([0.0, 1.0], origins.shape)
            return self._along(origins, upward, weights * self.figure.axes[1].length, order, None)
        rules = []
        for value, weight in zip(x, weights):
            layer = self.figure.slice(0, value)
            if layer and (inner := Volume(layer).rule(order)):
                rules.append(product((np.array([[value]]), np.array([weight])), inner))
        return np.vstack([points for points, _ in rules]), np.concatenate([weights for _, weights in rules])

    def _along(self, origins: Array, directions: Array, weights: Array, order: int, polar: Polar | None) -> Rule:
        """Gauss nodes on the chords of weighted lines."""
        axis, power = (UNIT, polar.rank) if polar else (self.figure.axes[-1], 1)
        rows, starts, stops = self.figure.chords(origins, directions, axis)
        nodes, inner = gauss(starts, stops, order)
        t = axis.at(nodes)
        points = origins[rows, None] + t[..., None] * directions[rows, None]
        inner = weights[rows, None] * inner * axis.stretch(t) * power * nodes ** (power - 1)
        return points.reshape(-1, self.dimension), inner.ravel()

    def _polar_rule(self, polar: Polar, order: int) -> Rule:
        starts: Rule = (polar.centre[None], np.ones(1))
        if len(polar.lengthwise):
            [along], (low, high) = polar.lengthwise, polar.span[:, 0]
            caps = [cap for cap in self.figure.levels if isinstance(cap, Flat) and polar.is_square_to(cap)]
            breaks = _distinct(Axis(low, high).unit(np.array([-cap.offset / (cap.slope @ along) for cap in caps])))
            nodes, weights = gauss(breaks[:-1], breaks[1:], order)
            starts = polar.centre + (low + (high - low) * nodes.reshape(-1, 1)) * along, weights.ravel()
        pairs, weights = product(starts, sphere_rule(polar.rank, order))
        origins, directions = pairs[:, : self.dimension], pairs[:, self.dimension :] @ polar.radii
        return self._along(origins, directions, weights * polar.volume, order, polar)

    def _breaks_of_edge(self) -> tuple[Array, Array]:
        """Where chords stop varying smoothly with the first coordinate, and how to crowd the nodes in between."""
        axis = self.figure.axes[0]
        marks = [axis.unit(np.concatenate([arc.points(2), arc.turns(0)])[:, 0]) for arc in self._edge]
        # The runs of an implicit curve join smoothly, but to break there too does no harm.
        breaks = _distinct(np.concatenate([np.empty(0), *marks]))
        crowded = np.zeros(len(breaks) - 1, dtype=int)
        for arc, own in zip(self._edge, marks):
            beside = (breaks[1:] > own.min() + 1e-10) & (breaks[:-1] < own.max() - 1e-10)
            crowded[beside] = np.maximum(crowded[beside], crowding(arc))
        return breaks, crowded

    def _breaks_of_levels(self) -> tuple[Array, int]:
        """In three dimensions only the plainest breaks are known: where surfaces begin and end."""
        marks = [end for level in self.figure.levels for end in level.extent[:, 0]]
        curved = not all(isinstance(level, Flat) for level in self.figure.levels)
        for level in self.figure.levels:
            if isinstance(level, Flat) and not level.slope[1:].any():
                marks.append(-level.offset / level.slope[0])
        return _distinct(self.figure.axes[0].unit(np.array(marks))), int(curved)


def _distinct(marks: Array) -> Array:
    """0, the marks in order, and 1, without repeats."""
    ordered = np.sort(np.concatenate([[0.0], marks, [1.0]]))
    return np.array([*(a for a, b in pairwise(ordered) if b - a > 1e-11), 1.0])


def fill(figure: Figure | None) -> Piece | None:
    """The whole of a figure, or None if it is empty."""
    if figure is None:
        return None
    if not figure.dimension:
        point = np.zeros((1, 0))
        return Points(figure, point) if figure.holds(point)[0] else None
    piece = Intervals(figure) if figure.dimension == 1 else Volume(figure)
    return piece if piece.measure > 0 else None
