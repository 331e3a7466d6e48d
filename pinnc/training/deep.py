"""Training of every weight of a small perceptron, which can move its units to a shock or a narrow feature."""

from __future__ import annotations

import math

from pinnc.compiler.inputs import for_perceptrons
from pinnc.compiler.plan import Plan
from pinnc.runtime.initial import perceptrons, widened
from pinnc.runtime.weights import Weights
from pinnc.training.attempt import Attempt
from pinnc.training.course import Course
from pinnc.training.levenberg import LevenbergMarquardt
from pinnc.training.pool import Pool
from pinnc.training.session import Session
import os
LARGEST = 6000  # weights whose Gram matrix is still worth factoring
_SURPLUS = float(os.environ.get("DSUR",2.0))
_REFRESH = 3  # steps between pools
_PATIENCE = int(os.environ.get("PAT",10))  # pools in which the loss must fall fourfold, or the network grows
_LEAST = 1e-17
ACTIVATION, DEPTH = os.environ.get("ACT","tanh"), int(os.environ.get("DEPTH",2))


class PerceptronCourse(Course):
    """The part that does not depend on the optimizer."""

    def __init__(self, plan: Plan, session: Session, stage: str, width: int, depth: int) -> None:
        super().__init__(for_perceptrons(plan), session, stage)
        options, self.width = session.options, session.options.width or width
        oscillates = any(each.frequency > 8 for network in self.plan.ansatz.networks for each in network.inputs)
        activation = options.activation or ("sin" if oscillates else ACTIVATION)
        start = perceptrons(self.plan.ansatz, self.width, options.depth or depth, activation, session.rng, session.backend)
        # Not quite zero, where many equations have no slope.
        noise = session.backend.array(session.rng.standard_normal(len(start))) * (start.vector == 0)
        noise[: len(start.scalars)] = 0
        self.start = start.moved(noise * (0.3 if self.is_eigenproblem else 1e-4))

    def judge(self, weights: Weights, pool: Pool | None) -> Attempt:
        wide = widened(self.plan.ansatz, weights, self.width + max(4, self.width // 4), self.session.rng)
        rows, order = 3 * len(wide) + 256, 2 * self.objective.order
        # Uniform points alone might miss the shock that training has found.
        parts = Pool(self.objective, self.sampler, weights, rows, pool, order).sampled()
        return self.attempt(weights, self.assess(parts, wide, 3 * _LEAST, 0.0), parts)


class Deep:
    def __init__(self, plan: Plan, session: Session) -> None:
        self.course = PerceptronCourse(plan, session, "perceptron", int(os.environ.get("W",16)), DEPTH)
        self.session, self.weights = session, self.course.start
        self.optimizer = LevenbergMarquardt(1e-4, _LEAST)
        self.best, self.least = self.weights, math.inf
        self.pool: Pool | None = None
        self.losses: list[float] = []  # since the network last grew
        self.ratio = 0.3  # of the error to the residual
        self.is_spent, self.is_promising = False, False
        self._frozen = len(self.weights.scalars) if self.course.is_eigenproblem else 0
        self._spent = 0.0

    @property
    def _step_work(self) -> float:
        return self.course.work(self.course.rows_for(self.weights, _SURPLUS), len(self.weights))

    @property
    def next_work(self) -> float:
        return max(60 * self._step_work, self._spent / 2)

    @property
    def least_work(self) -> float:
        return 20 * self._step_work

    def _refresh(self) -> Pool:
        course = self.course
        pool = self.pool = Pool(course.objective, course.sampler, self.weights, course.rows_for(self.weights, _SURPLUS), self.pool)
        self.losses.append(pool.loss)
        # The loss goes up as well as down, so the best is kept. A fit's loss is mostly noise, and cannot tell.
        if pool.loss < self.least or course.fit:
            self.best, self.least = self.weights, pool.loss
        return pool

    def _is_stalled(self, patience: int, fall: float) -> bool:
        return len(self.losses) > patience and min(self.losses[-patience:]) > min(self.losses[:-patience]) / fall

    def _change_course(self, pool: Pool) -> None:
        """When progress has stalled: free the unknowns, tighten the fit, or else grow."""
        fit = self.course.fit
        if self._frozen and self._is_stalled(2, 1.1):
            self._frozen, self.losses = 0, []
        elif fit and not fit.is_settled and self._is_stalled(3, 1.5):
            fit.adjust(pool.sampled(), self.weights)
            self.losses = []
        elif self._is_stalled(_PATIENCE, float(os.environ.get("FALL",4))) and not self.session.options.width:
            width = self.course.width + max(4, self.course.width // 4)
            wider = widened(self.course.plan.ansatz, self.weights, width, self.session.rng)
            if len(wider) <= LARGEST:
                self.course.width, self.weights, self.losses = width, wider, []
                if fit:
                    fit.reopen()
        elif self._is_stalled(20 * _PATIENCE, 1.1):
            self.is_spent = True

    def advance(self) -> Attempt:
        session, course = self.session, self.course
        began, until = session.work, session.work + self.next_work
        with session.interruptible():
            while session.work < until and not session.stopped and not self.is_spent:
                pool = self._refresh()
                if self.ratio * math.sqrt(self.least) < 0.7 * session.options.aim and session.work > began:
                    break
                if not session.affords((_REFRESH + 7) * self._step_work):  # an assessment takes about seven steps
                    session.stop("time")
                for _ in range(_REFRESH):
                    if not session.stopped:
                        batch = pool.batch(self.weights)
                        self.weights = self.optimizer.step(batch, self.weights, self._frozen)
                        course.report(pool.loss, self.weights, len(batch))
                self._change_course(pool)
            self._refresh()
        attempt = course.judge(self.best, self.pool)
        self.ratio = attempt.error / math.sqrt(self.least + 1e-300)
        self._spent += session.work - began
        self.is_spent |= not math.isfinite(self.least)
        return attempt
