"""All that a fit knows of a solver: constants go in, and the measured values come out with their slopes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.probe import Columns
from pinnc.compiler.statements import Lowered
from pinnc.geometry.levels import Array
from pinnc.graph.nodes import Node, Read
from pinnc.graph.program import Program
from pinnc.system import System

ROUGHER = 10.0


@dataclass(frozen=True, eq=False)
class Prediction:
    constants: Array  # those that are sought, with a row for each experiment
    values: Array  # for each measurement, column after column
    slopes: Array  # of each value, by the constants of its own experiment
    solutions: Sequence[Any]  # by experiment; only the model knows what they are
    drift: float = 0.0  # the share by which the slopes may be off, since they were made for a solution close by


class Model(ABC):
    """The constants that each experiment has for itself come first, and then those that all share."""

    accuracy: float  # how finely two predictions can be told apart, against the spread of the data
    work: float  # of one prediction, in about seconds
    allows_drift = False  # whether the slopes may be those of a solution close by
    is_delicate = False  # whether the effects of the constants nearly cancel, which magnifies any error of the slopes
    rougher: Prediction | None = None  # one with `ROUGHER` times the error, if `errors` has made that
    least_effect = (
        1e-6  # of the data: a smaller effect of a constant, or of its own beside the others, is taken for none
    )

    def __init__(self, system: System, problem: Lowered, scales: Scales) -> None:
        self.system, self.problem, self.scales, unknowns = system, problem, scales, system.unknowns
        self.experiments = len(system.experiments.labels) if system.experiments else 1
        sought = (k for k, unknown in enumerate(unknowns) if not unknown.given)
        self.indices = sorted(sought, key=lambda k: not unknowns[k].per)  # among the unknowns of the system
        self.unknowns = [unknowns[k] for k in self.indices]
        self.own = sum(bool(unknown.per) for unknown in self.unknowns)
        self._given = np.transpose([unknown.given or [0.0] * self.experiments for unknown in unknowns])
        runs = [np.zeros(len(data.values), int) if data.runs is None else data.runs for data in system.data]
        self.runs, self.columns = np.concatenate(runs), np.repeat(range(len(runs)), [*map(len, runs)])

    def held(self, constants: Array) -> Array:
        """The values of all the system's unknowns, among which are the given columns."""
        held = self._given.copy()
        held[:, self.indices] = constants
        return held

    def give(self, values: Mapping[str, float]) -> None:
        """New values for some of the constants that are not sought."""
        for k, unknown in enumerate(self.system.unknowns):
            self._given[:, k] = values.get(unknown.name, self._given[:, k])

    def resolve(self, degrees: Mapping[str, int]) -> None:  # noqa: B027
        """Is told the degree of the series along each coordinate: the fields need not show what their slopes do."""

    @abstractmethod
    def predict(self, constants: Array, near: Prediction | None = None, until: float = np.inf) -> Prediction | None:
        """None if the equations cannot be solved. Values for times after `until` may be left as NaN."""

    def remeasured(self, prediction: Prediction, constants: Array) -> Prediction | None:
        """After a change of given or sought constants on which the fields do not depend."""
        return self.predict(constants, prediction)

    @abstractmethod
    def errors(self, prediction: Prediction, mixtures: Array) -> tuple[dict[str, float], Array]:
        """Of each field, as a share of its variation. And by experiment, of sums with the weights in each column."""

    @abstractmethod
    def refine(self, share: float) -> bool:
        """Aims at this share of the last errors. False if it can do no better."""

    @abstractmethod
    def read(self, prediction: Prediction, leaf: Read, point: Sequence[Array], runs: Array) -> Array:
        """A field or its derivative, at some points of some experiments."""

    def evaluated(self, prediction: Prediction, roots: Sequence[Node], points: Columns, runs: Array) -> list[Array]:
        """Expressions without integrals, in the same way."""
        held = dict(zip((each.name for each in self.system.unknowns), self.held(prediction.constants)[runs].T))

        def read(leaf: Read) -> Array:
            if leaf.name in held:
                return held[leaf.name]
            return self.read(prediction, leaf, self.evaluated(prediction, leaf.args, points, runs), runs)

        return [np.broadcast_to(each, len(runs)) for each in Program(roots).on(points, read)]
