"""A saturating rate uses up its substrate, and leaves a core where there is none. Beyond the pole it would be -4."""

import numpy as np
import pytest

import pinnc

PELLET = "domain x in [0, 1]; c_x(0) = 0; c(1) = 1\n"
X = np.linspace(0, 1, 21)
PROFILE = 5 * np.maximum(X - 1 + np.sqrt(0.2), 0) ** 2  # for a rate of 10, as K goes to zero


@pytest.mark.parametrize("half", ["1e-4*(1 + x)", "(1e-4 if x < 0.7 else 2e-4)"])
def test_the_constant_may_vary_in_space(half):
    solution = pinnc.solve(PELLET + f"c_xx = 10*c/({half} + c)", tol=1e-3)
    assert solution["c"](x=X) == pytest.approx(PROFILE, abs=2e-3)


def test_the_constant_may_be_swept():
    solution = pinnc.solve(PELLET + "vary K in [1e-5, 1e-3]; c_xx = 10*c/(K + c)", tol=1e-3)
    assert solution["c"](x=X, K=1e-4) == pytest.approx(PROFILE, abs=2e-3)


def test_the_constant_may_be_unknown():
    text = PELLET + 'unknown V ~ 8, K ~ 1e-4 in [1e-5, 1e-3]; c_xx = V*c/(K + c); data "profile"'
    solution = pinnc.solve(text, data={"profile": {"x": X[12:], "c": PROFILE[12:]}}, tol=1e-3)
    assert solution.unknowns["V"].value == pytest.approx(10, rel=2e-3)


def test_a_constant_that_is_negative_makes_no_floor():
    solution = pinnc.solve("domain x in [1, 2]; u'' = (1 if x < 1.5 else 2)/(u - x^2); u(1) = 0; u(2) = 0", tol=1e-6)
    assert solution["u''*(u - x^2)"](x=[1.2, 1.8]) == pytest.approx([1, 2], rel=1e-4)
