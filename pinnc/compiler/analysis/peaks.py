"""Narrow features: a peak or a front in a known function, or in a first rough solution."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from pinnc.compiler.analysis.zeros import zeros_along
from pinnc.compiler.probe import Columns, sample
from pinnc.compiler.statements import Lowered, Peak
from pinnc.geometry.domain import Coordinate, Domain
from pinnc.graph.calculus import derivative, partials
from pinnc.graph.nodes import ZERO, Node, walk
from pinnc.graph.program import evaluate

NARROW = 1 / 16  # of the interval
_SLIVER, _SPECK = 1 / 60, 1 / 2000  # of an interval, and of a volume
_BROAD = 1 / 5
_MOST = 5  # along one coordinate; more than that is a texture
_LINES = 5


def _lowest(depth: Node, points: Columns, coordinates: Sequence[Coordinate]) -> Columns:
    """The point at which a smooth function is least, by Newton's method from the best of some points."""
    best = np.argmin(np.nan_to_num(evaluate(depth, points), nan=np.inf))
    point = {name: column[best : best + 1] for name, column in points.items()}
    along = [c for c in coordinates if c.name in depth.variables]
    jets = [(c, derivative(depth, c.name), derivative(depth, c.name, 2)) for c in along]
    for c, slope, curvature in jets * 4:
        if (bend := evaluate(curvature, point)) > 0:
            # A full step overshoots the tip of a cone, such as a distance has.
            steps = np.nan_to_num(evaluate(slope, point) / bend) * np.geomspace(1, 1e-6, 200)
            tried = np.clip(point[c.name] - steps, c.low, c.high)
            point[c.name] = tried[[np.argmin(np.nan_to_num(evaluate(depth, point | {c.name: tried}), nan=np.inf))]]
    return point


def _summits(function: Node, points: Columns, coordinates: Sequence[Coordinate]) -> Iterator[Columns]:
    """Where a peak may hide between any points that one could draw. Its argument is smooth, and shows the way."""
    for node in (node for node in walk([function]) if node.variables):
        if node.op == "exp":
            yield _lowest(-node.args[0], points, coordinates)
        elif node.op in ("sech", "tanh", "erf", "erfc", "atan") or (node.op == "power" and node.data < 0):
            yield _lowest(node.args[0] if node.op == "power" else node.args[0] ** 2, points, coordinates)


def _slivers(
    functions: list[Node], points: Columns, coordinates: Sequence[Coordinate], detail: float
) -> Iterator[Peak]:
    """Where tests switch on and off again within so short a stretch that points might all miss it."""
    levels = [node.args[0] for node in walk(functions) if node.op == "positive"]
    for c in coordinates if levels else ():
        found = [np.array([c.low, c.high])]
        for level in (level for level in levels if c.name in level.variables):
            rare = -np.sign(np.median(evaluate(level, points))) or 1.0  # the sign that it seldom has
            found.append(zeros_along(level, c, _lowest(-rare * level, points, coordinates)))
        marks, length = np.unique(np.concatenate(found)), c.high - c.low
        marks = marks[np.append(True, np.diff(marks) > 1e-11 * length)]
        widest = max(_SLIVER, _SPECK ** (1 / max(len(level.variables) for level in levels)))
        for first, last in pairwise(marks.tolist()):
            if last - first < widest * length:
                yield Peak(c.name, (first + last) / 2, last - first, -math.log(detail))


def peaks_along(
    function: Node, coordinate: Coordinate, through: Columns, around: Iterable[float], noise: float, domain: Domain
) -> list[Peak]:
    """On the lines through some points, which are looked at closely `around` some positions.

    A peak's width is the ratio of its second derivative to its third. Those lower than `noise` are passed over.
    """
    low, high, name = coordinate.low, coordinate.high, coordinate.name
    offsets = (high - low) * np.geomspace(1e-9, 0.02, 80)
    grid = np.unique(
        np.concatenate([np.linspace(low, high, 1201), *(x + side * offsets for x in around for side in (-1, 1))])
    )
    grid = grid[(low <= grid) & (grid <= high)]
    lines = {key: column[:, None] for key, column in through.items()} | {name: grid[None]}
    values, second, third = (evaluate(derivative(function, name, order), lines) for order in (0, 2, 3))
    if domain.regions or domain.test is not None:  # what it does in a hole or outside is of no account
        inside = domain.contains(dict(zip(lines, map(np.ravel, np.broadcast_arrays(*lines.values())))))
        inside = inside.reshape(-1, len(grid))
        values = np.broadcast_to(values, inside.shape)[inside]
        second, third = np.where(inside, second, 0), np.where(inside, third, 0)
    if not values.size or not all(
        np.isfinite(part).all() for part in (values, second, third)
    ):  # singular, which is more than narrow
        return []
    second, third, spread = np.abs(second).max(0), np.abs(third).max(0), np.ptp(values) + 1e-13 * np.abs(values).max()
    padded, rooms = np.pad(third, 1), np.gradient(grid)
    summits = np.flatnonzero((third > padded[:-2]) & (third >= padded[2:]))
    found: list[tuple[float, Peak]] = []
    taken = np.full(len(grid), np.inf)  # the width of the peak that a point belongs to
    for index in summits[np.argsort(-third[summits])][: 10 * _MOST]:
        gaps = grid - grid[index]
        gaps = (gaps + (high - low) / 2) % (high - low) - (high - low) / 2 if coordinate.periodic else gaps
        # The nearest distance within which the second derivative has risen as far as it will.
        order = np.argsort(np.abs(gaps))
        reached = np.maximum.accumulate(second[order])
        bend = reached[np.argmax(np.append(np.abs(gaps[order]) * third[index] > 3 * reached, True)[: len(grid)])]
        width = 2.5 * bend / third[index]
        own, height = np.abs(gaps) < 2 * width, bend * width**2 / 4 / spread
        if 0 < width < min(_BROAD * (high - low), taken[index] / 2) and height > noise:
            centre = grid[index] + np.average(gaps[own], weights=(third[own] / third[index]) ** 2 * rooms[own])
            found.append((height, Peak(name, float(centre), float(width), math.log(3 * min(height, 1) / noise))))
            taken = np.where(np.abs(gaps) < 3 * width, np.minimum(taken, width), taken)
    found.sort(key=lambda entry: -entry[0])
    is_texture = len(found) > _MOST and found[_MOST][0] > 0.2 * found[0][0]
    peaks = [peak for _, peak in found[:_MOST]]
    # Broad ones matter only beside narrow ones, which would else take their resolution away.
    return [] if is_texture or all(peak.width > NARROW * (high - low) for peak in peaks) else peaks


def merged(peaks: Iterable[Peak]) -> tuple[Peak, ...]:
    """Of those at one place, the narrowest."""
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: peak.width):
        same_axis = [other for other in kept if other.coordinate == peak.coordinate]
        if len(same_axis) < 2 * _MOST and all(
            abs(other.centre - peak.centre) > peak.width or peak.width > 4 * other.width for other in same_axis
        ):
            kept.append(peak)
    return tuple(kept)


def turning_points(problem: Lowered) -> Iterator[Peak]:
    """Where a lower coefficient of a linear equation changes sign, and is large beside the highest one."""
    for statement in problem.equations:
        slopes = {leaf: slope for leaf, slope in partials(statement.residual).items() if not slope.trained}
        for field, c in ((field, problem.domain[name]) for field in problem.fields for name in problem.domain.space):
            order, length = problem.highest_order(field.name, c.name), c.high - c.low
            if (top := slopes.get(field.read(**{c.name: order}))) is None or math.isinf(length):
                continue
            for lower in range(order):
                ratio = slopes.get(field.read(**{c.name: lower}), ZERO) / top
                if ratio.variables != {c.name}:
                    continue
                yield from peaks_along(
                    ratio, c, sample(statement.patch, 1), (c.low, c.high), 0.1, problem.domain
                )  # a pole just outside
                grid = np.linspace(c.low, c.high, 1001)
                values = evaluate(ratio, {c.name: grid})
                crossings = np.flatnonzero((np.sign(values[:-1]) != np.sign(values[1:])) & np.isfinite(values).all())
                for i in crossings[:_MOST]:
                    slope = (values[i + 1] - values[i]) / (grid[1] - grid[0])
                    if (width := abs(slope) ** (-1 / (order - lower + 1))) < NARROW * length / 4:
                        yield Peak(c.name, grid[i] - values[i] / slope, 2 * width, -math.log(problem.detail))


def peaks_in_data(problem: Lowered) -> Iterator[Peak]:
    for statement in problem.statements:
        free = [
            c for c in problem.domain.coordinates if c.name not in statement.fixed and math.isfinite(c.high - c.low)
        ]
        functions = statement.known_functions
        yield from _slivers(functions, sample(statement.patch), free, problem.detail)
        for function in functions:
            if any(node.op in ("positive", "bucket") for node in walk([function])):
                continue
            for through in (sample(statement.patch, _LINES), *_summits(function, sample(statement.patch), free)):
                for c in (c for c in free if c.name in function.variables):
                    yield from peaks_along(
                        function,
                        c,
                        through,
                        through[c.name] if len(through[c.name]) == 1 else (),
                        problem.detail,
                        problem.domain,
                    )
