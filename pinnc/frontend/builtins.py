"""The built-in functions and operators. `_name` means the built-in even where `name` is declared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import sympy as sp
from sympy.core.symbol import Str

from pinnc import limits
from pinnc.errors import ProblemError, Unsupported
from pinnc.frontend import places, values
from pinnc.frontend.scope import Scope, check_name
from pinnc.frontend.tree import SyntaxNode
from pinnc.frontend.values import Value, Vector, each
from pinnc.geometry.domain import Plane
from pinnc.geometry.membership import inside
from pinnc.symbolic import algebra, calculus
from pinnc.symbolic.calculus import derivative
from pinnc.symbolic.nodes import FUNCTIONS, Held, Normal, Total, symbol
from pinnc.symbolic.outline import outline

if TYPE_CHECKING:
    from pinnc.frontend.expressions import Evaluator

DIFFERENTIAL = frozenset({"diff", "grad", "div", "curl", "lap", "dn"})
BUILTINS = frozenset({*FUNCTIONS, *DIFFERENTIAL, "ln", "log10", "sqrt", "dot", "integral", "subs", "inside"})
_USAGE = {
    **{name: ((2,), f"{name}(order, x)") for name in ("besselj", "bessely", "besseli", "besselk")},
    **{name: (range(2, limits.SIZE), f"{name}(a, b, ...)") for name in ("min", "max")},
    "atan2": ((2,), "atan2(y, x)"),
    "heaviside": ((1, 2), "heaviside(x) or heaviside(x, value_at_zero)"),
    "dot": ((2,), "dot(a, b)"),
    "diff": (range(2, limits.SIZE), "diff(expression, x) or diff(expression, x, 2)"),
    "integral": ((1, 4), "integral(expression), integral(expression on place) or integral(expression, s, low, high)"),
    "subs": ((3,), "subs(expression, s, value)"),
    "inside": ((1, 2), "inside(shape) or inside(shape, [x, y])"),
}


def call_builtin(evaluator: Evaluator, name: str, arguments: Sequence[SyntaxNode], place: SyntaxNode) -> Value:
    counts, usage = _USAGE.get(name, ((1,), f"{name}(expression)"))
    if len(arguments) not in counts:
        raise ProblemError(
            f"{name} cannot take {len(arguments)} argument{'s' * (len(arguments) > 1)}", f"Write {usage}."
        )
    if name == "integral" and len(arguments) == 1:
        return _total(evaluator, arguments[0], place)
    if place.children:
        raise ProblemError("only integral(expression on place) takes a place", f"Write {usage}.", place.source)
    special: dict[str, Callable[..., Value]] = {"diff": _diff, "integral": _integral, "subs": _subs, "inside": _inside}
    if name in special:
        return special[name](evaluator, *arguments)
    if name in DIFFERENTIAL:
        return _vector_calculus(evaluator.scope, name, values.quantity(evaluator.value(arguments[0])))
    if name == "dot":
        return values.dot(*(values.vector(evaluator.value(argument)) for argument in arguments))
    operands = [evaluator.scalar(argument) for argument in arguments]
    if name == "sqrt":
        return algebra.power(operands[0], sp.S.Half)
    if name == "log10":
        return algebra.multiply(algebra.apply(sp.log, *operands), 1 / sp.log(10))
    return algebra.apply(FUNCTIONS["log" if name == "ln" else name], *operands)


def _space(scope: Scope, what: str) -> tuple[sp.Symbol, ...]:
    if not scope.space:
        remedy = "Time is no part of space. Write u_t for a rate, and integral(expression, t, low, high) for a sum."
        raise ProblemError(f"{what} needs a coordinate of space, and there is none", remedy)
    return scope.space


def normal(scope: Scope) -> Vector:
    return tuple(Normal(Str(coordinate.name)) for coordinate in _space(scope, "normal"))


def _vector_calculus(scope: Scope, name: str, operand: Value) -> Value:
    space = _space(scope, name)

    def gradient(part: sp.Expr) -> Vector:
        return tuple(derivative(part, coordinate) for coordinate in space)

    def divergence(parts: Value) -> sp.Expr:
        return algebra.add(*map(derivative, values.vector(parts, len(space)), space))

    match name:
        case "grad" if isinstance(operand, tuple):
            raise values.tensor_error("grad of a vector")
        case "grad":
            return gradient(operand)
        case "div":
            return divergence(operand)
        case "lap":
            return each(lambda part: divergence(gradient(part)), operand)
        case "dn":
            return each(lambda part: values.dot(gradient(part), normal(scope)), operand)
    if len(space) not in (2, 3):
        raise ProblemError("curl needs two or three coordinates of space", "Write the derivatives out.")
    if len(space) == 2 and not isinstance(operand, tuple):  # of a stream function
        return derivative(operand, space[1]), algebra.negative(derivative(operand, space[0]))
    parts = values.vector(operand, len(space))

    def rotation(i: int, j: int) -> sp.Expr:
        return algebra.subtract(derivative(parts[j], space[i]), derivative(parts[i], space[j]))

    return rotation(0, 1) if len(space) == 2 else (rotation(1, 2), rotation(2, 0), rotation(0, 1))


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
    return each(lambda part: calculus.derivatives(part, variables), values.quantity(evaluator.value(operand)))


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
    return each(lambda part: calculus.substitute(part, substitution), value)


def _total(evaluator: Evaluator, body: SyntaxNode, where: SyntaxNode) -> Value:
    space = _space(evaluator.scope, "integral(expression)")
    place = places.place(evaluator, where)
    planes = {part.name for part in (*place.parts, *place.excluded) if isinstance(part, Plane)}
    tested = set() if place.where is None else {variable.name for variable in outline(place.where).free}
    if others := (planes | tested) - {coordinate.name for coordinate in space}:
        cause = f"the place of an integral is in space alone, and cannot depend on {min(others)}"
        raise Unsupported(cause, "Put that dependence in the integrand.")

    def total(part: sp.Expr) -> sp.Expr:
        if not place.parts and places.needs_normal(part):
            raise ProblemError("normal and dn exist only on the boundary", "Write integral(... on boundary).")
        return part if part == 0 else Total(algebra.add(part), sp.Tuple(*space), Held(place))

    return each(total, values.quantity(evaluator.value(body)))


def _inside(evaluator: Evaluator, node: SyntaxNode, point: SyntaxNode | None = None) -> Value:
    shape = places.shape(evaluator, node)
    if point is None:
        symbols = tuple(map(symbol, places.coordinates_of(evaluator.scope, shape)))
        return algebra.canonical(inside(shape, symbols))
    slots = tuple(map(calculus.parameter, range(shape.dimension)))
    entries = values.vector(evaluator.value(point), len(slots))
    return calculus.substitute(algebra.canonical(inside(shape, slots)), dict(zip(slots, entries)))
