import numpy as np
import pytest
import sympy as sp

import pinnc
from pinnc.compiler.lowering import lower_system
from pinnc.errors import PinncError
from pinnc.graph.program import evaluate

BRATU = "domain x in [0, 1]; u'' + exp(u) = 0; u(0) = 0; u(1) = 0\n"


def test_text_sympy_and_the_printer_agree():
    problem = pinnc.parse(BRATU + "let height = 4; guess u(x) = height*sin(pi*x)")
    x, u = sp.Symbol("x"), sp.Function("u")
    lines = [u(x).diff(x, 2) + sp.exp(u(x)), u(0), u(1)]
    assert pinnc.Problem(lines, domain={x: (0, 1)}, guess={u: 4 * sp.sin(sp.pi * x)}) == problem
    assert pinnc.parse(str(problem)) == problem != pinnc.parse(BRATU)
    assert "u starts at 4*sin(pi*x)" in problem.explain()


@pytest.mark.parametrize(
    "text",
    [
        "domain t in [0, 1]; guess' = -guess; guess(0) = 1",
        "domain t in [0, 1]; field guess; guess = t",
        "domain t in [0, 1]; field guess; guess where t > 0",
        "domain t in [0, 1]; let guess = 2; guess*y' = y; y(0) = guess; guess y = guess",
        "domain guess in [0, 1]; unknown k ~ 1; y_guess = k; y(0) = 0; y(1) = 1",
    ],
)
def test_guess_is_still_a_name(text):
    assert str(pinnc.parse(text.replace("guess y", "GUESS y").replace("guess", "hunch").replace("GUESS", "guess"))) == (
        str(pinnc.parse(text)).replace("guess y", "GUESS y").replace("guess", "hunch").replace("GUESS", "guess")
    )


def test_a_complex_guess_reaches_the_compiler_in_two_parts():
    problem = pinnc.parse("domain x in [0, 1]; complex field h; field v; h'' = v; v = h^2; guess h = x + 2j")
    guesses = lower_system(problem.system).guesses
    assert {name: evaluate(node, {"x": np.array(0.5)}) for name, node in guesses.items()} == {"re(h)": 0.5, "im(h)": 2}


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("guess U = 1", "(?s)U is not a field.*Did you mean u"),
        ("unknown k; guess k = 1", "unknown k ~ 1"),
        ("guess u = 1, u = 2", "two guesses"),
        ("guess u = u + 1", "cannot depend on u"),
        ("guess u(t) = 1", "not the arguments"),
        ("guess u = [1, 2]", "vector"),
        ("guess u = 1j", "complex"),
        ("guess u = sqrt(x - 0.5)", "not a number at x = "),
        ("guess u", "Expected ="),
        ("guess u ~ 1", "Expected ="),
        ("gues u = 1", "Did you mean guess"),
    ],
)
def test_a_bad_guess_is_refused_with_its_line(line, says):
    with pytest.raises(PinncError, match=says) as refusal:
        lower_system(pinnc.parse(BRATU + line).system)
    assert refusal.value.source.line == 2
