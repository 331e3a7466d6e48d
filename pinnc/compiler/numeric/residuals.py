"""Whether each line of a problem holds for a finished solution, on points that no solver has seen.

A residual is measured against the terms and loads of its own line, and by integrals: a right solution may have a large
residual at single points, as beside a singular corner. Every integral is lessened by twice its sampling error, so that
a few such points count for nothing. A line fails in any of four ways:

- the integral of the residual's magnitude is a good part of that of its terms;
- the residual's own integral over a slab of the domain is not small, so that heat or force goes missing there;
- a narrow feature of the data is left unanswered, and amounts to more than the tolerance;
- the same holds for a narrow feature under an integral.

It also fails if a field has passed through a pole of a rate such as `c/(K + c)`.

This shows that a solution is wrong, and cannot show that it is right. That is the business of the error estimate.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnc.compiler.analysis.narrow import NARROW, free_coordinates, length_at, subdivisions
from pinnc.compiler.checks.values import summed_as_in
from pinnc.compiler.jumps import side_steps
from pinnc.compiler.numeric.evaluation import Evaluation, Functions
from pinnc.compiler.numeric.integration import Integration
from pinnc.compiler.poles import divisors
from pinnc.compiler.probe import Columns, pooled, rms
from pinnc.compiler.statements import Lowered, Statement
from pinnc.geometry.domain import Coordinate, Place
from pinnc.geometry.patches import patches
from pinnc.geometry.rules import uniform_source
from pinnc.graph.calculus import known_part, partials, substitute
from pinnc.graph.nodes import ZERO, Node, is_switch, product, reads, total, variable
from pinnc.graph.pairs import Pair, modulus
from pinnc.graph.program import Program, rules_in
from pinnc.graph.subdivision import Boxes, abrupt_nodes

_SEED = 7919  # the passes and the estimate draw their points with others
_POINTS = 1, 128, 384, 768  # on a patch, by its dimension
_POINTS_WITH_INTEGRALS = 16
_POINTS_A_BOX, _MOST_BOXES = 8, 512
_SLABS = 8  # along each coordinate
_NEAR = 1 / 29.3  # of the range: residuals this close may cancel. No round position lies on an edge of these cells
_SAMPLING_ERRORS = 2.0  # standard errors of a sampled sum that are put down to chance

# A line that a solution ignores scores about 1. Derivatives magnify an error, so a right one may score far above it.
_UNMET = 0.3
_IMBALANCE, _LEAST_IMBALANCE = 50.0, 0.02  # in tolerances, and outright
_BEYOND = 10.0  # tolerances by which a field must lie past a pole
_ROUGH_INTEGRALS = 0.1  # of the tolerance: how closely the integrals in a line are found

# All terms of a line may vanish, as in u_xx = 0. So each also counts with the size that the field's variation would
# give it. A constant field has no variation but its error, and then these shares of other sizes stand in.
_OF_LEVEL, _OF_EXPECTED = 1e-3, 1e-4
_LEAST_RESPONSE = 1e-10  # the share of its expected size below which a loaded solution is round-off
_OF_TANGENT = 0.05  # the tangent of a steep function of a field, such as an exponential, far overstates that term


@dataclass(frozen=True)
class Miss:
    statement: Statement
    share: float  # of the size of its terms
    point: dict[str, float]  # where it is missed most


def _magnitude(node: Node) -> Node:
    return modulus(Pair(node))


def _certain(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The sum of each group, less what chance could have made of it."""
    counts, sums, squares = (np.bincount(groups, values**power) for power in (0, 1, 2))
    scatter = np.sqrt(np.maximum(squares - sums**2 / np.maximum(counts, 1), 0))
    return np.sign(sums) * np.maximum(np.abs(sums) - _SAMPLING_ERRORS * scatter, 0)


@dataclass(frozen=True)
class _Sample:
    points: Columns
    weights: np.ndarray  # the share of the patch that each point stands for
    boxes: np.ndarray  # of the points at narrow features; -1 for those that are spread evenly


class _Line:
    """One statement, with its points."""

    def __init__(self, problem: Lowered, statement: Statement, is_cut_at_jumps: bool) -> None:
        self._is_cut_at_jumps = is_cut_at_jumps
        self.problem, self.statement, self._source = problem, statement, uniform_source(_SEED)
        self.residual = substitute(statement.placed, side_steps(statement.placed, problem.domain))
        self.has_integrals, self.is_loaded = bool(rules_in([self.residual])), known_part(self.residual) is not ZERO

    def _length(self, c: Coordinate) -> Node | float:
        """Over which the slowest field varies. The longer the coordinate, the less a derivative by it counts."""
        if not c.is_infinite:
            return c.high - c.low
        return c.reach if c.name in self.statement.fixed else c.reach + _magnitude(variable(c.name) - c.origin)

    @cached_property
    def size(self) -> Node:
        """The magnitudes of the terms and the load of the line, linearised about the mean of each field.

        An offset such as 300 K is thus no term.
        """
        terms, sizes = [], []
        for leaf, slope in partials(self.residual).items():
            name, orders = leaf.name, leaf.orders
            arguments = map(self.problem.domain.__getitem__, self.problem.quantities[name].arguments)
            mean = variable(f"mean:{name}")
            least = variable(f"variation:{name}") + _OF_LEVEL * _magnitude(mean) * (not any(orders))
            least += _OF_EXPECTED * variable(f"expected:{name}") * (not self.is_loaded)
            least /= product(ZERO + self._length(c) ** order for c, order in zip(arguments, orders) if order)
            departure = leaf - mean if leaf.args and not any(orders) else leaf
            slope *= _OF_TANGENT if departure is not leaf and leaf in reads(slope) else 1
            terms.append(summed_as_in(self.residual, slope * departure))
            sizes.append(summed_as_in(self.residual, _magnitude(slope) * (_magnitude(departure) + least)))
        return total(sizes) + _magnitude(self.residual - total(terms))

    @cached_property
    def sample(self) -> _Sample:
        statement, patch = self.statement, self.statement.patch
        count = _POINTS[min(statement.dimension, len(_POINTS) - 1)]
        even = patch.sample(min(count, _POINTS_WITH_INTEGRALS) if self.has_integrals else count, self._source)
        count = len(even[patch.domain.names[0]])
        parts, weights, boxes = [even], [np.full(count, 1 / count)], [np.full(count, -1)]
        for along, small in self._small_boxes():
            points = dict(patch.sample(len(small) * _POINTS_A_BOX, self._source))
            owners, widths = np.repeat(np.arange(len(small)), _POINTS_A_BOX), small.high - small.low
            positions = small.low[owners] + widths[owners] * self._source(len(owners), len(along))
            points |= {c.name: column for c, column in zip(along, positions.T)}
            # Along an infinite interval a feature counts in full, however far out it lies.
            shares = (widths / [c.axis.length for c in along]).prod(1)[owners] / _POINTS_A_BOX
            is_inside = patch.contains(points)
            parts.append({name: column[is_inside] for name, column in points.items()})
            weights.append(shares[is_inside])
            boxes.append(owners[is_inside] + 1 + max(each.max(initial=-1) for each in boxes))
        points = pooled(parts)
        points |= {name: np.full(sum(map(len, boxes)), value) for name, value in statement.fixed.items()}
        return _Sample(points, np.concatenate(weights), np.concatenate(boxes))

    def _small_boxes(self) -> Iterator[tuple[tuple[Coordinate, ...], Boxes]]:
        statement = self.statement
        if statement.role == "interface" or not statement.dimension:
            return
        functions = [statement.placed]
        if self._is_cut_at_jumps:
            functions = [node for node in abrupt_nodes(functions, statement.domain.names) if not is_switch(node)]
        for along, subdivision in subdivisions(tuple(functions), free_coordinates(statement)).items():
            boxes = subdivision.boxes
            shares = ((boxes.high - boxes.low) / np.column_stack([*map(length_at, along, boxes.low.T)])).min(1)
            if len(small := np.flatnonzero(shares < NARROW / 2)):
                most = _MOST_BOXES // 4 if self.has_integrals else _MOST_BOXES * (8 if len(along) == 1 else 1)
                yield along, boxes[small[:: 1 + len(small) // most]]

    def _values(self, fields: Functions, levels: Mapping[str, float], tolerance: float, adapts: bool) -> np.ndarray:
        """At each point: the residual, the residual by one rule for each integral, and the size of the terms."""
        rows = np.arange(len(self.sample.boxes))
        points = self.sample.points | {name: np.full(len(rows), value) for name, value in levels.items()}
        plain, size = Evaluation([self.residual, self.size], fields, False).values(points, rows, fields.order)[:, 0]
        residual = plain
        if self.has_integrals:
            integration = Integration([self.residual], fields, _ROUGH_INTEGRALS * tolerance, is_strict=False)
            if adapts or integration.hides_something(points, len(rows)).any():
                [[residual]], _ = integration(points, rows)
                plain = residual if adapts else plain
        # What is no number at all is for the solver to report: here it may as well be a pole that a point has hit.
        return np.where(np.isfinite(residual + plain + size), [residual, plain, size], 0)

    def _imbalance(self, residual: np.ndarray, is_even: np.ndarray) -> float:
        """The most that the slabs along any one coordinate, or the whole, leave over."""
        slabs = [np.zeros(is_even.sum(), int)]
        for c in free_coordinates(self.statement) if is_even.sum() > _POINTS_WITH_INTEGRALS else ():
            slabs.append(np.argsort(np.argsort(self.sample.points[c.name][is_even])) * _SLABS // is_even.sum())
        return max(np.abs(_certain(residual[is_even], groups)).sum() for groups in slabs)

    def _unanswered(self, residual: np.ndarray, size: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        """Of the small boxes in which the line is unmet: the net residual, by neighbourhoods, and its magnitude."""
        if not len(rows):
            return 0.0, 0.0
        _, first, boxes = np.unique(self.sample.boxes[rows], return_index=True, return_inverse=True)
        sums = _certain(residual[rows], boxes)
        sums *= np.abs(sums) > _UNMET * np.bincount(boxes, size[rows])
        places = [
            self.sample.points[c.name][rows[first]] // (_NEAR * c.axis.length) for c in free_coordinates(self.statement)
        ]
        _, neighbourhoods = np.unique(places, return_inverse=True, axis=1)
        return np.abs(np.bincount(neighbourhoods.ravel(), sums)).sum(), np.abs(sums).sum()

    def miss(self, fields: Functions, levels: Mapping[str, float], tolerance: float) -> Miss | None:
        """A solution on cells has kinks that one rule for an integral steps over. So a miss needs a closer look."""
        found = self._miss(self._values(fields, levels, tolerance, False), tolerance)
        if found and self.has_integrals and self._is_cut_at_jumps:
            return self._miss(self._values(fields, levels, tolerance, True), tolerance)
        return found

    def _miss(self, values: np.ndarray, tolerance: float) -> Miss | None:
        values, is_even = values * self.sample.weights, self.sample.boxes < 0
        if not values[2].sum() > 0:
            return None
        residual, plain, size = values / values[2].sum()
        magnitudes, balanced = np.abs(residual), max(_LEAST_IMBALANCE, _IMBALANCE * tolerance)
        net, gross = self._unanswered(residual, size, np.flatnonzero(~is_even))
        overlooked = np.minimum(magnitudes, np.abs(residual - plain)) * is_even
        findings = (  # a share, its limit, and how it is spread over the points
            (_certain(magnitudes[is_even], np.zeros(is_even.sum(), int))[0], max(_UNMET, tolerance), magnitudes),
            (self._imbalance(residual, is_even), balanced, magnitudes),
            (net, tolerance, magnitudes * ~is_even),
            (gross, balanced, magnitudes * ~is_even),
            (overlooked.sum(), tolerance, overlooked),
        )
        for share, limit, density in findings:
            if share > limit:
                names = (name for name in self.problem.domain.names if name in self.residual.variables)
                spot = {name: float(self.sample.points[name][np.argmax(density)]) for name in names}
                return Miss(self.statement, float(share), spot | dict(self.statement.patch.fixed))
        return None


class ResidualCheck:
    """`expected` has a rough size for each quantity. It counts only in lines without a load: a field may be zero.

    A solver whose cells are cut at every jump of the data cannot step over one. Points crowded there would only find
    the singular corners.
    """

    def __init__(self, problem: Lowered, expected: Mapping[str, float], is_cut_at_jumps: bool = False) -> None:
        self._problem, self._expected = problem, expected
        self._lines = [_Line(problem, statement, is_cut_at_jumps) for statement in problem.statements]

    @cached_property
    def _inside(self) -> Columns:
        [inside] = patches(self._problem.domain, Place())
        return inside.sample(_POINTS[1], uniform_source(_SEED))

    def inside(self, fields: Functions) -> dict[str, np.ndarray]:
        """The values of each quantity, always at the same points."""
        quantities = self._problem.quantities
        evaluation = Evaluation([quantity.read() for quantity in quantities.values()], fields, is_strict=False)
        return dict(zip(quantities, evaluation.values(self._inside, np.arange(_POINTS[1]), fields.order)[:, 0]))

    def response(self, fields: Functions) -> float:
        """Expected sizes may all be far too large. Under a load some field responds, and this is its share of one."""
        if not any(line.is_loaded for line in self._lines):
            return 1.0
        values = self.inside(fields)
        shares = (rms(values[field.name]) / self._expected[field.name] for field in self._problem.fields)
        return min(1.0, max([_LEAST_RESPONSE, *shares]))

    def _levels(self, fields: Functions) -> dict[str, float]:
        """The mean, the variation and the expected size of each quantity. Those that share a norm share a variation."""
        found, response = self.inside(fields), self.response(fields)
        levels = {f"expected:{name}": response * self._expected[name] for name in found}
        levels |= {f"mean:{name}": values.mean() for name, values in found.items()}
        norms = {name: self._problem.quantities[name].norm for name in found}
        shared = {name: [found[other].std() for other in found if norms[other] == norm] for name, norm in norms.items()}
        return levels | {f"variation:{name}": math.hypot(*deviations) for name, deviations in shared.items()}

    @cached_property
    def _divisors(self) -> list[tuple[Statement, Node]]:
        whole = (statement for statement in self._problem.equations if statement.patch.whole)
        return [(statement, divisor) for statement in whole for divisor in divisors(statement.residual)]

    def _past_poles(self, fields: Functions, tolerance: float) -> Iterator[Miss]:
        """A divisor that changes its sign has passed through zero, though no point may lie near there."""
        found = self.inside(fields) if self._divisors else {}
        raised = {name: values + _BEYOND * tolerance * values.std() for name, values in found.items()}
        for statement, divisor in self._divisors:
            [values] = Program([divisor]).on(self._inside, lambda leaf: raised[leaf.name])
            if values.min() < 0 < values.max():
                nearest = np.abs(values).argmin()
                yield Miss(
                    statement, 1.0, {name: float(self._inside[name][nearest]) for name in statement.domain.names}
                )

    def __call__(self, fields: Functions, tolerance: float) -> Miss | None:
        """The line that is missed most, if any is. `tolerance` is the error that the solution may have."""
        with np.errstate(all="ignore"):
            levels = self._levels(fields)
            misses = [miss for line in self._lines if (miss := line.miss(fields, levels, tolerance))]
            misses += self._past_poles(fields, tolerance)
        return max(misses, key=lambda miss: miss.share, default=None)
