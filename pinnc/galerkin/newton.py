"""Newton's method with damping, and continuation in the loads where that is not enough (Deuflhard, 2004)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pinnc.galerkin.discrete import DiscreteProblem
from pinnc.galerkin.factor import Factor, Singular
from pinnc.galerkin.norm import Norm, sizes_of
from pinnc.geometry.levels import Array

_MOST_FACTORS, _LEAST_DAMPING = 12, 0.02  # before a smaller step in the loads is tried
_MOST_SETS = 60  # factors, where each step may only move a free boundary by a few nodes
_BOLD_STEPS = 12  # without damping, across a kink. More may go round in a cycle
_CONTRACTION = 0.3  # a factor is kept while each step is this much smaller than the one before
_ROUND_OFF = 1e-7  # steps below this that no longer shrink are noise
_TO_POLE = 1e-2  # of the distance from zero to a pole: the longest last step. A pole this near acts as a bound
ON_THE_WAY = 1e-2  # the accuracy that a step of the continuation needs
_LEAST_STRIDE = 1e-4


class Stopped(Exception):
    """The caller asked for no more steps."""


@dataclass(frozen=True, eq=False)
class Root:
    unknowns: Array
    factor: Factor  # of the Jacobian close by
    correction: Array  # the last step: a bound on how far off it is
    load: float = 1.0  # the share of the loads that it carries


def tilt(problem: DiscreteProblem) -> Array:
    """Each field rises by its size across the domain. A power of a gradient has no slope at rest."""
    low, high = problem.space.partition.low, problem.space.partition.high
    ramp = problem.space.projected(lambda at: ((at.panels.points - low) / (high - low)).mean(2, keepdims=True))
    return problem.unknowns(ramp * sizes_of(problem.form)[:, None])


class Newton:
    def __init__(self, problem: DiscreteProblem, norm: Norm, on_factor: Callable[[float], bool]) -> None:
        """`on_factor` is told the size of the first step from each factorisation, and says whether to go on."""
        self.problem, self.norm, self._on_factor = problem, norm, on_factor

    def on(self, problem: DiscreteProblem) -> Newton:
        """For another problem on the same cells."""
        return Newton(problem, self.norm, self._on_factor)

    def _units(self, ends: tuple[Array, Array]) -> Array:
        """Of the fields and then the constants, for a step between two ends."""
        problem, norm = self.problem, self.norm
        sizes = (np.append(norm.variation(problem.weights(end)), np.abs(problem.constants(end))) for end in ends)
        return np.maximum(np.maximum(*sizes), 1e-3 * np.append(norm.sizes, problem.form.sizes))

    def _length(self, step: Array, units: Array) -> float:
        sizes = np.append(self.norm(self.problem.weights(step)) * self.norm.is_primal, self.problem.constants(step))
        return float(np.nan_to_num(np.linalg.norm(sizes / units), nan=np.inf))

    def size_of(self, step: Array, start: Array) -> float:
        """As a share of the fields and constants."""
        return self._length(step, self._units((start, start + step)))

    @np.errstate(all="ignore")
    def solve(
        self, unknowns: Array, accuracy: float, relief: Array | float = 0.0, near: Factor | None = None
    ) -> Root | None:
        """Makes the residual equal to `relief`. Progress is judged by the next step, so the rows need no scales.

        `near` is a factor from close by, which is tried first.
        """
        problem, damping, residual = self.problem, 1.0, self.problem.residual(unknowns) - relief
        # Beside a pole the slope is so steep that a step is short however far off the solution is.
        accuracy, noise = (min(each, _TO_POLE * problem.form.to_pole) for each in (accuracy, _ROUND_OFF))
        bold_until, was_short = _BOLD_STEPS * (problem.form.to_pole < _TO_POLE), False
        has_sets = problem.form.has_bounds or problem.form.has_switches or bold_until
        for count in range(_MOST_SETS if has_sets else _MOST_FACTORS):
            is_bold = problem.form.has_bounds or count < bold_until
            try:
                factor, near = near or problem.compiled.factorised(problem.jacobian(unknowns), problem.sizes()), None
            except Singular:
                return None
            step = (factor.solve if problem.form.is_linear else factor.roughly)(-residual)
            units = self._units((unknowns, unknowns + step))
            length, is_fresh, damping = self._length(step, units), True, min(1.0, 4 * damping)
            if not self._on_factor(length) and not problem.form.is_linear:
                raise Stopped
            while True:
                if length < accuracy and problem.form.has_switches and not (was_short and is_fresh):
                    # A stiff spring may let go within a short step. Only the slope beyond that shows how far it is.
                    unknowns, was_short = unknowns + step, True
                    residual = problem.residual(unknowns) - relief
                    break
                if length < accuracy:
                    return Root(unknowns + step, factor, step)
                trial, was_short = unknowns + damping * step, False
                following = factor.roughly(-(left := problem.residual(trial) - relief))
                ratio = self._length(following, units) / length
                if ratio > _CONTRACTION and (length < noise or (problem.form.is_linear and not is_fresh)):
                    return Root(unknowns, factor, step)
                if is_bold and is_fresh and ratio > _CONTRACTION and np.isfinite(ratio):
                    unknowns, residual = trial, left  # the old factor knows nothing of the new active set
                    break
                if ratio < 1 - damping / 4 or (problem.form.is_linear and np.isfinite(ratio)):
                    unknowns, residual, step, length, is_fresh = trial, left, following, ratio * length, False
                    if (ratio > _CONTRACTION and not problem.form.is_linear) or damping < 1:
                        break
                elif not is_fresh:
                    break
                elif (damping := damping / 3) < _LEAST_DAMPING or not np.isfinite(length):
                    if is_bold or not (problem.form.has_switches and np.isfinite(ratio)):
                        return None
                    damping, is_bold, bold_until = 1.0, True, count + _BOLD_STEPS  # a kink lies in the way
        return None

    def follow(self, at_rest: Callable[[], Array], unknowns: Array | None, load: float, accuracy: float) -> Root | None:
        """Raises the loads as far as it can, from `unknowns`, which are near the solution for a share `load` of them.

        The loads are whatever keeps the first guess, which `at_rest` makes, from being the solution.
        """
        if self.problem.form.is_linear:
            return self.solve(at_rest(), accuracy)
        if unknowns is not None and load == 1 and (root := self.solve(unknowns, accuracy)):
            return root
        best = None
        for rest in self._first_guesses(at_rest()):
            start, share = (rest, 0.0) if unknowns is None or load == 1 else (unknowns, load)
            root = self._continued(rest, start, share, accuracy)
            if root and root.load == 1:
                return root
            best, unknowns = best or root, None  # later partitions take a share of the loads to be of the first
        return best

    def _first_guesses(self, rest: Array) -> Iterator[Array]:
        """The given one, and others for when the whole of the loads cannot be reached from it."""
        problem = self.problem
        raised = problem.weights(np.zeros_like(rest))
        raised[..., 0] = self.norm.sizes  # a power of a field, as in radiation, has no slope at zero
        for guess in (rest, rest + problem.unknowns(raised), rest + tilt(problem)):
            yield guess
            # Penalties that depend on the fields are left out of the Jacobian. That tells until the conditions hold.
            with suppress(Singular):
                yield guess - Factor(problem.jacobian(guess), problem.sizes()).solve(problem.residual(guess))

    def _continued(self, rest: Array, unknowns: Array, load: float, accuracy: float) -> Root | None:
        imbalance, best, stride = self.problem.residual(rest), None, load or 1.0
        if load and (best := self.solve(unknowns, ON_THE_WAY, (1 - load) * imbalance)) is None:
            unknowns, load = rest, 0.0
        best = best and replace(best, load=load)
        while load < 1 and stride > max(_LEAST_STRIDE, load / 20):
            goal = min(1.0, load + stride)
            root = self.solve(unknowns, accuracy if goal == 1 else ON_THE_WAY, (1 - goal) * imbalance)
            stride = (goal - load) * (2 if root else 0.25)
            if root:
                best, unknowns, load = replace(root, load=goal), root.unknowns, goal
        return best
