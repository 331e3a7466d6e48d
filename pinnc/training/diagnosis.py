"""Why a run did not succeed, in the user's terms."""

from __future__ import annotations

from pinnc.compiler.plan import Plan
from pinnc.training.attempt import Attempt
from pinnc.training.race import Race
from pinnc.training.session import Session

_STOPS = {
    "time": ("the time limit was reached", "Allow more time with --time-limit, or ask for less with --tol."),
    "steps": ("the limit on steps was reached", "Allow more steps."),
    "callback": ("the callback stopped training", "Resume from this solution to go on."),
    "interrupt": ("training was interrupted", "Go on from the saved solution with --resume."),
}


def check_finite(plan: Plan, best: Attempt) -> None:
    pass


def why_not(plan: Plan, race: Race, session: Session) -> tuple[str, str] | None:
    best, passing = race.best, session.options.passing
    assert best is not None
    if best.trouble:
        return best.trouble.cause, best.trouble.remedy
    if best.error < passing:
        return None
    short = f"the estimated error is {best.error:.1e}, not below {passing:.1e}"
    if stop := _STOPS.get(session.stopped):
        return f"did not converge: {stop[0]}, and {short}", stop[1]
    return f"did not converge: progress stopped, and {short}", "Ask for less with --tol."
