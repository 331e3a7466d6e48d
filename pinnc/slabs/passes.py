"""Passes through time, each finer than the one before. Their difference shows what local errors grow into."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pinnc.compiler.analysis.scales import error_units
from pinnc.compiler.evolution.evolution import Evolution
from pinnc.geometry.levels import Array
from pinnc.graph.lowering import whole_of
from pinnc.slabs.comparison import differences, joint_norms, shares_of, sizes_of
from pinnc.slabs.march import March, Settings
from pinnc.slabs.trajectory import Stall, Trajectory

_ROUGHEST = {0: 1e-5, 1: 1e-4, 2: 1e-3, 3: 3e-3}  # by dimension: a first pass is at least this cheap
# The share of the aim that a pass tries for, by dimension. Where passes are cheap, a spare digit saves another.
_SHORT_OF = {0: 0.1, 1: 0.25, 2: 0.4, 3: 0.8}
_WORTHWHILE, _LEAST_STEP, _MOST_STEP = 2.5, 8.0, 1000.0  # between the tolerances of two passes
_FIRST_STEP, _FURTHEST = 30.0, 300.0  # the first of those, and the most by which an error is scaled down
_DEARER = 6.0  # the most work of a pass, against the one before
_MOST_SETBACKS = 1  # passes that stall far earlier than the rougher one before them
_MOVED = 100.0  # tolerances, by which the time of a blow-up may differ between passes
CRUDEST, _FINEST = 0.03, 1e-15
# In scaling the error of the rough pass down to that of the fine one: more, the more the errors were seen to grow.
_LEAST_CAUTION, _MOST_CAUTION = 1.4, 4.0
# Where disturbances grow, the error is one signed sum, which may be small by chance. So passes lie further apart.
_BY_CHANCE, _UNSTABLE_STEP = 12.0, {0: 300.0, 1: 100.0, 2: 8.0, 3: 8.0}
_LINEAR = 0.05  # an error above which it no longer falls with the tolerance
AMPLIFIED = 3.0  # factors e of growth, by which a field that has dipped may return
_STRIDE = 0.8  # of each pass against the one before


class Passes:
    """`advance` makes one pass. The errors of the first are infinite, since nothing shows yet how they grow."""

    def __init__(self, evolution: Evolution, aim: float, constants: Array) -> None:
        self.evolution, self.aim, self._constants = evolution, aim, constants
        self._goal = _SHORT_OF[evolution.dimension] * aim
        first = max(_ROUGHEST[evolution.dimension], min(_FIRST_STEP * self._goal, CRUDEST))
        self.settings = Settings(first)
        self.last: Trajectory | None = None
        self.is_over, self.is_round_off = False, False
        self._setbacks = 0
        self._works: list[tuple[float, float]] = []  # of the whole passes, with their tolerances
        self._is_field = np.isin(evolution.names, evolution.declared)

    def _local(self, path: Trajectory) -> Array:
        return joint_norms(self.evolution, shares_of(path) @ np.array([slab.errors for slab in path.slabs]) ** 2)

    def _units(self, path: Trajectory, errors: Array) -> tuple[Array, Array]:
        """Of the error of each field, and the size of that field."""
        mean, variation = sizes_of(path)
        size = np.hypot(mean, variation)
        return error_units(variation, size, errors, self.evolution.sizes), size

    def compare(self, path: Trajectory, rough: Trajectory) -> Array:
        """The errors of a pass: the difference, which is the error of the rough one, scaled down as their own are."""
        squares, local = differences(path, rough), self._local(path)
        change = joint_norms(self.evolution, shares_of(path) @ squares)
        path.units, sizes = self._units(path, change)
        is_counted = self.evolution.is_smooth
        fine, coarse, moved = (
            float(np.max(each / path.units * is_counted)) for each in (local, self._local(rough), change)
        )
        # Near round-off an error need not fall with the tolerance at all.
        least = np.clip(1e-12 / path.tolerance, 1 / _FURTHEST, 0.2)
        ratio = max(fine / max(coarse, 1e-300), path.tolerance / rough.tolerance, least)
        caution = np.clip(math.sqrt(moved / max(coarse, 1e-300)), _LEAST_CAUTION, _MOST_CAUTION)
        caution = _BY_CHANCE if path.growth > AMPLIFIED and moved > _MOST_CAUTION * coarse else caution
        ratio = min(caution * ratio, 1.0) if moved < _LINEAR else 1.0
        if math.isinf(self.evolution.end):
            self._cut_at_horizon(path, rough, ratio * np.sqrt(squares))
        # As much of the difference as may be round-off that has grown is no less in the fine pass.
        round_off = np.minimum(change, 1e-16 * math.exp(min(path.growth, 100.0)) * sizes) + 1e-15 * sizes
        errors = (np.maximum(ratio * change, local) + round_off) / path.units
        path.errors = self._named(errors)
        return errors

    def _named(self, errors: Array) -> dict[str, float]:
        return {whole_of(name): float(e) for name, e, own in zip(self.evolution.names, errors, self._is_field) if own}

    def _cut_at_horizon(self, path: Trajectory, rough: Trajectory, errors: Array) -> None:
        """Past the part of an endless time that pictures show, the solution goes as far as it is accurate."""
        levels = [
            np.append(np.abs(s.cells[0, 0, :, :, 0]).max(0) if s.space else [], np.abs(s.lumped[0, 0]))
            for s in path.slabs
        ]
        is_off = (errors > 10 * self.aim * np.maximum(path.units, levels))[:, self._is_field].any(1)
        is_off |= np.greater(path.ends, math.inf if rough.is_at_rest else rough.reached)
        if len(late := np.flatnonzero(is_off & (shares_of(path) == 0))):
            del path.slabs[late[0] :], path.ends[late[0] :]
            path.is_at_rest = False

    def _after_stall(self, path: Trajectory, rough: Trajectory | None) -> None:
        """It may be the fault of a rough pass, until a finer one ends at the same place."""
        failure, way = path.failure, path.reached - self.evolution.start
        gap = abs(path.reached - rough.reached) if rough and rough.failure else math.inf
        # Where the place of a blow-up moves by more than the errors of the slabs, it is those that blow up.
        near = np.clip(_MOVED * rough.tolerance, 1e-9, 0.01) if rough and failure and failure.is_final else 0.01
        is_confirmed = gap <= near * way
        self._setbacks += bool(rough and rough.failure and way < gap)  # it got less than half as far
        self.is_over = is_confirmed or self._setbacks > _MOST_SETBACKS or len(path.slabs) >= self.settings.most_slabs
        if failure and failure.is_final and not is_confirmed and rough and rough.failure:
            cause = f"did not converge: the equations amplify small errors, which take over before {path.when}"
            path.failure = Stall(cause, "Shorten the domain, or solve for the departure from what is known.")

    @property
    def exponent(self) -> float:
        """The work of a pass goes as this power of its accuracy, as far as can be told."""
        (before, rough), (now, fine) = [(0.0, 0.0), (0.0, 0.0), *self._works][-2:]
        seen = math.log(now / before) / math.log(rough / fine) if before and rough != fine else 0.0
        return float(np.clip(seen, 0.05 * (1 + self.evolution.dimension), 1.5))

    @property
    def next_work(self) -> float:
        work, tolerance = self._works[-1] if self._works else (0.0, 1.0)
        return float(work * (tolerance / self.settings.tolerance) ** self.exponent)

    def ask_less(self) -> bool:
        """Of the next pass, if that is then still worth making."""
        tolerance = 1.5 * self.settings.tolerance
        if is_worthwhile := bool(self._works) and _WORTHWHILE * tolerance < self._works[-1][1]:
            self.settings = replace(self.settings, tolerance=tolerance)
        return is_worthwhile

    def start_over(self, work: float) -> None:
        """With the crudest pass, in place of a first one that would have taken this much work."""
        assert self.last is not None
        self._works, self.last, self.is_over = [(work, self.last.tolerance)], None, False
        self.settings = Settings(CRUDEST, most_slabs=self.settings.most_slabs)

    def advance(self, observe: Callable[[March], bool] = lambda march: True) -> Trajectory:
        evolution, rough, settings = self.evolution, self.last, self.settings
        path = March(evolution, settings, self._constants).run(observe)
        path.errors, step = self._named(np.full(len(evolution.names), math.inf)), settings.tolerance / self._goal
        if path.failure and path.reached >= evolution.start + evolution.span and not path.failure.is_final:
            path.failure = None  # in an endless time, that is only the horizon
        if path.failure or not path.slabs:
            self._after_stall(path, rough)
            step = _MOST_STEP ** (1 / (1 + evolution.dimension))
        elif rough is None or rough.failure or not rough.slabs:
            path.units, _ = self._units(path, self._local(path))
            self._works.append((path.work, path.tolerance))
        else:
            error, before = self.compare(path, rough)[self._is_field].max(), max(rough.errors.values())
            self.is_round_off = settings.tolerance < 1e-11 and error > before / 2
            self.is_over, step = error < self.aim or self.is_round_off, error / self._goal
            self._works.append((path.work, path.tolerance))
        if settings.tolerance <= _FINEST and not self.is_over:
            self.is_over, self.is_round_off = True, not path.failure
        most = max(min(_MOST_STEP, _DEARER ** (1 / self.exponent)), _LEAST_STEP)
        if step > most:  # a pass on the way leaves a whole solution, should the time run out
            step = min(step / _LEAST_STEP, most if evolution.dimension else most**2)
        least = _UNSTABLE_STEP[evolution.dimension] if path.growth > AMPLIFIED else _LEAST_STEP
        self.last, self.settings = (
            path,
            replace(
                settings,
                tolerance=max(settings.tolerance / max(step, least), _FINEST),
                units=path.units if len(path.units) else settings.units,
                is_unstable=settings.is_unstable or path.growth > AMPLIFIED,
                stride=_STRIDE * settings.stride,
                free=-settings.free,
            ),
        )
        return path
