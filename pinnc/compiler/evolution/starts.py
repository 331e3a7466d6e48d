"""Initial-value problems: which coordinate is marched along, and what the fields are where it begins."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import sympy as sp

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.form.instant import EASED, Clock
from pinnc.compiler.probe import probe, rms, sample
from pinnc.compiler.statements import Lowered, Statement
from pinnc.compiler.switches import crossing
from pinnc.compiler.transforms.flux_fields import with_fluxes_put_in
from pinnc.compiler.transforms.memories import with_memories
from pinnc.compiler.transforms.periods import with_periods
from pinnc.compiler.transforms.rate_fields import with_rate_fields
from pinnc.geometry.domain import Coordinate, Place, Plane
from pinnc.graph.calculus import inline, partials, replace_reads
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import ZERO, Node, Read, constant, read, reads, select, variable
from pinnc.symbolic.nodes import Read as FieldRead
from pinnc.symbolic.nodes import symbol
from pinnc.system import Equation, System

_IMPULSE = 2e-11  # of the span: half the length of the pulse that stands for a delta
_AGREE = 1e-9  # of the size of a field: values that differ by less agree


def _with_time(system: System, problem: Lowered) -> System:
    """An interval that has all its conditions at one end acts as time."""
    domain = system.domain
    if domain.time:
        return system
    c = domain.coordinates[0]
    ends = {statement.patch.fixed.get(c.name) for statement in problem.conditions}
    if domain.names != domain.space or len(domain.names) > 1 or len(ends) != 1 or not ends < {c.low, c.high}:
        raise NoWeakForm("the problem has no time, and its conditions do not all lie at one end of an interval")
    if len(problem.conditions) < sum(problem.highest_order(field.name, c.name) for field in problem.fields):
        raise NoWeakForm("the interval has too few conditions at its one end")

    def moved(place: Place) -> Place:
        planes = tuple(part for part in place.parts if isinstance(part, Plane))
        return replace(place, parts=(), at=(*place.at, *planes)) if planes else place

    equations = tuple(replace(equation, place=moved(equation.place)) for equation in system.equations)
    return replace(system, domain=replace(domain, coordinates=(replace(c, role="time"),)), equations=equations)


def pulse_about(time: Coordinate, moment: float) -> sp.Expr:
    """For an impulse of one: so short that nothing else acts during it."""
    t, half = symbol(time.name), _IMPULSE * max(time.axis.size, abs(moment))
    first, last = (sp.Rational(moment + sign * half) for sign in (-1, 1))
    return sp.Piecewise((1 / (last - first), (t > first) & (t < last)), (0, True))


def _with_pulses(system: System) -> System:
    time = system.domain.time
    assert time is not None
    t, pulses = symbol(time.name), {}
    for delta in {each for equation in system.equations for each in equation.residual.atoms(sp.DiracDelta)}:
        if delta.has(t) and (line := crossing(lower(delta.args[0]))):
            pulses[delta] = pulse_about(time, line[1]) / abs(line[2])
    equations = tuple(replace(each, residual=each.residual.xreplace(pulses)) for each in system.equations)
    return replace(system, equations=equations) if pulses else system


def _for_all_time(system: System) -> System:
    """A line that holds for a part of the time is multiplied by its test. Equations for the same rates are added up."""
    assert system.domain.time is not None
    t, lines = symbol(system.domain.time.name), dict[object, Equation]()
    for k, equation in enumerate(system.equations):
        tests = sp.And.make_args(equation.place.where) if equation.place.where is not None else ()
        if not (when := [test for test in tests if test.free_symbols == {t}]):
            lines[k] = equation
            continue
        rest = [test for test in tests if test not in when]
        place = replace(equation.place, where=sp.And(*rest) if rest else None)
        residual = equation.residual * sp.Piecewise((1, sp.And(*when)), (0, True))
        rates = frozenset(x.name for x in residual.atoms(FieldRead) if dict(zip(x.point, x.orders)).get(t))
        key = k if place.parts or place.at else (place, rates)
        lines[key] = replace(equation, residual=residual + (lines[key].residual if key in lines else 0), place=place)
    return system if tuple(lines.values()) == system.equations else replace(system, equations=tuple(lines.values()))


def as_evolution(system: System, problem: Lowered) -> System:
    system = _with_time(system, problem)
    for transform in (with_fluxes_put_in, with_periods, with_memories, with_rate_fields, _with_pulses, _for_all_time):
        system = transform(system)
    return system


def initial_time(problem: Lowered) -> tuple[float, int]:
    """Where the initial values are given, and which way time runs from there."""
    time = problem.domain.time
    assert time is not None
    placed = [s for s in problem.statements if time.name in s.patch.fixed]
    moments = {s.patch.fixed[time.name] for s in placed} or {time.low}
    if len(moments) > 1 or not moments < {time.low, time.high} or any(s.role != "initial" for s in placed):
        raise NoWeakForm("the conditions are not all at one end of time")
    if math.isinf(start := moments.pop()):
        raise NoWeakForm("time has no beginning")
    return start, 1 if start == time.low else -1


def initial_values(clock: Clock, statements: list[Statement], start: float) -> dict[str, Node]:
    """By the name of a rate. The conditions are solved one after another, each for something that is linear in it.

    What they leave free is still read by the others.
    """
    space = clock.problem.domain.space
    point, solved = tuple(map(variable, space)), dict[str, Node]()

    def with_solved(node: Node) -> Node:
        known = {leaf.name: (space * bool(leaf.args), solved[leaf.name]) for leaf in reads(node) if leaf.name in solved}
        return with_solved(inline([node], known)[0]) if known else node

    def is_linear(leaf: Read, slope: Node) -> bool:
        is_plain = leaf.name in clock.rates and not any(leaf.orders) and leaf.args in (point, ())
        return is_plain and not any(each.name in clock.rates for each in reads(slope))

    def solved_for(residual: Node) -> tuple[str, Node] | None:
        slopes = partials(residual)
        counts = [leaf.name for leaf in slopes]
        choices = [leaf for leaf, slope in slopes.items() if is_linear(leaf, slope) and counts.count(leaf.name) == 1]
        if not choices:
            return None
        leaf = max(choices, key=lambda leaf: (len(leaf.args), clock.rates[leaf.name].order))
        return leaf.name, -replace_reads([residual], lambda each: ZERO if each is leaf else each)[0] / slopes[leaf]

    def at_start(leaf: Read) -> Node:
        return constant(start) if leaf.name == clock.name else leaf

    waiting = []
    for statement in statements:
        [residual], place = replace_reads([clock(statement.residual)], at_start), statement.equation.place
        if place.where is None:
            waiting.append(residual)
        elif found := solved_for(residual):  # each part of space has a line of its own
            solved[found[0]] = select(lower(place.where), found[1], solved.get(found[0], found[1]))
    for residual in sorted(waiting, key=lambda residual: len(reads(residual))):
        if found := solved_for(residual := with_solved(residual)):
            solved[found[0]] = found[1]
        elif any(leaf.name in clock.rates for leaf in reads(residual)):
            raise NoWeakForm("an initial condition is not linear")
    return {name: with_solved(value) for name, value in solved.items()}


@dataclass(frozen=True)
class Start:
    """The initial values, as the conditions on the sides meet them."""

    clock: Clock
    given: dict[str, Node]  # by the name of a rate
    moment: float  # by the clock
    scales: Scales

    @property
    def time(self) -> Coordinate:
        return self.clock.problem.domain[self.clock.name]

    def miss(self, statement: Statement) -> Node | None:
        """What is left of a condition. None if it reads a field that has no initial value."""
        problem, residual = self.clock.problem, self.clock(statement.residual)
        slopes = {leaf: slope for leaf, slope in partials(residual).items() if leaf.args}
        in_space = {leaf.name for leaf in slopes}
        known = {name: (problem.domain.space * (name in in_space), value) for name, value in self.given.items()}
        [miss] = inline([residual], known | {self.clock.name: ((), constant(self.moment))})
        if any(each.name not in problem.quantities or problem.quantities[each.name].is_field for each in reads(miss)):
            return None
        if len(slopes) == 1 and (slope := next(iter(slopes.values()))).is_constant:
            [misses] = probe([miss / slope], sample(statement.patch), problem.domain, self.scales.typical(problem, 1))
            return ZERO if rms(misses) <= _AGREE * self.scales.sizes[self.clock.rates[in_space.pop()].field] else miss
        return miss

    def eased(self, statement: Statement) -> Statement:
        """A value on a side that disagrees with the initial one is brought in over a very short time.

        At once it would make a layer of no thickness, in which polynomials swing out of the range of the coefficients.
        """
        residual = self.clock(statement.residual)
        slopes = {leaf: slope for leaf, slope in partials(residual).items() if leaf.args}
        if statement.role != "boundary" or len(slopes) != 1 or any(map(math.isinf, statement.patch.fixed.values())):
            return statement
        [(leaf, slope)] = slopes.items()
        if any(leaf.orders) or not slope.is_constant or self.clock.rates[leaf.name].order:
            return statement
        miss = self.miss(statement) if self.clock.problem.highest_order(leaf.name, self.clock.name) == 1 else None
        return statement if miss in (None, ZERO) else replace(statement, residual=residual - read(EASED) * miss)
