"""The check of the lines, on solutions in closed form: it fails wrong ones and no right ones."""

import pytest

from pinnc.compiler.driver import plan_system
from pinnc.compiler.numeric.residuals import ResidualCheck
from pinnc.training.fields import TrainedFields

LINE = "domain x in [0, 1]\n"
SQUARE = "domain x in [0, 1], y in [0, 1]\n"
ENDS = "\nu(0) = 0\nu(1) = 1"
PULSE = "exp(-((x - {})/1e-5)^2)/(1e-5*sqrt(pi))"
CORNER = "(x^2 + y^2)^(1/3)*sin(2/3*atan2(y, x))"
LAYERS = LINE + "((3 if x > 0.5 else 1)*u')' = 0" + ENDS

RIGHT = {
    "all terms vanish": (LINE + "u'' = 0" + ENDS, "x + 1e-5*sin(5*pi*x)"),
    "zero": (LINE + "u'' = u\nu = 0 on boundary", "1e-9*cos(20*x)"),
    "constant": (LINE + "u'' = u - 300\nu = 300 on boundary", "300 + 1e-6*cos(20*x)"),
    "ripples": (LINE + "u'' = 2" + ENDS, "x^2 + 1e-6*sin(100*pi*x)"),
    "jump": (LAYERS, "1.5*x if x < 0.5 else 0.5 + 0.5*x"),
    "delta": (LINE + "u'' = 2*delta(x - 0.5)" + ENDS, "max(0, 2*x - 1)"),
    "pulse": (LINE + f"u' = {PULSE.format(0.37)}\nu(0) = 0", "(1 + erf((x - 0.37)/1e-5))/2"),
    "rounded corner": (SQUARE + f"lap(u) = 0\nu = {CORNER} on boundary", CORNER.replace("y^2", "y^2 + 1e-5")),
    "half line": ("domain x in [0, inf]\nu'' = u\nu(0) = 1\nu(inf) = 0", "exp(-x) + 1e-7*x/(1 + x)"),
    "integral": (LINE + f"field u\nu = x + integral(u*{PULSE.format(0.37)})/2", "x + 0.37"),
}
WRONG = {
    "no response to a load": (SQUARE + "7e10*lap(u) = 2e4\nu = 0 on boundary", "1e-17*x*y", 2),
    "a tenth of the load": (LINE + "u'' = 2" + ENDS, "0.9*x^2 + 0.1*x", 2),
    "a load that alternates": (LINE + "u'' = 1e4*sin(100*pi*x)" + ENDS, "x", 2),
    "a value beside an offset": (LINE + "u'' = 0\nu(0) = 300\nu(1) = 301", "300 + 0.5*x", 4),
    "a flux": (SQUARE + "lap(u) = 0\nu = x on x = 0, x = 1, y = 0\ndn(u) = 1 on y = 1", "x", 4),
    "the flux at a jump": (LAYERS, "x", 2),
    "a delta": (LINE + "u'' = 2*delta(x - 0.5)" + ENDS, "x", 2),
    "a steep term": (LINE + "u'' = 1e-9*exp(60*u)" + ENDS, "x", 2),
    "a thin film": (LINE + "((1e-5 if 0.37 < x < 0.37001 else 1)*u')' = 0" + ENDS, "x", 2),
    "a faint pulse": (LINE + f"u'' = 2 + 0.02*{PULSE.format(0.37)}" + ENDS, "x^2", 2),
    "a late pulse": (f"domain x in [0, inf]\nu' = -u + {PULSE.format(370)}\nu(0) = 1", "exp(-x)", 2),
    "a speck": (SQUARE + "lap(u) = 1e7 if (x - 0.3)^2 + (y - 0.6)^2 < 1e-8 else 0\nu = x on boundary", "x", 2),
    "a faint kernel": (LINE + f"field u\nu = x + 0.02*integral(u*{PULSE.format(0.37)})", "x", 3),
}


def miss_of(solution, overstated=1):
    plan = plan_system(solution.system)
    fields = TrainedFields(solution.result.solution, plan.problem.domain, 32)
    return ResidualCheck(plan.problem, {name: overstated * size for name, size in plan.scales.sizes.items()})(
        fields, 1e-4
    )


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_solution_passes(known, name):
    text, solution = RIGHT[name]
    assert miss_of(known(text, {"u": solution})) is None


@pytest.mark.parametrize("name", WRONG)
def test_the_line_that_fails_is_named(known, name):
    text, solution, line = WRONG[name]
    assert miss_of(known(text, {"u": solution})).statement.source.line == line


def test_a_size_that_was_expected_far_too_large_hides_nothing(known):
    wrong = known(LINE + "u'' = 2\nu(0) = 0\nu'(1) = 0", {"u": "x^2"})
    assert miss_of(wrong, overstated=1e7).statement.source.line == 4


def test_every_window_is_looked_at(known):
    pieces = [{"u": "exp(-x)"}, {"u": "exp(-0.5) + 0*x"}, {"u": "exp(0.25 - x)"}]
    miss = miss_of(known(LINE + "u' = -u\nu(0) = 1", *pieces, axis="x", joints=(0.5, 0.75)))
    assert 0.5 < miss.point["x"] < 0.75
