import math

import numpy as np
import pytest
import sympy as sp
from sympy.core.symbol import Str

from pinnc.frontend.free import check_expression, free_expression
from pinnc.frontend.text import parse, parse_expression
from pinnc.geometry.constructors import disk
from pinnc.geometry.domain import Boundary, Place, Plane, Region
from pinnc.symbolic.nodes import At, Normal, Partial, Quadrature, Read, symbol

x, y, t = map(symbol, "xyt")
HEAT = "domain x in [0, 1], t in [0, 1]\nu_t = u_xx\n"
PLANE = parse("""
domain x in [0, 1], y in [0, 1], t in [0, 1]
field u, v
unknown k, g(x)
shape hole = disk([0, 0], 0.5)
let alpha = 0.4, q = -x*u_x, f(s) = s^3, flux(w) = -k*grad(w), T_inf = 3, gamma = 2, left = x < 0.5
u_t = lap(u)
""")


def u(orders=(0, 0), point=(x, t)):
    return Read("u", orders, point)


def last(line):
    equation = parse(HEAT + line).equations[-1]
    return equation.residual, equation.place


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("-x^2", "-(x^2)"),
        ("2^3^2", "512"),
        ("2**-1", "0.5"),
        ("1/2/x", "1/(2*x)"),
        ("0.1 + 0.2", "3/10"),
        ("1j*1j", "-1"),
        ("α·u − π×x²", "alpha*u - pi*x^2"),
        ("x⁻¹ + uₜ", "1/x + u_t"),
        ("1 if x ≤ y else 0", "1 if y >= x else 0"),
        ("1 if 0 < x < y else 0", "1 if x < y and not x <= 0 else 0"),
        ("1 if left else 2 if y < 0.5 else 3", "1 if x < 1/2 else (2 if y < 1/2 else 3)"),
        ("1/(alpha - 0.4) if alpha > 1 else 7", "7"),
        ("1 if inside(hole) else 0", "1 if x^2 + y^2 <= 1/4 else 0"),
        ("1 if inside(hole, [t, x]) else 0", "1 if x^2 + t^2 <= 1/4 else 0"),
        ("u_xxy", "diff(u, y, x, 2)"),
        ("u_x_y", "u_yx"),
        ("q_y", "-x*u_xy"),
        ("q(1, y, t)", "-u_x(1, y, t)"),
        ("g''(0)", "g_xx(0)"),
        ("f(u)", "u^3"),
        ("f'(k)", "subs(diff(r^3, r), r, k)"),
        ("flux(u + v)", "[-k*(u_x + v_x), -k*(u_y + v_y)]"),
        ("T_inf + gamma", "5"),
        ("lap(u)", "u_xx + u_yy"),
        ("div([u, v])", "u_x + v_y"),
        ("curl([u, v])", "v_x - u_y"),
        ("curl(u)", "[u_y, -u_x]"),
        ("lap([u, v])/2", "[lap(u)/2, lap(v)/2]"),
        ("dn(u)", "dot(grad(u), normal)"),
        ("ln(x) + log10(100) + sqrt(4)", "log(x) + log(100)/log(10) + 2"),
        ("mod(7, 3) + mod(-1, 24) + mod(0.3, 0.1)", "24"),
        ("max(1, x, 2, max(y, 0))", "max(y, x, 2)"),
        ("integral(u_x, x, 0, y)", "integral(u_x(s, y, t), s, 0, y)"),
        ("subs(u*x, [x, t], [0.5, 0])", "u(0.5, y, 0)/2"),
    ],
)
def test_spellings_agree(text, same):
    assert parse_expression(text, PLANE) == parse_expression(same, PLANE)


def test_a_root_with_a_long_exponent_is_taken_numerically():
    (value,) = parse_expression("(12*x)^0.123456789", PLANE)
    assert float(value.subs(x, 2)) == pytest.approx(24**0.123456789, rel=1e-15)


def test_a_flux_stays_under_its_derivative():
    k = sp.Piecewise((1, x < sp.S.Half), (2, True))
    assert last("div((1 if x < 0.5 else 2)*grad(u))")[0] == Partial(k * u((1, 0)), x)


@pytest.mark.parametrize(
    ("line", "residual", "at"),
    [
        ("u(0, t) = 1", u() - 1, {"x": 0}),
        ("u_t(x, 0) = exp(-t)", u((0, 1)) - sp.exp(-t), {"t": 0}),
        ("u(1, 0)", u(), {"x": 1, "t": 0}),
        ("u_x(1, t) = -2*u(1, t)", u((1, 0)) + 2 * u(), {"x": 1}),
        ("diff(x*u, x)(1, t)", Partial(x * u(), x), {"x": 1}),
        ("dn(u)(1, t)", Normal(Str("x")) * u((1, 0)), {"x": 1}),
        ("u(0, t) = u(1, t)", u(point=(0, t)) - u(point=(1, t)), {}),
        ("u_t = u(1 - x, t)", u((0, 1)) - u(point=(1 - x, t)), {}),
        ("u_t = diff(x*u, x)(1, t)", u((0, 1)) - At(Partial(x * u(), x), sp.Tuple(x), sp.Tuple(1)), {}),
        (
            "u = integral(u(s, t), s, 0, x)",
            u() - Quadrature(u(point=(symbol("_s1"), t)), symbol("_s1"), sp.S.Zero, x),
            {},
        ),
    ],
)
def test_placement(line, residual, at):
    assert last(line) == (residual, Place(at=tuple(Plane(*item) for item in at.items())))


def test_a_chain_is_set_against_its_known_side():
    assert parse(HEAT + "u(0, t) = u(1, t) = 0") == parse(HEAT + "u(0, t) = 0; u(1, t) = 0")
    assert parse(HEAT + "0 = u(0, t) = u(1, t)") == parse(HEAT + "u(0, t) = 0; u(1, t) = 0")


def test_the_full_form_of_a_statement():
    system = parse("""
        soft [u,  # a comment
              v] = 0 on boundary except x = 1, hole where y < 0.5 weight 0.1
        domain (x, y) in rectangle([-1, 1], [-1, 1]) - hole; shape hole = disk([0, 0], 0.2); field u, v
    """)
    first, second = system.equations
    assert (first.mode, first.weight) == ("soft", 0.1)
    assert first.place == Place(
        (Boundary(),), (Plane("x", 1), Region(("x", "y"), disk([0, 0], 0.2))), (), y < sp.S.Half
    )
    assert first.source is second.source
    assert first.source.statement == "soft [u, v] = 0 on boundary except x = 1, hole where y < 0.5 weight 0.1"


def test_coordinates_keep_their_order_with_parameters_last():
    system = parse(
        "vary a in [1, 2]; time tau in [0, inf]; domain t in [0, 1]; periodic t; u_tau = a*lap(u); u(0, t) = a"
    )
    assert [(c.name, c.role) for c in system.domain.coordinates] == [
        ("tau", "time"),
        ("t", "space"),
        ("a", "parameter"),
    ]
    assert system.domain["tau"].high == math.inf
    assert system.domain["t"].periodic
    assert system.fields[0].arguments == ("tau", "t", "a")
    assert system.equations[1].place.at == (Plane("tau", 0),)


def test_fields_are_inferred_and_suffixes_spell_the_longest_coordinate_first():
    system = parse("domain x in [0, 1], x1 in [0, 1]; let c_p = 1; c_p*b_x1x = lap(a); c_a_x = a")
    assert [field.name for field in system.fields] == ["a", "b", "c_a"]
    assert system.equations[0].residual.has(Read("b", (1, 1), (x, symbol("x1"))))


def test_overrides_replace_lets_and_supply_names():
    text = "domain t in [0, T]; let a = 1; u' = a*b"
    assert parse(text, let={"a": "2*t", "b": 0.1, "T": np.float64(3)}) == parse("domain t in [0, 3]; u' = t/5")


def test_an_unused_let_is_noted_with_the_name_that_it_resembles():
    (note,) = parse(HEAT + "let alpha = 1, alpah = 2, output = u_x; u(0, t) = alpha").notes
    assert note == "line 3: let alpah is never used; is it a typo of alpha?"


def test_data_and_tables(tmp_path):
    (tmp_path / "obs.csv").write_text("Time (h),C,rate\n0.5,2,\n1,,3\n")
    text = """domain t in [0, 1]; let rate = 2*C'; table k(C) = "k" smooth; C' = k(C)
              data "obs.csv" with t = "Time (h)" noise C = 0.1, rate = 2"""
    system = parse(text, folder=tmp_path, data={"k": {"C": [0, 1, 2, 3], "k": [1, 2, 4, 8]}})
    assert [(m.name, m.noise, list(m.values)) for m in system.data] == [("C", 0.1, [2]), ("rate", 2, [3])]
    assert system.data[1].expression == 2 * Read("C", (1,), (t,))
    assert system.tables[0].smooth
    assert system.equations[0].residual.has(Read("k", (0,), (Read("C", (0,), (t,)),)))


def test_an_expression_without_a_problem():
    names = {"coordinates": ["x", "t"], "fields": ["u"], "let": {"alpha": 0.4}}
    expected = (u((0, 1)) - sp.Rational(2, 5) * u((2, 0)),)
    check_expression("u_t = alpha*lap(u)")
    assert free_expression("u_t = alpha*lap(u)", **names) == expected
    w = sp.Function("u")(x, t)
    assert free_expression(w.diff(t) - sp.Symbol("alpha") * w.diff(x, 2), **names) == expected
