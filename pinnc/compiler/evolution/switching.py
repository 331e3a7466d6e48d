"""Tests that are one number at each time.

A solver holds each such test fixed through a slab, and ends the slab where its level changes sign. Within a slab the
equations are then smooth.
"""

from __future__ import annotations

from collections.abc import Sequence

from pinnc.compiler.evolution.evolution import LUMPED
from pinnc.compiler.form.integrands import Slot, supplied
from pinnc.graph.nodes import ZERO, Node, positive, reads, walk


def is_kink(node: Node) -> bool:
    """As in `abs`, `min` and `max`. Shorter slabs get past one, and no harm is done if its level only grazes zero."""
    if node.op != "select" or node.args[0].op != "positive":
        return False
    [level], a, b = node.args[0].args, *node.args[1:]
    return level in (a - b, b - a) or (level in (a, b) and (a is -b or b is -a or ZERO in (a, b)))


class Locks:
    """Level k is positive while `supplied("lock", k)` is."""

    def __init__(self, time: str, numbers: set[str], roots: Sequence[Node], tests: Sequence[Node]) -> None:
        """`numbers` names the variables that do not vary in space. The levels in `tests` are all locked."""
        self._time = time
        self.levels: dict[Node, int] = {}
        kinks = {node.args[0] for node in walk(roots) if is_kink(node)} - set(walk(tests))
        self._tests = {
            node
            for node in walk([*roots, *tests])
            if node.op == "positive"
            and node.variables <= numbers
            and all(Slot.of(x).side == LUMPED for x in reads(node))
            if (node not in kinks if node.trained else time in node.variables)
        }
        self._done: dict[Node, Node] = {}

    def __call__(self, root: Node) -> Node:
        for node in walk([root], lambda node: node not in self._done) if self._tests else ():
            if node not in self._done:
                args = [self._done[arg] for arg in node.args]
                if node in self._tests and (args[0].trained or self._time in args[0].variables):
                    self._done[node] = positive(supplied("lock", self.levels.setdefault(args[0], len(self.levels))))
                else:
                    self._done[node] = node.with_args(args)
        return self._done.get(root, root)
