"""The boundary of two-dimensional space as directed arcs: its corners, and polylines to draw."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pinnc.geometry.arcs import arcs
from pinnc.geometry.bodies import merge
from pinnc.geometry.domain import Domain, bodies
from pinnc.geometry.factors import Selection
from pinnc.geometry.levels import Array, squares, unit
from pinnc.geometry.rules import uniform_source
from pinnc.geometry.sampling import Patch
from pinnc.geometry.shapes import Point
from pinnc.geometry.surfaces import Surface


@dataclass(frozen=True)
class Corner:
    """The domain fills `angle` radians, anticlockwise from the first tangent to the second."""

    point: Point  # in the order of `Domain.space`
    surfaces: tuple[Surface, Surface]
    angle: float
    tangents: tuple[Point, Point]  # unit vectors that leave the corner along each surface


def _strands(space: Domain, surface: Surface, inner: bool = False) -> Iterator[tuple[Array, Array]]:
    """Points and unit tangents along each arc of a surface, with its positive side on the left."""
    selection = Selection(merge(bodies(space), space.names), (), surface, "interface" if inner else "boundary")
    assert selection.level
    for arc in arcs(selection.body.figure(selection.keep), selection.level):
        points = arc.points(129)
        tangents = unit(selection.level.gradient(points)) @ np.array([[0.0, -1.0], [1.0, 0.0]])
        way = 1 if (points[65] - points[64]) @ tangents[64] > 0 else -1
        yield points[::way], tangents[::way]


def corners_of(space: Domain, surfaces: tuple[Surface, ...]) -> tuple[Corner, ...]:
    strands = [(surface, *strand) for surface in surfaces for strand in _strands(space, surface)]
    ends = np.array([points[-1] for _, points, _ in strands])
    sizes = np.array([coordinate.axis.size for coordinate in space.coordinates])
    found = []
    for surface, points, tangents in strands:
        options = []
        for index in np.flatnonzero(squares((ends - points[0]) / sizes) < 1e-14):
            other, _, arriving = strands[index]
            (ax, ay), (bx, by) = pair = (_point(tangents[0]), _point(-arriving[-1]))
            angle = math.atan2(ax * by - ay * bx, ax * bx + ay * by)
            # The corner is best known from a flat side, whose coordinate is exact.
            exact = dict(side.fixed for side in (surface, other) if side.fixed)
            point = _point(np.array([exact.get(name, value) for name, value in zip(space.names, points[0])]))
            options.append(Corner(point, (surface, other), max(angle, 0) if angle > -1e-7 else angle + math.tau, pair))
        # Where the boundary touches itself, the narrowest angle is the one that the domain fills.
        if options and (corner := min(options, key=lambda option: option.angle)).surfaces[1] != surface:
            found.append(corner)
    return tuple(found)


def _point(vector: Array) -> Point:
    return tuple(float(value) + 0.0 for value in vector)


def polylines(space: Domain, surfaces: tuple[Surface, ...], patch: Patch | None) -> list[Array]:
    if patch is None:
        return [points for surface in surfaces for points, _ in _strands(space, surface)]
    surface = patch.surface or patch.interface
    if surface is None or not set(surface.names) <= set(space.names):
        return []
    others = {name: column[0] for name, column in patch.sample(1, uniform_source()).items()}
    lines = []
    for points, _ in _strands(space, surface, inner=patch.surface is None):
        kept = patch.contains({**others, **dict(zip(space.names, points.T))})
        runs = np.split(np.arange(len(points)), np.flatnonzero(np.diff(kept)) + 1)
        lines += [points[run] for run in runs if kept[run[0]]]
    return lines
