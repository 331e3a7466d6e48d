"""Shapes as values: primitives, joined by `+`, `-` and `&`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Point = tuple[float, ...]


class Shape:
    def __add__(self, other: Shape) -> Shape:
        return Combination("+", self, other)

    def __sub__(self, other: Shape) -> Shape:
        return Combination("-", self, other)

    def __and__(self, other: Shape) -> Shape:
        return Combination("&", self, other)


@dataclass(frozen=True)
class Box(Shape):
    """`rectangle` and `box`."""

    intervals: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Ellipsoid(Shape):
    """`disk`, `ball` and `ellipse`."""

    centre: Point
    radii: Point


@dataclass(frozen=True)
class Polygon(Shape):
    vertices: tuple[Point, ...]


@dataclass(frozen=True)
class Cylinder(Shape):
    start: Point
    end: Point
    radius: float


@dataclass(frozen=True)
class Combination(Shape):
    operator: Literal["+", "-", "&"]
    left: Shape
    right: Shape
