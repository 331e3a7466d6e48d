"""Perceptrons for an ansatz whose inputs went through `compiler.inputs.for_perceptrons`."""

from __future__ import annotations

import math

import numpy as np

from pinnc.ansatz import Ansatz, Network
from pinnc.runtime.backend import Torch
from pinnc.runtime.perceptron import Perceptron
from pinnc.runtime.weights import Weights

GENTLE = 2.0  # the frequency of an input along which nothing is known to oscillate


def _frequencies(network: Network, boost: float = 1.0) -> list[float]:
    # In many dimensions the frequencies add up, and would make the first layer rougher than any one of them asks.
    gentle = GENTLE * min(1.0, math.sqrt(2 / len(network.inputs)))
    return [boost * max(gentle, each.frequency) for each in network.inputs]


def _widths(network: Network, width: int, depth: int) -> tuple[int, ...]:
    return (max(min(width, 4), round(width * math.sqrt(network.share))),) * depth


def perceptrons(
    ansatz: Ansatz, width: int, depth: int, activation: str, rng: np.random.Generator, backend: Torch
) -> Weights:
    networks = {}
    for network in ansatz.networks:
        kernel = Perceptron(len(network.inputs), _widths(network, width, depth), len(network.outputs), activation)
        networks[network.name] = kernel, kernel.draw(_frequencies(network), rng)
    return Weights.of(ansatz.scalars, backend.array(np.zeros(len(ansatz.scalars))), networks)


def widened(ansatz: Ansatz, weights: Weights, width: int, rng: np.random.Generator) -> Weights:
    """The same functions on wider networks. What is still missing is fine detail, so the new units are steeper."""
    networks = {}
    for network in ansatz.networks:
        kernel = weights.kernels[network.name]
        assert isinstance(kernel, Perceptron)
        widths = _widths(network, width, len(kernel.widths))
        networks[network.name] = kernel.widened(weights.groups[network.name], widths, _frequencies(network, 2), rng)
    return Weights.of(weights.scalars, weights.vector[: len(weights.scalars)], networks)
