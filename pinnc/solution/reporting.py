"""Trains until each report meets the tolerance, where the solver itself follows only the fields."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pinnc import deadline
from pinnc.solution.base import BaseSolution
from pinnc.solution.reported import Judgement, judgement
from pinnc.system import System
from pinnc.training.driver import Observer, train
from pinnc.training.options import Options, Progress
from pinnc.training.result import Pieces, Result

_ROUGHER = (10.0, 2.0)  # the error of a solution for comparison against that of the one judged: wanted, and at least
_WRONG = 0.3  # an error of the fields at which a report may be off by all of its size
_RETRIES = 3
_MARGIN, _STEPS = 0.3, (1e-3, 0.1)  # the share of the tolerance that a retry aims at, and the range of its factor
_FINEST = 1e-13


def _for_comparison(earlier: list[Result], error: float) -> Result | None:
    """The last that was much rougher. One that was plainly wrong says nothing about a report."""
    usable = [each for each in earlier if not _WRONG < each.error_estimate < math.inf]
    rougher = (each for factor in _ROUGHER for each in reversed(usable) if each.error_estimate > factor * error)
    return next(rougher, None)


def train_for_reports(system: System, options: Options, observe: Observer, start: Pieces | None) -> Result:
    """What was best on the way to a solution shows how its reports settle."""
    earlier: list[Result] = []

    def observed(progress: Progress, snapshot: Callable[[], Result | None]) -> None:
        if progress.error_estimate is not None and (found := snapshot()):
            earlier.append(found)
        observe(progress, snapshot)

    def judge(found: Result, rough: Result | None) -> Judgement:
        with deadline.lifted():
            return judgement(
                BaseSolution(system, found), options.passing, BaseSolution(system, rough) if rough else None
            )

    result = train(system, options, observed, start)
    best = judge(result, _for_comparison(earlier, result.error_estimate))
    with suppress(deadline.Expired):
        for _ in range(0 if options.steps else _RETRIES):
            if not 1 < best.excess < math.inf:
                break
            factor = _STEPS[1] if best.is_unsettled else float(np.clip(_MARGIN / best.excess, *_STEPS))
            tighter = replace(options, tol=max(factor * result.error_estimate, _FINEST))
            finer = train(system, tighter, observe, result.solution)
            if not finer.error_estimate < result.error_estimate / 2:
                break
            finer = replace(finer, converged=True, cause="", remedy="", seconds=result.seconds + finer.seconds)
            before, best, result = best, judge(finer, result), finer
            if before.is_unsettled and best.is_unsettled:
                break
    return best.result
