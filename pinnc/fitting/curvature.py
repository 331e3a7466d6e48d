"""Newton's method for a minimum under the constraints that bind. Second derivatives are differences of the slopes."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import null_space

from pinnc.fitting.model import Prediction
from pinnc.geometry.levels import Array

_FLAT, _LEAST = 1e-7, 1e-3  # a curvature against the largest that is taken for none, and the least that that counts as
_SOFTEST = 1e-5  # against the largest: the least curvature by which a descent is scaled
_SOFTER = 0.1  # against the median: the curvature at most of a direction in which it cannot be told
_TAKES_PART = 0.1  # the share of a constant in a direction, from which it is named


class Curvature:
    """The columns of `moves` are a unit step of each free constant. A row that does not bind has no finite size."""

    def __init__(
        self, best: Prediction, moves: Array, sizes: Array, nudge: float, at: Callable[[Array], Prediction | None]
    ) -> None:
        self._moves, self._rows, self._sizes = moves, np.flatnonzero(np.isfinite(sizes)), sizes
        slopes, hessian = self._slopes(best), np.zeros((moves.shape[1],) * 2)
        weights = np.append(1, np.linalg.lstsq(slopes[1:].T, -slopes[0])[0])
        for row, move in zip(hessian, moves.T):
            if moved := at(best.constants[0] + nudge * move):
                row += weights @ (self._slopes(moved) - slopes) / nudge
        self._hessian, noise = (hessian + hessian.T) / 2, float(np.linalg.norm(hessian - hessian.T))
        along = null_space(slopes[1:]) if slopes[1:].size else np.eye(len(hessian))
        curvatures, vectors = np.linalg.eigh(along.T @ self._hessian @ along)
        self._largest = largest = np.abs(curvatures).max(initial=_LEAST)
        self.least = max(_FLAT * largest, noise / math.sqrt(max(len(hessian), 1)))
        # One wild entry can hide all the others. What is hidden is then taken to be softer than the usual one.
        self._hidden = (
            min(self.least, max(_SOFTER * float(np.median(np.abs(curvatures))), _FLAT * _LEAST)) if along.size else 1.0
        )
        kept, self._level = (along @ vectors[:, (curvatures > self.least) == side] for side in (True, False))
        self._inverse, self._across = kept / curvatures[curvatures > self.least] @ kept.T, np.linalg.pinv(slopes[1:])
        self.is_flat = np.abs(np.sign(moves)) @ np.linalg.norm(self._level, axis=1) > _TAKES_PART
        self.is_saddle = bool(curvatures.min(initial=0) < -max(math.sqrt(nudge) * largest, 3 * noise))
        # How far each constant follows an error of one size in the slopes and the constraints.
        self.response = np.abs(moves) @ (np.abs(self._inverse).sum(1) + np.abs(self._across).sum(1))

    @property
    def whitened(self) -> Array:
        """Columns of moves along which the curvature is about one."""
        curvatures, vectors = np.linalg.eigh(self._hessian)
        return (
            self._moves @ vectors / np.sqrt(np.maximum(np.abs(curvatures), max(self.least, _SOFTEST * self._largest)))
        )

    def _slopes(self, found: Prediction) -> Array:
        return (found.slopes @ self._moves / self._sizes[:, None])[self._rows]

    def _pull(self, found: Prediction) -> Array:
        """The slope of the objective along the constraints."""
        slopes = self._slopes(found)
        return slopes[0] - slopes[1:].T @ np.linalg.lstsq(slopes[1:].T, slopes[0])[0]

    def step(self, found: Prediction) -> Array:
        """It leaves alone the directions whose curvature cannot be told."""
        onto = -self._across @ (found.values / self._sizes)[self._rows[1:]]
        return self._moves @ (onto - self._inverse @ (self._pull(found) + self._hessian @ onto))

    def undecided(self, found: Prediction) -> Array:
        """The least step that those directions still call for."""
        return -self._moves @ self._level @ (self._level.T @ self._pull(found)) / self._hidden
