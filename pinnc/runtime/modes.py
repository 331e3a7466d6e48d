"""A network with one layer of sines, whose frequencies lie on a lattice and are not trained.

Its outputs are linear in its weights, so a linear problem is solved in one step, and for a smooth solution the error
falls geometrically with the number of units: it is a Fourier extension. Each unit is sin(k . x + pi/4), so that k and
-k together give both the sine and the cosine.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from pinnc.runtime.channels import Channels
from pinnc.runtime.jets import Jet
from pinnc.runtime.kernel import Seeded
from pinnc.runtime.separated import Separated
from pinnc.runtime.waves import sine_and_cosine

_WORTH_SEPARATING = 60_000  # sines


@dataclass(frozen=True)
class _Tape:
    channels: Channels
    waves: dict[int, Tensor]  # the sines, for derivatives of even order, and the cosines for odd


@dataclass(frozen=True, eq=False)
class Modes:
    """The inputs must be the network's own arguments, as `compiler.inputs.for_modes` makes them."""

    frequencies: Tensor  # (inputs, units)
    outputs: int
    # The amplitude of a unit of weight. It falls with the frequency, so that damping prefers smooth solutions.
    gains: Tensor
    _factors: dict[tuple[int, ...], Tensor] = field(default_factory=dict, repr=False)

    @property
    def units(self) -> int:
        return self.frequencies.shape[1]

    @property
    def size(self) -> int:
        return self.units * self.outputs

    def on(self, device: torch.device | str) -> Modes:
        return Modes(self.frequencies.to(device), self.outputs, self.gains.to(device))

    def freedom(self, dimension: int) -> int:
        """The most independent functions that the units make on a plane of this dimension."""
        frequencies = self.frequencies.cpu().numpy()
        axes = combinations(range(len(frequencies)), min(dimension, len(frequencies)))
        return max(np.unique(frequencies[list(some)], axis=1).shape[1] for some in axes)

    @cached_property
    def _separated(self) -> Separated | None:
        """None where it would not pay, as on an accelerator, whose sines are cheap and whose launches are not."""
        if len(self.frequencies) < 2 or not self.units or not self.gains.is_cpu:
            return None
        separated = Separated(self.frequencies.numpy())
        return separated if separated.cost < self.units else None

    def footprint(self, channels: Channels, taped: bool) -> int:
        return len(channels) * self.outputs if not taped and self._separated else 2 * self.units

    def _factor(self, orders: tuple[int, ...]) -> Tensor:
        """What differentiating multiplies each unit by."""
        if orders not in self._factors:
            powers = math.prod((row**order for row, order in zip(self.frequencies, orders)), start=self.gains)
            self._factors[orders] = powers * (-1) ** (sum(orders) // 2)
        return self._factors[orders]

    def _by_parity(self, channels: Channels, used: Collection[int]) -> list[tuple[int, list[int], Tensor]]:
        groups = [(odd, [i for i in used if sum(channels.orders[i]) % 2 == odd]) for odd in (0, 1)]
        return [
            (odd, group, torch.stack([self._factor(channels.orders[i]) for i in group]))
            for odd, group in groups
            if group
        ]

    def forward(
        self, weights: Tensor, channels: Channels, inputs: Jet, wanted: Collection[int], taped: bool
    ) -> tuple[Jet, _Tape | None]:
        assert inputs[0] is not None
        out: Jet = [None] * len(channels)
        if not taped and len(inputs[0]) * self.units > _WORTH_SEPARATING and self._separated:
            orders = [channels.orders[i] for i in wanted]
            factors = torch.stack([self._factor(each) for each in orders])
            found = self._separated.values(factors[:, None] * weights.view(self.outputs, -1), orders, inputs[0])
            for i, values in zip(wanted, found):
                out[i] = values
            return out, None
        phases = torch.addmm(weights.new_full((), math.pi / 4), inputs[0], self.frequencies)
        tape = _Tape(channels, {})
        groups = self._by_parity(channels, sorted(wanted))
        waves = sine_and_cosine(phases, both=any(odd for odd, _, _ in groups))
        tape.waves.update((odd, wave) for odd, wave in enumerate(waves) if wave is not None)
        for odd, group, factors in groups:
            amplitudes = (factors[:, None] * weights.view(self.outputs, -1)).flatten(0, 1)
            for i, values in zip(group, (tape.waves[odd] @ amplitudes.T).split(self.outputs, 1)):
                out[i] = values
        return out, tape

    def gradient(self, weights: Tensor, tape: _Tape, seeds: Jet) -> Tensor:
        used = {i: seed for i, seed in enumerate(seeds) if seed is not None}
        gradient = weights.new_zeros(self.outputs, self.units)
        for odd, group, factors in self._by_parity(tape.channels, used):
            projections = torch.cat([used[i] for i in group], 1).T @ tape.waves[odd]
            gradient += (projections.view(len(group), self.outputs, -1) * factors[:, None]).sum(0)
        return gradient.view(-1)

    def jacobian(self, weights: Tensor, passes: Sequence[Seeded], out: Tensor) -> None:
        count = out.shape[1]
        out = out.zero_().unflatten(2, (self.outputs, self.units))
        for tape, seeds in passes:
            used = {i: seed for i, seed in enumerate(seeds) if seed is not None}
            for odd, group, factors in self._by_parity(tape.channels, used):
                symbols = torch.stack([used[i] for i in group], -1) @ factors  # (rows, points, nodes, outputs, units)
                waves = tape.waves[odd].view(count, -1, 1, self.units)
                if symbols.shape[2] == 1:
                    out.addcmul_(symbols[:, :, 0], waves[:, 0])
                else:
                    out += (symbols * waves).sum(2)
