"""Python and SymPy values to syntax trees. Only what is listed here gets through, and symbols count by name alone."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef, UndefinedFunction
from sympy.core.symbol import Str
from sympy.logic.boolalg import Boolean, BooleanAtom

from pinnc import limits
from pinnc.errors import OptionError, ProblemError, Source, Unsupported
from pinnc.frontend.deferred_shapes import Drawing, waits
from pinnc.frontend.scope import check_name
from pinnc.frontend.spelling import plain_name
from pinnc.frontend.syntax import read_expression
from pinnc.frontend.tree import APPLIED, SyntaxNode, located
from pinnc.geometry.shapes import Combination, Shape
from pinnc.symbolic.algebra import FUNCTION_NAMES, RELATIONS, rational
from pinnc.symbolic.nodes import Held, Opaque

_RECIPROCALS = {sp.cot: sp.tan, sp.sec: sp.cos, sp.csc: sp.sin, sp.coth: sp.tanh, sp.csch: sp.sinh}


class Operator(Opaque):
    """`Operator(Str("grad"), u(x, y))`: a built-in that waits for the domain, which SymPy does not know."""

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr | None:
        # grad(u(x, y)) at x = 0 is not grad(u(0, y)).
        return sp.Subs(self, old, new) if old.is_Symbol and old in self.free_symbols else None

    def __getitem__(self, indices: Any) -> sp.Expr:
        """A component, as in `grad(u)[x, y]`."""
        return Operator(Str("index"), self, *map(index_of, indices if isinstance(indices, tuple) else [indices]))

    _iterable, __iter__ = False, None  # or SymPy and Python would take it for a sequence

    def _sympystr(self, printer: Any) -> str:
        name, *arguments = map(printer.doprint, self.args)
        return f"{name}({', '.join(arguments)})" if arguments else name


class Inside(Boolean):
    """`Inside(Held(shape))`, perhaps with a point: a test that waits for the domain."""

    def _eval_as_set(self) -> sp.Set:
        raise NotImplementedError  # Piecewise asks, and takes this for "unknown"


def index_of(index: Any) -> sp.Basic:
    """A direction that is left out of the coordinates has no symbol, and is given by name."""
    return sp.Symbol(index) if isinstance(index, str) else sp.S.One * index


def name_of(key: Any) -> str:
    """The name of a string, a Symbol, or an undefined function, applied or not."""
    if isinstance(key, sp.Dummy):
        return f"dummy{key.dummy_index}"
    if not isinstance(key, str | sp.Symbol | UndefinedFunction | AppliedUndef):
        raise ProblemError(f"expected a name, but got {type(key).__name__}", "Give a Symbol, a Function or a str.")
    name = plain_name(key if isinstance(key, str) else key.name)
    check_name(name, None)
    return name


class Converter:
    """Makes the nodes of one statement."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.size = 0

    def node(self, kind: str, *children: SyntaxNode | None) -> SyntaxNode:
        return SyntaxNode(kind, tuple(child for child in children if child), source=self.source)

    def leaf(self, kind: str, value: Any) -> SyntaxNode:
        return SyntaxNode(kind, value=value, source=self.source)

    def name(self, key: Any) -> SyntaxNode:
        return self.leaf("name", name_of(key))

    def names(self, keys: Iterable[Any]) -> SyntaxNode:
        return self.node("names", *map(self.name, keys))

    def head(self, key: Any, arguments: Iterable[Any] = ()) -> SyntaxNode:
        listed = key.args if isinstance(key, AppliedUndef) else tuple(arguments)
        return self.node("head", self.name(key), self.names(listed) if listed else None)

    def binding(self, key: Any, value: Any) -> SyntaxNode:
        if isinstance(value, sp.Lambda):
            return self.node("binding", self.head(name_of(key), value.variables), self.expression(value.expr))
        return self.node("binding", self.head(key), self.expression(value))

    def sides(self, equation: Any) -> list[SyntaxNode]:
        if isinstance(equation, str):
            return [read_expression(equation, self.source.file, equation=True)]
        return [self.expression(side) for side in (equation.args if isinstance(equation, sp.Equality) else [equation])]

    def chain(self, kind: str, operator: SyntaxNode | None, operands: Iterable[SyntaxNode]) -> SyntaxNode:
        first, *rest = operands
        return self.node(kind, first, *(part for operand in rest for part in (operator, operand)))

    def builtin(self, name: str, *arguments: SyntaxNode, place: SyntaxNode | None = None) -> SyntaxNode:
        return self.node("call", self.leaf("name", f"_{name}"), *arguments, place or self.node("place"))

    def place(self, on: Any = None, except_: Any = None, where: Any = None, in_: Any = None) -> SyntaxNode:
        clauses = [self.node(kind, *self.parts(parts)) for kind, parts in (("on", on), ("except", except_))]
        if clauses[1].children and not clauses[0].children:
            raise ProblemError("except_ needs a place to leave parts out of", "Give pinnc.boundary as the place.")
        test = None if where is None else self.node("where", self.expression(where))
        return self.node("place", *clauses, None if in_ is None else self.node("within", self.expression(in_)), test)

    def parts(self, parts: Any) -> list[SyntaxNode]:
        if parts is None:
            return []
        if isinstance(parts, list | tuple):
            return [node for part in parts for node in self.parts(part)]
        if isinstance(parts, sp.Equality):
            parts = {parts.lhs: parts.rhs}
        if isinstance(parts, Mapping):
            if len(parts) != 1:
                remedy = "For either of two planes write [{x: 0}, {y: 0}], and for where they meet, u(0, 0)."
                raise ProblemError("a plane fixes one coordinate", remedy)
            return [self.node("pair", self.name(key), self.expression(value)) for key, value in parts.items()]
        return [self.expression(parts)]

    def expression(self, value: Any, depth: int = 0) -> SyntaxNode:
        self.size += 1
        limits.require(self.size, limits.SIZE, "the size of this expression", "Simplify it.")
        limits.require(depth, limits.NESTING, "the nesting of this expression", "Simplify it.")
        if isinstance(value, str):
            return read_expression(value, self.source.file)
        if isinstance(value, Shape):
            return self._shape(value, depth + 1)
        if hasattr(value, "to_base_units"):  # a quantity of Pint
            return self._operator("quantity", (value.magnitude, Held(f"{value.units:C}")), depth + 1)
        if isinstance(value, sp.MatrixBase) and 1 not in value.shape:
            return self.expression(value.tolist(), depth + 1)
        if isinstance(value, np.ndarray | np.generic):
            return self.expression(value.tolist(), depth + 1)
        if isinstance(value, list | tuple | sp.Tuple | sp.MatrixBase) and len(value):
            return self.node("vector", *(self.expression(entry, depth + 1) for entry in value))
        if isinstance(value, bool | BooleanAtom):
            return self.leaf("truth", sp.true if value else sp.false)
        if isinstance(value, UndefinedFunction):
            return self.name(value)
        if isinstance(value, sp.Basic):
            return self._sympy(value, depth + 1)
        if isinstance(value, numbers.Rational):
            return self.leaf("number", sp.Rational(value.numerator, value.denominator))
        if isinstance(value, numbers.Real):
            return self.leaf("number", rational(float(value)))
        if isinstance(value, complex):
            return self.expression(rational(value.real) + sp.I * rational(value.imag), depth + 1)
        raise ProblemError(f"expected a number or an expression, but got {type(value).__name__}", "Use SymPy or text.")

    def _shape(self, shape: Shape, depth: int) -> SyntaxNode:
        if isinstance(shape, Drawing) and shape.constructor == "quantity":
            return self._operator("quantity", (shape.arguments[0], Held(shape.arguments[1])), depth)
        if isinstance(shape, Drawing):
            arguments = (self.expression(each, depth) for each in shape.arguments)
            return self.node("call", self.leaf("name", shape.constructor), *arguments, self.node("place"))
        if isinstance(shape, Combination) and waits(shape):
            operands = (self.expression(each, depth) for each in (shape.left, shape.right))
            return self.chain("sum", self.leaf("sign", shape.operator), operands)
        return self.leaf("solid", shape)

    def _sympy(self, value: sp.Basic, depth: int) -> SyntaxNode:
        def convert(*parts: Any) -> list[SyntaxNode]:
            return [self.expression(part, depth) for part in parts]

        kind = type(value)
        if value is sp.nan or value is sp.zoo:
            raise ProblemError("this is undefined, like 1/0 or log(0)", "Check the values that go into it.")
        if value.is_Rational or value in (sp.pi, sp.E, sp.I) or value is sp.oo or value is -sp.oo:
            return self.leaf("number", value)
        if value.is_Float or value.is_NumberSymbol:
            limits.require(abs(float(value)), limits.MAGNITUDE, "the magnitude of this number")
            return self.leaf("number", rational(float(value)))
        if value.is_Symbol:
            return self.name(value)
        if isinstance(value, AppliedUndef):
            call = self.node("call", self.name(value), *convert(*value.args), self.node("place"))
            return replace(call, value=APPLIED)
        if isinstance(value, Operator):
            return self._operator(value.args[0].name, value.args[1:], depth)
        if isinstance(value, Inside):
            return self._operator("inside", value.args, depth)
        if kind is sp.Add:
            return self.chain("sum", self.leaf("sign", "+"), convert(*value.args))
        if kind is sp.Mul:
            return self.chain("product", self.leaf("times", "*"), convert(*value.args))
        if kind in (sp.Pow, sp.And, sp.Or, sp.Not):
            return self.node("power" if value.is_Pow else kind.__name__.lower(), *convert(*value.args))
        if kind in RELATIONS.values():
            return self.chain("comparison", self.leaf("compare", value.rel_op), convert(*value.args))
        if kind is sp.ITE:
            test, then, otherwise = convert(*value.args)
            return self.node("or", self.node("and", test, then), self.node("and", self.node("not", test), otherwise))
        if kind is sp.Piecewise:
            if value.args[-1].cond is not sp.true:
                raise ProblemError("this Piecewise has no value where its tests fail", "End it with (value, True).")
            return self.node("conditional", *convert(*(part for pair in value.args for part in pair.args))[:-1])
        if kind is sp.Mod:
            return self.builtin("mod", *convert(*value.args))
        if kind in FUNCTION_NAMES:
            return self.builtin(FUNCTION_NAMES[kind], *convert(*value.args))
        if kind in _RECIPROCALS:
            return self.node(
                "power", self.builtin(FUNCTION_NAMES[_RECIPROCALS[kind]], *convert(*value.args)), *convert(-1)
            )
        if kind in (sp.asinh, sp.acosh, sp.atanh):
            return self.expression(value.rewrite(sp.log, deep=False), depth)
        if kind is sp.Derivative:
            return self.builtin("diff", *convert(value.expr, *(part for pair in value.variable_count for part in pair)))
        if kind is sp.Subs:
            return self.builtin("subs", *convert(*value.args))
        if kind is sp.Integral:
            (result,) = convert(value.function)
            for ends in value.limits:
                limits.require(depth := depth + 1, limits.NESTING, "the nesting of this expression", "Simplify it.")
                if len(ends) != 3:
                    raise ProblemError("this Integral has no limits", "Give (s, low, high), or use pinnc.integral.")
                result = self.builtin("integral", result, *convert(*ends))
            return result
        if kind is sp.Sum:
            loops = (self.node("loop", *convert(*ends)) for ends in reversed(value.limits))
            return self.node("repeated_call", self.leaf("name", "sum"), *convert(value.function), *loops)
        remedy = "Tests use < <= > >=." if value.is_Relational else "Rewrite it with the functions of the language."
        raise Unsupported(f"SymPy's {kind.__name__} is not supported here", remedy)

    def _operator(self, name: str, arguments: tuple[Any, ...], depth: int) -> SyntaxNode:
        if not arguments:
            return self.leaf("name", name if name == "boundary" else f"_{name}")
        if name == "quantity":
            return self.node(name, self.expression(arguments[0], depth), self.leaf("unit", arguments[1].value))
        if name in ("integral", "mean", "max", "min") and isinstance(arguments[-1], Held):
            return self.builtin(name, self.expression(arguments[0], depth), place=self.place(*arguments[-1].value))
        nodes = [self.expression(part.value if isinstance(part, Held) else part, depth) for part in arguments]
        return self.node(name, *nodes) if name in ("vector", "index") else self.builtin(name, *nodes)


def given_expression(value: Any, label: str) -> SyntaxNode:
    source = Source(label, 1)
    with located(source):
        return Converter(source).expression(value)


def given_values(values: Mapping[Any, Any] | None) -> dict[str, SyntaxNode]:
    """The `let=` of a call, as bindings by name."""
    if not isinstance(values or {}, Mapping):
        raise OptionError("let must map names to values", 'Write let={"alpha": 0.2}.')
    bindings = {}
    for key, value in (values or {}).items():
        source = Source(f"<let {name_of(key)}>", 1)
        with located(source):
            bindings[name_of(key)] = Converter(source).binding(key, value)
    return bindings
