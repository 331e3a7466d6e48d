"""The inputs of the networks."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pinnc.ansatz import Input
from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.trial.distances import closure
from pinnc.compiler.trial.terms import Chart
from pinnc.geometry.domain import Coordinate, Domain
from pinnc.geometry.patches import boundary
from pinnc.graph.nodes import Node, call, total, variable
from pinnc.graph.program import evaluate


def compactified(coordinate: Coordinate) -> Node:
    """An infinite interval mapped onto [-1, 1], so that powers of 1/x are smooth at the far end."""
    x = variable(coordinate.name)
    if math.isfinite(coordinate.low):
        return 1 - 2 / (1 + (x - coordinate.low) / coordinate.reach)
    if math.isfinite(coordinate.high):
        return 2 / (1 + (coordinate.high - x) / coordinate.reach) - 1
    return 2 / math.pi * call("atan", x / coordinate.reach)


def _along(coordinate: Coordinate, frequency: float) -> Input:
    x, low, high = variable(coordinate.name), coordinate.low, coordinate.high
    half = (high - low) / 2
    if math.isinf(half):
        return Input(compactified(coordinate), frequency * coordinate.reach)
    if coordinate.periodic:
        return Input((x - low) * (math.pi / half), frequency * half / math.pi, is_angle=True)
    if coordinate.role == "parameter" and low * high > 0:  # parameters act by their ratios
        return Input(2 * call("log", x / low) / math.log(high / low) - 1, frequency * half)
    return Input((x - (low + half)) / half, frequency * half)


def inputs_for(arguments: tuple[str, ...], chart: Chart, domain: Domain, scales: Scales) -> tuple[Input, ...]:
    plain = (_along(domain[name], scales.frequencies[name]) for name in arguments if name not in chart.replaces)
    return (*chart.inputs, *plain)


def spanning(feature: Node, domain: Domain) -> Input:
    """A feature scaled to the range that it has in the domain."""
    values = evaluate(feature, closure(domain))
    return Input((2 * feature - (np.nanmax(values) + np.nanmin(values))) / (np.nanmax(values) - np.nanmin(values)))


def hole_charts(domain: Domain, arguments: tuple[str, ...]) -> Iterator[Chart]:
    """A solution, continued, is singular inside a hole. Seen from the hole's centre it is smooth again."""
    holes = [surface for surface in boundary(domain) if surface.hole and surface.kind == "ellipsoid"]
    for hole in holes:
        if set(hole.names) <= set(arguments) and not any(domain[name].periodic for name in hole.names):
            offsets = [(variable(name) - c) / r for name, c, r in zip(hole.names, hole.centre, hole.radii)]
            squared = total(offset**2 for offset in offsets)
            if len(offsets) == 2:
                inputs = [spanning(call("log", squared), domain), Input(call("atan2", *offsets[::-1]), is_angle=True)]
            else:
                inputs = [Input(offset / squared) for offset in offsets]
            yield Chart(hole.names, tuple(inputs), share=1 / math.sqrt(len(holes)))
