"""Initial-value problems, and how one is cut into windows that each start where the last one ended."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from pinnc.compiler.analysis.narrow import Feature, features_of, free_coordinates, narrow_features
from pinnc.compiler.analysis.reach import with_reaches
from pinnc.compiler.analysis.spectrum import window
from pinnc.compiler.analysis.zeros import zeros_along
from pinnc.compiler.lowering import lower_system
from pinnc.compiler.statements import Lowered, Statement
from pinnc.compiler.switches import crossing, levels_in
from pinnc.errors import ProblemError
from pinnc.geometry.domain import Coordinate, Domain, Place, Plane
from pinnc.geometry.patches import patches
from pinnc.graph.calculus import replace_reads
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import ZERO, Tabulated, given, reads, variable
from pinnc.system import Equation, System

_LATE = 1e8  # spans


@dataclass(frozen=True)
class Start:
    """Where the initial values of a problem are given."""

    axis: str
    position: float
    direction: int
    orders: dict[str, int]


@dataclass(frozen=True)
class Marching:
    system: System
    problem: Lowered
    axis: str
    start: float
    end: float
    orders: dict[str, int]  # how many derivatives of each field are handed on
    impulses: tuple[float, ...]  # where a delta acts: no window may end there

    @property
    def is_ordinary(self) -> bool:
        return len(self.system.domain.names) == 1

    @property
    def is_endless(self) -> bool:
        return math.isinf(self.end)

    @property
    def span(self) -> float:
        """With its sign. Of an infinite interval, the part that pictures show."""
        return window(self.system.domain[self.axis])[self.end > self.start] - self.start

    def _switches(self, axis: Coordinate) -> tuple[float, ...]:
        levels = (level for equation in self.system.equations for level in levels_in(equation, self.system))
        return tuple(sorted({x for level in levels for x in _breaks(level, axis)} - set(self.impulses)))

    @cached_property
    def _features(self) -> list[Feature]:
        """Along an infinite axis. One search covers nine decades of it, and a march may cover more."""
        features, reach = [feature for _, feature in narrow_features(self.problem)], _LATE * abs(self.span)
        for statement in (s for s in self.problem.statements if self.axis not in s.fixed and s.role != "interface"):
            far = [replace(c, reach=reach) if c.name == self.axis else c for c in free_coordinates(statement)]
            late = features_of([statement.placed], far)
            features += [each for each in late if abs(each.centre.get(self.axis, self.start) - self.start) > reach]
        return [feature for feature in features if self.axis in feature.scales]

    @cached_property
    def _marks(self) -> tuple[float, ...]:
        """On an infinite interval windows grow so long that they must also end round each narrow feature."""
        if not self.is_endless:
            return self._switches(self.system.domain[self.axis])
        features = [feature for feature in self._features if feature.scales[self.axis]]
        return tuple(end[self.axis] for feature in features for end in (feature.low, feature.high))

    def breaks(self, near: float, far: float) -> tuple[float, ...]:
        """Where known functions switch, up to `far` at least: a window is smooth if it ends there."""
        if not self.is_endless:
            return self._marks
        low, high = sorted((near, far))  # there may be no end to them
        return *self._marks, *self._switches(replace(self.system.domain[self.axis], low=low, high=high))

    @cached_property
    def quiet_from(self) -> float:
        """How far from the start the last switch, impulse or narrow feature of the data lies."""
        places = [*self.impulses, *(feature.centre[self.axis] for feature in self._features), *self._marks]
        return max((abs(x - self.start) for x in places), default=0.0)

    @cached_property
    def idle(self) -> set[str]:
        """The fields that start at zero and that nothing drives. They stay there, even if that is unstable."""
        problem, names = self.problem, set(self.orders)

        def vanishes(statement: Statement) -> bool:
            return replace_reads([statement.placed], lambda leaf: ZERO if leaf.name in names else leaf)[0] is ZERO

        def governed(statement: Statement) -> set[str]:
            leaves = problem.field_reads(statement.residual)
            highest = [leaf for leaf in leaves if problem.order(leaf, self.axis) == self.orders[leaf.name] > 0]
            return {leaf.name for leaf in (highest if statement.role == "equation" and highest else leaves)}

        while driven := {name for s in problem.statements if not vanishes(s) for name in governed(s)} & names:
            names -= driven
        return names

    def window(self, near: float, far: float, earlier: Tabulated | None) -> Lowered:
        whole = self.system.domain
        low, high = sorted((near, far))
        domain = replace(
            whole,
            coordinates=tuple(replace(c, low=low, high=high) if c.name == self.axis else c for c in whole.coordinates),
        )
        equations = tuple(self._equations(domain, earlier is None))
        system = replace(self.system, domain=domain, equations=equations)
        problem = lower_system(with_reaches(system) if self.is_endless else system)  # a solution may spread for ever
        domain = problem.domain
        if earlier is None:
            return problem
        place = Place(at=(Plane(self.axis, near),))
        [patch], handed = patches(domain, place), []
        for field in problem.fields:
            for order in range(self.orders[field.name]):
                leaf = field.read(**{self.axis: order})
                value = given(earlier, leaf)
                residual = leaf - (ZERO if field.name in self.idle else value)
                handed.append(
                    Statement(
                        residual, patch, "initial" if domain.time else "boundary", Equation(sp.S.Zero, place), domain
                    )
                )
        return replace(problem, statements=(*problem.statements, *handed))

    def _equations(self, domain: Domain, is_first: bool) -> Iterator[Equation]:
        span = domain[self.axis]
        for equation in self.system.equations:
            place = equation.place
            if not is_first:
                parts = tuple(part for part in place.parts if not (isinstance(part, Plane) and part.name == self.axis))
                if any(plane.name == self.axis for plane in place.at) or (place.parts and not parts):
                    continue
                place = replace(place, parts=parts)
            try:
                patches(domain, place)
            except ProblemError:  # its `where` lies in another window
                continue
            elsewhere = {
                d: 0
                for d in equation.residual.atoms(sp.DiracDelta)
                if not all(span.low < x < span.high for x in _zeros([d.args[0]], self.axis))
            }
            yield replace(equation, residual=equation.residual.xreplace(elsewhere), place=place)


def _zeros(levels: list[sp.Expr], axis: str) -> list[float]:
    return [found[1] for level in levels if (found := crossing(lower(level))) and found[0] == axis]


def _breaks(level: sp.Expr, axis: Coordinate) -> list[float]:
    node = lower(level)
    if node.variables != {axis.name}:
        return []
    return [found[1]] if (found := crossing(node)) else zeros_along(node, axis, {}).tolist()


def start_of(problem: Lowered) -> Start | None:
    """If all conditions along some coordinate lie at one finite end of it."""
    domain = problem.domain
    axis = domain.time or (domain[domain.space[0]] if len(domain.space) == 1 else None)
    if axis is None or axis.periodic or problem.unknowns or problem.observations:
        return None
    starting = [s for s in problem.conditions if axis.name in s.patch.fixed and s.role != "interface"]
    ends = {s.patch.fixed[axis.name] for s in starting}
    if len(ends) != 1 or not ends <= {axis.low, axis.high} or math.isinf(position := min(ends)):
        return None
    orders = {field.name: problem.highest_order(field.name, axis.name) for field in problem.fields}
    if not any(orders.values()) or len(starting) < sum(orders.values()):
        return None
    return Start(axis.name, position, 1 if position == axis.low else -1, orders)


def marching(system: System, problem: Lowered) -> Marching | None:
    """For an initial-value problem in which nothing reaches across the axis."""
    if (start := start_of(problem)) is None:
        return None
    axis, residuals = problem.domain[start.axis], (s.residual for s in problem.statements if s.role != "interface")
    if {problem.slot(leaf, axis.name) for leaf in reads(*residuals)} != {variable(axis.name)}:
        return None
    system = replace(system, domain=problem.domain)
    deltas = [delta.args[0] for equation in system.equations for delta in equation.residual.atoms(sp.DiracDelta)]
    # A jump condition is a row inside a window, and would be lost between two.
    impulses = {
        *_zeros(deltas, axis.name),
        *(k.patch.fixed[axis.name] for k in problem.kinks if k.has_conditions and axis.name in k.patch.fixed),
    }
    end = axis.high if start.direction > 0 else axis.low
    return Marching(system, problem, axis.name, start.position, end, start.orders, tuple(sorted(impulses)))
