"""Solvers of the damped normal equations (J^T J + damping) step = -(J^T residuals + pull)."""

from __future__ import annotations

import torch
from torch import Tensor

from pinnc import deadline
from pinnc.runtime import process_group, threads
from pinnc.runtime.batch import Linearization

SQUARING = 1e-17  # against the trace of J^T J: below this damping, forming that matrix loses the step to round-off
_DENSE = 70_000_000  # the most entries of a Jacobian that is factored itself
_BAND = 128  # rows that are transposed at once
_DECADES = 18  # from the least damping to one that outweighs any finite matrix
_PANEL = 96  # columns that are reflected at once
_FEW_PANELS = 4  # with no more than these, one call of LAPACK is as quick


def _reflect(stacked: Tensor, rows: int) -> Tensor:
    """`geqrf` in place, for `rows` rows on top of a diagonal. Returns the factors of the reflectors.

    By panels in the compact WY form it skips the zeros under the diagonal, threads seldom wait for one another, and the
    deadline is seen.
    """
    size = stacked.shape[1]
    factors = stacked.new_empty(size)
    if size <= _FEW_PANELS * _PANEL or not stacked.is_cpu:
        with threads.dense(2 * rows * size**2):
            return torch.geqrf(stacked, out=(stacked, factors))[1]
    for start in range(0, size, _PANEL):
        deadline.check()
        stop = min(size, start + _PANEL)
        panel, rest = stacked[start : rows + stop, start:stop], stacked[start : rows + stop, stop:]
        vectors, own = torch.geqrf(panel)
        panel[:], factors[start:stop] = vectors, own
        vectors[: stop - start].tril_().diagonal().fill_(1)
        with threads.dense(2 * rows * size**2):
            overlaps, shares = own[:, None] * (vectors.T @ vectors), own[:, None] * (vectors.T @ rest)
            shares = torch.linalg.solve_triangular(overlaps, shares, upper=False, unitriangular=True)
            rest.addmm_(vectors, shares, alpha=-1)
    return factors


class TriangularFactor:
    """The square of the upper triangle of `upper` is the damped matrix. Making it reads nothing from the device."""

    def __init__(self, linear: Linearization, damping: float) -> None:
        """`damping` is relative to the trace of J^T J."""
        self.linear = linear
        self._reflectors: tuple[Tensor, Tensor] | None = None
        self._is_small = (len(linear.batch) + linear.size) * linear.size <= _DENSE
        if damping < SQUARING and self._is_small:
            self.damping = damping * linear.trace
            self._householder()
        else:
            self.damping = max(damping, SQUARING) * linear.trace
            self._cholesky()

    def mended(self) -> TriangularFactor:
        """If round-off left the damped matrix indefinite, the Jacobian itself is factored, or the damping rises."""
        if self._is_small and self.failed:
            self._householder()
        for _ in range(_DECADES):
            if not self.failed:
                break
            self.damping = 10 * self.damping
            self._cholesky()
        return self

    def _cholesky(self) -> None:
        gram = self.linear.gram
        deadline.check()
        with threads.dense(len(gram) ** 3 / 3):
            # As the upper triangle of the transpose it is already in LAPACK's order, and is factored where it lies.
            self.upper = self.linear.batch.backend.empty(*gram.shape).copy_(gram).T
            self.upper.diagonal().add_(self.damping)
            minor = gram.new_empty((), dtype=torch.int32)
            torch.linalg.cholesky_ex(self.upper, upper=True, out=(self.upper, minor))
        # CUDA may report success on a matrix with a NaN. Any entry that is not finite reaches the diagonal.
        self.failed = (minor != 0) | ~self.upper.diagonal().isfinite().all()

    def _householder(self) -> None:
        rows, size = len(self.linear.batch), self.linear.size
        columns = self.linear.batch.backend.empty(size, rows + size)  # LAPACK's order
        stacked = columns.T if process_group.size() == 1 else columns.zero_().T
        for span, slab in self.linear.slabs():
            with threads.dense(2 * rows * size**2):
                for target, some in zip(stacked[span].split(_BAND), slab.split(_BAND)):
                    target.copy_(some)
        process_group.summed(columns)
        stacked[rows:].zero_().diagonal().copy_(self.damping.sqrt())
        self._reflectors = stacked, _reflect(stacked, rows)
        with threads.dense(2 * rows * size**2):
            self.upper = self.linear.batch.backend.empty(size, size).copy_(columns[:, :size]).T
        self.failed = stacked.new_zeros((), dtype=torch.bool)

    def project(self, residuals: Tensor, pull: Tensor) -> Tensor:
        """The squares of the entries say how much of the loss each weight takes away, after those before it."""
        if self._reflectors is None:
            return self.under(self.linear.transposed_times(residuals) + pull)
        stacked = torch.cat([residuals, pull / self.damping.sqrt()])
        return torch.ormqr(*self._reflectors, stacked[:, None], transpose=True)[: len(pull), 0]

    def over(self, vector: Tensor) -> Tensor:
        """inverse(upper) @ vector"""
        return torch.linalg.solve_triangular(self.upper, vector.view(len(vector), -1), upper=True).view(vector.shape)

    def under(self, vector: Tensor) -> Tensor:
        """inverse(transpose(upper)) @ vector"""
        return torch.linalg.solve_triangular(self.upper.T, vector.view(len(vector), -1), upper=False).view(vector.shape)
