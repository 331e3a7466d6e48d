"""Makes the initial values agree with the equations, where those tie the fields together without rates."""

from __future__ import annotations

import math

import numpy as np

from pinnc.compiler.evolution.evolution import FREE, GAP
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.geometry.levels import Array
from pinnc.slabs.measure import norms
from pinnc.slabs.stages import StageNewton
from pinnc.slabs.stepper import Stepper

_INSTANT, _MOMENT = 1e-12, 1e-6  # of the time: slabs in which the fields do nothing else, and little else
_FIXED = 1e-3  # of its size: a field that two different guesses settle this closely is fixed by the equations
_POLISHES = 2  # a large jump in so short a slab costs digits
_ROUNDING = 2.3e-16
_GAP_SHARE = 0.3  # that is a good part
_REPEATS, _MOST_OPENINGS = 2, 20  # trial slabs of the right length, and of any


def _settled(stepper: Stepper, units: Array, share: float) -> Array:
    slab = stepper.stages(stepper.time + share * max(stepper.evolution.span, abs(stepper.time)))
    changes = StageNewton().settle(slab, units)
    return stepper.state if changes is None else slab.values(changes)[:, :, -1]


def _fix_free(stepper: Stepper, units: Array) -> None:
    """Initial values that no condition gives must follow from the equations, as in a circuit."""
    evolution, system, orders = stepper.evolution, stepper.system, np.arange(len(stepper.state))[:, None, None]
    first, stepper.free = _settled(stepper, units, _INSTANT), -stepper.free
    stepper.restart()
    change = (_settled(stepper, units, _INSTANT) - first)[:, 0] * (orders < system.orders[:, None])
    if not np.all(norms(system, change * evolution.span**orders) < _FIXED * evolution.sizes):
        raise NoWeakForm("an initial value is missing")
    stepper.state[0] = first[0]
    for _ in range(_POLISHES):
        stepper.state[0] = _settled(stepper, units, _INSTANT)[0]


def opening_time(stepper: Stepper, units: Array) -> float:
    """In which an interval that is just open grows by a good part. The fields in it, which no condition gives, are
    brought to the shape that they keep meanwhile: any other would have layers far thinner than the gap.
    """
    evolution, system = stepper.evolution, stepper.system
    [end] = (target[0] - len(evolution.names) for target, node in evolution.initial.items() if GAP in node.variables)
    gap = _GAP_SHARE * evolution.sizes[end] * stepper.gap
    share, spatial, repeats = stepper.gap**2, slice(system.cells * system.spatial), 0
    stepper.free = 0.0
    stepper.state[:, :, spatial] = stepper.initial()[:, :, spatial]
    for _ in range(_MOST_OPENINGS):
        found = _settled(stepper, units, share)
        growth = math.inf if found is stepper.state else abs(found[0, 0, end, 0] - stepper.state[0, 0, end, 0]) / gap
        if growth < 2 and FREE in evolution.variables:
            stepper.state[0, :, spatial] = found[0, :, spatial]
        if (repeats := repeats + (0.5 < growth < 2 or share >= stepper.gap)) == _REPEATS:
            break
        share = min(share * np.clip(1 / (growth + 1e-300), 0.01, 100), stepper.gap)
    return share * evolution.span


def make_consistent(stepper: Stepper, units: Array) -> None:
    evolution = stepper.evolution
    stepper.system.check_conditions(stepper.state, stepper.now)
    if GAP in evolution.variables:  # the fields in an empty interval do not matter
        return
    if FREE in evolution.variables:
        _fix_free(stepper, units)
    elif min(evolution.orders) == 0 and not evolution.has_fixed_jacobian:  # a guess for the first slab
        has_rate = stepper.system.orders[:, None] > 0
        stepper.state[0] = np.where(has_rate, stepper.state[0], _settled(stepper, units, _MOMENT)[0])
    if not evolution.form and not evolution.levels:  # passes round opposite ways, in case the equations amplify that
        stepper.state *= 1 + math.copysign(_ROUNDING, stepper.free)
