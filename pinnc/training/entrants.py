"""Which strategies take part, and in which order."""

from __future__ import annotations

from pinnc.compiler.driver import plan_problem
from pinnc.compiler.marching import marching
from pinnc.compiler.plan import Plan
from pinnc.geometry.patches import corners
from pinnc.system import System
from pinnc.training.deep import Deep
from pinnc.training.race import Entrant
from pinnc.training.readout import Readout
from pinnc.training.result import Pieces
from pinnc.training.session import Session
from pinnc.training.windows import Windows
import os

def entrants(system: System, plan: Plan, session: Session, start: Pieces | None) -> list[Entrant]:
    options, domain = session.options, plan.problem.domain
    if options.width or options.depth or options.activation or os.environ.get("ONLY") == "deep":
        return [Entrant(lambda: Deep(plan, session))]
    sines, deep = Entrant(lambda: Readout(plan, session, options.aim)), Entrant(lambda: Deep(plan, session), spent=1.0)
    if os.environ.get("ONLY") == "sines":
        return [sines]
    if march := marching(system, plan.problem):
        windows = Entrant(lambda: Windows(march, session), spent=0.0 if len(domain.names) == 1 else 0.8)
        return [windows] if len(domain.names) == 1 or os.environ.get("ONLY") == "windows" else [sines, windows, deep]
    if corners(domain):
        def singular():
            fuller = plan_problem(plan.problem, thorough=True)
            return Readout(fuller, session, options.aim, "sines, with singular corners") if len(fuller.local) > len(plan.local) else None
        return [sines, Entrant(singular, spent=0.5), deep]
    return [sines, deep]
