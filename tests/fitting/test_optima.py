"""Objectives and unknown ends, against closed forms."""

import numpy as np
import pytest
from scipy.optimize import brentq, lsq_linear

import pinnc
from pinnc.reports.outcome import summary

ROD = "domain x in [0, 1]; -T'' = q; T(0) = 0; T(1) = 0; "


def test_an_unknown_end_is_found_and_the_solution_lives_up_to_it(tmp_path):
    text = "unknown L ~ 1; domain x in [0.5, L]; T'' = T; T(0.5) = 3; T'(L) = 0; T(L) = 1"
    pinnc.solve(text, tol=1e-8).save(tmp_path / "fin.pinn")
    solution, end = pinnc.load(tmp_path / "fin.pinn"), 0.5 + np.arccosh(3)
    x = np.linspace(0.5, end - 1e-7, 9)
    assert solution.unknowns["L"].value == pytest.approx(end, rel=1e-7)
    assert solution["[T, T_x]"](x=x) == pytest.approx(np.array([np.cosh(end - x), -np.sinh(end - x)]), abs=1e-6)
    assert solution["[integral(T), integral(T, x, 0.5, L), T(L)]"]() == pytest.approx([8**0.5, 8**0.5, 1], rel=1e-6)


def test_integrals_and_inner_points_follow_an_unknown_end():
    text = "unknown L ~ 1; domain x in [0, L]; -u'' = x; u(0) = 0; u(L) = 0;"
    assert pinnc.solve(text + "integral(u) = 2").unknowns["L"].value == pytest.approx(48**0.25, rel=1e-5)
    assert pinnc.solve(text + "u(0.5) = 0.2").unknowns["L"].value == pytest.approx(2.65**0.5, rel=1e-5)


def test_the_critical_radius_of_lagging_loses_most_heat():
    solution = pinnc.solve("""unknown R ~ 0.02 in [0.006, 0.2]; domain r in [0.005, R]; polar r
        lap(T) = 0; T(0.005) = 1; -0.5*T'(R) = 10*T(R)
        maximize -0.5*integral(dn(T) on r = R)""")
    assert solution.unknowns["R"].value == pytest.approx(0.05, rel=1e-5)
    assert summary(solution)["objective"] == pytest.approx(np.pi / (1 + np.log(10)), rel=1e-6)


def test_a_constraint_and_a_bound_are_named_when_they_bind():
    solution = pinnc.solve("unknown a ~ 1 in [0, 2], b ~ 1; let q = a + b*x;" + ROD + "maximize 3*a + b; mean(T) <= 1")
    assert [each.value for each in solution.unknowns.values()] == pytest.approx([2, 20], rel=1e-6)
    assert "a is on its upper bound" in str(solution)
    assert "(mean(T) <= 1) is active" in str(solution)


def test_the_least_source_for_a_temperature_is_a_function():
    solution = pinnc.solve("field T; unknown q(x);" + ROD + "minimize integral(q^2); mean(T) = 1")
    x = np.linspace(0, 1, 7)
    assert solution["q"](x=x) == pytest.approx(60 * x * (1 - x), abs=1e-4)


def test_a_hanging_chain_needs_no_field():
    solution = pinnc.solve("""domain x in [-1, 1]; unknown y(x) ~ x^2 - 1
        minimize integral(y*sqrt(1 + y'^2)); integral(sqrt(1 + y'^2)) = 3; y(-1) = 0; y(1) = 0""")
    a, x = brentq(lambda a: 2 * a * np.sinh(1 / a) - 3, 0.1, 10), np.linspace(-1, 1, 9)
    assert solution["y"](x=x) == pytest.approx(a * (np.cosh(x / a) - np.cosh(1 / a)), abs=1e-5)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("unknown q ~ 1; minimize mean(T)", "no minimum: .* q runs away"),
        ("unknown a ~ 1; let q = 1/a; minimize mean(T)^2", "no minimum: .* a runs away"),
        ("unknown q in [0, 1]; minimize q; mean(T) >= 1", r"meet line 1 \(mean\(T\) >= 1\)"),
        ("unknown a ~ 1, b ~ 2; let q = a + b; minimize (mean(T) - 1)^2", "a and b are not determined"),
    ],
)
def test_an_objective_without_one_best_point_says_so(lines, cause):
    with pytest.raises(pinnc.NotConverged, match=cause):
        pinnc.solve(ROD + lines)


def test_a_length_is_fitted_to_data_at_true_positions():
    x = np.linspace(0, 0.9, 10)
    text = "unknown L ~ 1; domain x in [0, L]; -u'' = 2; u(0) = 0; u(L) = 0; data \"obs\""
    solution = pinnc.solve(text, data={"obs": {"x": x, "u": x * (1.7 - x)}})
    assert solution.unknowns["L"].value == pytest.approx(1.7, rel=1e-6)


def test_the_time_at_which_a_value_is_reached():
    text = "domain t in [0, 10]; unknown tc; T' = 20 - T; T(0) = 90; T(tc) = "
    assert pinnc.solve(text + "50").unknowns["tc"].value == pytest.approx(np.log(7 / 3), rel=1e-6)
    with pytest.raises(pinnc.NotConverged, match=r"no values .* meet line 1 \(T\(tc\) = 10\)"):
        pinnc.solve(text + "10")


def test_an_unknown_end_of_time():
    solution = pinnc.solve("unknown end ~ 1; domain t in [0, end]; y'' = -9.81; y(0) = 20; y'(0) = 0; y(end) = 0")
    assert solution.unknowns["end"].value == pytest.approx((40 / 9.81) ** 0.5, rel=1e-6)
    assert solution["y'"](t=2) == pytest.approx(-19.62, rel=1e-6)


def test_the_least_effort_to_a_final_state():
    lines = "domain t in [0, 1]; unknown f(t); x'' = f; x(0) = 0; x'(0) = 0; x(1) = 1; x'(1) = 0;"
    solution, t = pinnc.solve(lines + "minimize integral(f^2, t, 0, 1)", tol=1e-4), np.linspace(0, 1, 7)
    assert solution["f"](t=t) == pytest.approx(6 - 12 * t, abs=5e-4)


def test_a_control_may_jump_between_its_bounds():
    solution = pinnc.solve(
        "domain t in [0, 3]; unknown u(t) in [0, 1]; x' = u; x(0) = 0; maximize integral(x - u, t, 0, 3)"
    )
    assert solution["u"](t=[0, 1, 1.99, 2.01, 3]) == pytest.approx([1, 1, 1, 0, 0])
    assert summary(solution)["objective"] == pytest.approx(2, rel=1e-5)


def test_no_switch_of_a_control_is_missed():
    solution = pinnc.solve(
        "domain t in [0, 25]; unknown f(t) in [-1, 1]; x'' + x = f; x(0) = 0; x'(0) = 0; maximize x(25)"
    )
    t = np.arange(0.5, 25)
    assert solution["f"](t=t) == pytest.approx(np.sign(np.sin(25 - t)))
    assert summary(solution)["objective"] == pytest.approx(15 + np.cos(25), rel=1e-6)


def test_a_harvest_jumps_to_the_sustainable_rate_and_from_it():
    solution = pinnc.solve("""domain t in [0, 10]; unknown h(t) in [0, 1]
        x' = x*(1 - x) - h*x; x(0) = 0.2; maximize integral(h*x, t, 0, 10)""")
    t = [0, np.log(4) - 0.01, np.log(4) + 0.01, 5, 7.99, 8.01, 10]
    assert solution["h"](t=t) == pytest.approx([0, 0, 0.5, 0.5, 0.5, 1, 1], abs=1e-3)


def test_the_least_time_with_a_bounded_force():
    solution = pinnc.solve("""unknown L ~ 3; domain t in [0, L]; unknown f(t) in [-1, 2]
        x'' = f; x(0) = 0; x'(0) = 0; x(L) = 1; x'(L) = 0; minimize L""")
    assert solution.unknowns["L"].value == pytest.approx(3**0.5, rel=1e-5)


def test_a_control_jumps_with_its_price():
    solution = pinnc.solve("""domain t in [0, 2]; unknown f(t) in [0, 1.5]; x' = f; x(0) = 0
        minimize integral((1 if t < 1 else 4)*f^2/2 - t*f, t, 0, 2) - x(2)""")
    t = np.array([0, 0.4, 0.6, 0.99, 1.01, 2])
    assert solution["f"](t=t) == pytest.approx(np.minimum((1 + t) / np.where(t < 1, 1, 4), 1.5), abs=1e-3)


def test_a_bounded_flux_heats_a_rod_as_its_modes_say():
    solution = pinnc.solve(
        """domain x in [0, 1], t in [0, 1]; unknown g(t) in [0, 0.6]
        u_t = u_xx; u(x, 0) = 0; u_x(0, t) = 0; u_x(1, t) = g(t)
        minimize integral((u(x, 1) - 0.5 - 0.3*x^2)^2, x, 0, 1) + 0.1*integral(g(t)^2, t, 0, 1)""",
        tol=1e-2,
    )
    k, ends = np.arange(1, 60)[:, None], np.linspace(-1, 0, 201)
    modes = 2**0.5 * np.diff(np.exp((k * np.pi) ** 2 * ends)) / (k * np.pi) ** 2
    rows = np.vstack([np.diff(ends), modes, (0.1 / 200) ** 0.5 * np.eye(200)])
    best = lsq_linear(rows, np.r_[0.6, 0.6 * 2**0.5 / (k[:, 0] * np.pi) ** 2, np.zeros(200)], (0, 0.6), "bvls").x
    assert np.abs(solution["g"](t=ends[1:] + 0.9975) - best).mean() < 1e-2 * best.std()


def test_an_integral_follows_the_time_of_a_switch():
    solution = pinnc.solve("""domain t in [0, 4]; unknown ts ~ 2 in [0, 4]; let u = 1 if t < ts else 0
        x' = u*x; x(0) = 1; maximize integral((1 - u)*x, t, 0, 4)""")
    assert solution.unknowns["ts"].value == pytest.approx(3, rel=1e-5)


DOSED = "domain t in [0, 5]; unknown ts ~ 2 in [0, 5]; C' = -0.4*C; C(0) = 0; when t > ts: C := C + 1\n"


def test_an_integral_follows_the_time_of_a_dose():
    solution = pinnc.solve(DOSED + "maximize integral(C(s)*C(5), s, 0, 5)")
    assert solution.unknowns["ts"].value == pytest.approx(5 - np.log(2) / 0.4, rel=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "domain x in [0, 1]; unknown a ~ 0.3; minimize integral(x - 0.6 if x < a else 0) + a^2/10",
        ROD + "unknown q ~ 12; maximize integral(1 if T > 1 else 0) - q/50",
        DOSED + "maximize integral(C(s)*C(5 - s), s, 0, 5)",
    ],
)
def test_a_jump_that_no_rule_follows_is_refused(text):
    with pytest.raises(pinnc.PinncError, match=r"this integral .* with the unknowns"):
        pinnc.solve(text)


def test_a_kink_may_be_written_as_a_test():
    solution = pinnc.solve(ROD + "unknown q ~ 20; minimize integral((T - x*(1 - x))^2 if T > x*(1 - x) else 0) - q/60")
    assert solution.unknowns["q"].value == pytest.approx(3, rel=1e-4)


def test_a_function_with_too_few_jumps_is_no_success():
    with pytest.raises(pinnc.NotConverged):
        pinnc.solve("domain x in [0, 1]; unknown q(x) in [-1, 1]; maximize integral(q*sin(14*pi*x))", time_limit=2)


def test_a_peak_as_a_constraint():
    solution = pinnc.solve("unknown a ~ 1; let q = a*x;" + ROD + "maximize a; max(T) <= 1", tol=1e-5)
    assert solution.unknowns["a"].value == pytest.approx(9 * 3**0.5, rel=1e-5)


def test_the_best_cubic_misses_a_quartic_equally_at_five_points():
    text = "domain x in [-1, 1]; unknown a, b, c, d; minimize max(abs(x^4 + x^3 + x - a - b*x - c*x^2 - d*x^3))"
    assert [each.value for each in pinnc.solve(text).unknowns.values()] == pytest.approx([-1 / 8, 1, 1, 1], rel=1e-6)


def test_two_peaks_of_a_field_become_equal():
    lines = "unknown a ~ 0.7; let q = 4*pi^2*sin(2*pi*x) + a; minimize max(abs(T - 2*x*(1 - x)))"
    solution = pinnc.solve(ROD + lines)
    assert (solution.unknowns["a"].value, summary(solution)["objective"]) == pytest.approx((4, 1), rel=1e-5)


def test_two_doses_each_reach_the_limit():
    text = """domain t in [0, 3]; unknown D ~ 1, E ~ 0.1; A' = -A; A(0) = D; when t > 1: A := A + E
        max(A) <= 2; maximize D + E"""
    assert [each.value for each in pinnc.solve(text).unknowns.values()] == pytest.approx([2, 2 - 2 / np.e], rel=1e-5)


@pytest.mark.parametrize(
    ("goal", "best"),
    [
        ("minimize max(T(0.5), 3 - 2*T(0.5))", 8),
        ("maximize min(T(0.5), 3 - 2*T(0.5))", 8),
        ("minimize abs(T(0.5) - 1) + q/100", 8),
        ("minimize (max(T) - 1)^2", 8),
        ("maximize max(T) - q^2/32", 2),
        ("minimize q; max(T) >= 1", 8),
    ],
)
def test_a_maximum_may_have_a_kink_or_be_wanted_high(goal, best):
    assert pinnc.solve(ROD + "unknown q ~ 1;" + goal).unknowns["q"].value == pytest.approx(best, rel=1e-5)


def test_the_longest_throw_from_a_height():
    solution = pinnc.solve(
        """domain t in [0, 9]; unknown angle ~ 0.3 in [0, 1.5]
        x'' = 0; y'' = -10; x(0) = 0; y(0) = 15; x'(0) = 10*cos(angle); y'(0) = 10*sin(angle)
        stop when y < 0; maximize x(end(t))""",
        tol=1e-5,
    )
    assert solution.unknowns["angle"].value == pytest.approx(np.arctan(0.5), rel=2e-5)
    assert summary(solution)["objective"] == pytest.approx(20)


def test_a_peak_in_time_is_a_constraint():
    text = "domain t in [0, 2]; unknown D ~ 1; A' = -A; A(0) = D; when t > 1: A := A + D; max(A) <= 2; maximize A(2)"
    assert pinnc.solve(text).unknowns["D"].value == pytest.approx(2 / (1 + np.exp(-1)), rel=1e-5)


def test_a_steady_source_may_rest_on_its_bound():
    text = "domain x in [0, 1]; field u; unknown q(x) in [0, 5]; -u'' = q; u = 0 on boundary;"
    solution, x = pinnc.solve(text + "minimize integral((u - 1)^2 + 0.01*q^2)"), np.arange(1, 100) / 100
    green = np.minimum.outer(x, x) * (1 - np.maximum.outer(x, x)) / 100
    best = lsq_linear(np.vstack([green, 0.1 * np.eye(99)]), np.repeat([1, 0], 99), (0, 5), "bvls").x
    assert solution["q"](x=x) == pytest.approx(best, abs=5e-3)


def test_the_stiffest_bar_has_one_stress_throughout():
    text = """domain x in [0, 1]; field u; unknown A(x) ~ 1 in [0.01, 10]; integral(A) <= 1; minimize integral(A*u'^2)
        diff(A*u', x) + 1 = 0; u(0) = 0; A*u' = 1 on x = 1"""
    assert pinnc.solve(text)["A"](x=[0, 0.5, 1]) == pytest.approx([4 / 3, 1, 2 / 3], rel=1e-3)
