"""Which solvers suit a problem. Nothing is compiled before it is asked for: most problems need only one solver."""

from __future__ import annotations

from functools import cached_property

from pinnc.compiler.analysis.start import start_of
from pinnc.compiler.driver import plan_system
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.form.form import check_scope
from pinnc.compiler.lowering import lower_lines
from pinnc.compiler.scope import NEED_CELLS, uses
from pinnc.compiler.trial.distances import round_holes
from pinnc.errors import ProblemError, Unsupported
from pinnc.geometry.domain import Domain
from pinnc.graph.calculus import is_affine
from pinnc.graph.program import rules_in
from pinnc.runtime.modes import Modes
from pinnc.runtime.perceptron import Perceptron
from pinnc.runtime.polynomials import Polynomials
from pinnc.system import System
from pinnc.training.local.choice import has_power_law, is_rough, local_round
from pinnc.training.networks.choice import Networks
from pinnc.training.result import Piece
from pinnc.training.round import Round
from pinnc.training.session import Session

_LATTICE_DIMENSIONS = 4  # in more, a lattice of frequencies is too sparse
_FEW_FIELDS = 2  # a dense solve costs the cube of their number


class Rounds:
    def __init__(self, system: System, session: Session, start: Piece | None) -> None:
        self._system, self._session, self._start = system, session, start
        self._options, self.dimension = session.options, len(system.domain.names)
        self.why_not_local = ""  # known once `local` has been asked for

    def _resumes(self, kind: type) -> bool:
        return bool(self._start and any(isinstance(kernel, kind) for kernel in self._start.weights.kernels.values()))

    @property
    def _is_perceptron_alone(self) -> bool:
        options = self._options
        ignores_equations = bool(self._system.data) and options.physics_weight == 0
        return options.optimizer != "lm" or options.fixes_network or ignores_equations

    @cached_property
    def _may_be_local(self) -> bool:
        """As far as can be seen at a glance."""
        if self._is_perceptron_alone or self._options.physics_weight is not None or self._resumes(Perceptron):
            self.why_not_local = "the options choose the network or how it is trained"
        elif self._system.data:  # a fit comes here only if `fits_for` has found no solver for it
            self.why_not_local = "no solver takes the equations with the unknowns held"
        elif not self._system.domain.time:
            try:
                check_scope(self._system, lower_lines(self._system))
            except NoWeakForm as reason:
                self.why_not_local = str(reason)
        return not self.why_not_local

    @cached_property
    def local(self) -> Round | None:
        """Cells or slabs, if they take the problem."""
        try:
            return local_round(self._system, self._session, self._start) if self._may_be_local else None
        except NoWeakForm as reason:
            self.why_not_local = str(reason)
            return None

    @cached_property
    def networks(self) -> Networks:
        return Networks(plan_system(self._system), self._session, self._start.weights if self._start else None)

    @cached_property
    def suits_networks(self) -> bool:
        """They refuse some things that cells take, such as a hard value beside a re-entrant corner."""
        try:
            return bool(self.networks)
        except (ProblemError, Unsupported):
            return False

    @property
    def misleads_networks(self) -> bool:
        return has_power_law(self._system)

    @cached_property
    def fast_path(self) -> Round | None:
        """The sines, if they get a short trial before the local solver."""
        system = self._system
        if not self._may_be_local or self.dimension > _LATTICE_DIMENSIONS or self._resumes(Polynomials):
            return None
        is_ordinary = self.dimension == 1 and (system.domain.time or start_of(lower_lines(system)))
        # On an ODE slabs are as quick, and only cells refine for a reported value.
        if is_rough(system) or ((is_ordinary or (system.reports and not system.domain.time)) and self.local):
            return None
        return self.networks.fast_path if not self._prefers_slabs and self.suits_networks else None

    @property
    def _prefers_slabs(self) -> bool:
        """Sines for all of time are quick only for a few linear equations. Waves may have a term that slabs lack, and
        only on a box do slabs make the conditions hard.
        """
        problem = lower_lines(self._system)
        if (time := problem.domain.time) is None or problem.domain != Domain(problem.domain.coordinates):
            return False
        if self._options.points or self._options.sampling != "sobol" or self._resumes(Modes):  # these ask for sines
            return False
        is_linear = all(is_affine(statement.residual) for statement in problem.statements)
        has_waves = any(problem.highest_order(field.name, time.name) > 1 for field in problem.fields)
        is_local = not rules_in([statement.residual for statement in problem.statements])
        is_simple = is_linear and is_local and len(problem.fields) <= _FEW_FIELDS and (has_waves or self.dimension > 2)
        return (
            not is_simple
            and not problem.sources
            and self.dimension == len(problem.domain.space) + 1
            and bool(self.local)
        )

    @property
    def sines_lead(self) -> bool:
        """Whether the fast path has what refinement could only approach, or only at great cost: the field of a point
        source, a travelling kink, a thin layer along a curve, or a curved interface or hole in space. The sines may
        then grow to their full size.
        """
        if not self.fast_path:
            return False
        problem, terms = self.networks.plan.problem, self.networks.plan.enrichments
        has_cavity = any(len(hole.names) == 3 for hole in round_holes(problem.domain))  # a bore cuts few cells
        is_cut = len(problem.domain.space) == 3 and (has_cavity or bool(problem.kinks))
        return is_cut or any(term.beats_cells for term in terms)

    @property
    def on_whole_domain(self) -> list[Round]:
        """In their order. A perceptron that is resumed may have been chosen because the sines had failed."""
        if uses(self._system, NEED_CELLS):
            if doubt := self.local and self.local.doubt():
                raise ProblemError(doubt.cause, doubt.remedy)
            remedy = "Leave those options out." if self._is_perceptron_alone else "Check the lines there."
            remedy += " A problem with regions or modes is solved only on cells."
            reason = self.why_not_local or "no solution was found"
            raise Unsupported(f"this problem cannot be solved on cells: {reason}", remedy)
        sines, perceptron = self.networks.sines, self.networks.perceptron
        if self._is_perceptron_alone:
            return [perceptron]
        is_first = self._resumes(Perceptron) or self.dimension > _LATTICE_DIMENSIONS
        return [perceptron, sines] if is_first else [sines, perceptron]
