"""Solve, estimate, mark, refine."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pinnc.compiler.checks.wording import spot
from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.compiler.form.form import Form
from pinnc.galerkin.contacts import ContactPanels
from pinnc.galerkin.discrete import DiscreteProblem
from pinnc.galerkin.earlier import Earlier, refined_like
from pinnc.galerkin.estimate import ErrorEstimate, estimate
from pinnc.galerkin.factor import Singular
from pinnc.galerkin.first import first_partition
from pinnc.galerkin.goals import with_goals
from pinnc.galerkin.marking import marks
from pinnc.galerkin.newton import ON_THE_WAY, Newton, Root, Stopped, tilt
from pinnc.galerkin.norm import Norm
from pinnc.galerkin.panels import BoundaryPanels, Compiled
from pinnc.galerkin.reports import Reports
from pinnc.galerkin.safeguards import Degenerate
from pinnc.galerkin.space import Samples, Space
from pinnc.galerkin.vertices import Vertices
from pinnc.geometry.levels import Array
from pinnc.graph.nodes import constant
from pinnc.graph.program import evaluate
from pinnc.partition.cells import Partition

_FIRST_DEGREE = {1: 8, 2: 4, 3: 4}  # by dimension, for second order
_FEW_CELLS = 300  # on fewer in the plane, a degree more costs less than the round that it saves
_MOST_RESUMED = {1: 14, 2: 10, 3: 7}  # a higher degree in a saved solution most likely served only to lift conditions
_DROP = 0.5  # degrees, for each factor e by which a split lessens the volume
_SLIVERS = 1e-7  # of the boundary: on so little of it, round-off may decide which conditions hold
_STEPS = 3e-4  # the same, where sides that were fitted to a file leave small steps between them
_NEWTON = 0.03  # the share of the aim that Newton's method may leave
_RESOLVED = 0.01  # an error above which refining need not show any gain yet
_UNSEEN = 5.0  # times the estimate: on the first cells, two degrees may miss a free boundary alike
_PATIENCE = 5  # rounds within which the error must halve
_ON_BOUNDARY = "the conditions do not fix each value or its flux, once, all along the boundary"
_ON_INTERFACE = "an interface does not have one condition for each field that ends there"


@dataclass(frozen=True, eq=False)
class Iterate:
    problem: DiscreteProblem
    unknowns: Array
    estimate: ErrorEstimate  # of the fields, and then of the unknown constants
    load: float  # below 1 while a continuation is under way
    is_wanted: bool = True  # else it may not be the solution that was asked for, of several

    @property
    def weights(self) -> Array:
        return self.problem.weights(self.unknowns)

    @property
    def constants(self) -> Array:
        return self.problem.constants(self.unknowns)


def worst_of(members: Sequence[Iterate]) -> Iterate:
    """Of several on one partition: in each cell, the one that causes the most error there."""
    first, estimates = members[0], [member.estimate for member in members]
    worst = np.argmax([each.indicators for each in estimates], 0), np.arange(len(first.problem.space))
    weights = np.array([member.weights / member.estimate.units[:, None] for member in members])[worst]
    found = replace(
        max(estimates, key=lambda each: each.error),
        errors=np.max([each.errors for each in estimates], 0),
        units=np.ones(first.problem.shape[1]),
        indicators=np.array([each.indicators for each in estimates])[worst],
        rates=np.array([each.rates for each in estimates])[worst],
        imbalance=max(each.imbalance for each in estimates),
    )
    return Iterate(first.problem, first.problem.unknowns(weights), found, min(each.load for each in members))


def _first_guess(form: Form, space: Space) -> Array:
    """The user's, or else zero if the data span it: a fluid at rest is a better start than one in uniform motion."""
    offsets = {
        name: offset for name, offset in form.scales.offsets.items() if abs(offset) > 1.01 * form.scales.sizes[name]
    }
    guesses = [form.problem.guesses.get(name, constant(offsets.get(name, 0))) for name in form.fields]

    def values(samples: Samples) -> Array:
        columns = dict(zip(form.names, np.moveaxis(samples.panels.points, 2, 0)))
        return np.stack([evaluate(guess, columns) for guess in guesses], -1)

    return space.projected(values)


def _prolonged(old: Iterate, space: Space) -> Array:
    before = old.problem.space
    parents, coefficients = before.partition.locate(space.partition.anchors), before.coefficients(old.weights)
    return space.projected(
        lambda own: before.samples(own.panels, parents[own.cells], min(own.degree, before.degree)).values(coefficients)
    )


@np.errstate(all="ignore")
def _check_conditions(problem: DiscreteProblem) -> None:
    form = problem.form
    guess = problem.completed(_first_guess(form, problem.space), form.units[: len(form.starts)])
    fields = problem.fields(guess if form.has_fixed_coefficients else guess + tilt(problem))
    kinds: dict[str, Sequence[BoundaryPanels | ContactPanels]]
    kinds = {_ON_BOUNDARY: problem.boundary, _ON_INTERFACE: problem.contacts}
    for fault, faces in kinds.items():
        rules = [panels.sides[0].panels for panels in faces]
        unsettled = [rule.weights.sum(1) * ~panels.are_settled(fields) for rule, panels in zip(rules, faces)]
        least = _STEPS if form.problem.domain.is_fitted else _SLIVERS
        if sum(map(np.sum, unsettled)) > least * sum(rule.weights.sum() for rule in rules):
            point = np.concatenate([rule.anchors for rule in rules])[np.concatenate(unsettled).argmax()]
            raise NoWeakForm(f"{fault}, as at {spot(form.problem.domain, dict(zip(form.names, point[:, None])), 0)}")


class Adaptivity:
    """`solve` and `refine` take turns until it `is_over`. Raises `NoWeakForm` if the conditions do not suit cells."""

    def __init__(self, form: Form, aim: float, earlier: Earlier | None = None) -> None:
        self.form, self.aim, self.compiled = form, aim, Compiled(form)
        self.reports = Reports(form) if form.reports else None
        self.last: Iterate | None = None
        self.is_over, self.is_degenerate, self._errors = False, False, list[float]()
        self._least_degree = _FIRST_DEGREE[len(form.names)] + 2 * (max(form.half_orders) - 1)
        periodic = tuple(axis for axis, c in enumerate(form.problem.domain.coordinates) if c.periodic)
        partition = replace(first_partition(form), periodic=periodic)
        self._vertices = Vertices(partition)
        first_degree = self._least_degree + (len(form.names) == 2 and len(partition) < _FEW_CELLS)
        degrees, known = np.zeros(len(partition), int), earlier.constants if earlier else {}
        if earlier:
            partition, degrees = refined_like(partition, earlier, _MOST_RESUMED[len(form.names)])
        self._earlier_values = earlier.values if earlier else None
        self._starts = np.array([known.get(u.name, start) for u, start in zip(form.problem.unknowns, form.starts)])
        problem = self._on(partition, np.maximum(degrees, first_degree))
        _check_conditions(problem)
        self.problem: DiscreteProblem | None = problem  # the next to solve

    def _on(self, partition: Partition, degrees: Array) -> DiscreteProblem:
        return DiscreteProblem(self.compiled, Space(partition, partition.by_box(degrees)))

    def solve(self, on_factor: Callable[[float], bool]) -> Iterate | None:
        """None if Newton's method found nothing."""
        problem, last = self.problem, self.last and replace(self.last, problem=self.last.problem.bare())
        assert problem is not None
        self.problem, self.last = None, None
        with suppress(Singular, Stopped):
            try:
                self.last = self._iterate(Newton(problem, Norm(self.form, problem.space), on_factor), last)
            except Degenerate:
                self.is_degenerate = True
        self.is_over = self.last is None or self._has_stalled(self.last, last)
        return self.last

    @property
    def _accuracy(self) -> float:
        """That Newton's method needs on the coming cells."""
        return max(_NEWTON * self.aim, 0 if self.form.is_linear else _NEWTON**2 * min([1.0, *self._errors]))

    def _iterate(self, newton: Newton, last: Iterate | None) -> Iterate | None:
        """Solves and estimates on one partition."""
        if (root := self._root(newton, last, last.constants if last else self._starts)) is None:
            return None
        found = self._estimated(newton, root)
        if (self.form.has_bounds or self.form.has_switches) and last is None:
            found = replace(found, estimate=replace(found.estimate, errors=_UNSEEN * found.estimate.errors))
        if self.reports:
            return replace(found, estimate=self.reports.estimated(found.problem, root, found.estimate))
        return found

    def _root(self, newton: Newton, last: Iterate | None, constants: Array) -> Root | None:
        problem, form = newton.problem, self.form

        def rest() -> Array:
            """A constant does nothing to fields that are zero. So they are first solved for with its guess held."""
            guess = problem.completed(_first_guess(form, problem.space), constants)
            if form.is_linear or not form.relations or form.problem.guesses:
                return guess
            root = newton.on(problem.holding(constants)).follow(lambda: guess, None, 0.0, ON_THE_WAY)
            return root.unknowns if root else guess

        if last is None and (values := self._earlier_values) and not form.is_linear:
            weights, self._earlier_values = problem.space.projected(lambda at: values(at.panels.points)), None
            return newton.follow(rest, problem.completed(weights, constants), 1.0, self._accuracy)
        if last is None or form.is_linear:
            return newton.follow(rest, None, 0.0, self._accuracy)
        start = problem.completed(_prolonged(last, problem.space), constants)
        return newton.follow(rest, start, last.load, self._accuracy)

    def _estimated(self, newton: Newton, root: Root, goals: Array | None = None) -> Iterate:
        problem, count = newton.problem, len(self.form.starts)
        if goals is None:
            goals = np.eye(count, len(root.unknowns), problem.size) * self.form.units[:count, None]
        found = with_goals(problem, newton.norm, root, estimate(problem, newton.norm, root), goals)
        return Iterate(problem, root.unknowns, found, root.load)

    def _has_stalled(self, now: Iterate, before: Iterate | None) -> bool:
        if now.load < 1:  # at a fold, finer cells carry no more of the loads
            return before is not None and now.estimate.error < _RESOLVED and now.load < 1.02 * before.load
        if now.estimate.error > max(self._errors, default=math.inf):  # something has only now come into view
            self._errors.clear()
        self._errors.append(now.estimate.error)
        earlier = min(self._errors[:-_PATIENCE], default=math.inf)
        is_stuck = earlier < _RESOLVED and min(self._errors[-_PATIENCE:]) > earlier / 2
        return is_stuck or now.estimate.is_round_off or not math.isfinite(now.estimate.error)

    def refine(self) -> None:
        assert self.last is not None
        space = self.last.problem.space
        tails = [(self.form.names.index(tail.name), tail.end) for tail in self.form.stretching.tails]
        splits, degrees = marks(space, self.last.weights, self.last.estimate, self.aim, self._vertices, tails)
        self.is_over = not splits and np.array_equal(degrees, space.cell_degrees)
        if not self.is_over:
            partition = space.partition.refine(splits, self._vertices.shortening)
            parents = space.partition.locate(partition.anchors)
            new, old = (np.prod(np.subtract(*each.bounds), 1) for each in (partition, space.partition))
            # A part of a cell is smoother than the whole, or else so small that it matters less.
            drops = np.rint(_DROP * np.log(old[parents] / new)).astype(int)
            self.problem = self._on(partition, np.maximum(degrees[parents] - drops, self._least_degree))
