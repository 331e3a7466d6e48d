"""Where a function that is known only by its values is largest over a place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from pinnc import deadline
from pinnc.compiler.probe import Columns
from pinnc.geometry.domain import Domain, Place
from pinnc.geometry.levels import TOLERANCE
from pinnc.geometry.patches import boundary, patches
from pinnc.geometry.rules import uniform_source
from pinnc.geometry.sampling import Patch
from pinnc.graph.calculus import derivative
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import Node, walk
from pinnc.graph.program import Program

Function = Callable[[Columns], np.ndarray]
Summit = tuple[float, dict[str, float]]  # a height and its point

_SAMPLES = 4096  # over the whole place, to find the hills
_STARTS = 6  # hills that are climbed on one patch
_NEIGHBOURS = 8  # in each dimension: so many that they lie on all sides of a point
_PATCHES = 4  # that are searched: those with the best samples
_TRIALS = 64  # steps that are tried from each start in a round
_ROUNDS = 40
_SETTLED = 1e-7  # a step, as a share of the domain. A value is smooth along its side, so its error is far less
_SIDES = 4  # near each start, on which trials are also placed
_NEWTON_STEPS = 4
_PARALLEL = 1e-8  # the angle below which two sides count as one


def domain_along(domain: Domain, names: Sequence[str]) -> Domain:
    """Over which a maximum ranges: space, time, or both."""
    coordinates = tuple(each for each in domain.coordinates if each.name in names)
    return replace(domain, coordinates=coordinates) if {*domain.space} & {*names} else Domain(coordinates)


def _levels(domain: Domain, place: Place) -> list[Node]:
    """On whose zeros the place may end."""
    tests = [] if place.where is None else walk([lower(place.where)])
    sides = (lower(surface.level) for surface in boundary(domain))
    return [*dict.fromkeys([*sides, *(node.args[0] for node in tests if node.op == "positive")])]


class _Levels:
    """Values and gradients at rows of points, by coordinates that are scaled with `sizes`."""

    def __init__(self, levels: Sequence[Node], names: Sequence[str], sizes: np.ndarray) -> None:
        self._program = Program([each for level in levels for each in (level, *(derivative(level, x) for x in names))])
        self._names, self._sizes = names, sizes

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance to each, to first order, and the unit direction in which it grows."""
        rows = [np.broadcast_to(row, len(points)) for row in self._program.on(dict(zip(self._names, points.T)))]
        found = np.reshape(rows, (-1, len(self._names) + 1, len(points))).transpose(2, 0, 1)
        slopes = found[..., 1:] * self._sizes
        lengths = np.linalg.norm(slopes, axis=2)
        return np.nan_to_num(found[..., 0] / lengths, nan=np.inf), np.nan_to_num(slopes / lengths[..., None])


class _Climb:
    """A random search that shrinks. Some trials are moved onto the sides nearby, to reach edges and corners."""

    def __init__(self, function: Function, patch: Patch, sides: Sequence[Node], sample: Columns) -> None:
        self._function, self._patch, self._names = function, patch, patch.domain.names
        self._sizes = np.array([patch.domain[name].axis.size * (name not in patch.fixed) for name in self._names])
        surface = patch.surface or patch.interface
        self._own = [lower(surface.level)] if surface else []
        self._sides = [side for side in sides if side not in self._own]
        self._normal = _Levels(self._own, self._names, np.ones(len(self._names)))
        if surface:  # the level's gradient is along the normal or against it
            gradient = self._normal(np.array([[sample[name][0] for name in self._names]]))[1][0, 0]
            self._sign = np.sign(gradient @ [sample.get(f"normal.{name}", [0.0])[0] for name in self._names])

    def columns(self, points: np.ndarray) -> Columns:
        columns = dict(zip(self._names, points.T))
        if self._own:
            normals = self._sign * self._normal(points)[1][:, 0]
            columns |= {f"normal.{name}": column for name, column in zip(self._names, normals.T)}
        return columns

    def _starts(self, points: np.ndarray, values: np.ndarray, spacing: float) -> list[int]:
        chosen: list[int] = []
        scaled, free = points / np.where(self._sizes, self._sizes, 1), np.isfinite(values)
        while free.any() and len(chosen) < _STARTS:
            chosen.append(int(np.argmax(np.where(free, values, -np.inf))))
            free &= np.abs(scaled - scaled[chosen[-1]]).max(1) > 2 * spacing
        return chosen

    def _pins(self, starts: np.ndarray) -> tuple[_Levels, np.ndarray]:
        """Some levels, and on which of them each trial of each start is to lie."""
        distances = np.abs(_Levels(self._sides, self._names, self._sizes)(starts)[0])
        nearest = np.argsort(distances, axis=1)[:, :_SIDES]
        used, nearest = np.unique(nearest), np.searchsorted(np.unique(nearest), nearest)
        counts = range(min(self._patch.dimension, nearest.shape[1]) + 1)
        subsets = [subset for count in counts for subset in combinations(range(nearest.shape[1]), count)]
        pins = np.zeros((len(starts), _TRIALS, len(used) + len(self._own)), bool)
        pins[..., len(used) :] = True
        for trial in range(_TRIALS // 3, _TRIALS):
            np.put_along_axis(pins[:, trial], nearest[:, list(subsets[trial % len(subsets)])], True, 1)
        levels = _Levels([*(self._sides[index] for index in used), *self._own], self._names, self._sizes)
        return levels, pins.reshape(len(starts) * _TRIALS, -1)

    def _projected(self, points: np.ndarray, levels: _Levels, pins: np.ndarray) -> np.ndarray:
        for _ in range(_NEWTON_STEPS if pins.size else 0):
            distances, directions = levels(points)
            # A point just outside counts as inside, and would gain by it.
            is_held = (pins | (np.abs(distances) < 4 * TOLERANCE)) & np.isfinite(distances)
            inverses = np.linalg.pinv(directions * is_held[..., None], _PARALLEL)
            points = points - (inverses @ np.where(is_held, distances, 0)[..., None])[..., 0] * self._sizes
        return points

    def _hills(self, points: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
        """The highest of the points that stand above their neighbours."""
        from scipy.spatial import KDTree  # slow to import

        scaled, many = points / np.where(self._sizes, self._sizes, 1), _NEIGHBOURS * self._patch.dimension + 1
        near = KDTree(scaled).query(scaled, [*range(1, min(many, len(points)) + 1)])[1]
        hills = np.flatnonzero(values >= values[near].max(1))
        return hills[np.argsort(-values[hills])[:count]]

    def __call__(self, points: np.ndarray, values: np.ndarray, spacing: float, hills: int) -> list[Summit]:
        """From so many `hills`, or else from the highest points."""
        chosen = self._hills(points, values, hills) if hills else self._starts(points, values, spacing)
        best, heights, radii = points[chosen], values[chosen], np.full(len(chosen), 2 * spacing)
        (levels, pins), random, each = self._pins(best), np.random.default_rng(0), np.arange(len(chosen))
        for _ in range(_ROUNDS if self._patch.dimension else 0):
            deadline.check()
            steps = random.uniform(-1, 1, (len(best), _TRIALS, len(self._names)))
            trials = (best[:, None] + radii[:, None, None] * steps * self._sizes).reshape(-1, len(self._names))
            trials = self._projected(trials, levels, pins)
            found = np.full(len(trials), -np.inf)
            if (kept := self._patch.contains(dict(zip(self._names, trials.T)))).any():
                found[kept] = np.nan_to_num(self._function(self.columns(trials[kept])), nan=-np.inf, posinf=np.inf)
            winners = found.reshape(len(best), -1).argmax(1)
            rows = each * _TRIALS + winners
            is_better = found[rows] > heights
            moves = np.abs((trials[rows] - best) / np.where(self._sizes, self._sizes, 1)).max(1) * is_better
            best[is_better], heights[is_better] = trials[rows[is_better]], found[rows[is_better]]
            radii = np.clip(1.5 * moves, radii / 2.5, radii)
            if radii.max() < _SETTLED:
                break
        return [*zip(heights.tolist(), map(self.named, best))]

    def named(self, point: np.ndarray) -> dict[str, float]:
        return {name: float(column[0]) for name, column in self.columns(point[None]).items()}


def largest(function: Function, domain: Domain, place: Place, hints: Columns | None = None) -> dict[str, float] | None:
    """The point, with its normal on a surface. None if there is no value anywhere.

    `function` takes such points as columns. `hints` are more points to look at, where it has fine detail.
    """
    return next(iter(summits(function, domain, place, 0, hints)), None)


@np.errstate(all="ignore")
def summits(
    function: Function, domain: Domain, place: Place, hills: int, hints: Columns | None = None
) -> list[dict[str, float]]:
    """Local maxima, from the highest down, and at last a low point. Several may be the top of one hill."""
    parts, looks = [patch for patch in patches(domain, place) if np.isfinite([*patch.fixed.values()]).all()], []
    count, sides = max(_SAMPLES // max(len(parts), 1), _TRIALS), _levels(domain, place)
    for patch in parts:
        sample = patch.sample(count, uniform_source(0))
        points = np.column_stack([sample[name] for name in domain.names])
        if hints:
            more = np.column_stack([hints[name] for name in domain.names])
            points = np.vstack([points, more[patch.contains(hints)]])
        climb = _Climb(function, patch, sides, sample)
        values = function(sample if not patch.dimension else climb.columns(points))
        values = np.where(np.isnan(values), -np.inf, np.clip(values, -np.finfo(float).max, np.finfo(float).max))
        if np.isfinite(values).any():
            looks.append((values.max(), climb, points[: len(values)], values, count ** (-1 / max(patch.dimension, 1))))
    looks.sort(key=lambda look: -look[0])
    tops = [top for _, climb, x, y, spacing in looks[: max(_PATCHES, hills)] for top in climb(x, y, spacing, hills)]
    lowest = [climb.named(x[np.argmin(np.where(np.isfinite(y), y, np.inf))]) for _, climb, x, y, _ in looks[-1:]]
    return [point for _, point in sorted(tops, key=lambda top: -top[0])] + lowest
