"""The explicit adjoint of the jets, as autograd functions of the flat vector of weights.

Neither keeps a graph, so memory is that of one chunk of points.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from pinnc.runtime.batch import Batch
from pinnc.runtime.weights import Weights


class SumOfSquares(torch.autograd.Function):
    """The gradient is made with the loss, while each chunk is still in cache."""

    @staticmethod
    def forward(ctx: Any, vector: Tensor, weights: Weights, batch: Batch) -> Tensor:
        residuals, ctx.half = batch.pullback(weights.at(vector.detach()))
        ctx.weights, ctx.batch = weights, batch
        return residuals @ residuals

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        half = _traced_pullback(ctx.batch, ctx.weights, None) if torch.is_grad_enabled() else ctx.half
        return 2 * gradients[0] * half, None, None


class Residuals(torch.autograd.Function):
    """For a caller that combines the rows in its own way, at the cost of a second forward pass."""

    @staticmethod
    def forward(ctx: Any, vector: Tensor, weights: Weights, batch: Batch) -> Tensor:
        ctx.weights, ctx.batch = weights, batch
        return batch.residuals(weights.at(vector.detach()))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        if torch.is_grad_enabled():
            return _traced_pullback(ctx.batch, ctx.weights, gradients[0]), None, None
        return ctx.batch.pullback(ctx.weights.at(ctx.weights.vector.detach()), gradients[0].contiguous())[1], None, None


def _traced_pullback(batch: Batch, weights: Weights, cotangent: Tensor | None) -> Tensor:
    """`Batch.pullback` through autograd, for a gradient that is to be differentiated again."""
    residuals = batch.residuals(weights.at(weights.vector))
    seed = residuals if cotangent is None else cotangent
    return torch.autograd.grad(residuals, weights.vector, seed, create_graph=True)[0]
