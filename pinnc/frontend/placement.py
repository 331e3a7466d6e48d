"""Where an equation holds, as told by the places at which it reads its fields."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from pinnc.errors import ProblemError
from pinnc.frontend.places import needs_normal
from pinnc.frontend.scope import Scope
from pinnc.geometry.domain import Place, Plane
from pinnc.symbolic import algebra, calculus
from pinnc.symbolic.nodes import At, Partial, Quadrature, Read, Total, symbol
from pinnc.symbolic.outline import outline
from pinnc.system import MovingPlane

_BOUND = symbol("_bound")


class _Reading(NamedTuple):
    name: str
    slots: dict[str, sp.Expr]  # by coordinate, less those that an integral runs over
    differentiated: bool
    integrated: bool

    @property
    def placed(self) -> bool:
        return any(value != symbol(name) for name, value in self.slots.items())


def placing_names(scope: Scope, residual: sp.Expr) -> frozenset[str]:
    """Fields place a line. Unknown functions do so only where it has no field, as in `q(0) = 1`."""
    return frozenset(scope.mentioned(residual, "field") or scope.mentioned(residual, "unknown")) - scope.laws


def _readings(
    scope: Scope, node: sp.Basic, names: frozenset[str], values: Mapping[sp.Symbol, sp.Expr], differentiated: bool
) -> Iterator[_Reading]:
    if not outline(node).reads & names:
        return
    if isinstance(node, Read) and node.name in names:
        point = [_effective(slot, values) for slot in node.point]
        slots = {name: slot for name, slot in zip(scope.arguments[node.name], point) if slot != _BOUND}
        yield _Reading(node.name, slots, differentiated or any(node.orders), len(slots) < len(point))
        return
    inner = dict(values)
    if isinstance(node, At):
        inner |= {variable: _effective(value, values) for variable, value in zip(*node.args[1:])}
    elif isinstance(node, Quadrature | Total):
        inner |= dict.fromkeys(outline(node.args[1]).free, _BOUND)
    for index, argument in enumerate(node.args):
        below = differentiated or isinstance(node, Partial)
        yield from _readings(scope, argument, names, values if index else inner, below)


def _effective(slot: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    if any(values.get(variable) == _BOUND for variable in outline(slot).free):
        return _BOUND
    return calculus.substitute(slot, values)


def _plane(scope: Scope, name: str, value: sp.Expr) -> Plane | None:
    if (name, value) in scope.ends:
        return MovingPlane(name, scope.ends[name, value], value)
    return Plane(name, algebra.numeric(value).real) if algebra.is_constant(value) else None


def _common_place(scope: Scope, readings: list[_Reading]) -> dict[str, Plane]:
    slots = [(name, value) for reading in readings for name, value in reading.slots.items()]
    fixed = {name: plane for name, value in slots if (plane := _plane(scope, name, value))}
    same = all(_plane(scope, name, v) == fixed[name] if name in fixed else v == symbol(name) for name, v in slots)
    return fixed if same else {}


def _make_bare(scope: Scope, node: sp.Basic, names: frozenset[str], fixed: Mapping[str, Plane]) -> sp.Basic:
    if not fixed or not outline(node).reads & names:
        return node
    if isinstance(node, Read) and node.name in names:
        pairs = zip(scope.arguments[node.name], node.point)
        point = [symbol(name) if fixed.get(name, "free") == _plane(scope, name, slot) else slot for name, slot in pairs]
        return Read(node.name, node.orders, point)
    if isinstance(node, At):
        moved = {
            key: value
            for key, value in zip(*node.args[1:])
            if fixed.get(key.name, "free") != _plane(scope, key.name, value)
        }
        outside = {name: value for name, value in fixed.items() if symbol(name) not in moved}
        moved = {key: _make_bare(scope, value, names, fixed) for key, value in moved.items()}
        return calculus.substitute(_make_bare(scope, node.args[0], names, outside), moved)
    if isinstance(node, Partial | Total):  # a coordinate that varies in here cannot stand for its fixed value
        fixed = {name: value for name, value in fixed.items() if symbol(name) not in outline(node.args[1]).free}
    return algebra.rebuild(node, [_make_bare(scope, argument, names, fixed) for argument in node.args])


def settle(scope: Scope, residual: sp.Expr, place: Place) -> tuple[sp.Expr, Place]:
    """Move the place that all fields share out of the residual and into `Place.at`."""
    names = placing_names(scope, residual)
    readings = list(_readings(scope, residual, names, {}, False))
    if fixed := _common_place(scope, readings):
        residual = _make_bare(scope, residual, names, fixed)
        place = replace(place, at=tuple(fixed[name] for name in scope.roles if name in fixed))
        for part in place.parts:
            if isinstance(part, Plane) and fixed.get(part.name, part) != part:
                cause = f"the fields are read at {part.name} = {fixed[part.name].value:g}"
                raise ProblemError(f"{cause}, but the line is on another plane", "Give the place once.")
    elif not place.parts:
        placed = [reading for reading in readings if reading.placed]
        # A field of time alone is the same at every place.
        given = {name for reading in placed for name, value in reading.slots.items() if value != symbol(name)}
        bare = [each for each in readings if not each.placed and not each.integrated and given & each.slots.keys()]
        if placed and bare and not any(reading.differentiated for reading in bare):
            raise ProblemError(
                f"this line reads {placed[0].name} at a place and {bare[0].name} everywhere, which is ambiguous",
                f"Give {bare[0].name} its place too, or leave the fields bare and say where with `on`.",
            )
    on_boundary = place.parts or any(scope.roles[plane.name] == "space" for plane in place.at)
    if not on_boundary and needs_normal(residual):
        raise ProblemError("normal and dn exist only on the boundary", "Add `on boundary`, or name a part of it.")
    return residual, place
