"""The points at which a solution is asked for."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pinnc.errors import DataError
from pinnc.frontend.spelling import suggestion
from pinnc.geometry.domain import Boundary, Domain, Place
from pinnc.geometry.levels import unit
from pinnc.geometry.patches import boundary, patches

Columns = dict[str, np.ndarray]


class PointError(DataError):
    """A point at which there is no value. `index` counts through the points, once they are broadcast and flat."""

    def __init__(self, cause: str, remedy: str, index: int) -> None:
        super().__init__(cause, remedy)
        self.index = index

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause, self.remedy, self.index), self.__dict__


def spell(points: Mapping[str, np.ndarray], index: int) -> str:
    return ", ".join(f"{name} = {column.flat[index]:.12g}" for name, column in points.items())


def checked(given: Mapping[str, Any], needed: Collection[str], domain: Domain) -> Columns:
    """Real arrays of one shape, in the order of the coordinates, at points of the domain."""
    for name in given:
        if name not in domain.names:
            remedy = suggestion(name, domain.names, f"The coordinates are {', '.join(domain.names)}.")
            raise DataError(f"{name} is not a coordinate", remedy)
    if missing := [name for name in domain.names if name in needed and name not in given]:
        raise DataError(
            f"no value is given for {', '.join(missing)}", "Give each coordinate that the value depends on."
        )
    arrays = {name: _real(name, given[name]) for name in domain.names if name in given}
    try:
        points = dict(zip(arrays, np.broadcast_arrays(*arrays.values())))
    except ValueError:
        shapes = ", ".join(f"{name} has shape {array.shape}" for name, array in arrays.items())
        remedy = "Give arrays of one shape, or for a grid shapes that broadcast, as in x=xs[:, None], t=ts."
        raise DataError(f"the coordinates do not fit together: {shapes}", remedy) from None
    if not (inside := domain.contains(points)).all():
        index = int(np.argmin(inside))
        ranges = ", ".join(f"{name} in [{domain[name].low:.12g}, {domain[name].high:.12g}]" for name in points)
        extent = "a shape within " * bool(domain.regions or domain.test is not None) + ranges
        raise PointError(f"the point {spell(points, index)} lies outside the domain", f"It is {extent}.", index)
    return points


def one_point(given: Mapping[str, Any], domain: Domain) -> dict[str, float]:
    """A value for each of some coordinates."""
    point = checked(given, (), domain)
    if any(column.size != 1 for column in point.values()):
        raise DataError("`at` has more than one value for a coordinate", "Give one number for each.")
    return {name: column.item() for name, column in point.items()}


def _real(name: str, value: Any) -> np.ndarray:
    try:
        return np.asarray(value).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError, RuntimeError):
        raise DataError(f"{name} is not a real number or an array of them", "Give numbers.") from None


def normals(points: Columns, domain: Domain) -> Columns:
    """The outward normal at points of the boundary, given flat. At a corner it is that of one of the sides."""
    count = len(points[domain.space[0]])
    found, waiting = {name: np.zeros(count) for name in domain.space}, np.arange(count)
    for patch in patches(domain, Place((Boundary(),))) if boundary(domain) else ():
        for factor in (factor for factor in patch.factors if factor.outward and patch.surface):
            on = patch.contains({name: points[name][waiting] for name in domain.space})
            rows, waiting = waiting[on], waiting[~on]
            if len(rows) and factor.outward:
                vectors = unit(factor.outward(np.column_stack([points[name][rows] for name in factor.names])))
                for name, component in zip(factor.names, vectors.T):
                    found[name][rows] = component + 0.0
    if len(waiting):
        cause = f"the point {spell(points, waiting[0])} is not on the boundary, so it has no normal"
        raise PointError(cause, "Use `normal` and `dn` at points of the boundary, or in an integral on it.", waiting[0])
    return {f"normal.{name}": column for name, column in found.items()}
