"""How the values of some formulas at fixed points move with the weights. Rows are of shape (formulas, points)."""

from __future__ import annotations

import torch
from torch import Tensor

from pinnc.runtime.batch import Batch, Linearization, Part
from pinnc.runtime.weights import Weights

_MAGNIFIED = 2.0**80  # the factor on a step, which the known part of a formula would else swamp


def _flattened(batch: Batch, rows: Tensor) -> Tensor:
    """A batch has its rows a chunk at a time."""
    return torch.cat([part.reshape(-1) for part in rows.split([size // len(rows) for size in batch.sizes], 1)])


class Sensitivity:
    def __init__(self, part: Part, weights: Weights, active: Tensor | None) -> None:
        self._count, self._linear = len(part.scale), Linearization(Batch([part], weights), weights, active)

    def times(self, step: Tensor) -> Tensor:
        chunks = self._linear.times(step).split(self._linear.batch.sizes)
        return torch.cat([chunk.view(self._count, -1) for chunk in chunks], 1)

    def transposed_times(self, rows: Tensor) -> Tensor:
        return self._linear.transposed_times(_flattened(self._linear.batch, rows))


class AffineSensitivity:
    """For formulas that are affine in all the weights. It forms no Jacobian, which with many fields is mostly zeros."""

    def __init__(self, part: Part, weights: Weights) -> None:
        self._part, self._origin = part, weights.at(torch.zeros_like(weights.vector))
        self._known = part.values(self._origin)

    def times(self, step: Tensor) -> Tensor:
        return (self._part.values(self._origin.at(_MAGNIFIED * step)) - self._known) / _MAGNIFIED

    def transposed_times(self, rows: Tensor) -> Tensor:
        batch = Batch([self._part], self._origin, jacobian=False)
        return batch.pullback(self._origin, _flattened(batch, rows))[1].nan_to_num(0.0, 0.0, 0.0)
