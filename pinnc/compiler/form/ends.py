"""Ends of coordinates that need no condition: those of a period, and axes such as r = 0.

Near an axis an equation is `u_rr + m*u_r/r`, times anything. If m >= 1, only one of its two solutions is bounded.
Weighted so that it becomes `diff(r^m*u_r, r)`, it has no flux on the axis, and the weak form picks that solution.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pinnc.compiler.form.fluxes import Balance, Localiser, NoWeakForm
from pinnc.compiler.probe import rms, sample_at
from pinnc.geometry.domain import Coordinate, Domain
from pinnc.graph.calculus import partials, rewrite
from pinnc.graph.nodes import FALSE, TRUE, ZERO, Node, read, select, variable

_NEAR = 1e-10  # of the length of a coordinate: the distance from an end at which limits are taken
_DIGITS = 3  # to which a power is known from those

End = tuple[str, float]


def _inwards(c: Coordinate, end: float) -> float:
    return c.axis.size if end == c.low else -c.axis.size


def _is_there(balance: Balance, c: Coordinate, end: float, domain: Domain, scalars: Localiser) -> np.ndarray:
    """At which points beside an end an equation holds."""
    return (
        scalars.probed([select(balance.holds, 1, 0)], sample_at(domain, c.name, end + _NEAR * _inwards(c, end)))[0] > 0
    )


def _limits(balance: Balance, field: str, c: Coordinate, end: float, domain: Domain, scalars: Localiser) -> list[float]:
    """For one field in an equation: m, and the power of the distance that multiplies its highest derivative.

    Empty unless both are the same all along the side.
    """
    slopes, point, order = partials(balance.residual), [*map(variable, domain.names)], balance.half_order + 1
    leaves = (read(field, [n * (name == c.name) for name in domain.names], point) for n in (order, order - 1))
    coefficients = [slopes.get(leaf, ZERO) for leaf in leaves]
    if c.name not in coefficients[0].variables | coefficients[1].variables:
        return []
    step = _NEAR * _inwards(c, end)
    (top, lower), (further, beyond) = (
        scalars.probed(coefficients, sample_at(domain, c.name, end + k * step)) for k in (1, 2)
    )
    with np.errstate(all="ignore"):
        ratios = np.array([step * lower / top, 2 * step * beyond / further, np.log2(further / top)])
    if not (is_there := _is_there(balance, c, end, domain, scalars)).any():
        return []
    found = ratios[:2, is_there].ravel(), ratios[2, is_there]
    is_even = all(np.ptp(values) < 10.0**-_DIGITS for values in found)
    return [round(float(values[0]), _DIGITS) for values in found] if is_even else []


def with_axes(balances: list[Balance], domain: Domain, scalars: Localiser) -> tuple[list[Balance], list[End]]:
    """The equations with their weights, and the ends that are axes."""
    primal, axes = [balance.field for balance in balances if balance.half_order], list[End]()
    ends = ((c, end) for c in domain.coordinates if not c.periodic for end in (c.low, c.high) if math.isfinite(end))
    for c, end in ends if all(balance.half_order < 2 for balance in balances) else ():
        powers = []
        for balance in balances:  # a constraint such as `u_r + u/r + w_z = 0` is weighted likewise
            found = (
                _limits(balance, f, c, end, domain, scalars) for f in ([balance.field] * balance.half_order or primal)
            )
            m, power = next((limits for limits in found if limits and limits[0] >= 1), (math.nan, math.nan))
            counts = balance.is_elliptic and _is_there(balance, c, end, domain, scalars).any()
            powers.append(m - power if counts else None)
        if (known := [power for power in powers if power is not None]) and np.isfinite(known).all():
            distance = (variable(c.name) - end) / _inwards(c, end)
            balances, axes = (
                [b.times(distance ** (power or 0)) for b, power in zip(balances, powers)],
                [*axes, (c.name, end)],
            )
    return balances, axes


def check_periods(balances: Sequence[Balance], domain: Domain, scalars: Localiser) -> None:
    """A flux passes from one end of a period into the other. So its formula must be periodic, but for its tests.

    Else it is not clear what is meant: `diff(p - x, x)` would have a delta there.
    """
    fluxes = [flux for balance in balances for flux in balance.fluxes.values()]

    def decided(truth: Node) -> list[Node]:
        return rewrite(fluxes, lambda node: truth if node.op == "positive" and not node.trained else node)

    def agree(nodes: list[Node], c: Coordinate) -> bool:
        low, high = (scalars.probed(nodes, sample_at(domain, c.name, end)) for end in (c.low, c.high))
        return all(rms(a - b) <= 1e-9 * rms(a) for a, b in zip(low, high))

    for c in domain.coordinates:
        if c.periodic and not agree(fluxes, c) and not agree([*decided(TRUE), *decided(FALSE)], c):
            raise NoWeakForm(f"a flux is not periodic in {c.name}")
