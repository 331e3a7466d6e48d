"""What `training.rounds` will do with a problem. The rounds are compiled up to that of the cells, and none is run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from pinnc.compiler.driver import compile_form
from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.compiler.form.form import Form, check_scope
from pinnc.compiler.lowering import lower_lines
from pinnc.compiler.plan import Plan
from pinnc.galerkin.loop import Adaptivity
from pinnc.galerkin.space import Space
from pinnc.system import System
from pinnc.training.options import Options
from pinnc.training.rounds import CELLS, Rounds, suits_cells
from pinnc.training.session import Session
from pinnc.training.strategy import describe

_FALLBACK = "If the cells fall short of the aim: networks on the whole domain"


class Start(NamedTuple):
    """Of the solver on cells."""

    space: Space
    form: Form


@dataclass(frozen=True)
class Schedule:
    lines: list[str]
    first: Plan | Form
    start: Start | None = None  # if cells have a round

    @property
    def plan(self) -> Plan | None:
        return self.first if isinstance(self.first, Plan) else None


def _why_no_cells(system: System, options: Options, were_tried: bool) -> str:
    try:
        check_scope(system, lower_lines(system))
        if were_tried:
            Adaptivity(compile_form(system), options.aim)
            return "the problem does not suit them"
    except NoWeakForm as reason:
        return str(reason)
    if suits_cells(system, options):
        return "the networks have the exact field of a point source"
    return "the options choose the network or how it is trained"


def schedule_of(system: System, options: Options) -> Schedule:
    rounds = Rounds(system, Session(replace(options, device="cpu"), lambda progress: None), None)
    fast, were_tried = list[str](), False
    for entrants, budget, _ in rounds:
        if rounds.cells:
            break
        fast += [entrant.description for entrant in entrants if budget is not None]
        were_tried |= not entrants
    if rounds.cells is None:
        plan, reason = rounds.networks[0], _why_no_cells(system, options, were_tried)
        return Schedule([*describe(system, plan, options), f"Cells are not used: {reason}."], plan)
    assert rounds.cells.loop.problem is not None
    start = Start(rounds.cells.loop.problem.space, rounds.cells.form)
    if not fast:
        return Schedule([f"1. {CELLS}", f"2. {_FALLBACK}, if they can take the problem."], start.form, start)
    lines = [
        "1. The fast path, for as long as it converges quickly:",
        *(f"     {line}" for line in fast),
        f"2. {CELLS}",
        f"3. {_FALLBACK}, with more time:",
        *(f"     {line}" for line in describe(system, rounds.networks[0], options)),
    ]
    return Schedule(lines, rounds.networks[0], start)
