"""The domain of a problem, and places in it, as values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import sympy as sp

from pinnc.geometry.shapes import Shape


@dataclass(frozen=True)
class Coordinate:
    """For a coordinate that ranges over a shape, `low` and `high` bound the shape."""

    name: str
    low: float
    high: float
    role: Literal["space", "time", "parameter"] = "space"
    periodic: bool = False
    reach: float = 1.0  # of an infinite interval: half of the samples fall within this distance of its end, or of 0


@dataclass(frozen=True)
class Region:
    """Coordinates of space that range over a shape."""

    names: tuple[str, ...]
    shape: Shape


@dataclass(frozen=True)
class Domain:
    """The product of intervals and regions, cut down to where `test` holds."""

    coordinates: tuple[Coordinate, ...]
    regions: tuple[Region, ...] = ()
    test: sp.Basic | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(coordinate.name for coordinate in self.coordinates)

    @property
    def space(self) -> tuple[str, ...]:
        return tuple(coordinate.name for coordinate in self.coordinates if coordinate.role == "space")

    @property
    def time(self) -> Coordinate | None:
        return next((coordinate for coordinate in self.coordinates if coordinate.role == "time"), None)

    def __getitem__(self, name: str) -> Coordinate:
        return self.coordinates[self.names.index(name)]


@dataclass(frozen=True)
class Boundary:
    """The whole boundary in space, periodic faces aside."""


@dataclass(frozen=True)
class Plane:
    name: str
    value: float


Part = Boundary | Plane | Region  # a Region stands for the part of the boundary that its shape makes


@dataclass(frozen=True)
class Place:
    """Where a statement holds: on any of `parts` (inside, if there are none), less `excluded`.

    All of that is restricted to the coordinates fixed by `at`, and to `where`.
    """

    parts: tuple[Part, ...] = ()
    excluded: tuple[Part, ...] = ()
    at: tuple[Plane, ...] = ()
    where: sp.Basic | None = None
