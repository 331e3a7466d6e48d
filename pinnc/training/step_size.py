"""Step-size control for the windows of a PDE, by how fast a window's Chebyshev series along the axis falls.

A step costs the cube of the number of units, so a window is best kept to a low degree along the axis. A term of
degree d grows like the length to the power d.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pinnc.graph.program import evaluate
from pinnc.runtime.channels import channels_for
from pinnc.training.collocation_solver import CollocationSolver

_LINES, _NODES = 96, 41  # lines along the axis on which the series is taken, and Chebyshev nodes on each
_GAIN = 1.4  # e-foldings of the error for each degree, at which the work for a given span is about least
_LEAST_DEGREE = 6.0


def best_degree(aim: float) -> float:
    return max(_LEAST_DEGREE, -math.log(aim) / _GAIN)


def _series(solver: CollocationSolver, index: int) -> np.ndarray:
    """For each degree along one input of the main network, the size of the terms from there on."""
    network, error_norm, weights = solver.network, solver.collocation.error_norm, solver.weights
    points = {name: column[:_LINES] for name, column in error_norm.points.items()}
    lines = np.stack([evaluate(feature, points) for feature in network.features], -1)[:, None].repeat(_NODES, 1)
    lines[..., index] = nodes = np.polynomial.chebyshev.chebpts1(_NODES)
    inputs = solver.session.backend.array(lines.reshape(-1, len(network.inputs)))
    channels = channels_for(frozenset([(0,) * len(network.inputs)]))
    [values], _ = weights.kernels[network.name].forward(weights.groups[network.name], channels, [inputs], [0], False)
    assert values is not None
    basis = np.polynomial.chebyshev.chebvander(nodes, _NODES - 1)
    terms = basis.T @ values.cpu().numpy().reshape(_LINES, _NODES, -1) * (2 / _NODES)
    squares = np.average(terms**2, 0, error_norm.shares[:_LINES].cpu().numpy()).max(1)
    return np.sqrt(np.cumsum(squares[::-1])[::-1])


@dataclass(frozen=True)
class StepSize:
    degree: float  # that the window needs for its aim
    factor: float  # on its length, to need the best degree


def step_size(solver: CollocationSolver, axis: str, aim: float, error: float) -> StepSize:
    """Terms below the present error mean nothing, so from there the series is taken to fall as it has so far."""
    sizes = np.log(_series(solver, solver.input_along(axis)) + 1e-300)
    goal, known = math.log(aim), math.log(max(aim, error))
    top, best = max(sizes[0], known + 1), best_degree(solver.aim)
    rate = (top - known) / max(1.0, float(np.interp(-known, -sizes, np.arange(_NODES))))
    return StepSize((top - goal) / rate, math.exp(min(rate - (top - goal) / best, 10.0)))
