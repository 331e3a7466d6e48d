"""What SymPy lacks for stating a problem. The operators stay unevaluated until the domain is known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from pinnc.errors import ProblemError
from pinnc.frontend.conversion import Inside, Operator
from pinnc.geometry.shapes import Shape
from pinnc.symbolic.nodes import Held


def _operand(value: Any) -> sp.Basic:
    if isinstance(value, list | tuple) or (isinstance(value, sp.MatrixBase) and 1 in value.shape):
        return vector(*value)
    try:
        if not isinstance(value, str):
            return sp.S.One * value if not isinstance(value, sp.Basic) else value
    except TypeError:
        pass
    raise ProblemError(f"expected a SymPy expression, but got {type(value).__name__}", "Apply functions: u(x, t).")


def _operator(name: str, *operands: Any) -> sp.Expr:
    return Operator(Str(name), *map(_operand, operands))


boundary = _operator("boundary")
normal = _operator("normal")


def vector(*components: Any) -> sp.Expr:
    """A vector that can be added to `grad(p)` or set equal to it, which a SymPy Matrix cannot."""
    return _operator("vector", *components)


def grad(f: Any) -> sp.Expr:
    return _operator("grad", f)


def div(v: Any) -> sp.Expr:
    return _operator("div", v)


def curl(v: Any) -> sp.Expr:
    return _operator("curl", v)


def lap(f: Any) -> sp.Expr:
    return _operator("lap", f)


def dot(a: Any, b: Any) -> sp.Expr:
    return _operator("dot", a, b)


def dn(f: Any) -> sp.Expr:
    """The derivative along the outward normal."""
    return _operator("dn", f)


def inside(shape: Shape, point: Any = None) -> sp.Basic:
    """A test, for `where=` and for `sympy.Piecewise`."""
    return Inside(Held(shape), *([] if point is None else [_operand(point)]))


def integral(f: Any, *limits: Any, on: Any = None, except_: Any = None, where: Any = None) -> sp.Expr:
    """`integral(f)` over space, `integral(f, on=hole)` over part of the boundary, or `integral(f, s, low, high)`."""
    limits = tuple(limits[0]) if len(limits) == 1 and isinstance(limits[0], tuple) else limits
    place = [] if on is None and except_ is None and where is None else [Held((on, except_, where))]
    return _operator("integral", f, *limits, *place)


@dataclass(frozen=True)
class Statement:
    """An equation with what the language writes around it."""

    equation: Any
    on: Any = None
    except_: Any = None
    where: Any = None
    mode: str | None = None
    weight: Any = None


def _amend(equation: Any, **changes: Any) -> Statement:
    statement = equation if isinstance(equation, Statement) else Statement(equation)
    changes = {key: value for key, value in changes.items() if value is not None}
    if twice := [key for key in changes if getattr(statement, key) is not None]:
        raise ProblemError(f"this equation is given its `{twice[0]}` twice", "Give it once.")
    return replace(statement, **changes)


def on(equation: Any, *places: Any, except_: Any = None, where: Any = None, weight: Any = None) -> Statement:
    """Hold on any of `places`: `boundary`, shapes, or planes such as `{x: 0}`. With none, `where` limits the inside."""
    return _amend(equation, on=places or None, except_=except_, where=where, weight=weight)


def hard(equation: Any) -> Statement:
    """Demand that a condition be built in exactly."""
    return _amend(equation, mode="hard")


def soft(equation: Any, weight: Any = None) -> Statement:
    """Make a condition a penalty."""
    return _amend(equation, mode="soft", weight=weight)


@dataclass(frozen=True)
class Unknown:
    """A constant `k` or a function `q(x)` to find."""

    name: Any
    guess: Any = None
    bounds: tuple[Any, Any] | None = None


@dataclass(frozen=True)
class Data:
    """Measurements in a file, a data frame, a dict or a structured array. `columns` gives the header for a name."""

    content: Any
    noise: Any = None  # one standard deviation, or one for each name
    columns: Mapping[Any, str] | None = None


@dataclass(frozen=True)
class Table:
    """A known function, named as in `f(t)`. `content` is as for `Data`, or an array of rows, or (knots, values)."""

    function: Any
    content: Any
    smooth: bool = False
