"""An integral that is asked of a solution is right, however narrow its integrand, or it is refused."""

import numpy as np
import pytest

import pinnc

LINE = "domain x in [0, 10]; u' = -u; u(0) = 1"
HALF_LINE = LINE.replace("10", "inf")
SQUARE = "domain x in [0, 1], y in [0, 1]; lap(u) = 0; u = 1 on boundary"
DISK = "domain (x, y) in disk([0, 0], 1); lap(u) = 0; u = 1 on boundary"
SPIKE = {"f": {"x": [0, 3.7, 3.7001, 3.7002, 10], "f": [0, 0, 1e4, 0, 0]}}


def bump(s, at, width=1e-5):
    """Of unit area."""
    return f"exp(-(({s} - {at})/{width})^2)/({width}*sqrt(pi))"


@pytest.mark.parametrize(
    ("text", "expression", "expected"),
    [
        (LINE, f"integral(u(s)*{bump('s', 1.37)}, s, 0, 10)", np.exp(-1.37)),
        (LINE, f"integral(u*(1 + 0.01*{bump('x', 1.37)}))", 1 - np.exp(-10) + 0.01 * np.exp(-1.37)),
        (LINE, "integral(u*max(0, 1e4 - 1e8*abs(x - 3.7)))", np.exp(-3.7)),
        (LINE, "integral(u(s)*1e-9/(1e-18 + (s - 2)^2), s, 0, 10)", np.pi * np.exp(-2)),
        (LINE, "integral(1e4 if (s - 2)^2 < 1e-8 else 0, s, 0, 10)", 2),
        (LINE + '; table f(x) = "f"', "integral(f(x)*u)", np.exp(-3.7001)),
        (LINE, f"integral(integral(u(s)*{bump('s', 'r')}, s, 0, 10), r, 1, 2)", np.exp(-1) - np.exp(-2)),
        (HALF_LINE, f"integral((u + 1)*{bump('x', 370)})", 1),
        (HALF_LINE, f"integral(u(s)*{bump('s', 3.7)}, s, 0, inf)", np.exp(-3.7)),
        (SQUARE, f"integral(u*{bump('x', 0.3)}*{bump('y', 0.6)})", np.exp(-0.3)),
        (SQUARE, f"integral(u*{bump('x', 0.3)} on y = 1)", np.exp(-0.3)),
        (DISK, "integral(u*exp(-((x - 0.3)^2 + y^2)/1e-10))/(1e-10*pi)", np.exp(-0.3)),
        (DISK, f"integral(u*{bump('x', 0.6)} on boundary)", 2 / 0.8 * np.exp(-0.6)),
    ],
)
def test_a_narrow_integrand_is_seen(known, text, expression, expected):
    solution = known(text, {"u": "exp(-x)"}, data=SPIKE if "table" in text else None, errors={"u": 1e-7})
    assert solution[expression]() == pytest.approx(expected, rel=1e-6)


def test_a_narrow_kernel_that_moves_with_the_point(known):
    x = np.linspace(0.5, 9.5, 70)
    smoothed = known(LINE, {"u": "exp(-x)"}, errors={"u": 1e-7})[f"integral(u(s)*{bump('s', 'x')}, s, 0, 10)"]
    assert smoothed(x=x) == pytest.approx(np.exp(-x), rel=1e-6)


def test_a_short_window_is_not_stepped_over(known):
    pieces = {"u": "0*x"}, {"u": "1e4 + 0*x"}, {"u": "0*x"}
    solution = known(LINE, *pieces, axis="x", joints=(3.7, 3.7001), errors={"u": 1e-7})
    assert solution["integral(u)"]() == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize(
    ("text", "expression"),
    [(LINE, "integral(u/x)"), (HALF_LINE, "integral(1 + u)"), (SQUARE, f"integral({bump('x', 'y', 1e-7)})")],
)
def test_an_integral_that_cannot_be_found_is_refused(known, text, expression):
    with pytest.raises(pinnc.PinncError, match="could not be found"):
        known(text, {"u": "exp(-x)"}, errors={"u": 1e-7})[expression]()
