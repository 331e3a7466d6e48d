"""Networks as they are evaluated once trained: at many points, with no tape, and in chunks that stay in cache."""

from __future__ import annotations

import cmath
import math
from collections.abc import Collection
from typing import cast

import numpy as np
import torch
from torch import Tensor

from pinnc.runtime.channels import Channels
from pinnc.runtime.jets import Jet
from pinnc.runtime.kernel import Kernel
from pinnc.runtime.modes import Modes

CACHED = 100_000  # values of hidden units that are made at once
_PRODUCTS_PER_SINE = 30  # multiplications in a matrix product that take as long as one sine


class _Chunked:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.size = kernel, kernel.size

    def forward(
        self, weights: Tensor, channels: Channels, inputs: Jet, wanted: Collection[int], taped: bool
    ) -> tuple[Jet, None]:
        count, step = len(cast(Tensor, inputs[0])), max(64, CACHED // max(1, self.kernel.units))
        outputs = []
        for start in range(0, count, step):
            some = [jet if jet is None or len(jet) < count else jet[start : start + step] for jet in inputs]
            outputs.append(self.kernel.forward(weights, channels, some, wanted, False)[0])
        return [None if parts[0] is None else torch.cat(cast(list[Tensor], parts)) for parts in zip(*outputs)], None


class _Half:
    """Some of the inputs of a layer of sines, and the frequencies along them that differ by more than a sign."""

    def __init__(self, frequencies: np.ndarray, inputs: slice) -> None:
        own = frequencies[inputs]
        signs = np.sign(own[np.argmax(own != 0, axis=0), np.arange(own.shape[1])])
        distinct, index = np.unique(own * signs + 0.0, axis=1, return_inverse=True)
        self.inputs, self.frequencies, self.size = inputs, torch.tensor(distinct), 2 * distinct.shape[1]
        # Each unit's exp(i k . x) is the sum of two of the waves, times these factors.
        self.columns = index.ravel() + np.array([[0], [distinct.shape[1]]])
        self.factors = np.stack([np.ones_like(signs), 1j * signs])

    def waves(self, points: Tensor) -> Tensor:
        """A row for each cosine, then a row for each sine."""
        phases = self.frequencies.T @ points[:, self.inputs].T
        waves = phases.new_empty(2, *phases.shape)
        torch.cos(phases, out=waves[0])
        torch.sin(phases, out=waves[1])
        return waves.flatten(0, 1)


class _Separated:
    """The units of a lattice are products of a few waves in each half of the inputs, so far fewer sines are needed."""

    def __init__(self, modes: Modes) -> None:
        self.size, self._outputs = modes.size, modes.outputs
        self._frequencies, self._gains = modes.frequencies.cpu().numpy(), modes.gains.cpu().numpy()
        middle = len(self._frequencies) // 2
        self._left, self._right = (_Half(self._frequencies, each) for each in (slice(middle), slice(middle, None)))
        self.cost = self._left.size + self._right.size + self._left.size * self._right.size / _PRODUCTS_PER_SINE

    def _matrices(self, weights: Tensor, orders: tuple[int, ...]) -> np.ndarray:
        """For each output, the coefficients of one derivative in the products of left and right waves."""
        left, right = self._left, self._right
        slopes = np.prod(self._frequencies ** np.reshape(orders, (-1, 1)), axis=0) * 1j ** sum(orders)
        terms = (cmath.rect(1, math.pi / 4) * self._gains * slopes * left.factors[:, None] * right.factors).imag
        cells, shape = (left.columns[:, None] * right.size + right.columns).ravel(), (left.size, right.size)
        rows = weights.view(self._outputs, -1).numpy()
        return np.stack([np.bincount(cells, (terms * row).ravel(), math.prod(shape)).reshape(shape) for row in rows])

    def forward(
        self, weights: Tensor, channels: Channels, inputs: Jet, wanted: Collection[int], taped: bool
    ) -> tuple[Jet, None]:
        points, order = cast(Tensor, inputs[0]), sorted(wanted)
        matrices = torch.tensor(np.stack([self._matrices(weights, channels.orders[i]) for i in order]))
        step = max(64, CACHED // (self._right.size + matrices[..., 0].numel()))
        chunks = [((matrices @ self._right.waves(x)).mul_(self._left.waves(x))).sum(2) for x in points.split(step)]
        values = dict(zip(order, torch.cat(chunks, 2).transpose(1, 2)))
        return [values.get(i) for i in range(len(channels))], None


def for_evaluation(kernel: Kernel) -> Kernel:
    """The same function of the same weights. Of a kernel's methods it has only `forward`."""
    if isinstance(kernel, Modes) and len(kernel.frequencies) > 1 and kernel.units:
        separated = _Separated(kernel)
        if separated.cost < kernel.units:
            return cast(Kernel, separated)
    return cast(Kernel, _Chunked(kernel))
