"""A last look where even points never fall: very close to each side, and very far along an infinite interval.

A condition that no solution can meet is met all the same by a network that jumps there.
"""

from __future__ import annotations

import math

import numpy as np

from pinnc.compiler.trial.axes import free_axes
from pinnc.runtime.objective import Objective
from pinnc.runtime.sampling import Sampler
from pinnc.runtime.weights import Weights
from pinnc.training.attempt import Trouble

_POINTS = 120
_NEAR, _FAR = (1e-10, 1e-2), (10.0, 1e3)  # distances from a side in lengths of the interval, and along it in reaches
_JUMP = 0.1  # the integral of a scaled residual that amounts to a jump


def hidden_jump(objective: Objective, sampler: Sampler, weights: Weights) -> Trouble | None:
    domain = objective.plan.problem.domain
    ends = [(domain[x], side) for x in free_axes(domain) for side in (-1, 1) if not domain[x].periodic]
    for block in objective.sampled:
        if block.kind != "equation" or not ends or not block.patches[0].whole:
            continue
        points, rooms = sampler.even(block.patches, _POINTS * len(ends)), []
        for k, (c, side) in enumerate(ends):
            end = c.high if side > 0 else c.low
            least, most = _NEAR if math.isfinite(end) else _FAR
            steps = np.geomspace(least, most, _POINTS)
            origin = end if math.isfinite(end) else c.origin
            length = c.high - c.low if math.isfinite(c.high - c.low) else c.reach
            points[c.name] = points[c.name].copy()
            points[c.name][k * _POINTS : (k + 1) * _POINTS] = origin + side * length * (
                steps if math.isinf(end) else -steps
            )
            # Far out, a row is already scaled to derivatives by the logarithm of the distance.
            rooms.append((steps if math.isfinite(end) else steps**0.5) * math.log(most / least) / _POINTS)
        part = objective.part(block, points)
        residuals = (part.values(weights) / part.scale).abs().nan_to_num(0.0, 0.0).amax(0).cpu().numpy()
        integrals = (residuals.reshape(len(ends), -1) * rooms).sum(1)
        if integrals.max() > _JUMP:
            c, side = ends[int(np.argmax(integrals))]
            where = f"{c.name} = {c.high if side > 0 else c.low:g}"
            return Trouble(
                f"the problem may have no solution: the equation is only met by a jump at {where}",
                "Check whether the equation admits the condition there. At a singular point it often admits none.",
            )
    return None
