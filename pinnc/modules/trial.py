"""Trial functions in torch from the coordinates on, so that autograd can differentiate by those too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from pinnc.ansatz import Ansatz
from pinnc.compiler.probe import rule_columns
from pinnc.geometry.domain import Domain
from pinnc.graph.nodes import Node, read, reads
from pinnc.graph.program import Program, lay_out, rule_axes, rules_in
from pinnc.runtime.backend import Torch, guarded
from pinnc.runtime.jets import Jet
from pinnc.runtime.sites import sites_of
from pinnc.runtime.weights import Weights


class TrialFunctions:
    def __init__(self, bodies: Sequence[Node], ansatz: Ansatz, domain: Domain, order: int, backend: Torch) -> None:
        self._axes = rule_axes(bodies)
        self._rules = {name: backend.array(c) for name, c in rule_columns(rules_in(bodies), domain, order).items()}
        self._sites = sites_of(reads(*bodies), ansatz)
        self._features = [node for site in self._sites for channel in site.inputs for node in channel or ()]
        self._inputs = Program(guarded(self._features), backend, axes=self._axes)
        self._bodies = Program(guarded(bodies), backend, axes=self._axes)

    def __call__(self, weights: Weights, points: Mapping[str, Tensor]) -> list[Tensor]:
        """For flat columns, a flat column each: of one entry, if it is the same at all points."""
        columns = lay_out(points, self._rules, self._axes)
        feature = dict(zip(self._features, self._inputs.on(columns)))
        value = {read(name): weights.vector[i] for i, name in enumerate(weights.scalars)}
        for site in self._sites:
            shape = torch.broadcast_shapes(
                (1,) * (1 + len(self._axes)), *(feature[n].shape for n in site.inputs[0] or ())
            )
            inputs: Jet = [
                torch.stack([feature[node].expand(shape) for node in channel], -1).flatten(0, -2) if channel else None
                for channel in site.inputs
            ]
            name = site.network.name
            value |= site.read(weights.kernels[name], weights.groups[name], inputs, shape, False)[0]
        return [found.reshape(-1) for found in self._bodies.on(columns, value.__getitem__)]
