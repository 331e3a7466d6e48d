"""The compiled torch path against SymPy and mpmath, which share no code with it."""

import mpmath
import numpy as np
import pytest
import sympy as sp
import torch
from hypothesis import strategies as st
from sympy.core.function import AppliedUndef

from pinnc import testing
from pinnc.ansatz import Ansatz, Input, Network
from pinnc.frontend.free import free_expression
from pinnc.graph.calculus import inline
from pinnc.graph.lowering import Lowering
from pinnc.graph.nodes import call, read, variable
from pinnc.runtime.backend import Torch
from pinnc.runtime.formula import Formula
from pinnc.runtime.modes import Modes
from pinnc.runtime.perceptron import Perceptron
from pinnc.runtime.weights import Weights
from pinnc.symbolic.nodes import FUNCTIONS, symbol

X, Y = symbol("x"), symbol("y")
POINTS = {"x": np.array([0.3, -0.7]), "y": np.array([0.55, 0.2])}


def perceptron(activation, rng):
    kernel = Perceptron(2, (2, 2), 2, activation)
    vector = torch.tensor(rng.uniform(-1, 1, kernel.size))
    *hidden, last = (mpmath.matrix(layer.tolist()).T for layer in kernel.layers(vector))

    def network(*inputs):
        seen = []
        for layer in hidden:
            inputs = [getattr(mpmath, activation)(z) for z in layer * mpmath.matrix([*inputs, 1])]
            seen += inputs
        return last * mpmath.matrix([*seen, 1])

    return kernel, vector, network


def sines(rng):
    frequencies, amplitudes = rng.uniform(-2, 2, (2, 3)), rng.uniform(-1, 1, (2, 3))

    def network(a, b):
        waves = [mpmath.sin(k * a + m * b + mpmath.pi / 4) for k, m in frequencies.T.tolist()]
        return mpmath.matrix(amplitudes.tolist()) * mpmath.matrix(waves)

    return Modes(torch.tensor(frequencies), 2, torch.ones(3).double()), torch.tensor(amplitudes.ravel()), network


def trial_functions(kind):
    """Two fields, as the compiler holds them and in mpmath: each is a lift plus a factor times a network."""
    rng = np.random.default_rng(0)
    kernel, vector, network = sines(rng) if kind == "sines" else perceptron(kind, rng)
    x, y = variable("x"), variable("y")
    features = x + y**2 / 2, call("sin", y) - x
    arguments, point, inputs = (
        (("#0", "#1"), features, (variable("#0"), variable("#1")))
        if kind == "sines"
        else (("x", "y"), (x, y), features)
    )
    first, second = (read(name, (0, 0), point) for name in "AB")
    functions = {"u": (("x", "y"), x * y + (1 - x**2) * first), "v": (("x", "y"), call("exp", y) * second)}
    ansatz = Ansatz(functions, (Network("net", arguments, tuple(map(Input, inputs)), ("A", "B")),))

    def outputs(x, y):
        return network(x + y**2 / 2, mpmath.sin(y) - x)

    fields = {
        "u": lambda x, y: x * y + (1 - x**2) * outputs(x, y)[0],
        "v": lambda x, y: mpmath.exp(y) * outputs(x, y)[1],
    }
    return ansatz, Weights((), {"net": kernel}, vector), fields


@pytest.mark.parametrize("kind", ["sin", "tanh", "sines"])
def test_random_nonlinear_operators_to_fourth_order(kind, for_all):
    ansatz, weights, fields = trial_functions(kind)
    known = {}

    def value(node, point):
        if (node, point) not in known:
            field, counts = (node.expr, dict(node.variable_count)) if node.is_Derivative else (node, {})
            with mpmath.workdps(25):
                orders = [int(counts.get(each, 0)) for each in (X, Y)]
                known[node, point] = sp.Float(mpmath.diff(fields[field.name], point, orders), 25)
        return known[node, point]

    @for_all(14, st.sampled_from([4, 3, 2]).flatmap(lambda n: testing.operators("x", "y", fields="uv", order=n)))
    def check(operator):
        [expression] = free_expression(operator, coordinates="xy", fields="uv")
        formula = Formula(inline([Lowering().real(expression)], ansatz.functions), ansatz, Torch())
        at = formula.prepare(POINTS, {})
        expanded = operator.doit()
        leaves = expanded.atoms(sp.Derivative, AppliedUndef)
        wanted = [
            float(
                expanded.xreplace(
                    {leaf: value(leaf, point) for leaf in leaves} | dict(zip((X, Y), map(sp.Float, point)))
                )
            )
            for point in zip(*POINTS.values())
        ]
        np.testing.assert_allclose(formula.values(weights, at)[0], wanted, rtol=1e-9, atol=1e-11)

        # The hand-written Jacobian, along one direction, against a central difference.
        step = 1e-6 * torch.tensor(np.random.default_rng(1).normal(size=len(weights)))
        jacobian = torch.empty(1, 2, len(weights), dtype=torch.float64)
        formula.jacobian(formula.linearize(weights, at), torch.ones(1, 2, dtype=torch.float64), jacobian)
        change = (formula.values(weights.moved(step), at) - formula.values(weights.moved(-step), at)) / 2
        np.testing.assert_allclose(jacobian @ step, change, rtol=1e-5, atol=1e-12)


ANALYTIC = ["sin", "cos", "tan", "sinh", "cosh", "tanh", "sech", "exp", "log", "sqrt"]
PLAIN = [*ANALYTIC, "asin", "acos", "atan", "ln", "log10", "erf", "erfc", "gamma"]
ORACLES = {
    **{f"{name}(z)": getattr(mpmath, name) for name in PLAIN},
    **{
        f"bessel{kind}({order}, z)": lambda z, kind=kind, order=order: getattr(mpmath, f"bessel{kind}")(order, z)
        for kind, order in [("j", 0), ("j", 2), ("y", 1.25), ("i", 1), ("k", 0.25)]
    },
    "atan2(z, z^2 - 0.3)": lambda z: mpmath.atan2(z, z**2 - 0.3),
    "abs(z - 0.5)": lambda z: abs(z - 0.5),
    "z^2*sign(z - 0.5)": lambda z: z**2 * mpmath.sign(z - 0.5),
    "z^2*heaviside(z - 0.5)": lambda z: z**2 * (z > 0.5),
    "min(z^2, 0.6 - z)": lambda z: min(z**2, 0.6 - z),
    "max(z^2, 0.6 - z)": lambda z: max(z**2, 0.6 - z),
    "z^3 if z < 0.5 else 1/z": lambda z: z**3 if z < 0.5 else 1 / z,
    "z^z + z^-5 + 2^z": lambda z: z**z + z**-5 + 2**z,
    "im(conj(z + 1j*z^2)^3)": lambda z: ((z - 1j * z**2) ** 3).imag,
    "abs(z + 1j*z^2)": lambda z: abs(z + 1j * z**2),
    **{
        f"re((1 + 2j)*{name}(z + 1j*z^2))": lambda z, name=name: ((1 + 2j) * getattr(mpmath, name)(z + 1j * z**2)).real
        for name in ANALYTIC
    },
}


def test_no_built_in_function_is_left_out():
    assert [name for name in FUNCTIONS if not any(f"{name}(" in text for text in ORACLES)] == ["delta"]


@pytest.mark.parametrize("text", ORACLES)
def test_built_in_functions_and_their_derivatives(text):
    """The argument is a field with a trained part, so that torch evaluates the function."""
    x = np.array([0.23, 0.81])
    ansatz = Ansatz({"z": (("x",), variable("x") + read("shift"))}, (), ("shift",))
    orders = [text, *(f"diff({text}, x, {n})" for n in range(1, 5))]
    rows = [Lowering().real(*free_expression(each, coordinates="x", fields="z")) for each in orders]
    formula = Formula(inline(rows, ansatz.functions), ansatz, Torch(), False)
    found = formula.values(Weights(("shift",), {}, torch.zeros(1).double()), formula.prepare({"x": x}, {}))
    with mpmath.workdps(20):
        wanted = [[float(slope) for slope in mpmath.diffs(ORACLES[text], mpmath.mpf(point), 4)] for point in x]
    np.testing.assert_allclose(found.T, wanted, rtol=1e-10, atol=1e-12)
