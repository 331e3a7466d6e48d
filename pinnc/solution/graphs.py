"""Graphs as lists of `[operation, arguments, data]`, where an argument is the index of an earlier entry."""

from __future__ import annotations

from typing import Any

from pinnc import limits
from pinnc.graph import nodes
from pinnc.graph.functions import VALUES
from pinnc.graph.nodes import Array, Node, Rule
from pinnc.solution.records import Converters, decode, encode

_DATA: dict[str, Any] = {
    "constant": float,
    "truth": bool,
    "variable": str,
    "read": tuple[str, tuple[int, ...]],
    "sum": Rule,
    "bucket": Array,
    "lookup": Array,
}
_ORDER = float | None  # the data of any other operation: an exponent, the order of a function, or nothing
_LEAVES: dict[str, Any] = {
    "constant": nodes.constant,
    "truth": lambda holds: nodes.TRUE if holds else nodes.FALSE,
    "variable": nodes.variable,
}


class GraphWriter:
    """Called with a node, it lists what is new in it and returns its index."""

    def __init__(self, special: Converters) -> None:
        self.entries: list[Any] = []
        self._special = special
        self._indices: dict[Node, int] = {}

    def __call__(self, root: Node) -> int:
        for node in nodes.walk([root], lambda node: node not in self._indices):
            if node not in self._indices:
                self._indices[node] = len(self.entries)
                data = encode(_DATA.get(node.op, _ORDER), node.data, self._special)
                self.entries.append([node.op, [self._indices[arg] for arg in node.args], data])
        return self._indices[root]


def read_graph(entries: Any, special: Converters) -> dict[int, Node]:
    """Only the operations that `nodes.build` knows can come of it."""
    built: dict[int, Node] = {}
    for index, (op, arguments, stored) in enumerate(entries):
        data, args = decode(_DATA.get(op, _ORDER), stored, special), [built[i] for i in arguments]
        if op == "read" and (len(data[1]) != len(args) or min(data[1], default=0) < 0 or sum(data[1]) > limits.ORDER):
            raise ValueError("a derivative has impossible orders")
        # NumPy would take one more argument as the place to write its result.
        if op in VALUES and (len(args) != 1 + (op == "atan2") or abs(data or 0) > 2 * limits.EXPONENT):
            raise ValueError(f"{op} has impossible arguments")
        built[index] = _LEAVES[op](data) if op in _LEAVES else nodes.build(op, args, data)
    return built
