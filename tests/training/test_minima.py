"""Which minimum a fit ends in: that of a good guess, or else the best that a search can find."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.special import erf, lambertw

import pinnc

DOSE = "domain t in [0, 12]; A' = -ka*A; V*y' = ka*A - CL*y; A(0) = 100; y(0) = 0"
SAMPLED = np.array([0.5, 1, 2, 4, 6, 8, 10, 12])
FORCED = "domain t in [0, 10]; y' + y = F*sin(w*t); y(0) = 0"
EVENLY = np.linspace(0.2, 10, 50)
SOURCE = "domain t in [0, 1]; -y'' = Q*exp(-((t - a)/0.02)^2)/0.02; y(0) = 0; y(1) = 0"
ALONG = np.linspace(0.05, 0.95, 19)


def dose(t, ka, clearance, volume):
    return 100 * ka / (ka * volume - clearance) * (np.exp(-clearance / volume * t) - np.exp(-ka * t))


def forced(t, w, force):
    return force / (1 + w**2) * (np.sin(w * t) - w * np.cos(w * t) + w * np.exp(-t))


def source(t, a, strength):
    def twice_integrated(t):
        z = (t - a) / 0.02
        return 0.01 * (np.sqrt(np.pi) * z * erf(z) + np.exp(-(z**2)))

    return strength * (twice_integrated(0) * (1 - t) + twice_integrated(1) * t - twice_integrated(t))


def substrate(t, rate, half):
    return half * lambertw(3e-7 / half * np.exp((3e-7 - rate * t) / half)).real


def measured(model, times, truth, noise):
    return {"t": times, "y": model(times, *truth) + noise * np.random.default_rng(5).standard_normal(len(times))}


def require_classical(text, model, times, truth, noise, is_stated=True):
    """The fit must be that of least squares from the truth."""
    data = measured(model, times, truth, noise)
    best = least_squares(lambda p: (model(times, *(p * truth)) - data["y"]) / noise, np.ones(len(truth)), xtol=1e-13)
    variance = 1 if is_stated else 2 * best.cost / (len(times) - len(truth))
    errors = np.abs(truth) * np.sqrt(variance * np.diag(np.linalg.inv(best.jac.T @ best.jac)))
    solution = pinnc.solve(f'{text}; data "obs"' + f" noise {noise}" * is_stated, data={"obs": data}, tol=1e-4)
    found = solution.unknowns.values()
    assert np.all(np.abs([each.value for each in found] - best.x * truth) < 0.1 * errors)
    assert [each.stderr for each in found] == pytest.approx(errors, rel=0.03)
    return solution


@pytest.mark.parametrize(
    ("guesses", "truth"),
    [
        ("ka ~ 2, CL ~ 3, V ~ 40", [1.5, 4, 30]),
        ("ka ~ 0.6, CL ~ 7, V ~ 30", [0.5, 8, 30]),
        ("ka ~ 0.2, CL ~ 7, V ~ 12", [8 / 30, 8, 16]),  # the twin of the last: it gives the same curve
    ],
)
def test_a_good_guess_chooses_between_fits_that_are_equally_good(guesses, truth):
    solution = require_classical(f"{DOSE}; unknown {guesses}", dose, SAMPLED, truth, 0.01)
    assert not any(step.stage.startswith("search") for step in solution.result.history)


def test_a_guess_chooses_among_aliases():
    text = "domain t in [0, 10]; unknown w ~ 7.3; y'' + w^2*y = 0; y(0) = 1; y'(0) = 0"
    require_classical(text, lambda t, w: np.cos(w * t), np.arange(1.0, 11), [2 * np.pi + 1], 0.02)


@pytest.mark.parametrize(("unknowns", "is_stated"), [("w, F", True), ("w ~ 1, F", False)])
def test_a_frequency_is_found_without_a_guess_and_despite_a_bad_one(unknowns, is_stated):
    solution = require_classical(f"{FORCED}; unknown {unknowns}", forced, EVENLY, [3.7, 2], 0.02, is_stated)
    assert any("other start" in note for note in solution.result.notes)


@pytest.mark.parametrize(("unknowns", "truth"), [("a in [0, 1], Q", [0.87, 1]), ("a, Q", [0.31, -2])])
def test_a_narrow_source_is_found_and_not_shrunk_away(unknowns, truth):
    require_classical(f"{SOURCE}; unknown {unknowns}", source, ALONG, truth, 0.002)


def test_tiny_constants_are_found_without_a_guess():
    text = "domain t in [0, 400]; unknown V, K; y' = -V*y/(K + y); y(0) = 3e-7"
    require_classical(text, substrate, np.linspace(20, 400, 20), [1.5e-9, 8e-8], 1e-9)


def test_a_poor_fit_is_no_success_if_training_ends_before_the_search():
    text = 'domain t in [0, 1]; unknown k; y\' = -k*y^2; y(0) = 2; data "obs" noise 0.001'
    data = {"obs": measured(lambda t, k: 2 * np.exp(-k * t), ALONG, [2], 0.001)}
    with pytest.raises(pinnc.NotConverged, match="before other starts were tried"):
        pinnc.solve(text, data=data, callback=lambda step: step.stage.startswith("search"))


def test_a_perceptron_goes_on_from_what_the_search_found():
    data = {"obs": measured(forced, EVENLY, [3.7, 2], 0.02)}
    solution = pinnc.solve(f'{FORCED}; unknown w ~ 1, F; data "obs" noise 0.02', data=data, width=10, tol=3e-2)
    assert solution.unknowns["w"].value == pytest.approx(3.7, rel=1e-2)
    assert solution.result.history[-1].stage == "perceptron"
