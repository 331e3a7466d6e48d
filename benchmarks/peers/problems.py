"""The benchmark's problems, restated for libraries that cannot read a .pde file.

Formulas take the array module `xp` (numpy, jax.numpy or torch), so every peer solves the same equations with the same
trial functions. A trial function builds in all of a problem's conditions, which leaves the equation as the only loss.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any
Derivatives = Callable[[str], Array]  # "u_xx" -> its values
Box = tuple[tuple[float, float], tuple[float, float]]

PI = math.pi
TEST_POINTS = 4096


@dataclass(frozen=True)
class Problem:
    coordinates: str  # one letter each
    box: Box
    fields: str  # one letter each
    exact: Callable[[Array, Array], list[Array]]  # NumPy only
    residual: Callable[[Any, Derivatives, Array, Array], list[Array]]
    trial: Callable[[Any, Array, Array, list[Array]], list[Array]]  # the fields, from the network's outputs
    focus: Callable[[Array], Array] = lambda x: x  # moves uniform training points along the first coordinate
    floating: str = ""  # fields that the peers find up to a constant, and that are zero at the origin

    def test_points(self) -> np.ndarray:
        low, high = np.transpose(self.box)
        return np.random.default_rng(0).uniform(low, high, (TEST_POINTS, 2))

    def reference(self) -> np.ndarray:
        """The true fields at the test points, a column a field."""
        return np.column_stack(self.exact(*self.test_points().T))


def relative_error(values: np.ndarray, reference: np.ndarray) -> float:
    """The relative L2 error of the worst field."""
    return float(np.max(np.linalg.norm(values - reference, axis=0) / np.linalg.norm(reference, axis=0)))


def coons(data: Callable[[Array, Array], Array], box: Box, x: Array, y: Array, inner: Array) -> Array:
    """Transfinite interpolation of `data`, read on the box's sides only, plus a bubble times `inner`."""
    (x0, x1), (y0, y1) = box
    a, b = (x - x0) / (x1 - x0), (y - y0) / (y1 - y0)
    left, right, bottom, top = (0 * x + side for side in (x0, x1, y0, y1))

    def across(y: Array) -> Array:
        return (1 - a) * data(left, y) + a * data(right, y)

    lift = across(y) + (1 - b) * (data(x, bottom) - across(bottom)) + b * (data(x, top) - across(top))
    return lift + 16 * a * (1 - a) * b * (1 - b) * inner


ALPHA = 0.4
UNIT_SQUARE = ((0.0, 1.0), (0.0, 1.0))

HEAT = Problem(
    "xt",
    UNIT_SQUARE,
    "u",
    exact=lambda x, t: [np.exp(-ALPHA * PI**2 * t) * np.sin(PI * x)],
    residual=lambda xp, d, x, t: [d("u_t") - ALPHA * d("u_xx")],
    trial=lambda xp, x, t, n: [xp.sin(PI * x) + 4 * x * (1 - x) * t * n[0]],
)


def poisson_source(xp: Any, x: Array, y: Array) -> Array:
    return 13 * PI**2 * xp.sin(2 * PI * x) * xp.sin(3 * PI * y) - (x**2 + y**2) * xp.exp(x * y)


POISSON = Problem(
    "xy",
    UNIT_SQUARE,
    "u",
    exact=lambda x, y: [np.sin(2 * PI * x) * np.sin(3 * PI * y) + np.exp(x * y)],
    residual=lambda xp, d, x, y: [d("u_xx") + d("u_yy") + poisson_source(xp, x, y)],
    trial=lambda xp, x, y, n: [coons(lambda x, y: xp.exp(x * y), UNIT_SQUARE, x, y, n[0])],
)

BURGERS_NU = 0.01 / PI


def cole_hopf(x: np.ndarray, t: np.ndarray, nodes: int = 401) -> np.ndarray:
    """Burgers' solution as a ratio of heat-kernel integrals, by the trapezoid rule, which converges geometrically."""
    z = np.linspace(-13, 13, nodes)  # the data's factor spans exp(100), so the Gaussian must fall well past that
    foot = PI * (x[:, None] - np.sqrt(4 * BURGERS_NU * t[:, None]) * z)
    weight = np.exp(-(z**2) - np.cos(foot) / (2 * PI * BURGERS_NU))
    return -np.sum(np.sin(foot) * weight, axis=1) / np.sum(weight, axis=1)


BURGERS = Problem(
    "xt",
    ((-1.0, 1.0), (0.0, 1.0)),
    "u",
    exact=lambda x, t: [cole_hopf(x, t)],
    residual=lambda xp, d, x, t: [d("u_t") + d("u") * d("u_x") - BURGERS_NU * d("u_xx")],
    trial=lambda xp, x, t, n: [-xp.sin(PI * x) + (1 - x**2) * t * n[0]],
    focus=lambda x: 0.1 * x + 0.9 * x**3,  # the peers are told where the shock is
)


def wave_trial(xp: Any, x: Array, t: Array, n: list[Array]) -> list[Array]:
    blend = xp.tanh(8 * t) ** 2  # the usual t**2 is far worse: it does not level off on the wave's own time scale
    return [(1 - blend) * (xp.sin(PI * x) + xp.sin(4 * PI * x) / 2) + blend * 4 * x * (1 - x) * n[0]]


WAVE = Problem(
    "xt",
    UNIT_SQUARE,
    "u",
    exact=lambda x, t: [np.sin(PI * x) * np.cos(2 * PI * t) + np.sin(4 * PI * x) * np.cos(8 * PI * t) / 2],
    residual=lambda xp, d, x, t: [d("u_tt") - 4 * d("u_xx")],
    trial=wave_trial,
)

FLOW_NU = 1 / 40
FLOW_DECAY = 1 / (2 * FLOW_NU) - math.sqrt(1 / (4 * FLOW_NU**2) + 4 * PI**2)
FLOW_BOX = ((-0.5, 1.0), (-0.5, 1.5))


def kovasznay_flow(xp: Any, x: Array, y: Array) -> list[Array]:
    wake = xp.exp(FLOW_DECAY * x)
    return [1 - wake * xp.cos(2 * PI * y), FLOW_DECAY / (2 * PI) * wake * xp.sin(2 * PI * y), (1 - wake**2) / 2]


def navier_stokes(xp: Any, d: Derivatives, x: Array, y: Array) -> list[Array]:
    return [
        d("u") * d("u_x") + d("v") * d("u_y") + d("p_x") - FLOW_NU * (d("u_xx") + d("u_yy")),
        d("u") * d("v_x") + d("v") * d("v_y") + d("p_y") - FLOW_NU * (d("v_xx") + d("v_yy")),
        d("u_x") + d("v_y"),
    ]


KOVASZNAY = Problem(
    "xy",
    FLOW_BOX,
    "uvp",
    exact=lambda x, y: kovasznay_flow(np, x, y),
    residual=navier_stokes,
    trial=lambda xp, x, y, n: [
        coons(lambda x, y: kovasznay_flow(xp, x, y)[0], FLOW_BOX, x, y, n[0]),
        coons(lambda x, y: kovasznay_flow(xp, x, y)[1], FLOW_BOX, x, y, n[1]),
        n[2],
    ],
    floating="p",
)

PROBLEMS = {"heat": HEAT, "poisson": POISSON, "burgers": BURGERS, "wave": WAVE, "kovasznay": KOVASZNAY}
