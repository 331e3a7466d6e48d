"""Which of the solvers that cut the domain into pieces takes a problem.

Each is imported when it is chosen. They bring SciPy: a quarter of a second that smooth problems do not need.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from pinnc.compiler.analysis.reach import with_reaches
from pinnc.compiler.analysis.start import start_of
from pinnc.compiler.driver import compile_evolution, compile_form
from pinnc.compiler.evolution.evolution import Evolution
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.form.form import Form
from pinnc.compiler.form.subdomains import with_sides
from pinnc.compiler.lowering import lower_lines, lower_system
from pinnc.compiler.probe import probe, sample
from pinnc.compiler.statements import Lowered
from pinnc.compiler.switches import crossing, levels_in
from pinnc.compiler.trial.distances import stays_outside
from pinnc.geometry.domain import Domain
from pinnc.geometry.patches import boundary, corners
from pinnc.geometry.surfaces import Surface
from pinnc.graph.calculus import partials
from pinnc.graph.lowering import lower, whole_of
from pinnc.graph.nodes import reads
from pinnc.system import System
from pinnc.training.acceptance import Acceptance
from pinnc.training.candidate import Failure, Strategy
from pinnc.training.result import Piece
from pinnc.training.round import Round
from pinnc.training.session import Session

CELLS = "Polynomials on cells, which are split or given a higher degree where the error arises."
SLABS = "Time slabs, one after another, each with a polynomial in time and as long as its error allows."
_MOST_INTERFACES = 40  # whose jump conditions are checked one by one; the cells balance those of any number


class _Choice(NamedTuple):
    description: str
    solver: Strategy
    doubt: Callable[[], Failure | None]
    compiled: Form | Evolution
    is_causal: bool = False


def _levels(system: System) -> list[sp.Expr]:
    """On whose zeros an equation changes abruptly."""
    equations = dict.fromkeys(statement.equation for statement in lower_lines(system).equations)
    return [level for equation in equations for level in levels_in(equation, system)]


def _is_reentrant(domain: Domain) -> bool:
    """At a corner or, in space, at an edge: a flat side, continued, then cuts through the domain."""
    if len(domain.space) != 3:
        return any(corner.angle > 1.001 * math.pi for corner in corners(domain))
    sides = boundary(domain) if domain.regions else ()
    return not all(stays_outside(domain, side) for side in sides if side.kind == "plane")


def _has_singular_corners(problem: Lowered) -> bool:
    """A steady system nearly always has, where a side with given values meets one with given fluxes."""
    domain = problem.domain
    if domain.time or len({whole_of(field.name) for field in problem.fields}) < 2 or len(domain.space) < 2:
        return False
    has_flux: dict[Surface, bool] = {}
    for statement in problem.conditions:
        if statement.role == "boundary" and (surface := statement.patch.surface):
            is_flux = any(any(leaf.orders) for leaf in problem.field_reads(statement.residual))
            has_flux[surface] = is_flux or has_flux.get(surface, False)
    meeting = [corner.surfaces for corner in corners(domain)] if len(domain.space) == 2 else [tuple(has_flux)]
    return any(len({has_flux.get(surface) for surface in surfaces} - {None}) > 1 for surfaces in meeting)


@np.errstate(all="ignore")
def has_power_law(system: System) -> bool:
    """Whether a flux is a power of a gradient, so that the equation degenerates wherever a field is level.

    The residual then gathers in points, which a network steps over without its estimate showing it.
    """
    problem = lower_lines(system)
    for line in () if system.domain.time else problem.equations:
        slopes = [by for leaf, by in partials(line.residual).items() if sum(leaf.orders) == 2 and leaf.args]
        if any(sum(leaf.orders) == 1 for leaf in reads(*slopes)):
            at_rest = np.array(
                probe(slopes, sample(line.patch, 4), problem.domain, lambda x: 0.0 if any(x.orders) else 1)
            )
            if not (np.isfinite(at_rest).all() and at_rest.any()):
                return True
    return False


def is_rough(system: System) -> bool:
    """Whether the solution is known not to be smooth, so that the problem should go to a local solver at once.

    A curved interface in space does not count: cells that it cuts are dear, and the trial function has a term for it.
    """
    problem, levels = lower_lines(system), _levels(system)
    if len(system.domain.space) == 3 and any(crossing(lower(level)) is None for level in levels):
        return False
    changes_along_a_side = any(s.role == "boundary" and not s.patch.whole for s in problem.statements)
    has_corners = changes_along_a_side or _is_reentrant(system.domain) or _has_singular_corners(problem)
    return bool(levels) or has_corners or has_power_law(system)


def _checked_lines(system: System) -> Lowered:
    if system.has_regions:
        return with_sides(system, lower_lines(with_reaches(system)))
    return (lower_system if len(_levels(system)) <= _MOST_INTERFACES else lower_lines)(with_reaches(system))


def _on_slabs(system: System, session: Session) -> _Choice:
    if system.unknowns:
        raise NoWeakForm("the problem has unknowns that its conditions settle")
    if any(equation.weight is not None for equation in system.equations):  # all lines can be met, so none counts more
        system = replace(system, equations=tuple(replace(each, weight=None) for each in system.equations))
    if any(c.role == "parameter" for c in system.domain.coordinates):
        from pinnc.training.local.slab_sweeps import SweepOnSlabs

        sweep = SweepOnSlabs(system, session)
        description = f"{SLABS} They are solved at several values of each parameter, and interpolated."
        return _Choice(description, sweep, sweep.doubt, sweep.evolution)
    evolution = compile_evolution(system)
    from pinnc.training.local.time_slabs import TimeSlabs

    slabs = TimeSlabs(evolution, session)
    description = SLABS + " In space it has cells, which follow the solution." * bool(evolution.form)
    return _Choice(description, slabs, slabs.doubt, evolution, is_causal=True)


def _on_cells(system: System, session: Session, start: Piece | None) -> _Choice:
    form = compile_form(system)
    from pinnc.training.local.cell_modes import ModesOnCells
    from pinnc.training.local.cell_sweeps import SweepOnCells
    from pinnc.training.local.cells import CellSolver

    cells = (SweepOnCells if form.parameters else ModesOnCells if form.modes else CellSolver)(form, session, start)
    return _Choice(CELLS, cells, cells.doubt, form)


def _choice(system: System, session: Session, start: Piece | None) -> _Choice:
    """An interval without time goes to slabs too, if it has a full set of conditions at one end."""
    if system.domain.time:
        return _on_slabs(system, session)
    if start_of(lower_lines(system)):
        with suppress(NoWeakForm):
            return _on_slabs(system, session)
    return _on_cells(system, session, start)


def local_round(system: System, session: Session, start: Piece | None) -> Round:
    """Raises `NoWeakForm` if neither slabs nor cells take the problem."""
    lines = _checked_lines(system)  # first, as it refuses at once an interface on which cells would spend minutes
    description, solver, doubt, compiled, is_causal = _choice(system, session, start)
    lines = replace(lines, notes=compiled.problem.notes)
    acceptance = Acceptance(lines, compiled.scales.sizes, session, is_cut_at_jumps=True)
    return Round(description, lambda: solver, compiled, acceptance, doubt, is_causal)
