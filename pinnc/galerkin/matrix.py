"""Matrices with a dense block for each pair of neighbouring cells, and their multifrontal LU factors.

SuperLU orders the cells, and LAPACK eliminates a few of them at a time (Duff and Reid, 1983). With blocks this large,
that is several times quicker than a sparse factorisation of single entries, and it can be interrupted.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pinnc import deadline
from pinnc.galerkin.space import segment_sum
from pinnc.geometry.levels import Array

_FEW_PIVOTS = 96  # a front with fewer costs more in Python than in arithmetic
_PADDING = 1.15  # a front joins its parent if that makes it no more than this much wider


class Singular(ArithmeticError):
    """A matrix has no inverse, or entries that are not finite."""


class Front(NamedTuple):
    """Cells that are eliminated together. The last front has none left over, and takes the border's pivots too."""

    pivots: list[int]
    rest: list[int]  # the cells that they couple, in the order of elimination
    children: list[int]  # earlier fronts
    blocks: list[tuple[int, int, int]]  # the number, row and column of each block that enters here


def _minimum_degree(count: int, rows: Array, columns: Array) -> Array:
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    graph = csc_array((np.where(rows == columns, count + 1.0, -1.0), (rows, columns)))
    return splu(graph, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}).perm_c


class Pattern:
    """Which blocks are not zero, and the fronts in which to eliminate them. `sizes` has the unknowns of each cell."""

    def __init__(self, sizes: Array, neighbours: Array) -> None:
        self.count, own = len(sizes), np.arange(len(sizes))
        self._keys = np.unique(np.append(neighbours, own) * self.count + np.append(neighbours[:, ::-1], own))
        self.rows, self.columns = np.divmod(self._keys, self.count)
        self.fronts = self._fronts(sizes.tolist())
        widths = np.array([[sizes[front.pivots].sum(), sizes[front.rest].sum()] for front in self.fronts], float)
        self.entries = float(widths[:, 0] @ (widths[:, 0] + 2 * widths[:, 1]) + 2 * widths.sum(1).max() ** 2)
        self.operations = float(2 * widths[:, 0] @ widths.sum(1) ** 2)

    def index(self, rows: Array, columns: Array) -> Array:
        """Of the blocks of some pairs of cells."""
        return np.searchsorted(self._keys, rows * self.count + columns)

    def _fronts(self, sizes: list[int]) -> list[Front]:
        rank = _minimum_degree(self.count, self.rows, self.columns).tolist()
        entering: list[list[tuple[int, int, int]]] = [[] for _ in sizes]
        for block in zip(range(len(self.rows)), self.rows.tolist(), self.columns.tolist()):
            entering[min(block[1:], key=rank.__getitem__)].append(block)
        waiting: list[list[Front]] = [[] for _ in sizes]  # by the first cell that each leaves over
        done: list[Front] = []
        last = Front([], [], [], [])

        def width(cells: list[int]) -> int:
            return sum(map(sizes.__getitem__, cells))

        def absorb(front: Front, child: Front) -> None:
            front.pivots[:0] = child.pivots
            front.children.extend(child.children)
            front.blocks.extend(child.blocks)

        for cell in np.argsort(rank).tolist():
            coupled = {column for _, _, column in entering[cell]}.union(*(child.rest for child in waiting[cell]))
            front = Front([cell], sorted(coupled - {cell}, key=rank.__getitem__), [], entering[cell])
            for child in sorted(waiting[cell], key=lambda child: -len(child.rest)):
                pivots, own = width(front.pivots), width(child.pivots)
                if own + pivots < _FEW_PIVOTS or own + pivots + width(front.rest) < _PADDING * (
                    own + width(child.rest)
                ):
                    absorb(front, child)
                else:
                    front.children.append(len(done))
                    done.append(child)
            if front.rest:
                waiting[front.rest[0]].append(front)
            else:
                absorb(last, front)
        return [*done, last]


class Border(NamedTuple):
    """The dense part of a matrix: that of the unknowns and equations that belong to no cell."""

    rows: Array  # below the blocks: (rows, cells, room for each)
    columns: Array  # beside them, with the same shape
    corner: Array


@dataclass(frozen=True, eq=False)
class BlockMatrix:
    pattern: Pattern
    stacks: list[tuple[Array, Array]]  # the numbers of some blocks, and those blocks, padded to one size
    border: Border

    @cached_property
    def blocks(self) -> dict[int, Array]:
        return {number: block for numbers, stack in self.stacks for number, block in zip(numbers.tolist(), stack)}

    def times(self, vector: Array) -> Array:
        pattern, (rows, columns, corner) = self.pattern, self.border
        by_cell, scalars = vector[: len(vector) - len(rows)].reshape(rows.shape[1:]), vector[len(vector) - len(rows) :]
        product = np.tensordot(scalars, columns, 1)
        for numbers, stack in self.stacks:
            parts = stack @ by_cell[pattern.columns[numbers], : stack.shape[1], None]
            product[:, : stack.shape[1]] += segment_sum(parts[..., 0], pattern.rows[numbers], pattern.count)
        return np.append(product, np.tensordot(rows, by_cell) + corner @ scalars)


def _runs(starts: list[int], sizes: list[int]) -> list[tuple[slice, slice]]:
    """Blocks that lie end to end in an update and go to `starts`, joined where they stay neighbours."""
    runs: list[list[int]] = []
    for start, offset, size in zip(starts, accumulate(sizes, initial=0), sizes):
        if runs and runs[-1][0] + runs[-1][2] == start:
            runs[-1][2] += size
        else:
            runs.append([start, offset, size])
    return [(slice(start, start + size), slice(offset, offset + size)) for start, offset, size in runs]


class Factor:
    """Of the part of a matrix that belongs to the first `sizes[cell]` unknowns of each cell."""

    def __init__(self, matrix: BlockMatrix, sizes: Array) -> None:
        self.matrix, fronts, border = matrix, matrix.pattern.fronts, matrix.border
        extra, count, width = border.rows.shape
        lengths = [*sizes.tolist(), extra]  # the border is one more cell, which every front leaves over
        unknowns = [np.arange(cell * width, cell * width + size) for cell, size in enumerate(lengths)]
        self._steps: list[tuple[Array, ...]] = []
        updates: dict[int, Array] = {}
        for number, front in enumerate(fronts):
            deadline.check()
            cells = [*front.pivots, *front.rest, count]
            *offsets, end = accumulate(map(lengths.__getitem__, cells), initial=0)
            start, dense = dict(zip(cells, offsets)), np.zeros((end, end))
            for block, row, column in front.blocks:
                i, j, m, n = start[row], start[column], lengths[row], lengths[column]
                dense[i : i + m, j : j + n] = matrix.blocks[block][:m, :n]
            for cell in front.pivots if extra else ():
                span, n = slice(start[cell], start[cell] + lengths[cell]), lengths[cell]
                dense[-extra:, span], dense[span, -extra:] = border.rows[:, cell, :n], border.columns[:, cell, :n].T
            if extra and not front.rest:
                dense[-extra:, -extra:] = border.corner
            for child in front.children:
                left, update = [*fronts[child].rest, *[count] * bool(extra)], updates.pop(child)
                runs = _runs([start[cell] for cell in left], [lengths[cell] for cell in left])
                for target, source in runs:
                    for across, along in runs:
                        dense[target, across] += update[source, along]
            k = offsets[len(front.pivots)] if front.rest else end
            index = np.concatenate([unknowns[cell] for cell in cells])
            inverse, lower = _inverse(dense[:k, :k]), dense[k:, :k].copy()
            upper = inverse @ dense[:k, k:]
            updates[number] = update = lower @ upper
            np.subtract(dense[k:, k:], update, out=update)
            self._steps.append((index[:k], index[k:], inverse, lower, upper))

    def solve(self, vector: Array, transposed: bool = False) -> Array:
        """Entries beyond the sizes of the cells are ignored, and come back as zero."""
        work, found = vector.copy(), np.zeros_like(vector)
        for pivots, rest, inverse, lower, upper in self._steps:
            if transposed:
                work[rest] -= work[pivots] @ upper
            else:
                work[pivots] = solved = inverse @ work[pivots]
                work[rest] -= lower @ solved
        for pivots, rest, inverse, lower, upper in reversed(self._steps):
            known = found[rest]
            found[pivots] = (work[pivots] - known @ lower) @ inverse if transposed else work[pivots] - upper @ known
        return found


def _inverse(block: Array) -> Array:
    """The rows have the units of their equations, so they are scaled before any is chosen as a pivot."""
    scales = np.abs(block).max(1)
    if not 0 < scales.min() <= scales.max() < np.inf:
        raise Singular
    try:
        return np.linalg.inv(block / scales[:, None]) / scales
    except np.linalg.LinAlgError as error:
        raise Singular from error
