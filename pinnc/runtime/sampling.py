"""Where the rows of a block are evaluated."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch

from pinnc.compiler.plan import Block
from pinnc.compiler.probe import Columns, pooled
from pinnc.compiler.trial.terms import Focus
from pinnc.geometry.patches import Patch

METHODS = ("sobol", "latin", "uniform")
WEIGHT = "weight:"  # the column that multiplies the rows at each point
_FOCUSED = 4  # one point in this many is drawn towards a focus


class Sampler:
    def __init__(self, foci: Sequence[Focus], method: str, rng: np.random.Generator) -> None:
        self.foci, self.method, self.rng = foci, method, rng
        self._engines: dict[int, torch.quasirandom.SobolEngine] = {}

    def unit(self, count: int, dimension: int) -> np.ndarray:
        """Fresh points in the unit cube."""
        if self.method == "uniform" or not dimension:
            return self.rng.random((count, dimension))
        if self.method == "latin":
            cells = self.rng.permuted(np.tile(np.arange(count), (dimension, 1)), axis=1).T
            return (cells + self.rng.random((count, dimension))) / count
        if dimension not in self._engines:
            self._engines[dimension] = torch.quasirandom.SobolEngine(dimension)
        points = self._engines[dimension].reset().draw(count, dtype=torch.float64).numpy()
        return (points + self.rng.random(dimension)) % 1  # a random shift keeps the points evenly spread

    def even(self, patches: Sequence[Patch], count: int) -> Columns:
        """A small patch gets more than its share, as it may matter as much as a large one."""
        shares = np.sqrt([patch.share for patch in patches]) if len(patches) > 1 else np.ones(1)
        return pooled([patch.sample(math.ceil(count * s), self.unit) for patch, s in zip(patches, shares / shares.sum())])

    def draw(self, block: Block, count: int) -> Columns:
        """Even points, some of them moved towards the places where the solution is known to be steep."""
        points = {name: np.array(column) for name, column in self.even(block.patches, count).items()}
        count = len(next(iter(points.values())))
        points[WEIGHT] = np.ones(count)
        for k, focus in enumerate(self.foci if block.dimension else ()):
            index = np.arange(_FOCUSED * k, count, _FOCUSED * len(self.foci))
            shrink = focus.depth ** self.rng.random(len(index))
            moved = {
                name: centre + (points[name][index] - centre) * shrink ** (2 if name == focus.parabolic else 1)
                for name, centre in focus.position
            }
            kept = self._move(block, points, index, moved)
            points[WEIGHT][index[kept]] = shrink[kept] ** (min(len(moved), 2) / 2)
        return points

    def near(self, block: Block, points: Columns) -> Columns:
        """Points at all small distances from the given ones, to follow a residual into a narrow feature."""
        domain, points = block.patches[0].domain, {name: column.copy() for name, column in points.items()}
        count = len(points[WEIGHT])
        reach = 0.1 * 1e-3 ** self.rng.random(count) ** 2
        surfaces = [surface for patch in block.patches if (surface := patch.surface or patch.interface)]
        pinned = {name for names in (*(p.fixed for p in block.patches), *(s.names for s in surfaces)) for name in names}
        moved = {
            name: points[name] + reach * domain[name].axis.size * self.rng.standard_normal(count)
            for name in domain.names
            if name not in pinned
        }
        self._move(block, points, np.arange(count), moved)
        return points

    def _move(self, block: Block, points: Columns, index: np.ndarray, moved: Columns) -> np.ndarray:
        """Moves those points that then still lie on the patch where they were. Returns which they are."""
        names = block.patches[0].domain.names
        before = {name: points[name][index] for name in names}
        after = before | moved
        kept = np.zeros(len(index), bool)
        for patch in block.patches:
            curved = (surface := patch.surface or patch.interface) and surface.kind != "plane"
            if not curved or set(surface.names).isdisjoint(moved):
                kept |= patch.contains(after) & (patch.contains(before) if len(block.patches) > 1 else True)
        for name, column in moved.items():
            kept &= (column >= block.patches[0].domain[name].low) & (column <= block.patches[0].domain[name].high)
        for name, column in moved.items():
            points[name][index[kept]] = column[kept]
        return kept
