"""The weights of a fit. The equations are a constraint, so their weight rises until the answer stops depending on it.

It starts low, where the fields simply follow the data; that keeps a poor first guess from ending in a poor minimum.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pinnc.compiler.plan import Block
from pinnc.runtime.batch import Batch, Linearization, Part
from pinnc.runtime.objective import Objective
from pinnc.runtime.weights import Weights
from pinnc.training.factors import Factor
from pinnc.training.options import Options
import os
_FIRST, _RISE, _LAST = float(os.environ.get("W0",0.03)), 10.0, 1e5  # the factor on the rows of the equations
_STRICTER = 5.0  # an assessment's weight against the fit's, so that it sees what the finite weight still leaves
_RIDGE = 1e-24


class Fit:
    def __init__(self, objective: Objective, options: Options) -> None:
        self.objective, self.aim = objective, options.aim
        self.is_constrained = options.physics_weight is None
        self.weight = _FIRST if options.physics_weight is None else math.sqrt(options.physics_weight)
        observations = objective.plan.problem.observations
        self.measured = {block: observation.measurements for block, observation in zip(objective.data, observations)}
        # Rows come in units of the stated noise, else of the column's spread. This is the noise in those units.
        self.noise = dict.fromkeys(self.measured, 1.0)
        self._spread = {block: block.spread for block in self.measured}
        self.smoothing = 0.1 if any(block.kind == "smoothness" for block in objective.plan.blocks) else 0.0
        self._before = math.inf  # the unweighted loss of the equations, at the weight before this one
        self._is_settled = False
        self._apply()

    @property
    def strictness(self) -> float:
        return self.weight * _STRICTER if self.is_constrained else self.weight or 1.0

    @property
    def unit(self) -> float:
        """Of a weighted data row, in standard deviations. The data's loss is of order one before they are fitted."""
        squares = sum(len(data.values) * (self._spread[block] / self.noise[block]) ** 2 for block, data in self.measured.items())
        return math.sqrt(squares)

    def _apply(self) -> None:
        factors = self.objective.factors
        for block in factors:
            if block.kind == "data":
                factors[block] = math.sqrt(self.objective.measurements) / self.unit / self.noise[block]
            else:
                factors[block] = self.smoothing if block.kind == "smoothness" else self.weight

    def stricter(self, parts: dict[Block, Part]) -> dict[Block, Part]:
        factor = _STRICTER if self.is_constrained else 1.0
        return {b: replace(p, scale=p.scale * factor) if b.kind in ("equation", "condition") else p for b, p in parts.items()}

    def misfits(self, weights: Weights) -> dict[Block, float]:
        """Sums of squares, in the units of the rows."""
        return {b: float(p.values(weights).square().sum()) * self.objective.measurements for b, p in self.objective.data.items()}

    @property
    def is_settled(self) -> bool:
        return self._is_settled

    def reopen(self) -> None:
        """A larger network can bear a higher weight."""
        self._before, self._is_settled = math.inf, False

    def adjust(self, parts: dict[Block, Part], weights: Weights) -> bool:
        """Move the weights on, given a minimum for the present ones. False once they have settled."""
        losses = {block: float(part.values(weights).square().sum()) for block, part in parts.items()}
        changed = self._tighten(sum(loss for block, loss in losses.items() if block.kind != "smoothness"), weights)
        if self.weight >= 1 or not changed:
            changed |= self._reweigh(parts, weights, sum(loss for b, loss in losses.items() if b.kind == "smoothness"))
        self._apply()
        self._is_settled = not changed
        return changed

    def _tighten(self, physics: float, weights: Weights) -> bool:
        """While the data pull the equations off zero, their residual falls as the weight rises. What is left after
        that is the network's own error, and a higher weight would only bend the fit to what the network finds easy.
        """
        if not self.is_constrained or self._before == 0:
            return False
        misfit = sum(m / self.noise[block] ** 2 for block, m in self.misfits(weights).items()) / self.unit**2
        weighted, before, self._before = self.weight**2 * physics, self._before, physics
        # The bias that is left is about the weighted residual over the weight.
        enough = self.weight >= 30 and math.sqrt(physics) < 1e-3 * self.aim
        futile = self.weight >= 1 and physics > before / _RISE**2 and weighted > 1e-3 * misfit
        if futile and physics > before / 2 and self.weight >= _RISE:
            self.weight, self._before = self.weight / _RISE, 0
            return True
        if enough or futile or self.weight >= _LAST or (self.weight >= 1 and physics > before / 2 and weighted > 1e-5 * misfit):
            self._before = 0
            return False
        self.weight *= _RISE
        return True

    def _reweigh(self, parts: dict[Block, Part], weights: Weights, roughness: float) -> bool:
        """Noise that is not stated, and the strength of the smoothing, are those under which the data are likeliest."""
        misfits, old = self.misfits(weights), [*self.noise.values(), self.smoothing or 1.0]
        unstated = [block for block, data in self.measured.items() if data.noise is None]
        if unstated and len(self.measured) > 1:
            noise = {b: math.sqrt(misfits[b] / len(self.measured[b].values)) / self._spread[b] for b in unstated}
            # A column that can be met exactly must not silence the others.
            least = max(1e-2 * max(noise.values()), 1e-3 * self.aim)
            self.noise |= {block: max(noise[block], least) * self._spread[block] for block in unstated}
        if self.smoothing:
            self._apply()
            used = float(self.influence(parts, weights, ("data",))[1].square().sum())
            misfit = sum(misfits[block] / self.noise[block] ** 2 for block in misfits)
            variance = misfit / max(self.objective.measurements - used, 0.5) if unstated else 1.0
            free = len(weights.scalars) + 2  # about as many degrees of freedom escape the penalty
            wanted = math.sqrt(max(used - free, 0.5) * variance / (roughness + 1e-300)) / self.unit
            self.smoothing = min(max(wanted, self.smoothing / 30, 1e-3 * self.aim), 10.0)
        new = [*self.noise.values(), self.smoothing or 1.0]
        ratios = np.log(np.divide(new, old))
        return bool(np.ptp(ratios[:-1]) > 0.02 or abs(ratios[-1]) > 0.1)

    def influence(self, parts: dict[Block, Part], weights: Weights, kinds: tuple[str, ...]) -> tuple[Factor, Tensor]:
        """The factor R of the whole fit, and J/R for the rows of some kinds, on at most as many rows as weights.

        The squares of the latter add up to the degrees of freedom that those rows settle.
        """
        weighted = self.stricter(self.objective.weighted(parts))
        linear = Linearization(Batch(list(weighted.values()), weights), weights)
        factor = Factor(linear, _RIDGE * linear.trace)
        chosen = Linearization(Batch([part for block, part in weighted.items() if block.kind in kinds], weights), weights)
        rows = weights.vector.new_zeros(0, len(weights))
        for slab in chosen.slabs():
            rows = torch.cat([rows, slab])
            rows = torch.linalg.qr(rows, mode="r").R if len(rows) > len(weights) else rows
        return factor, factor.under(rows.T.contiguous()).T
