"""The least or the greatest value of an objective, within bounds and constraints.

Sequential quadratic programming finds the minimum and which constraints bind. Newton's method, with second derivatives
from differences of the slopes, then sharpens it and shows whether it is a minimum at all.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.fitting.arcs import Arcs
from pinnc.fitting.curvature import Curvature
from pinnc.fitting.functions import NEUTRAL, Series
from pinnc.fitting.loop import FLAT, Build, Found, Loop, Watch
from pinnc.fitting.model import ROUGHER, Model, Prediction
from pinnc.fitting.peaks import TOP, Peaks, with_tops
from pinnc.fitting.posing import in_steady_fluxes, posed
from pinnc.fitting.programming import programmed
from pinnc.geometry.levels import Array
from pinnc.system import System, Unknown

_NEWTON_STEPS = 5
_STRIDE, _STRIDES = 3.0, 12  # the sizes by which one descent may move a constant, and the descents that may follow it
_GAIN = 1e-7  # of the size of the objective: a step that gains less ends a descent
_ACTIVE = 1e-6  # of its size: a bound or a constraint this near binds
_FINER = 30.0  # a second nudge for the second derivatives, against the first
_CONTRACTION = 0.7  # each Newton step must be shorter than this share of the one before
_LOOKS, _WORK = 32, 2.0  # other starts that are looked at, and the work that this may take
_RESOLVED = 0.01  # of the last terms of a series: a smaller error of the fields does not explain them
_SMALL = 1e-3  # of its expected size: a smaller constant is measured against this
_STEEPER, _STEEPEST = 10.0, 1.0  # the factor of each step towards a jump; and its end, against one over the aim
_EARLY = 12  # steps after which a descent ends if it only prepares another
_REFUSED = 1e6  # the objective, against its size, where the equations cannot be solved


class Optimum(Loop):
    def __init__(self, system: System, build: Build, aim: float, passing: float, watch: Watch) -> None:
        assert system.objective
        self._goal, self._has_looked, self._runaway = system.objective, False, list[str]()
        self._before: dict[str, Array] = {}  # each function as it was with fewer terms
        # Where a function meets its bound it has a kink or a jump, and each further digit is dear.
        self._bounded = [u.name for u in system.unknowns if u.arguments and (u.low, u.high) != (-math.inf, math.inf)]
        self._kinkless = in_steady_fluxes(system)
        aim = passing if self._bounded else aim
        try:
            super().__init__(self._posed(system, keeps_levels=True), build, aim, passing, watch)
        except NoWeakForm:
            super().__init__(self._posed(system, keeps_levels=False), build, aim, passing, watch)

    def _posed(self, system: System, keeps_levels: bool) -> System:
        system, is_equality = posed(system, keeps_levels)
        system, self._tops, self._landscapes = with_tops(system)
        self._is_equality = np.pad(is_equality, (0, len(system.data) - len(is_equality)))
        self._is_limit = ~np.isin(range(len(system.data)), [0, *(top.rows[0] for top in self._tops)])  # of each row
        return system

    def _series_for(self, unknown: Unknown) -> Series:
        return Series(unknown, is_clipped=unknown.name not in self._kinkless)

    def _take(self, model: Model) -> None:
        super()._take(model)
        self._peaks = Peaks(model, self._landscapes, self.series)
        self._last: tuple[Array, float] | None = None  # the constants for the model before, and the error of its fields

    def _at(self, x: Array, near: Prediction | None) -> Prediction | None:
        found = self.model.predict(self.constants.table(x), near)
        found = found and self._peaks.located(found, near)
        return found if found and np.isfinite(found.values).all() and np.isfinite(found.slopes).all() else None

    def _topped(self, here: Prediction) -> Prediction:
        """With each top at its highest peak. One that might gain by standing higher is tied to that from now on."""
        columns = [self.constants.names.index(top.name) for top in self._tops]
        for top, column in zip(self._tops, columns):
            raised = here.constants + here.values[top.rows[0]] * (np.arange(here.constants.shape[1]) == column)
            here = self._peaks.measured(here, raised) or here
        for top, column in reversed([*zip(self._tops, columns)]):
            counts = self._is_limit | (np.arange(len(here.values)) == 0)
            counts[top.rows], slopes = False, here.slopes[:, column]
            if (counts & np.where(self._is_equality, slopes != 0, slopes < 0)).any():
                self._is_limit[top.rows] = self._is_equality[top.rows] = np.equal(top.rows, top.rows[0])
        return here

    def _units(self, here: Prediction) -> tuple[Array, Array]:
        """Of the constants, and of the objective and the constraints."""
        x, constants = np.abs(here.constants[0]), self.constants
        units = np.maximum(x, np.where(constants.is_searched & (x > 0), _SMALL, 1) * constants.sizes)
        for columns in (self.columns(series) for series in self.series.values() if series.degree):
            units[columns] = max(1.0, np.abs(here.constants[0, columns] - NEUTRAL).max())
        for top in self._tops:
            units[column := self.constants.names.index(top.name)] = 0
            units[column] = np.linalg.norm(here.slopes[top.rows] * units, axis=1).max() + x[column] or 1.0
        sizes = np.linalg.norm(here.slopes * units, axis=1) + np.abs(here.values)
        return units, np.where(sizes, sizes, 1.0)

    def _scaled(self, start: Prediction) -> tuple[Array, float]:
        """The axes of a descent from there, and the least gain of a step."""
        return np.eye(start.constants.shape[1]), min(_GAIN, self.model.accuracy)

    def _is_outdated(self, here: Prediction) -> bool:
        """Whether the series no longer suit the functions, so that a descent need not be finished."""
        return False

    def _programmed(self, start: Prediction) -> tuple[Prediction, Array]:
        """Within a box round the start. With which constants have reached the walls of that."""
        (units, sizes), constants, latest = self._units(start), self.constants, start
        known: dict[bytes, Prediction | None] = {np.zeros(len(units)).tobytes(): start}
        low, high = ((bound - start.constants[0]) / units for bound in (constants.low, constants.high))
        box = np.array([np.maximum(low, -_STRIDE), np.minimum(high, _STRIDE)])

        def at(z: Array) -> Prediction | None:
            nonlocal latest
            if (key := (z + 0.0).tobytes()) not in known:
                found = known[key] = self._at(start.constants[0] + z * units, latest)
                latest = found or latest
                self._watch(self._found(latest), float(np.abs(latest.values[0])), "optimise")
            return known[key]

        def rows(z: Array) -> tuple[Array, Array]:
            values = found.values / sizes if (found := at(z)) else np.full(len(sizes), _REFUSED)
            return values, (found or latest).slopes * units / sizes[:, None]

        def is_over(path: list[Array]) -> bool:
            """With the errors of the slopes, the last steps would go on in vain."""
            is_still = np.abs(path[-1] - path[-2]).max() < min(self.model.least_effect, math.sqrt(gain))
            return is_still or (len(path) > _EARLY and (self._has_levels_only or self._is_outdated(latest)))

        if (missed := 1 + np.flatnonzero(self._excesses(start) > _SMALL)).size:
            # A cost may be next to nothing until the constraints are met, and then says nothing of its size.
            onto = np.linalg.lstsq(start.slopes[missed] * units, -start.values[missed])[0]
            sizes[0] = max(sizes[0], abs((at(np.clip(onto, *box)) or start).values[0]))
        axes, gain = self._scaled(start)
        kinds = {"eq": np.flatnonzero(self._is_equality), "ineq": np.flatnonzero(self._is_limit & ~self._is_equality)}
        z = programmed(rows, kinds, box, axes, gain, is_over)
        x = np.select(
            [z < low + _ACTIVE, z > high - _ACTIVE], [constants.low, constants.high], start.constants[0] + z * units
        )
        best = latest if np.array_equal(x, latest.constants[0]) else self._at(x, latest) or at(z) or latest
        return best, (np.abs(z) > _STRIDE - _ACTIVE) & (not self._is_outdated(best))

    def _descended(self, best: Prediction) -> Prediction:
        for _ in range(_STRIDES):
            start, ties = self._topped(best), self._is_equality.sum()
            best, is_cut_off = self._programmed(start)
            best = self._topped(best)
            # Peaks that come and go can stall a descent. One that starts afresh where it has ended shows that.
            is_doubted = self._tops and abs(start.values[0] - best.values[0]) > _GAIN * self._units(best)[1][0]
            if not (is_cut_off.any() or is_doubted or self._is_equality.sum() > ties):
                break
        names = (name.partition("#")[0] for name, flag in zip(self.constants.names, is_cut_off) if flag)
        self._runaway = [name for name in names if name not in self._between_bounds and name != TOP]
        return best

    @property
    def _between_bounds(self) -> dict[str, Series]:
        return {n: s for n, s in self.series.items() if s.degree and math.isfinite(s.unknown.high - s.unknown.low)}

    def _steepened(self, best: Prediction) -> Prediction:
        """The best function may jump from one bound to the other. A descent only creeps towards that."""
        for series in (
            each for each in self._between_bounds.values() if each.is_clipped and not isinstance(each, Arcs)
        ):
            columns, unknown = self.columns(series), series.unknown
            middle = NEUTRAL + ((unknown.low + unknown.high) / 2 - series.level) / series.size * (
                np.array(columns) == columns[0]
            )
            while np.abs((x := best.constants[0].copy())[columns] - middle).max() < _STEEPEST / self.aim:
                x[columns] = middle + _STEEPER * (x[columns] - middle)
                if (trial := self._at(x, best)) is None or not self._is_better(trial, best):
                    break
                best = self._descended(trial)
        return best

    def _multipliers(self, best: Prediction) -> Array:
        """Of all rows: their sum with these is the objective, with what it would cost to mend the constraints."""
        slopes, rows = (
            (best.slopes * self._units(best)[0])[:, self.constants.is_free(best.constants[0])],
            self._binding(best),
        )
        found = np.eye(len(slopes))[0]
        found[rows] = np.linalg.lstsq(slopes[rows].T, -slopes[0])[0]
        return found

    def _is_better(self, trial: Prediction | None, best: Prediction) -> bool:
        return trial is not None and self._multipliers(best) @ (trial.values - best.values) < 0

    def _excesses(self, found: Prediction) -> Array:
        """By how much each constraint is missed, against its size."""
        excesses = np.where(self._is_equality, np.abs(found.values), found.values) / self._units(found)[1]
        return np.where(self._is_limit, excesses, -math.inf)[1:]

    def _merit(self, found: Prediction) -> tuple[float, float]:
        excess = float(self._excesses(found).max(initial=0))
        return excess * (excess > max(_ACTIVE, self.model.accuracy)), float(found.values[0])

    def _minimum(self, start: Array, near: Prediction | None) -> Prediction | None:
        best = (first := self._at(start[0], near)) and self._descended(first)
        if not self._has_looked and self.constants.is_searched.any() and not (best and self._runaway):
            others = islice(self.constants.other_starts(), int(min(_LOOKS, _WORK / self.model.work)))
            looks = map(self._topped, filter(None, (self._at(x[0], None) for x in others)))
            other = min(looks, key=self._merit, default=None)
            # Beyond its bounds a model may mean nothing, so only a constant that has them is moved from its guess.
            is_bounded = np.isfinite(self.constants.high - self.constants.low)[self.constants.is_searched].all()
            if other and (best is None or (is_bounded and self._merit(other) < self._merit(best))):
                best = self._descended(other)
        self._has_looked = True
        if best and self._has_levels_only and self._merit(best)[0]:
            return first or best  # one level seldom meets the constraints, and trying takes the other unknowns astray
        if best is None or self._runaway or self._has_levels_only:
            return best
        return self._finished(best)

    def _finished(self, best: Prediction) -> Prediction | None:
        return self._sharpened(self._steepened(best))

    def _binding(self, here: Prediction) -> Array:
        """The rows of the constraints that bind: they are just met, and the objective presses against them."""
        from scipy.optimize import nnls

        rows = 1 + np.flatnonzero(self._excesses(here) > -max(_ACTIVE, self.model.accuracy))
        (units, sizes), is_equality = self._units(here), self._is_equality[rows]
        slopes = (here.slopes * units / sizes[:, None])[:, self.constants.is_free(here.constants[0])]
        if is_equality.all() or not slopes.size:
            return rows
        multipliers = nnls(np.vstack([slopes[rows], -slopes[rows[is_equality]]]).T, -slopes[0])[0]
        return rows[is_equality | (multipliers[: len(rows)] > 0)]

    def _curved(self, best: Prediction, is_free: Array, nudge: float) -> Curvature:
        (units, sizes), x = self._units(best), best.constants[0]
        moves = np.diag(np.where(x + nudge * units < self.constants.high, units, -units))
        sizes = np.where(np.isin(range(len(sizes)), [0, *self._binding(best)]), sizes, math.inf)
        return Curvature(best, moves[:, is_free], sizes, nudge, partial(self._at, near=best))

    def _sharpened(self, best: Prediction) -> Prediction:
        units, at = self._units(best)[0], partial(self._at, near=best)
        is_free, nudge = self.constants.is_free(best.constants[0]), math.sqrt(self.model.least_effect)
        curvature = self._curved(best, is_free, nudge)
        if (curvature.is_flat & ~self.constants.is_coefficient).any():  # or else a narrow valley bends within the nudge
            curvature = min(curvature, self._curved(best, is_free, nudge / _FINER), key=lambda each: each.least)
        self._curvature = curvature
        for _ in range(_NEWTON_STEPS):
            length = np.linalg.norm((step := curvature.step(best)) / units)
            moved = at(best.constants[0] + step) if length > _SMALL * self.aim else None
            if moved is None or not np.linalg.norm(curvature.step(moved) / units) < _CONTRACTION * length:
                break
            best = moved
        return best

    def _values(self, series: Series, constants: Array) -> Array:
        """At some points, in units of its constants."""
        return series.sampled(constants[self.columns(series)]) / series.size

    def _norm(self, series: Series, change: Array) -> float:
        """A jump that has moved a little is a small change only in the mean."""
        return float(np.abs(change).mean() if series.unknown.name in self._bounded else np.sqrt(np.mean(change**2)))

    def variation(self, best: Prediction, series: Series) -> float:
        return max(float(self._values(series, best.constants[0]).std()), FLAT)

    def _expanded(self, best: Prediction, series: dict[str, Series]) -> Array:
        grown = (old for name, old in self.series.items() if old.degree and series[name].degree > old.degree)
        self._before |= {old.unknown.name: self._values(old, best.constants[0]) for old in grown}
        return super()._expanded(best, series)

    def _left_out(self, best: Prediction, series: Series) -> float:
        """Where a function rests on a bound its series is free, so the last terms need not be small."""
        is_last = np.sum(series.orders, 1) >= series.degree - 1
        last = float(np.linalg.norm(best.constants[0, self.columns(series)][is_last] - NEUTRAL))
        change = self._values(series, best.constants[0]) - self._before.get(series.unknown.name, math.inf)
        return 0.0 if self._runaway else min(last, self._norm(series, change))

    def _resolution(self, best: Prediction) -> float:
        tails = (self._left_out(best, series) / self.variation(best, series) for series in self.series.values())
        return max(self.aim, _RESOLVED * min(tails, default=0.0))

    def _failure(self, best: Prediction) -> tuple[str, str] | None:
        least = "maximum" if self._goal.is_maximum else "minimum"
        if self._merit(best)[0] > self.aim:
            source = self.model.system.data[1 + int(self._excesses(best).argmax())].source
            line = f"{source.label} ({source.statement})" if source else "the constraints"
            return f"no values of the unknowns were found that meet {line}", "Widen the bounds, or give a better guess."
        if names := ", ".join(dict.fromkeys(self._runaway)):
            cause = f"the objective has no {least}: it goes on improving as {names} runs away"
            return cause, "Give bounds, as in `unknown L in [0, 1]`, a constraint, or a cost that grows with it."
        if self._curvature.is_saddle and not self._bounded:
            return f"the objective is level here, but this is no {least}", "Give another guess with `~`, or bounds."
        return None

    def _assessed(self, best: Prediction) -> Found:
        units, sizes = self._units(best)
        self._peaks.hold(best)
        fields, misses = self.model.errors(best, np.outer(1 / sizes, units))
        constants, error = self.constants, max([*fields.values(), float((misses / units).max())])
        if failure := self._failure(best):
            return replace(self._found(best), errors=fields | dict.fromkeys(self._runaway, math.inf), failure=failure)
        curvature = self._curvature
        left = curvature.step(best)
        # The slopes are about as accurate as the fields. What the last refinement has changed is a second bound.
        moves = curvature.response * error
        if self.model.rougher:
            moves = (curvature.step(self.model.rougher) - left) / ROUGHER
        elif self._last and error < self._last[1] / 3:
            moves = min(moves, (best.constants - self._last[0])[0], key=np.linalg.norm)
        if self.series and all(isinstance(self.series[name], Arcs) for name in self._bounded):
            left = left + curvature.undecided(best)
        self._last, x = (best.constants, error), best.constants[0]
        errors = self._errors(best, fields, (np.abs(moves) + np.abs(left))[None], 0 * best.constants)
        for name, series in self.series.items():
            changes = [self._values(series, x + move) - self._values(series, x) for move in (moves, left)]
            miss = math.hypot(*(self._norm(series, each) for each in changes), self._left_out(best, series))
            if name in self._bounded:  # a jump may lie anywhere between two points
                miss += float(np.abs(np.diff(values := self._values(series, x))).max()) / len(values)
            # A series that is clipped at all points of a rule has no slope, whatever the error of that rule.
            errors[name] = max(miss / self.variation(best, series), error * (name in self._bounded))
        notes = [
            f"{name} is on its {'lower' if best.constants[at] == constants.low[at[1]] else 'upper'} bound."
            for name, at in constants.labelled(~constants.is_free(best.constants) & ~constants.is_coefficient).items()
        ]
        for name, series in self.series.items():
            for side, bound in (("lower", series.unknown.low), ("upper", series.unknown.high)):
                gaps = np.abs(series.sampled(x[self.columns(series)]) - bound)
                if share := np.mean(gaps <= (0 if series.is_clipped else self.aim * series.size)):
                    notes.append(f"{name} is on its {side} bound over {max(share, 0.01):.0%} of its range.")
        sources = (self.model.system.data[row].source for row in self._binding(best) if not self._is_equality[row])
        notes += (
            f"The constraint of {source.label} ({source.statement}) is active." for source in filter(None, sources)
        )
        return replace(
            self._found(best),
            errors=errors,
            notes=tuple(notes),
            undetermined=tuple(constants.labelled(curvature.is_flat & ~constants.is_coefficient)),
        )
