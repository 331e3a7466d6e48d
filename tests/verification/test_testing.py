import subprocess
import sys

import pytest
import torch

from pinnc import testing

SQUARE = {"x": (0, 1), "t": (0, 1)}


def slope(f, by):
    return torch.autograd.grad(f.sum(), by, create_graph=True)[0]


def burgers(u, x, t):
    value = u(x, t)
    return slope(value, t) + value * slope(value, x) - 0.01 * slope(slope(value, x), x)


def burgers_with_a_slip(u, x, t):
    value = u(x=x, t=t)
    return slope(value, t) + value * slope(value, x) - 0.01 * slope(slope(value, x), t)


def test_a_wrong_derivative_index_is_caught(for_all):
    @for_all(5, testing.smooth_functions("x", "t"))
    def check(u):
        arguments = {"fields": {"u": u}, "domain": SQUARE, "let": {"nu": 0.01}}
        testing.assert_same_residual("u_t + u*u_x = nu*u_xx", burgers, **arguments)
        with pytest.raises(AssertionError, match=r"the hand-written residual is .* at x = "):
            testing.assert_same_residual("u_t + u*u_x = nu*u_xx", burgers_with_a_slip, **arguments)


def test_vector_residuals_and_their_shapes():
    def waves(u, v, x, t):
        return torch.stack([slope(u(x, t), t) - v(x, t), slope(slope(v(x, t), x), x)], 1)

    fields = {"u": "sin(x*t)", "v": "t"}
    testing.assert_same_residual("[u_t - v, v_xx]", waves, fields, SQUARE)
    with pytest.raises(AssertionError, match="in component 1"):
        testing.assert_same_residual("[u_t - v, v_t]", waves, fields, SQUARE)
    with pytest.raises(AssertionError, match="expected 1 of shape"):
        testing.assert_same_residual("u_t - v", waves, fields, SQUARE)


def test_assertions_on_problems(for_all):
    problem = "domain t in [0, 1]\nu' = u\nu(0) = 2"
    testing.assert_solves(problem, {"u": "2*exp(t)"})
    with pytest.raises(AssertionError, match="line 3"):
        testing.assert_solves(problem, {"u": "exp(t)"})
    for_all(2, testing.solutions(problem))(lambda solutions: testing.assert_verifies(problem, solutions))
    with pytest.raises(AssertionError, match="line 2"):
        testing.assert_verifies(f"{problem}\nexact u = 2 + t")


def test_without_hypothesis_the_error_says_what_to_install():
    script = "import sys; sys.modules['hypothesis'] = None; import pinnc.testing"
    assert "pinnc[testing]" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
