"""The solver on time slabs, as a strategy: each stage is one pass through time."""

from __future__ import annotations

import math

import numpy as np
from threadpoolctl import ThreadpoolController

from pinnc.ansatz import Ansatz
from pinnc.compiler.evolution.evolution import Evolution
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.graph.calculus import Function
from pinnc.graph.lowering import whole_of
from pinnc.graph.nodes import constant
from pinnc.runtime.arrays import Library
from pinnc.runtime.weights import Weights
from pinnc.slabs.march import March
from pinnc.slabs.passes import CRUDEST, Passes
from pinnc.slabs.trajectory import Trajectory
from pinnc.training.candidate import Candidate, Failure, Statistics
from pinnc.training.local.slab_pieces import IN_SPACE, piece_of
from pinnc.training.result import Piece, Pieces
from pinnc.training.session import Session

_STEP = 1.5  # progress is recorded each time that the number of slabs has grown by this factor, or by `_MOST_SILENT`
_MOST_SILENT = 50
_WORK = 2e5  # of a trajectory, in one unit of the session's
_EVIDENCE = 1.0  # in those units, the work of a first pass from which the rest of it is forecast
_MARGIN = 1.5  # on the forecast of the work of a pass
_SLOW = 0.35  # as a power of the accuracy, the growth of the work that shows a solution not to be smooth


def pieces_of(path: Trajectory, backend: Library) -> Pieces:
    """If the march did not get to the end, the solution has no values beyond."""
    evolution, piece = path.evolution, piece_of(path, backend)
    if path.is_at_rest or path.reached >= evolution.end:
        return Pieces((piece,))
    nothing: dict[str, Function] = {
        name: (arguments, constant(math.nan)) for name, (arguments, _) in piece.ansatz.functions.items()
    }
    void = Piece(Ansatz(nothing, ()), Weights((), {}, backend.array(np.zeros(0))))
    return Pieces((piece, void)[:: evolution.direction], evolution.time.name, (evolution.direction * path.reached,))


class TimeSlabs:
    def __init__(self, evolution: Evolution, session: Session) -> None:
        self.evolution, self.session = evolution, session
        self._passes, self._threads = Passes(evolution, session.options.aim, np.zeros(0)), ThreadpoolController()
        self._has_ended, self._attempts, self._due = False, 0, 1.0
        self._refusal = ""
        self._march: March | None = None
        self._recorded = 0.0  # of the work of this pass
        self._progress: list[tuple[float, float]] = []  # of the first pass: its work, and the time that it had reached
        self._too_dear = 0.0  # the forecast of its work, if that is too much

    @property
    def is_spent(self) -> bool:
        return self._has_ended or self._passes.is_over

    def doubt(self) -> Failure | None:
        """Why its last pass did not get to the end."""
        failure = self._passes.last and self._passes.last.failure
        evolution = self.evolution
        if self._refusal and (evolution.triggers or (evolution.form and evolution.form.contacts.needs)):
            return Failure(f"did not converge: {self._refusal}", "Check the conditions.")  # no network takes these
        return Failure(failure.cause, failure.remedy) if failure else None

    @property
    def draft(self) -> Pieces | None:
        """The slabs so far, while no pass has ended."""
        path = self._march and self._march.path
        return pieces_of(path, self.session.backend) if path and path.slabs and not self._passes.last else None

    def _observe(self, march: March) -> bool:
        self._march, self._attempts = march, self._attempts + 1
        if self._attempts >= self._due and march.path.slabs:
            self._due = min(_STEP * self._attempts, self._attempts + _MOST_SILENT)
            self._record(march.path, march.settings.tolerance, march.stepper.system.is_used.size)
            self._forecast(march.path)
        return not self.session.stopped and not self._too_dear

    def _forecast(self, path: Trajectory) -> None:
        """A first pass that will not get to the end gives way to a crude one, so that there is a whole solution."""
        if self._passes.last or path.tolerance >= CRUDEST or math.isinf(self.evolution.end):
            return
        self._progress.append((path.work, path.reached))
        work, time = next(each for each in self._progress if each[0] >= path.work / 2)
        if path.work > _EVIDENCE * _WORK and path.reached > time:
            left = (path.work - work) * (self.evolution.end - path.reached) / (path.reached - time)
            self._too_dear = 0.0 if self.session.affords(left / _WORK) else path.work + left

    def _record(self, path: Trajectory, error: float, size: int, estimate: float | None = None) -> None:
        work, self._recorded = path.work - self._recorded, path.work
        self.session.record(IN_SPACE, min(error, 1.0) ** 2, size, work / _WORK, {}, estimate)

    def advance(self) -> Candidate | None:
        passes, session, self._has_ended, self._recorded = self._passes, self.session, True, 0.0
        threads = self._threads.limit(limits=1 if self.evolution.dimension < 2 else None, user_api="blas")
        try:
            with threads:
                path, self._has_ended = passes.advance(self._observe), False
        except NoWeakForm as reason:
            self._refusal = str(reason)
            return None
        if self._too_dear:
            passes.start_over(self._too_dear)
        if self._too_dear or not path.slabs:
            self._too_dear = 0.0
            return None
        candidate = self._candidate(path)
        self._record(path, candidate.error, len(candidate.solution.pieces[0].weights), candidate.error)
        while not passes.is_over and not session.affords(_MARGIN * passes.next_work / _WORK):
            if not passes.ask_less():
                self._has_ended = candidate.error < session.options.passing
                break
        # What is good enough is improved only while that is cheap.
        is_dear = passes.exponent > _SLOW and passes.next_work > _WORK
        self._has_ended |= is_dear and candidate.error < session.options.passing
        return candidate

    def _candidate(self, path: Trajectory) -> Candidate:
        evolution, passes, notes = self.evolution, self._passes, list[str]()
        pieces, doubt = pieces_of(path, self.session.backend), self.doubt()
        if pieces.axis and not path.failure and not path.is_stopped:
            where = f"{pieces.axis} = {pieces.joints[0]:.6g}"
            notes += [
                f"The solution is known as far as {where}, and was not seen to come to rest. It has no values beyond."
            ]
        if passes.is_round_off:
            cause = f"did not converge: round-off has been reached, at an error of {max(path.errors.values()):.1e}"
            doubt = Failure(cause, "Ask for less with --tol. If the equations amplify errors, shorten the domain.")
        is_final = path.failure is not None and path.failure.is_final and passes.is_over
        sizes = evolution.scales.sizes
        unvaried = {whole_of(n) for n, unit in zip(evolution.names, path.units) if unit == sizes.get(n)}
        return Candidate(
            pieces,
            path.errors,
            statistics=Statistics(notes=tuple(notes)),
            failure=doubt if is_final else None,
            doubt=doubt,
            is_obstructed=is_final,
            end=pieces.joints[0] if path.is_stopped and pieces.joints else None,
            constant_fields=frozenset(unvaried & path.errors.keys()),
        )
