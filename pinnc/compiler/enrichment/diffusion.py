"""The start of a diffusion problem, and the similarity variables of a front that sets out from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pinnc.ansatz import Input
from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.analysis.stretching import logarithmic
from pinnc.compiler.probe import Columns, probe
from pinnc.compiler.statements import Lowered, Peak, Quantity, Statement
from pinnc.compiler.trial.terms import TINY, Chart, Grading
from pinnc.graph.calculus import Function, derivative, inline, partials, replace_reads, substitute
from pinnc.graph.nodes import ONE, ZERO, Node, call, positive, select, total, variable, walk

_AMPLITUDES = 0.25  # the size of their network, against the main one's


@dataclass
class Start:
    """The initial values of a problem that is of first order in time."""

    problem: Lowered
    scales: Scales
    statements: dict[str, Statement]
    values: dict[str, Node]
    time: str
    moment: float

    @cached_property
    def direction(self) -> int:
        return 1 if self.moment == self.problem.domain[self.time].low else -1

    @cached_property
    def rates(self) -> dict[str, Node]:
        """The time derivatives that an equation gives outright."""
        rates = {}
        for equation in self.problem.equations:
            timed = {leaf: c for leaf, c in partials(equation.residual).items() if self.problem.order(leaf, self.time)}
            for leaf, slope in timed.items() if len(timed) == 1 else ():
                if sum(leaf.orders) == 1 and leaf not in self.problem.field_reads(slope):
                    rest = replace_reads([equation.residual], lambda node: ZERO if node is leaf else node)[0]  # noqa: B023
                    rates[leaf.name] = -rest / slope
        return rates

    def functions(self, bodies: dict[str, Node]) -> dict[str, Function]:
        return {name: (self.problem.quantities[name].arguments, body) for name, body in bodies.items()}

    @cached_property
    def series(self) -> list[dict[str, Node]]:
        """The Taylor polynomials in time of the solution, were it smooth."""
        series = [self.values]
        for order in (1, 2) if self.rates.keys() == {f.name for f in self.problem.fields} == self.values.keys() else ():
            rates = inline(self.rates.values(), self.functions(series[-1]))
            terms = (substitute(derivative(rate, self.time, order - 1), {self.time: self.moment}) for rate in rates)
            step = (variable(self.time) - self.moment) ** order / math.factorial(order)
            series.append({name: series[-1][name] + step * term for name, term in zip(self.rates, terms)})
        return series

    def look(self, node: Node, points: Columns) -> np.ndarray:
        count = len(points[self.time])
        at_start = points | {self.time: np.full(count, self.moment)}
        return probe([node], at_start, self.problem.domain, self.scales.typical(self.problem, count))[0]

    def diffusivity(self, field: Quantity, level: Node) -> Node:
        """Across the surfaces on which `level` is constant, in its units, at the initial values."""
        space, slopes = self.problem.domain.space, partials(self.rates.get(field.name, ZERO))
        mine = {leaf: slope for leaf, slope in slopes.items() if leaf.name == field.name}
        if max((sum(leaf.orders) for leaf in mine), default=0) != 2:
            return ZERO
        gradient = {name: derivative(level, name) for name in space}
        return self.direction * total(
            math.prod((gradient[name] ** self.problem.order(leaf, name) for name in space), start=slope)
            for leaf, slope in mine.items()
            if sum(leaf.orders) == 2
        )


class Front:
    """The similarity variables of diffusion across the zeros of `level`, near the points `near`."""

    def __init__(
        self, start: Start, field: Quantity, level: Node, near: Columns, plane: tuple[str, float] | None
    ) -> None:
        domain, diffusivity = start.problem.domain, start.diffusivity(field, level)
        self.usual = float(np.mean(start.look(inline([diffusivity], start.functions(start.values))[0], near)))
        if not self.usual > 0:
            return
        self.span, self.is_linear = domain[start.time].axis.size, not diffusivity.trained
        self.age = start.direction * (variable(start.time) - start.moment) + TINY * self.span
        self.width = 2 * (self.usual * self.age) ** 0.5
        self.is_plain = plane is not None and not start.problem.field_reads(diffusivity)
        self.is_uniform = diffusivity.is_constant
        # Measured in the time that diffusion takes to cover it, depth makes a varying diffusivity a constant one.
        self.slowness = ONE
        if diffusivity.trained and not diffusivity.variables:  # an unknown constant: the front follows it
            self.slowness, self.is_linear, self.is_uniform = (diffusivity / self.usual) ** -0.5, True, True
        elif plane and self.is_linear and any(node.op == "positive" for node in walk([diffusivity])):
            step = 1e-9 * domain[plane[0]].axis.size  # in layers, each side has the diffusivity next to the plane
            sides = (substitute(diffusivity, {plane[0]: plane[1] + side * step}) / self.usual for side in (1, -1))
            self.slowness = select(positive(variable(plane[0]) - plane[1]), *(ratio**-0.5 for ratio in sides))
        elif plane and self.is_linear and not self.is_uniform:
            x, (nodes, weights) = variable(plane[0]), np.polynomial.legendre.leggauss(8)
            halfway = {start.time: (variable(start.time) + start.moment) / 2}
            path = (
                substitute(diffusivity, {plane[0]: plane[1] + (x - plane[1]) * (1 + s) / 2} | halfway)
                for s in nodes.tolist()
            )
            self.slowness = total(w / 2 * (d / self.usual) ** -0.5 for w, d in zip(weights.tolist(), path))
        size = domain[plane[0]].axis.size if plane else max(domain[name].axis.size for name in domain.space)
        crossing_time = size**2 / self.usual
        # Once diffusion has crossed the domain, nothing more is to be gained from these variables.
        crossed = min(self.span, crossing_time)
        self.root = (self.age / (self.age + crossed)) ** 0.5 * math.sqrt(1 + crossed / self.span)
        # A front that reaches another side sets off a second one, with no power series in time; in log time it is mild.
        reached = 2 * math.sqrt(self.usual * self.span)
        self.peak = (
            Peak(*plane, reached, 10.0)
            if plane and reached < size / 50 and math.isfinite(domain[plane[0]].high - domain[plane[0]].low)
            else None
        )
        gap = size
        if plane:  # or an interface
            marks = [kink.patch.fixed.get(plane[0], plane[1]) for kink in start.problem.kinks]
            gap = min([size, *(abs(mark - plane[1]) for mark in marks if mark != plane[1])])
        self.stretch = logarithmic(domain[start.time], start.direction, gap**2 / self.usual / 30)
        position = (*([plane] if plane else []), (start.time, start.moment))
        self._grading = Grading(
            position, 0.02 * math.sqrt(crossed / self.span), start.time, math.sqrt(self.span / crossing_time)
        )

    def xi(self, depth: Node) -> Node:
        return depth * self.slowness / self.width

    def chart(self, depth: Node, two_sided: bool) -> Chart:
        xi = depth / self.width if self.slowness.trained else self.xi(depth)
        grading = replace(self._grading, distance=self.root * (1 + xi**2) ** 0.5)
        if self.is_plain:
            return Chart(share=_AMPLITUDES, grading=grading)
        across = 2 / math.pi * call("atan", xi / 2) if two_sided else 1 - 2 / (1 + xi / 2)
        return Chart(
            tuple(name for name, _ in grading.position), (Input(across), Input(2 * self.root - 1)), 0.6, grading
        )
