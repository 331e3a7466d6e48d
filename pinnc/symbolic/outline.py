"""Facts about an expression, computed once for each distinct node: lets make trees that share most of their nodes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from pinnc.symbolic.nodes import At, Partial, Quadrature, Read, Total


class Outline(NamedTuple):
    size: int
    depth: int
    order: int  # of the highest derivative
    bits: int  # of the longest numerator or denominator
    free: frozenset[sp.Symbol]
    reads: frozenset[str]  # the names of fields, unknown functions and tables
    kinds: frozenset[type]


@lru_cache(maxsize=1 << 16)
def outline(node: sp.Basic) -> Outline:
    children = node.point if isinstance(node, Read) else node.args
    parts = [outline(child) for child in children]
    free = [part.free for part in parts]
    order = max((part.order for part in parts), default=0)
    bits = max((part.bits for part in parts), default=0)
    reads = frozenset[str]().union(*(part.reads for part in parts))
    if node.is_Symbol:
        free = [frozenset([node])]
    elif node.is_Rational:
        bits = max(node.p.bit_length(), node.q.bit_length())
    elif isinstance(node, Read):
        order, reads = max(order, sum(node.orders)), reads | {node.name}
    elif isinstance(node, Partial):
        order, free = order + 1, free[:1]
    elif isinstance(node, At | Quadrature | Total):
        free = [free[0] - free[1], *free[2:]]
    return Outline(
        1 + sum(part.size for part in parts),
        1 + max((part.depth for part in parts), default=0),
        order,
        bits,
        frozenset().union(*free),
        reads,
        frozenset([type(node)]).union(*(part.kinds for part in parts)),
    )


def distinct_nodes(root: sp.Basic) -> Iterator[sp.Basic]:
    seen, stack = {root}, [root]
    while stack:
        node = stack.pop()
        yield node
        for child in node.point if isinstance(node, Read) else node.args:
            if child not in seen:
                seen.add(child)
                stack.append(child)
