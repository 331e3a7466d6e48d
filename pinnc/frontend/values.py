"""The values of expressions: scalars, vectors (tuples of scalars) and tests, and the arithmetic between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import sympy as sp

from pinnc.errors import ProblemError, Unsupported
from pinnc.symbolic import algebra

Vector: TypeAlias = tuple[sp.Expr, ...]
Value: TypeAlias = sp.Basic | Vector


def components(value: Value) -> tuple[sp.Basic, ...]:
    return value if isinstance(value, tuple) else (value,)


def each(function: Callable[[sp.Basic], sp.Basic], value: Value) -> Value:
    return tuple(map(function, value)) if isinstance(value, tuple) else function(value)


def is_test(value: Value) -> bool:
    return not isinstance(value, tuple | sp.Expr)


def quantity(value: Value) -> Value:
    if is_test(value):
        raise ProblemError("a test has no value", "Write (1 if test else 0) for its indicator.")
    return value


def scalar(value: Value) -> sp.Expr:
    if isinstance(value, tuple):
        raise ProblemError(
            "expected a scalar, but this is a vector", "Take a component with dot, as in dot(v, [1, 0])."
        )
    return quantity(value)


def vector(value: Value, length: int | None = None) -> Vector:
    parts = components(quantity(value))
    if length not in (None, len(parts)):
        found = f"has {len(parts)}" if isinstance(value, tuple) else "is a scalar"
        raise ProblemError(f"expected a vector of {length} components, but this {found}", "Write a vector as [a, b].")
    return parts


def test(value: Value) -> sp.Basic:
    if not is_test(value):
        raise ProblemError("expected a test", "Compare with < <= > >=, or use inside(shape).")
    return value


def tensor_error(what: str) -> Unsupported:
    return Unsupported(f"tensors are not supported yet, and {what} is one", "Write it out a component at a time.")


def componentwise(function: Callable[..., sp.Expr], values: Sequence[Value]) -> Value:
    """Among vectors, a scalar can only be 0, which stands for the zero vector."""
    lengths = [len(value) for value in values if isinstance(value, tuple)]
    if not lengths:
        return function(*map(quantity, values))
    rows = [(sp.S.Zero,) * max(lengths) if value == 0 else vector(value, max(lengths)) for value in values]
    return tuple(function(*column) for column in zip(*rows))


def product(factors: Sequence[Value]) -> Value:
    vectors = [factor for factor in factors if isinstance(factor, tuple)]
    scalars = [quantity(factor) for factor in factors if not isinstance(factor, tuple)]
    if len(vectors) > 1:
        raise ProblemError("vectors cannot be multiplied with *", "Use dot(a, b).")
    if vectors:
        return tuple(algebra.multiply(*scalars, component) for component in vectors[0])
    return algebra.multiply(*scalars)


def dot(left: Vector, right: Vector) -> sp.Expr:
    return algebra.add(*map(algebra.multiply, left, vector(right, len(left))))
