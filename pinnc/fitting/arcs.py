"""A bounded control as a chain of arcs. On each it rests on a bound, or it is a series. The joints are unknowns too.

One series over all of the time would have to follow the kinks and jumps at the joints, and so converges slowly.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
from numpy.polynomial.chebyshev import chebvander
from numpy.polynomial.legendre import leggauss

from pinnc.fitting.functions import GROWTH, INSIDE, MOST_DEGREE, NEUTRAL, Range, Series
from pinnc.geometry.levels import Array
from pinnc.symbolic.algebra import choose, compare, rational
from pinnc.symbolic.nodes import symbol
from pinnc.system import Unknown

LOWER, FREE, UPPER = -1, 0, 1
_FIRST_DEGREE, _LEAST_DEGREE = 6, 2  # of the one arc at the start, and of any free arc
_STEEP = 2e-5  # of the time: a passage from bound to bound that stands for a jump
_SHORTEST = 4  # sampled points in an arc
_STRAYED = 0.25  # of a free arc: if its ends have moved further, its series is written anew
_OVERLAP = 0.1  # of a free arc: how far its series is followed beyond a joint
_NOTICED = 0.1  # of the aim: a smaller change is not tried
_PROBES = 6, 40  # degree of the probes on each arc, and what the whole time adds to that
_SIGNIFICANT = 3.0, 0.1  # a gain counts if it is so many times the tail of its series, or this share of its largest


class Arc(NamedTuple):
    start: float
    end: float
    side: int
    degree: int = -1  # of its series, if it has one

    @property
    def length(self) -> float:
        return self.end - self.start

    def holds(self, times: Array | float) -> Array:
        return np.less_equal(self.start, times) & np.less_equal(times, self.end)

    def basis(self, times: Array) -> Array:
        return chebvander(2 * (times - self.start) / self.length - 1, self.degree)

    def terms(self, time: sp.Symbol) -> list[sp.Expr]:
        return [Range(self.start, self.end, "closed").term(time, k) for k in range(self.degree + 1)]


@dataclass(frozen=True)
class Arcs(Series):
    """Its constants are those of the joints, then the terms of each free arc, and then those of the probes."""

    arcs: tuple[Arc, ...] = ()
    breaks: tuple[float, ...] = ()  # times at which the problem jumps: there a free arc ends, and its joint is fixed
    probes: tuple[Arc, ...] = ()  # where it rests: series that stay zero, whose slopes show what leaving would gain

    @property
    def is_first(self) -> bool:
        """Whether it is as it was begun: it knows nothing of its bounds yet."""
        return len(self.arcs) == len(self.breaks) + 1 and all(
            a.side == FREE and a.degree <= _FIRST_DEGREE for a in self.arcs
        )

    def is_shifted_from(self, old: Arcs) -> bool:
        """Whether it has the same arcs with other joints, and one of them is free."""
        is_moved = [arc.end for arc in self.arcs] != [arc.end for arc in old.arcs]
        return is_moved and bool(self._free) and [arc.side for arc in self.arcs] == [arc.side for arc in old.arcs]

    @property
    def _span(self) -> float:
        return self.ranges[0].high - self.ranges[0].low

    @property
    def _times(self) -> Array:
        return self.points[self.unknown.arguments[0]]

    @cached_property
    def _columns(self) -> list[slice]:
        """Of each arc, and of each probe."""
        ends = np.cumsum([len(self.arcs) - 1, *(arc.degree + 1 for arc in (*self.arcs, *self.probes))]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def _free(self) -> list[tuple[Arc, slice]]:
        return [(arc, columns) for arc, columns in zip(self.arcs, self._columns) if arc.side == FREE]

    def _amplitude(self, arc: Arc) -> float:
        """Of a term for a unit of its constant, so that all have about one mean square."""
        return self.size * math.sqrt(self._span / arc.length)

    def _reach(self, before: Arc, after: Arc) -> float:
        """How far a joint moves for a unit of its constant."""
        return math.sqrt(min(before.length, after.length) * self._span) / 2

    def _movable(self) -> Iterator[tuple[int, Arc, Arc]]:
        """Those joints, with the arcs before and after each."""
        return ((k, *pair) for k, pair in enumerate(pairwise(self.arcs)) if pair[0].end not in self.breaks)

    @cached_property
    def constants(self) -> list[Unknown]:
        if not self.degree:
            return Series(self.unknown).constants
        bounds = [[0.0, 0.0] for _ in self.arcs[1:]]
        for k, before, after in self._movable():
            bounds[k] = np.divide((-before.length, after.length), self._reach(before, after)).tolist()
        bounds += [[-math.inf, math.inf]] * sum(arc.degree + 1 for arc in self.arcs)
        bounds += [[0.0, 0.0]] * sum(arc.degree + 1 for arc in self.probes)
        name, guess = self.unknown.name, rational(NEUTRAL)
        return [
            Unknown(f"{name}#{k}", (), guess, NEUTRAL + low, NEUTRAL + high, self.unknown.source)
            for k, (low, high) in enumerate(bounds)
        ]

    @cached_property
    def body(self) -> sp.Expr:
        if not self.degree:
            return Series(self.unknown).body
        time, bounds = symbol(self.unknown.arguments[0]), {LOWER: self.unknown.low, UPPER: self.unknown.high}
        amounts = [symbol(each.name) - rational(NEUTRAL) for each in self.constants]

        def piece(arc: Arc, columns: slice) -> sp.Expr:
            series = sp.Add(*map(sp.Mul, amounts[columns], arc.terms(time)))
            return rational(self.level) + rational(self._amplitude(arc)) * series

        joints = (rational(a.end) + rational(self._reach(a, b)) * x for (a, b), x in zip(pairwise(self.arcs), amounts))
        tests = [*(compare("<", time, joint) for joint in joints), sp.true]
        # Each series is clipped only on its own arc: elsewhere its crossings would end slabs for nothing.
        free = self.clipped(choose(*zip(map(piece, self.arcs, self._columns), tests)))
        body = choose(*zip((free if arc.side == FREE else rational(bounds[arc.side]) for arc in self.arcs), tests))
        for arc, columns in zip(self.probes, self._columns[len(self.arcs) :]):
            inwards = sp.Add(*(amount * (1 + term) for amount, term in zip(amounts[columns], arc.terms(time))))
            window = sp.Heaviside(time - rational(arc.start)) * sp.Heaviside(rational(arc.end) - time)
            body -= arc.side * rational(self.size) * window * inwards
        return body

    def _with(self, arcs: list[Arc] | tuple[Arc, ...], probes: tuple[Arc, ...] = ()) -> Arcs:
        if not probes and len(arcs) == 1 and arcs[0].side != FREE:  # a model needs a constant
            probes = (arcs[0]._replace(degree=0),)
        degree = sum(max(arc.degree, 0) for arc in (*arcs, *probes))
        return replace(self, arcs=tuple(arcs), probes=probes, degree=max(degree, 1))

    def begun(self, level: float, size: float, ranges: tuple[Range, ...]) -> Arcs:
        low, high = self.unknown.low, self.unknown.high
        size = min(max(size, abs(level)), high - low)
        begun = replace(self, ranges=ranges, size=size, level=float(np.clip(level, low + size / 2, high - size / 2)))
        spans = pairwise([ranges[0].low, *self.breaks, ranges[0].high])
        degree = max(_LEAST_DEGREE, round(_FIRST_DEGREE / math.sqrt(len(self.breaks) + 1)))
        return begun._with([Arc(*span, FREE, degree) for span in spans])

    def _sides(self, samples: Array) -> Array:
        return UPPER * (samples >= self.unknown.high) + LOWER * (samples <= self.unknown.low)

    def like(self, old: Series, values: Array) -> Array:
        found = np.full(len(self.constants), NEUTRAL)
        if isinstance(old, Arcs) and [arc[:3] for arc in old.arcs] == [arc[:3] for arc in self.arcs]:
            found[: len(old.arcs) - 1] = values[0, : len(old.arcs) - 1]
            for (_, before), (_, after) in zip(old._free, self._free):
                found[after][: before.stop - before.start] = values[0, before]
            return (found if self.probes else self._overlapped(found))[None]
        samples = (old if old.degree else replace(old, ranges=self.ranges)).sampled(values[0])
        sides = self._sides(samples)
        for arc, columns in self._free:
            rows = arc.holds(self._times)
            inside = INSIDE * np.mean(sides[rows] != FREE) ** 2 * self.size  # on a bound it would have no slope
            series = np.linalg.lstsq(arc.basis(self._times[rows]), (samples - sides * inside)[rows] - self.level)[0]
            found[columns] += series / self._amplitude(arc)
        is_split = isinstance(old, Arcs) and all(arc.side == FREE for arc in old.arcs)
        return (self._shortened(found) if is_split else self._overlapped(found))[None]

    def _shortened(self, values: Array) -> Array:
        """With a small jump at each end of a free arc. Without one, a descent cannot see what a jump would gain."""
        for k, before, after in self._movable():
            inwards = (after.side == FREE) * after.length - (before.side == FREE) * before.length
            values[k] += _OVERLAP / 2 * inwards / self._reach(before, after)
        return values

    def _overlapped(self, values: Array) -> Array:
        """With each joint beyond the time at which a series runs into the bound, if that is close by.

        Where the function hardly jumps, the place of a joint hardly matters, and a descent would only creep there.
        """
        for k, before, after in self._movable():
            if FREE in (before.side, after.side):
                own, resting, way = (k, after, 1) if before.side == FREE else (k + 1, before, -1)
                arc, reach = self.arcs[own], self._reach(before, after)
                move = way * min(_OVERLAP * arc.length, resting.length / 3) / reach
                time = np.array([before.end + reach * (values[k] + move - NEUTRAL)])
                value = self.level + self._amplitude(arc) * arc.basis(time) @ (values[self._columns[own]] - NEUTRAL)
                if self._sides(value) == resting.side and way * (values[k] - NEUTRAL) < abs(move):
                    values[k] += move
        return values

    def _rests(self, values: Array) -> Array:
        """The side at each sampled point."""
        return self._sides(self.sampled(values))

    def _runs(self, sides: Array) -> list[Arc]:
        """Over which the side is the same. The shortest are shared out between their neighbours."""
        times, cuts = self._times, np.r_[0, np.flatnonzero(np.diff(sides)) + 1, len(sides)]
        long = [(a, b - 1) for a, b in pairwise(cuts.tolist()) if b - a >= _SHORTEST] or [(0, len(sides) - 1)]
        joints = [((times[b] + times[a]) / 2, sides[a]) for (_, b), (a, _) in pairwise(long) if sides[a] != sides[b]]
        near = _SHORTEST * self._span / len(times)
        joints = [(next((b for b in self.breaks if abs(b - time) < near), time), side) for time, side in joints]
        starts = dict([(times[0], sides[long[0][0]]), *joints, (times[-1], FREE)])
        starts |= {b: FREE for b in self.breaks if starts[max(time for time in starts if time <= b)] == FREE}
        return [Arc(float(start), float(end), int(starts[start])) for start, end in pairwise(sorted(starts))]

    def _rearranged(self, runs: list[Arc]) -> Arcs:
        def degree(run: Arc) -> int:
            """Its share of those of its forerunners, and more for a rest between them that has gone."""
            shared = ((old, max(min(old.end, run.end) - max(old.start, run.start), 0)) for old, _ in self._free)
            degree = round(
                sum(old.degree * math.sqrt(x / old.length) for old, x in shared if x > _STRAYED * old.length)
            )
            was_resting = (old for old in self.arcs if old.side != FREE and run.start < old.start < old.end < run.end)
            return min(max(_LEAST_DEGREE, degree + _LEAST_DEGREE * len([*was_resting])), MOST_DEGREE)

        return self._with([run._replace(degree=degree(run)) if run.side == FREE else run for run in runs])

    def arranged(self, values: Array, allowed: float = math.inf) -> Arcs:
        """Itself, unless the function has come to rest on other arcs, or a joint is far from where it began."""

        def is_like(run: Arc, arc: Arc) -> bool:
            strayed = max(abs(run.start - arc.start), abs(run.end - arc.end)) / arc.length
            return strayed < (_STRAYED if arc.side == FREE else 1 - _STRAYED)

        runs = self._runs(self._rests(values))
        if [run.side for run in runs] != [arc.side for arc in self.arcs]:
            return self._rearranged(runs)
        longer = self.lengthened(values, allowed) if self.tails(values).sum() > allowed else self
        return longer if all(map(is_like, runs, self.arcs)) else longer._rearranged(runs)

    def steepened(self, values: Array) -> Iterator[tuple[slice, Array]]:
        """Constants with which a free arc jumps from bound to bound wherever it passes midway."""
        for arc, columns in self._free if math.isfinite(self.unknown.high - self.unknown.low) else ():
            yield columns, NEUTRAL + (values[columns] - NEUTRAL) * arc.length / (_STEEP * self._span)

    def tails(self, values: Array) -> Array:
        """For each free arc, what its last two terms add to the mean absolute value, in units of the size."""
        lasts = ((arc, np.linalg.norm(values[columns][-2:] - NEUTRAL)) for arc, columns in self._free)
        return np.array([2 / math.pi * last * math.sqrt(arc.length / self._span) for arc, last in lasts])

    def lengthened(self, values: Array, allowed: float) -> Arcs:
        """With more terms on each arc that takes more than its share of the `allowed` sum of the tails."""
        tails = dict(zip((arc for arc, _ in self._free), self.tails(values)))
        least = allowed / max(len(tails), 1)
        degrees = {a: max(round(GROWTH * a.degree), a.degree + 2) for a, tail in tails.items() if tail >= least}
        is_allowed = {arc: degree <= MOST_DEGREE for arc, degree in degrees.items()}
        return self._with([arc._replace(degree=degrees[arc]) if is_allowed.get(arc) else arc for arc in self.arcs])

    def probed(self, values: Array) -> Arcs:
        resting = (run for run in self._runs(self._rests(values)) if run.side != FREE)
        probes = (run._replace(degree=_PROBES[0] + round(_PROBES[1] * run.length / self._span)) for run in resting)
        return self._with(self.arcs, tuple(probes))

    def freed(self, values: Array, slopes: Array, accuracy: float, aim: float) -> Arcs | None:
        """With free arcs wherever the `slopes` of the probes show that leaving a bound would gain (Pontryagin)."""
        sides, times = self._rests(values), self._times
        was = sides.copy()
        for arc, columns in zip(self.probes, self._columns[len(self.arcs) :]):
            nodes, weights = leggauss(arc.degree + 1)
            basis, rows = chebvander(nodes, arc.degree), np.flatnonzero(arc.holds(times))
            series = np.linalg.solve(basis.T * weights @ basis, slopes[columns] - slopes[columns][0] / 2)
            costs = arc.basis(times[rows]) @ series
            largest, tail = np.abs(costs).max(), np.linalg.norm(series[-2:])
            doubt = min(_SIGNIFICANT[0] * max(tail, accuracy * largest), _SIGNIFICANT[1] * largest)
            edges = np.flatnonzero(np.diff(costs < 0, prepend=False, append=False)).reshape(-1, 2)
            for first, last in edges.tolist():
                stretch, gains = rows[first:last], -costs[first:last]
                # Beside a free arc the function would leave the bound only a little, in proportion to the gain.
                is_beside = FREE in was[max(stretch[0] - _SHORTEST, 0) : stretch[-1] + _SHORTEST]
                change = (gains.sum() / largest if is_beside else len(gains)) / len(times)
                if gains.max() > doubt and change > _NOTICED * aim:
                    sides[stretch] = FREE
        return None if (runs := self._runs(sides)) == self._runs(was) else self._rearranged(runs)
