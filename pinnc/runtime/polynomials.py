"""A network with a polynomial in each cell of a partition: one layer of fixed Legendre features for each cell."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnc.partition import legendre
from pinnc.partition.locator import Locator
from pinnc.runtime.channels import Channels, Orders
from pinnc.runtime.jets import Jet


def _like(tensor: Tensor, values: Any) -> Tensor:
    array = np.array(values)
    return torch.as_tensor(array, dtype=torch.int64 if array.dtype == int else tensor.dtype, device=tensor.device)


@dataclass(frozen=True, eq=False)
class Polynomials:
    """The inputs are the coordinates, and then the implicit surfaces that the locator needs.

    The weights are Legendre coefficients in `(x - centre) @ frame`: cell by cell, and in a cell output by output.
    """

    locator: Locator
    centres: np.ndarray
    frames: np.ndarray
    degrees: np.ndarray
    outputs: int
    is_traced: bool = False  # then no decision may depend on the points, and every degree is evaluated at all of them

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.array([legendre.count(self.centres.shape[1], degree) for degree in self.degrees.tolist()])

    @property
    def units(self) -> int:
        return int(self._counts.sum())

    @property
    def size(self) -> int:
        return self.units * self.outputs

    def footprint(self, channels: Channels, taped: bool) -> int:
        return len(channels) * self.outputs

    @cached_property
    def _groups(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """By degree: its cells, and where their weights are."""
        starts, groups = self.outputs * (np.cumsum(self._counts) - self._counts), {}
        for degree in np.unique(self.degrees).tolist():
            cells = np.flatnonzero(self.degrees == degree)
            places = starts[cells, None] + np.arange(self.outputs * self._counts[cells[0]])
            groups[degree] = cells, places.reshape(len(cells), self.outputs, -1)
        return groups

    def _members(self, points: Tensor, array: Callable[[Any], Tensor]) -> Iterator[tuple[int, Any, Tensor]]:
        """For each degree: its points, as a mask if traced and else by number, and the places of their cells in it."""
        slots = np.zeros(len(self.degrees), int)
        for cells, _ in self._groups.values():
            slots[cells] = np.arange(len(cells))
        if self.is_traced:
            found = self.locator.thoroughly(points.detach(), torch, array)
            for degree in self._groups:
                is_own = array(self.degrees)[found] == degree
                yield degree, is_own, array(slots)[found] * is_own
            return
        cells = self.locator.cells_of(points.detach().cpu().numpy())
        for degree in self._groups:
            if len(rows := np.flatnonzero(self.degrees[cells] == degree)):
                yield degree, array(rows), array(slots[cells[rows]])

    def _values(self, weights: Tensor, points: Tensor, derivatives: Sequence[Orders]) -> Tensor:
        """Of shape (points, derivatives * outputs)."""
        array, dimension = partial(_like, weights), self.centres.shape[1]
        found = torch.zeros_like(points[:, :1]).repeat(1, len(derivatives) * self.outputs)
        for degree, rows, slots in self._members(points, array):
            cells, places = self._groups[degree]
            frames, slopes, coefficients = array(self.frames[cells]), array(legendre.slopes(dimension, degree).mT), []
            for orders in derivatives:
                coefficients.append(weights[array(places)])
                for axis in (axis for axis, order in enumerate(orders) for _ in range(order)):
                    coefficients[-1] = legendre.along(coefficients[-1], frames, axis, slopes)
            offsets = (points if self.is_traced else points[rows])[:, :dimension] - array(self.centres[cells])[slots]
            local = (offsets[:, :, None] * frames[slots]).sum(1)
            products = legendre.values(local * rows[:, None] if self.is_traced else local, degree, torch)
            values = (torch.cat(coefficients, 1)[slots] * products[:, None]).sum(2)
            found = torch.where(rows[:, None], values, found) if self.is_traced else found.index_copy(0, rows, values)
        return found

    def forward(
        self, weights: Tensor, channels: Channels, inputs: Jet, wanted: Collection[int], taped: bool
    ) -> tuple[Jet, None]:
        assert inputs[0] is not None
        out: Jet = [None] * len(channels)
        found = self._values(weights, inputs[0], [channels.orders[i] for i in wanted])
        for i, values in zip(wanted, found.split(self.outputs, 1)):
            out[i] = values
        return out, None
