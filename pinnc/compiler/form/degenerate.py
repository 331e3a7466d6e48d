"""Diffusion whose conductivity vanishes with its field, as in a porous medium."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pinnc.compiler.form.fluxes import Balance
from pinnc.graph.calculus import derivative, partials
from pinnc.graph.intervals import IntervalBounds
from pinnc.graph.nodes import ZERO, positive, select


def with_positive_conductivity(balance: Balance, names: Sequence[str]) -> Balance:
    """Polynomials dip below zero ahead of a front, where a negative conductivity would make the dip grow.

    So it counts by its absolute value. Were it negative in the true solution, the check of the lines would fail.
    """
    for path, flux in balance.fluxes.items() if balance.is_by_parts and balance.capacity is not ZERO else ():
        along = (balance.field, tuple(int(axis == path[0]) for axis in range(len(names))))
        for gradient, slope in partials(flux).items():  # the flux runs against the gradient
            if gradient.key == along and slope.trained and not IntervalBounds([slope])({})[slope][1] <= 0:
                extra = select(positive(slope), -2 * slope * gradient, 0)
                residual = balance.residual + derivative(extra, names[path[0]])
                balance = replace(balance, residual=residual, fluxes=balance.fluxes | {path: flux + extra})
    return balance
