import json

import numpy as np
import pytest
import sympy as sp

import pinnc
from pinnc.compiler.driver import plan_system
from pinnc.errors import ProblemError
from pinnc.frontend.printing import to_text
from pinnc.frontend.text import parse
from pinnc.graph import calculus
from pinnc.graph.nodes import call
from pinnc.verification.checks import exact_lines_hold
from pinnc.verification.manufacture import manufacture
from pinnc.verification.verify import verify

HEAT = "domain x in [0, 1], t in [0, 1]\nu_t = 0.4*u_xx\nu(x, 0) = sin(pi*x)\nu = 0 on boundary"
SQUARE = "domain x in [0, 1], y in [0, 1]"
FIT = 'domain t in [0, 2]; unknown k ~ 1 in [0, 3]; u\' = -k*u; u(0) = 1; data "u.csv" noise 0.1'
FILES = {
    "u.csv": {"t": [0.5, 1.0, 1.5], "u": [0.6, 0.4, 0.2]},
    "f.csv": {"s": np.linspace(-1, 9, 7), "f": [1.0, 2.0, 1.5, 3.0, 2.0, 4.0, 3.0]},
}
PROBLEMS = {
    "heat": HEAT,
    "flow": f"{SQUARE}; field u, v, p; u*u_x + v*u_y + p_x = lap(u); u*v_x + v*v_y + p_y = lap(v); u_x + v_y = 0; "
    "[u, v] = [y, 0] on boundary",
    "normals": "shape hole = disk([0, 0], 0.3); domain (x, y) in polygon([-1, -1], [2, -1], [0, 2]) - hole; "
    "lap(u) = u; dn(u) = 1 on hole; dn(u) + u = 0 on boundary except hole",
    "complex": "domain x in [0, 2*pi], t in [0, 1]; periodic x; complex field h; 1j*h_t + h_xx + abs(h)^2*h = 0; "
    "h(x, 0) = exp(1j*x)",
    "half-line": "domain x in [0, inf]; u'' = u + integral(exp(-s)*u(s), s, x, inf); u(0) = 1; u(inf) = 0",
    "whole line": "domain x in [-inf, inf]; u'' = u - exp(-x^2)*integral(u(s)^2, s, -inf, inf) + exp(-x^2)",
    "memory": "domain x in [1, 3]; u' = diff(integral(exp(s - x)*u(s), s, 1, x), x)/2 + u(4 - x); u(1) = 1",
    "totals": f"{SQUARE}; lap(u) = integral(x*u on y = 1) + 1; dn(u) = 0 on boundary; integral(u) = 0",
    "eigenvalue": "domain x in [0, 1]; unknown E ~ 9; -u'' = E*u; u = 0 on boundary; integral(u^2) = 1",
    "materials": f"{SQUARE}; let k = 1 if y < 0.5 else 9; div(k*grad(T)) = 0; T = y on boundary",
    "point load": "domain x in [0, 1]; u'' = delta(x - 0.3); u = 0 on boundary",
    "fit": FIT,
    "unknown function": 'domain t in [0, 2]; unknown q(t) in [0, inf]; u\' = -q*u; u(0) = 1; data "u.csv"',
    "table": "domain x in [0, 1]; table f(s) = \"f.csv\" smooth; (f(u)*u')' = f(x); u(0) = 1; u(1) = 2",
    "roots": "domain t in [0, 300]; h' = -0.007*sqrt(h) - 1e-3*gamma(h)*max(h, 1); h(0) = 2",
    "below one": "domain t in [0, 3]; u' = -1 - sqrt(1 - u); u(0) = 1",
    "range": "domain x in [0, 1]; vary k in [1, 2]; u'' = k*u; u = 1 on boundary",
}


def system_of(text):
    return parse(text, data={name: columns for name, columns in FILES.items() if name in text})


@pytest.mark.parametrize("text", PROBLEMS.values(), ids=PROBLEMS)
def test_problems_verify_and_their_manufactured_forms_print_and_parse(text):
    system = system_of(text)
    outcome = verify(system)
    assert outcome.passed, outcome.text()
    manufactured = manufacture(system, outcome.solutions)
    printed, files = to_text(manufactured)
    assert parse(printed, data=files) == manufactured


def test_sources_and_data_are_those_found_by_hand():
    manufactured = pinnc.parse(HEAT).manufacture(u="exp(-t)*cos(3*x)")
    assert manufactured == pinnc.parse(
        "domain x in [0, 1], t in [0, 1]; u_t - 0.4*u_xx = 2.6*exp(-t)*cos(3*x); u(x, 0) = cos(3*x); "
        "u = exp(-t)*cos(3*x) on boundary; exact u = exp(-t)*cos(3*x)"
    )
    assert not plan_system(manufactured.system).trial.soft


def test_measurements_and_integrals_are_remade():
    t = sp.Symbol("t")
    [column] = manufacture(system_of(FIT), {"u": 1 + t**2, sp.Symbol("k"): 0.5}).data
    np.testing.assert_allclose(column.values, [1.25, 2, 3.25])
    normalisation = manufacture(system_of(PROBLEMS["eigenvalue"]), {"u": "x", "E": 2}).equations[-1]
    assert float(normalisation.residual.as_coeff_Add()[0]) == pytest.approx(-1 / 3, rel=1e-14)


@pytest.mark.parametrize(
    ("text", "solutions", "message"),
    [
        (HEAT, {"v": "x"}, "v is not a field"),
        (HEAT, {"u": "u_x"}, "cannot depend on u"),
        (HEAT, {"u": "[x, t]"}, "is a vector"),
        (HEAT, {"u": "1j*x"}, "is complex"),
        (HEAT, {"u": "log(x - 0.5)"}, "not finite"),
        (FIT, {"u": "t"}, "no solution is given for k"),
        (FIT, {"u": "t", "k": "t"}, "cannot depend on t"),
        (FIT, {"u": "t", "k": 4}, "leaves its bounds"),
        (PROBLEMS["complex"], {"h": "x*(2*pi - x)"}, "not periodic in x"),
    ],
)
def test_solutions_that_do_not_fit_are_refused(text, solutions, message):
    with pytest.raises(ProblemError, match=message):
        manufacture(system_of(text), solutions)


@pytest.mark.parametrize(
    ("exact", "lines"),
    [
        ("exp(-0.4*pi^2*t)*sin(pi*x)", []),
        ("exp(-3.94784176*t)*sin(pi*x)", []),
        ("exp(-pi^2*t)*sin(pi*x)", ["line 2"]),
        ("1.001*exp(-0.4*pi^2*t)*sin(pi*x)", ["line 3"]),
        ("exp(-0.4*pi^2*t)*sin(pi*x) + x", ["line 3", "line 4"]),
    ],
)
def test_an_exact_line_is_held_to_every_line(exact, lines):
    outcome = verify(parse(f"{HEAT}\nexact u = {exact}"), {"u": "x*t^2"})
    assert [fault[:6] for check in outcome.checks for fault in check.faults] == lines
    assert outcome.passed == (not lines) == ("FAILED" not in outcome.text())


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("u'' = delta(x - 0.5); u = 0 on boundary", "abs(x - 0.5)/2 - 0.25", "abs(x - 0.5) - 0.5"),
        ("u'' = 0; u = 0 on boundary", "0", "abs(x - 0.5) - 0.5"),
        ("((1 if x < 0.5 else 3)*u')' = 0; u = 2*x on boundary", "3*x if x < 0.5 else 1 + x", "2*x"),
        ("u'' = (2 if x > 0.5 else 0); u(0) = 0; u'(0) = 0", "max(x - 0.5, 0)^2", "x^2 if x > 0.5 else 0"),
        ("-lap(u) = delta(x)*delta(y); u = 0 on boundary", "-log(x^2 + y^2)/(4*pi)", "-log(x^2 + y^2)/(2*pi)"),
    ],
)
def test_an_exact_line_is_held_to_jump_conditions_and_point_sources(text, right, wrong):
    start = "domain (x, y) in disk([0, 0], 1)" if "lap" in text else "domain x in [0, 1]"
    assert exact_lines_hold(parse(f"{start}\n{text}\nexact u = {right}")).passed
    [fault] = exact_lines_hold(parse(f"{start}\n{text}\nexact u = {wrong}")).faults
    assert fault.startswith("line 2")


def test_a_wrong_derivative_in_the_compiler_is_caught(monkeypatch):
    monkeypatch.setitem(calculus.SLOPES, "cos", lambda f, x: call("sin", x))
    outcome = verify(parse(HEAT), {"u": "exp(-t)*cos(3*x)"})
    assert {check.name for check in outcome.checks if not check.passed} == {"residuals", "sympy"}


def test_training_reports_true_and_estimated_errors():
    text = "domain x in [0, 1]; field u, p; u'' = u + p'; p' = u; u = 1 on boundary"
    outcome = pinnc.verify(text, train=True, tol=1e-5)
    assert outcome.passed, outcome.text()
    errors = json.loads(json.dumps(outcome.json(), allow_nan=False))["errors"]
    assert errors.keys() == {"u", "p"}
    assert all(each["true"] < 1e-4 and each["estimated"] < 1e-5 for each in errors.values())
    assert not pinnc.verify(HEAT, train=True, tol=1e-15, steps=1).passed
