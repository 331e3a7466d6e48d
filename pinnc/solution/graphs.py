"""The expression graph of a saved solution, as a list in which a node's arguments come before it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec
import sympy as sp

from pinnc import limits
from pinnc.frontend.printing import expression_text
from pinnc.frontend.text import parse_expression
from pinnc.graph import nodes
from pinnc.graph.nodes import Array, Node, Rule
from pinnc.solution import schema
from pinnc.solution.archive import Arrays
from pinnc.symbolic.nodes import Held, Total, symbol
from pinnc.system import System

# The graph's name for each operation of the format. An operation that the graph renames gets an entry of its own.
GRAPH_NAMES = {name: name for name in schema.OPERATIONS}
_SAVED_NAMES = {op: name for name, op in GRAPH_NAMES.items()}
_LEAVES: dict[str, Callable[[Any], Node]] = {
    "constant": nodes.constant,
    "truth": lambda holds: nodes.TRUE if holds else nodes.FALSE,
    "variable": nodes.variable,
}


class GraphWriter:
    def __init__(self, system: System, arrays: Arrays) -> None:
        self.entries: list[schema.Node] = []
        self._system = system
        self._indices: dict[Node, int] = {}
        self._array = cache(lambda table: arrays.add(table.values))

    def add(self, root: Node) -> schema.NodeIndex:
        """Lists what is new in an expression, and returns its index."""
        for node in nodes.walk([root], lambda node: node not in self._indices):
            if node not in self._indices:
                self._indices[node], name = len(self.entries), _SAVED_NAMES[node.op]
                self.entries.append((name, tuple(self._indices[arg] for arg in node.args), self._data(name, node.data)))
        return self._indices[root]

    def _data(self, name: str, data: Any) -> Any:
        match name:
            case "truth" | "variable":
                return data
            case "read":
                return data[0], tuple(map(int, data[1]))
            case "bucket" | "lookup":
                return data.name, self._array(data)
            case "sum":  # a place is stored as an integral over it, since the language has words for every place
                space = sp.Tuple(*map(symbol, self._system.domain.space))
                return data.name, data.place and expression_text(Total(sp.S.One, space, Held(data.place)), self._system)
        return None if data is None else schema.real(data)


def read_graph(entries: Sequence[schema.Node], system: System, arrays: Arrays) -> dict[schema.NodeIndex, Node]:
    """Only the operations of the schema can come of it."""

    @cache
    def table(name: str, index: schema.ArrayIndex) -> Array:
        return Array(name, arrays.take(index).tobytes())

    @cache
    def rule(name: str, integral: str | None) -> Rule:
        [place] = [held.value for held in parse_expression(integral, system)[0].atoms(Held)] if integral else [None]
        return Rule(name, place)

    built: dict[int, Node] = {}
    for index, entry in enumerate(entries):
        (name, arguments, _), data = entry, _checked_data(*entry)
        match name:
            case "constant" | "power":
                data = float(data)
            case "bucket" | "lookup":
                data = table(*data)
            case "sum":
                data = rule(*data)
        args = [built[each] for each in arguments]
        built[index] = _LEAVES[name](data) if name in _LEAVES else nodes.build(GRAPH_NAMES[name], args, data)
    return built


def _checked_data(name: str, arguments: Sequence[schema.NodeIndex], stored: Any) -> Any:
    if name not in schema.OPERATIONS:
        raise ValueError(f"{name} is not an operation")
    arity, kind = schema.OPERATIONS[name]
    data = msgspec.convert(stored, kind)
    if name == "read" and (
        len(data[1]) != len(arguments) or min(data[1], default=0) < 0 or sum(data[1]) > limits.ORDER
    ):
        raise ValueError("a derivative has impossible orders")
    # NumPy would take one more argument as the place to write its result, and SciPy is slow at a huge order.
    if arity not in (None, len(arguments)) or (kind is float and not abs(data) <= 2 * limits.EXPONENT):
        raise ValueError(f"{name} has impossible arguments")
    return data
