"""Singular terms at the vertices of a plane domain.

Where one field obeys a second-order elliptic equation, they are the harmonic functions of the wedge, r^k sin(k angle)
and their logarithmic kin, with smooth amplitudes. Otherwise all that is known is that the solution is smooth in the
angle and a root of r, which become the inputs of a network. A jump in the boundary values is known, and is the angle.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnc.ansatz import Input
from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.enrichment.vertices import Polar, conditions_beside, polar, vertices
from pinnc.compiler.probe import probe, rms, sample
from pinnc.compiler.statements import Lowered, Quantity, Statement
from pinnc.compiler.trial.curved import is_on_shape
from pinnc.compiler.trial.distances import distance, stays_outside
from pinnc.compiler.trial.features import spanning
from pinnc.compiler.trial.terms import Chart, Enrichment, Grading
from pinnc.geometry.patches import Corner, Surface
from pinnc.graph.calculus import inline, partials, replace_reads, substitute
from pinnc.graph.nodes import ZERO, Node, call, product, variable
from pinnc.graph.program import evaluate

MOST_CORNERS = 12  # a polygon with more has blunt ones, whose singularities are mild
_HIGHEST = 4.1  # power of r: anything smoother is left to the main network
_AMPLITUDES = 0.2  # the size of their network, against the main one's
_ANGLE = "angle:"

Clashes = Callable[[list[Statement]], bool]


def _value(problem: Lowered, field: Quantity, statement: Statement | None) -> Node | None:
    """What the condition of a whole side says that the field is, if it says that."""
    if statement is None or not statement.patch.whole or problem.field_reads(statement.residual) != [field.read()]:
        return None
    slope = partials(statement.residual)[field.read()]
    rest = replace_reads([statement.residual], lambda leaf: ZERO if leaf is field.read() else leaf)[0]
    return None if problem.field_reads(slope) or not rest.variables <= set(problem.domain.names) else -rest / slope


@dataclass(eq=False)
class _Wedge:
    """One field at one vertex."""

    problem: Lowered
    scales: Scales
    field: Quantity
    corner: Corner
    clashes: Clashes

    def __post_init__(self) -> None:
        self.domain = self.problem.domain
        self.sides = conditions_beside(self.problem, self.field, self.corner)
        self.position = dict(zip(self.domain.space, self.corner.point))
        self.values = [_value(self.problem, self.field, side.get(0)) for side in self.sides]
        self.is_junction = self.corner.surfaces[0] == self.corner.surfaces[1]
        self.is_square = abs(self.corner.angle - math.pi / 2) < 1e-9
        self.order = max(self.problem.highest_order(self.field.name, name) for name in self.domain.space)

    def _at_vertex(self, node: Node) -> np.ndarray:
        points = sample(self.problem.equations[0].patch, 16)
        return probe([substitute(node, self.position)], points, self.domain, self.scales.typical(self.problem, 16))[0]

    @cached_property
    def jump(self) -> Node:
        first, second = self.values
        if first is None or second is None:
            return ZERO
        bulk = self.scales.sizes[self.field.name] + abs(self.scales.offsets.get(self.field.name, 0))
        return (
            substitute(second - first, self.position) if rms(self._at_vertex(second - first)) > 1e-11 * bulk else ZERO
        )

    @cached_property
    def disagrees(self) -> bool:
        return self.jump is not ZERO or (
            self.is_square and self.clashes([s for side in self.sides for s in side.values()])
        )

    @cached_property
    def metric(self) -> np.ndarray | None:
        """The linear map that makes the operator a Laplacian at the vertex, if there is one."""
        problem, (x, y) = self.problem, self.domain.space
        if len(problem.fields) > 1 or len(problem.equations) > 1 or self.order != 2 or not all(self.sides):
            return None
        slopes = partials(problem.equations[0].residual)
        leaves = (self.field.read(**orders) for orders in ({x: 2}, {x: 1, y: 1}, {y: 2}))
        xx, xy, yy = (float(np.mean(self._at_vertex(slopes.get(leaf, ZERO)))) for leaf in leaves)
        if not 4 * xx * yy > xy**2 or not math.isfinite(xx * yy):
            return None
        return np.linalg.inv(np.linalg.cholesky(np.array([[xx, xy / 2], [xy / 2, yy]]) / xx))

    @property
    def is_singular(self) -> bool:
        """Whether it is known to be. A right angle between sides that agree with the equation may be regular."""
        if not self.is_square or self.disagrees:
            return any(self.sides)
        (first, second), (a, b) = self.values, self.corner.surfaces
        if self.metric is None or first is None or second is None or self.domain.time or not (a.fixed and b.fixed):
            return False
        lift = (
            substitute(first, dict([a.fixed])) + substitute(second, dict([b.fixed])) - substitute(first, self.position)
        )
        [equation] = self.problem.equations
        [residual] = inline([equation.residual], {self.field.name: (self.field.arguments, lift)})
        return rms(self._at_vertex(residual)) > 1e-9 * rms(
            self._at_vertex(self.scales.magnitude(self.problem, equation))
        )

    @cached_property
    def polar(self) -> Polar:
        return polar(self.domain, self.corner, np.eye(2) if self.metric is None else self.metric)

    @cached_property
    def built_in(self) -> dict[Surface, Statement]:
        """The values that may be hard. Terms vanish on their surfaces, so that those need not read the networks."""
        return {
            s.patch.surface: s
            for s in self.problem.conditions
            if s.role == "boundary" and s.patch.surface and _value(self.problem, self.field, s) is not None
            if stays_outside(self.domain, s.patch.surface)
            and not (self.is_junction and s.patch.surface in self.corner.surfaces)
        }

    def _distances(self, own: bool) -> Node:
        return product(distance(self.domain, s) for s in self.built_in if (s in self.corner.surfaces) == own)

    @property
    def is_harmonic(self) -> bool:
        return self.metric is not None and (self.polar.is_straight or not self.built_in.keys() & self.corner.surfaces)

    def harmonics(self) -> Iterator[Node]:
        r, opening = self.polar.radius, self.polar.opening
        first, second = (0 in side for side in self.sides)
        angle = self.polar.angle if first or not second else opening - self.polar.angle  # from a side with a value
        main, other = ("sin", "cos") if first or second else ("cos", "sin")
        hard = self.built_in.keys() & self.corner.surfaces
        if self.is_junction and first and second:
            yield angle
        if self.jump is not ZERO:  # what the other terms of the equation, and the far sides, make of the angle
            yield from (angle * r * call("sin", opening - angle), (opening - angle) * r * call("sin", angle))
        for k in range(1, math.ceil(_HIGHEST * opening / math.pi) + 1):
            power = (k - (first != second) / 2) * math.pi / opening
            wave, mate = (r**power * call(name, power * angle) for name in (main, other))
            if power > _HIGHEST:
                return
            if abs(power - round(power)) > 1e-6:
                yield from (wave,) if hard or power > 2 else (wave, mate)
            elif power > (not first) + (not second) + 0.5 or self.disagrees or not self.is_square:
                logarithmic = call("log", r) * wave + angle * mate * (1 if main == "sin" else -1)
                if first and second and hard:  # less the polynomial that it is on the second side
                    logarithmic -= (
                        opening
                        * math.cos(power * opening)
                        * (r * call("sin", angle) / math.sin(opening)) ** round(power)
                    )
                yield logarithmic

    def general(self, discontinuous: bool) -> list[Node]:
        """A power of r that the singular part is no stronger than, times the distances from the sides."""
        first, second = (max(side, default=-1) for side in self.sides)
        if discontinuous:
            power = self.order - 2.0
        elif self.is_square and not self.disagrees and min(first, second) >= 0:
            power = first + second + 1  # so that it leaves alone the derivatives in which the sides agree
        else:
            power = self.order - 2 + min(math.pi / self.polar.opening / 2, 1)
        pinned = (s for s in self.problem.conditions if self.position.items() <= s.patch.fixed.items())
        if any(leaf.name == self.field.name for s in pinned for leaf in self.problem.field_reads(s.residual)):
            power = max(power, 2)  # a value given at the vertex itself says that the field is tame there
        r, sides = self.polar.radius, len(self.built_in.keys() & self.corner.surfaces)
        shape = r ** (power - sides) * self._distances(own=True)
        # No power of r damps the logarithm of a pressure.
        return [shape, shape * call("log", r)] if power == 0 and not sides else [shape]

    def term(self, shapes: list[Node], chart: Chart, with_jump: bool) -> Enrichment:
        problem, corner, built_in = self.problem, self.corner, self.built_in
        inside = sample(problem.equations[0].patch)
        shapes = [shape * self._distances(own=False) for shape in shapes]
        shapes = [shape / rms(evaluate(shape, inside)) for shape in shapes]
        far = product(
            distance(self.domain, s)
            for s, c in built_in.items()
            if s not in corner.surfaces and is_on_shape(problem, c)
        )
        jump = self.jump if with_jump else ZERO
        known = jump * variable(_ANGLE) / self.polar.opening * far / substitute(far, self.position)

        def seen_from(node: Node, statement: Statement | None) -> Node:
            surface = statement.patch.surface if statement else None
            if statement and surface and built_in.get(surface) is statement:
                if node is not known or (surface not in corner.surfaces and is_on_shape(problem, statement)):
                    return ZERO
                if surface in corner.surfaces:
                    return substitute(node, {_ANGLE: self.polar.opening * corner.surfaces.index(surface)})
            return substitute(node, {_ANGLE: self.polar.angle})

        def is_spoiled(s: Statement) -> bool:
            """A condition on a shape would continue the singularity inwards, and an initial one through all time.

            A slope on a side of this vertex would read a polar network at its centre, all along the next side.
            """
            if chart.replaces and s.patch.surface in corner.surfaces and s not in built_in.values():
                return True
            if s.role == "initial" or (s.patch.surface in corner.surfaces and not self.polar.is_straight):
                return jump is not ZERO
            surface = s.patch.surface if is_on_shape(problem, s) else None
            return surface is not None and s not in built_in.values() and stays_outside(self.domain, surface)

        mine = (
            s
            for s in problem.conditions
            if any(leaf.name == self.field.name for leaf in problem.field_reads(s.residual))
        )
        what = (
            "a jump in the boundary values"
            if jump is not ZERO
            else "a change of condition"
            if self.is_junction
            else f"a corner of {math.degrees(corner.angle):.0f} degrees"
        )
        description = f"the singularity of {what} at ({corner.point[0] + 0:g}, {corner.point[1] + 0:g})"
        return Enrichment(
            self.field.name,
            description,
            known,
            tuple(shapes),
            seen_from,
            chart,
            softens=tuple(filter(is_spoiled, mine)),
        )


def corner_terms(problem: Lowered, scales: Scales, clashes: Clashes, thorough: bool) -> Iterator[Enrichment]:
    """`thorough` adds what is often not needed: terms at right angles, and general ones beside harmonic ones."""
    domain = problem.domain
    if len(domain.space) != 2 or any(domain[name].periodic for name in domain.space):
        return
    fields = [field for field in problem.fields if set(domain.space) <= set(field.arguments)]
    if not any(min(problem.highest_order(field.name, name) for name in domain.space) >= 2 for field in fields):
        return
    found = [[_Wedge(problem, scales, field, corner, clashes) for field in fields] for corner in vertices(problem)]
    found = [wedges for wedges in found if all(any(wedge.sides[side] for wedge in wedges) for side in (0, 1))]
    if any(math.isinf(domain[name].high - domain[name].low) for name in domain.space):  # where powers of r would grow
        yield from (w.term([], Chart(), with_jump=True) for wedges in found for w in wedges if w.jump is not ZERO)
        return
    if len(found) > MOST_CORNERS:
        found = [ws for ws in found if ws[0].corner.angle >= math.pi or any(w.disagrees for w in ws)][
            : 2 * MOST_CORNERS
        ]
    singular = [wedges for wedges in found if any(wedge.is_singular for wedge in wedges)]
    # Harmonic terms are cheap, and where one corner is singular the others seldom are regular.
    chosen = [wedges for wedges in found if thorough or wedges in singular or (singular and wedges[0].is_harmonic)]
    for wedges in chosen:
        first, position = wedges[0], tuple(wedges[0].position.items())
        grading = Grading(
            position,
            1e-3,
            distance=first.polar.radius if first.polar.opening > math.pi / 2 + 1e-9 or first.disagrees else None,
        )
        if first.is_harmonic and (shapes := list(first.harmonics())):
            yield first.term(shapes, Chart(share=_AMPLITUDES, grading=grading), with_jump=True)
        if not first.is_harmonic or (thorough and first.polar.opening >= math.pi):
            inputs = (
                Input(2 * first.polar.radius ** min(0.5, math.pi / first.polar.opening / 2) - 1),
                spanning(first.polar.angle, domain),
            )
            chart = Chart(
                domain.space,
                inputs,
                min(0.6, 1 / math.sqrt(len(chosen))),
                Grading(position, 1e-3, distance=first.polar.radius),
            )
            discontinuous = first.is_junction or any(wedge.jump is not ZERO for wedge in wedges)
            yield from (wedge.term(wedge.general(discontinuous), chart, not first.is_harmonic) for wedge in wedges)
