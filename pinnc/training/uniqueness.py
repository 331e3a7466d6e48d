"""A continuum of solutions shows as a direction that moves the fields or the unknowns, but not the rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch

from pinnc.graph.lowering import whole_of
from pinnc.runtime.batch import Linearization
from pinnc.training.attempt import Trouble
from pinnc.training.estimate import Assessment

if TYPE_CHECKING:
    from pinnc.training.course import Course

# Quantities and rows are both of order one. A well-posed problem keeps the ratio of their changes below some
# thousands; along a family of solutions it is bounded only by how well the network can follow.
FREE = 3e5
_ITERATIONS = 4


@dataclass(frozen=True)
class Freedom:
    ratio: float
    is_unbounded: bool  # nothing but the damping holds it, so it is no mere weak condition
    trouble: Trouble


def freedom(course: Course, assessment: Assessment) -> Freedom | None:
    """Finds the largest ratio by inverse iteration, and confirms it on fresh points."""
    factor, yardstick, quantities = assessment.factor, course.yardstick, course.plan.problem.quantities
    assert factor is not None and assessment.units is not None
    # Where the smoothest solution is asked for, functions are settled by that.
    smoothed = any(block.kind == "smoothness" for block in course.plan.blocks)
    watched = [not (smoothed and quantities[name].arguments) for name in yardstick.names]
    if not any(watched):
        return None
    weights = factor.linear.weights
    slopes = yardstick.sensitivity(weights, factor.linear.active)
    sizes = weights.vector.new_tensor([course.plan.scales.sizes[name] for name in yardstick.names])
    scale = (weights.vector.new_tensor(watched) / torch.maximum(assessment.units, 1e-3 * sizes))[:, None]
    change = course.session.backend.array(course.session.rng.standard_normal(yardstick.part.scale.shape) + 1)
    for _ in range(_ITERATIONS):
        direction = factor.over(factor.under(slopes.transposed_times(change * scale)))
        change = scale * slopes.times(direction)
        if not (length := float(change.square().mean(1).sum().sqrt())) > 0:
            return None
        change, direction = change / length, direction / length
    moved = float(factor.linear.times(direction).norm())
    if moved * FREE > 1:
        return None
    fresh = Linearization(course.batch(course.sample(weights, 2), weights), weights, factor.linear.active)
    if float(fresh.times(direction).norm()) * FREE > 10:
        return None
    shares = change.square().mean(1).tolist()
    names = list(dict.fromkeys(whole_of(name) for name, share in zip(yardstick.names, shares) if share > 1e-3))
    is_unbounded = moved < 10 * math.sqrt(factor.damping) * float(direction.norm()) or moved < 1e-10
    return Freedom(1 / (moved + 1e-300), is_unbounded, _named(course, names))


def _named(course: Course, names: list[str]) -> Trouble:
    yardstick, quantities = course.yardstick, course.plan.problem.quantities
    met = "the equations and the data" if course.fit else "the equations"
    if constants := [name for name in names if name in yardstick.constant_names]:
        return Trouble(
            f"{_listed(constants)} not determined: other values meet {met} as well",
            "Give one a value with `let`, fit their combination as one unknown, or add data that depend on it."
            if len(constants) > 1
            else "Add data or a condition that depends on it, or give it a value with `let`.",
        )
    if functions := [name for name in names if name in quantities and not quantities[name].is_field]:
        return Trouble(
            f"{_listed(functions)} not determined: there are no data to find it from",
            "Add a `data` line, or give it with `let`.",
        )
    if yardstick.constant_names and not course.fit:
        return Trouble(
            f"the solution is not unique: {_listed(names)} not determined, as when an eigenvalue is repeated",
            "Add a condition that picks one mode, such as a symmetry, or a normalisation if there is none.",
        )
    return Trouble(
        f"the solution is not unique: {_listed(names)} not determined, and can change while every line stays satisfied",
        "Add a condition that picks one solution, such as a value at a point or `integral(...) = ...`.",
    )


def _listed(names: list[str]) -> str:
    return f"{names[0]} is" if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]} are"
