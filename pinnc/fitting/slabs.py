"""An initial-value problem as a model. Each trial is one march through time, which carries the slopes along."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from pinnc import process_group
from pinnc.compiler.driver import compile_evolution
from pinnc.compiler.evolution.evolution import FREE, GAP
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.fitting.batches import can_share_slabs, copies, split
from pinnc.fitting.curves import Formulas
from pinnc.fitting.functions import is_coefficient
from pinnc.fitting.model import ROUGHER, Model, Prediction
from pinnc.geometry.levels import TOLERANCE, Array
from pinnc.graph.nodes import Read
from pinnc.slabs.march import March, Settings
from pinnc.slabs.passes import AMPLIFIED, Passes
from pinnc.slabs.stages import NUDGE
from pinnc.slabs.trajectory import Trajectory
from pinnc.system import System

_FIRST = {0: 1e-4, 1: 1e-3, 2: 3e-3, 3: 1e-2}  # by dimension, the tolerance of the marches that look for the minimum
_COARSER, _FINEST = 3 * ROUGHER, 1e-13  # the tolerance of a march for comparison, against the own; and the least
_STRIDE, _TERMS = 0.8, 8  # of the slabs against those of that march; and terms of a series in time that they follow
_WITH_SERIES = 1e-8  # the first tolerance of an ODE that has such a series
_LEAST_NUDGED = 1e-4  # a constant is nudged as if it had at least this share of its usual size
_GAIN, _LEAST_NUDGE = 10.0, 1e-10  # the amplification that the usual nudge allows, and the least nudge above round-off
_FINE_NUDGE = 1e-8  # below this, round-off in a difference outweighs its curvature
_DELICATE_NUDGE = 5e-8  # where the error of a difference is magnified, it should be least
_BATCH = 80  # fields in one march of several experiments
_LEAST_SHARE = 1e-5  # of one tolerance in the one before
_SLABS, _MORE_SLABS, _FIRST_SLABS = 100, 8, 20_000  # a trial may take so many, and so many times those of the last fit
_MORE_WORK = 8  # the same for the work on cells: a trial far off may ask for any number of them
_SLAB, _WITH_CELLS, _WEIGHT = 1e-3, 3e-3, 3e-7  # the work of a slab, of one in space, and what each weight adds


class SlabModel(Formulas):
    _settings: Settings
    least_effect = 3e-5  # the slopes are differences

    def __init__(self, system: System, aim: float, like: Model | None = None) -> None:
        self.evolution = evolution = compile_evolution(system)
        starts_empty = GAP in evolution.variables
        if not starts_empty and any(FREE in value.variables for value in evolution.initial.values()):
            raise NoWeakForm("a field lacks a value at the start")
        super().__init__(system, evolution.problem, evolution.scales)
        # Logarithms need the digits of a field that has decayed.
        first = Settings(_FIRST[evolution.dimension], is_unstable=any(data.is_relative for data in system.data))
        self._settings = (
            like._settings if isinstance(like, SlabModel) else replace(first, stride=_STRIDE, free=-first.free)
        )
        self._units: Array | None = None  # of the fields, by experiment, once they are known
        self._lags = WeakKeyDictionary[Trajectory, Array]()  # the slopes of the time at which each has stopped
        self._aim, self._most_slabs, self._most_work, self.work = aim, _FIRST_SLABS, math.inf, _SLAB
        shares = [1.0 if is_coefficient(each.name) else _LEAST_NUDGED for each in self.unknowns]
        self._least = np.multiply(shares, [self.scales.sizes[each.name] for each in self.unknowns])
        self._nudge = self._most_nudge = min(NUDGE, max(aim, _FINE_NUDGE))  # it moves an optimum by half of itself
        most = max(1, _BATCH // len(evolution.names)) if can_share_slabs(evolution) else 1
        self._count = math.ceil(self.experiments / math.ceil(self.experiments / most))  # of those in one march
        self._marched = copies(evolution, self._count) if self._count > 1 else evolution
        self.measure()

    @property
    def accuracy(self) -> float:  # type: ignore[override]
        return 0.1 * self._settings.tolerance

    def resolve(self, degrees: Mapping[str, int]) -> None:
        super().resolve(degrees)
        stride = _STRIDE * _TERMS / max(_TERMS, degrees.get(self.evolution.time.name, 0))
        self._settings = replace(self._settings, stride=stride)
        if self.is_delicate:
            self._nudge = self._most_nudge = min(self._nudge, _DELICATE_NUDGE)
        if (stride < _STRIDE or self.is_delicate) and not self.evolution.dimension:  # a high order costs an ODE little
            self._settings = replace(self._settings, tolerance=min(self._settings.tolerance, _WITH_SERIES))

    def _paths(self, settings: Settings, constants: Array) -> list[Trajectory] | None:
        """One for each experiment. The last march is filled up with some of the first."""
        held, sizes, paths = self.held(constants), self._nudge * np.maximum(np.abs(constants), self._least), []

        def marched(runs: Array) -> tuple[Trajectory, Array] | None:
            nudges = np.eye(held.shape[1])[self.indices][:, None] * sizes[runs].T[..., None]
            own = settings if self._units is None else replace(settings, units=self._units[runs].ravel())
            march = March(self._marched, own, held[runs].ravel(), [each.ravel() for each in nudges])
            path = march.run(lambda march: march.path.work < self._most_work)
            return None if path.failure or not path.slabs else (path, march.stepper.delays[1:] / path.nudges)

        firsts = range(0, self.experiments, self._count)
        for wave in process_group.waves([np.arange(k, k + self._count) % self.experiments for k in firsts]):
            for runs, found in zip(wave, process_group.shared_out(marched, wave, [self._marched])):
                if found is None:
                    return None
                path, self._lags[path] = found
                paths += split(path, self.evolution, sizes[runs]) if self._count > 1 else [path]
        return paths[: self.experiments]

    def _of_paths(self, constants: Array, paths: Sequence[Trajectory], order: int) -> tuple[Array, Array]:
        """An integral over the time is taken slab by slab, since the slabs end where anything switches."""
        time, joints = self.evolution.time, self.evolution.direction * np.array(paths[0].ends[:-1])
        cuts = np.sort(joints - time.low) / (time.high - time.low) if time.axis.finite else ()
        return self.measured(constants, partial(self._read, paths), order, cuts)

    def predict(self, constants: Array, near: Prediction | None = None, until: float = np.inf) -> Prediction | None:
        if near and until == math.inf:
            self._most_slabs = _SLABS + _MORE_SLABS * max(len(path.slabs) for path in near.solutions)
            if self.evolution.dimension and near.solutions[0].tolerance == self._settings.tolerance:
                self._most_work = _MORE_WORK * max(path.work for path in near.solutions)
        until = until if self.evolution.direction > 0 else math.inf
        if (paths := self._paths(replace(self._settings, most_slabs=self._most_slabs, until=until), constants)) is None:
            return None
        least = _WITH_CELLS if self.evolution.dimension else _SLAB / self._count**0.5
        self.work = sum(least + _WEIGHT * slab.cells.size for path in paths for slab in path.slabs)
        return Prediction(constants, *self._of_paths(constants, paths, self.order), paths)

    def remeasured(self, prediction: Prediction, constants: Array) -> Prediction | None:
        return Prediction(constants, *self._of_paths(constants, prediction.solutions, self.order), prediction.solutions)

    def errors(self, prediction: Prediction, mixtures: Array) -> tuple[dict[str, float], Array]:
        """From a rougher march at the same constants."""
        paths, fine = prediction.solutions, self._settings
        other = replace(fine, tolerance=_COARSER * fine.tolerance, stride=fine.stride / _STRIDE, free=-fine.free)
        if (rough := self._paths(other, prediction.constants)) is None:
            return {field.name: math.inf for field in self.system.fields}, np.full_like(prediction.constants, math.inf)
        passes = Passes(self.evolution, self._aim, np.zeros(0))
        for pair in zip(paths, rough):
            passes.compare(*pair)
        self._units, growth = np.array([path.units for path in paths]), max(path.growth for path in paths)
        self._settings = replace(fine, is_unstable=fine.is_unstable or growth > AMPLIFIED)
        # Where the equations amplify a nudge, it must be smaller for its effect to stay linear.
        spreads = np.array([data.spread for data in self.system.data])[self.columns, None]
        gain = np.abs(prediction.slopes * prediction.constants[self.runs] / spreads).max() if growth > AMPLIFIED else 1
        self._nudge = float(np.clip(NUDGE * _GAIN / max(gain, 1), _LEAST_NUDGE, self._most_nudge))
        measured = self._of_paths(prediction.constants, rough, self.order)
        self.rougher, changes = Prediction(prediction.constants, *measured, rough), measured[0] - prediction.values
        errors = np.abs(self.by_experiment(mixtures * changes[:, None])) / ROUGHER
        fields = {name: max(path.errors[name] for path in paths) for name in paths[0].errors}
        return fields, errors + self.quadrature_errors(prediction, partial(self._of_paths, paths=paths), mixtures)

    def refine(self, share: float) -> bool:
        self.refine_quadrature()
        tolerance = max((before := self._settings.tolerance) * max(share, _LEAST_SHARE), _FINEST)
        self._settings, self._most_work = replace(self._settings, tolerance=tolerance), math.inf
        return tolerance < before

    def _read(
        self, paths: Sequence[Trajectory], name: str, orders: tuple[int, ...], point: Sequence[Array], runs: Array
    ) -> tuple[Array, Array]:
        """After an event has stopped the time, the fields stay as they were at that moment, which itself may move."""
        values, slopes, evolution = np.empty(len(runs)), np.empty((len(runs), len(self.indices))), self.evolution
        axis, sign = self.problem.quantities[name].arguments.index(evolution.time.name), evolution.direction
        rate = tuple(order + (k == axis) for k, order in enumerate(orders))
        for run in np.unique(runs).tolist():
            rows, path = np.flatnonzero(runs == run), paths[run]
            own = [column[rows] for column in point]
            is_late = sign * own[axis] > path.reached + TOLERANCE * evolution.span
            own[axis] = sign * np.minimum(sign * own[axis], path.reached)
            values[rows], slopes[rows] = path.read(name, orders, own)
            if path.is_stopped and is_late.any():
                slopes[rows] += np.outer(is_late * sign * path.read(name, rate, own)[0], self._lags[path])
        return values, slopes

    def read(self, prediction: Prediction, leaf: Read, point: Sequence[Array], runs: Array) -> Array:
        return self._read(prediction.solutions, leaf.name, leaf.orders, point, runs)[0]
