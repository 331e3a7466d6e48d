"""Levenberg-Marquardt on every weight of a small perceptron, which can move its units to a shock or a narrow peak."""

from __future__ import annotations

import math

from pinnc.compiler.plan import Plan
from pinnc.runtime.weights import Weights
from pinnc.training.attempt import Attempt
from pinnc.training.levenberg import LevenbergMarquardt
from pinnc.training.perceptrons import LEAST_DAMPING, PerceptronCourse
from pinnc.training.pool import Pool
from pinnc.training.result import Pieces
from pinnc.training.session import Session
from pinnc.training.sketch import sketch, without_unknowns

LARGEST = 25_000  # weights; a subspace of a larger network is too small a part of it
_WIDTH, DEPTH = 14, 3
_SURPLUS = 2.6
_EFFORT = 1.5  # of a step with its corrections and its share of a pool
_REFRESH = 3  # steps between pools
_PATIENCE = 20  # pools in which the loss must fall fourfold, or the network grows


class Deep:
    is_promising = False

    def __init__(self, plan: Plan, session: Session, start: Weights | None = None) -> None:
        self.course = PerceptronCourse(plan, session, "perceptron", _WIDTH, DEPTH, start)
        self.session = session
        self.optimizer = LevenbergMarquardt(1e-8 if self.course.is_warm else 1e-4, LEAST_DAMPING)
        self.losses: list[float] = []  # since the last change of course
        self.is_spent = False
        self._is_frozen = self.course.is_eigenproblem and not (self.course.is_warm or plan.problem.guesses)
        self._spent = 0.0

    @property
    def _rows(self) -> float:
        return self.course.rows_for(self.course.weights, _SURPLUS)

    @property
    def _step_work(self) -> float:
        return _EFFORT * self.course.work(self._rows, len(self.course.weights))

    @property
    def next_work(self) -> float:
        return max(min(40 * self._step_work, 5), self._spent / 2)

    @property
    def least_work(self) -> float:
        return 3 * _REFRESH * self._step_work + self.course.assessment_work

    @property
    def draft(self) -> Pieces:
        return self.course.draft

    def _is_stalled(self, patience: int, fall: float) -> bool:
        return len(self.losses) > patience and min(self.losses[-patience:]) > min(self.losses[:-patience]) / fall

    def _change_course(self, pool: Pool) -> None:
        """When progress has stalled: free the unknowns, tighten the fit, or else grow."""
        course, fit = self.course, self.course.fit
        if self._is_frozen and self._is_stalled(2, 1.1):
            self._is_frozen, self.losses = False, []
        elif fit and not fit.is_settled and self._is_stalled(3, 1.5):
            fit.adjust(pool.sampled(), course.weights)
            self.losses = []
        elif self._is_stalled(_PATIENCE, 4):
            if (
                not (self.session.options.width or course.ignores_equations)
                and len(wider := course.wider(course.weights)) <= LARGEST
            ):
                course.weights, self.losses = wider, []
                if fit:
                    fit.reopen()
            self.is_spent = self._is_stalled(5 * _PATIENCE, 1.1)

    def advance(self) -> Attempt:
        session, course = self.session, self.course
        began, until = session.work, session.work + self.next_work
        with session.interruptible():
            while session.work < until and not session.stopped and not self.is_spent:
                pool = course.refresh(self._rows)
                self.losses.append(pool.loss)
                if course.may_pass and session.work > began:
                    break
                if not session.affords(_REFRESH * self._step_work + course.assessment_work):
                    session.stop("time")
                for _ in range(_REFRESH):
                    if not session.stopped:
                        weights, batch = course.weights, pool.batch(course.weights)
                        active = without_unknowns(weights) if self._is_frozen else sketch(weights, session.rng)
                        course.weights = self.optimizer.step(batch, weights, active)
                        course.report(pool.loss, course.weights, len(batch), effort=_EFFORT)
                self._change_course(pool)
            course.refresh(self._rows)
        self._spent += session.work - began
        self.is_spent |= not math.isfinite(course.least)
        return course.judge()
