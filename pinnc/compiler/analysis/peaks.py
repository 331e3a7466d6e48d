"""Narrow features: a peak or a front in a known function, or in a first rough solution."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from pinnc.compiler.analysis.narrow import NARROW, Feature, features_of, free_coordinates
from pinnc.compiler.probe import Columns, sample
from pinnc.compiler.statements import Lowered, Peak
from pinnc.geometry.domain import Coordinate, Domain
from pinnc.graph.calculus import derivative
from pinnc.graph.nodes import Node, is_switch, walk
from pinnc.graph.program import evaluate

_SAME = 1e-11  # of the interval: switches that lie closer are one
_STEEP = 1 / 3  # of the interval: a line is laid through whatever varies over less
_SLIVER, _SPECK = 1 / 60, 1 / 2000  # of an interval, and of a volume
_BROAD = 1 / 5  # of an interval: anything wider does not count as a peak
_MOST = 5  # along one coordinate; more than that is a texture
_LINES = 5
DETAIL = 1e-4  # the height, against the whole, of the least peak that matters


def _slivers(features: Sequence[Feature], coordinates: Sequence[Coordinate]) -> Iterator[Peak]:
    """Where tests or tables switch on and off again within so short a stretch that points might all miss it."""
    for c in coordinates:
        along = [feature for feature in features if c.name in feature.scales]
        marks = [c.low, c.high, *(feature.centre[c.name] for feature in along if not feature.scales[c.name])]
        marks += [end[c.name] for feature in along if feature.scales[c.name] for end in (feature.low, feature.high)]
        widest = max(_SLIVER, _SPECK ** (1 / max((len(feature.scales) for feature in along), default=1)))
        for first, last in pairwise(sorted(marks)):
            if _SAME < (last - first) / (c.high - c.low) < widest:
                yield Peak(c.name, (first + last) / 2, last - first, -math.log(DETAIL))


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
    within: np.ndarray | np.bool_ = np.True_
    if domain.regions or domain.test is not None:  # what it does in a hole or outside is of no account
        inside = domain.contains(dict(zip(lines, map(np.ravel, np.broadcast_arrays(*lines.values())))))
        inside = inside.reshape(-1, len(grid))
        values, within = np.broadcast_to(values, inside.shape)[inside], inside.any(0)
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
        # A line that only grazes the domain shows too little of a function to tell its width.
        if 0 < width < min(_BROAD * (high - low), taken[index] / 2) and height > noise and (within & ~own).any():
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


def peaks_in_data(problem: Lowered) -> Iterator[Peak]:
    for statement in problem.statements:
        free = [c for c in free_coordinates(statement) if not c.is_infinite]
        functions = statement.known_functions
        switches = [node for node in walk(functions) if node.op in ("positive", "lookup")]
        yield from _slivers([f for f in features_of(switches, free) if f.is_switch], free)
        for function in functions:
            features = [feature for feature in features_of([function], free, _STEEP) if not feature.is_switch]
            is_smooth = not any(is_switch(node) for node in walk([function]))
            lines: list[tuple[Columns, dict[str, float]]] = [(sample(statement.patch, _LINES), {})] * is_smooth
            for centre in (feature.centre for feature in features[: 2 * _MOST]):
                lines.append((sample(statement.patch, 1) | {x: np.array([at]) for x, at in centre.items()}, centre))
            for through, centre in lines:
                for c in (c for c in free if c.name in function.variables):
                    around = [centre[c.name]] if c.name in centre else []
                    yield from peaks_along(function, c, through, around, DETAIL, problem.domain)
