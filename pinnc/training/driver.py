"""From a System to a Result."""

from __future__ import annotations

import math
from collections.abc import Callable

from pinnc.compiler.analysis.spectrum import window
from pinnc.compiler.driver import plan_system
from pinnc.compiler.plan import Plan
from pinnc.system import System
from pinnc.training.attempt import Attempt
from pinnc.training.diagnosis import check_finite, why_not
from pinnc.training.entrants import entrants
from pinnc.training.options import Options, Progress
from pinnc.training.race import Race
from pinnc.training.result import Pieces, Result
from pinnc.training.session import Session

Observer = Callable[[Progress, Callable[[], Result | None]], None]


def train(system: System, options: Options, observe: Observer | None = None, start: Pieces | None = None) -> Result:
    """`observe` sees every step, and may ask for the best result so far. `start` is a solution to start from."""

    def snapshot() -> Result | None:
        return race.best and _result(plan, race.best, session, ("training was still going on", "Resume it."))

    session = Session(options, lambda progress: observe(progress, snapshot) if observe else None)
    plan = plan_system(system)
    race = Race(entrants(system, plan, session, start), session)
    try:
        race.run()
    except KeyboardInterrupt:
        if race.best is None:
            raise
        session.stop("interrupt")
    assert race.best is not None
    if not math.isfinite(race.best.residual):
        check_finite(plan, race.best)
    return _result(plan, race.best, session, why_not(plan, race, session))


def _result(plan: Plan, best: Attempt, session: Session, failure: tuple[str, str] | None) -> Result:
    infinite = [c for c in plan.problem.domain.coordinates if math.isinf(c.high - c.low)]
    cause, remedy = failure or ("", "")
    return Result(
        solution=best.solution,
        converged=failure is None,
        errors=best.errors,
        cause=cause,
        remedy=remedy,
        seconds=session.seconds,
        history=tuple(session.history),
        unknowns=best.statistics.unknowns,
        correlations=best.statistics.correlations,
        misfits=best.statistics.misfits,
        notes=(*plan.notes, *best.statistics.notes),
        windows={c.name: window(c) for c in infinite},
        reaches={c.name: c.reach for c in infinite},
        order=best.order,
    )
