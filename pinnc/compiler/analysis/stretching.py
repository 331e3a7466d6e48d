"""Coordinates stretched so that the solution varies about as much everywhere. Networks and points both follow them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnc.compiler.statements import Peak
from pinnc.geometry.domain import Coordinate
from pinnc.graph.calculus import derivative, substitute
from pinnc.graph.nodes import Node, call, total, variable
from pinnc.graph.program import Program, evaluate

_PLAIN = 0.12  # the share of a stretched coordinate that is still spread evenly


@dataclass(frozen=True)
class Stretch:
    coordinate: Coordinate
    rising: Node  # any increasing function of the coordinate

    @cached_property
    def share(self) -> Node:
        """From 0 at the low end to 1 at the high end."""
        c = self.coordinate
        first, last = (substitute(self.rising, {c.name: end}) for end in (c.low, c.high))
        return (self.rising - first) / (last - first)

    @property
    def steepest(self) -> float:
        """At either end."""
        c = self.coordinate
        return float(evaluate(derivative(self.share, c.name), {c.name: [c.low, c.high]}).max())

    @cached_property
    def _inverse(self) -> tuple[np.ndarray, np.ndarray, Program]:
        c = self.coordinate
        grid = np.linspace(c.low, c.high, 513)
        for _ in range(4):
            grid = np.union1d(grid, np.interp(np.linspace(0, 1, 513), evaluate(self.share, {c.name: grid}), grid))
        return evaluate(self.share, {c.name: grid}), grid, Program([self.share, derivative(self.share, c.name)])

    def at(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of some shares, and the room round each against an even spread."""
        (table, grid, program), c = self._inverse, self.coordinate
        positions = np.interp(shares, table, grid)
        found, slopes = program([positions])
        return np.clip(positions - (found - shares) / slopes, c.low, c.high), 1 / (slopes * (c.high - c.low))


def logarithmic(time: Coordinate, direction: int, early: float) -> Stretch:
    """Linear until `early` after the start, and logarithmic from there."""
    age = direction * (variable(time.name) - (time.low if direction > 0 else time.high))
    return Stretch(time, direction * call("log", 1 + age / early))


def around(coordinate: Coordinate, peaks: Sequence[Peak]) -> Stretch:
    """Spacing grows in proportion to the distance from a peak, which moves its poles far from the real line."""
    x, length = variable(coordinate.name), coordinate.high - coordinate.low
    terms = []
    for peak in peaks:
        if coordinate.periodic:  # a periodic map does the same with a Poisson kernel for each factor of four
            turn, count = 2 * math.pi / length * (x - peak.centre), math.log(length / 2 / peak.width, 4)
            for k in range(math.ceil(count)):
                r = math.exp(-2 * math.pi / length * peak.width * 4**k)
                kernel = turn / 2 + call("atan2", r * call("sin", turn), 1 - r * call("cos", turn))
                terms.append(peak.strength * min(1, count - k) * kernel)
        else:
            terms.append(peak.strength * call("asinh", (x - peak.centre) / peak.width))
    return Stretch(coordinate, _PLAIN * x / length + (1 - _PLAIN) * Stretch(coordinate, total(terms)).share)
