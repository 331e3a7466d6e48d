"""The built-in functions and operators. `_name` means the built-in even where `name` is declared."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import sympy as sp
from sympy.core.symbol import Str

from pinnc import limits
from pinnc.errors import ProblemError
from pinnc.frontend import places, regions, shapes, tensors, totals, values
from pinnc.frontend.metric import ROLES
from pinnc.frontend.scope import Scope, check_name
from pinnc.frontend.tree import SyntaxNode
from pinnc.frontend.values import Value, Vector, each
from pinnc.geometry.encoding import decode_spline
from pinnc.geometry.membership import inside
from pinnc.symbolic import algebra, calculus
from pinnc.symbolic.nodes import FUNCTIONS, End, symbol
from pinnc.symbolic.outline import outline
from pinnc.symbolic.splines import Spline

if TYPE_CHECKING:
    from pinnc.frontend.expressions import Evaluator

DIFFERENTIAL = frozenset({"diff", "grad", "div", "curl", "lap", "dn"})
_OTHERS = ("ln", "log10", "sqrt", "mod", "norm", "integral", "mean", "subs", "inside", "end", "spline")
BUILTINS = frozenset({*FUNCTIONS, *DIFFERENTIAL, *tensors.UNARY, *tensors.BINARY, *_OTHERS})
_EARLY = sp.Rational(1, 10**12)  # in radians: past round-off, so that `mod` of a whole multiple is zero
_USAGE = {
    **{name: ((2,), f"{name}(order, x)") for name in ("besselj", "bessely", "besseli", "besselk")},
    **{name: (range(1, limits.SIZE), f"{name}(a, b, ...) or {name}(expression on place)") for name in ("min", "max")},
    "atan2": ((2,), "atan2(y, x)"),
    "mod": ((2,), "mod(t, period)"),
    "heaviside": ((1, 2), "heaviside(x) or heaviside(x, value_at_zero)"),
    **{name: ((2,), f"{name}(a, b)") for name in tensors.BINARY},
    "diff": (range(2, limits.SIZE), "diff(expression, x) or diff(expression, x, 2)"),
    "integral": ((1, 4), "integral(expression), integral(expression on place) or integral(expression, s, low, high)"),
    "subs": ((3,), "subs(expression, s, value)"),
    "inside": ((1, 2), "inside(shape) or inside(shape, [x, y])"),
    "spline": ((3, 4), 'spline("coefficients", u, v), as a saved problem does'),
}


def call_builtin(evaluator: Evaluator, name: str, arguments: Sequence[SyntaxNode], place: SyntaxNode) -> Value:
    counts, usage = _USAGE.get(name, ((1,), f"{name}(expression)"))
    if len(arguments) not in counts:
        raise ProblemError(
            f"{name} cannot take {len(arguments)} argument{'s' * (len(arguments) > 1)}", f"Write {usage}."
        )
    if name in ("integral", "mean", "max", "min") and len(arguments) == 1:
        return totals.over_place(evaluator, name, arguments[0], place)
    if place.children:
        raise ProblemError(
            "only integral, mean, max and min of one expression take a place", f"Write {usage}.", place.source
        )
    special: dict[str, Callable[..., Value]] = {"diff": _diff, "integral": _integral, "subs": _subs, "inside": _inside}
    special |= {"end": _end, "spline": _spline}
    if name in special:
        return special[name](evaluator, *arguments)
    if name in DIFFERENTIAL:
        return _vector_calculus(evaluator.scope, name, values.quantity(evaluator.value(arguments[0])))
    if name in (*tensors.UNARY, *tensors.BINARY, "norm"):
        return _tensor_algebra(evaluator.scope, name, *(values.quantity(evaluator.value(each)) for each in arguments))
    operands = [evaluator.scalar(argument) for argument in arguments]
    if name == "sqrt":
        return algebra.power(operands[0], sp.S.Half)
    if name == "mod":
        return _remainder(*operands)
    if name == "log10":
        return algebra.multiply(algebra.apply(sp.log, *operands), 1 / sp.log(10))
    return algebra.apply(FUNCTIONS["log" if name == "ln" else name], *operands)


def _remainder(value: sp.Expr, period: sp.Expr) -> sp.Expr:
    """As an angle, in two halves that are each smooth. The solvers then find its jumps as they do those of any test."""
    algebra.require_real([value, period], "mod")
    turns = algebra.multiply(value, algebra.power(period, sp.S.NegativeOne))
    if algebra.is_constant(turns):
        return algebra.subtract(value, algebra.multiply(period, sp.Integer(math.floor(algebra.numeric(turns).real))))
    angle = algebra.multiply(2 * sp.pi, turns)
    sine, cosine = algebra.apply(sp.sin, angle), algebra.apply(sp.cos, angle)
    first = algebra.add(algebra.apply(sp.atan2, algebra.negative(cosine), sine), sp.pi / 2)
    second = algebra.add(algebra.apply(sp.atan2, cosine, algebra.negative(sine)), 3 * sp.pi / 2)
    is_first = algebra.compare(">", algebra.apply(sp.sin, algebra.add(angle, _EARLY)), sp.S.Zero)
    return algebra.multiply(period, 1 / (2 * sp.pi), algebra.choose((first, is_first), (second, sp.true)))


def _space(scope: Scope, what: str) -> tuple[sp.Symbol, ...]:
    if not scope.space:
        remedy = "Time is no part of space. Write u_t for a rate, and integral(expression, t, low, high) for a sum."
        raise ProblemError(f"{what} needs a coordinate of space, and there is none", remedy)
    return scope.space


def normal(scope: Scope) -> Vector:
    _space(scope, "normal")
    return scope.metric.normal(scope.is_box)


def _vector_calculus(scope: Scope, name: str, operand: Value) -> Value:
    space, metric = _space(scope, name), scope.metric
    if name != "dn" and scope.frame is None and symbol("r") in space:
        names = ["r", *(x.name for x in space if x.name != "r")]
        forms = ", ".join(f"`{kind} {', '.join(names)}`" for kind, count in ROLES if count == len(names))
        remedy = f"Add one of the lines {forms} or `cartesian`." if forms else "Add the line `cartesian`."
        remedy += ' In pinnc.residual, give it as frame="...".' * (scope.sources.get("r", "") is None)
        raise ProblemError(f"{name} over a coordinate named r needs a system of coordinates", remedy)
    if name in ("div", "lap"):
        flux = metric.grad(operand) if name == "lap" else operand
        return metric.div(flux, lambda part, x: scope.derivatives(part, [x]))
    return metric.dot(metric.grad(operand), normal(scope)) if name == "dn" else getattr(metric, name)(operand)


def _tensor_algebra(scope: Scope, name: str, *operands: Value) -> Value:
    def is_complex(part: sp.Expr) -> bool:
        return type(sp.I) in outline(part).kinds or bool(outline(part).reads & scope.complex)

    if name == "norm":
        return tensors.norm(operands[0], is_complex)
    return tensors.UNARY[name](*operands) if name in tensors.UNARY else tensors.BINARY[name](scope.metric, *operands)


def _end(evaluator: Evaluator, node: SyntaxNode) -> Value:
    if node.kind != "name" or evaluator.scope.roles.get(node.value) != "time":
        raise ProblemError("end takes the coordinate of time", "Write end(t).", node.source)
    return End(Str(node.value))


def _diff(evaluator: Evaluator, operand: SyntaxNode, *by: SyntaxNode) -> Value:
    variables: list[sp.Symbol] = []
    repeatable = False
    for node in by:
        entry = evaluator.scalar(node)
        if entry.is_Symbol and (entry.name in evaluator.scope.roles or entry in evaluator.locals.values()):
            variables.append(entry)
        elif entry.is_Integer and entry >= 0 and repeatable:
            variables[-1:] = variables[-1:] * int(min(entry, limits.ORDER + 1))
        else:
            remedy = f"The coordinates are {', '.join(evaluator.scope.roles)}. Write diff(u, x) or diff(u, x, 2)."
            raise ProblemError("diff takes a coordinate, then perhaps a whole number", remedy, node.source)
        repeatable = entry.is_Symbol
        limits.require(len(variables), limits.ORDER, "the order of this derivative", "Write a system of lower order.")
    return each(lambda part: evaluator.scope.derivatives(part, variables), values.quantity(evaluator.value(operand)))


def _bind(evaluator: Evaluator, body: SyntaxNode, names: Sequence[SyntaxNode]) -> tuple[Value, list[sp.Symbol]]:
    """A body in which these names are variables. A coordinate stays itself, so that bare fields follow it."""
    variables: dict[str, sp.Symbol] = {}
    for node in names:
        if node.kind != "name" or node.value in variables:
            raise ProblemError("expected the name of a variable", "Give a name of its own, such as s.", node.source)
        check_name(node.value, node.source)
        fresh = f"_v{evaluator.depth:03}{len(variables):03}"
        variables[node.value] = symbol(node.value if node.value in evaluator.scope.roles else fresh)
    with evaluator.binding(evaluator.locals | variables):
        return values.quantity(evaluator.value(body)), list(variables.values())


def _integral(evaluator: Evaluator, body: SyntaxNode, name: SyntaxNode, *ends: SyntaxNode) -> Value:
    integrand, (variable,) = _bind(evaluator, body, [name])
    low, high = map(evaluator.scalar, ends)
    return each(lambda part: calculus.integral(part, variable, low, high), integrand)


def _subs(evaluator: Evaluator, body: SyntaxNode, names: SyntaxNode, point: SyntaxNode) -> Value:
    value, variables = _bind(evaluator, body, names.children if names.kind == "vector" else [names])
    substitution = dict(zip(variables, values.vector(evaluator.value(point), len(variables))))
    return each(lambda part: evaluator.scope.placed(part, substitution), value)


def _spline(evaluator: Evaluator, word: SyntaxNode, *point: SyntaxNode) -> Value:
    """The level function of a free-form side."""
    return Spline(decode_spline(word.value, len(point)), *map(evaluator.scalar, point))


def _inside(evaluator: Evaluator, node: SyntaxNode, point: SyntaxNode | None = None) -> Value:
    if point is None:
        return regions.test_of(evaluator.scope, places.region(evaluator, node))
    shape = shapes.shape(evaluator, node)
    regions.require_fixed(evaluator.scope, shape)
    slots = tuple(map(calculus.parameter, range(shape.dimension)))
    entries = values.vector(evaluator.value(point), len(slots))
    return calculus.substitute(algebra.canonical(inside(shape, slots)), dict(zip(slots, entries)))
