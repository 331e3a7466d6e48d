"""How closely the conditions hold that the error estimate cannot vouch for.

One that is `hard` must hold to round-off. One on an axis, at infinity or on a pressure is not imposed, so it may
not hold at all.
"""

from __future__ import annotations

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pinnc.compiler.form.form import Condition
from pinnc.compiler.form.integrands import Slot
from pinnc.galerkin.discrete import DiscreteProblem
from pinnc.galerkin.integrals import State
from pinnc.galerkin.lifting import Lifted
from pinnc.galerkin.panels import BoundaryPanels
from pinnc.geometry.levels import Array
from pinnc.graph.calculus import partials
from pinnc.graph.program import Program
from pinnc.partition import legendre


class Misses(NamedTuple):
    """Against the terms of a condition: the largest at any node, and the largest root mean square."""

    hard: float
    unimposed: float
    condition: Condition | None  # the one that is missed by that much


@np.errstate(all="ignore")
def _shares(condition: Condition, panels: BoundaryPanels, polynomials: Lifted, units: Array, is_hard: bool) -> Array:
    """Round-off grows with the level of a field, whereas its error is measured against its variation."""
    [side], degree, by_leaf = panels.sides, int(polynomials.degrees.max()), partials(condition.residual)
    space, lengths = side.space, side.space.partition.high - side.space.partition.low
    coefficients = polynomials.coefficients[..., : legendre.count(space.dimension, degree)]
    fields = cache(partial(space.differentiated, coefficients, degree=degree))
    state = State([space.samples(side.panels, side.cells, degree)], panels.columns, fields)
    outputs = state.stacked(Program([condition.residual, *by_leaf.values(), *by_leaf]))
    residuals, slopes, values = np.split(np.abs(outputs), [1, 1 + len(by_leaf)], 2)
    least = [units[slot.field] / np.prod(lengths**slot.orders) for slot in map(Slot.of, by_leaf)]
    return np.nan_to_num(residuals[..., 0] / (slopes * (is_hard * values + least)).sum(2), nan=np.inf)


def misses(problem: DiscreteProblem, solved: Lifted, lifted: Lifted, units: Array) -> Misses:
    """The problem has numbers in place of its scalars. A value on an axis must be right before it is lifted."""

    hard, unimposed, worst = 0.0, 0.0, None
    for c, condition in enumerate(problem.form.conditions):
        sums = np.zeros(2)
        for panels in problem.boundary:
            if condition.is_hard and (own := panels.applies[:, c]).any():
                hard = max(hard, float(_shares(condition, panels, lifted, units, True)[own].max()))
            if (own := panels.applies[:, c] & ~panels.imposes[:, c]).any():
                shares = _shares(condition, panels, solved if condition.is_essential else lifted, units, False)[own]
                weights = panels.sides[0].panels.weights[own]
                sums += np.sum(weights * np.minimum(shares, 1) ** 2), weights.sum()
        if (missed := math.sqrt(sums[0] / (sums[1] or 1))) > unimposed:
            unimposed, worst = missed, condition
    return Misses(hard, unimposed, worst)
