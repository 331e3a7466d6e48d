"""The built-in network as a module, and any module as a kernel."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pinnc.ansatz import Network
from pinnc.errors import DataError, OptionError
from pinnc.modules.derivatives import DerivativeGraph, recording
from pinnc.modules.soundness import require_differentiable
from pinnc.runtime.channels import Channels, Orders
from pinnc.runtime.jets import Jet
from pinnc.runtime.perceptron import Perceptron

_LINES = 32  # through the inputs, on which a network is tested


class Dense(nn.Module):
    """The weights of a `Perceptron` as parameters: a matrix a layer, whose last row is the bias."""

    def __init__(self, kernel: Perceptron, weights: Tensor) -> None:
        super().__init__()
        self.kernel = kernel
        self.layers = nn.ParameterList(layer.clone() for layer in kernel.layers(weights))

    def forward(self, features: Tensor) -> Tensor:
        *hidden, output = self.layers
        units = [features]
        for layer in hidden:
            units.append(getattr(torch, self.kernel.activation)(units[-1] @ layer[:-1] + layer[-1]))
        return torch.cat(units[1:], -1) @ output[:-1] + output[-1]

    def extra_repr(self) -> str:
        return repr(self.kernel)


@dataclass(frozen=True)
class Autograd:
    """The `forward` of a kernel for a module, which holds its own parameters and so takes no weights."""

    module: nn.Module
    network: Network
    size = 0
    units = 1

    def footprint(self, channels: Channels, taped: bool) -> int:
        return 1  # autograd holds the graph of every chunk until the backward pass, so chunks would save nothing

    def forward(
        self, weights: Tensor, channels: Channels, inputs: Jet, wanted: Collection[int], taped: bool
    ) -> tuple[Jet, None]:
        assert inputs[0] is not None
        if len(channels) == 1:
            return [self._call(inputs[0])], None
        keep = torch.is_grad_enabled()
        with recording():
            # The features as a Taylor polynomial have the right derivatives where the offsets are zero.
            offsets = [inputs[0].new_zeros(len(inputs[0]), requires_grad=True) for _ in channels.orders[0]]
            terms = [_term(x.clone(), offsets, orders) for x, orders in zip(inputs, channels.orders) if x is not None]
            graphs = [DerivativeGraph(output, offsets) for output in self._call(sum(terms[1:], terms[0])).unbind(1)]
            out = {i: torch.stack([graph[channels.orders[i]] for graph in graphs], 1) for i in sorted(wanted)}
        return [None if i not in out else out[i] if keep else out[i].detach() for i in range(len(channels))], None

    def check(self, wanted: Collection[Orders], like: Tensor) -> None:
        """That the module has these derivatives by the coordinates. Each concerns only the inputs that it moves."""
        needed: dict[tuple[bool, ...], int] = {}
        for orders in sorted(filter(any, wanted), key=sum):
            names = {name for name, order in zip(self.network.arguments, orders) if order}
            needed[tuple(not names.isdisjoint(each.variables) for each in self.network.features)] = sum(orders)
        rng = np.random.default_rng(0)
        for moving, order in needed.items():
            # Each line joins two random points of the cube of the inputs; the second coordinate picks one.
            starts, ends = rng.uniform(-1, 1, (2, _LINES, len(moving)))
            starts[:2], ends[:2] = np.sign(starts[:2]), -np.sign(starts[:2])
            lines = like.new_tensor(np.stack([starts, (ends - starts) * moving], 1))
            point = [like.new_tensor(np.linspace(0, 1, _LINES)), like.new_tensor(np.arange(_LINES))]
            along = partial(self._along, lines)
            try:
                require_differentiable("the network", along, point, [(order, 0)], allows_fixed_jumps=False)
            except DataError as error:
                raise OptionError(error.cause, error.remedy) from None

    def _along(self, lines: Tensor, point: Sequence[Tensor]) -> list[Tensor]:
        start, direction = lines[point[1].long()].unbind(1)
        return list(self._call(start + point[0][:, None] * direction).unbind(1))

    def _call(self, features: Tensor) -> Tensor:
        out = self.module(features.to(next(self.module.parameters(), features).dtype))
        shape = len(features), len(self.network.outputs)
        if not isinstance(out, Tensor) or out.shape not in (shape, shape[:1] if shape[1] == 1 else None):
            found = f"shape {tuple(out.shape)}" if isinstance(out, Tensor) else f"a {type(out).__name__}"
            cause = f"the network returned {found} for an input of shape {tuple(features.shape)}"
            raise OptionError(cause, f"Return a tensor of shape (points, n_out), here {shape}.")
        return out.to(features.dtype).reshape(shape)


def _term(derivative: Tensor, offsets: Sequence[Tensor], orders: Sequence[int]) -> Tensor:
    for offset, order in zip(offsets, orders):
        if order:
            derivative = derivative * (offset[:, None] ** order / math.factorial(order))
    return derivative
