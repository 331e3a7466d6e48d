"""Lines that tie places together, fields that are fixed through others, and rates that stand in fluxes."""

import numpy as np
import pytest

import pinnc
from pinnc.compiler.form.errors import NoWeakForm

LINE = "domain x in [0, 1], t in [0, 1]\n"
VISCOUS = LINE + "let s = (1 if x < 0.5 else 3)*u_x + 0.5*u_xt\ndiff(s, x) = 0\nu(0, t) = 0\nu(x, 0) = 0\n"


def test_a_controller_heats_one_end_by_what_it_reads_at_the_other(solved, missed):
    text = LINE + "field T, I(t); T_t = T_xx; -T_x(0, t) = 2*(1 - T(1, t)) + I; T_x(1, t) = 0; I_t = 1 - T(1, t)\n"
    problem = pinnc.parse(text + "T(x, 0) = 0; I(0) = 0").manufacture(T="exp(-t)*cos(2*x + t)", I="sin(3*t)")
    path = solved(str(problem))
    assert missed(path, "T", lambda x, t: np.exp(-t) * np.cos(2 * x + t)) < 1e-6
    assert missed(path, "I", lambda t: np.sin(3 * t)) < 1e-6


def test_a_recycle_is_a_condition_on_the_inlet(solved, missed):
    path = solved(LINE + "c_t + c_x = -log(2)*c; 0.5*c(1, t) + 0.75 + 0.75*sin(2*pi*t) = c(0, t)\n"
                  "c(x, 0) = 2^(-x)*(1 - sin(2*pi*x))")  # fmt: skip
    assert missed(path, "c", lambda x, t: 2**-x * (1 + np.sin(2 * np.pi * (t - x)))) < 1e-6


def test_lines_that_tie_both_ends_make_a_period(evolution, solved, missed):
    text = LINE + "u(0, t) = u(1, t); u_x(1, t) = u_x(0, t); u(x, 0) = sin(2*pi*x)\n"
    path = solved(text + "u_t + u_xxx/(2*pi)^2 = 0; u_xx(0, t) = u_xx(1, t)", 1e-5)
    assert missed(path, "u", lambda x, t: np.sin(2 * np.pi * (x + t))) < 1e-5
    assert not evolution(text + "u_t = diff((1 + x)*u_x, x)").problem.domain["x"].periodic


@pytest.mark.parametrize("line", ["mean(u) = 2*t^2/pi", "u(0.5, t) = t^2"])
def test_a_source_is_fixed_by_what_it_must_bring_about(solved, missed, line):
    path = solved(LINE + f"field u, f(t); u_t = u_xx + f*sin(pi*x); u = 0 on boundary; u(x, 0) = 0; {line}")
    assert missed(path, "f", lambda t: 2 * t + np.pi**2 * t**2) < 1e-5


def test_a_field_of_time_still_needs_a_line():
    with pytest.raises(pinnc.ProblemError, match="too few equations"):
        pinnc.solve(LINE + "field u, f(t); u_t = u_xx + f; u = 0 on boundary; u(x, 0) = 0")


def test_an_equation_may_divide_by_an_integral(solved, missed):
    path = solved(LINE + "u_t = u*(x - integral(x*u)/integral(u)); u(x, 0) = 1", 1e-5)
    assert missed(path, "u", lambda x, t: t * np.exp(x * t) / np.expm1(t)) < 1e-5


def test_a_mean_fixes_the_level_of_a_potential(solved, missed):
    text = "u_t = u_xx; v_xx = -pi^2*u; dn(u) = 0 on boundary; dn(v) = 0 on boundary; mean(v) = 0; u(x, 0) = cos(pi*x)"
    assert missed(solved(LINE + text), "v", lambda x, t: np.exp(-(np.pi**2) * t) * np.cos(np.pi * x)) < 1e-6


@pytest.mark.parametrize(("end", "delay"), [("1", 0), ("1 if t > 0.3 else 0", 0.3)])
def test_a_viscous_bar_follows_a_sudden_stretch_at_once_and_then_creeps(solved, missed, end, delay):
    def exact(x, t):
        return (t > delay) * (x + (0.5 - abs(x - 0.5)) * 0.5 * -np.expm1(-4 * (t - delay)))

    path = solved(VISCOUS + f"u(1, t) = {end}", 1e-5)
    assert list(path.errors) == ["u"] and missed(path, "u", exact) < 1e-5


def test_a_stretch_that_jumps_at_times_not_given_is_left_to_the_networks(evolution):
    with pytest.raises(NoWeakForm, match="jumps at times"):
        evolution(VISCOUS + "u(1, t) = 1 if sin(20*t) < 0 else 0")


def test_a_rod_with_lateral_inertia_vibrates_more_slowly(solved, missed):
    path = solved(LINE + "u_tt - 0.1*u_xxtt = u_xx; u = 0 on boundary; u(x, 0) = sin(pi*x); u_t(x, 0) = 0", 1e-5)
    assert missed(path, "u", lambda x, t: np.sin(np.pi * x) * np.cos(np.pi * t / np.sqrt(1 + 0.1 * np.pi**2))) < 1e-5


def test_a_damped_beam_decays(solved, missed):
    text = (
        "u_tt + u_xxxx + 0.01*u_xxxxt = 0; u = 0 on boundary; u_xx = 0 on boundary; u(x, 0) = sin(pi*x); u_t(x, 0) = 0"
    )
    root = np.roots([1, 0.01 * np.pi**4, np.pi**4])[0]

    def exact(x, t):
        return np.sin(np.pi * x) * ((1 + 1j * root.real / root.imag) * np.exp(root * t)).real

    assert missed(solved(LINE + text, 1e-4), "u", exact) < 1e-4


def test_a_maxwell_bar_carries_damped_waves(solved, missed):
    text = "u_tt = s_x; s_t + s = u_xt; u = 0 on boundary; u(x, 0) = 0; u_t(x, 0) = sin(pi*x); s(x, 0) = 0"
    frequency = np.sqrt(np.pi**2 - 1 / 4)

    def stress(x, t):
        return np.pi * np.cos(np.pi * x) * np.exp(-t / 2) * np.sin(frequency * t) / frequency

    assert missed(solved(LINE + text, 1e-4), "s", stress) < 1e-4


def test_without_inertia_it_is_left_to_the_networks(evolution):
    with pytest.raises(NoWeakForm, match="first order in space"):
        evolution(LINE + "s_x = 0; s_t + s = u_xt; u(0, t) = 0; s(1, t) = t; u(x, 0) = 0; s(x, 0) = 0")


def test_a_viscoelastic_plate_creeps_towards_its_elastic_shape(tmp_path):
    shape = "domain x in [0, 2], y in [0, 1]{}; vector field u; let e = sym(grad(u)), s = 2*e + tr(e)*identity\n"
    lines = "div({0}) = [0, 0.1]; u = 0 on x = 0; dot({0}, normal) = 0 on boundary except x = 0\n"
    lines += "report sag = u[y](2, 0.5{1})"
    elastic = pinnc.solve(shape.format("") + lines.format("s", ""), tol=1e-3)
    text = shape.format(", t in [0, 1]") + lines.format("s + s_t/2", ", 1") + "; u = 0 on t = 0"
    pinnc.solve(text, tol=3e-3).save(tmp_path / "creep.pinn")
    creep = pinnc.load(tmp_path / "creep.pinn")
    assert creep.fields == elastic.fields
    assert creep.reports["sag"].value == pytest.approx(-np.expm1(-2) * elastic.reports["sag"].value, rel=3e-3)


def test_a_steady_problem_with_tied_ends_is_solved_as_the_periodic_one():
    text = "domain x in [0, 1], y in [0, 1]; div((5 if 0.2 < x < 0.5 else 1)*grad(u)) = -1; u = 0 on y = 0, y = 1\n"
    tied, periodic = (
        pinnc.solve(text + ends, tol=1e-4) for ends in ("u(0, y) = u(1, y); u_x(0, y) = u_x(1, y)", "periodic x")
    )
    assert tied.result.history[-1].stage == "cells"
    assert tied["u"](x=[0, 0.4, 1], y=0.5) == pytest.approx(periodic["u"](x=[0, 0.4, 1], y=0.5), rel=1e-4)
