"""Where a march along an infinite interval ends: when the solution is at rest, or else at a horizon.

Beyond a horizon the solution has no value. It lies past the part of the interval that pictures show, as far as the
error stays small and the windows make headway.
"""

from __future__ import annotations

from dataclasses import replace

from pinnc.compiler.statements import FAR
from pinnc.training.attempt import Attempt, Statistics
from pinnc.training.settling import rest
from pinnc.training.trail import RANGE, Trail
from pinnc.training.yardstick import Yardstick

_DECADE = 1.5  # work that getting ten times as far may take, besides that of the part that pictures show
_AT_REST = 0.1  # of the aim: how far a field may yet move
_SHRUNK = 0.05  # of the longest of the last windows; those that keep shrinking are about to show a singularity


def _larger(errors: dict[str, float], others: dict[str, float]) -> dict[str, float]:
    return {name: max(error, others.get(name, 0.0)) for name, error in errors.items()}


class Horizon:
    """It is made once the trail covers the part that pictures show."""

    def __init__(self, trail: Trail, yardstick: Yardstick, aim: float, work: float) -> None:
        self._trail, self._aim, self._allowance = trail, aim, work + _DECADE
        self._errors, self._reliable = trail.errors(yardstick), len(trail.windows)  # those of so many windows
        self._milestone = trail.distance, work

    @property
    def so_far(self) -> Attempt:
        trail = self._trail
        where = f"{trail.marching.axis} = {trail.windows[self._reliable - 1].far:.6g}"
        note = f"The solution is known as far as {where}, and was not seen to come to rest. It has no values beyond."
        attempt = trail.joined(self._errors, trail.constant({}), count=self._reliable)
        return replace(attempt, statistics=Statistics(notes=(note,)))

    def reached(self, yardstick: Yardstick, work: float, is_last_pass: bool) -> Attempt | None:
        """The whole solution, if the march is to end with the latest window.

        Before the last pass a large error is reported, so that the next pass does better.
        """
        trail, marching = self._trail, self._trail.marching
        if self._reliable == len(trail.windows) - 1:
            errors = _larger(self._errors, trail.latest_errors(yardstick))
            if max(errors.values()) < self._aim or not is_last_pass:
                self._errors, self._reliable = errors, len(trail.windows)
        is_accurate = self._reliable == len(trail.windows) and max(self._errors.values()) < self._aim
        if is_accurate and marching.is_ordinary and (attempt := self._at_rest(yardstick)):
            return attempt
        if trail.distance > 10 * self._milestone[0] and marching.is_ordinary:  # a PDE's windows are too dear to go on
            self._milestone = trail.distance, work
        last = trail.windows[-1]
        is_enough = not is_accurate or work > self._milestone[1] + self._allowance or last.values.abs().max() > RANGE
        is_steady = abs(last.length) > _SHRUNK * max(abs(window.length) for window in trail.windows[-10:])
        is_at_limit = 10 * abs(trail.near) > FAR * marching.system.domain[marching.axis].reach
        return self.so_far if (is_enough and is_steady) or is_at_limit else None

    def _at_rest(self, yardstick: Yardstick) -> Attempt | None:
        trail, units = self._trail, self._trail.units(yardstick).cpu().numpy()
        if trail.distance <= trail.marching.quiet_from:
            return None
        if not (found := rest(trail.marching, trail.windows[-1].onward, trail.near, _AT_REST * self._aim * units)):
            return None
        state, moves = found
        errors = self._errors
        for name, error in zip(yardstick.wholes, (moves / units).tolist()):
            errors = _larger(errors, {name: error})
        return trail.joined(errors, trail.constant(dict(zip(yardstick.names, state.tolist()))))
