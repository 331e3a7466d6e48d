"""`eigenvalue ... modes N`, against closed forms and published values."""

import numpy as np
import pytest

import pinnc
from pinnc.errors import PinncError

SQUARE = "domain x in [0, 1], y in [0, 1]"
HELD = "u = 0 on boundary"
OF_SQUARE = np.sort(np.pi**2 * np.add.outer(np.arange(1, 12) ** 2, np.arange(1, 12) ** 2), axis=None)
SPECTRA = {
    "a string": (f"domain x in [0, 1]; eigenvalue k modes 20; -u'' = k*u; {HELD}", (np.pi * np.arange(1, 21)) ** 2),
    "a frequency": (f"{SQUARE}; eigenvalue w modes 3; -lap(u) = (w/340)^2*u; {HELD}", 340 * OF_SQUARE[:3] ** 0.5),
    "three alike, near a guess": (f"{SQUARE}; eigenvalue k ~ 490 modes 3; -lap(u) = k*u; {HELD}", [50 * np.pi**2] * 3),
    "in a condition": (
        "domain (x, y) in disk([0, 0], 1); eigenvalue k modes 3; lap(u) = 0; dn(u) = k*u on boundary",
        [0, 1, 1],
    ),
    "a cantilever": (
        "domain x in [0, 1]; eigenvalue k modes 2; u'''' = k*u; u(0) = 0; u'(0) = 0; u''(1) = 0; u'''(1) = 0",
        np.array([1.875104068712, 4.694091132974]) ** 4,
    ),
    "a column that buckles": (
        "domain x in [0, 2]; eigenvalue P modes 2; 2e4*w'''' + P*w'' = 0; w(0) = 0; w'(0) = 0; w''(2) = 0\n"
        "2e4*w'''(2) + P*w'(2) = 0",
        2e4 * (np.pi / 4 * np.array([1, 3])) ** 2,
    ),
    "an oscillator": (f"domain x in [-inf, inf]; eigenvalue E modes 3; -u'' + x^2*u = E*u; {HELD}", [1, 3, 5]),
    "hydrogen": (
        "spherical r; domain r in [0, inf]; eigenvalue E ~ -0.6 modes 3; -lap(u)/2 - u/r = E*u; u(inf) = 0",
        -0.5 / np.arange(1, 4) ** 2,
    ),
    "a complex field": (
        "domain x in [0, 2*pi]; periodic x; complex field u; eigenvalue E modes 3; -u'' + 0.6j*u' + 0.09*u = E*u",
        [0.09, 0.49, 1.69],
    ),
    "no symmetry": (
        f"domain x in [0, 1]; eigenvalue k modes 2; -u'' + 8*u' = k*u; {HELD}",
        16 + np.pi**2 * np.array([1, 4]),
    ),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_the_eigenvalues_lie_within_their_errors(name):
    text, expected = SPECTRA[name]
    solution = pinnc.solve(text, tol=1e-4, progress=False)
    errors = np.array(solution.result.eigenvalue_errors)
    assert np.all(np.abs(solution.eigenvalues - expected) <= errors + 1e-9 * np.abs(expected).max())
    assert np.all(errors < 1e-5 * np.abs(expected).max())


def test_a_continuum_is_named():
    with pytest.raises(pinnc.NotConverged, match="continuum"):
        pinnc.solve("domain x in [0, inf]; eigenvalue E modes 2; -u'' = E*u; u = 0 on boundary", progress=False)


def test_a_corner_is_refined_for_the_modes_that_are_singular_there():
    """Trefethen and Betcke, 2006."""
    domain = "domain (x, y) in rectangle([-1, 1], [-1, 1]) - rectangle([0, 1], [-1, 0])"
    solution = pinnc.solve(f"{domain}; eigenvalue k modes 3; -lap(u) = k*u; {HELD}", tol=1e-4, progress=False)
    assert solution.eigenvalues == pytest.approx([9.6397238, 15.1972519, 2 * np.pi**2], rel=1e-5)


def test_the_modes_of_a_repeated_eigenvalue_are_orthonormal_and_right():
    solution = pinnc.solve(f"{SQUARE}; eigenvalue k modes 3; -lap(u) = k*u; {HELD}", tol=1e-5, progress=False)
    x, y = (each.ravel() for each in np.meshgrid(*[(np.arange(40) + 0.5) / 40] * 2))
    found = np.array([solution.mode(number)["u"](x=x, y=y) for number in (2, 3)])
    exact = np.array([2 * np.sin(i * np.pi * x) * np.sin(j * np.pi * y) for i, j in ((1, 2), (2, 1))])
    turn = found @ exact.T / len(x)
    assert turn @ turn.T == pytest.approx(np.eye(2), abs=1e-3)
    assert np.sqrt(np.mean((found - turn @ exact) ** 2)) < 1e-5


def test_a_free_plate_has_three_rigid_motions():
    solution = pinnc.solve(
        "domain x in [0, 1], y in [0, 0.2]; vector field u; let e = sym(grad(u)), s = 1.6e11*e + 6e10*tr(e)*identity\n"
        "eigenvalue w2 modes 4; -div(s) = 7800*w2*u; dot(s, normal) = 0 on boundary",
        tol=1e-3,
        progress=False,
    )
    *rigid, bending = solution.eigenvalues
    beam = 4.73**4 * 1.6e11 * 2.8 / 2.2 * 0.2**2 / 12 / 7800  # shear and rotary inertia make it less
    assert np.abs(rigid).max() < 1e-8 * bending
    assert 0.7 * beam < bending < beam


@pytest.mark.parametrize(
    ("lines", "says"),
    [
        (f"-u'' = k*u + 1; {HELD}", "hold when those are zero"),
        (f"-u'' = k*u + u^3; {HELD}", "linear in the fields"),
        (f"-u'' = (k + k^2*x)*u; {HELD}", "linear in k"),
        ("periodic x; -u'' + u' = k*u", "complex"),
    ],
)
def test_what_has_no_such_modes_says_so(lines, says):
    with pytest.raises(PinncError, match=says):
        pinnc.solve(f"domain x in [0, 1]; eigenvalue k modes 3; {lines}", progress=False)


def test_a_pin_that_would_bear_a_force_is_refused():
    with pytest.raises(pinnc.NotConverged, match="a condition at a point contradicts"):
        pinnc.solve(f"{SQUARE}; eigenvalue k modes 3; -lap(u) = k*u; {HELD}; u(0.3, 0.4) = 0", progress=False)
