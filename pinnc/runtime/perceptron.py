"""The built-in network, as a layout of a flat vector of weights.

The output layer reads every hidden layer. So the first layer is a basis of its own, and a new unit in any layer
adds a direction in which the solution can move.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch


@dataclass(frozen=True)
class Perceptron:
    inputs: int
    widths: tuple[int, ...]
    outputs: int
    activation: str = "sin"

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """Of each layer's matrix, whose last row is the bias."""
        fan_in = (self.inputs, *self.widths[:-1], sum(self.widths))
        return [(rows + 1, columns) for rows, columns in zip(fan_in, (*self.widths, self.outputs))]

    @cached_property
    def sizes(self) -> list[int]:
        return [rows * columns for rows, columns in self.shapes]

    @property
    def size(self) -> int:
        return sum(self.sizes)

    def layers(self, weights: torch.Tensor) -> list[torch.Tensor]:
        return [part.view(shape) for part, shape in zip(weights.split(self.sizes), self.shapes)]

    def draw(self, frequencies: Sequence[float], rng: np.random.Generator) -> torch.Tensor:
        """Random hidden layers under an output layer of zeros, so that training starts from the first guess."""
        width = self.widths[0]
        slopes = rng.uniform(-1, 1, (self.inputs, width)) * np.reshape(frequencies, (-1, 1))
        centres = rng.uniform(-1, 1, (self.inputs, width))
        phases = rng.uniform(-np.pi, np.pi, width) if self.activation == "sin" else 0.0
        matrices = [np.vstack([slopes, phases - (slopes * centres).sum(0)])]
        matrices += [rng.uniform(-1, 1, shape) * np.sqrt(3 / shape[0]) for shape in self.shapes[1:-1]]
        matrices.append(np.zeros(self.shapes[-1]))
        return torch.from_numpy(np.concatenate([matrix.ravel() for matrix in matrices]))

    def widened(
        self, weights: torch.Tensor, widths: tuple[int, ...], frequencies: Sequence[float], rng: np.random.Generator
    ) -> tuple[Perceptron, torch.Tensor]:
        """The same function on more units or layers: no old unit and no output listens to a new one yet."""
        wide = replace(self, widths=widths)
        grown = wide.draw(frequencies, rng).to(weights)
        *hidden, output = self.layers(weights)
        *wide_hidden, wide_output = wide.layers(grown)
        for old, new in zip(hidden, wide_hidden):
            columns = old.shape[1]
            new[:, :columns] = 0
            new[: len(old) - 1, :columns] = old[:-1]
            new[-1, :columns] = old[-1]
        for old, new in zip(output[:-1].split(self.widths), wide_output[:-1].split(widths)):
            new[: len(old)] = old
        wide_output[-1] = output[-1]
        return wide, grown
