"""The Levenberg-Marquardt step."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pinnc.runtime.batch import Batch, Linearization
from pinnc.runtime.weights import Weights
import os
CORRECTIONS = int(os.environ.get("COR",3))
_ATTEMPTS = 8
_LEAST = 1e-17  # of the damping, against the trace of the Gram matrix: below this round-off decides the step


class Factor:
    """Solves with `gram + damping`, given the lower triangle of the Gram matrix."""

    def __init__(self, gram: Tensor, damping: Tensor | float) -> None:
        damped = gram.clone()
        damped.diagonal().add_(damping)
        # As the upper triangle of the transpose it is already in LAPACK's order, which saves a slow copy.
        self._upper, info = torch.linalg.cholesky_ex(damped.T, upper=True)
        self.failed = bool(info)

    def solve(self, right: Tensor) -> Tensor:
        half = torch.linalg.solve_triangular(self._upper.T, right.view(len(right), -1), upper=False)
        return torch.linalg.solve_triangular(self._upper, half, upper=True).view_as(right)


def _loss(residuals: Tensor) -> float:
    loss = float(residuals @ residuals)
    return loss if math.isfinite(loss) else math.inf


class LevenbergMarquardt:
    def __init__(self) -> None:
        self.damping = float(os.environ.get("D0",1e-4))  # against the trace of the Gram matrix

    def step(self, batch: Batch, weights: Weights) -> Weights:
        """Better weights for this batch, or the same ones if none are found."""
        linear = Linearization(batch, weights)
        loss, gradient, trace = _loss(linear.residuals), linear.transposed_times(linear.residuals), float(linear.gram.trace())
        if not (0 < loss < math.inf and 0 < trace < math.inf):
            return weights
        for attempt in range(_ATTEMPTS):
            damping = self.damping * trace
            factor = Factor(linear.gram, damping)
            if not factor.failed:
                step = -factor.solve(gradient)
                predicted = max(loss + float(step @ (gradient - damping * step)), 0.0)
                moved, reached = self._corrected(linear, factor, step, damping, loss, predicted)
                if reached < loss:
                    gain = (loss - reached) / max(loss - predicted, 1e-300)
                    shrink = float(os.environ.get("SH",0.2))
                    self.damping = max(_LEAST, self.damping * (shrink * .5 if gain > .98 else shrink if gain > 0.75 else 0.7 if gain > 0.3 else 2))
                    return moved
            self.damping = min(1e2, self.damping * 4 * 2**attempt)
        return weights

    def _corrected(
        self, linear: Linearization, factor: Factor, first: Tensor, damping: float, loss: float, predicted: float
    ) -> tuple[Weights, float]:
        """Bends the step towards what the linear model promised, with the same factor: geodesic acceleration."""
        step, best, least = first, linear.weights, math.inf
        for correction in range(CORRECTIONS + 1):
            moved = linear.weights.moved(step)
            residuals = linear.batch.residuals(moved)
            if (reached := _loss(residuals)) >= least:
                break
            best, least = moved, reached
            if correction == CORRECTIONS or reached <= predicted + 0.1 * min(predicted, loss - predicted):
                break
            step = step - factor.solve(linear.transposed_times(residuals) + damping * first)
        return best, least
