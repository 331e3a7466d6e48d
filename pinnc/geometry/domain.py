"""The domain of a problem, and places in it, as values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import sympy as sp

from pinnc.errors import ProblemError
from pinnc.geometry.shapes import Box, Shape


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

    def contains(self, points: Mapping[str, np.ndarray]) -> np.ndarray:
        result = np.array(True)
        for c in self.coordinates:
            if c.name in points:
                slack = 1e-9 * (c.high - c.low if np.isfinite(c.high - c.low) else c.reach)
                result = result & (points[c.name] >= c.low - slack) & (points[c.name] <= c.high + slack)
        return result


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


def build_domain(
    coordinates: Iterable[Coordinate], regions: Iterable[Region] = (), test: sp.Basic | None = None
) -> Domain:
    """Check a domain, bound the coordinates that range over shapes, and turn plain boxes into intervals."""
    by_name = {coordinate.name: coordinate for coordinate in coordinates}
    kept = []
    for region in regions:
        if len(region.names) != region.shape.dimension:
            raise ProblemError(
                f"({', '.join(region.names)}) cannot range over a shape in {region.shape.dimension} dimensions.",
                "Give one coordinate for each dimension of the shape.",
            )
        for name, (low, high) in zip(region.names, region.shape.bounds):
            by_name[name] = replace(by_name[name], low=low, high=high)
        if not isinstance(region.shape, Box):
            kept.append(region)
    for coordinate in by_name.values():
        if not coordinate.low < coordinate.high:
            raise ProblemError(
                f"The domain is empty: {coordinate.name} runs from {coordinate.low:g} to {coordinate.high:g}.",
                "Write the lower end first, and make the ends differ.",
            )
    return Domain(tuple(by_name.values()), tuple(kept), test)
