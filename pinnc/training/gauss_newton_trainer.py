"""Levenberg-Marquardt on every weight of a small perceptron, which can move its units to a shock or a narrow peak."""

from __future__ import annotations

import math

from pinnc.compiler.plan import Plan
from pinnc.runtime.weights import Weights
from pinnc.training.adaptive_sampling import AdaptiveSampler
from pinnc.training.candidate import Candidate
from pinnc.training.levenberg import LevenbergMarquardt
from pinnc.training.perceptrons import LEAST_DAMPING, PerceptronCollocation
from pinnc.training.result import Pieces
from pinnc.training.session import Session
from pinnc.training.sketch import sketch, without_unknowns

LARGEST = 25_000  # weights; a subspace of a larger network is too small a part of it
_WIDTH, DEPTH = 14, 3  # of the first perceptron, unless the user sets them
_SURPLUS = 2.6  # rows for each weight
_EFFORT = 1.5  # of a step with its corrections and its share of a pool
_REFRESH = 3  # steps between pools
_PATIENCE = 20  # pools in which the loss must fall fourfold, or the network grows


class GaussNewtonTrainer:
    is_promising = False

    def __init__(self, plan: Plan, session: Session, start: Weights | None = None) -> None:
        self.collocation = PerceptronCollocation(plan, session, "perceptron", _WIDTH, DEPTH, start)
        self.session = session
        self.optimizer = LevenbergMarquardt(1e-8 if self.collocation.is_warm else 1e-4, LEAST_DAMPING)
        self.losses: list[float] = []  # since the last change of the problem or the network
        self.is_spent = False
        self._is_frozen = self.collocation.is_eigenproblem and not (self.collocation.is_warm or plan.problem.guesses)
        self._spent = 0.0

    @property
    def _rows(self) -> float:
        return self.collocation.rows_for(self.collocation.weights, _SURPLUS)

    @property
    def _step_work(self) -> float:
        return _EFFORT * self.collocation.work(self._rows, len(self.collocation.weights))

    @property
    def next_work(self) -> float:
        return max(min(40 * self._step_work, 5), self._spent / 2)

    @property
    def least_work(self) -> float:
        return 3 * _REFRESH * self._step_work + self.collocation.estimate_work

    @property
    def draft(self) -> Pieces:
        return self.collocation.draft

    def _is_stalled(self, patience: int, fall: float) -> bool:
        return len(self.losses) > patience and min(self.losses[-patience:]) > min(self.losses[:-patience]) / fall

    def _change_problem(self, pool: AdaptiveSampler) -> None:
        """When progress has stalled: free the unknowns, tighten the fit, or else grow."""
        collocation, fit = self.collocation, self.collocation.fit
        if self._is_frozen and self._is_stalled(2, 1.1):
            self._is_frozen, self.losses = False, []
        elif fit and not fit.is_settled and self._is_stalled(3, 1.5):
            fit.adjust(pool.sampled(), collocation.weights)
            self.losses = []
        elif self._is_stalled(_PATIENCE, 4):
            if (
                not (self.session.options.width or collocation.ignores_equations)
                and len(wider := collocation.wider(collocation.weights)) <= LARGEST
            ):
                collocation.weights, self.losses = wider, []
                if fit:
                    fit.reopen()
            self.is_spent = self._is_stalled(5 * _PATIENCE, 1.1)

    def advance(self) -> Candidate:
        session, collocation = self.session, self.collocation
        began, until = session.work, session.work + self.next_work
        with session.interruptible():
            while session.work < until and not session.stopped and not self.is_spent:
                pool = collocation.refresh(self._rows)
                self.losses.append(pool.loss)
                if collocation.may_pass and session.work > began:
                    break
                if not session.affords(_REFRESH * self._step_work + collocation.estimate_work):
                    session.stop("time")
                for _ in range(_REFRESH):
                    if not session.stopped:
                        weights, batch = collocation.weights, pool.batch(collocation.weights)
                        active = without_unknowns(weights) if self._is_frozen else sketch(weights, session.rng)
                        collocation.weights = self.optimizer.step(batch, weights, active)
                        collocation.report(pool.loss, collocation.weights, len(batch), effort=_EFFORT)
                self._change_problem(pool)
            collocation.refresh(self._rows)
        self._spent += session.work - began
        self.is_spent |= not math.isfinite(collocation.least)
        return collocation.judge()
