"""What passes may add to a trial function where the solution is not smooth."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from pinnc.ansatz import Input
from pinnc.compiler.statements import Statement
from pinnc.graph.nodes import Node


@dataclass(frozen=True)
class Focus:
    """A point, line or plane near which training needs points at every scale, down to `depth` of the domain."""

    position: tuple[tuple[str, float], ...]
    depth: float
    parabolic: str | None = None  # a coordinate that shrinks as the square of the others


@dataclass(frozen=True)
class Chart:
    """The coordinates of a network: `inputs` in place of some of the domain's. Each chart has a network of its own."""

    replaces: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
    share: float = 1.0  # its size, against the main network's


@dataclass(frozen=True, eq=False)
class Local:
    """`known + sum(shape * amplitude)` is added to a field, each amplitude being an output of a network on `chart`.

    What is left of the field is then smooth, and it is on this that hard conditions are built.
    """

    field: str
    description: str
    known: Node
    shapes: tuple[Node, ...]
    # Any of the above as a condition sees it: equal on that condition's patch, and smooth there.
    seen_from: Callable[[Node, Statement | None], Node]
    chart: Chart
    focus: Focus | None = None
    absorbs: Statement | None = None  # a condition whose data are smooth once `known` is taken away
