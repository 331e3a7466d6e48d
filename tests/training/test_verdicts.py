"""Problems that pass the checks before training, and must not succeed."""

import numpy as np
import pytest

import pinnc

TROUBLES = {
    "resonance": ("domain x in [0, pi]; u'' + u = 1; u = 0 on boundary", "no solution|not unique"),
    "unbalanced flux": ("domain x in [0, 1]; u'' = 1; u'(0) = 0; u'(1) = 0", "no solution"),
    "free level": ("domain (x, y) in disk([0, 0], 1); lap(u) = x; dn(u) = 0 on boundary", "not unique"),
    "any multiple": ("domain x in [0, 1], y in [0, 1]; lap(u) + 2*pi^2*u = 0; u = 0 on boundary", "not unique"),
    "past the fold": ("domain x in [0, 1]; u'' + 4*exp(u) = 0; u = 0 on boundary", "no solution|did not converge"),
    "blow-up": ("domain t in [0, 3]; y' = 1 + y^2; y(0) = 0", r"blow up near t = 1\.5708"),
    "undefined": ("domain x in [0, 1]\nu'' = log(u - 5)\nu = 0 on boundary", r"line 2 .* at x = .* not a number"),
    "slightly unbalanced": ("domain x in [0, 1]; -u'' = 1; u'(0) = 0; u'(1) = -1.001; u(0) = 0", "no solution"),
    "round-off": ("domain x in [0, 1]; u'' = 0; u(0) = 1e12; u(1) = 1e12 + 1", "did not converge"),
}


@pytest.mark.parametrize("name", TROUBLES)
def test_the_cause_is_named(name):
    text, cause = TROUBLES[name]
    with pytest.raises(pinnc.NotConverged, match=cause):
        pinnc.solve(text, tol=1e-6, time_limit=4 if name != "blow-up" else 60)


def test_a_table_read_beyond_its_range_by_the_solution():
    text = "domain x in [0, 1]; field u; table k(s) = \"k.csv\"; u'' = -20*k(u); u = 0 on boundary"
    with pytest.raises(pinnc.NotConverged, match="table k runs from -1 to 1"):
        pinnc.solve(text, data={"k.csv": {"s": np.array([-1.0, 1.0]), "k": np.array([1.0, 1.0])}})


def test_a_small_field_is_not_taken_for_a_constant_one():
    text = "domain x in [0, 1], y in [0, 1]; -lap(u) = exp(-((x - 0.3)^2 + (y - 0.6)^2)/1e-4); u = 0 on boundary"
    with pytest.raises(pinnc.NotConverged):
        pinnc.solve(text, tol=1e-4, steps=1)


def test_a_narrow_feature_in_the_value_of_a_field_is_not_stepped_over():
    barrier = pinnc.solve("domain t in [0, 10]; x'' = 2e6*x*exp(-(x/0.001)^2); x(0) = -5; x'(0) = 1")
    assert barrier["x'"](t=9) == pytest.approx(-1, abs=1e-5)


def test_a_jump_that_an_integral_cannot_be_cut_at_is_not_stepped_over():
    text = """domain x in [0, 1]; u'' = 0; u(0) = 0
        integral(u(s) if sin(s) > 0.4 else 0, s, 0, 1) = (1 - asin(0.4)^2)/2"""
    with pytest.raises(pinnc.NotConverged):
        pinnc.solve(text, steps=12)


def test_a_narrow_kernel_is_not_stepped_over():
    text = "domain x in [0, 1]; field u; u = x + integral(1000*exp(-((s - 0.37)/0.0002)^2)*u(s), s, 0, 1)"
    with pytest.raises(pinnc.NotConverged):
        pinnc.solve(text, steps=5)


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("((2 if T > 0.5 else 1)*T')' = 0", "jumps where a field"),
        ("T'' + (sign(T'))' = 1", "jumps where a field"),
        ("table V(x) = \"rise\"; T'' = V''", "no second derivative"),
    ],
)
def test_a_derivative_that_would_lose_a_delta_is_refused(equation, cause):
    with pytest.raises(pinnc.PinncError, match=cause):
        pinnc.solve(
            f"domain x in [0, 1]; {equation}; T(0) = 0; T(1) = 1",
            **({"data": {"rise": {"x": [0, 0.5, 1], "V": [0, 1, 1]}}} if "table" in equation else {}),
        )


def test_a_tolerance_below_round_off_ends_early_and_says_so():
    with pytest.raises(pinnc.NotConverged, match="round-off has been reached") as failure:
        pinnc.solve("domain x in [0, 1]; u'' = exp(x); u = 0 on boundary", tol=1e-18)
    assert failure.value.solution.error_estimate < 1e-13
