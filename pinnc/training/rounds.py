"""The order in which solvers are tried. Each round begins when the one before has nothing more to offer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import sympy as sp

from pinnc.compiler.analysis.reach import with_reaches
from pinnc.compiler.driver import compile_form, plan_system
from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.compiler.form.form import check_scope
from pinnc.compiler.lowering import lower_lines, lower_system
from pinnc.compiler.plan import Plan
from pinnc.compiler.statements import Lowered
from pinnc.compiler.switches import crossing, levels_in
from pinnc.errors import Unsupported
from pinnc.geometry.patches import corners
from pinnc.graph.lowering import lower
from pinnc.runtime.perceptron import Perceptron
from pinnc.runtime.polynomials import Polynomials
from pinnc.system import System
from pinnc.training.acceptance import Acceptance
from pinnc.training.options import Options
from pinnc.training.race import Entrant, Round
from pinnc.training.result import Piece
from pinnc.training.session import Session
from pinnc.training.strategy import entrants, fixes_network

if TYPE_CHECKING:
    from pinnc.training.cells import Cells

CELLS = "Polynomials on cells, which are split or given a higher degree where the error arises."
_FAST_PATH = {1: 0.3, 2: 0.8, 3: 6.0}  # by dimension: about the work that cells need for a smooth problem
_MANY_SOLVES = 5.0  # a fit or a parameter costs cells at least this many times one solve
_MOST_INTERFACES = 40  # whose jump conditions are checked one by one; the cells balance those of any number


def suits_cells(system: System, options: Options) -> bool:
    """As far as can be seen at a glance."""
    try:
        check_scope(system, lower_lines(system))
    except NoWeakForm:
        return False
    return options.optimizer == "lm" and options.physics_weight is None and not fixes_network(options)


def _levels(system: System) -> list[sp.Expr]:
    """On whose zeros an equation changes abruptly."""
    equations = dict.fromkeys(statement.equation for statement in lower_lines(system).equations)
    return [level for equation in equations for level in levels_in(equation, system)]


def is_rough(system: System) -> bool:
    """Whether the solution is known not to be smooth, so that one network for the whole domain would be slow."""
    changes_along_a_side = any(s.role == "boundary" and not s.patch.whole for s in lower_lines(system).statements)
    is_reentrant = any(corner.angle > 1.001 * math.pi for corner in corners(system.domain))
    return changes_along_a_side or is_reentrant or bool(_levels(system))


class Rounds:
    """Nothing is compiled before its round: most problems need only the Plan or only the Form."""

    def __init__(self, system: System, session: Session, start: Piece | None) -> None:
        self._system, self._session, self._start = system, session, start
        self._kernels = [*start.weights.kernels.values()] if start else []
        self.problem: Lowered  # of the latest round, with its notes
        self.acceptance: Acceptance
        self.cells: Cells | None = None

    @cached_property
    def networks(self) -> tuple[Plan, Acceptance, list[Entrant]]:
        plan = plan_system(self._system)
        acceptance = Acceptance(plan.problem, plan.scales.sizes, self._session)
        every = entrants(self._system, plan, self._session.options, self._start.weights if self._start else None)
        return plan, acceptance, [*map(acceptance.of, every)]

    def _on_whole_domain(self) -> list[Entrant]:
        plan, self.acceptance, every = self.networks
        self.problem = plan.problem
        return every

    def _on_cells(self) -> list[Entrant]:
        # These bring SciPy: a quarter of a second that smooth problems do not need.
        from pinnc.training.cell_sweeps import SweepOnCells
        from pinnc.training.cells import Cells

        lines = (lower_system if len(_levels(self._system)) <= _MOST_INTERFACES else lower_lines)(
            with_reaches(self._system)
        )
        try:
            form = compile_form(self._system)
            kind: type[Cells] = SweepOnCells if form.parameters else Cells
            if form.measured:
                from pinnc.training.cell_fits import FitOnCells

                kind = FitOnCells
            self.cells = cells = kind(form, self._session, self._start)
        except NoWeakForm:
            return []
        self.problem, self.acceptance = (
            replace(lines, notes=form.problem.notes),
            Acceptance(lines, form.scales.sizes, self._session, is_cut_at_jumps=True),
        )
        return [self.acceptance.of(Entrant(CELLS, lambda session: cells))]

    @cached_property
    def _suits_networks(self) -> bool:
        """They refuse some things that cells take, such as a point source in a periodic domain."""
        try:
            return bool(self.networks)
        except Unsupported:
            return False

    @property
    def _fast_path(self) -> float:
        """The work that the layer of sines may do before cells are tried."""
        system, is_resumed = self._system, any(isinstance(kernel, Polynomials) for kernel in self._kernels)
        # Cells that are cut in space are dear, and the networks have a term for a smooth interface.
        is_curved = len(system.domain.space) == 3 and any(crossing(lower(level)) is None for level in _levels(system))
        if is_resumed or (is_rough(system) and not is_curved) or not self._suits_networks:
            return 0.0
        work = _FAST_PATH[len(system.domain.space)]
        if is_curved or system.data or system.domain.space != system.domain.names:
            return _MANY_SOLVES * work
        # The singular terms of one equation are exact. Those of a system are only networks, and slower than cells.
        has_deltas = any(each.residual.has(sp.DiracDelta) for each in system.equations)
        return work * (len(system.fields) == 1 or has_deltas or not self.networks[0].enrichments)

    @property
    def _wants_cells(self) -> bool:
        system, kernels = self._system, self._kernels
        if not suits_cells(system, self._session.options) or any(isinstance(k, Perceptron) for k in kernels):
            return False
        # The networks have the exact field of a point source, which cells can only be graded towards.
        return not (lower_lines(system).sources and not is_rough(system) and self._suits_networks)

    def __iter__(self) -> Iterator[Round]:
        if self._wants_cells:
            if budget := self._fast_path:
                fast = [each for each in self._on_whole_domain() if each.is_fast_path]
                yield Round(fast, budget)
            yield Round(self._on_cells(), doubt=lambda: self.cells.doubt() if self.cells else None)
        if not (self.cells and self.cells.has_delivered) or self._suits_networks:
            yield Round(self._on_whole_domain())
