"""Shares the time among strategies, since which of them suits a problem often shows only in training."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pinnc import deadline
from pinnc.runtime import process_group
from pinnc.training.candidate import Candidate, Failure, Strategy
from pinnc.training.session import Session

_ROUGH = 0.03  # an error
ROUND_OFF = 1e-13  # an error below which the precision of a float begins to tell
_BELIEVED = 1e-5  # an error
_FINE = 1e-6  # an error below which cells may stall at their least size, where exact singular terms need not
_SECOND_OPINION = 4.0  # of work
_HANDICAP = 12.0  # by this a strategy's share of the work is smaller than that of one that promises to get there


@dataclass(eq=False)
class Entrant:
    """A strategy is not even built until its turn comes."""

    description: str
    build: Callable[[Session], Strategy | None]
    spent: float = 0.0  # starts above zero for a strategy that should wait
    rescues: bool = False  # it is of no use once another has found a rough solution
    is_fast_path: bool = False  # on a smooth problem nothing is quicker
    strategy: Strategy | None = None
    error: float = math.inf

    def promises_within(self, budget: float) -> bool:
        return not self.strategy or (self.strategy.is_promising and self.spent + self.strategy.next_work < budget)


class Round(NamedTuple):
    entrants: Sequence[Entrant]
    # Of work, if the round is only a short cut. A strategy is then dropped when it exceeds that or stops being
    # promising. And only a small error is believed: least squares may settle on a solution that has lost some load.
    budget: float | None = None
    doubt: Callable[[], Failure | None] = lambda: None  # asked when it is over


class Mark(NamedTuple):
    """What is remembered of a candidate."""

    work: float  # done by then
    error: float
    residual: float
    size: int  # of its weights; 0 for windows
    is_obstructed: bool
    doubt: Failure | None


class Race:
    def __init__(self, rounds: Iterable[Round], session: Session) -> None:
        self._rounds, self.session = rounds, session
        self.entrants: list[Entrant] = []
        self.best: Candidate | None = None
        self._is_provisional = False  # the next candidate replaces the best, whatever their errors
        self._running: Entrant | None = None
        self.marks: list[Mark] = []
        self.doubt: Failure | None = None  # why an earlier round found nothing
        self._last_chance = math.inf  # the work by which a later one must then have found something

    @property
    def so_far(self) -> Candidate | None:
        running = self._running
        leads = self.best is None or (running and running.error <= self.best.error)
        if leads and running and running.strategy and (draft := running.strategy.draft):
            return Candidate(draft, {})
        if self.best:
            return self.best
        drafts = [entrant.strategy.draft for entrant in self.entrants if entrant.strategy]
        return next((Candidate(draft, {}) for draft in (*drafts, self.session.latest) if draft), None)

    @property
    def is_exact(self) -> bool:
        """Whether the rows vanish to round-off. Beside a large offset the error may be far larger all the same."""
        return sum(mark.residual < ROUND_OFF for mark in self.marks) > 2

    def _cost(self, entrant: Entrant) -> float:
        running = [other for other in self.entrants if other.strategy and not other.strategy.is_spent]
        favoured = [other for other in running if other.strategy and other.strategy.is_promising]
        if not favoured and running and (ahead := min(running, key=lambda other: other.error)).error < 10 * _ROUGH:
            favoured = [ahead]
        handicap = 1.0
        if favoured and entrant not in favoured:
            handicap = _HANDICAP if favoured[0].strategy and favoured[0].strategy.is_promising else _HANDICAP / 2
        return handicap * (entrant.spent + (entrant.strategy.next_work if entrant.strategy else 0.0))

    def _next(self, budget: float | None) -> Entrant | None:
        is_lost = self.best is None or self.best.error > _ROUGH
        able = [e for e in self.entrants if (not e.strategy.is_spent if e.strategy else is_lost or not e.rescues)]
        able = [e for e in able if budget is None or e.promises_within(budget)]
        timely = [e for e in able if not e.strategy or self.session.affords(e.strategy.least_work)]
        if able and not timely:
            self.session.stop("time")
        return min(timely or ([] if self.best else able), key=self._cost, default=None)

    def _has_stalled(self) -> bool:
        """Whether most of the work so far has bought next to nothing."""
        work, options = self.session.work, self.session.options
        if work > self._last_chance and self.best and not self.best.error < _ROUGH:
            return True
        passes = self.best is not None and self.best.error < max(options.passing, ROUND_OFF)
        if self.best is None or work < (2 if passes else 5):
            return False
        # What is good enough, or at round-off, need not wait long. The rest gets far more time to break through.
        since, gain = (work / 2.5, 2.0) if passes else (work / 12, 1.2)
        earlier = [mark for mark in self.marks if mark.work <= since]
        if not earlier or min(mark.error for mark in earlier) > gain * self.best.error:
            return False
        waiting = any(e.strategy and e.strategy.is_promising and not e.strategy.is_spent for e in self.entrants)
        return passes or (not waiting and min(m.residual for m in earlier) < gain * min(m.residual for m in self.marks))

    def run(self) -> None:
        """The deadline, or a second Ctrl-C, ends even the last error estimate."""
        try:
            with deadline.sooner(deadline.GRACE / 2):  # the rest is for the checks and statistics of the best
                self._run()
        except (KeyboardInterrupt, deadline.Expired) as stop:
            if is_late := isinstance(stop, deadline.Expired):
                process_group.leave()
            self.session.stop("time" if is_late else "interrupt")
            self.best = self.best or self.so_far
            if self.best is None:
                raise
        self._running = None

    def _run(self) -> None:
        marks: dict[Entrant, list[Mark]] = {}  # what one solver left unexplained says nothing about another
        for entrants, budget, doubt in (each for each in self._rounds if each.entrants):
            earlier = next((marks[entrant] for entrant in entrants if entrant in marks), [])
            self.entrants, self.marks = list(entrants), earlier
            marks |= dict.fromkeys(entrants, earlier)
            if self._finishes(budget) or (self.best and self.session.stopped):
                return
            error = self.best.error if self.best else math.inf
            if error < ROUND_OFF or (self.is_exact and math.isfinite(error)):
                return
            if budget is None and not error < _ROUGH:
                self.doubt = self.doubt or doubt() or (self.marks[-1].doubt if self.marks else None)
                self._last_chance = self.session.work + _SECOND_OPINION if self.doubt else math.inf
            self._is_provisional = budget is not None and error > _BELIEVED
            if budget is None and _FINE < error < _ROUGH:  # it stalled at a singular point, and so would the rest
                return

    def _finishes(self, budget: float | None) -> bool:
        """Runs one round."""
        session = self.session
        aim = session.options.aim if budget is None else min(session.options.aim, _BELIEVED)
        while (entrant := self._next(budget)) and not (self.best and session.stopped):
            began, self._running = session.work, entrant
            if entrant.strategy is None:  # only once it is built is its cost known
                entrant.strategy = entrant.build(session)
                self.entrants = [other for other in self.entrants if other is not entrant or entrant.strategy]
                continue
            candidate = entrant.strategy.advance()
            entrant.spent += session.work - began
            if candidate is None:
                continue
            entrant.error = min(entrant.error, candidate.error)
            first, *others = candidate.solution.pieces
            self.marks.append(
                Mark(
                    session.work,
                    candidate.error,
                    candidate.residual,
                    0 if others else len(first.weights),
                    candidate.is_obstructed,
                    candidate.doubt,
                )
            )
            if (
                self.best is None
                or self._is_provisional
                or candidate.failure
                or (candidate.error, candidate.residual) < (self.best.error, self.best.residual)
            ):
                self.best, self._is_provisional = candidate, False
            if candidate.failure or candidate.error < aim or (budget is None and self._has_stalled()):
                return True
        return False
