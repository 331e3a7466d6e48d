"""Everything trained, as named groups of one flat vector."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pinnc.ansatz import Ansatz, Network
from pinnc.runtime.perceptron import Perceptron


@dataclass(frozen=True, eq=False)
class Weights:
    """`vector` holds the scalars, then each network's weights in the order of `perceptrons`."""

    scalars: tuple[str, ...]
    perceptrons: Mapping[str, Perceptron]
    vector: Tensor

    @classmethod
    def draw(
        cls, ansatz: Ansatz, widths: Callable[[Network], tuple[int, ...]], activation: str, rng: np.random.Generator
    ) -> Weights:
        perceptrons = {
            network.name: Perceptron(len(network.features), widths(network), len(network.outputs), activation)
            for network in ansatz.networks
        }
        drawn = [perceptrons[network.name].draw(network.frequencies, rng) for network in ansatz.networks]
        return cls(ansatz.scalars, perceptrons, torch.cat([torch.zeros(len(ansatz.scalars)).double(), *drawn]))

    def __len__(self) -> int:
        return len(self.vector)

    @cached_property
    def spans(self) -> dict[str, slice]:
        ends = np.cumsum([len(self.scalars), *(perceptron.size for perceptron in self.perceptrons.values())]).tolist()
        return {name: slice(*span) for name, *span in zip(self.perceptrons, ends, ends[1:])}

    @cached_property
    def layers(self) -> dict[str, list[Tensor]]:
        return {name: self.perceptrons[name].layers(self.vector[span]) for name, span in self.spans.items()}

    def at(self, vector: Tensor) -> Weights:
        return replace(self, vector=vector)

    def moved(self, step: Tensor) -> Weights:
        return self.at(self.vector + step)

    def widened(self, ansatz: Ansatz, widths: Callable[[Network], tuple[int, ...]], rng: np.random.Generator) -> Weights:
        perceptrons, parts = {}, [self.vector[: len(self.scalars)]]
        for network in ansatz.networks:
            name = network.name
            perceptrons[name], grown = self.perceptrons[name].widened(
                self.vector[self.spans[name]], widths(network), network.frequencies, rng
            )
            parts.append(grown)
        return Weights(self.scalars, perceptrons, torch.cat(parts))
