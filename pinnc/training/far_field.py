"""The error far along an infinite interval, where hardly a point falls and a network can express next to nothing.

A slow decay or a distant source leaves a tiny residual there, but one that acts over a long way. At the distance d an
error varies on the scale d, so it is the residual over the symbol of the linearised equations at the rate 1/d.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pinnc.compiler.analysis.linearised import Term, least_wavenumber, pseudoinverse, terms_of
from pinnc.compiler.analysis.spectrum import WINDOW
from pinnc.compiler.plan import Plan
from pinnc.compiler.probe import Columns, sample
from pinnc.compiler.statements import Statement
from pinnc.geometry.domain import Coordinate
from pinnc.runtime.backend import Torch
from pinnc.runtime.weights import Weights
from pinnc.training.slices import Expressions

ROUND_OFF = 1e-15  # of the terms of a residual: a drift below this cannot be told from none
_FARTHEST = 1e13  # reaches; further on, the inputs of a network no longer change
_STATIONS = (300, 45, 15)  # along each side, by the number of infinite coordinates
_LINES = 16  # across the bounded coordinates
_SMOOTHING = 0.6  # e-foldings of the distance over which ripples in the residual cancel
_TURN = np.exp(0.9j)  # a rate in space is neither real nor imaginary, and so meets no root of the symbol by chance
_ROUGH = 0.03  # the error that a residual leaves which changes sign across the domain, against that of a smooth one


def symbol(
    terms: Sequence[Term], values: np.ndarray, rates: Mapping[str, np.ndarray | complex], rows: int, columns: int
) -> np.ndarray:
    """At each point, the matrix by which the terms multiply an error that varies at these rates."""
    matrices = np.zeros((values.shape[1], rows, columns), complex)
    for term, value in zip(terms, np.nan_to_num(values, posinf=0, neginf=0)):
        matrices[:, term.row, term.column] += value * math.prod(rate ** term.orders[n] for n, rate in rates.items())
    return np.nan_to_num(matrices, posinf=0, neginf=0)


def _stations(coordinate: Coordinate, count: int) -> np.ndarray:
    """Their hyperbolic sines are distances in reaches."""
    side = np.linspace(0, math.asinh(_FARTHEST), count + 1)[1:]
    return np.concatenate(
        [-side[::-1][: count * math.isinf(coordinate.low)], side[: count * math.isinf(coordinate.high)]]
    )


class _Lines:
    """Statements that share a patch, on a grid along its infinite coordinates and at some points across the others."""

    def __init__(self, plan: Plan, statements: Sequence[Statement], far: Sequence[Coordinate], backend: Torch) -> None:
        problem, patch = plan.problem, statements[0].patch
        self._problem, self._rows, self._is_inside = problem, len(statements), statements[0].role == "equation"
        self._terms = terms_of(problem, statements)
        nodes = [*(s.residual for s in statements), *(field.read() for field in problem.fields)]
        nodes += [term.coefficient for term in self._terms]
        self._expressions = Expressions(nodes, plan.ansatz, problem.domain, backend)
        self._stations = [_stations(c, _STATIONS[min(len(far), len(_STATIONS)) - 1]) for c in far]
        across = sample(patch, _LINES if patch.dimension > len(far) else 1)
        *grids, line = np.meshgrid(*self._stations, np.arange(len(across[far[0].name])), indexing="ij")
        self._points: Columns = {name: column[line.ravel()] for name, column in across.items()}
        self._points |= {c.name: c.origin + c.reach * np.sinh(grid.ravel()) for c, grid in zip(far, grids)}
        self._lengths = {c.name: c.reach * np.cosh(grid.ravel()) for c, grid in zip(far, grids)}
        self._counts = patch.contains({name: self._points[name] for name in problem.domain.names})
        self._is_far = np.abs(np.sinh(grids)).max(0)[..., 0] > WINDOW
        self._shape = line.shape

    def _rates(self, is_smooth: bool) -> dict[str, np.ndarray | complex]:
        rates: dict[str, np.ndarray | complex] = {}
        for c in self._problem.domain.coordinates:
            length = self._lengths.get(c.name, c.axis.size)
            if c.role == "time":
                rates[c.name] = 1 / length
            elif not c.axis.finite or not self._is_inside:
                rates[c.name] = _TURN / length
            else:
                rates[c.name] = 1j * (least_wavenumber(self._problem, c) if is_smooth else math.pi / length)
        return rates

    def _smoothed(self, errors: np.ndarray) -> np.ndarray:
        for axis, stations in enumerate(self._stations):
            kernel = np.exp(-((np.subtract.outer(stations, stations) / _SMOOTHING) ** 2) / 2)
            kernel *= kernel > 1e-9
            errors = np.moveaxis(np.tensordot(kernel / kernel.sum(1, keepdims=True), errors, (1, axis)), 0, axis)
        return errors

    def errors(self, weights: Weights, units: np.ndarray) -> np.ndarray:
        columns = len(self._problem.fields)
        found = self._expressions(weights, self._points)
        residuals, values, coefficients = np.split(
            np.nan_to_num(found, posinf=0, neginf=0), [self._rows, self._rows + columns]
        )
        # Where a known function overflows, the equation cannot be checked.
        residuals = (residuals * (self._counts & np.isfinite(found).all(0))).T[..., None]

        def caused(is_smooth: bool) -> np.ndarray:
            matrices = symbol(self._terms, coefficients, self._rates(is_smooth), self._rows, columns)
            inverse = pseudoinverse(matrices)
            errors, noise = (
                inverse @ residuals,
                ROUND_OFF * np.abs(inverse) @ np.abs(matrices) @ np.abs(values.T[..., None]),
            )
            errors = np.where(np.abs(errors) > noise, errors, 0)[..., 0] / np.maximum(units, np.abs(values.T))
            return self._smoothed(np.nan_to_num(errors, posinf=0, neginf=0).reshape(*self._shape, columns))

        smooth = caused(True)
        errors = np.abs(smooth.mean(-2))
        if self._shape[-1] > 1:
            if not any(c.role == "time" and not c.axis.finite for c in self._problem.domain.coordinates):
                errors -= smooth.std(-2)  # so few lines leave that much of a mean by chance
            errors = np.maximum(errors, _ROUGH * np.abs(caused(False)).mean(-2))
        return errors[self._is_far].max(0)


class FarField:
    def __init__(self, plan: Plan, backend: Torch) -> None:
        groups: dict[object, list[Statement]] = {}
        for statement in (*plan.problem.equations, *plan.trial.soft):
            if statement.role in ("equation", "initial", "boundary") and not any(
                map(math.isinf, statement.patch.fixed.values())
            ):
                groups.setdefault(statement.patch, []).append(statement)
        infinite = [c for c in plan.problem.domain.coordinates if not c.axis.finite]
        self._lines = [
            _Lines(plan, statements, far, backend)
            for statements in groups.values()
            if (
                far := [
                    c for c in infinite if statements[0].patch.fixed.get(c.name) is None and _extends(statements[0], c)
                ]
            )
        ]

    @np.errstate(all="ignore")
    def errors(self, weights: Weights, units: np.ndarray) -> np.ndarray:
        """Of each field, against its unit or, where it is larger, against its value."""
        return np.max([0 * units, *(lines.errors(weights, units) for lines in self._lines)], axis=0)


def _extends(statement: Statement, coordinate: Coordinate) -> bool:
    surface = statement.patch.surface
    return surface is None or coordinate.name not in surface.names
