"""Nodes and their constructors, which fold constants and drop zeros as they go.

Folding is more than tidiness: a trial function's factor becomes exactly zero on its face, and so the network is
never evaluated there.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from pinnc import deadline
from pinnc.graph.functions import VALUES, fold


@dataclass(frozen=True)
class Rule:
    """A quadrature. Its nodes and weights are the variables whose names start with `name` and a colon."""

    name: str
    place: Hashable = None  # a `Place`, or None for the unit interval

    def column(self, name: str) -> str:
        return f"{self.name}:{name}"

    def binds(self, variables: Iterable[str]) -> set[str]:
        return {name for name in variables if name.startswith(self.column(""))}


@dataclass(frozen=True)
class Array:
    """Constant numbers of a table, by value."""

    name: str
    content: bytes

    @property
    def values(self) -> np.ndarray:
        return np.frombuffer(self.content)


class Node:
    """One operation. Equal nodes are the same object, so `is` compares whole expressions."""

    __slots__ = ("__weakref__", "args", "data", "op", "trained", "variables")
    __array_ufunc__ = None  # so that a NumPy scalar defers to the operators below

    def __init__(self, op: str, args: tuple[Node, ...], data: Any) -> None:
        self.op = op
        self.args = args
        self.data = data
        self.trained: bool = op == "read" or any(arg.trained for arg in args)
        variables = frozenset([data]) if op == "variable" else args[0].variables if args else frozenset()
        for arg in args[1:]:
            variables = variables if arg.variables <= variables else variables | arg.variables
        self.variables: frozenset[str] = variables - data.binds(variables) if op == "sum" else variables

    def __add__(self, other: Node | float) -> Node:
        return add(self, wrap(other))

    def __sub__(self, other: Node | float) -> Node:
        return subtract(self, wrap(other))

    def __rsub__(self, other: float) -> Node:
        return subtract(wrap(other), self)

    def __mul__(self, other: Node | float) -> Node:
        return multiply(self, wrap(other))

    def __truediv__(self, other: Node | float) -> Node:
        return multiply(self, power(wrap(other), -1))

    def __rtruediv__(self, other: float) -> Node:
        return multiply(wrap(other), power(self, -1))

    def __neg__(self) -> Node:
        return multiply(MINUS_ONE, self)

    def __pow__(self, exponent: float) -> Node:
        return power(self, exponent)

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"


_interned: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def _node(op: str, args: tuple[Node, ...] = (), data: Any = None) -> Node:
    key = (op, data, *map(id, args))  # a live node keeps its arguments, and so their ids, alive
    node = _interned.get(key)
    if node is None:
        deadline.check()
        node = _interned[key] = Node(op, args, data)
    return node


def constant(value: float) -> Node:
    return _node("constant", (), float(value) + 0.0)


ZERO, ONE, MINUS_ONE = constant(0), constant(1), constant(-1)
TRUE, FALSE = _node("truth", (), True), _node("truth", (), False)


def wrap(value: Node | float) -> Node:
    return value if isinstance(value, Node) else constant(value)


def variable(name: str) -> Node:
    return _node("variable", (), name)


def read(name: str, orders: Sequence[int] = (), point: Sequence[Node] = ()) -> Node:
    """A derivative, at a point, of something trained: a field, an unknown or an output of a network."""
    return _node("read", tuple(point), (name, tuple(orders)))


def add(a: Node, b: Node) -> Node:
    if b.is_constant:
        a, b = b, a
    if a.is_constant and b.is_constant:
        return constant(a.data + b.data)
    if a is ZERO:
        return b
    return multiply(constant(2), a) if a is b else _node("add", (a, b))


def subtract(a: Node, b: Node) -> Node:
    if b.is_constant:
        return add(constant(-b.data), a)
    if a is ZERO:
        return -b
    return ZERO if a is b else _node("subtract", (a, b))


def multiply(a: Node, b: Node) -> Node:
    if b.is_constant:
        a, b = b, a
    if a is ZERO or b is ZERO:
        return ZERO
    if a.is_constant:
        if b.is_constant:
            return constant(a.data * b.data)
        if a is ONE:
            return b
        if b.op == "multiply" and b.args[0].is_constant:
            return multiply(constant(a.data * b.args[0].data), b.args[1])
    return _node("multiply", (a, b))


def power(base: Node, exponent: float) -> Node:
    if exponent in (0, 1):
        return base if exponent else ONE
    if base.is_constant:
        with np.errstate(all="ignore"):
            return constant(np.float64(base.data) ** exponent)
    if base.op == "power" and float(exponent).is_integer():
        return power(base.args[0], base.data * exponent)
    return _node("power", (base,), float(exponent))


def call(name: str, *args: Node, order: float | None = None) -> Node:
    if all(arg.is_constant for arg in args):
        return constant(fold(name, *([] if order is None else [order]), *(arg.data for arg in args)))
    return _node(name, args, order)


def positive(level: Node) -> Node:
    """The only comparison: `level > 0`."""
    if level.is_constant:
        return TRUE if level.data > 0 else FALSE
    return _node("positive", (level,))


def negation(test: Node) -> Node:
    if test.op == "truth":
        return FALSE if test.data else TRUE
    return test.args[0] if test.op == "not" else _node("not", (test,))


def both(a: Node, b: Node) -> Node:
    if a is FALSE or b is FALSE:
        return FALSE
    return b if a is TRUE else a if b is TRUE or a is b else _node("and", (a, b))


def either(a: Node, b: Node) -> Node:
    return negation(both(negation(a), negation(b)))


def select(test: Node, a: Node | float, b: Node | float) -> Node:
    a, b = wrap(a), wrap(b)
    if test.op == "truth":
        return a if test.data else b
    if test.op == "not":
        return select(test.args[0], b, a)
    return a if a is b else _node("select", (test, a, b))


def summed(integrand: Node, rule: Rule) -> Node:
    """The sum over the nodes of a rule; the integrand holds the weight."""
    return ZERO if integrand is ZERO else _node("sum", (integrand,), rule)


def bucket(position: Node, knots: Array) -> Node:
    """The index of the interval between knots that holds `position`, or of the nearest one."""
    if position.is_constant:
        return constant(np.searchsorted(knots.values[1:-1], position.data, side="right"))
    return _node("bucket", (position,), knots)


def lookup(index: Node, entries: Array) -> Node:
    return constant(entries.values[int(index.data)]) if index.is_constant else _node("lookup", (index,), entries)


def given(function: Callable[..., np.ndarray], orders: Sequence[int], point: Sequence[Node]) -> Node:
    """A derivative of a function known only by its values, `function(orders, *point)`: an earlier solution."""
    return _node("given", tuple(point), (function, tuple(orders)))


def guard(test: Node, value: Node) -> Node:
    """`value`, through which autograd passes only where `test` holds."""
    return _node("guard", (test, value))


def total(terms: Iterable[Node]) -> Node:
    return reduce(add, terms, ZERO)


def product(factors: Iterable[Node]) -> Node:
    return reduce(multiply, factors, ONE)


_PLAIN: dict[str, Callable[..., Node]] = {
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "positive": positive,
    "not": negation,
    "and": both,
    "select": select,
    "guard": guard,
}
_WITH_DATA: dict[str, Callable[..., Node]] = {"power": power, "sum": summed, "bucket": bucket, "lookup": lookup}


def build(op: str, args: Sequence[Node], data: Any) -> Node:
    """The node of any operation that has arguments."""
    if op in _PLAIN:
        return _PLAIN[op](*args)
    if op in _WITH_DATA:
        return _WITH_DATA[op](*args, data)
    if op == "read":
        return read(data[0], data[1], args)
    if op == "given":
        function, orders = data
        return given(function, orders, args)
    if op in VALUES:
        return call(op, *args, order=data)
    raise ValueError(f"{op} is not an operation")


def walk(roots: Iterable[Node], enter: Callable[[Node], Any] = lambda node: True) -> Iterator[Node]:
    """Each node once, arguments first. The arguments of a node that fails `enter` are not visited."""
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if ready:
            deadline.check()
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if enter(node):
                stack.extend((arg, False) for arg in reversed(node.args) if arg not in seen)


def reads(*roots: Node) -> list[Node]:
    return [node for node in walk(roots, lambda node: node.trained) if node.op == "read"]
