"""Integrals over the past, and readings that act after a delay."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import pinnc
from pinnc.compiler.form.errors import NoWeakForm

SPAN = "domain t in [0, 20]; field y\n"
ROOT = np.sqrt(3) / 2


@pytest.mark.parametrize(
    ("lines", "exact"),
    [
        (
            "y' = -integral(exp(s - t)*y(s), s, 0, t); y(0) = 1",
            lambda t: np.exp(-t / 2) * (np.cos(ROOT * t) + np.sin(ROOT * t) / (2 * ROOT)),
        ),
        ("y = (1 if t < 1 else 0) - integral((t - s)*y(s), s, 0, t)", lambda t: np.cos(t) - (t > 1) * np.cos(t - 1)),
        ("y = 1 - 3*integral(sin(t - s)*y(s), s, 0, t)", lambda t: (1 + 3 * np.cos(2 * t)) / 4),
        ("y = 1 - integral(integral(y(r), r, 0, s), s, 0, t)", np.cos),
        ("y' = -integral(y(s), s, t - pi, t)/2; history y = sin(t)", np.sin),
    ],
)
def test_an_integral_over_the_past_is_marched_along(solved, missed, lines, exact):
    path = solved(SPAN + lines)
    assert list(path.errors) == ["y"] and missed(path, "y", exact) < 1e-6


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("y = 1 - integral(y(s)/(1 + t - s), s, 0, t)", "kernel"),
        ("y = 1 - integral(exp(-t*s)*y(s), s, 0, t)", "kernel"),
        ("y' = integral(y(s), s, t - 1, t); y(0) = 1", "no history"),
        ("y' = integral(y(s), s, t, 20); history y = 1", "later times"),
    ],
)
def test_other_integrals_are_left_to_the_networks(evolution, lines, reason):
    with pytest.raises((NoWeakForm, pinnc.ProblemError), match=reason):
        evolution(SPAN + lines)


def test_a_string_with_memory_matches_its_one_mode(solved, missed):
    text = "domain x in [0, pi], t in [0, 5]; u_tt = u_xx - integral(exp(s - t)*u_xx(x, s), s, 0, t)/2\n"
    path = solved(text + "u = 0 on boundary; u(x, 0) = sin(x); u_t(x, 0) = 0", 1e-5)
    mode = solve_ivp(
        lambda t, y: [y[1], y[2] / 2 - y[0], y[0] - y[2]], (0, 5), [1, 0, 0], rtol=1e-10, atol=1e-12, dense_output=True
    )
    assert missed(path, "u", lambda x, t: np.sin(x) * mode.sol(t)[0]) < 1e-5


def test_a_heater_follows_a_sensor_with_a_dead_time(solved, missed):
    text = "domain x in [0, 1], t in [0, 2]; T_t = T_xx; T_x(1, t) = 0; history T = exp(t)*cosh(1 - x)\n"
    path = solved(text + "-T_x(0, t) = sinh(1)*exp(0.3)*T(1, t - 0.3)")
    assert missed(path, "T", lambda x, t: np.exp(t) * np.cosh(1 - x)) < 1e-6


def test_the_time_of_a_memory_is_fitted():
    t = np.linspace(0.5, 20, 40)
    y = np.exp(-t / 2) * (np.cos(ROOT * t) + np.sin(ROOT * t) / (2 * ROOT))
    text = SPAN + "unknown tau ~ 2; y' = -integral(exp((s - t)/tau)*y(s), s, 0, t); y(0) = 1"
    solution = pinnc.solve(text + '; data "record"', data={"record": {"t": t, "y": y}})
    assert solution.unknowns["tau"].value == pytest.approx(1, rel=1e-5)


def test_a_gain_is_swept():
    text = "domain t in [0, 3]; vary w in [1, 2]; y' = (w if t < 1 else 0) - w^2*integral(y(s), s, 0, t); y(0) = 0"
    solution, w = pinnc.solve(text, tol=1e-5), np.array([1.3, 1.9])
    assert solution["y"](t=2.5, w=w) == pytest.approx(np.sin(2.5 * w) - np.sin(1.5 * w), abs=1e-4)
    assert {step.stage for step in solution.result.history} == {"slabs", "sweep"}


def test_a_moving_average_starts_from_a_history_that_varies_in_space(solved, missed):
    text = "domain x in [0, pi], t in [0, 5]; u_t = u_xx + u - integral(u(x, s), s, t - pi, t)/2; u = 0 on boundary\n"
    assert missed(solved(text + "history u = sin(x)*sin(t)", 1e-5), "u", lambda x, t: np.sin(x) * np.sin(t)) < 1e-5
