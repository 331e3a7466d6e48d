from dataclasses import replace

import pytest
from hypothesis import strategies as st

import pinnc
from pinnc import testing
from pinnc.testing import trial
from pinnc.testing.strategies import SHAPES


def assert_sound(problem):
    testing.assert_hard_conditions_hold(problem)
    testing.assert_derivatives_finite(problem)
    testing.assert_representable(problem)


@pytest.mark.parametrize("shape", SHAPES)
def test_random_domains_and_conditions(shape, for_all):
    timeless = shape in ("box", "ball")  # four coordinates are slow to fit
    for_all(2, testing.problems(testing.domains([shape], False if timeless else None)))(assert_sound)


@pytest.mark.parametrize("shape", ["interval", "rectangle", "disk"])
def test_fourth_order_with_two_conditions_a_side(shape, for_all):
    @for_all(2, testing.domains([shape], time=False), st.data())
    def check(domain, data):
        lines = [domain.text, "lap(lap(u)) = 1", "u = 0 on boundary"]
        lines += data.draw(testing.conditions(domain, kinds=["neumann", "robin"]))
        solution = data.draw(testing.smooth_functions(*domain.coordinates))
        assert_sound(pinnc.parse("\n".join(lines)).manufacture(u=solution))


@pytest.mark.parametrize(
    "text",
    [
        "domain x in [0, 2], t in [0, 1]; u_tt = u_xx; u(0, t) = 0; u_x + u = 0 on x = 2; [u, u_t] = [0, 0] on t = 0",
        "domain x in [0, 2]; u''' = u; u(0) = 0; u'(0.7) = 0; u''(2) = 0",
        "domain x in [0, 1], t in [0, 1]; periodic x; u_t = u_xx; u(x, 0) = 0",
        "domain (x, y) in polygon([0, 0], [2, 0.3], [1, 1.5]); lap(u) = 0; u = 0 on boundary",
        "domain (x, y) in ellipse([0, 0], [1, 0.7]); lap(u) = u; dn(u) + 2*u = 0 on boundary",
    ],
)
def test_conditions_that_must_be_hard(text, for_all):
    """The compiler makes soft what it fails to build in, so without `hard` a broken construction would pass."""
    start, equation, *conditions = text.replace("; periodic", "\nperiodic").split("; ")
    problem = pinnc.parse("\n".join([start, equation, *(f"hard {line}" for line in conditions)]))
    for_all(1, testing.solutions(problem))(lambda solutions: assert_sound(problem.manufacture(solutions)))


def test_the_assertions_catch_faulty_trial_functions(monkeypatch):
    start = "domain x in [0, 1]; u'' = u; u(0) = 0"
    problem = pinnc.parse(f"{start}; u'(1) = 0").manufacture(u="sin(3*x)")
    own = trial.plan_system(problem.system)
    # One that forces a slope which the problem leaves free, and misses the condition at the other end.
    other = trial.plan_system(pinnc.parse(f"{start}; u'(0) = 0").system)
    monkeypatch.setattr(trial, "plan_system", lambda _: replace(own, trial=replace(own.trial, ansatz=other.ansatz)))
    with pytest.raises(AssertionError, match=r"misses the slope of u .* at x = 0$"):
        testing.assert_representable(problem)
    with pytest.raises(AssertionError, match=r"is missed by .* at x = 1"):
        testing.assert_hard_conditions_hold(problem)
