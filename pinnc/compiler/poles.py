"""Rates such as `c/(K + c)`, whose pole lies just below zero.

Beyond the pole the rate is positive again. A solver that steps over it finds a field that is far below zero, and that
meets the equation everywhere but in a layer too thin to see.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from pinnc.graph.calculus import known_part, replace_reads, rewrite
from pinnc.graph.nodes import ZERO, Constant, Node, Power, Read, Sum, constant, positive, reads, select, walk
from pinnc.graph.program import Program

_FLOOR = 0.01  # of a divisor's value at zero: a solution that went lower would fail the check of its lines
_POSITIVE = 10.0 ** np.arange(-30.0, 31.0)


def _is_polynomial(root: Node) -> bool:
    """In the values of fields. Else its zero may be no pole, as in `v/(exp(v) - 1)`."""

    def fits(node: Node) -> bool:
        if isinstance(node, Read):
            return bool(node.args) and not any(node.orders)
        is_whole_power = isinstance(node, Power) and node.exponent > 0 and not node.exponent % 1
        return is_whole_power or node.op in ("constant", "add", "subtract", "multiply")

    return all(map(fits, walk([root], lambda node: not isinstance(node, Read))))


def _with_numbers(root: Node, typical: Callable[[Node], float] = lambda node: 1.0) -> Node:
    """With a positive number for each part that has no field in it, such as a `K` that varies or is unknown."""
    fixed: dict[Node, bool] = {}
    for node in walk([root]):
        fixed[node] = not isinstance(node, Sum) and not (isinstance(node, Read) and node.args)
        fixed[node] &= all(fixed[arg] for arg in node.args)

    def is_arithmetic(node: Node) -> bool:
        return not fixed[node] and (isinstance(node, Power) or node.op in ("add", "subtract", "multiply"))

    done: dict[Node, Node] = {}
    for node in walk([root], is_arithmetic):
        if is_arithmetic(node):
            done[node] = node.with_args([done[arg] for arg in node.args])
        else:
            done[node] = constant(typical(node)) if fixed[node] and not isinstance(node, Constant) else node
    return done[root]


@np.errstate(all="ignore")
def _has_pole(node: Node) -> bool:
    """Whether it divides by something that is positive for positive fields, and falls for negative ones."""
    if not (isinstance(node, Power) and node.exponent < 0 and node.trained):
        return False
    plain = _with_numbers(node.args[0])
    if not (plain.trained and _is_polynomial(plain) and isinstance(at_zero := known_part(plain), Constant)):
        return False
    divisor = Program([plain])
    [above], [below] = divisor.on({}, lambda _: _POSITIVE), divisor.on({}, lambda _: -_POSITIVE)
    return bool(0 < at_zero.value <= above.min() and below.min() < at_zero.value)


def divisors(root: Node) -> list[Node]:
    return [node.args[0] for node in walk([root]) if _has_pole(node)]


@np.errstate(all="ignore")
def nearness(roots: Iterable[Node], sizes: Mapping[str, float], typical: Callable[[Node], float]) -> float:
    """The least share of their sizes by which the fields, from zero, halve such a divisor. At most 1."""
    shares = [1.0]
    for divisor in (each for root in roots for each in divisors(root)):
        [below] = Program([_with_numbers(divisor, typical)]).on({}, lambda leaf: -_POSITIVE * sizes[leaf.name])
        shares += _POSITIVE[below < below[0] / 2][:1].tolist()
    return min(shares)


def short_of_poles(root: Node, offsets: Mapping[str, float]) -> Node:
    """With a floor under each such divisor, unless one of its fields is given below zero."""

    def floored(node: Node) -> Node:
        if not _has_pole(node) or any(offsets.get(leaf.name, 0) < 0 for leaf in reads(node)):
            return node
        [divisor], [at_zero] = node.args, replace_reads(node.args, lambda leaf: ZERO if leaf.args else leaf)
        floor = select(positive(at_zero), _FLOOR * at_zero, -_POSITIVE[-1].item())
        return node.with_args([select(positive(divisor - floor), divisor, floor)])

    return rewrite([root], floored)[0]
