"""Solvers of the damped normal equations (J^T J + damping) step = -(J^T residuals + pull)."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pinnc.runtime import team, threads
from pinnc.runtime.batch import Linearization

SQUARING = 1e-17  # against the trace of J^T J: below this damping, forming that matrix loses the step to round-off
_DENSE = 70_000_000  # the most entries of a Jacobian that is factored itself


class Factor:
    """`upper` is triangular, and its square is the damped matrix."""

    def __init__(self, linear: Linearization, damping: float) -> None:
        self.linear, self.damping = linear, damping
        self._reflectors: tuple[Tensor, Tensor] | None = None
        rows, size = len(linear.batch), linear.size
        if damping >= SQUARING * linear.trace and self._cholesky():
            return
        if (rows + size) * size <= _DENSE:
            self._householder(rows, size)
            return
        self.damping = max(damping, SQUARING * linear.trace)
        while not self._cholesky():
            self.damping *= 10

    def _cholesky(self) -> bool:
        damped = self.linear.gram.clone()
        damped.diagonal().add_(self.damping)
        # As the upper triangle of the transpose it is already in LAPACK's order, which saves a slow copy.
        with threads.dense(len(damped) ** 3 / 3):
            self.upper, failed = torch.linalg.cholesky_ex(damped.T, upper=True)
        return not failed

    def _householder(self, rows: int, size: int) -> None:
        columns = self.linear.batch.backend.empty(size, rows + size)  # LAPACK's order
        stacked = columns.T if team.size() == 1 else columns.zero_().T
        for span, slab in self.linear.slabs():
            stacked[span] = slab
        team.summed(columns)
        stacked[rows:].zero_().diagonal().fill_(math.sqrt(self.damping))
        with threads.dense(2 * rows * size**2):
            self._reflectors = torch.geqrf(stacked, out=(stacked, stacked.new_empty(size)))
        self.upper = stacked[:size].triu()

    def project(self, residuals: Tensor, pull: Tensor) -> Tensor:
        """The squares of the entries say how much of the loss each weight takes away, after those before it."""
        if self._reflectors is None:
            return self.under(self.linear.transposed_times(residuals) + pull)
        stacked = torch.cat([residuals, pull / math.sqrt(self.damping)])
        return torch.ormqr(*self._reflectors, stacked[:, None], transpose=True)[: len(pull), 0]

    def over(self, vector: Tensor) -> Tensor:
        """inverse(upper) @ vector"""
        return torch.linalg.solve_triangular(self.upper, vector.view(len(vector), -1), upper=True).view(vector.shape)

    def under(self, vector: Tensor) -> Tensor:
        """inverse(transpose(upper)) @ vector"""
        return torch.linalg.solve_triangular(self.upper.T, vector.view(len(vector), -1), upper=False).view(vector.shape)
