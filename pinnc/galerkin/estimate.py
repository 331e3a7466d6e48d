"""The error of a solution, and the share of it that each cell causes.

The solution is compared with that of one degree less. The difference is the error of the lower degree, and so bounds
that of the higher wherever the solution is smooth. At a singular point the two errors are alike, hence a safety factor.
Which cell is to blame comes from the dual problem (Becker and Rannacher, 2001): a corner spoils a field far from it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pinnc.galerkin.discrete import DiscreteProblem
from pinnc.galerkin.matrix import Factor, Singular
from pinnc.galerkin.newton import Root
from pinnc.galerkin.norm import Norm
from pinnc.geometry.levels import Array

# A cell's error against that of its lower degree: this many times the decay of its weights, within these limits.
_CAUTION, _LEAST, _MOST = 2.0, 0.3, 1.5
_UNSTEADY = 0.05  # if two degrees answer one load this differently, the equations are singular or unresolved


@dataclass(frozen=True, eq=False)
class ErrorEstimate:
    errors: Array  # by field, relative to `units`
    units: Array
    indicators: Array  # by cell; they add up to about the square of the error
    rates: Array  # by cell, of `decay`
    imbalance: float  # what the constraints must supply, against the loads
    is_round_off: bool  # and so finer cells would not lessen it

    @property
    def error(self) -> float:
        return float(self.errors.max())


def _response_differs(problem: DiscreteProblem, norm: Norm, units: Array, factors: tuple[Factor, Factor]) -> float:
    """The loads may happen not to stir a mode that the equations leave free. A random one does."""
    load = np.zeros(problem.shape)
    phases = problem.space.centres / np.ptp(problem.space.partition.bounds, axis=(0, 1))
    rng = np.random.default_rng(0)
    load[..., 0] = 1 + np.cos(
        phases @ rng.normal(0, 3, (problem.space.dimension, len(units))) + rng.normal(size=len(units))
    )
    load *= (problem.space.volumes[:, None] * norm.is_primal)[..., None]
    responses = [factor.solve(problem.unknowns(load)) for factor in factors]
    high, low = map(problem.weights, responses)
    noise = problem.weights(factors[0].solve(problem.unknowns(load) - factors[0].matrix.times(responses[0])))
    change, size, drift = (np.linalg.norm((norm(each) / units)[norm.is_primal]) for each in (high - low, high, noise))
    if not drift < _UNSTEADY * size:
        raise Singular
    return float(change / size)


def _imbalance(problem: DiscreteProblem, unknowns: Array) -> float:
    if not problem.form.constraints:
        return 0.0
    forces, fields = np.abs(problem.forces(unknowns)[..., 0]).sum(0), problem.fields(unknowns)
    states = (panels.state(fields) for panels in problem.cells)
    loads = np.sum(
        [np.tensordot(each.sides[0].panels.weights, each.stacked(problem.compiled.loads)) for each in states], 0
    )
    return float(np.max(forces / np.maximum(loads, 1e-300)))


def decay(problem: DiscreteProblem, weights: Array) -> Array:
    """For each cell, the factor by which the weights fall from one degree to the next, at the highest that it has."""
    below_top = problem.space.cell_degrees[:, None, None] - problem.degrees
    highest, before = (np.sum(weights**2 * (below_top // 2 == k), (1, 2)) for k in (0, 1))
    return np.minimum(1, highest / np.maximum(before, 1e-300)) ** 0.25


@np.errstate(all="ignore")
def estimate(problem: DiscreteProblem, norm: Norm, root: Root) -> ErrorEstimate:
    space, matrix, weights = problem.space, root.factor.matrix, problem.weights(root.unknowns)
    lower, is_top = Factor(matrix, problem.sizes(lowered_by=1)), problem.degrees == space.cell_degrees[:, None, None]
    top = problem.unknowns(weights * is_top)
    difference = top - lower.solve(matrix.times(top))
    units = norm.units(weights, problem.weights(difference))
    rates = decay(problem, weights * norm.is_primal[:, None] / units[:, None])
    factors = np.where(space.partition.sharp_ends.any((1, 2)), _MOST, np.clip(_CAUTION * rates, _LEAST, _MOST))
    residuals = [problem.weights(matrix.times(difference)) * is_top * factors[:, None, None]]
    if problem.form.has_varying_data:  # both degrees share the error of the quadrature
        finer = DiscreteProblem(problem.compiled, space, finer=2)
        residuals.append(problem.weights(finer.residual(root.unknowns) - problem.residual(root.unknowns)))
    changes = problem.weights(root.factor.solve(problem.unknowns(np.sum(residuals, 0))))
    noise = (norm(problem.weights(root.correction)) + 1e-16 * norm(weights)) / units
    errors = np.hypot(norm(changes) / units, noise)
    if not (change := _response_differs(problem, norm, units, (root.factor, lower))) < _UNSTEADY:
        errors = np.fmax(errors, change)
    dual = problem.weights(root.factor.solve(problem.unknowns(norm.masses * changes / units[:, None] ** 2), True))
    indicators = np.nan_to_num(np.abs(dual * np.array(residuals)).sum((0, 2, 3)))
    is_round_off = problem.form.is_linear and noise.max() > 0.9 * errors.max()
    return ErrorEstimate(
        np.nan_to_num(errors, nan=np.inf), units, indicators, rates, _imbalance(problem, root.unknowns), is_round_off
    )
