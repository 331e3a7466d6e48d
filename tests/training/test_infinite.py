"""On an infinite interval a solution is right wherever it answers."""

import numpy as np
import pytest

import pinnc
from pinnc.errors import DataError

TIMES = np.append(np.geomspace(0.01, 1e20, 200), [700.5, 703, np.inf])


@pytest.mark.parametrize(
    ("equations", "exact"),
    [
        ("a' = -a; y' = a - 1e-5*y; a(0) = 1; y(0) = 0", lambda t: (np.exp(-1e-5 * t) - np.exp(-t)) / (1 - 1e-5)),
        ("a' = 0.7*y - 0.3*a; y' = 0.3*a - 0.7*y; a(0) = 1; y(0) = 0", lambda t: 0.3 * (1 - np.exp(-t))),
        ("y' = -y^2; y(0) = 1", lambda t: 1 / (1 + t)),
        ("y' = (1 if t > 700 else 0) - y; y(0) = 1", lambda t: np.exp(-t) + 1 - np.exp(-np.maximum(t - 700, 0))),
        ("y' = exp(-t) + exp(-(100*(t - 700))^2)*100/sqrt(pi); y(0) = 0", lambda t: 1 - np.exp(-t) + (t > 700)),
        ("y' = delta(t - 700) - y; y(0) = 1", lambda t: np.exp(-t) + (t > 700) * np.exp(-np.abs(t - 700))),
    ],
    ids=["slow", "conserved", "algebraic", "late switch", "late pulse", "late impulse"],
)
def test_a_solution_that_comes_to_rest_is_known_for_ever(equations, exact):
    solution = pinnc.solve(f"domain t in [0, inf]; {equations}")
    np.testing.assert_allclose(solution["y"](t=TIMES), exact(TIMES), atol=1e-6)


def test_one_that_does_not_has_a_horizon_which_is_saved(tmp_path):
    pinnc.solve("domain t in [-inf, 0]; y' = -y; y(0) = 1e100").save(tmp_path / "s.pinn")
    solution = pinnc.load(tmp_path / "s.pinn")
    assert solution["y"](t=-30) == pytest.approx(1e100 * np.exp(30), rel=1e-7)
    assert "known as far as t = -" in solution.report()
    with pytest.raises(DataError, match=r"known only from t = -\S+ on, not at t = -1000"):
        solution["y"](t=[-1, -1000])
    with pytest.raises(DataError, match="known only"):
        solution["y(-inf)"]()


def test_a_tail_is_as_accurate_as_the_estimate_says():
    solution = pinnc.solve("domain x in [0, inf]; u'' = 6*u^2; u(0) = 1; u(inf) = 0")
    assert np.abs(solution["u"](x=TIMES) - (1 + TIMES) ** -2).max() < 10 * solution.error_estimate


@pytest.mark.parametrize(
    "equations",
    [
        "a'' = a; b'' = 1e-16*b - a; a(0) = 1; b(0) = 0; a(inf) = 0; b'(inf) = 0",
        "u'' = u - (3 - 4*(x - 3e4)^2)*exp(-(x - 3e4)^2); u(0) = 1; u(inf) = 0",
        "u'' = exp(-x) - 1e-4*exp(-((x - 3000)/2)^2); u(0) = 1; u'(inf) = 0",
        "u'' = exp(-x) - (1e-4 if 3000 < x < 3003 else 0); u(0) = 1; u'(inf) = 0",
    ],
    ids=["slow decay", "far peak", "faint source with a long lever", "faint box"],
)
def test_what_one_network_misses_far_out_is_in_its_estimate(equations):
    text = f"domain x in [0, inf]; {equations}"
    with pytest.raises(pinnc.NotConverged) as failure:
        pinnc.solve(text, steps=2)
    assert failure.value.solution.error_estimate > 0.1


def test_what_grows_without_bound_has_no_value_at_infinity():
    solution = pinnc.solve("domain x in [0, inf]; u'' = exp(-x); u(0) = 1; u'(inf) = 1")
    assert solution["u"](x=1e9) == pytest.approx(1e9)
    assert solution["u'"](x=np.inf) == pytest.approx(1)
    with pytest.raises(DataError, match="grows without bound"):
        solution["u"](x=1e30)


def test_diffusion_into_a_half_space_can_be_planned_for_all_time():
    text = "domain x in [0, inf], t in [0, inf]; u_t = u_xx; u(x, 0) = 0; u(0, t) = 1; u(inf, t) = 0"
    with pytest.raises(pinnc.NotConverged, match="steps"):
        pinnc.solve(text, steps=1)


def test_an_insulated_rod_keeps_its_heat_for_ever_and_a_leaking_one_does_not():
    text = "domain x in [0, 1], t in [0, inf]; u_t = u_xx - {}*u; u(x, 0) = 1 + cos(pi*x); dn(u) = 0 on boundary"
    assert pinnc.solve(text.format(0), tol=1e-4)["u"](x=0.2, t=np.inf) == pytest.approx(1, abs=1e-4)
    with pytest.raises(pinnc.NotConverged) as failure:
        pinnc.solve(text.format(1e-10), steps=4)
    assert failure.value.solution.error_estimate > 0.1
