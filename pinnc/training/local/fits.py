"""A fit or an optimisation round a solver, from its first step to the verdict."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from pinnc import deadline
from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.compiler.form.subdomains import with_sides
from pinnc.compiler.lowering import lower_lines
from pinnc.compiler.scope import FEATURES, NEED_SOLVER
from pinnc.compiler.statements import Lowered
from pinnc.errors import ProblemError, Source, Unsupported
from pinnc.fitting.cells import CellModel
from pinnc.fitting.controls import Control
from pinnc.fitting.curves import CurveModel
from pinnc.fitting.fit import Fit
from pinnc.fitting.jumps import SUM
from pinnc.fitting.loop import Found, Loop
from pinnc.fitting.model import Model
from pinnc.fitting.optimum import Optimum
from pinnc.fitting.posing import controls
from pinnc.fitting.search import LEAST_STARTS
from pinnc.fitting.shooting import Shooting
from pinnc.fitting.slabs import SlabModel
from pinnc.system import System
from pinnc.training.acceptance import Acceptance
from pinnc.training.candidate import Candidate, Failure, Statistics
from pinnc.training.diagnosis import STOPS
from pinnc.training.fields import TrainedFields
from pinnc.training.local import time_slabs
from pinnc.training.local.fit_pieces import pieces_of, with_functions
from pinnc.training.networks.uniqueness import undetermined_constants
from pinnc.training.result import Estimate, Misfit, Piece, Pieces
from pinnc.training.session import Session
from pinnc.training.slices import tables_overrun

_MOST_CORRELATED = 30  # constants; of more, only those that the experiments share have their correlations kept
_CHECKED = 3  # experiments whose lines are checked on fresh points
_NAMED = 8  # constants that are not determined
_MEANINGFUL = 0.05  # the error of a fit above which its standard errors would mislead


class _Stopped(Exception):
    """The session has asked for no more steps."""


def _needs_solver(system: System) -> list[tuple[str, Source | None]]:
    """What a system has that no fit on one network can do."""
    return [(feature, user.source) for feature in NEED_SOLVER for user in FEATURES[feature](system)]


def _statistics(found: Found) -> Statistics:
    constants, table, changes = found.constants, found.prediction.constants, found.changes
    places = {n: at for n, at in constants.labelled(~constants.is_coefficient).items() if n not in found.series}
    errors = np.zeros_like(table) if changes is None else np.linalg.norm(changes, axis=1)
    is_known = constants.is_free(table) & (changes is not None)
    unknowns = {
        name: Estimate(float(table[at]), float(errors[at]) if is_known[at] else None) for name, at in places.items()
    }
    misfits = tuple(
        Misfit(data.file, data.name, len(data.values), rms, noise, bool(data.noise) or data.deviations is not None)
        for data, (rms, noise) in zip(found.model.system.data, found.misfits)
    )
    kept = [at for at in places.values() if len(places) <= _MOST_CORRELATED or at[1] >= found.model.own]
    if changes is None or not kept:
        return Statistics(unknowns, (), misfits, found.notes)
    runs, columns = np.transpose(kept)
    rows, shared = (
        changes[runs, :, columns] / np.maximum(errors[runs, columns], 1e-300)[:, None],
        table.shape[1] - found.model.own,
    )
    correlations = rows[:, :shared] @ rows[:, :shared].T + rows[:, shared:] @ rows[:, shared:].T * np.equal.outer(
        runs, runs
    )
    return Statistics(unknowns, tuple(map(tuple, correlations.tolist())), misfits, found.notes)


class Fits:
    """Making one raises `NoWeakForm` if no solver takes the equations with the unknowns held."""

    def __init__(self, system: System, session: Session, start: Pieces | None) -> None:
        self._system, self._session = system, session
        self._latest: Found | None = None  # of the last step
        self._best: Found | None = None  # of least error
        self._final: Candidate | None = None
        kind = Control if controls(system) else Optimum if system.objective else Fit if system.data else Shooting
        self.loop: Loop = kind(system, self._model, session.options.aim, session.options.passing, self._watch)
        if start:
            self._resume(start)

    def _resume(self, start: Pieces) -> None:
        """From the constants of an earlier solution. Unknown functions start anew."""
        constants, pieces = self.loop.constants, start.pieces[: self.loop.model.experiments]
        table = constants.start.copy()
        for run, piece in enumerate(pieces):
            fields = TrainedFields(Pieces((piece,)), self._system.domain, 1)
            for k, name in enumerate(constants.names):
                if piece.ansatz.functions.get(name, [None])[0] == ():
                    table[run:, k] = fields.values([(name, ())], {}).item()
        constants.start = constants.table(np.where(np.isfinite(table), table, constants.start))

    @property
    def problem(self) -> Lowered:
        return self.loop.model.problem

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Of the arguments of each law, under names such as `k(T)`."""
        laws = (series for series in self.loop.series.values() if series.unknown.is_law)
        return {f"{s.unknown.name}({a})": (r.low, r.high) for s in laws for a, r in zip(s.unknown.arguments, s.ranges)}

    @property
    def description(self) -> list[str]:
        model, system = self.loop.model, self._system
        solvers = {
            CurveModel: "There are no equations to solve.",
            CellModel: "The equations are solved on cells for each trial.",
            SlabModel: "The equations are solved on time slabs for each trial.",
        }
        method = "Sequential quadratic programming" if system.objective else "A trust-region Gauss-Newton method"
        lines = [f"{method} chooses the unknowns. {solvers[type(model)]}"]
        lines += [f"{name} is a series, with as many terms as it needs." for name in self.loop.series]
        lines += [f"Each of the {model.experiments} experiments has fields of its own."] * bool(system.experiments)
        return lines + [
            "If the fit explains the data poorly, it is tried again from other values of the unknowns."
        ] * bool(system.data)

    def _model(self, system: System, like: Model | None) -> Model:
        if not system.fields:
            return CurveModel(system)
        try:
            return SlabModel(system, self._session.options.aim, like)
        except NoWeakForm:
            if system.domain.time:
                raise
        return CellModel(system, self._session.options.aim, like)

    def _watch(self, found: Found, loss: float, stage: str, estimate: float | None = None) -> None:
        self._latest, table, model = found, found.prediction.constants, found.model
        shared = zip(
            found.constants.names[model.own :],
            table[0, model.own :].tolist(),
            found.constants.is_coefficient[model.own :],
        )
        unknowns = {name: value for name, value, is_term in shared if not is_term and name not in found.series}
        self._session.record(stage, loss, table.size, model.work, unknowns, estimate)
        if self._session.stopped and estimate is None:
            raise _Stopped

    def _checked(self, found: Found, pieces: list[Piece]) -> Failure | None:
        """Whether the lines hold at fresh points, in some of the experiments."""
        model, session = found.model, self._session
        for run in np.unique(np.linspace(0, len(pieces) - 1, _CHECKED).astype(int)) if model.system.fields else ():
            lines = with_sides(model.system, lower_lines(model.system))
            acceptance = Acceptance(lines, model.scales.sizes, session, is_cut_at_jumps=True)
            solution = Pieces((pieces[run],))
            if isinstance(model, SlabModel) and found.prediction.solutions[run].is_stopped:
                solution = time_slabs.pieces_of(found.prediction.solutions[run], session.backend)
            judged = acceptance.judged(Candidate(solution, found.errors))
            if doubt := judged.doubt or tables_overrun(acceptance.problem, solution):
                return doubt
        return None

    def _candidate(self, found: Found, is_checked: bool = False) -> Candidate:
        session, system = self._session, self._system
        found = found if found.error < _MEANINGFUL else replace(found, changes=None)
        pieces, least = pieces_of(found, session.options.passing, session.backend)
        doubt = self._checked(found, pieces) if is_checked and found.error < session.options.passing else None
        errors = {
            name: math.inf if doubt else max(error, least)
            for name, error in found.errors.items()
            if not name.startswith(SUM)
        }
        failure = Failure(*found.failure) if found.failure else None
        if names := list(found.undetermined):
            names = names if len(names) <= _NAMED else [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1} more"]
            failure = undetermined_constants(names, bool(system.data))
            errors |= dict.fromkeys(errors.keys() & {name.partition("[")[0] for name in found.undetermined}, math.inf)
        solution = Pieces(tuple(with_functions(found, pieces)))
        if system.experiments:
            solution = replace(solution, axis=system.experiments.name, joints=tuple(np.arange(len(pieces) - 1) + 0.5))
        path = found.prediction.solutions[0] if isinstance(found.model, SlabModel) and not system.experiments else None
        end = path.evolution.direction * path.reached if path and path.is_stopped else None
        return Candidate(solution, errors, statistics=_statistics(found), failure=failure, doubt=doubt, end=end)

    def so_far(self) -> Candidate | None:
        """For a checkpoint, or for a run that is cut off."""
        found = self._best or self._latest
        return self._candidate(found) if found else None

    def _run(self) -> None:
        options = self._session.options
        for found in self.loop:
            self._watch(found, self._session.history[-1].loss if self._session.history else 0.0, "fit", found.error)
            self._best = min(found, self._best or found, key=lambda each: each.error)
            if found.error < (options.passing if found.undetermined else found.aim) or found.failure:
                self._final = self._candidate(found, is_checked=True)
                if self._final.failure or self._final.error < found.aim:
                    return
                self._final = None
            if self._session.stopped:
                return

    def run(self) -> Candidate | None:
        """None if the equations could not be solved at all. The candidate has the failure, if there is one."""
        session = self._session
        try:
            with deadline.sooner(deadline.GRACE / 2), threadpool_limits(1, "blas"):
                self._run()
        except _Stopped:
            pass
        except NoWeakForm:  # some reasons show only in solving
            self._latest = self._best = None
        except (KeyboardInterrupt, deadline.Expired) as stop:
            session.cut_off(stop)
            if self._latest is None:
                raise
        with deadline.lifted():
            best = self._final or (self._candidate(self._best, is_checked=True) if self._best else self.so_far())
        if best is None and _needs_solver(self._system):
            cause = "the equations could not be solved for any of the values of the unknowns that were tried"
            raise ProblemError(cause, "Give guesses with `~`, and bounds that keep roots and logarithms in range.")
        return best and replace(best, failure=self._why_not(best))

    def _why_not(self, best: Candidate) -> Failure | None:
        passing, stop = self._session.options.passing, STOPS.get(self._session.stopped)
        search = self.loop.search if isinstance(self.loop, Fit) and self._system.data else None
        if best.error < passing or (best.failure and not stop):
            return best.failure
        if stop and search and search.starts < LEAST_STARTS:
            cause = "did not converge: the data are explained poorly, and training ended before other starts were tried"
            return Failure(cause, "Allow more time, or give guesses with `~`.")
        short = f"the estimated error is {best.error:.1e}, not below {passing:.1e}"
        short = short if math.isfinite(best.error) else "the error is not known"
        if stop:
            return Failure(f"did not converge: {stop[0]}, and {short}", stop[1])
        remedy = "Ask for less with --tol, or give guesses and bounds that keep the unknowns where the data can tell."
        return best.doubt or Failure(f"did not converge: progress stopped, and {short}", remedy)


def fits_for(system: System, session: Session, start: Pieces | None) -> Fits | None:
    """None if the system is left to one network, which can let data stand in for conditions."""
    options, needed = session.options, _needs_solver(system)
    chooses_network = options.fixes_network or options.optimizer != "lm"
    try:
        if chooses_network or options.physics_weight is not None:
            raise NoWeakForm("the options choose the network or how it is trained")
        if not any(not unknown.given for unknown in system.unknowns):
            raise NoWeakForm("nothing is unknown")
        return Fits(system, session, start)
    except NoWeakForm as reason:
        if not needed:
            return None
        remedy = "Give every field its conditions, with an unknown for any value that is not known."
        cause = f"{needed[0][0]} need the equations to be solved for given unknowns, but {reason}"
        raise Unsupported(cause, remedy, needed[0][1]) from None
