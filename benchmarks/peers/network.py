"""The multilayer perceptron that every peer trains, as far as it does not depend on the library."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .problems import Array, Problem


@dataclass(frozen=True)
class Network:
    hidden: tuple[int, ...]
    activation: str  # "sin" or "tanh"
    reach: tuple[float, float]  # each coordinate is mapped to [-reach, reach], which sets the first frequencies
    points: int  # collocation points in a step

    def features(self, xp: Any, problem: Problem, points: Array) -> Array:
        low, high = np.transpose(problem.box)
        return (points - xp.asarray((low + high) / 2)) * xp.asarray(2 * np.array(self.reach) / (high - low))

    def predict(self, problem: Problem, layers: list[Any], points: np.ndarray) -> np.ndarray:
        """The fields in NumPy, from layers with a `weight` and a `bias`, so that measuring compiles nothing."""
        values = self.features(np, problem, points)
        for layer in layers:
            outputs = values @ np.asarray(layer.weight).T + np.asarray(layer.bias)
            values = getattr(np, self.activation)(outputs)
        return constrain(np, problem, points, outputs)


def constrain(xp: Any, problem: Problem, points: Array, outputs: Array) -> Array:
    """The fields, from the network's outputs. Coordinates and fields run along the last axis."""
    columns = [outputs[..., i] for i in range(len(problem.fields))]
    return xp.stack(problem.trial(xp, points[..., 0], points[..., 1], columns), -1)
