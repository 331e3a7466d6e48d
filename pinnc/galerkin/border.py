"""The equations that belong to no cell, and their rows in the Jacobian.

Their unknowns are the unknown constants, the functionals, and a multiplier for each constraint. A constraint, such as
`p(0, 0) = 0` or `integral(u) = 0`, fixes what the equations leave free. Its multiplier is a force that must turn out to
be zero.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from pinnc.galerkin.functionals import Places, by_weights
from pinnc.galerkin.panels import Compiled, Values
from pinnc.galerkin.space import Space
from pinnc.geometry.levels import Array
from pinnc.partition import legendre

_SPREAD = 2  # the degree of the polynomials by which the force of a constraint acts


class ScalarEquations:
    """In order: those that settle the constants, those that define the functionals, and the constraints."""

    def __init__(self, compiled: Compiled, space: Space, places: Places) -> None:
        self._compiled, self._form, self._space = compiled, compiled.form, space
        self._shape, self._constants = (len(space), len(self._form.fields), space.size), len(self._form.starts)
        self.places = [list(places.of(functional)) for functional in self._form.functionals]

    def __len__(self) -> int:
        return len(self._form.units) + len(self._form.constraints)

    def shares(self, values: Values) -> Array:
        """What each cell adds to each functional."""
        found = np.zeros((len(self.places), len(self._space)))
        for row, places, expression in zip(found, self.places, self._compiled.functionals):
            for panels in places:
                [samples, *_], [integrand] = panels.sides, panels.state(values).run(expression.value)
                row += np.bincount(samples.cells, (integrand * samples.panels.weights).sum(1), len(row))
        return found

    def _relations(self, scalars: Array) -> Array:
        """Those that settle constants and then the constraints: each one's value, and its slopes by the scalars."""
        found = self._compiled.relations.on(dict(zip(self._form.scalar_names, scalars)))
        return np.reshape(found, (-1, 1 + len(scalars)))

    def residual(self, values: Values, held: Array | None) -> Array:
        """`held` has values for the constants, if nothing else is to settle them."""
        scalars, count = values.scalars, self._constants
        settling, constraints = np.split(self._relations(scalars)[:, 0], [len(self._form.relations)])
        definitions = self.shares(values).sum(1) - scalars[count:]
        return np.concatenate([settling if held is None else scalars[:count] - held, definitions, constraints])

    def _slopes(self, values: Values) -> tuple[Array, Array]:
        """Of each functional: by the weights, and by the scalars."""
        slopes = np.zeros((len(self.places), *self._shape))
        by_scalars = np.zeros((len(self.places), len(values.scalars)))
        for k, (places, expression) in enumerate(zip(self.places, self._compiled.functionals)):
            parts = [(panels, panels.state(values).stacked(expression.slopes)) for panels in places]
            slopes[k] = by_weights(self._space, self._shape[1], expression, parts)
            for panels, each in parts:
                by_scalars[k] += np.tensordot(panels.sides[0].panels.weights, each[..., len(expression.leaves) :])
        return slopes, by_scalars

    def jacobian(self, values: Values, held: Array | None) -> tuple[Array, Array]:
        """The rows, shaped as weights, and the corner."""
        (by_cells, by_scalars), count, scalars = self._slopes(values), self._constants, len(values.scalars)
        rows, corner, unit = np.zeros((len(self), *self._shape)), np.zeros((len(self), len(self))), np.eye(scalars)
        settling, constraints = np.split(self._relations(values.scalars)[:, 1:], [len(self._form.relations)])
        rows[count:scalars] = by_cells
        slopes = np.vstack([settling if held is None else unit[:count], by_scalars - unit[count:], constraints])
        corner[:, :scalars] = slopes * self._form.units
        return rows, corner

    @cached_property
    def forces(self) -> Array:
        """Of a unit of each multiplier, shaped as weights.

        A force at a point would make the fields singular there. So each is spread over the domain as the polynomial
        that does the same work as its constraint's row on any low polynomial, such as a level or a rigid motion. Only
        a post under the corner of a plate acts at its point.
        """
        if not self._form.constraints:
            return np.zeros((0, *self._shape))
        zero = Values(self._space, np.zeros(self._shape), self._form.units)
        slopes = self._relations(zero.scalars)[len(self._form.relations) :, 1 + self._constants :]
        rows = np.tensordot(slopes, np.nan_to_num(self._slopes(zero)[0], posinf=0, neginf=0), 1)  # it is linear
        space, low, high = self._space, self._space.partition.low, self._space.partition.high
        smooth = space.projected(
            lambda at: legendre.values((2 * at.panels.points - low - high) / (high - low), _SPREAD)
        )
        loads = smooth * space.volumes[:, None, None]
        works, gram = np.einsum("kcfn,cjn->kfj", rows, smooth), np.einsum("cin,cjn->ij", loads, smooth)
        spread = np.einsum("kfj,cjn->kcfn", works @ np.linalg.pinv(gram, hermitian=True), loads)
        spread[np.flatnonzero(self._form.posts)] = rows[np.flatnonzero(self._form.posts)]
        return spread
