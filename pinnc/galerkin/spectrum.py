"""The eigenvalues nearest a shift, by a block Krylov method. A block finds every copy of one that is repeated."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pinnc import deadline
from pinnc.galerkin.factor import Factor
from pinnc.galerkin.matrix import BlockMatrix
from pinnc.geometry.levels import Array

_BLOCKS, _MOST_RESTARTS = 4, 12
_SPARE = 4  # vectors of a block beyond those that are wanted, or else half as many again
_HEAVY = 100.0  # times the usual density: the inertia of such a cell counts in the length of a vector
_SPENT = 1e-11  # a direction of which no more than this share is new adds only round-off


class Spectrum(NamedTuple):
    """For each step, `matrix + step * slope` is singular. The shortest come first."""

    steps: Array  # complex
    vectors: Array  # real, in columns; the two of a complex pair span its modes


class Metric:
    """Scales vectors so that their plain length is that by `weights`, or by their inertia where that is far more.

    A cell that reaches to infinity is small in its own coordinate, but a slight error in it has a great inertia.
    """

    def __init__(self, weights: Array, slope: BlockMatrix, is_infinite: bool) -> None:
        self.weights, self._roots, pattern = weights[:, None], list[tuple[slice, Array]](), slope.pattern
        cells, room = np.arange(pattern.count), slope.border.rows.shape[2]
        spans = [slice(cell * room, cell * room + size) for cell, size in enumerate(pattern.sizes.tolist())]
        blocks = [slope.blocks[k][:n, :n] for k, n in zip(pattern.index(cells, cells).tolist(), pattern.sizes)]
        densities = np.array([np.abs(block).max() / weights[at].max() ** 2 for block, at in zip(blocks, spans)])
        usual = np.quantile(densities[densities > 0], 0.25) if is_infinite and densities.any() else np.inf
        for cell in np.flatnonzero(densities > _HEAVY * usual).tolist():
            _, inertias, axes = np.linalg.svd(blocks[cell] / usual)
            rows = np.vstack([np.sqrt(inertias)[:, None] * axes, np.diag(weights[spans[cell]])])
            self._roots.append((spans[cell], np.asarray(np.linalg.qr(rows, mode="r"))))

    def __call__(self, vectors: Array) -> Array:
        found = vectors * self.weights
        for span, root in self._roots:
            found[span] = root @ vectors[span]
        return found

    def random(self, count: int) -> Array:
        """Vectors in which no cell outweighs the others by its inertia."""
        found = np.random.default_rng(0).standard_normal((len(self.weights), count)) * (self.weights > 0)
        for span, root in self._roots:
            found[span] = np.linalg.lstsq(root, found[span] * self.weights[span])[0]
        return found


def _new_directions(block: Array, basis: Array, metric: Metric) -> Array:
    """Orthonormal, and orthogonal to the basis."""
    block, scaled = block / np.linalg.norm(metric(block), axis=0), metric(basis)
    for _ in range(2):  # twice is enough (Kahan)
        block = block - basis @ (scaled.T @ metric(block))
        _, sizes, turns = np.linalg.svd(np.linalg.qr(metric(block), mode="r"))
        block = block @ (turns[sizes > _SPENT].T / sizes[sizes > _SPENT])
    return block


def nearest(
    factor: Factor, slope: BlockMatrix, metric: Metric, count: int, accuracy: float, transposed: bool = False
) -> Spectrum:
    """At least `count`, unless there are no more."""

    def applied(block: Array) -> Array:
        deadline.check()
        return -factor.solve(slope.times(block), transposed)

    width = count + max(_SPARE, count // 2)
    block = applied(metric.random(width))
    for restart in range(_MOST_RESTARTS):
        basis = images = np.empty((len(block), 0))
        for _ in range(_BLOCKS + restart):  # eigenvalues that crowd together need a longer series
            if not (new := _new_directions(block, basis, metric)).size:
                break
            block = applied(new)
            basis, images = np.hstack([basis, new]), np.hstack([images, block])
        values, mixes = np.linalg.eig(metric(basis).T @ metric(images))
        order = np.argsort(-np.abs(values))[:width]
        values, mixes = values[order], mixes[:, order]
        block = images @ (mixes.real + mixes.imag)
        left = np.linalg.norm(metric(images @ mixes[:, :count] - basis @ (mixes * values)[:, :count]), axis=0)
        if np.all(left < accuracy * np.abs(values[:count]) + _SPENT**1.2 * np.abs(values[0])):
            break
    return Spectrum(1 / values.astype(complex), block / np.linalg.norm(block * metric.weights, axis=0))
