"""Weighted residual rows at fixed points, and their Jacobian as an operator. This is all that optimizers see.

Everything is accumulated over chunks of points, which bounds memory whatever the number of rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pinnc.runtime.backend import Torch
from pinnc.runtime.formula import Formula, Prepared
from pinnc.runtime.weights import Weights

CHUNK = 4_000_000  # entries of the Jacobian, or of a layer's jets, that are made at once
KEPT = 50_000_000  # a Jacobian up to this size is kept for later products
_PANEL = 160  # columns of the Gram matrix a product; only its lower triangle is computed


@dataclass(frozen=True)
class Part:
    """The rows of one formula at some points, each multiplied by `scale`, of shape (rows, points)."""

    formula: Formula
    at: Prepared
    scale: Tensor

    def take(self, index: Tensor) -> Part:
        return Part(self.formula, self.at.take(index), self.scale[:, index])

    def chunks(self, weights: Weights, jacobian: bool = True) -> list[Part]:
        tapes = sum(
            math.prod(shape[1:]) * weights.kernels[site.network.name].footprint(site.channels)
            for site, shape in zip(self.formula.sites, self.at.shapes)
            if shape[0] > 1
        )
        per_point = max(len(self.scale) * len(weights) * jacobian, tapes, 1)
        # With many sites, chunks that are too small would spend their time in Python.
        size = max(2, CHUNK // per_point, min(512, 5 * CHUNK // per_point))
        if self.at.count <= size:
            return [self]
        everything = torch.arange(self.at.count, device=self.scale.device)
        return [self.take(index) for index in everything.tensor_split(math.ceil(self.at.count / size))]

    def values(self, weights: Weights) -> Tensor:
        chunks = self.chunks(weights, jacobian=False)
        return torch.cat([self.formula.values(weights, chunk.at) for chunk in chunks], 1) * self.scale


class Batch:
    """The loss is the sum of the squares of `residuals`."""

    def __init__(self, parts: Sequence[Part], weights: Weights, jacobian: bool = True) -> None:
        """If its `jacobian` is never formed, the chunks need not shrink as the weights grow in number."""
        self.chunks = [chunk for part in parts for chunk in part.chunks(weights, jacobian)]
        self.backend = Torch(weights.vector.dtype, weights.vector.device)
        self.sizes = [chunk.scale.numel() for chunk in self.chunks]

    def __len__(self) -> int:
        return sum(self.sizes)

    def residuals(self, weights: Weights) -> Tensor:
        return torch.cat([(chunk.formula.values(weights, chunk.at) * chunk.scale).view(-1) for chunk in self.chunks])

    def pullback(self, weights: Weights, cotangent: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The residuals, and the transposed Jacobian times the cotangent: by default, times the residuals."""
        residuals, gradient = [], torch.zeros_like(weights.vector)
        given = [None] * len(self.chunks) if cotangent is None else cotangent.split(self.sizes)
        for chunk, seed in zip(self.chunks, given):
            state = chunk.formula.linearize(weights, chunk.at)
            residuals.append((state.values * chunk.scale).view(-1))
            seed = residuals[-1] if seed is None else seed
            gradient += chunk.formula.pullback(state, seed.view_as(chunk.scale) * chunk.scale)
        return torch.cat(residuals), gradient


class Linearization:
    """The first `frozen` weights count as constants."""

    def __init__(self, batch: Batch, weights: Weights, frozen: int = 0) -> None:
        self.batch, self.weights, self.frozen = batch, weights, frozen
        self.matrix: Tensor | None = None
        if len(batch) * len(weights) <= KEPT:
            self.matrix = batch.backend.empty(len(batch), len(weights))
            self.residuals = torch.cat(
                [self._fill(chunk, rows) for chunk, rows in zip(batch.chunks, self.matrix.split(batch.sizes))]
            )
        else:
            self.residuals = batch.residuals(weights)

    def _fill(self, chunk: Part, rows: Tensor) -> Tensor:
        state = chunk.formula.linearize(self.weights, chunk.at)
        chunk.formula.jacobian(state, chunk.scale, rows.view(*chunk.scale.shape, -1))
        rows[:, : self.frozen] = 0
        return (state.values * chunk.scale).view(-1)

    def slabs(self) -> Iterator[Tensor]:
        """The rows of the Jacobian, some at a time."""
        if self.matrix is not None:
            yield self.matrix
            return
        for chunk, size in zip(self.batch.chunks, self.batch.sizes):
            rows = self.batch.backend.empty(size, len(self.weights))
            self._fill(chunk, rows)
            yield rows

    @cached_property
    def gram(self) -> Tensor:
        return gram_of(self.slabs())

    @cached_property
    def trace(self) -> float:
        return float(self.gram.trace() if self.matrix is None else torch.linalg.vector_norm(self.matrix) ** 2)

    def times(self, direction: Tensor) -> Tensor:
        return torch.cat([slab @ direction for slab in self.slabs()])

    def transposed_times(self, cotangent: Tensor) -> Tensor:
        product = self.batch.pullback(self.weights, cotangent)[1] if self.matrix is None else cotangent @ self.matrix
        product[: self.frozen] = 0
        return product


def gram_of(slabs: Iterator[Tensor]) -> Tensor:
    """The lower triangle of J^T J; what lies above it is not to be used."""
    gram = None
    for slab in slabs:
        size = slab.shape[1]
        gram = slab.new_zeros(size, size) if gram is None else gram
        for start in range(0, size, _PANEL):
            panel = slice(start, start + _PANEL)
            gram[panel, : panel.stop].addmm_(slab[:, panel].T, slab[:, : panel.stop])
    assert gram is not None
    return gram
