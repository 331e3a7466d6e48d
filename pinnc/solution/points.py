"""The points at which a solution is asked for."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from pinnc.compiler.statements import FAR
from pinnc.errors import DataError
from pinnc.frontend.capitals import respelled
from pinnc.frontend.spelling import suggestion
from pinnc.frontend.units import conversion
from pinnc.geometry.domain import Boundary, Domain, Place
from pinnc.geometry.levels import unit
from pinnc.geometry.patches import boundary, patches
from pinnc.system import Unit
from pinnc.training.result import Pieces

Columns = dict[str, np.ndarray]

QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\[([^\[\]]*)\]\s*")
_GROWING = 1.1  # over the last three decades of distance; a logarithm gains 1.25


class PointError(DataError):
    """A point at which there is no value. `index` counts through the points, once they are broadcast and flat."""

    def __init__(self, cause: str, remedy: str, index: int) -> None:
        super().__init__(cause, remedy)
        self.index = index

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause, self.remedy, self.index), self.__dict__


def spell(points: Mapping[str, np.ndarray], index: int) -> str:
    return ", ".join(f"{name} = {column.flat[index]:.12g}" for name, column in points.items())


def checked(
    given: Mapping[str, Any], needed: Collection[str], domain: Domain, units: Mapping[str, Unit] | None = None
) -> Columns:
    """Real arrays of one shape, in the order of the coordinates, at points of the domain."""
    for name in given:
        if name not in domain.names:
            remedy = suggestion(name, domain.names, f"The coordinates are {', '.join(domain.names)}.")
            raise DataError(f"{name} is not a coordinate", remedy)
    if missing := [name for name in domain.names if name in needed and name not in given]:
        raise DataError(
            f"no value is given for {', '.join(missing)}", "Give each coordinate that the value depends on."
        )
    arrays = {
        name: _real(name, _in_si(name, given[name], (units or {}).get(name))) for name in domain.names if name in given
    }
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


def check_horizon(points: Columns, pieces: Pieces) -> None:
    """Refuses points beyond the last window of a solution that did not come to rest."""
    if (axis := pieces.axis) is None or axis not in points:
        return
    for end, side, words in ((0, -1, "from {} on"), (-1, 1, "up to {}")):
        if pieces.pieces[end].is_void and (beyond := side * points[axis] >= side * pieces.joints[end]).any():
            known = words.format(f"{axis} = {pieces.joints[end]:.6g}")
            raise DataError(
                f"the solution is known only {known}, not at {axis} = {points[axis][beyond][0]:.6g}",
                "The report says why. If the interval is endless, solve on a finite one that reaches far enough.",
            )


def check_bounded(points: Columns, domain: Domain, values: Callable[[Columns], np.ndarray]) -> None:
    """A field is read at `FAR` for all points beyond, which is right only if it has levelled off.

    The last axis of the `values` runs over the points.
    """
    for c in (domain[name] for name in points if not domain[name].axis.finite):
        if (beyond := np.abs(points[c.name]) > FAR * c.reach).any():
            some = {name: column[beyond] for name, column in points.items()}
            near, before, last = (
                np.abs(values(some | {c.name: c.origin + np.sign(some[c.name]) * c.reach * distance}))
                for distance in (1.0, 1e-3 * FAR, FAR)
            )
            if ((last > _GROWING * before) & (before > near)).any():
                cause = f"the solution grows without bound, and is known only for |{c.name}| up to {FAR * c.reach:.3g}"
                raise DataError(cause, "Ask for a point within that, or for a derivative that levels off.")


def one_point(given: Mapping[str, Any], domain: Domain) -> dict[str, float]:
    """A value for each of some coordinates."""
    point = checked(given, (), domain)
    if any(column.size != 1 for column in point.values()):
        raise DataError("`at` has more than one value for a coordinate", "Give one number for each.")
    return {name: column.item() for name, column in point.items()}


def _in_si(name: str, value: Any, own: Unit | None) -> Any:
    """A value may carry a unit, as the text "5 [mm]" and a quantity of Pint do."""
    if isinstance(value, str) and (match := QUANTITY.fullmatch(value)):
        value, text = float(match[1]), match[2].strip()
    elif hasattr(value, "to_base_units"):
        value, text = value.magnitude, f"{value.units:C}"
    else:
        return value
    return _converted(name, text, value, own)


def column_in_si(
    units: Mapping[str, Unit], name: str, text: str, values: np.ndarray, is_in_capitals: bool
) -> np.ndarray:
    """Of a file of points. `units` are those of the problem's names."""
    if not text:
        return values
    powers = conversion(own.text or "dimensionless").powers if (own := units.get(name)) else None
    return _converted(
        name, respelled(text, powers, (each.text for each in units.values()), is_in_capitals), values, own
    )


def _converted(name: str, text: str, value: Any, own: Unit | None) -> np.ndarray:
    """From the unit `text` to SI. `own` is the unit of the coordinate."""
    scale, offset, powers = conversion(text)
    if own and powers != conversion(own.text or "dimensionless").powers:
        raise DataError(f"{name} cannot be in {text}", f"Its dimension is that of {own.text or 'a plain number'}.")
    return _real(name, value) * float(scale) + float(offset)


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
