import operator
import subprocess
import sys
from pathlib import Path

import pytest
import sympy as sp
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from pinnc.errors import ProblemError
from pinnc.frontend import operators
from pinnc.frontend.objects import build
from pinnc.frontend.text import parse

SEEDED = settings(
    max_examples=100, derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
x, t, k = sp.symbols("x t k", real=True)
u = sp.Function("u")(x, t)

LEAVES = st.sampled_from(
    [
        *[("x", x), ("t", t), ("k", k), ("pi", sp.pi), ("3", sp.S(3)), ("0.25", sp.Rational(1, 4)), ("u", u)],
        *[("u_xt", u.diff(x, t)), ("u(0, t)", u.subs(x, 0)), ("u_x(1 - x, t)", u.diff(x).subs(x, 1 - x))],
        ("lap(x*u)", operators.lap(x * u)),
    ]
)
BINARY = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def grow(parts):
    """Pairs of text and the SymPy expression that it means."""
    binary = st.builds(
        lambda a, op, b: (f"({a[0]} {op} {b[0]})", BINARY[op](a[1], b[1])), parts, st.sampled_from([*BINARY]), parts
    )
    unary = st.builds(
        lambda f, a: (f"{f}({a[0]})", getattr(sp, f)(a[1])), st.sampled_from(["sin", "exp", "tanh"]), parts
    )
    square = parts.map(lambda a: (f"({a[0]})^2", a[1] ** 2))
    return binary | unary | square


@SEEDED
@given(st.recursive(LEAVES, grow, max_leaves=8))
def test_text_and_sympy_give_equal_systems(pair):
    text, expression = pair
    assume(not expression.has(sp.nan, sp.zoo))
    try:
        expected = parse(f"domain x in [0, 1], t in [0, 1]; unknown k; u_tt = {text}")
    except ProblemError as error:
        assume("division by zero" not in error.cause)
        raise
    assert build([sp.Eq(u.diff(t, 2), expression)], domain={x: (0, 1), t: (0, 1)}, unknowns=[k]) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_random_text_prints_back_or_is_refused():
    script = Path(__file__).with_name("fuzz.py")
    run = subprocess.run([sys.executable, script, "0", "800"], capture_output=True, text=True, timeout=300, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    parsed, refused = map(int, run.stdout.split())
    assert min(parsed, refused) > 200
