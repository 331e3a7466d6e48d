"""An optimum with bounded controls: on which arcs each rests on a bound, and on which it is free.

A descent moves the joints and the terms of the arcs that there are. Then the arcs are read off anew from the result.
When they have settled, probes show whether a control should leave a bound anywhere.
"""

from __future__ import annotations

import math
from copy import copy

import numpy as np

from pinnc.fitting.arcs import Arcs
from pinnc.fitting.curvature import Curvature
from pinnc.fitting.functions import Series
from pinnc.fitting.loop import Build, Watch
from pinnc.fitting.model import Model, Prediction
from pinnc.fitting.optimum import Optimum
from pinnc.fitting.posing import controls, switching_times
from pinnc.geometry.levels import Array
from pinnc.system import System, Unknown

_ARRANGEMENTS = 30  # of the arcs, for one model
_NUDGE = 2e-4  # for second derivatives: the terms of a control have curvatures many decades apart
_SHARPER = 100.0  # by this much less a step must gain to end a descent that knows the curvature
_NEAR = 0.02  # in units of the constants: so far the second derivatives serve


class Control(Optimum):
    def __init__(self, system: System, build: Build, aim: float, passing: float, watch: Watch) -> None:
        self._probed: dict[str, Array] = {}  # each control as it was when it was last probed
        self._names = controls(system)
        super().__init__(system, build, aim, passing, watch)

    def _series_for(self, unknown: Unknown) -> Series:
        if unknown.name not in self._names:
            return super()._series_for(unknown)
        return Arcs(unknown, is_clipped=True, breaks=switching_times(self._system))

    def _take(self, model: Model) -> None:
        model.is_delicate = not self._has_levels_only
        super()._take(model)
        self._kept: tuple[object, Array, Curvature] | None = None  # with what and where it was found

    def _controls(self, best: Prediction) -> dict[str, tuple[Arcs, Array]]:
        """With their constants."""
        chains = {name: each for name, each in self.series.items() if isinstance(each, Arcs) and each.degree}
        return {name: (each, best.constants[0, self.columns(each)]) for name, each in chains.items()}

    def _is_outdated(self, here: Prediction) -> bool:
        return any(each.arranged(values) != each for each, values in self._controls(here).values())

    def _curved(self, best: Prediction, is_free: Array, nudge: float) -> Curvature:
        """A descent that starts near the minimum has found it already."""
        x, terms = best.constants[0], (self.model.accuracy, is_free.tolist(), self._binding(best).tolist())
        if not self._kept or self._kept[0] != terms or np.abs((x - self._kept[1]) / self._units(best)[0]).max() > _NEAR:
            self._kept = terms, x, super()._curved(best, is_free, _NUDGE)
        return self._kept[2]

    def _scaled(self, start: Prediction) -> tuple[Array, float]:
        axes, gain = super()._scaled(start)
        if all(each.is_first for each, _ in self._controls(start).values()):
            return axes, gain
        curvature = self._curved(start, self.constants.low < self.constants.high, _NUDGE)
        return curvature.whitened / self._units(start)[0][:, None], gain / _SHARPER

    def _left_out(self, best: Prediction, series: Series) -> float:
        if self._runaway or not isinstance(series, Arcs):
            return super()._left_out(best, series)
        return float(series.tails(best.constants[0, self.columns(series)]).sum())

    def _with_jumps(self, best: Prediction) -> Prediction:
        for control, values in self._controls(best).values():
            for terms, steep in control.steepened(values):
                x = best.constants[0].copy()
                x[self.columns(control)[terms]] = steep
                if (trial := self._at(x, best)) and self._is_better(trial, best):
                    best = trial
        return best

    def _freed(self, best: Prediction, names: list[str]) -> dict[str, Arcs]:
        """Those of some controls that should leave a bound somewhere, with arcs that let them."""
        probed = {name: each.probed(values) for name, (each, values) in self._controls(best).items() if name in names}
        if not any(each.probes for each in probed.values()):
            return {}
        other = copy(self)
        if (here := other._at(other._expanded(best, self.series | probed)[0], None)) is None:
            return {}
        slopes, found = other._multipliers(here) @ here.slopes, dict[str, Arcs]()
        for name, (control, values) in other._controls(here).items():
            own = slopes[other.columns(control)]
            if name in probed and (freed := control.freed(values, own, self.model.accuracy, self.aim)):
                found[name] = freed
        return found

    def _unprobed(self, best: Prediction) -> list[str]:
        """The controls that have changed since they were last probed, which they are about to be."""
        now = {name: (each, self._values(each, best.constants[0])) for name, (each, _) in self._controls(best).items()}
        changed = {
            name: values
            for name, (each, values) in now.items()
            if self._norm(each, values - self._probed.get(name, math.inf)) > self._allowed(best, each)
        }
        self._probed |= changed
        return [*changed]

    def _rearranged(self, best: Prediction) -> dict[str, Arcs]:
        """The controls that need other arcs or more terms. A rest that a descent only nibbles at may be needless."""
        now = self._controls(best)
        wanted = {name: each.arranged(values, self._allowed(best, each)) for name, (each, values) in now.items()}
        strayed = [name for name, each in wanted.items() if each.is_shifted_from(now[name][0])]
        wanted |= {n: each for n, each in self._freed(best, strayed).items() if len(each.arcs) < len(wanted[n].arcs)}
        return {name: each for name, each in wanted.items() if each != self.series[name]}

    def _finished(self, best: Prediction) -> Prediction | None:
        best = self._steepened(best)
        for _ in range(_ARRANGEMENTS):
            changed = self._rearranged(best := self._with_jumps(best))
            if self._runaway or not changed:
                best = self._sharpened(best)
                is_last = not self._runaway and self._wanted(best) == self.series
                if not (is_last and (changed := self._freed(best, self._unprobed(best)))):
                    return best
            if (start := self._at(self._expanded(best, self.series | changed)[0], None)) is None:
                break
            best = self._descended(start)
        return None
