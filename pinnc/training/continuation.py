"""For equations too nonlinear to solve from the first guess: solve their linear part, and add the rest by steps."""

from __future__ import annotations

from pinnc.compiler.plan import Plan, relaxed
from pinnc.runtime.weights import Weights
from pinnc.training.candidate import Candidate
from pinnc.training.collocation_solver import CollocationSolver
from pinnc.training.session import Session

# The first share of the nonlinearity, its growth at a step, and the growth at which to give up.
_FIRST, _RATIO, _LEAST_RATIO = 0.02, 3.0, 1.01
_LEAST_SHARE = 1e-6  # of the nonlinearity: if even that cannot be solved, continuation is given up
_ROUGHLY = 0.03  # the error at which a solution is good enough to start the next from


class Continuation:
    draft = None

    def __init__(self, plan: Plan, session: Session) -> None:
        self.plan, self.session = plan, session
        self.share, self.ratio = _FIRST / _RATIO, _RATIO  # of the nonlinearity, as solved so far and as tried next
        self.weights: Weights | None = None
        self._solver = self._open()
        self.is_spent = False

    @property
    def _trying(self) -> float:
        return min(1.0, self.share * self.ratio)

    def _open(self) -> CollocationSolver:
        plan = self.plan if self._trying == 1 else relaxed(self.plan, self._trying)
        aim = self.session.options.aim if self._trying == 1 else 1e-4
        return CollocationSolver(
            plan, self.session, aim, f"sines, nonlinearity at {self._trying:.0%}", start=self.weights
        )

    @property
    def next_work(self) -> float:
        return self._solver.next_work

    least_work = next_work

    @property
    def is_promising(self) -> bool:
        return self._solver.is_promising and self.ratio > 1.2

    def advance(self) -> Candidate | None:
        solver = self._solver
        candidate = solver.advance()
        is_final, errors = self._trying == 1, solver.errors
        if min(errors) < _ROUGHLY and is_final:
            self.is_spent = solver.is_spent
        elif min(errors) < _ROUGHLY:
            self.share, self.weights = self._trying, candidate.solution.pieces[0].weights
            self._solver = self._open()
        elif solver.is_spent or (len(errors) > 1 and not solver.residuals[-1] < solver.residuals[-2] / 1.3):
            # More units do not help, so the step was too long.
            self.share, self.ratio = (self.share, self.ratio**0.5) if self.weights else (self.share / 10, self.ratio)
            self.is_spent = self.ratio < _LEAST_RATIO or self.share < _LEAST_SHARE
            self._solver = self._open()
        return candidate if is_final else None
