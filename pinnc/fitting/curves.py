"""A fit with no equations: what was measured is a formula in the constants."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from pinnc.compiler.analysis.sizes import with_sizes
from pinnc.compiler.analysis.spectrum import from_data
from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.compiler.lowering import lower_lines
from pinnc.fitting.measured import Measured, Reader
from pinnc.fitting.model import Model, Prediction
from pinnc.geometry.levels import Array
from pinnc.graph.nodes import Read
from pinnc.system import System

_FIRST_ORDER, _MOST_ORDER = 32, 512  # of the quadratures


class Formulas(Model):
    """A model whose solutions, if it has any, can be read at any point."""

    def measure(self) -> None:
        self.order = _FIRST_ORDER
        self._measured = [
            Measured(each.value, each.measurements.points, self.runs[self.columns == k], self.problem, self.indices)
            for k, each in enumerate(self.problem.observations)
        ]

    def resolve(self, degrees: Mapping[str, int]) -> None:
        while self.order < 2 * max(degrees.values(), default=0) and self.refine_quadrature():
            pass

    def measured(
        self, constants: Array, reader: Reader, order: int, cuts: Sequence[float] | Array = ()
    ) -> tuple[Array, Array]:
        values, slopes = zip(*(each(self.held(constants), reader, order, cuts) for each in self._measured))
        return np.concatenate(values), np.concatenate(slopes)

    def by_experiment(self, terms: Array) -> Array:
        sums = np.zeros((self.experiments, terms.shape[1]))
        np.add.at(sums, self.runs, terms)
        return sums

    def quadrature_errors(
        self, prediction: Prediction, measured: Callable[..., tuple[Array, Array]], mixtures: Array
    ) -> Array:
        if not any(each.has_integrals for each in self._measured):
            return np.zeros_like(prediction.constants)
        finer, _ = measured(prediction.constants, order=2 * self.order)
        return np.abs(self.by_experiment(mixtures * (finer - prediction.values)[:, None]))

    def refine_quadrature(self) -> bool:
        if is_refined := self.order < _MOST_ORDER and any(each.has_integrals for each in self._measured):
            self.order *= 2
        return is_refined


def _no_fields(*_: object) -> tuple[Array, Array]:
    raise KeyError("a curve has no fields")


class CurveModel(Formulas):
    accuracy = 1e-13

    def __init__(self, system: System) -> None:
        if system.equations:
            raise NoWeakForm("a line ties the unknowns together")
        problem = lower_lines(system)
        super().__init__(system, problem, with_sizes(problem, from_data(problem)))
        self.work = 1e-3 + 2e-7 * len(self.runs) * len(self.indices)
        self.measure()

    def predict(self, constants: Array, near: Prediction | None = None, until: float = np.inf) -> Prediction | None:
        return Prediction(constants, *self.measured(constants, _no_fields, self.order), ())

    def errors(self, prediction: Prediction, mixtures: Array) -> tuple[dict[str, float], Array]:
        return {}, self.quadrature_errors(prediction, partial(self.measured, reader=_no_fields), mixtures)

    def refine(self, share: float) -> bool:
        return self.refine_quadrature()

    def read(self, prediction: Prediction, leaf: Read, point: Sequence[Array], runs: Array) -> Array:
        return _no_fields()[0]
