"""Fits against classical least squares."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import pinnc
from pinnc.reports.outcome import summary

DECAY = """
domain t in [0, 5]; unknown k, c0
c' = -k*c; c(0) = c0
data "obs" noise 0.02
"""
TIMES = np.linspace(0.3, 3, 12)
OBSERVED = {"t": TIMES, "c": 2 * np.exp(-0.7 * TIMES) + 0.02 * np.random.default_rng(0).standard_normal(12)}


def classical(model, start, observed, noise):
    fit = least_squares(lambda p: (model(*p) - observed) / noise, start, xtol=1e-14, ftol=1e-14, jac="3-point")
    return fit.x, np.linalg.inv(fit.jac.T @ fit.jac)


@pytest.fixture(scope="module")
def reference():
    return classical(lambda k, c0: c0 * np.exp(-k * TIMES), [1, 1], OBSERVED["c"], 0.02)


def test_values_errors_correlation_and_band(reference):
    (k, c0), covariance = reference
    solution = pinnc.solve(DECAY, data={"obs": OBSERVED})
    found = [solution.unknowns[name] for name in ("k", "c0")]
    assert [each.value for each in found] == pytest.approx([k, c0], rel=1e-5)
    assert [each.stderr for each in found] == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-3)
    assert solution.result.correlations[0][1] == pytest.approx(
        covariance[0, 1] / found[0].stderr / found[1].stderr, rel=1e-2
    )
    slopes = np.exp(-5 * k) * np.array([-5 * c0, 1])
    assert solution.stderr("c")(t=5.0) == pytest.approx(np.sqrt(slopes @ covariance @ slopes), rel=1e-2)


def test_data_stand_in_for_a_condition(reference):
    solution = pinnc.solve(DECAY.replace(", c0", "").replace("; c(0) = c0", ""), data={"obs": OBSERVED})
    assert [solution.unknowns["k"].value, solution["c"](t=0.0)] == pytest.approx(reference[0], rel=1e-5)


def test_the_standard_recipe_fits_too(reference):
    solution = pinnc.solve(
        DECAY, data={"obs": OBSERVED}, optimizer="adam+lbfgs", width=10, depth=2, points=64, tol=3e-3
    )
    assert solution.unknowns["k"].value == pytest.approx(reference[0][0], rel=1e-2)


@pytest.mark.parametrize(
    ("bounds", "side", "k"),
    [("[0, 0.5]", "upper", 0.5), ("[0.71, inf]", "lower", 0.71), ("[-inf, 0.69]", "upper", 0.69)],
)
def test_a_bound_that_binds_is_named_and_held_for_the_other_errors(bounds, side, k):
    solution = pinnc.solve(DECAY.replace("unknown k,", f"unknown k in {bounds},"), data={"obs": OBSERVED})
    [c0], [[variance]] = classical(lambda c0: c0 * np.exp(-k * TIMES), [1], OBSERVED["c"], 0.02)
    found = summary(solution)["unknowns"]
    assert found["k"] == {"value": k, "stderr": None, "bound": side}
    assert found["c0"] == pytest.approx({"value": c0, "stderr": np.sqrt(variance)}, rel=1e-3)
    assert f"k = {k}, on its {side} bound" in str(solution)
    assert any(f"k ends on its {side} bound" in note for note in solution.result.notes)


@pytest.mark.parametrize("bounds", ["[0, 0.7021]", "[0, 1e6]"])
def test_a_bound_that_is_very_near_or_very_far_changes_nothing(bounds, reference):
    found = pinnc.solve(DECAY.replace("unknown k,", f"unknown k in {bounds},"), data={"obs": OBSERVED}).unknowns["k"]
    assert [found.value, found.stderr] == pytest.approx([reference[0][0], np.sqrt(reference[1][0, 0])], rel=1e-4)


def test_a_wrong_model_is_still_fitted_exactly_and_called_wrong():
    solution = pinnc.solve(DECAY.replace("-k*c", "-k"), data={"obs": OBSERVED})
    slope, intercept = np.polyfit(TIMES, OBSERVED["c"], 1)
    assert [solution.unknowns[name].value for name in ("k", "c0")] == pytest.approx([-slope, intercept], rel=1e-5)
    assert any("does not explain the data" in note for note in solution.result.notes)
    assert str(solution).splitlines()[1].startswith("The model does not explain the data")
    assert summary(solution)["explains_data"] is False


def test_a_weight_trades_the_equation_against_the_data():
    def misfit(weight):
        solution = pinnc.solve(DECAY.replace("-k*c", "-k"), data={"obs": OBSERVED}, physics_weight=weight, tol=1e-2)
        return np.std(solution["c"](t=TIMES) - OBSERVED["c"])

    assert misfit(0) < misfit(0.01) < misfit(100) / 2


def test_data_alone_say_nothing_of_an_unknown_in_the_equation():
    solution = pinnc.solve(DECAY, data={"obs": OBSERVED}, physics_weight=0, tol=1e-2)
    assert np.isnan(solution.unknowns["k"].value)


def test_unknowns_that_act_only_together_are_named():
    with pytest.raises(pinnc.NotConverged, match="a and b are not determined"):
        pinnc.solve(
            DECAY.replace("unknown k,", "unknown a ~ 1, b ~ 2,").replace("-k*c", "-(a + b)*c"), data={"obs": OBSERVED}
        )


def test_a_fit_over_many_periods():
    times = np.linspace(0.5, 80, 160)

    def swing(g, damping):
        return solve_ivp(
            lambda _, y: [y[1], -g * np.sin(y[0]) - damping * y[1]],
            (0, 80),
            [1.5, 0],
            "DOP853",
            times,
            rtol=1e-11,
            atol=1e-12,
        ).y[0]

    observed = swing(2.0, 0.03) + 0.02 * np.random.default_rng(1).standard_normal(len(times))
    values, covariance = classical(swing, [2.0, 0.03], observed, 0.02)
    text = (
        "domain t in [0, 80]; unknown g, b; y'' + b*y' + g*sin(y) = 0; y(0) = 1.5; y'(0) = 0; data \"obs\" noise 0.02"
    )
    found = pinnc.solve(text, data={"obs": {"t": times, "y": observed}}, tol=1e-5, time_limit=60).unknowns
    assert [found["g"].value, found["b"].value] == pytest.approx(values, rel=1e-4)
    assert [found["g"].stderr, found["b"].stderr] == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.02)


def test_an_unknown_function_lies_within_its_band():
    x = np.linspace(0.03, 0.97, 40)
    observed = np.sin(np.pi * x) + 0.003 * np.random.default_rng(2).standard_normal(40)
    text = "domain x in [0, 1]; field u; unknown f(x); -u'' = f; u = 0 on boundary; data \"obs\" noise 0.003"
    solution = pinnc.solve(text, data={"obs": {"x": x, "u": observed}}, tol=1e-4)
    miss, band = solution["f"](x=x) - np.pi**2 * np.sin(np.pi * x), solution.stderr("f")(x=x)
    assert np.all(np.abs(miss) < 3 * band)
    assert np.median(band) < 0.3


def test_a_fit_with_a_straight_table():
    text = 'domain t in [0, 2]; unknown k; table f(t) = "f"; y\' = f(t) - k*y; y(0) = 1; data "y"'
    data = {"f": ([0, 2], [0.25, 0.75]), "y": {"t": [0.5, 1, 2], "y": [0.81, 0.72, 0.66]}}
    assert pinnc.solve(text, data=data).unknowns["k"].value == pytest.approx(0.87561, rel=1e-4)
