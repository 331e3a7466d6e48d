"""The lattices of all the networks of one ansatz, and how growth is shared among them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pinnc.ansatz import Ansatz
from pinnc.runtime.backend import Torch
from pinnc.runtime.modes import Modes
from pinnc.runtime.weights import Weights
from pinnc.training.lattice import Lattice

LARGEST = 4600  # weights: beyond this a step no longer fits in about a gigabyte
_FIRST_UNITS = (24, 120, 250, 400)  # by the number of inputs


@dataclass(frozen=True, eq=False)
class Outline:
    """The shape and size of a main lattice, as a similar problem has suggested them."""

    semi_axes: np.ndarray
    units: float

    def scaled(self, share: float) -> Outline:
        return Outline(self.semi_axes * share ** (1 / len(self.semi_axes)), share * self.units)

    def along(self, index: int, rungs: float) -> Outline:
        """With another reach along one input."""
        semi_axes = np.where(np.arange(len(self.semi_axes)) == index, rungs, self.semi_axes)
        return Outline(semi_axes, self.units * rungs / self.semi_axes[index])


@dataclass(frozen=True, eq=False)
class Spectra:
    ansatz: Ansatz
    lattices: tuple[Lattice, ...]  # the main network's comes first
    worth: tuple[float, ...]  # the exponent of each one's growth: 1 for the one whose new units explained most

    @classmethod
    def first(cls, ansatz: Ansatz, outline: Outline | None = None) -> Spectra:
        lattices = [Lattice.empty(network) for network in ansatz.networks]
        counts = [
            each.network.share * max(_FIRST_UNITS[min(len(each.semi_axes), 4) - 1], 1.3 * each.needed)
            for each in lattices
        ]
        if outline and len(outline.semi_axes) == len(lattices[0].semi_axes):
            lattices[0] = replace(lattices[0], semi_axes=outline.semi_axes)
            counts[0] = max(_FIRST_UNITS[1], outline.units)
        size = sum(count * len(each.network.outputs) for each, count in zip(lattices, counts))
        room = min(1.0, LARGEST / (1.3 if outline else 2) / size)
        grown = (each.grown(math.ceil(max(4, room * count))) for each, count in zip(lattices, counts))
        return cls(ansatz, tuple(grown), (1.0,) * len(lattices))

    @classmethod
    def of(cls, ansatz: Ansatz, weights: Weights) -> Spectra | None:
        """None unless the weights are those of networks of sines with these inputs and outputs."""
        if weights.scalars != ansatz.scalars or list(weights.kernels) != [network.name for network in ansatz.networks]:
            return None
        pairs = zip(ansatz.networks, weights.kernels.values())
        found = [Lattice.of(network, kernel) if isinstance(kernel, Modes) else None for network, kernel in pairs]
        lattices = tuple(lattice for lattice in found if lattice is not None)
        return cls(ansatz, lattices, (1.0,) * len(lattices)) if len(lattices) == len(found) else None

    def grown(self, factor: float) -> Spectra:
        counts = (math.ceil(len(each) * factor**worth + 1) for each, worth in zip(self.lattices, self.worth))
        return replace(self, lattices=tuple(each.grown(count) for each, count in zip(self.lattices, counts)))

    def drawn(self, amplitude: float, rng: np.random.Generator, backend: Torch) -> Weights:
        networks = {}
        for lattice in self.lattices:
            kernel = lattice.kernel(backend)
            noise = rng.standard_normal(kernel.size) * amplitude / math.sqrt(kernel.units)
            networks[lattice.network.name] = kernel, backend.array(noise)
        return Weights.of(self.ansatz.scalars, backend.array(np.zeros(len(self.ansatz.scalars))), networks)

    def holding(self, weights: Weights, backend: Torch) -> Weights:
        """The same functions, given on lattices that these grew from."""
        networks = {}
        for lattice, (name, old) in zip(self.lattices, weights.kernels.items()):
            assert isinstance(old, Modes)
            new = lattice.kernel(backend)
            rescaled = weights.groups[name].view(old.outputs, -1).to(new.gains) * (
                old.gains.to(new.gains) / new.gains[: old.units]
            )
            networks[name] = new, torch.nn.functional.pad(rescaled, (0, new.units - old.units)).view(-1)
        scalars = weights.vector[: len(weights.scalars)].to(backend.device)
        return Weights.of(weights.scalars, scalars, networks)

    def steered(self, narrow: Weights, wide: Weights, explained: Tensor) -> Spectra:
        """`explained` says how much of the loss each weight of the wide networks took away."""
        lattices, worth = [], []
        for lattice, (name, span) in zip(self.lattices, wide.spans.items()):
            newest = explained[span].view(-1, len(lattice)).mean(0)[narrow.kernels[name].units :].cpu().numpy()
            lattices.append(lattice.steered(newest))
            worth.append(float(newest.mean()) + 1e-300)
        return Spectra(self.ansatz, tuple(lattices), tuple(max(0.3, (each / max(worth)) ** 0.15) for each in worth))
