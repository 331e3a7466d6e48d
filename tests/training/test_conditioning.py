"""A mode that grows along an interval counts if no condition holds its large end."""

import pytest

import pinnc
from pinnc.compiler.driver import plan_system
from pinnc.runtime.backend import Torch
from pinnc.training.conditioning import Conditioning
from pinnc.training.growth import FOLLOWED

LINE = "domain x in [0, 30]; y'' = y; y(0) = 1; "
STRIP = "domain x in [0, 30], y in [0, 1]; u_xx + u_yy = u; u(0, y) = 1; u_y(x, 0) = 0; u_y(x, 1) = 0; "


def foldings(text):
    plan = plan_system(pinnc.parse(text).system)
    return Conditioning(plan.problem, plan.ansatz, Torch()).foldings(None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LINE + "y'(30) = y(30)", 30),
        (STRIP + "u_x(30, y) = u(30, y)", 30),
        ("domain x in [0, 12]; y'' = y; y(12) = 1; y'(0) = -y(0)", 12),
        ("domain x in [0, 20]; a' = 1e6*b; b' = 1e-6*a; a(0) = 1; 1e6*b(20) = a(20)", 20),
        ("domain x in [0, 1]; 0.05*u'' = u'; u'(0) = 1; u(1) = 2", 17),
    ],
)
def test_a_mode_held_at_its_small_end_is_amplified(text, expected):
    assert foldings(text) == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize(
    "text",
    [
        LINE + "y(30) = 1",
        STRIP + "u(30, y) = 1",
        "domain x in [0, 1]; 1e-4*u'' = u; u(0) = 1; u(1) = 2",
        "domain x in [0, 1]; 1e-9*u'' = u'; u(0) = 1; u'(1) = 2",
        "domain x in [-1, 1]; 1e-4*u'' = -x*u'; u(-1) = -1; u(1) = 2",
        "domain x in [0, 1]; u'' + 2*u'/x = 400*u; u'(0) = 0; u(1) = 1",
        "domain x in [0, 99]; u'''' + 4*u = 1; u(0) = 0; u'(0) = 0; u''(99) = 0; u'''(99) = 0",
        "domain x in [0, 1], y in [0, 1]; 1e-3*(u_xx + u_yy) = y*u_x - x*u_y + 1; u = 0 on boundary",
        # Its level is truly free.
        "domain x in [0, 1], y in [0, 1]; u_xx + u_yy = 12*u_x; u_x(0, y) = 0; u_x(1, y) = 0; periodic y",
    ],
)
def test_layers_and_free_levels_are_not(text):
    assert foldings(text) <= FOLLOWED


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LINE + "y'(30) = y(30)", {"width": 16}),
        (STRIP + "u_x(30, y) = u(30, y)", {}),
        ("domain x in [0, 200]; y'' = y + max(1 - x, 0); y(0) = 1; y'(200) = y(200)", {}),
    ],
)
def test_the_solution_that_decays_is_not_taken_for_the_one_that_grows(text, options):
    with pytest.raises(pinnc.NotConverged, match="amplify small errors"):
        pinnc.solve(text, **options)
