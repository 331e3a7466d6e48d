"""The adaptive solver, through `pinnc.solve`. A re-entrant corner or a material sends each problem to it."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import pinnc
from pinnc.galerkin.matrix import Pattern
from pinnc.galerkin.newton import Newton

NOTCHED = "domain (x, y) in rectangle([-1, 1], [-1, 1]) - rectangle([0, 1], [-1, 0])"
CORNER = (
    f"{NOTCHED}; let U = (x^2 + y^2)^(1/3)*sin(2*atan2(-x - y, y - x)/3 + pi/2); lap(u) = 0; u = 0 on x = 0, y = 0\n"
    "u = U on boundary except x = 0, y = 0; exact u = U"
)
ALONG = np.linspace(0.001, 0.999, 201)


def estimates(solution):
    """The weights and the estimated error of each round on cells."""
    rounds = [step for step in solution.history if step.stage == "cells" and step.error_estimate is not None]
    return np.array([[step.weights, step.error_estimate] for step in rounds]).reshape(-1, 2).T


def solved(problem, tol):
    solution = pinnc.solve(problem, tol=tol, progress=False)
    assert solution.history[-1].stage == "cells"
    return solution


def failure(problem, **options):
    """The networks, which are tried after the cells have given up, are stopped at their first step."""
    with pytest.raises(pinnc.NotConverged) as caught:
        pinnc.solve(problem, progress=False, callback=lambda step: step.stage != "cells", **options)
    assert any(step.stage == "cells" for step in caught.value.solution.history)
    return caught.value


@pytest.fixture(scope="module")
def corner():
    return solved(CORNER, 1e-7)


def test_the_error_at_a_corner_falls_exponentially(corner):
    """Even cells would gain the power 2/3 of the weights, and graded ones of a fixed degree a fixed power."""
    weights, errors = estimates(corner)
    assert corner.true_error < 1e-7
    assert len(weights) > 3 and weights[-1] < 8000
    assert np.polyfit(np.log(weights), np.log(errors), 1)[0] < -3
    assert np.corrcoef(np.cbrt(weights), np.log(errors))[0, 1] < -0.97


def test_the_estimate_at_a_corner_is_near_the_true_error():
    solution = solved(CORNER, 1e-4)
    assert 1 / 3 < solution.error_estimate / solution.true_error < 3


def test_values_hold_to_round_off_on_an_l_shape():
    u = solved(f"{NOTCHED}; lap(u) = -1; u = 1 + x*y on boundary", 1e-3)["u - 1 - x*y"]
    across = 2 * ALONG - 1
    sides = [(ALONG, 0), (0, -ALONG), (-1, across), (across, 1), (1, ALONG), (-ALONG, -1)]
    assert max(np.abs(u(x=x, y=y)).max() for x, y in sides) < 1e-11


def test_values_hold_to_round_off_on_part_of_a_side():
    text = f"{NOTCHED}; lap(u) = -1; u = cos(x) on y = 1 where x > 0.3; dn(u) = 0 on y = 1 where x < 0.3\n"
    u, x = solved(text + "dn(u) + u = 0 on boundary except y = 1", 1e-3)["u"], 0.3 + 0.7 * ALONG
    assert np.abs(u(x=x, y=1) - np.cos(x)).max() < 1e-11
    assert np.abs(u(x=-ALONG, y=1) - np.cos(ALONG)).max() > 0.05


def test_values_hold_to_round_off_on_slanted_and_round_sides():
    shape = "polygon([0, 0], [2, 0.2], [1.2, 1], [2, 2], [0, 1.8]) - disk([0.6, 1], 0.3)"
    u = solved(f"domain (x, y) in {shape}; lap(u) = -1; u = x on boundary", 1e-4)["u - x"]
    angles = 2 * np.pi * ALONG
    sides = [
        (1.2 + 0.8 * ALONG, 1 + ALONG),
        (2 * ALONG, 0.2 * ALONG),
        (0.6 + 0.3 * np.cos(angles), 1 + 0.3 * np.sin(angles)),
    ]
    assert max(np.abs(u(x=x, y=y)).max() for x, y in sides) < 1e-10


def test_making_conditions_exact_does_not_spoil_the_solution():
    shape = "disk([0, 0], 0.8) + disk([-0.1, 0.7], 0.2) + disk([0.3, 0.4], 0.3) - disk([0.3, 0.2], 0.3)"
    problem = pinnc.parse(f"domain (x, y) in {shape}; lap(u) = u; dn(u) + 3*u = 0 on boundary")
    assert solved(problem.manufacture(u="sin(2.5*x - 2.7*y + 1.4)"), 1e-6).true_error < 2e-6


def test_heat_is_conserved_across_a_large_contrast():
    """Far more closely than the tolerance. Making the conditions hard would then move the values a little."""
    solution = solved(
        f"{NOTCHED}; let k = 1e5 if inside(disk([-0.4, 0.4], 0.3)) else 1; div(k*grad(T)) + 2 = 0\n"
        "soft dn(T) = 5 on x = -1; soft dn(T) = 3*(300 - T) on boundary except x = -1",
        1e-3,
    )
    nodes, weights = np.polynomial.legendre.leggauss(400)
    s = (nodes + 1) / 2
    sides = [(s, 0), (0, -s), (s, 1), (-s, 1), (1, s), (-s, -1)]
    lost = sum(3 * (solution["T"](x=x, y=y) - 300) @ weights / 2 for x, y in sides)
    assert lost == pytest.approx(2 * 3 + 5 * 2, rel=2e-6)


def test_springs_carry_the_whole_force_and_moment():
    solution = solved(
        f"{NOTCHED}; field u, v; let sx = [3*u_x + v_y, u_y + v_x], sy = [u_y + v_x, u_x + 3*v_y]\n"
        "let traction = [dot(sx, normal), dot(sy, normal)]; div(sx) = 0; div(sy) = 1\n"
        "traction = [0.5, -2] on x = 1; traction = -[u, v] on y = -1; traction = 0 on boundary except x = 1, y = -1",
        1e-3,
    )
    nodes, weights = np.polynomial.legendre.leggauss(400)
    x = (nodes - 1) / 2
    u, v = (solution[name](x=x, y=-1) * weights / 2 for name in "uv")
    # About the origin: the weight has the moment 1/2, and the load on the end -2 - 1/4.
    assert (u.sum(), v.sum(), (x * v + u).sum()) == pytest.approx((0.5, -5, -1.75), rel=1e-4)


def test_continuation_raises_the_loads_where_newton_alone_fails(monkeypatch):
    reliefs, solve = [], Newton.solve

    def watched(self, unknowns, accuracy, relief=0.0):
        reliefs.append(np.any(relief))
        return solve(self, unknowns, accuracy, relief)

    monkeypatch.setattr(Newton, "solve", watched)
    text = "domain x in [0, 1]; ((2 if x < 0.5 else 1)*u')' + Q = exp(u); u'(0) = 0; u'(1) = 0; let Q = 3000"
    solution = solved(text, 1e-6)
    assert any(reliefs)
    assert solution["u"](x=0.3) == pytest.approx(np.log(3000))


def test_loads_past_a_fold_are_not_solved():
    error = failure("domain x in [0, 1]; ((2 if x < 0.5 else 1)*u')' + 20*exp(u) = 0; u = 0 on boundary")
    assert "of the loads" in error.cause


def test_fluxes_that_balance_leave_a_solution_of_zero_mean():
    solution = solved(f"{NOTCHED}; lap(u) = 2; dn(u) = dot([x, y], normal) on boundary; integral(u) = 0", 1e-6)
    assert solution["u"](x=-ALONG, y=0.5) == pytest.approx((ALONG**2 + 0.25) / 2 - 1 / 3, abs=1e-8)


def test_fluxes_that_do_not_balance_have_no_solution():
    assert "no solution" in failure(f"{NOTCHED}; lap(u) = 1; dn(u) = 0.3 on boundary; integral(u) = 0").cause


def test_a_load_at_resonance_is_no_success():
    """sin(pi*x)*sin(pi*y) is a mode of the L-shape."""
    text = f"{NOTCHED}; lap(u) + 2*pi^2*u = x*y; u = 0 on boundary"
    assert not failure(text, tol=1e-4).solution.converged


def test_a_mode_that_the_equations_leave_free_is_no_success():
    """The load does not stir it, so only a check on the operator can tell."""
    text = f"{NOTCHED}; lap(u) + 2*pi^2*u = sin(2*pi*x)*sin(pi*y); u = 0 on boundary"
    assert not failure(text, tol=1e-4).solution.converged


def test_too_little_memory_gives_a_message_and_the_best_solution(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**7, total=10**7))
    error = failure(CORNER, tol=1e-9)
    assert "memory" in error.cause and "--tol" in error.remedy
    assert error.solution.true_error < 3 * error.solution.error_estimate < 0.03


def test_a_thin_layer_at_a_side_is_found_though_no_data_show_it():
    solution = solved("domain x in [0, 1]; 1e-10*((4 if x < 0.5 else 1)*u')' = u - 1; u = 0 on boundary", 1e-4)
    depths = np.array([0.3, 1, 3])
    assert solution["u"](x=2e-5 * depths) == pytest.approx(1 - np.exp(-depths), abs=0.01)


def test_a_conductivity_that_varies_twentyfold_with_the_field():
    problem = CORNER.replace("U = (", "U = log(1 + 15*(").replace("; lap(u)", "); div(exp(u)*grad(u))")
    assert solved(problem, 1e-3).true_error < 1e-3


def test_a_source_may_be_a_jumping_coefficient_times_a_derivative():
    text = "domain x in [0, 1], y in [0, 1]; let k = 5 if x > 0.4 else 1, V = cos(x - 0.4)*exp(y)\n"
    text += "div(k*grad(u)) = k*lap(V)\n"
    assert solved(text + "u = V on boundary; exact u = V", 1e-6).true_error < 1e-6


def test_a_long_chain_of_cells_is_not_one_dense_front():
    links = np.column_stack([np.arange(2999), np.arange(1, 3000)])
    pattern = Pattern(np.full(3000, 9), links)
    assert max(len(front.pivots) for front in pattern.fronts) < 40


def test_flow_past_a_body_that_touches_the_side_of_a_box():
    """The cell between the ellipse and y = 0.25 is a cusp."""
    text = """shape body = ellipse([1, 0.45], [0.12, 0.2]); domain (x, y) in rectangle([0, 3], [0, 1]) - body
        field u, v, p; p_x = lap(u); p_y = lap(v); u_x + v_y = 0
        [u, v] = [4*y*(1 - y), 0] on x = 0; [u, v] = 0 on y = 0, y = 1, body; [u_x, v_x] = [p, 0] on x = 3"""
    assert solved(text, 1e-3)["integral(u on x = 3)"]() == pytest.approx(2 / 3, rel=1e-6)


def test_a_long_fin_on_a_singular_root_takes_few_rounds():
    solution = pinnc.solve(
        "domain (x, y) in rectangle([0, 10], [0, 4]) + rectangle([4, 6], [0, 40]); lap(T) = 0\n"
        "dn(T) = 1 on y = 0; dn(T) = -2e-4*T on boundary except y = 0",
        tol=1e-5,
        progress=False,
    )
    assert sum(step.error_estimate is not None for step in solution.history) <= 3


def test_pins_hold_a_slender_body():
    """The tractions tie its two components, and must not make either seem large."""
    strip = """domain x in [0, 100], y in [-0.1, 0.1]; vector field u; let E = 2 if y < 0 else 1
        let e = sym(grad(u)) - (0 if y < 0 else 1e-3)*identity; let s = E*e; div(s) = 0
        u[x] = 0 on x = 0; s[x, y] = 0 on x = 0; dot(s, normal) = 0 on boundary except x = 0; u[y](0, 0) = 0"""
    curvature = 6e-3 * 4 / (0.2 * (12 + 3 * 1.5))  # Timoshenko, 1925
    assert solved(strip, 1e-4)["u[y]"](x=50, y=0) == pytest.approx(-curvature * 50**2 / 2, rel=1e-4)
    free = """domain x in [0, 100], y in [0, 1]; vector field u; let s = sym(grad(u)) - y*identity; div(s) = 0
        dot(s, normal) = 0 on boundary; u(0, 0) = 0; u[y](100, 0) = 0"""
    assert pinnc.solve(free, progress=False)["u[y]"](x=50, y=0) == pytest.approx(1250, rel=1e-4)


@pytest.mark.parametrize("n", [0.4, 2])
def test_a_power_law_fluid_in_a_pipe(n):
    """At rest its viscosity is infinite or zero."""
    solution = solved(
        f"let n = {n}; domain (x, y) in disk([0, 0], 0.025); div(norm(grad(w))^(n - 1)*grad(w)) = -1600\n"
        "w = 0 on boundary; exact w = n/(n + 1)*800^(1/n)*(0.025^(1 + 1/n) - (x^2 + y^2)^((1 + 1/n)/2))",
        1e-5,
    )
    assert solution.true_error < 3 * solution.error_estimate


def test_a_diode_under_forward_bias():
    """Its first guess misses the densities at both ends. The current is that of scipy's `solve_bvp`."""
    solution = solved(
        """domain x in [0, 1]; psi''/1000 = n - p - (-1 if x < 0.5 else 1); psi(0) = 4 + log(1e-3); psi(1) = -log(1e-3)
        diff(n' - n*psi', x) = 0; n(0) = 1e-6; n(1) = 1; diff(p' + p*psi', x) = 0; p(0) = 1; p(1) = 1e-6
        report J = mean(n' - n*psi')""",
        1e-5,
    )
    assert solution.reports["J"].value == pytest.approx(1.30195e-4, rel=2e-5)


@pytest.mark.parametrize("top", ["dn(u) = 0", "dot(tau, normal) = 0"])
def test_a_power_law_film_with_a_free_surface(top):
    """Its viscosity is infinite all along that surface."""
    solution = solved(
        "domain x in [0, 1], y in [0, 1]; let tau = norm(grad(u))^-0.5*grad(u); div(tau) = -1; u = 0 on y = 0\n"
        f"{top} on boundary except y = 0; exact u = (1 - (1 - y)^3)/3",
        1e-4,
    )
    assert solution.true_error < 1e-4


def test_a_cooling_law_that_has_no_value_below_the_ambient_temperature():
    text = "domain x in [0, 1]; T'' = -1; T'(0) = 0; -T'(1) = (T(1) - 300)^1.25/32; exact T = 316.5 - x^2/2"
    assert pinnc.solve(text, tol=1e-6, progress=False).true_error < 1e-6


def test_a_pressure_that_cancels_from_the_hoop_stress_gets_a_level():
    solution = solved(
        """cylindrical r, z; domain r in [0, 1], z in [0, 2]; vector field u; field p; div(u) = 0
        div(2*sym(grad(u)) - p*identity) = 0; u = [0, 1 - r^2] on boundary; report inlet = p(0.5, 0)""",
        1e-6,
    )
    assert solution.reports["inlet"].value == pytest.approx(4)


@pytest.mark.parametrize("report", ["", "report least = c(1)"])
def test_a_concentration_does_not_pass_the_pole_of_its_rate(report):
    """Beyond it the rate is positive again, and the parabola of a constant rate nearly solves the equation."""
    text = "domain x in [0, 1]; c'' = 8*c/(c + 1e-6); c(0) = 1; c'(1) = 0; exact c = 4*max(0.5 - x, 0)^2\n"
    assert pinnc.solve(text + report, progress=False).true_error < 1e-3


def test_a_concentration_does_not_pass_that_pole_in_time():
    solution = pinnc.solve("domain t in [0, 2]; c' = -c/(c + 1e-7); c(0) = 1", progress=False)
    assert solution["c"](t=[0.5, 2]) == pytest.approx([0.5, 0], abs=1e-4)


def test_a_stiff_spring_lets_go():
    """While it holds, every step of Newton's method is short."""
    text = "domain x in [0, 1]; u'' = 8 + 1e12*min(u, 0); u(0) = 1; u'(1) = 0; exact u = max(1 - 2*x, 0)^2"
    assert solved(text, 1e-4).true_error < 1e-4
