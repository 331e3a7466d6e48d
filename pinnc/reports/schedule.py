"""What `training.rounds` will do with a problem. As there, the Plan is compiled only if it comes first."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from pinnc.compiler.driver import compile_form, plan_system
from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.compiler.form.form import Form, check_scope
from pinnc.compiler.lowering import lower_lines
from pinnc.compiler.plan import Plan
from pinnc.galerkin.loop import Adaptivity
from pinnc.galerkin.space import Space
from pinnc.system import System
from pinnc.training.options import Options
from pinnc.training.rounds import CELLS, is_rough, suits_cells
from pinnc.training.strategy import describe, entrants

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


def _start(system: System, options: Options) -> Start:
    check_scope(system, lower_lines(system))
    if not suits_cells(system, options):
        raise NoWeakForm("the options choose the network or its optimizer")
    form = compile_form(system)
    problem = Adaptivity(form, options.aim).problem
    assert problem is not None
    return Start(problem.space, form)


def schedule_of(system: System, options: Options) -> Schedule:
    try:
        start = _start(system, options)
    except NoWeakForm as reason:
        whole = plan_system(system)
        return Schedule([*describe(system, whole, options), f"Cells are not used: {reason}."], whole)
    plan = None if is_rough(system) else plan_system(system)
    if plan is None or plan.local:
        why = "The solution is not smooth, so cells come first."
        return Schedule([why, f"1. {CELLS}", f"2. {_FALLBACK}, which are compiled only then."], start.form, start)
    fast = (each.description for each in entrants(system, plan, options) if each.is_fast_path)
    lines = [
        "1. The fast path, for as long as it converges quickly:",
        *(f"     {line}" for line in fast),
        f"2. {CELLS}",
        f"3. {_FALLBACK}, with more time:",
        *(f"     {line}" for line in describe(system, plan, options)),
    ]
    return Schedule(lines, plan, start)
