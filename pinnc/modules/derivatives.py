"""Derivatives of any pointwise function by autograd, each computed once."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from pinnc.runtime.channels import Orders


class DerivativeGraph:
    """`values` is real and was computed from `point`, entry by entry. One backward pass serves all the axes."""

    def __init__(self, values: Tensor, point: Sequence[Tensor]) -> None:
        self._point = point
        self.is_cut_off = False  # a derivative was taken, and came out zero only for want of a graph
        self._known: dict[Orders, Tensor] = {(0,) * len(point): values}

    def __getitem__(self, orders: Orders) -> Tensor:
        if orders not in self._known:
            parents = [moved(orders, axis, -1) for axis, order in enumerate(orders) if order]
            parent = next((each for each in parents if each in self._known), parents[-1])
            values = self[parent]
            slopes: Sequence[Tensor | None] = [None] * len(self._point)
            if values.requires_grad:
                ones = torch.ones_like(values)
                slopes = torch.autograd.grad(values, self._point, ones, create_graph=True, allow_unused=True)
            if not any(parent) and all(slope is None for slope in slopes):
                self.is_cut_off = bool((values != values.reshape(-1)[:1]).any())
            for axis, slope in enumerate(slopes):
                slope = torch.zeros_like(values) if slope is None else slope
                self._known.setdefault(moved(parent, axis, 1), slope)
        return self._known[orders]


def moved(orders: Orders, axis: int, step: int) -> Orders:
    return tuple(order + step * (i == axis) for i, order in enumerate(orders))


def recording() -> torch.inference_mode:
    """Derivatives by coordinates need a graph, even under the caller's `no_grad` or `inference_mode`."""
    return torch.inference_mode(False)  # which also turns gradients on
