"""The inputs of a network: each coordinate scaled to [-1, 1], and functions in which the solution is smoother."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pinnc.ansatz import Network
from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.trial.distances import distance
from pinnc.geometry.domain import Coordinate, Domain
from pinnc.geometry.patches import boundary
from pinnc.graph.nodes import Node, call, variable
import os
GENTLE = float(os.environ.get("GENTLE", 2.0))  # the frequency of an input along which nothing is known to oscillate


def compactified(coordinate: Coordinate) -> Node:
    """An infinite interval mapped onto [-1, 1], so that powers of 1/x are smooth at the far end."""
    x = variable(coordinate.name)
    if math.isfinite(coordinate.low):
        return 1 - 2 / (1 + (x - coordinate.low) / coordinate.reach)
    if math.isfinite(coordinate.high):
        return 2 / (1 + (coordinate.high - x) / coordinate.reach) - 1
    return 2 / math.pi * call("atan", x / coordinate.reach)


def _along(coordinate: Coordinate, frequency: float) -> Iterator[tuple[Node, float]]:
    x, low, high = variable(coordinate.name), coordinate.low, coordinate.high
    half = (high - low) / 2
    if math.isinf(half):
        yield compactified(coordinate), max(GENTLE, frequency * coordinate.reach)
        if math.isfinite(end := min(low, high, key=abs)):
            yield 2 * call("exp", (x - end) / coordinate.reach * (-1 if end == low else 1)) - 1, GENTLE / 2
        else:
            yield call("tanh", x / coordinate.reach), GENTLE / 2
    elif coordinate.periodic:
        for wave in ("cos", "sin"):
            yield call(wave, (x - low) * (math.pi / half)), max(GENTLE / 2, frequency * half / math.pi)
    elif coordinate.role == "parameter" and low * high > 0:  # parameters act by their ratios
        yield 2 * call("log", x / low) / math.log(high / low) - 1, GENTLE
    else:
        yield (x - (low + half)) / half, max(GENTLE, frequency * half)


def network_for(
    name: str, arguments: tuple[str, ...], outputs: tuple[str, ...], domain: Domain, scales: Scales
) -> Network:
    inputs = [feature for axis in arguments for feature in _along(domain[axis], scales.frequencies[axis])]
    # In many dimensions the frequencies add up, and would make the first layer rougher than any one of them asks.
    share = min(1.0, math.sqrt(2 / len(inputs)))
    inputs = [(feature, frequency * share if frequency <= GENTLE else frequency) for feature, frequency in inputs]
    inputs += [(2 * layer.decay - 1, GENTLE / 4) for layer in scales.layers if layer.coordinate in arguments]
    holes = [surface for surface in boundary(domain) if surface.hole and surface.radii] if domain.regions or domain.test is not None else []
    inputs += [
        (2 * distance(domain, hole) - 1, GENTLE / math.sqrt(len(holes))) for hole in holes if set(hole.names) <= set(arguments)
    ]
    features, frequencies = zip(*inputs)
    return Network(name, arguments, features, frequencies, outputs)
