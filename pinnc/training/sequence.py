"""Runs the solvers one after another, each for as long as its errors fall, and keeps the best that they deliver."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from pinnc import deadline, process_group
from pinnc.compiler.plan import Plan
from pinnc.graph.calculus import is_affine
from pinnc.runtime import threads
from pinnc.training.candidate import Candidate, Failure
from pinnc.training.convergence import (
    ROUGH,
    ROUND_OFF,
    SLACK,
    Mark,
    has_levelled,
    has_stalled,
    is_creeping,
    is_exact,
    is_out_of_reach,
)
from pinnc.training.networks.sine_space import LARGEST
from pinnc.training.round import Round
from pinnc.training.rounds import Rounds
from pinnc.training.session import Session

_BELIEVED = 1e-5  # an error of the fast path: above it, least squares may have lost some of the load
_FINE = 1e-6  # an error below which cells may be held up by their round-off, where sines need not be
_FAST_PATH = (300, 1000, 2200)  # weights, by the number of coordinates: a dense solve beyond this costs more than cells

GivesUp = Callable[[list[Mark]], bool]


class Sequence:
    def __init__(self, rounds: Rounds, session: Session) -> None:
        self._rounds, self._session = rounds, session
        self.best: Candidate | None = None
        self.round: Round  # of the best
        self.doubt: Failure | None = None  # why cells or slabs found nothing
        self._is_provisional = False  # the best yields to the next candidate that has an estimate at all
        self._running: Round | None = None
        self._marks: dict[Round, list[Mark]] = {}

    @property
    def error(self) -> float:
        return self.best.error if self.best else math.inf

    @property
    def marks(self) -> list[Mark]:
        """Of the last round, and of those with the same trial functions: other residuals are scaled otherwise."""
        last = self._running and self._running.acceptance
        return [mark for each, marks in self._marks.items() if each.acceptance is last for mark in marks]

    def so_far(self) -> tuple[Round, Candidate] | None:
        """For a checkpoint, or for a run that is cut off."""
        running = self._running
        draft = running.solver.draft if running and running in self._marks else None
        if self.best and not (draft and running is self.round):
            return self.round, self.best
        draft = draft or self._session.latest
        return (running, Candidate(draft, {})) if running and draft else None

    def run(self) -> None:
        """The deadline, or a second Ctrl-C, ends even the last error estimate."""
        try:
            with deadline.sooner(deadline.GRACE / 2):  # the rest is for the checks and statistics of the best
                self._run()
        except (KeyboardInterrupt, deadline.Expired) as stop:
            self._session.cut_off(stop)
            if self.best is None:
                if (found := self.so_far()) is None:
                    raise
                self.round, self.best = found

    def _run(self) -> None:
        rounds, options, dimension = self._rounds, self._session.options, self._rounds.dimension
        few = _FAST_PATH[min(dimension, len(_FAST_PATH)) - 1]

        def out_of_reach(goal: float, most: int) -> GivesUp:
            return partial(is_out_of_reach, goal=goal, most=most, dimension=dimension)

        if rounds.sines_lead:
            # The benefit of the doubt is dear at full size, so sines get it only if no other solver is left.
            hopeless, doubtful = (out_of_reach(options.passing / slack, LARGEST) for slack in (1, SLACK))
            if self._succeeds(rounds.networks.sines, lambda m: hopeless(m) or (doubtful(m) and bool(rounds.local))):
                return
        elif fast_path := rounds.fast_path:
            aim = min(options.aim, _BELIEVED)
            too_far = out_of_reach(aim, few)
            if self._finishes(fast_path, aim, lambda marks: too_far(marks) or is_creeping(marks, aim, few)):
                return
        if local := rounds.local:
            self._is_provisional = self.error > _BELIEVED and not rounds.sines_lead
            if self._finishes(local, options.aim) or not self._leaves_hope(local):
                if self._lacks_last_digits:
                    self._finishes(rounds.networks.sines, options.aim, out_of_reach(self.error, LARGEST))
                return
        # A doubt of the local solver gets one brief second opinion.
        hopeless = out_of_reach(options.passing, few if self.doubt else LARGEST)
        for each in rounds.on_whole_domain:
            if self._succeeds(each, hopeless if each is rounds.networks.sines else has_stalled) or self.doubt:
                return

    @property
    def _lacks_last_digits(self) -> bool:
        """Round-off adds up from cell to cell and slab to slab. On a linear PDE, sines may have a digit more."""
        rounds, session = self._rounds, self._session
        if not (self.best and not self.best.failure and session.options.passing <= self.error < ROUND_OFF):
            return False
        is_linear = all(is_affine(statement.residual) for statement in self.round.acceptance.problem.statements)
        return is_linear and rounds.dimension > 1 and not session.stopped and rounds.suits_networks

    def _succeeds(self, this: Round, gives_up: GivesUp) -> bool:
        """Or ends the run in some other way."""
        return self._finishes(this, self._session.options.aim, gives_up) or self.error < self._session.options.passing

    def _leaves_hope(self, local: Round) -> bool:
        """Whether a network for the whole domain may do what cells or slabs have not."""
        marks = self._marks[local]
        if not self.error < ROUGH:
            self.doubt = local.doubt() or (marks[-1].doubt if marks else None)
        if local.is_causal:
            return not any(math.isfinite(mark.error) for mark in marks) and (not marks or self._rounds.suits_networks)
        if self.best and self._rounds.misleads_networks:
            return False
        # What stops cells at a moderate error is a singular point, which would stop a network too.
        return not _FINE < self.error < ROUGH and (self.best is None or self._rounds.suits_networks)

    def _finishes(self, this: Round, aim: float, gives_up: GivesUp = lambda marks: False) -> bool:
        """Runs one round, and says whether that ends the run."""
        session, self._running = self._session, this
        solver, marks = this.solver, self._marks.setdefault(this, [])
        if self.best and self.round.acceptance is this.acceptance and self.error < aim:
            return True
        while not solver.is_spent and not (self.best and session.stopped):
            began = session.work
            with threads.blas_sparingly() if isinstance(this.compiled, Plan) else nullcontext():
                candidate = solver.advance()
            this.work += process_group.agreed(session.work - began)
            if candidate is None:
                continue
            candidate = this.acceptance.judged(candidate)
            marks.append(Mark.of(candidate, this.work))
            self._keep(this, candidate)
            if candidate.failure or candidate.error < aim:
                return True
            if gives_up(marks):
                break
            if not self._is_provisional and has_levelled(marks, session.options.passing):
                break
        return bool(self.best and session.stopped) or self.error < ROUND_OFF or is_exact(marks)

    def _keep(self, this: Round, candidate: Candidate) -> None:
        if self.best and self.doubt and not (candidate.failure or candidate.error < ROUGH):
            return  # what the local solver found before it had to stop is worth more
        if (
            self.best is None
            or candidate.failure
            or (self._is_provisional and math.isfinite(candidate.error))
            or (candidate.error, candidate.residual) < (self.best.error, self.best.residual)
        ):
            self.round, self.best, self._is_provisional = this, candidate, False
