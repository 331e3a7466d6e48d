"""Which strategies take part, and in which order."""

from __future__ import annotations

from pinnc.compiler.plan import Plan
from pinnc.system import System
from pinnc.training.deep import Deep
from pinnc.training.race import Entrant
from pinnc.training.readout import Readout
from pinnc.training.result import Pieces
from pinnc.training.session import Session
import os

def entrants(system: System, plan: Plan, session: Session, start: Pieces | None) -> list[Entrant]:
    options = session.options
    if options.width or options.depth or options.activation or os.environ.get("ONLY") == "deep":
        return [Entrant(lambda: Deep(plan, session))]
    if os.environ.get("ONLY") == "sines":
        return [Entrant(lambda: Readout(plan, session, options.aim))]
    return [Entrant(lambda: Readout(plan, session, options.aim)), Entrant(lambda: Deep(plan, session), spent=1.0)]
