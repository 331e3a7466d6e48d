"""Faults that two degrees would share, so that comparing them cannot show it."""

from __future__ import annotations

import numpy as np

from pinnc.galerkin.discrete import DiscreteProblem
from pinnc.galerkin.factor import Factor, Singular
from pinnc.galerkin.norm import Norm
from pinnc.galerkin.space import segment_sum
from pinnc.geometry.levels import Array
from pinnc.graph.integrals import normal

_NOISE = 0.05  # the share of the answer to a load that round-off may make up
_LEAK = 0.02  # of the surface of a cell


class Degenerate(Singular):
    """The equations are singular to round-off."""


def response_differs(problem: DiscreteProblem, norm: Norm, units: Array, factors: tuple[Factor, Factor]) -> Array:
    """The square of that, by cell. The loads may happen not to stir a mode that the equations leave free; this does."""
    load = np.zeros(problem.shape)
    phases = problem.space.centres / np.ptp(problem.space.partition.bounds, axis=(0, 1))
    rng = np.random.default_rng(0)
    load[..., 0] = 1 + np.cos(
        phases @ rng.normal(0, 3, (problem.space.dimension, len(units))) + rng.normal(size=len(units))
    )
    load *= (problem.space.volumes[:, None] * norm.is_primal)[..., None]
    responses = [factor.roughly(problem.unknowns(load)) for factor in factors]
    high, low = map(problem.weights, responses)
    noise = problem.weights(factors[0].roughly(problem.unknowns(load) - factors[0].matrix.times(responses[0])))
    change, size, drift = (
        np.sum(norm.masses * each**2 * (norm.is_primal / units**2)[:, None], (1, 2))
        for each in (high - low, high, noise)
    )
    if not drift.sum() < _NOISE**2 * size.sum():
        raise Degenerate
    return change / size.sum()


def require_watertight(problem: DiscreteProblem) -> None:
    """Surfaces that coincide in part leave cells without the faces between them, and no degree would show that."""
    space, sums = problem.space, np.zeros((len(problem.space), problem.space.dimension + 1))
    for panels in (*problem.interior, *problem.boundary):
        weights = panels.sides[0].panels.weights
        normals = [np.sum(weights * panels.columns[normal(name)], 1) for name in problem.form.names]
        for side, sign in zip(panels.sides, (1, -1)):
            sums += segment_sum(np.column_stack([weights.sum(1), sign * np.transpose(normals)]), side.cells, len(space))
    is_sliver = space.volumes < _LEAK**4 * np.prod(np.abs(np.subtract(*space.partition.bounds)), 1)
    if np.any((np.abs(sums[:, 1:]).max(1) > _LEAK * sums[:, 0]) & ~is_sliver):
        raise Singular


def imbalance(problem: DiscreteProblem, unknowns: Array) -> float:
    if not problem.form.constraints:
        return 0.0
    idle = unknowns.copy()
    idle[problem.size + len(problem.form.units) + np.flatnonzero(problem.form.posts)] = 0
    forces, fields = np.abs(problem.forces(idle)[..., 0]).sum(0), problem.fields(unknowns)
    states = (panels.state(fields) for panels in problem.cells)
    loads = np.sum(
        [np.tensordot(each.sides[0].panels.weights, each.stacked(problem.compiled.loads)) for each in states], 0
    )
    return float(np.max(forces / np.maximum(loads, 1e-300)))


def hidden_layers(problem: DiscreteProblem, unknowns: Array) -> Array:
    """By cell and field, the integral of the squared error from layers that are too thin for the cell to show.

    Every degree steps over such a layer, and leaves a jump. The layer is no wider than what the cell resolves.
    """
    fields, space = problem.fields(unknowns), problem.space
    found = np.zeros(problem.shape[:2])
    for panels in problem.faces:
        jumps = panels.state(fields).stacked(panels.misses)
        squares = np.sum(panels.sides[0].panels.weights[..., None] * jumps**2, 1)
        for side, traces in zip(panels.sides, panels.traces.T):
            found += segment_sum(squares / traces[:, None], side.cells, len(space))
    return found * problem.exists * np.greater(problem.form.half_orders, 0)
