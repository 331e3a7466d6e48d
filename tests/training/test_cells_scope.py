"""What the solver on cells takes beyond plain boundary-value problems, and what it declines."""

import math

import numpy as np
import pytest

import pinnc
from pinnc.compiler.driver import compile_form
from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.galerkin.loop import Adaptivity

TOL = 1e-4
L_SHAPE = "domain (x, y) in polygon([-1, -1], [0, -1], [0, 0], [1, 0], [1, 1], [-1, 1])\n"
CORNER = L_SHAPE + "let w = (x^2 + y^2)^(1/3)*sin(2/3*(atan2(-x - y, y - x) + 3*pi/4))\n"
SLABS = "domain x in [0, 1], y in [0, 1]\nlet k = 1 if x < 0.4 else 10, ramp = x if x < 0.4 else 0.36 + x/10\n"
INSULATED = "u = 0 on x = 0\ndn(u) = 0 on y = 0, y = 1\n"


def on_cells(text, tol=TOL, **options):
    solution = pinnc.solve(text, tol=tol, **options)
    assert {entry.stage for entry in solution.history} == {"cells"}
    return solution


def check(text, tol=TOL):
    solution = on_cells(text, tol)
    assert solution.true_error < min(2 * tol, 3 * solution.error_estimate + 1e-10)
    return solution


def declines(text):
    with pytest.raises(NoWeakForm):
        Adaptivity(compile_form(pinnc.parse(text).system), TOL)


SCALARS = {
    "a source settled by a value": CORNER
    + "unknown q\n-lap(u) = q\nu = w - x^2 on boundary\nu(0.5, 0.5) = 0.5^(4/3) - 0.25\nexact u = w - x^2\nexact q = 2",
    "a value read in the equation": CORNER + "lap(u) = u(0.5, 0.5) - 0.5^(4/3)\nu = w on boundary\nexact u = w",
    "a floating conductor": SLABS
    + INSULATED
    + "unknown V\ndiv(k*grad(u)) = 0\nu = V on x = 1\nintegral(k*dn(u) on x = 1) = 1\nexact V = 0.46",
    "a conductivity settled by a mean on a plane": "domain x in [0, 1], y in [0, 1]\nunknown c ~ 3\n"
    "let k = 1 if x < 0.4 else c\ndiv(k*grad(u)) = 0\nk*dn(u) = 1 on x = 1\nintegral(u on x = 0.7) = 0.43\n"
    + INSULATED
    + "exact c = 10",
    "integrals in a coefficient and a flux": SLABS
    + INSULATED
    + "(1 + integral(u^2))*div(k*grad(u)) = 0\nk*dn(u) = 1 + integral(u) on x = 1\nexact u = ramp/0.662",
    "an integral over a part of a line": "domain x in [0, 1]\nlet k = 1 if x < 0.4 else 10\n"
    "(k*u')' = integral(u(s), s, 0, 0.4) - 0.08\nu(0) = 0\nk*u' = 1 on x = 1\nexact u = x if x < 0.4 else 0.36 + x/10",
    "a source that balances the fluxes": L_SHAPE
    + "unknown c\n-lap(u) = 2*pi^2*cos(pi*x)*cos(pi*y) + c - 1\ndn(u) = 0 on boundary\nintegral(u) = 0\n"
    "exact u = cos(pi*x)*cos(pi*y)\nexact c = 1",
    "a spare condition at an end": "domain x in [0, 1]\nunknown q\nlet k = 1 if x < 0.5 else 2\n(k*u')' = q\n"
    "u(0) = 0\nu'(0) = 0\nu(1) = 5/16\nexact q = 1",
}


@pytest.mark.parametrize("text", SCALARS.values(), ids=SCALARS)
def test_constants_integrals_and_values_at_points(text):
    check(text)


@pytest.mark.parametrize(("guess", "eigenvalue"), [(12.3, 9.6397238440), (12.5, 15.1972519265), (43.3, 44.9484877814)])
def test_the_mode_nearest_the_guess(guess, eigenvalue):
    text = f"unknown E ~ {guess}\n-lap(u) = E*u\nu = 0 on boundary\nintegral(u^2) = 1\nexact E = {eigenvalue}"
    assert check(L_SHAPE + text, 1e-3)["integral(u^2)"]() == pytest.approx(1, rel=2e-3)


def test_a_wavenumber_with_a_value_for_normalisation():
    text = "unknown k ~ 4.3\n-lap(u) = k^2*u\nu = 0 on boundary\nu(0.5, 0.5) = 1\nexact u = sin(pi*x)*sin(pi*y)"
    assert check(L_SHAPE + text).unknowns["k"].value == pytest.approx(math.pi * math.sqrt(2), rel=1e-6)


GREEN = CORNER + "let s = (x + 0.4)^2 + (y - 0.3)^2\n"
SOURCES = {
    "a line": SLABS + "-div(k*grad(u)) = 3*delta(2*x - 1.4)\nu = 0 on x = 0\ndn(u) = 0 on boundary except x = 0\n"
    "exact u = 1.5*min(ramp, 0.43)",
    "a ring": GREEN + "-lap(u) = delta(s - 0.04)\nu = w - log(s)/4 on boundary\nexact u = w - log(max(s, 0.04))/4",
    "a point": GREEN + "-lap(u) = 4*pi*delta(x + 0.4)*delta(y - 0.3)\nu = w - log(s) on boundary\nexact u = w - log(s)",
    "a point on a plate": GREEN + "let g = s*log(s)/(16*pi)\nlap(lap(u)) = delta(x + 0.4)*delta(y - 0.3)\n"
    "u = g on boundary\ndn(u) = dn(g) on boundary\nexact u = g",
    "a barrier in a well": "domain x in [-1, 1]\nunknown E ~ 3\n"
    "-u'' + 2*delta(x)*u = E*u*(1 if x < 0.9 else 1 + 1e-9)\nu(-1) = 0\nu(1) = 0\n"
    "integral(u^2) = 1\nexact E = 2.028757838110434^2",
    "equations in parts": CORNER + "let g = w + min(x + 0.5, 0)^2\nlap(u) = 0 where x > -0.5\n"
    "3*lap(u) = 6 where x <= -0.5\nu = g on boundary\nexact u = g",
    "parts with materials": SLABS + INSULATED + "div(k*grad(u)) = 0 where x < 0.7\ndiv(k*grad(u)) = 20 where x > 0.7\n"
    "u_x = 0.7 on x = 1\nexact u = ramp + max(x - 0.7, 0)^2",
}


@pytest.mark.parametrize("text", SOURCES.values(), ids=SOURCES)
def test_deltas_and_equations_that_hold_in_a_part(text):
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        "domain x in [-1, 1], y in [-1, 1]\nlap(u) = delta(x)*delta(x - y)*delta(y)\nu = 0 on boundary",
        "domain x in [-1, 1]\nu'' = delta(x)*delta(x - 0.5)\nu = 0 on boundary",
    ],
)
def test_more_deltas_in_a_product_than_there_are_coordinates_are_refused(text):
    with pytest.raises(pinnc.Unsupported, match="product of deltas"):
        pinnc.solve(text)


ROD = "domain r in [0, 1], z in [0, 1]\nlet k = 1 if z < 0.5 else 4, along = sinh(2*z - 1)/k + cosh(2*z - 1)\n"
WARM_ROD = (
    ROD + "let g = besselj(0, 2*r)*along\nk*(T_rr + T_r/r) + diff(k*T_z, z) = 0\nT = g on boundary except r = 0\n"
)
ENDS = {
    "a laminate": SLABS + "periodic x, y\ndiv(k*(grad(u) + [1, 0])) = 0\nu(0, 0) = 0\nexact u = ramp/0.46 - x",
    "a line source in a period": SLABS + "periodic x\nlet c = 1 if y < 0.3 else 2\n"
    "u_xx + diff(c*u_y, y) = delta(x - 0.5) - 1\ndn(u) = 0 on boundary\nu(0, 0) = 0\nexact u = -min(x, 1 - x)^2/2",
    "a flow rate": SLABS + "periodic x\nfield u, v, p\nunknown G\nlet mu = 1 if y < 0.5 else 3\n"
    "p_x - G = div(mu*grad(u))\np_y = div(mu*grad(v))\nu_x + v_y = 0\n[u, v] = [0, 0] on boundary\n"
    "integral(u on x = 0) = 1\nexact G = 288/13",
    "a row of points": "domain x in [0, 1], y in [-1, 1]\nperiodic x\nlap(u) = 4*pi*delta(x - 0.5)*delta(y)\n"
    "let g = log(cosh(2*pi*y) + cos(2*pi*x))\nu = g on boundary\nexact u = g",
    "an axis": WARM_ROD + "exact T = g",
    "an axis with a slope": WARM_ROD + "T_r = 0 on r = 0\nexact T = g",
    "an axis with a value": ROD + "let g = besselj(1, 2*r)*along\nk*(T_rr + T_r/r - T/r^2) + diff(k*T_z, z) = 0\n"
    "T = g on boundary\nexact T = g",
    "polar coordinates": "domain r in [0, 1], theta in [0, 2*pi]\nperiodic theta\nlet k = 3 if r < 0.5 else 1\n"
    "let g = (r if r < 0.5 else 2*r - 0.25/r)*cos(theta)\ndiff(k*r*u_r, r)/r + k*diff(u, theta, 2)/r^2 = 0\n"
    "u = g on r = 1\nexact u = g",
    "a sphere": "domain r in [0, 1]\nlet k = 3 if r < 0.5 else 1\n(k*r^2*u')'/r^2 = -6\nu(1) = 0\n"
    "exact u = 0.75 + (0.25 - r^2)/3 if r < 0.5 else 1 - r^2",
    "a pipe": "domain r in [0, 1], z in [0, 2]\nfield u, w, p\nlet a = -r*z^2, b = 2*z^3/3 + 1 - r^2\n"
    "p_r = u_rr + u_r/r - u/r^2 + u_zz\np_z + (0 if z < 1 else 1) = w_rr + w_r/r + w_zz\nu_r + u/r + w_z = 0\n"
    "[u, w] = [a, b] on boundary except r = 0\nexact u = a\nexact w = b",
}


@pytest.mark.parametrize("text", ENDS.values(), ids=ENDS)
def test_periods_and_axes(text):
    check(text)


def test_an_inclusion_may_lie_across_the_end_of_a_period():
    def conductivity(centre):
        solution = on_cells(
            f"domain x in [0, 1], y in [0, 1]\nperiodic x, y\nshape fibre = disk([{centre}, 0.5], 0.3)\n"
            f"shape next = disk([{centre + 1}, 0.5], 0.3)\nlet k = 10 if inside(fibre) or inside(next) else 1\n"
            "div(k*(grad(u) + [1, 0])) = 0\nintegral(u) = 0"
        )
        assert solution["u"](x=0, y=0.3) == solution["u"](x=1, y=0.3)
        return solution["u"](x=centre + 0.2, y=0.6) - solution["u"](x=centre + 0.4, y=0.9)

    assert conductivity(0.1) == pytest.approx(conductivity(0.5), abs=1e-4)


def test_a_value_that_the_axis_does_not_admit_is_not_passed_over():
    def on_cells_still(entry):
        return entry.stage != "cells" or entry.step > 3

    with pytest.raises(pinnc.NotConverged) as caught:
        pinnc.solve(WARM_ROD + "T = g + 0.01*z*(1 - z) on r = 0", tol=TOL, callback=on_cells_still)
    assert caught.value.solution.error_estimate > 3 * TOL


def test_a_hard_value_holds_to_round_off_beside_a_corner():
    solution, along = on_cells(L_SHAPE + "lap(u) = 0\nhard u = x*y^2 + sin(x + y) on boundary"), np.linspace(0, 1, 50)
    assert np.abs(solution["u"](x=along, y=0) - np.sin(along)).max() < 1e-11


def test_a_flow_is_driven_by_pressures():
    check(
        "domain x in [0, 2], y in [0, 1]\nfield u, v, p\nlet mu = 1 if y < 0.5 else 3\np_x = div(mu*grad(u))\n"
        "p_y = div(mu*grad(v))\nu_x + v_y = 0\n[u, v] = [0, 0] on y = 0, y = 1\n[v, p] = [0, 105] on x = 0\n"
        "[u_x, v_x, p] = [0, 0, 101] on x = 2\nexact p = 105 - 2*x\n"
        "exact u = 0.75*y - y^2 if y < 0.5 else (0.75*y - y^2 + 0.25)/3"
    )


def test_an_outlet_with_a_condition_too_many_is_named_where_the_flow_is_not_developed():
    with pytest.raises(pinnc.NotConverged, match=r"\(p = 0 on x = 1.5\) asks for more than the equations leave free"):
        pinnc.solve(
            "domain (x, y) in rectangle([0, 1.5], [0, 1]) - rectangle([-1, 1], [-1, 0.5])\nfield u, v, p\n"
            "p_x = lap(u)\np_y = lap(v)\nu_x + v_y = 0\n[u, v] = [(y - 0.5)*(1 - y), 0] on x = 0\n"
            "[u, v] = [0, 0] on boundary except x = 0, x = 1.5\n[u_x, v_x] = [0, 0] on x = 1.5\np = 0 on x = 1.5",
            tol=TOL,
        )


INFINITE = {
    "a square well": "domain x in [-inf, inf]\nunknown E ~ 0.5\n-u'' + (0 if abs(x) < 1 else 4)*u = E*u\n"
    "u = 0 on boundary\nintegral(u^2) = 1\nexact E = 1.0298665293^2",
    "a fin": "domain x in [0, inf], y in [0, 1]\nlet k = 1 if x < 1 else 4, s = pi*(x - 1)\n"
    "let g = 20 + cos(pi*y)*(exp(-s) if x > 1 else cosh(s) - 4*sinh(s))\ndiv(k*grad(u)) = 0\n"
    "u = g on x = 0\nu = 20 on x = inf\ndn(u) = 0 on y = 0, y = 1\nexact u = g",
}
BALL = "domain r in [0, inf]\nlet k = 3 if r < 1 else 1\n(k*r^2*u')'/r^2 = (-6 if r < 1 else 0)\nu(inf) = 0\n"


@pytest.mark.parametrize("text", INFINITE.values(), ids=INFINITE)
def test_an_infinite_interval(text):
    check(text)


def test_values_far_beyond_the_window_are_right():
    solution, r = check(BALL + "exact u = 2 + (1 - r^2)/3 if r < 1 else 2/r"), np.geomspace(10, 1e9, 9)
    assert solution["u"](r=r) == pytest.approx(2 / r, abs=TOL)
    assert solution["integral(u^2)"]() == pytest.approx(4 + 4 + 8 / 9 + 8 / 135, rel=1e-3)


@pytest.mark.parametrize("power", [1, 1.1], ids=["no solution", "too slow a tail"])
def test_a_value_at_infinity_is_not_forced(power):
    text = f"domain r in [1, inf]\nlet k = 3 if r < 2 else 1\n(k*r^{power}*u')' = 0\nu(1) = 1\nu(inf) = 0"
    with pytest.raises(pinnc.NotConverged):
        pinnc.solve(text, tol=0.03, callback=lambda entry: entry.stage != "cells")


DECLINED = {
    "two tails": "domain x in [0, inf], y in [0, inf]\nlap(u) - u = heaviside(1 - x^2 - y^2)\nu = 0 on boundary",
    "a slanted jump without end": "domain x in [0, inf], y in [0, 1]\nlap(u) = heaviside(1 - x*y)\nu = 0 on boundary",
    "a derivative of a delta": SLABS + "div(k*grad(u)) = diff(delta(x - 0.7), x)\nu = 0 on boundary",
    "a spring at a point of a membrane": GREEN + "lap(u) = 1 + u*delta(x + 0.4)*delta(y - 0.3)\nu = 0 on boundary",
    "parts with unlike fluxes": L_SHAPE
    + "lap(u) = 1 where x < 0\nu_xx + u_xy + u_yy = 0 where x > 0\nu = 0 on boundary",
    "a flux that is not periodic": SLABS + "periodic x\ndiv((k + x)*grad(u)) = 1\nu = 0 on boundary",
    "a side that is no axis": ROD + "k*(T_rr + T_r/(2*r)) + diff(k*T_z, z) = 1\nT = 0 on boundary except r = 0",
    "a kernel": L_SHAPE + "lap(u) = 1 + u(x, 0.5)\nu = 0 on boundary",
    "a moving jump": L_SHAPE + "lap(u) = (1 if x < integral(u) else 2)\nu = 0 on boundary",
    "a value along a line": L_SHAPE + "lap(u) = 1\nu = 0 on boundary\nu = 0 on x = -0.5",
}


@pytest.mark.parametrize("text", DECLINED.values(), ids=DECLINED)
def test_what_has_no_sound_form_is_declined(text):
    declines(text)
