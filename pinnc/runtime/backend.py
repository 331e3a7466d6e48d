"""The graph's operations in torch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from pinnc.graph.calculus import derivative
from pinnc.graph.functions import SPECIAL
from pinnc.graph.nodes import Call, Node, Read, guard, negation, select, variable, walk
from pinnc.graph.program import NUMPY, Backend, Program


@dataclass(frozen=True)
class Torch(Backend):
    dtype: torch.dtype = torch.float64
    device: torch.device | str = "cpu"
    xp: Any = torch

    def array(self, values: Any) -> torch.Tensor:
        array = np.asarray(values)
        if not array.flags.writeable or min(array.strides, default=0) < 0:
            array = array.copy()
        return torch.as_tensor(array, dtype=torch.bool if array.dtype == bool else self.dtype, device=self.device)

    def empty(self, *shape: int) -> torch.Tensor:
        """For a large matrix. NumPy asks for huge pages, which are several times quicker to fill the first time."""
        if torch.device(self.device).type == "cpu" and self.dtype == torch.float64:
            return torch.from_numpy(np.empty(shape))
        return torch.empty(shape, dtype=self.dtype, device=self.device)

    def integer(self, values: torch.Tensor) -> torch.Tensor:
        return values.long()

    def function(self, node: Call) -> Callable[..., Any]:
        if node.op in SPECIAL and node.op not in ("erf", "erfc"):
            return partial(_Special.apply, node.with_args([variable("x")]))
        if node.op == "sech":
            return lambda x: 1 / x.clamp(-80, 80).cosh()  # an overflow would make the gradient NaN
        return getattr(torch, node.op)

    def operation(self, node: Node, axes: Mapping[str, int]) -> Callable[..., Any]:
        if node.op == "guard":
            return lambda test, value: torch.where(test, value, value.detach()) if value.requires_grad else value
        return super().operation(node, axes)


class _Special(torch.autograd.Function):
    """A special function through SciPy: torch's own are inexact, and silently have no gradient."""

    @staticmethod
    def forward(ctx: Any, function: Call, x: torch.Tensor) -> torch.Tensor:
        ctx.function = function
        ctx.save_for_backward(x)
        return Torch(x.dtype, x.device).array(NUMPY.function(function)(x.detach().cpu().double().numpy()))

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[None, torch.Tensor]:
        [x] = ctx.saved_tensors
        [slope] = Program([derivative(ctx.function, "x")], Torch(x.dtype, x.device))([x])
        return None, gradients[0] * slope


_FLAT = {"constant", "truth", "positive", "not", "and", "bucket", "lookup"}  # no gradient passes through these


def guarded(roots: Iterable[Node], varies: Callable[[Node], object] = lambda node: True) -> list[Node]:
    """For autograd, which would let the NaN gradient of a branch that is not taken through `torch.where`.

    The variables and reads in a branch get their gradient only where it is taken. What fails `varies` has none, and
    is left as it is.
    """

    def mapped(roots: Iterable[Node], at_leaf: Callable[[Node], Node], at_select: Callable[..., Node]) -> list[Node]:
        def is_open(node: Node) -> bool:
            return bool(varies(node)) and node.op not in _FLAT

        roots, done = list(roots), dict[Node, Node]()
        for node in walk(roots, lambda node: is_open(node) and not isinstance(node, Read)):
            if not is_open(node):
                done[node] = node
            elif node.op in ("variable", "read"):
                done[node] = at_leaf(node)
            else:
                args = [done[arg] for arg in node.args]
                done[node] = at_select(*args) if node.op == "select" else node.with_args(args)
        return [done[root] for root in roots]

    def inside(test: Node, branch: Node) -> Node:
        return mapped([branch], partial(guard, test), select)[0]

    return mapped(roots, lambda leaf: leaf, lambda t, a, b: select(t, inside(t, a), inside(negation(t), b)))
