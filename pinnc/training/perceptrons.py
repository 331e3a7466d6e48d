"""What the strategies that train a perceptron share."""

from __future__ import annotations

import math

from pinnc.compiler.inputs import for_perceptrons
from pinnc.compiler.plan import Plan
from pinnc.graph.nodes import reads
from pinnc.runtime.batch import Batch, Linearization
from pinnc.runtime.initial import perceptrons, widened
from pinnc.runtime.perceptron import Perceptron
from pinnc.runtime.weights import Weights
from pinnc.training.adaptive_sampling import AdaptiveSampler
from pinnc.training.candidate import Candidate, Statistics
from pinnc.training.collocation import Collocation
from pinnc.training.factors import TriangularFactor
from pinnc.training.fitting import NEAR
from pinnc.training.result import Estimate, Piece, Pieces
from pinnc.training.session import Session
from pinnc.training.sketch import MOST, sketch
from pinnc.training.starts import perceptrons_at_guesses

LEAST_DAMPING = 1e-17
_OSCILLATING = 8  # an input's frequency, from which sines serve better than tanh


class PerceptronCollocation(Collocation):
    """Keeps the best weights, as judged on points that they were not trained on: the loss goes up as well as down."""

    def __init__(self, plan: Plan, session: Session, stage: str, width: int, depth: int, start: Weights | None) -> None:
        super().__init__(for_perceptrons(plan), session, stage)
        options, ansatz = session.options, self.plan.ansatz
        oscillates = any(each.frequency > _OSCILLATING for network in ansatz.networks for each in network.inputs)
        activation = options.activation or ("sin" if oscillates else "tanh")
        drawn = perceptrons(
            ansatz, options.width or width, options.depth or depth, activation, session.rng, session.backend
        )
        is_fixed = options.width or options.depth or options.activation
        self.is_warm = start is not None and (
            start.kernels == drawn.kernels if is_fixed else _outline(start) == _outline(drawn)
        )
        if start and self.is_warm:
            self.weights = start.at(start.vector.to(drawn.vector))
        else:  # not quite zero, where many equations have no slope
            noise = session.backend.array(session.rng.standard_normal(len(drawn))) * (drawn.vector == 0)
            noise[: len(drawn.scalars)] = 0
            self.weights = drawn.moved(noise * (0.3 if self.is_eigenproblem and not plan.problem.guesses else 1e-4))
            if plan.problem.guesses:
                self.weights = perceptrons_at_guesses(self.plan, self.weights, session)
                if self.fit:
                    self.fit.restart(NEAR)
        self.best, self.least = self.weights, math.inf
        self.pool: AdaptiveSampler | None = None
        self.ratio = 0.3  # of the error to the residual

    @property
    def draft(self) -> Pieces:
        return Pieces((Piece(self.plan.ansatz, self.best),))

    @property
    def may_pass(self) -> bool:
        return self.ratio * math.sqrt(self.least) < 0.7 * self.session.options.aim

    def refresh(self, rows: float) -> AdaptiveSampler:
        self.pool = AdaptiveSampler(self.objective, self.sampler, self.weights, rows, self.pool)
        if self.pool.loss < self.least or self.fit:  # a fit's loss is mostly noise, and cannot tell
            self.best, self.least = self.weights, self.pool.loss
        return self.pool

    def wider(self, weights: Weights) -> Weights:
        kernel = next(iter(weights.kernels.values()))
        assert isinstance(kernel, Perceptron)
        return widened(self.plan.ansatz, weights, kernel.widths[0] + max(4, kernel.widths[0] // 4), self.session.rng)

    @property
    def estimate_work(self) -> float:
        size = 1.6 * len(self.best)
        return 1.5 * self.work(2.5 * min(size, MOST), size)

    @property
    def ignores_equations(self) -> bool:
        return self.fit is not None and not self.fit.weight

    def _judge_on_data(self) -> Candidate:
        """Data alone do not determine a function. All that can be said is whether this network has finished fitting."""
        linear = Linearization(
            Batch(list(self.objective.weighted(self.pool.sampled() if self.pool else {}).values()), self.best),
            self.best,
            sketch(self.best, self.session.rng),
        )
        factor = TriangularFactor(linear, 1e-10).mended()
        left = float(factor.project(linear.residuals, linear.residuals.new_zeros(linear.size)).norm())
        self.report(self.least, self.best, len(linear.batch), left)
        seen = {leaf.name for block in self.objective.data for leaf in reads(block.rows[0].formula)}
        functions, values = self.plan.ansatz.functions, self.error_norm.constants(self.best)
        fitted = {name for name in values if any(leaf.name in seen for leaf in reads(functions[name][1]))}
        notes = (
            "The equations were ignored. The error estimate holds at the data alone, and there are no standard errors.",
            *(f"{name} was not fitted: only the equations depend on it." for name in values if name not in fitted),
        )
        unknowns = {name: Estimate(value if name in fitted else math.nan) for name, value in values.items()}
        errors = {name: left for name in self.error_norm.wholes if name not in values}
        return Candidate(self.draft, errors, 0.0, Statistics(unknowns, notes=notes))

    def judge(self) -> Candidate:
        if self.ignores_equations:
            return self._judge_on_data()
        wide = self.wider(self.best)
        # Even points alone might miss the shock that training has found.
        pool = AdaptiveSampler(
            self.objective,
            self.sampler,
            self.best,
            2.5 * min(len(wide), MOST) + 256,
            self.pool,
            2 * self.objective.order,
        )
        parts = pool.sampled()
        candidate = self.candidate(self.best, self.estimate_error(parts, wide, 3 * LEAST_DAMPING, 0.0), parts)
        self.ratio = candidate.error / math.sqrt(self.least + 1e-300)
        return candidate


def _outline(weights: Weights) -> list[object]:
    """What another network must share with these, to stand in for them."""
    shapes = ((name, k.inputs, k.outputs) if isinstance(k, Perceptron) else None for name, k in weights.kernels.items())
    return [weights.scalars, *shapes]
