"""What the compiler decides about the form of a solution, and all that evaluating one needs besides weights."""

from __future__ import annotations

from dataclasses import dataclass

from pinnc.graph.calculus import Function
from pinnc.graph.nodes import Node


@dataclass(frozen=True)
class Network:
    """The inputs and outputs of a network. Its size is the trainer's business."""

    name: str
    arguments: tuple[str, ...]
    features: tuple[Node, ...]  # the inputs: functions of the arguments, of order one
    frequencies: tuple[float, ...]  # how fast the outputs are expected to vary with each input
    outputs: tuple[str, ...]  # the names by which trial functions read them


@dataclass(frozen=True)
class Ansatz:
    """Every field and unknown as a trial function of network outputs and trained scalars, which start at zero."""

    functions: dict[str, Function]
    networks: tuple[Network, ...]
    scalars: tuple[str, ...] = ()
