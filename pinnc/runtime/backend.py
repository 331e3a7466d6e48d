"""The graph's operations in torch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from pinnc.graph.calculus import derivative, rewrite
from pinnc.graph.functions import SPECIAL
from pinnc.graph.nodes import Node, build, call, guard, negation, select, variable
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

    def integer(self, values: torch.Tensor) -> torch.Tensor:
        return values.long()

    def function(self, node: Node) -> Callable[..., Any]:
        if node.op in SPECIAL and node.op not in ("erf", "erfc"):
            return partial(_Special.apply, call(node.op, variable("x"), order=node.data))
        if node.op == "sech":
            return lambda x: 1 / x.clamp(-80, 80).cosh()  # an overflow would make the gradient NaN
        return getattr(torch, node.op)

    def operation(self, node: Node, axes: Mapping[str, int]) -> Callable[..., Any]:
        if node.op == "guard":
            return lambda test, value: torch.where(test, value, value.detach())
        return super().operation(node, axes)


class _Special(torch.autograd.Function):
    """A special function through SciPy: torch's own are inexact, and silently have no gradient."""

    @staticmethod
    def forward(ctx: Any, function: Node, x: torch.Tensor) -> torch.Tensor:
        ctx.function = function
        ctx.save_for_backward(x)
        return Torch(x.dtype, x.device).array(NUMPY.function(function)(x.detach().cpu().double().numpy()))

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[None, torch.Tensor]:
        [x] = ctx.saved_tensors
        [slope] = Program([derivative(ctx.function, "x")], Torch(x.dtype, x.device))([x])
        return None, gradients[0] * slope


_ALWAYS_FINITE = {"add", "subtract", "multiply", "sin", "cos", "tanh", "atan", "erf", "erfc"}
_NOT_DIFFERENTIATED = {"select", "positive", "not", "and", "guard", "read", "sum", "bucket", "lookup"}


def guarded(roots: Iterable[Node]) -> list[Node]:
    """For autograd, which would let the NaN gradient of a branch that is not taken through `torch.where`."""

    def inside(test: Node, branch: Node) -> Node:
        def shield(node: Node) -> Node:
            if not node.args or node.op in _ALWAYS_FINITE or node.op in _NOT_DIFFERENTIATED:
                return node
            return build(node.op, [arg if arg.is_constant else guard(test, arg) for arg in node.args], node.data)

        return rewrite([branch], shield)[0]

    def change(node: Node) -> Node:
        if node.op != "select":
            return node
        test, a, b = node.args
        return select(test, inside(test, a), inside(negation(test), b))

    return rewrite(roots, change)
