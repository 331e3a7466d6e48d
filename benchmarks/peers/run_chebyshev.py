"""A classical solver for scale: Chebyshev collocation on Poisson's equation, at rising degrees."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev

from .problems import POISSON, poisson_source
from .trace import Trace


@dataclass(frozen=True)
class Settings:
    degrees: tuple[int, ...] = (8, 12, 16, 20, 24, 28)


def solve(degree: int) -> np.ndarray:
    """The solution's Chebyshev coefficients on the unit square."""
    nodes = chebyshev.chebpts2(degree + 1)
    values = chebyshev.chebvander(nodes, degree)
    curvatures = chebyshev.chebval(nodes, chebyshev.chebder(np.eye(degree + 1), 2, scl=2)).T
    x, y = (axis.ravel() for axis in np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2, indexing="ij"))
    on_side = np.isin(x, (0, 1)) | np.isin(y, (0, 1))
    laplacian = np.kron(curvatures, values) + np.kron(values, curvatures)
    matrix = np.where(on_side[:, None], np.kron(values, values), -laplacian)
    (side_values,) = POISSON.trial(np, x, y, [0])
    return np.linalg.solve(matrix, np.where(on_side, side_values, poisson_source(np, x, y))).reshape(degree + 1, -1)


def evaluate(coefficients: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y = 2 * points.T - 1
    return chebyshev.chebval2d(x, y, coefficients)[:, None]


def main() -> None:
    trace = Trace({"poisson": Settings()})
    for degree in trace.settings.degrees:
        if trace.finished(partial(evaluate, solve(degree))):
            return


if __name__ == "__main__":
    main()
