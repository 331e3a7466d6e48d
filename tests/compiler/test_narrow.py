"""Interval bounds, and the narrow features that they find."""

import numpy as np
import pytest

import pinnc
from pinnc.compiler.analysis.narrow import narrow_features
from pinnc.compiler.analysis.peaks import peaks_in_data
from pinnc.compiler.lowering import lower_system
from pinnc.graph.intervals import IntervalBounds
from pinnc.graph.program import evaluate

LONG = np.linspace(0, 1, 201)
TABLES = {
    "short": {"x": [0, 0.37, 0.3701, 0.3702, 1], "f": [0, 0, 9, 0, 0]},
    "long": {"x": LONG, "f": np.sin(3 * LONG) + 0.1 * (np.arange(201) == 74)},
}


def lowered(source, domain="x in [0, 1]", table=None):
    head = f'table f(x) = "{table}"; ' if table else ""
    text = f"domain {domain}; field u; {head}u = {source}"
    return lower_system(pinnc.parse(text, data={table: TABLES[table]} if table else None).system)


@pytest.mark.parametrize(
    "source",
    [
        "sin(7*x)*cos(9*x) - x^3",
        "sech(5*x - 2) + 1/(x - 0.4) + (x - 0.6)^-2",
        "max(sqrt(x), 2*abs(x - 0.5)) + log(x) + erfc(x) + asin(x)",
        "atan2(x - 0.5, cos(9*x)) + (f(x) if 0.2 < x < 0.7 else exp(-x))",
    ],
)
def test_bounds_hold_every_value(source):
    [statement] = lowered(source, table="short").statements
    [function] = statement.data
    low, high = np.sort(np.random.default_rng(0).random((2, 300)), axis=0)
    least, most = IntervalBounds([function])({"x": (low, high)})[function]
    values = evaluate(function, {"x": np.linspace(low, high, 50)})
    assert np.all((least - 1e-9 <= values) & (values <= most + 1e-9))


@pytest.mark.parametrize(
    ("source", "table"),
    [
        ("1e3*x + exp(-((x - 0.37)/1e-5)^2)", None),
        ("exp(-(x^2 - 0.74*x + 0.1369)/1e-7)", None),
        ("max(0, 1 - abs(x - 0.37)/1e-4)", None),
        ("min(0.5, sech((x - 0.37)/1e-5))", None),
        ("1/(1e-10 + (x - 0.37)^2)", None),
        ("5 if 0.37 < x < 0.3700001 else 1", None),
        ("f(x)", "short"),
        ("f(x)", "long"),
    ],
)
def test_a_narrow_feature_is_found_and_nothing_else(source, table):
    problem = lowered(source, table=table)
    centres = [feature.centre["x"] for _, feature in narrow_features(problem)]
    assert centres
    assert centres == pytest.approx([0.37] * len(centres), abs=3e-2 if table == "long" else 1e-3)
    assert any(abs(peak.centre - 0.37) < 2 * peak.width < 2e-2 for peak in peaks_in_data(problem))


def test_smooth_functions_have_none():
    source = "exp(-3*x*y)*sin(40*x) + 1/(1 + x^2) + tanh(2*y) + exp(-((x - 0.5)/0.2)^2)"
    assert narrow_features(lowered(source, "x in [0, 1], y in [0, 1]")) == []


@pytest.mark.parametrize(
    "source", ["exp(-((x - 0.3)^2 + (y - 0.6)^2)/1e-10)", "1 if (x - 0.3)^2 + (y - 0.6)^2 < 1e-10 else 0"]
)
def test_a_speck_in_the_plane(source):
    [(_, feature)] = narrow_features(lowered(source, "x in [0, 1], y in [0, 1]"))
    assert feature.centre == pytest.approx({"x": 0.3, "y": 0.6}, abs=3e-5)


def test_a_ridge_is_narrow_one_way():
    [(_, feature)] = narrow_features(lowered("exp(-((x - 0.3)/1e-5)^2 - y^2)", "x in [0, 1], y in [0, 1]"))
    assert feature.centre == pytest.approx({"x": 0.3}, abs=3e-5)


def test_a_late_pulse_on_an_infinite_interval():
    [(_, feature)] = narrow_features(lowered("exp(-t) + exp(-((t - 3700)/1e-3)^2)", "t in [0, inf]"))
    assert feature.centre["t"] == pytest.approx(3700, abs=3e-3)
    assert 1e-4 < feature.scales["t"] < 1e-2


def test_a_line_that_grazes_the_domain_shows_no_peak():
    """The pole lies in a corner of the box round the disk, and the line through it touches the disk."""
    problem = lowered("sin(3*x + 1)*exp(y) + 1/(3 + x + 2*y)", "(x, y) in disk([0, 0], 1)")
    assert not [*peaks_in_data(problem)]
