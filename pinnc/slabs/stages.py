"""The equations of one slab: Newton's method with one Jacobian for all stages, and Anderson's acceleration.

Several members may be solved for at once. All but the first have one constant nudged, and share its Jacobian and its
iterations. Their differences from it are thus smooth, and give the sensitivities (Bock, 1981).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pinnc.compiler.form.instant import EASED
from pinnc.galerkin.factor import Singular
from pinnc.geometry.levels import Array
from pinnc.slabs.assembly import Numbers, Semidiscrete
from pinnc.slabs.jacobian import Jacobian, StageSolver
from pinnc.slabs.radau import Radau

NUDGE = 1e-6  # of a constant
_OF_SENSITIVITIES = 0.01  # their weight beside the solution, in the size of a step
_MOST_ITERATIONS, _MOST_JACOBIANS = 24, 2
# In the plane and in space a Jacobian is dear. It is kept until a slab takes this many iterations, or so many slabs.
_SLOW, _OLD = 8, 4
_HOPELESS = 0.75  # the mean contraction at which a Jacobian is given up
_ROUND_OFF = 1e-10  # steps below this that no longer shrink are noise
_SETTLED = 1e-2  # the same in a slab that is next to no time
_IN_ANY_CELL = 1e-4  # the most that may be left there, however little the cell counts in the mean
_DRIFT = 1.25  # by this factor a slab may differ in length from the one whose factors it uses


def rates_of(rule: Radau, state: Array, lengths: Array, changes: Array) -> list[Array]:
    """From the changes of some first members since the start, (members, stages, blocks, functions).

    In the rates, members and stages are one axis.
    """
    start = state[:, : len(changes), None]
    found, slopes = [start[0] + changes], rule.slopes / lengths[: len(changes), None, None]
    for k in range(1, len(start)):
        found.append((slopes @ changes.reshape(*changes.shape[:2], -1)).reshape(changes.shape))
        changes = found[k] - start[k]
    return [each.reshape(-1, *each.shape[2:]) for each in found]


@dataclass(frozen=True, eq=False)
class Stages:
    """The equations of one slab."""

    system: Semidiscrete
    rule: Radau
    state: Array  # at the start: (rates, members, blocks, functions)
    lengths: Array  # by member
    numbers: Callable[[list[Array]], Numbers]  # from the rates at the stages of some first members

    def rates(self, changes: Array) -> list[Array]:
        return rates_of(self.rule, self.state, self.lengths, changes)

    def residual(self, changes: Array) -> Array:
        rates = self.rates(changes)
        return self.system.residual(rates, self.numbers(rates)).reshape(changes.shape)

    def jacobian(self, changes: Array) -> Jacobian:
        rates = self.rates(changes[:1])
        return self.system.jacobian(rates, self.numbers(rates))

    def values(self, changes: Array) -> Array:
        """Of each rate at the nodes: (rates, members, nodes, blocks, functions). The highest may jump at the start."""
        stages = np.reshape(self.rates(changes), (-1, *changes.shape))
        is_carried = np.arange(len(stages))[:, None] < self.system.orders
        first = np.where(is_carried[:, None, :, None], self.state, np.tensordot(self.rule.backwards, stages, (0, 2)))
        return np.concatenate([first[:, :, None], stages], 2)


def _measured(steps: Array, weights: Array) -> Array:
    scaled = steps * weights
    scaled[1:] = (scaled[1:] - scaled[0]) * (_OF_SENSITIVITIES / NUDGE)
    return scaled.ravel()


class StageNewton:
    """It keeps its Jacobian and the factors from slab to slab, for as long as they serve."""

    def __init__(self) -> None:
        self.forget()
        self.iterations, self.noise = 0, 0.0  # of the last solve; the noise is what round-off left of its steps

    def forget(self) -> None:
        self._jacobian: Jacobian | None = None
        self._solver: StageSolver | None = None
        self._age, self._load = 0, np.empty(0)

    @property
    def solver(self) -> StageSolver:
        """That of the last root."""
        assert self._solver is not None
        return self._solver

    def _has_factors(self, slab: Stages) -> bool:
        drift = _DRIFT if slab.system.evolution.dimension > 1 else 1 + 1e-9
        return self._solver is not None and 1 / drift < slab.lengths[0] / self._solver.length < drift

    def _prepare(self, slab: Stages, changes: Array, scales: Array) -> StageSolver:
        if self._jacobian is None:
            self._jacobian, self._solver = slab.jacobian(changes), None
        if self._solver is None or not self._has_factors(slab):
            self._solver = None  # its memory is needed for the next
            self._solver = StageSolver(self._jacobian, slab.rule, float(slab.lengths[0]), scales, slab.system.pattern)
        return self._solver

    def _residual(self, slab: Stages, changes: Array) -> Array:
        """That of linear equations with fixed data is a product with the Jacobian."""
        evolution = slab.system.evolution
        is_fixed = evolution.has_fixed_jacobian and evolution.variables.isdisjoint(
            [evolution.time.name, EASED, *evolution.pasts]
        )
        if not is_fixed or len(changes) > 1 or self._jacobian is None:
            return slab.residual(changes)
        rates = slab.rates(changes)
        if not self._load.size:
            self._load = slab.system.residual([0 * each for each in rates], slab.numbers(rates))[0]
        return (self._jacobian.times(rates) + self._load)[None]

    def _iterate(self, slab: Stages, changes: Array, weights: Array, accuracy: float) -> tuple[Array, bool]:
        """Where it got to, and whether that is the root."""
        assert self._solver is not None
        images, steps, sizes, best = list[Array](), list[Array](), list[float](), changes
        evolution = slab.system.evolution  # a delay may reach into the slab itself, which the Jacobian does not know
        is_exact = evolution.has_fixed_jacobian and not evolution.pasts and self._solver.length == slab.lengths[0]
        while len(sizes) < _MOST_ITERATIONS:
            step, self.iterations = self._solver(self._residual(slab, changes)), self.iterations + 1
            steps.append(_measured(step, weights))
            sizes.append(size := math.sqrt(steps[-1] @ steps[-1]))
            if not math.isfinite(size):
                break
            images.append(changes + step)
            best = changes if size == min(sizes) else best
            contraction = (
                size / sizes[-2]
                if len(sizes) > 1
                else self._solver.precision
                if is_exact and len(changes) == 1
                else 0.5
            )
            if size * contraction < accuracy * (1 - contraction) or size < accuracy / 10:
                return images[-1], True
            if len(sizes) > 2 and size > 0.5 * sizes[-3] and size < max(_ROUND_OFF, 10 * accuracy):
                self.noise = size
                return images[-1], True
            # That a member's slab begins later, after a switch that has moved, shows only in the second step.
            if size > 10 * max(sizes[: min(len(changes), 2)]) or (len(sizes) > 4 and size > _HOPELESS**4 * sizes[-5]):
                break
            changes = images[-1]
            if len(sizes) > 1 and contraction > 0.05:
                differences = (np.array(steps[:-1]) - steps[-1]) / np.array(sizes[:-1])[:, None]
                amounts = np.linalg.lstsq(differences @ differences.T, differences @ steps[-1], 1e-12)[0] / sizes[:-1]
                changes = changes - np.tensordot(amounts, np.array(images[:-1]) - changes, 1)
        return best, False

    def solve(self, slab: Stages, guess: Array, units: Array, accuracy: float) -> Array | None:
        """The changes since the start. `units` has the size of each field."""
        system, changes = slab.system, guess
        scales = units[system.fields]
        weights = (
            np.maximum(np.sqrt(system.shares / slab.rule.stages), min(accuracy / _IN_ANY_CELL, 1.0))
            / scales
            * system.evolution.is_smooth[system.fields]
        )
        self._age += 1
        is_stale = system.evolution.dimension < 2 or self.iterations > _SLOW or self._age > _OLD
        if not system.evolution.has_fixed_jacobian and (is_stale or not self._has_factors(slab)):
            self.forget()
        if self._jacobian is not None and not system.evolution.has_fixed_jacobian:
            system.freeze(rates := slab.rates(guess[:1]), slab.numbers(rates))
        self.iterations, self.noise = 0, 0.0
        for _ in range(_MOST_JACOBIANS + (self._jacobian is not None)):
            try:
                self._prepare(slab, changes, scales)
            except Singular:
                break
            changes, is_root = self._iterate(slab, changes, weights[:, None], accuracy)
            if is_root:
                return changes
            self.forget()
        self.forget()
        return None

    def settle(self, slab: Stages, units: Array) -> Array | None:
        """Newton's method with damping, for fields without a rate that may be far from their guess."""
        system, damping = slab.system, 1.0
        changes = np.zeros((slab.state.shape[1], slab.rule.stages, *slab.state.shape[2:]))
        scales = units[system.fields]
        weights = (np.sqrt(system.shares) / scales * system.evolution.is_smooth[system.fields])[:, None]
        for _ in range(4 * _MOST_ITERATIONS):
            self.forget()
            try:
                solver = self._prepare(slab, changes, scales)
            except Singular:
                return None
            step, damping = solver(slab.residual(changes)), min(1.0, 4 * damping)
            if (size := np.linalg.norm(step[0] * weights)) < 1e-7:
                return changes + step
            while not np.linalg.norm(solver(slab.residual(changes + damping * step))[0] * weights) < size:
                if (damping := damping / 3) < 1e-12 or size < _SETTLED:
                    return changes if size < _SETTLED else None
            changes = changes + damping * step
        return None
