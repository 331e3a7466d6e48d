"""Where a march along an infinite interval ends: when the solution is at rest, or else at a horizon.

Beyond a horizon the solution has no value. It lies past the part of the interval that pictures show, as far as the
error stays small and the windows make headway.
"""

from __future__ import annotations

from dataclasses import replace

from pinnc.compiler.statements import FAR
from pinnc.training.candidate import Candidate, Statistics
from pinnc.training.error_norm import ErrorNorm
from pinnc.training.settling import rest
from pinnc.training.solved_windows import RANGE, SolvedWindows

_DECADE = 1.5  # work that getting ten times as far may take, besides that of the part that pictures show
_AT_REST = 0.1  # of the aim: how far a field may yet move
_SHRUNK = 0.05  # of the longest of the last windows; those that keep shrinking are about to show a singularity


def _larger(errors: dict[str, float], others: dict[str, float]) -> dict[str, float]:
    return {name: max(error, others.get(name, 0.0)) for name, error in errors.items()}


class Horizon:
    """It is made once the solved windows cover the part that pictures show."""

    def __init__(self, solved: SolvedWindows, error_norm: ErrorNorm, aim: float, work: float) -> None:
        self._solved, self._aim, self._allowance = solved, aim, work + _DECADE
        self._errors, self._reliable = solved.errors(error_norm), len(solved.windows)  # those of so many windows
        self._milestone = solved.distance, work

    @property
    def so_far(self) -> Candidate:
        solved = self._solved
        where = f"{solved.marching.axis} = {solved.windows[self._reliable - 1].far:.6g}"
        note = f"The solution is known as far as {where}, and was not seen to come to rest. It has no values beyond."
        candidate = solved.joined(self._errors, solved.constant({}), count=self._reliable)
        return replace(candidate, statistics=Statistics(notes=(note,)))

    def reached(self, error_norm: ErrorNorm, work: float, is_last_pass: bool) -> Candidate | None:
        """The whole solution, if the march is to end with the latest window.

        Before the last pass a large error is reported, so that the next pass does better.
        """
        solved, marching = self._solved, self._solved.marching
        if self._reliable == len(solved.windows) - 1:
            errors = _larger(self._errors, solved.latest_errors(error_norm))
            if max(errors.values()) < self._aim or not is_last_pass:
                self._errors, self._reliable = errors, len(solved.windows)
        is_accurate = self._reliable == len(solved.windows) and max(self._errors.values()) < self._aim
        if is_accurate and marching.is_ordinary and (candidate := self._at_rest(error_norm)):
            return candidate
        if solved.distance > 10 * self._milestone[0] and marching.is_ordinary:  # a PDE's windows are too dear to go on
            self._milestone = solved.distance, work
        last = solved.windows[-1]
        is_enough = not is_accurate or work > self._milestone[1] + self._allowance or last.values.abs().max() > RANGE
        is_steady = abs(last.length) > _SHRUNK * max(abs(window.length) for window in solved.windows[-10:])
        is_at_limit = 10 * abs(solved.near) > FAR * marching.system.domain[marching.axis].reach
        return self.so_far if (is_enough and is_steady) or is_at_limit else None

    def _at_rest(self, error_norm: ErrorNorm) -> Candidate | None:
        solved, units = self._solved, self._solved.units(error_norm).cpu().numpy()
        if solved.distance <= solved.marching.quiet_from:
            return None
        if not (found := rest(solved.marching, solved.windows[-1].onward, solved.near, _AT_REST * self._aim * units)):
            return None
        state, moves = found
        errors = self._errors
        for name, error in zip(error_norm.wholes, (moves / units).tolist()):
            errors = _larger(errors, {name: error})
        return solved.joined(errors, solved.constant(dict(zip(error_norm.names, state.tolist()))))
