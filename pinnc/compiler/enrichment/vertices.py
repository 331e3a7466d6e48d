"""The points of a plane domain's boundary at which a solution may be singular, and polar coordinates round them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from pinnc.compiler.statements import Lowered, Quantity, Statement
from pinnc.compiler.trial.distances import closure
from pinnc.geometry.domain import Boundary, Domain, Place
from pinnc.geometry.patches import Corner, corners, outline, patches
from pinnc.graph.calculus import derivative
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import Node, call, variable, walk
from pinnc.graph.program import evaluate

_APART = 1e-6  # of the domain's size


def _size(domain: Domain) -> float:
    return math.hypot(*(domain[name].axis.size for name in domain.space))


def vertices(problem: Lowered) -> Iterator[Corner]:
    """The corners, then the points on a side at which a test in a condition, or its `where`, changes."""
    domain = problem.domain
    yield from corners(domain)
    taken = [corner.point for corner in corners(domain)]
    sides = {patch.surface: patch for patch in patches(domain, Place((Boundary(),)))}
    for statement in (s for s in problem.conditions if s.role == "boundary"):
        surface, where = statement.patch.surface, statement.equation.place.where
        tests = walk([statement.placed, *([] if where is None else [lower(where)])])
        levels = [n.args[0] for n in tests if n.op == "positive" and not n.trained and n.variables <= set(domain.space)]
        if surface is None or not levels:
            continue
        side = lower(surface.level)
        for level, line in ((level, line) for level in levels for line in outline(domain, sides[surface])):
            line = np.linspace(line[0], line[1], 257) if len(line) == 2 else line
            signs = evaluate(level, dict(zip(domain.space, line.T))) > 0
            for i in np.flatnonzero(signs[1:] != signs[:-1]):
                point = _meeting(domain, level, side, (line[i] + line[i + 1]) / 2)
                if all(math.dist(point, other) > _APART * _size(domain) for other in taken):
                    taken.append(point)
                    inward = _gradient(domain, side, point)
                    nx, ny = (inward / np.hypot(*inward)).tolist()
                    yield Corner(point, (surface, surface), math.pi, ((ny, -nx), (-ny, nx)))


def _gradient(domain: Domain, level: Node, point: Collection[float]) -> np.ndarray:
    return np.array([float(evaluate(derivative(level, name), dict(zip(domain.space, point)))) for name in domain.space])


def _meeting(domain: Domain, a: Node, b: Node, point: np.ndarray) -> tuple[float, ...]:
    for _ in range(6):
        values = [float(evaluate(level, dict(zip(domain.space, point)))) for level in (a, b)]
        point = point - np.linalg.lstsq([_gradient(domain, level, point) for level in (a, b)], values)[0]
    return tuple(point.tolist())


def conditions_beside(problem: Lowered, field: Quantity, corner: Corner) -> list[dict[int, Statement]]:
    """On each side of a vertex, a field's conditions by their highest derivative."""
    domain, sides = problem.domain, []
    for surface, tangent in zip(corner.surfaces, corner.tangents):
        beside = {
            x: np.array([c + 3 * _APART * _size(domain) * t]) for x, c, t in zip(domain.space, corner.point, tangent)
        }
        found = {}
        for statement in (s for s in problem.conditions if s.role == "boundary" and s.patch.surface == surface):
            orders = [sum(leaf.orders) for leaf in problem.field_reads(statement.residual) if leaf.name == field.name]
            if orders and (statement.patch.whole or statement.patch.contains(beside).all()):
                found[max(orders)] = statement
        sides.append(found)
    return sides


@dataclass(frozen=True)
class Polar:
    radius: Node  # about 1 at the far side of the domain
    angle: Node  # from the first side
    opening: float
    is_straight: bool  # both sides are lines of constant angle


def polar(domain: Domain, corner: Corner, metric: np.ndarray) -> Polar:
    """In the coordinates `metric @ (x, y)`, which make the operator a Laplacian.

    The angle is cut along the outer bisector. If that runs into the domain again, a Moebius map ends the cut.
    """
    first, second = (complex(*(metric @ tangent)) for tangent in corner.tangents)
    opening = float(np.angle(second / first) % (2 * math.pi)) or corner.angle
    bisector = first / abs(first) * np.exp(0.5j * opening)
    back = np.linalg.solve(metric, [bisector.real, bisector.imag])
    unit = _size(domain) / np.hypot(*back)
    offsets = [variable(name) - c for name, c in zip(domain.space, corner.point)]
    dx, dy = ((row[0] * offsets[0] + row[1] * offsets[1]) / unit for row in metric.tolist())
    along, across = bisector.real * dx + bisector.imag * dy + 1e-20, bisector.real * dy - bisector.imag * dx
    steps = np.linspace(0, 1, 400)[1:]
    hits = domain.contains({name: c - b * unit * steps for name, c, b in zip(domain.space, corner.point, back)})
    if hits.any():
        gap = steps[np.argmax(hits)] / 2
        divisor = (along + gap) ** 2 + across**2
        along, across = (along * (along + gap) + across**2) / divisor, across * gap / divisor
    radius = (along**2 + across**2) ** 0.5
    straight = not hits.any() and all(surface.kind == "plane" for surface in corner.surfaces)
    return Polar(
        radius / evaluate(radius, closure(domain)).max(), call("atan2", across, along) + opening / 2, opening, straight
    )
