"""Training of the output layer alone, over sines of fixed frequencies. For a smooth solution nothing is quicker."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pinnc.ansatz import Ansatz
from pinnc.compiler.inputs import for_modes
from pinnc.compiler.plan import Plan
from pinnc.runtime.modes import Modes
from pinnc.runtime.weights import Weights
from pinnc.training.attempt import Attempt
from pinnc.training.course import Course, Parts
from pinnc.training.estimate import Assessment
from pinnc.training.factors import SQUARING
from pinnc.training.lattice import Lattice
from pinnc.training.levenberg import LevenbergMarquardt, penalised, search
from pinnc.training.session import Session
from pinnc.training.sketch import without_unknowns

LARGEST = 4600  # weights: beyond this the Jacobian no longer fits in a gigabyte
_SURPLUS = 2.2
EDGES = 0.98
_LEAST_RIDGE = 1e-31
_EFFORT = 2  # of a step that factors the Jacobian itself
_NEWTON_STEPS = 30


def first_size(dimension: int) -> int:
    return {1: 24, 2: 120, 3: 250}.get(dimension, 400)


def lattices_of(ansatz: Ansatz, weights: Weights) -> dict[str, Lattice] | None:
    """None unless the weights are those of networks of sines with these inputs and outputs."""
    if weights.scalars != ansatz.scalars or list(weights.kernels) != [network.name for network in ansatz.networks]:
        return None
    kernels = ((network, weights.kernels[network.name]) for network in ansatz.networks)
    found = {
        n.name: lattice for n, kernel in kernels if isinstance(kernel, Modes) and (lattice := Lattice.of(n, kernel))
    }
    return found if len(found) == len(ansatz.networks) else None


class Readout:
    """Each stage solves on the present units, and takes one step on more of them: that is both the estimate of the
    error and the start of the next stage.
    """

    def __init__(
        self,
        plan: Plan,
        session: Session,
        aim: float,
        stage: str = "sines",
        like: Readout | None = None,
        start: Weights | None = None,
        shrink: float = 0.65,
    ) -> None:
        """`like` solved a similar problem, and shows what size and shape to start with; `start` is gone on from."""
        self.course, self.session, self.aim = Course(for_modes(plan), session, stage, EDGES), session, aim
        self._ridge = (1e-3 * aim) ** 2
        self.optimizer = LevenbergMarquardt(0.0 if self.course.objective.is_linear else 1e-7, 0.0, 100.0)
        self.lattices = {network.name: Lattice.empty(network) for network in self.course.plan.ansatz.networks}
        counts = {
            name: lattice.network.share * max(first_size(len(lattice.network.inputs)), 1.3 * lattice.needed)
            for name, lattice in self.lattices.items()
        }
        if like and len((main := next(iter(like.lattices.values()))).semi_axes) == len(
            self.lattices[main.network.name].semi_axes
        ):
            name = main.network.name
            self.lattices[name], counts[name] = (
                replace(self.lattices[name], semi_axes=main.semi_axes),
                max(counts[name], shrink * like.enough),
            )
        room = min(1.0, LARGEST / (1.3 if like else 2) / self._size(counts))
        self.enough, self.work = 0.0, 0.0  # units of the main network that the last stage suggests, and the work so far
        self.assessment: Assessment | None = None
        self._arguments = plan.ansatz.networks[0].arguments
        if start and (kept := lattices_of(self.course.plan.ansatz, start)):
            self.lattices = kept
            self.weights = self._resumed(start)
        else:
            self.weights = self._grown(None, {name: max(4, room * count) for name, count in counts.items()})
        self._is_cold = self.course.is_eigenproblem and not (start and kept)
        self._worth = dict.fromkeys(self.lattices, 1.0)
        self.parts: Parts | None = None
        self.errors: list[float] = []
        self.residuals: list[float] = []
        self.is_spent = self._is_solved = False

    @property
    def ridge(self) -> float:
        """Too small to cost accuracy. In a fit that is judged by the data, whose rows weigh less than the equations'."""
        strictness = max(1.0, self.course.fit.strictness) if self.course.fit else 1.0
        return max(min(self._ridge / strictness**2, 1.2 * SQUARING), _LEAST_RIDGE)

    def _size(self, counts: dict[str, float]) -> float:
        return sum(count * len(self.lattices[name].network.outputs) for name, count in counts.items())

    def _resumed(self, start: Weights) -> Weights:
        backend, networks = self.session.backend, {}
        for name, lattice in self.lattices.items():
            old, new = start.kernels[name], lattice.kernel(backend)
            assert isinstance(old, Modes)
            amplitudes = (start.groups[name].view(old.outputs, -1) * old.gains).to(new.gains)
            networks[name] = new, (amplitudes / new.gains).view(-1)
        return Weights.of(start.scalars, start.vector[: len(start.scalars)].to(backend.array(0.0)), networks)

    def _grown(self, weights: Weights | None, counts: dict[str, float]) -> Weights:
        backend, scalars, networks = self.session.backend, self.course.plan.ansatz.scalars, {}
        for name, count in counts.items():
            lattice = self.lattices[name] = self.lattices[name].grown(math.ceil(count))
            kernel = lattice.kernel(backend)
            if weights is None:
                # Not quite zero, where many equations have no slope. An eigenfunction needs more: every mode in it.
                noise = self.session.rng.standard_normal(kernel.size) / math.sqrt(kernel.units)
                networks[name] = kernel, backend.array(noise * (1.0 if self.course.is_eigenproblem else 1e-4))
            else:
                networks[name] = kernel, lattice.padded(weights.groups[name])
        values = backend.array(np.zeros(len(scalars))) if weights is None else weights.vector[: len(scalars)]
        return Weights.of(scalars, values, networks)

    @property
    def _growth(self) -> float:
        """Less if this stage is likely to be the last, and the wider network is only there to check it."""
        last = len(self.errors) > 1 and self.errors[-1] ** 2 / self.errors[-2] < self.aim
        wanted = 1.3 if len(self.weights) > 1500 else 1.4 if last else 1.6
        return min(wanted, LARGEST / len(self.weights))

    @property
    def next_work(self) -> float:
        course, size = self.course, len(self.weights)
        steps = 0 if self._is_solved else 8 if course.fit else 1 if course.objective.is_linear else 4
        data, wide = course.objective.measurements, size * self._growth
        return _EFFORT * (
            (steps + 2 * bool(course.fit)) * course.work(_SURPLUS * size + data, size)
            + course.work(_SURPLUS * wide + data, wide)
        )

    @property
    def least_work(self) -> float:
        return self.next_work

    @property
    def is_promising(self) -> bool:
        """Whether, at the present rate, the error gets to the aim within a few times the work so far."""
        if len(self.errors) < 3:
            return self.next_work < 2 or len(self.errors) < 2 or self.errors[1] < self.errors[0] / 3
        rate = math.sqrt(self.errors[-3] / self.errors[-1])
        if not 1.5 < rate < math.inf:
            return False
        goal = (
            self.aim
            if self.session.options.tol
            else max(self.aim, min(self.session.options.passing, self.errors[-1] / 10))
        )
        size = len(self.weights) * 1.5 ** min(20, math.log(max(1.0, self.errors[-1] / goal), rate))
        return size < LARGEST and (size / len(self.weights)) ** 3 * self.next_work < 10 + 10 * self.work

    draft = None

    def rungs(self, coordinate: str) -> int:
        """How many frequencies the main network has along a coordinate."""
        return int(np.abs(next(iter(self.lattices.values())).rungs[:, self._arguments.index(coordinate)]).max())

    def sample(self, weights: Weights, course: Course | None = None, order: int | None = None) -> Parts:
        course = course or self.course
        line = max(block.dimension for block in course.objective.sampled) <= 1  # there points cost little
        return course.sample(weights, 2 * _SURPLUS if line else _SURPLUS, order)

    @property
    def _is_settled(self) -> bool:
        """At a minimum that is not zero: whether the last step was too small to matter beside the error."""
        optimizer, accuracy = self.optimizer, max(self.aim, 0.03 * min(self.errors, default=0.0))
        is_free = optimizer.damping <= max(self.ridge, 1e-6 * accuracy**2)
        return is_free and (optimizer.promised < 1e-7 or optimizer.promised * optimizer.loss < (0.3 * accuracy) ** 2)

    def descend(self, frozen: bool = False, roughly: bool = False) -> None:
        course, optimizer = self.course, self.optimizer
        assert self.parts is not None
        optimizer.ridge = self.ridge
        batch, losses = course.batch(self.parts, self.weights), []
        for _ in range(_NEWTON_STEPS):
            if self.session.stopped or (
                self.errors and not self.session.affords(2 * _EFFORT * course.work(len(batch), len(self.weights)))
            ):
                break
            self.weights = optimizer.step(batch, self.weights, without_unknowns(self.weights) if frozen else None)
            course.report(optimizer.loss, self.weights, len(batch), effort=_EFFORT)
            losses.append(optimizer.loss)
            free = optimizer.damping <= self.ridge  # else the damping may be what holds the step back
            if course.fit or frozen:
                settled = self._is_settled if not roughly else optimizer.promised < 1e-2 or self._is_settled
            else:
                settled = (free and optimizer.promised < 0.5) or optimizer.loss < (1e-3 * self.aim) ** 2
            stuck = not optimizer.gained or (len(losses) > 8 and losses[-1] > 0.9 * losses[-9])
            if settled or stuck or (course.objective.is_linear and free):
                break

    def solve(self) -> None:
        if not self._is_solved:
            began, self.assessment = self.session.work, None  # its factor is large
            with self.session.interruptible():
                self._solve()
            self._is_solved, self.work = True, self.work + self.session.work - began

    def _solve(self) -> None:
        course = self.course
        self.parts = self.parts or self.sample(self.weights)
        if self._is_cold and not self.errors:
            self.descend(frozen=True)  # inverse iteration, to the mode nearest the guess
        if course.fit:
            course.fit.reopen()
            for _ in range(20):
                self.descend(roughly=True)
                if self.session.stopped or not course.fit.adjust(self.parts, self.weights):
                    break
        if not (course.fit and self._is_settled):
            self.descend()

    def advance(self) -> Attempt:
        self.solve()
        began, self.assessment = self.session.work, None
        course, weights, narrow = self.course, self.weights, self.parts or self.sample(self.weights)
        counts = {name: len(lattice) * self._growth ** self._worth[name] + 1 for name, lattice in self.lattices.items()}
        wide = self._grown(weights, counts)
        order = course.objective.order + course.objective.order // 2
        self.parts = self.sample(wide, order=order)
        assessment = course.assess(self.parts, wide, 0.0, self.ridge)
        attempt = course.attempt(weights, assessment, narrow)
        self.errors.append(attempt.error)
        self.residuals.append(attempt.residual)
        self.is_spent = len(wide) > LARGEST / 1.15 or assessment.factor is None or self._is_at_round_off
        self._move_on(weights, wide, assessment)
        course.objective.order = min(order, 96)
        self.assessment, self.work = assessment, self.work + self.session.work - began
        self.enough = next(iter(weights.kernels.values())).units * (0.8 if attempt.error < self.aim / 30 else 1.0)
        return attempt

    @property
    def _is_at_round_off(self) -> bool:
        return (
            len(self.errors) > 3 and min(self.errors[-3:]) > min(self.errors[:-3]) / 2 and min(self.residuals) < 1e-10
        )

    def _move_on(self, narrow: Weights, wide: Weights, assessment: Assessment) -> None:
        self.weights = wide
        if assessment.factor is None or assessment.projected is None:
            return
        worth = {}
        for name, span in wide.spans.items():
            lattice, old = self.lattices[name], narrow.kernels[name].units
            explained = (
                assessment.factor.linear.expanded(assessment.projected.square())[span]
                .view(-1, len(lattice))
                .sum(0)[old:]
                .cpu()
                .numpy()
            )
            self.lattices[name] = lattice.steered(explained)
            worth[name] = float(explained.mean()) / len(lattice.network.outputs) + 1e-300
        self._worth = {name: max(0.3, (each / max(worth.values())) ** 0.15) for name, each in worth.items()}
        factor, fit = assessment.factor, self.course.fit
        ridge = self.ridge * factor.linear.trace
        self.weights, loss, offered, _ = search(factor, assessment.projected, ridge)
        predicted = (
            float(factor.linear.residuals.square().sum()) + ridge * float(penalised(wide).square().sum()) - offered
        )
        self._is_solved = not fit and (
            self.course.objective.is_linear or (loss < 1.5 * predicted and assessment.error < 0.05)
        )
        # The ridge must not be what holds the residual up.
        if (penalty := ridge * float(penalised(self.weights).square().sum())) > 0.3 * loss and not fit:
            self._ridge = self.ridge * min(1e-2, max(1e-5, 1e-2 * loss / penalty))
