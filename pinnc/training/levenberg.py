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
        self.loss = loss = _loss(linear.residuals, weights, ridge) + _UNDEFINED * linear.undefined / len(batch)
        self.gained = self.promised = 0.0
        if not (0 < loss < math.inf and linear.size and 0 < linear.trace < math.inf):
            return weights
        for attempt in range(_ATTEMPTS):
            factor = Factor(linear, self.damping * linear.trace + ridge)
            projected = factor.project(linear.residuals, ridge * linear.restricted(penalised(weights)))
            moved, reached, offered, cut = search(factor, projected, ridge)
            self.promised = offered / loss
            if reached < loss:
                gain = 0.0 if cut else (loss - reached) / offered
                change = (
                    self.pace**-1.5
                    if gain > 0.98
                    else 1 / self.pace
                    if gain > 0.75
                    else 0.7
                    if gain > 0.3
                    else self.pace**0.5
                )
                self.damping = max(self.least, self.damping * change)
                self.loss, self.gained = reached, 1 - reached / loss
                return moved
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
        loss = float(residuals.square().nan_to_num(*[_UNDEFINED / len(residuals)] * 2).sum())
    return loss + (ridge and ridge * float(penalised(weights).square().sum()))


def search(factor: Factor, projected: Tensor, ridge: float) -> tuple[Weights, float, float, bool]:
    """The best point near a step, its loss, the fall that the linear model offered, and whether the step was cut.

    The same factor bends the step towards what the model promised: a form of geodesic acceleration.
    """
    linear, first = factor.linear, -factor.over(projected)
    batch, start = linear.batch, linear.weights
    loss = _loss(linear.residuals, start, ridge) + _UNDEFINED * linear.undefined / len(batch)
    offered = min(loss, float(projected @ projected) + (factor.damping - ridge) * float(first @ first))
    predicted = loss - offered
    step, best, least = first, start, math.inf
    for correction in range(_CORRECTIONS + 1):
        moved = start.moved(linear.expanded(step))
        residuals = batch.residuals(moved)
        if not (reached := _loss(residuals, moved, ridge)) < least:
            break
        best, least = moved, reached
        if correction == _CORRECTIONS or reached <= predicted + 0.1 * min(predicted, loss - predicted) + 1e-9 * loss:
            break
        pull = (factor.damping - ridge) * first + ridge * linear.restricted(penalised(moved))
        step = step - factor.over(factor.project(residuals.nan_to_num(0.0, 0.0, 0.0), pull))
    if least < loss or not ridge:
        return best, least, offered, False
    for fraction in (0.5, 0.2, 0.05):  # a damped Newton method
        moved = start.moved(linear.expanded(fraction * first))
        if (reached := _loss(batch.residuals(moved), moved, ridge)) < loss:
            return moved, reached, offered, True
    return start, loss, offered, True
