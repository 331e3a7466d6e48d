import math

import numpy as np
import pytest
from scipy.optimize import brentq

import pinnc


def test_a_ball_bounces_when_it_should():
    text = "domain t in [0, 5]; y' = v; v' = -10; y(0) = 5; v(0) = 0; when y < 0: v := -0.8*v"
    solution, landings = pinnc.solve(text, tol=1e-9), 1 + np.cumsum([0, 1.6, 1.28, 1.024])
    assert solution["y"](t=landings) == pytest.approx(0, abs=1e-8)
    assert solution["y"](t=np.add(landings[:2], [0.8, 0.64])) == pytest.approx([3.2, 2.048], abs=1e-8)


def test_assignments_read_the_values_from_before():
    solution = pinnc.solve("domain t in [0, 2]; a' = 1; b' = 0; a(0) = 0; b(0) = 5; when t > 1: a := b, b := a")
    assert (solution["a"](t=2), solution["b"](t=2)) == pytest.approx((6, 1))


def test_a_switch_may_be_tested_against_its_own_values():
    text = "domain t in [0, 3]; field y, s; y' = (1 if s > 0 else 0) + (2 if s >= 1 else 0); s' = 0; y(0) = 0; s(0) = 1"
    assert pinnc.solve(text + "; when y > 3: s := 0")["y"](t=3) == pytest.approx(3, abs=1e-8)


def test_a_stop_ends_the_time():
    solution = pinnc.solve("domain t in [0, inf]; y' = -y; y(0) = 1; stop when y < 0.25", tol=1e-8)
    assert solution["end(t)"]() == pytest.approx(np.log(4), abs=1e-7)


def test_a_thermostat_reads_the_mean_of_a_field():
    solution = pinnc.solve("""
        domain x in [0, 1], t in [0, 3]; field T, heat(t)
        T_t = T_xx + (2*heat - 1)*(1 + cos(pi*x)); heat' = 0
        dn(T) = 0 on boundary; T(x, 0) = 0; heat(0) = 1
        when mean(T) > 1: heat := 0
        when mean(T) < 0.5: heat := 1
    """)
    assert solution["mean(T)"](t=np.array([0.9, 1.25, 1.9, 2.75])) == pytest.approx([0.9, 0.75, 0.9, 0.75], abs=1e-6)


def test_a_field_in_space_can_be_assigned():
    solution = pinnc.solve("""
        domain x in [0, pi], t in [0, 2]
        u_t = u_xx; u = 0 on boundary; u(x, 0) = sin(x)
        when t > 1: u := u/2 + sin(2*x)
    """)
    assert solution["u"](x=1, t=1.5) == pytest.approx(np.exp(-1.5) * np.sin(1) / 2 + np.exp(-2) * np.sin(2), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "domain t in [0, 20]; y' = v; v' = -10; y(0) = 6; v(0) = 0; when y < 1: v := -v/2",
            r"pile up .* t = (3|2\.99)",
        ),
        ("domain t in [0, 3]; y' = -1 if y > 0 else 1; y(0) = 1.5", r"chatters at t = 1\.5"),
    ],
)
def test_events_without_end_fail_with_their_time(text, words):
    with pytest.raises(pinnc.NotConverged, match=words):
        pinnc.solve(text)


@pytest.mark.parametrize("stefan", [1e-4, 1])
def test_ice_melts_from_nothing(stefan):
    text = "field T, s(t); domain x in [0, s], t in [0, 4]; T_t = T_xx; T(0, t) = 21; T(s, t) = 20\n"
    text += f"s' = -{stefan}*T_x(s, t); s(0) = 0"
    neumann = brentq(lambda k: k * math.exp(k**2) * math.erf(k) - stefan / math.sqrt(math.pi), 0, 1)
    assert pinnc.solve(text, tol=1e-4)["s"](t=4) == pytest.approx(4 * neumann, rel=1e-4)


@pytest.mark.parametrize("level", [0.5, 1e-3])
def test_an_event_ends_an_endless_time(level):
    text = f"domain t in [0, inf]; y' = -y^2; s' = y; y(0) = 1; s(0) = 0; stop when y < {level}; report way = s(end(t))"
    solution = pinnc.solve(text)
    assert solution.reports["way"].value == pytest.approx(-math.log(level), rel=1e-6)
    assert solution.window["t"].high == pytest.approx(1 / level - 1, rel=1e-4)


def test_a_closed_system_comes_to_rest():
    text = """
        shape a = [0, 1]; shape b = [1, 2]; domain x in a + b, t in [0, inf]; field A in a; field B in b
        A_t = A_xx; B_t = 0.5*B_xx; B = 3*A on interface(a, b); dn(A) = 0.5*dn(B) on interface(a, b)
        dn(A) = 0 on boundary; dn(B) = 0 on boundary; A(x, 0) = 1; B(x, 0) = 0
    """
    assert pinnc.solve(text, tol=1e-4)["A"](x=0, t=math.inf) == pytest.approx(0.25, rel=1e-4)


def test_a_load_that_repeats_is_on_for_its_share_of_each_day():
    text = "domain t in [0, 3] [day]; E' = 2 [kW] if mod(t, 24 [hour]) < 20 [minute] else 0; E(0) = 0"
    solution = pinnc.solve(text + "; report used [kWh] = E(3 [day])", tol=1e-9)
    assert solution.reports["used"].value == pytest.approx(2, rel=1e-8)
    days = np.array([0, 0.25, 1, 1.75, 3])
    assert solution["mod(t, 1 [day])/(1 [day])"](t=86400 * days) == pytest.approx(days % 1, abs=1e-12)
