"""Known functions put into an expression, with SymPy taking the derivatives.

The compiler differentiates in `pinnc.graph`. That this does not is what makes a manufactured solution a test.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache

import sympy as sp

from pinnc.symbolic import algebra, calculus
from pinnc.symbolic.nodes import At, Opaque, Partial, Quadrature, Read, Total, symbol
from pinnc.symbolic.outline import outline
from pinnc.system import System

Solutions = Mapping[str, sp.Expr]

_LINEAR = (sp.re, sp.im, sp.conjugate)
_ROUGH = (sp.Piecewise, sp.Heaviside, sp.sign, sp.Abs, sp.Min, sp.Max, sp.DiracDelta)


def arguments_of(system: System) -> dict[str, tuple[str, ...]]:
    """Of all that is sought. An unknown constant has none."""
    return {field.name: field.arguments for field in system.fields} | {u.name: u.arguments for u in system.unknowns}


def is_rough(expression: sp.Expr) -> bool:
    """Whether it may have a jump or a kink."""
    return any(issubclass(kind, _ROUGH) for kind in outline(expression).kinds)


def _islands(node: sp.Basic) -> Iterator[sp.Expr]:
    """The largest parts that SymPy cannot differentiate, or would rewrite at great cost."""
    if isinstance(node, (Opaque, *_LINEAR, *_ROUGH)):
        yield node
    else:
        for argument in node.args:
            yield from _islands(argument)


def differentiate(expression: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The derivative away from jumps, of an expression that has no `Partial` in it."""
    if variable not in outline(expression).free:
        return sp.S.Zero
    stand_ins = {island: sp.Dummy() for island in _islands(expression)}
    plain = expression.xreplace(stand_ins)
    terms = [plain.diff(stand_in) * _slope(island, variable) for island, stand_in in stand_ins.items()]
    return sp.Add(plain.diff(variable), *terms).xreplace({dummy: island for island, dummy in stand_ins.items()})


def _slope(node: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    def by(part: sp.Expr) -> sp.Expr:
        return differentiate(part, variable)

    if variable not in outline(node).free:
        return sp.S.Zero
    match node:
        case sp.Piecewise():
            return algebra.choose(*((by(value), test) for value, test in node.args))
        case sp.Min() | sp.Max():
            first, rest = node.args[0], node.func(*node.args[1:], evaluate=False)
            test = algebra.compare("<" if isinstance(node, sp.Min) else ">", first, rest)
            return algebra.choose((by(first), test), (by(rest), sp.true))
        case sp.Abs():
            [z] = node.args
            return sp.re(sp.conjugate(z, evaluate=False) * by(z), evaluate=False) / node
        case sp.re() | sp.im() | sp.conjugate():
            return node.func(by(node.args[0]), evaluate=False)
        case Read():  # of a table
            raised = ([n + (i == k) for i, n in enumerate(node.orders)] for k in range(len(node.orders)))
            return sp.Add(*(by(slot) * Read(node.name, up, node.point) for slot, up in zip(node.point, raised)))
        case Quadrature():
            body, s, low, high = node.args
            ends = [sign * by(end) * _at(body, {s: end}) for sign, end in ((-1, low), (1, high)) if by(end) != 0]
            return sp.Add(Quadrature(by(body), s, low, high), *ends)
        case Total():
            return Total(by(node.args[0]), *node.args[1:])
        case At():
            body, variables, point = node.args
            rates = {variable: sp.S.One} | {v: by(value) for v, value in zip(variables, point)}
            return sp.Add(*(r * At(differentiate(body, v), variables, point) for v, r in rates.items() if r != 0))
    return sp.S.Zero  # a step, or a spike


def _at(body: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    return At(body, sp.Tuple(*values), sp.Tuple(*values.values()))


def _in_language(expression: sp.Expr) -> bool:
    functions = (kind for kind in outline(expression).kinds if issubclass(kind, sp.Function | sp.Derivative))
    return all(kind in algebra.FUNCTION_NAMES or kind is sp.Piecewise for kind in functions)


def applied(expression: sp.Expr, system: System, solutions: Solutions, *, as_source: bool = False) -> sp.Expr:
    """The expression with the solutions in place of what is sought.

    `as_source` keeps the result in the language, and leaves the derivative of whatever may jump untaken: it has a
    spike on the jump, which balances the one in the equation.
    """
    arguments = arguments_of(system)

    def derivative(body: sp.Expr, variable: sp.Symbol) -> sp.Expr:
        if not as_source:
            return differentiate(body, variable)
        smooth = not is_rough(body) and not any(issubclass(kind, Opaque) for kind in outline(body).kinds)
        if smooth and _in_language(slope := differentiate(body, variable)):
            return algebra.canonical(slope)
        return calculus.derivative(body, variable)

    def placed(body: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
        moved = {variable: value for variable, value in values.items() if variable != value}
        return calculus.substitute(body, moved) if as_source else _at(body, moved) if moved else body

    @cache
    def visit(node: sp.Basic) -> sp.Basic:
        if node.is_Symbol:
            return solutions[node.name] if arguments.get(node.name) == () else node
        if isinstance(node, Read):
            point = [visit(slot) for slot in node.point]
            if node.name not in arguments:
                return Read(node.name, node.orders, point)
            body, variables = solutions[node.name], [symbol(name) for name in arguments[node.name]]
            for variable, order in zip(variables, node.orders):
                for _ in range(order):
                    body = derivative(body, variable)
            return placed(body, dict(zip(variables, point)))
        parts = [visit(argument) for argument in node.args]
        if isinstance(node, Partial):
            return derivative(*parts)
        if isinstance(node, At):
            return placed(parts[0], dict(zip(*parts[1:])))
        if isinstance(node, Quadrature):
            return calculus.integral(*parts) if as_source else Quadrature(*parts)
        if tuple(parts) == node.args:
            return node
        if as_source or not isinstance(node, sp.Add | sp.Mul | sp.Pow | sp.Function) or node.is_Piecewise:
            return algebra.rebuild(node, parts)
        return node.func(*parts, evaluate=node.is_Add or node.is_Mul)

    return visit(expression)
