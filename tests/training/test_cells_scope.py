"""What the solver on cells takes beyond plain boundary-value problems, and what it declines."""

import math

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


DECLINED = {
    "a kernel": L_SHAPE + "lap(u) = 1 + u(x, 0.5)\nu = 0 on boundary",
    "a moving jump": L_SHAPE + "lap(u) = (1 if x < integral(u) else 2)\nu = 0 on boundary",
    "a value along a line": L_SHAPE + "lap(u) = 1\nu = 0 on boundary\nu = 0 on x = -0.5",
}


@pytest.mark.parametrize("text", DECLINED.values(), ids=DECLINED)
def test_what_has_no_sound_form_is_declined(text):
    declines(text)
