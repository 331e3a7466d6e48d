"""Values and derivatives of what was solved for, each from the piece that holds the point."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch

from pinnc.compiler.probe import rule_columns
from pinnc.compiler.statements import FAR
from pinnc.geometry.domain import Domain
from pinnc.graph.calculus import inline
from pinnc.graph.nodes import read, variable
from pinnc.runtime.backend import Torch
from pinnc.runtime.batch import Part
from pinnc.runtime.formula import Formula
from pinnc.runtime.weights import Weights
from pinnc.solution.points import Columns
from pinnc.training.result import Piece, Pieces

Derivative = tuple[str, tuple[int, ...]]  # a name, and an order for each of its arguments

CHUNK = 32_768  # points that go through a formula at once
STEP = 1e-4  # of the central differences in the weights, in standard deviations


def _variants(piece: Piece, changes: int) -> list[Weights]:
    """The trained weights, or else a step to each side of them along each row of the spread."""
    weights = piece.weights
    if not changes:
        return [weights]
    steps = weights.vector.new_zeros(changes, len(weights))
    if piece.spread is not None:
        steps[: len(piece.spread)] = STEP * piece.spread.to(steps)
    return [weights.moved(sign * step) for step in steps for sign in (1, -1)]


class Fields:
    """Every result has a leading axis of variants: one, or with `varied` two for each row of the spread."""

    def __init__(self, pieces: Pieces, domain: Domain, order: int, varied: bool = False) -> None:
        self.domain, self.order, self.varied, self._pieces = domain, order, varied, pieces
        changes = max(len(() if piece.spread is None else piece.spread) for piece in pieces.pieces) * varied
        self._weights = [_variants(piece, changes) for piece in pieces.pieces]
        self.variants = len(self._weights[0])
        self._formulas: dict[tuple[int, tuple[Derivative, ...]], Formula] = {}

    def arguments(self, name: str) -> tuple[str, ...]:
        return self._pieces.pieces[-1].ansatz.functions[name][0]

    def values(self, derivatives: Sequence[Derivative], points: Columns) -> np.ndarray:
        """Of shape (derivatives, variants, points), for functions whose arguments are the keys of `points`."""
        points = {name: self._finite(name, column) for name, column in points.items()}
        axis, joints = self._pieces.axis, self._pieces.joints
        if axis is None or axis not in points:
            return self._on_piece(len(joints), tuple(derivatives), points)
        owners = np.searchsorted(joints, points[axis])
        found = np.empty((len(derivatives), self.variants, len(owners)))
        for owner in np.unique(owners).tolist():
            rows = np.flatnonzero(owners == owner)
            found[..., rows] = self._on_piece(owner, tuple(derivatives), {n: c[rows] for n, c in points.items()})
        return found

    def _finite(self, name: str, column: np.ndarray) -> np.ndarray:
        coordinate = self.domain[name]
        far = FAR * coordinate.reach
        return column if math.isfinite(coordinate.high - coordinate.low) else np.clip(column, -far, far)

    def _formula(self, index: int, derivatives: tuple[Derivative, ...]) -> Formula:
        if (index, derivatives) not in self._formulas:
            ansatz = self._pieces.pieces[index].ansatz
            leaves = [read(name, orders, [*map(variable, self.arguments(name))]) for name, orders in derivatives]
            self._formulas[index, derivatives] = Formula(inline(leaves, ansatz.functions), ansatz, Torch(), False)
        return self._formulas[index, derivatives]

    @torch.no_grad()
    def _on_piece(self, index: int, derivatives: tuple[Derivative, ...], points: Columns) -> np.ndarray:
        formula = self._formula(index, derivatives)
        rules = rule_columns(formula.rules, self.domain, self.order)
        count, step = max(map(len, points.values()), default=1), max(1, CHUNK // nodes_in(rules))
        found = np.empty((len(derivatives), self.variants, count))
        for start in range(0, count, step):
            rows = slice(start, start + step)
            at = formula.prepare({name: column[rows] for name, column in points.items()}, rules)
            part = Part(formula, at, torch.ones(1, 1, dtype=torch.float64).expand(len(derivatives), at.count))
            for variant, weights in enumerate(self._weights[index]):
                found[:, variant, rows] = part.values(weights).numpy()
        return found


def nodes_in(rules: Columns) -> int:
    """The most values that quadratures make of one point. Only those of different depths can nest."""
    by_depth: dict[str, int] = {}
    for name, column in rules.items():
        depth = name.partition("/")[0]
        by_depth[depth] = max(by_depth.get(depth, 1), len(column))
    return math.prod(by_depth.values())
