"""How far along an infinite interval a bound state extends: to its turning point, where it stops oscillating."""

from __future__ import annotations

import math
from dataclasses import replace

from pinnc.compiler.analysis.sizes import with_sizes
from pinnc.compiler.analysis.spectrum import from_data, with_operator
from pinnc.compiler.lowering import lower_system
from pinnc.system import System

_RATIO, _MOST_STEPS = 1.5, 16


def past_turning_points(system: System) -> System:
    """With reaches at which the frozen equations no longer oscillate. If they do everywhere, it is unchanged."""
    wider = system
    for _ in range(_MOST_STEPS):
        problem, domain = lower_system(wider), wider.domain
        frequencies = with_operator(problem, with_sizes(problem, from_data(problem))).frequencies
        short = [c for c in domain.coordinates if math.isinf(c.high - c.low) and frequencies[c.name]]
        if not short:
            return wider
        coordinates = tuple(replace(c, reach=_RATIO * c.reach) if c in short else c for c in domain.coordinates)
        wider = replace(wider, domain=replace(domain, coordinates=coordinates))
    return system
