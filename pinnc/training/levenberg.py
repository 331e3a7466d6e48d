"""The Levenberg-Marquardt step."""

from __future__ import annotations

import math
from dataclasses import dataclass

from torch import Tensor

from pinnc.runtime.batch import Batch, Linearization
from pinnc.runtime.weights import Weights
from pinnc.training.factors import Factor

_CORRECTIONS = 3
_ATTEMPTS = 6
# The loss of a point at which an equation is undefined, as under the root of a negative first guess. The others steer.
_UNDEFINED = 100.0


@dataclass(frozen=True)
class Step:
    weights: Weights
    loss: float
    before: float
    offered: float  # the fall in the loss that the linear model promised
    was_cut: bool = False

    @property
    def predicted(self) -> float:
        return self.before - self.offered


@dataclass
class LevenbergMarquardt:
    """`damping`, `least` and `ridge` are relative to the trace of J^T J."""

    damping: float
    least: float
    # Weights that enter linearly leave only the equation's own curvature, so the damping can move by decades.
    pace: float = 5.0
    ridge: float = 0.0  # a penalty on the weights themselves: large ones that cancel would amplify round-off
    loss: float = math.inf  # after the last step
    gained: float = 1.0  # the share of the loss that it took away
    promised: float = 1.0  # the share that the linear model offered

    def step(self, batch: Batch, weights: Weights, active: Tensor | None = None) -> Weights:
        """Better weights for this batch, or the same ones if none are found. Only the `active` ones move."""
        linear = Linearization(batch, weights, active)
        ridge = self.ridge * linear.trace
        self.loss, self.gained, self.promised = _starting_loss(linear, ridge), 0.0, 0.0
        if not (0 < self.loss < math.inf and 0 < linear.trace < math.inf):
            return weights
        for attempt in range(_ATTEMPTS):
            factor = Factor(linear, self.damping * linear.trace + ridge)
            step = search(
                factor, factor.project(linear.residuals, ridge * linear.restricted(penalised(weights))), ridge
            )
            self.promised = step.offered / step.before
            if step.loss < step.before:
                gain = 0.0 if step.was_cut or not step.offered else (step.before - step.loss) / step.offered
                exponent = -1.5 if gain > 0.98 else -1.0 if gain > 0.75 else -0.15 if gain > 0.3 else 0.5
                self.damping = max(self.least, self.damping * self.pace**exponent)
                self.loss, self.gained = step.loss, 1 - step.loss / step.before
                return step.weights
            if self.promised < 1e-6:  # this is the minimum, to round-off
                break
            self.damping = min(1e2, max(self.damping, self.ridge) * self.pace * 2**attempt)
        return weights


def penalised(weights: Weights) -> Tensor:
    """The ridge spares the unknowns."""
    vector = weights.vector.clone()
    vector[: len(weights.scalars)] = 0
    return vector


def _loss(residuals: Tensor, weights: Weights, ridge: float) -> float:
    loss = float(residuals @ residuals)
    if not math.isfinite(loss):
        loss = float(residuals.square().nan_to_num(_UNDEFINED / len(residuals), math.inf).sum())
    return loss + (ridge and ridge * float(penalised(weights).square().sum()))


def _starting_loss(linear: Linearization, ridge: float) -> float:
    return _loss(linear.residuals, linear.weights, ridge) + _UNDEFINED * linear.undefined / len(linear.residuals)


def search(factor: Factor, projected: Tensor, ridge: float) -> Step:
    """The best point near the step that a factor gives.

    The same factor bends the step towards what the linear model promised: a form of geodesic acceleration.
    """
    linear, first = factor.linear, -factor.over(projected)
    batch, start, before = linear.batch, linear.weights, _starting_loss(linear, ridge)
    offered = min(before, float(projected @ projected) + (factor.damping - ridge) * float(first @ first))
    near_enough = before - offered + 0.1 * min(before - offered, offered) + 1e-9 * before
    step, best = first, Step(start, math.inf, before, offered)
    for correction in range(_CORRECTIONS + 1):
        moved = start.moved(linear.expanded(step))
        residuals = batch.residuals(moved)
        if not (loss := _loss(residuals, moved, ridge)) < best.loss:
            break
        best = Step(moved, loss, before, offered)
        if correction == _CORRECTIONS or loss <= near_enough:
            break
        pull = (factor.damping - ridge) * first + ridge * linear.restricted(penalised(moved))
        step = step - factor.over(factor.project(residuals.nan_to_num(0.0, 0.0, 0.0), pull))
    if best.loss < before:
        return best
    for fraction in (0.5, 0.2, 0.05) if ridge else ():  # on weights that enter linearly: a damped Newton method
        moved = start.moved(linear.expanded(fraction * first))
        if (loss := _loss(batch.residuals(moved), moved, ridge)) < before:
            return Step(moved, loss, before, offered, was_cut=True)
    return Step(start, before, before, offered, was_cut=True)
