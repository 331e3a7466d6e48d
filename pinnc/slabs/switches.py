"""Where a slab must end: at a kink or a narrow feature of the data, or where the level of a lock changes sign."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc.compiler.analysis.narrow import features_of
from pinnc.compiler.evolution.evolution import Evolution
from pinnc.compiler.form.integrands import supplied
from pinnc.compiler.switches import crossing
from pinnc.geometry.levels import Array
from pinnc.graph.calculus import substitute_all
from pinnc.graph.nodes import Bucket, Lookup, Node, positive, walk
from pinnc.graph.program import Program

_MOST_KNOTS = 20_000  # of a table. Of a longer one, only those at which it bends sharply end a slab
_STRAIGHT = 1e-11  # of its largest slope: a change at a knot that is round-off
_MOST_STOPS = 64  # across one narrow feature
_LOOKS = np.append(np.geomspace(1e-10, 1e-2, 9), np.linspace(0, 1, 65)[1:])  # at a level, in shares of a slab
_PARTS = np.linspace(0, 1, 65)
_NOISE = 1e-12  # of the range of a level that reads the fields


class Stops:
    """The times that a slab must not step over."""

    def __init__(self, evolution: Evolution, constants: Array) -> None:
        name, known = evolution.time.name, dict(zip(evolution.constants, constants.tolist()))
        clock = replace(evolution.time, low=evolution.start, high=evolution.end)
        levels = [positive(level) for level in evolution.levels if level.variables <= {name, *known}]
        nodes = substitute_all([node for node in (*evolution.roots, *levels) if name in node.variables], known)
        data = [
            n
            for n in walk(nodes, lambda n: n.trained or n.variables != {name})
            if not n.trained and n.variables == {name}
        ]
        knots = [*self._knots(data)]
        features = features_of([node for node in data if node.args], [clock])
        smooth = (each for each in features if each.scales[name])
        spans = ((each.low[name], each.high[name], each.scales[name]) for each in smooth)
        self.narrow = np.unique(
            [t for a, b, scale in spans for t in np.linspace(a, b, 2 + min(int((b - a) / scale), _MOST_STOPS))]
        )
        # A level may change sign twice between two looks, so it is looked at where it was seen to act.
        self.looks = np.unique([end[name] for each in features if each.is_switch for end in (each.low, each.high)])
        is_dense = sum(map(len, knots)) > _MOST_KNOTS
        self.times = np.unique(np.concatenate([self.narrow, *([self.looks] if is_dense else knots)]))

    @staticmethod
    def _knots(data: list[Node]) -> Iterator[Array]:
        """Those at which the highest coefficient of a table changes: a long record may be straight at most."""
        highest = {
            index: node.entries.values
            for node in walk(data)
            if isinstance(node, Lookup) and isinstance(index := node.args[0], Bucket) and node.entries != index.knots
        }
        for index, entries in highest.items():
            if line := crossing(index.args[0]):
                bends = np.abs(np.diff(entries)) > _STRAIGHT * np.abs(entries).max()
                yield line[1] + index.knots.values[1:-1][bends] / line[2]

    def after(self, time: float) -> float:
        index = np.searchsorted(self.times, time + 1e-13 * abs(time), "right")
        return float(self.times[index]) if index < len(self.times) else math.inf


class Crossing(NamedTuple):
    time: float
    locks: Array  # that turn there
    delays: Array | None  # by member; None if it is at the very start of a slab


class Locks:
    """The side on which each level is held to be."""

    def __init__(self, evolution: Evolution) -> None:
        self.sides = np.zeros(len(evolution.levels), bool)
        self._names = [supplied("lock", k) for k in range(len(self.sides))]
        pasts = evolution.pasts.keys()
        is_known = np.array([not each.trained and pasts.isdisjoint(each.variables) for each in evolution.levels], bool)
        self.own = {kind: np.flatnonzero(is_known == kind) for kind in (True, False)}  # by whether they are known
        self.programs = {kind: Program([evolution.levels[k] for k in own]) for kind, own in self.own.items()}
        self._tests = Program([trigger.test for trigger in evolution.triggers])
        self._fresh = np.zeros(len(self.sides), bool)  # turned at the start of this slab
        self.numbers: dict[Node, Array] = {}
        self.turn(np.zeros(0, int))

    def turn(self, locks: Array) -> list[int]:
        """The triggers whose tests become true."""
        before = self._holds() if self.numbers else []
        self.sides[locks] ^= True
        self._fresh[locks] = True
        self.numbers = dict(zip(self._names, 1.0 * self.sides))
        return [k for k, (old, new) in enumerate(zip(before, self._holds())) if new and not old]

    def moved_on(self) -> None:
        self._fresh[:] = False

    def _holds(self) -> list[Array]:
        return self._tests([self.numbers[node] for node in self._tests.inputs])

    def crossing(
        self, levels: Callable[[Array], Array], own: Array, start: float, end: float, looks: Array, slack: float
    ) -> Crossing | None:
        """The first, of the locks `own`. `levels` gives theirs at some times: (members, times, locks).

        A level that has just turned may be off zero by a share `slack` of its range.
        """
        within = looks[np.searchsorted(looks, start, "right") : np.searchsorted(looks, end)]
        times = np.sort(np.concatenate([[start], start + (end - start) * _LOOKS[:-1], within, [end]]))
        first, signs = levels(times)[0], np.where(self.sides[own], 1, -1)
        tops = np.fmax.reduce(np.abs(first), 0)
        offsets = np.where(np.abs(first[0]) <= slack * tops * self._fresh[own], first[0], 0)
        values, noise = (first - offsets) * signs, _NOISE * tops * (slack > 0)
        is_wrong = ((values < -noise) | ((tops == 0) & self.sides[own])) & (times > start)[:, None]
        if not is_wrong.any():
            return None
        index = int(is_wrong.any(1).argmax())
        if (at_once := is_wrong[index] & ~(values[:index] > noise).any(0)).any():
            return Crossing(start, own[at_once], None)
        turning, step = is_wrong[index], 1e-6 * (end - start)
        while (following := times[index - 1] + (times[index] - times[index - 1]) * _PARTS)[1] > following[0]:
            following[-1] = times[index]
            times, values = following, (levels(following)[0] - offsets) * signs
            index = max(1, int((values[:, turning] < 0).any(1).argmax()))
            if times[index] - times[index - 1] < 1e-15 * (end - start):
                break
        candidates = np.unique(np.linspace(times[index - 1], times[index], len(_PARTS)))
        near = (levels(candidates)[0] - offsets) * signs
        leader = int(np.argmin(np.where(turning, near[-1] / np.maximum(tops, 1e-300), np.inf)))
        time = float(candidates[np.abs(near[:, leader]).argmin()])
        here, later = np.moveaxis(levels(np.array([time, time + step])), 1, 0)
        delays = np.nan_to_num((here[0, leader] - here[:, leader]) / (later[0, leader] - here[0, leader]) * step)
        is_due = turning & (((here[0] - offsets) + 1e-6 * (later[0] - here[0]) * (slack > 0)) * signs <= 0)
        is_due[leader] = True
        return Crossing(time, own[is_due], delays)
