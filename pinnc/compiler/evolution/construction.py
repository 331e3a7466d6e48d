"""The pass that makes an Evolution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.evolution.corrections import check_hard
from pinnc.compiler.evolution.evolution import FREE, GAP, INTEGRAL, LUMPED, Evolution, Target, Trigger
from pinnc.compiler.evolution.lines import sorted_lines
from pinnc.compiler.evolution.rate_conditions import rate_conditions
from pinnc.compiler.evolution.starts import Start, initial_time, initial_values
from pinnc.compiler.evolution.switching import Locks
from pinnc.compiler.form.construction import form_of
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.form.form import MOST_DIMENSIONS, Form
from pinnc.compiler.form.instant import EASED, Clock, Rate, instant_of
from pinnc.compiler.form.integrands import Slot
from pinnc.compiler.lowering import lowering_for
from pinnc.compiler.poles import short_of_poles
from pinnc.compiler.probe import rule_columns
from pinnc.compiler.statements import Lowered, Statement
from pinnc.errors import blamed_on
from pinnc.geometry.domain import Domain
from pinnc.graph.calculus import partials, replace_reads, rewrite, substitute
from pinnc.graph.lowering import parts_of
from pinnc.graph.nodes import ZERO, Constant, Node, Power, Read, Sum, constant, reads, total, variable, walk
from pinnc.system import System

_NODES = 48  # of an integral in an initial value


def check_evolution(problem: Lowered) -> None:
    """The reasons for `NoWeakForm` that cost nothing to see."""
    domain, names = problem.domain, problem.domain.names
    assert domain.time is not None
    if len(domain.space) > MOST_DIMENSIONS or len(names) > len(domain.space) + 1 or domain.time.periodic:
        raise NoWeakForm("the problem has too many coordinates, or a parameter, or its time is periodic")
    if sum(not domain[name].axis.finite for name in domain.space) > 1:
        raise NoWeakForm("more than one coordinate of space is infinite")
    allowed = {True: (names, (domain.time.name,)), False: ((),)}
    if any(each.arguments not in allowed[each.is_field] for each in problem.quantities.values()):
        raise NoWeakForm("the problem has unknown functions or fields of fewer coordinates")
    if any(statement.equation.weight is not None for statement in problem.statements):
        raise NoWeakForm("a line has a weight")
    initial_time(problem)


def _summed(domain: Domain, node: Node) -> Node:
    """An integral along a line, term by term. The check of the solution finds out if the rule is too coarse."""
    if not isinstance(node, Sum):
        return node
    if node.rule.place is not None:
        raise NoWeakForm("an initial value is an integral over a place")
    columns = rule_columns([node.rule], domain, _NODES)
    terms = zip(*(column.tolist() for column in columns.values()))
    return total(substitute(node.args[0], dict(zip(columns, term))) for term in terms)


class _Builder:
    def __init__(self, system: System, problem: Lowered, scales: Scales) -> None:
        self.system, self.problem, self.scales, self.lowering = system, problem, scales, lowering_for(system)
        position, direction = initial_time(problem)
        self.clock, self.start = Clock(problem, direction), direction * position
        self.spatial = [field.name for field in problem.fields if len(field.arguments) > 1]
        self.lumped = [field.name for field in problem.fields if len(field.arguments) == 1]
        self.index = {name: k for k, name in enumerate((*self.spatial, *self.lumped))}
        self.rates: list[Rate] = []  # by their numbers in the Form
        self.scalars: dict[Node, Node] = {}  # what those of the Form stand for

    def parts(self, name: str, value: object) -> list[tuple[str, Node]]:
        """A value for a field, by its real parts."""
        if name in self.index:
            return [(name, self.lowering.real(value))]
        return [*zip(parts_of(name), self.lowering.pair(value))]

    def target(self, rate: Rate) -> Target:
        return self.index[rate.field], rate.order

    def hidden(self, name: str) -> Read:
        return Slot(LUMPED, self.index.setdefault(name, len(self.index)), (0,)).leaf

    def _meaning(self, node: Node) -> Node:
        if not isinstance(node, Read):
            return self.scalars.get(node, node)
        if rate := self.clock.rates.get(node.name):
            return Slot(0 if node.args else LUMPED, self.index[rate.field], (*node.orders, rate.order)).leaf
        if not node.orders:  # the clock, a constant or an earlier value
            return variable(node.name)
        side, k, orders = Slot.of(node)
        return Slot(side, self.index[self.rates[k].field], (*orders, self.rates[k].order)).leaf

    def all_translated(self, roots: Sequence[Node]) -> list[Node]:
        """From the terms of the instant or of its Form, to those of the Evolution."""
        return rewrite(roots, self._meaning)

    def translated(self, root: Node) -> Node:
        return self.all_translated([root])[0]

    def events(self) -> list[Trigger]:
        found = []
        for event in self.system.events:
            with blamed_on(event.source):
                parts = (part for name, value in event.assignments for part in self.parts(name, value))
                assignments = {(self.index[name], 0): self.clock(node) for name, node in parts}
                found.append(Trigger(self.clock(self.lowering.real(event.test)), assignments, event.source))
        return found

    def initial(self, given: dict[str, Node], orders: Sequence[int], form: Form | None) -> dict[Target, Node]:
        problem, clock, scales = self.problem, self.clock, self.scales
        at_start = {clock.name: clock.direction * self.start}

        def unfixed(rate: Rate) -> Node:
            level = constant(scales.offsets.get(rate.field, 0.0) * (not rate.order))
            if not orders[self.index[rate.field]]:
                return substitute(problem.guesses.get(rate.field, level), at_start)
            return level + scales.sizes[rate.field] * scales.wavenumbers[clock.name] ** rate.order * variable(FREE)

        def completed(leaf: Read) -> Node:
            if leaf.name in clock.rates:
                return unfixed(clock.rates[leaf.name])
            return variable(leaf.name)

        rates = [Rate(name, k) for name in (*self.spatial, *self.lumped) for k in range(orders[self.index[name]] or 1)]
        values = replace_reads([given.get(rate.name) or unfixed(rate) for rate in rates], completed)
        values = rewrite(values, partial(_summed, problem.domain))
        return {self.target(rate): form.stretching(node) if form else node for rate, node in zip(rates, values)}

    def opened(self, form: Form, initial: dict[Target, Node]) -> dict[Target, Node]:
        """An interval that starts empty has a length that the equations divide by. It starts just open."""
        divisors = (node for node in walk(form.cell.values()) if isinstance(node, Power) and node.exponent < 0)
        for length in (node.args[0] for node in sorted(divisors, key=lambda node: node.exponent % 2 == 0)):
            slots = {leaf: Slot.of(leaf) for leaf in reads(length)}
            if slots and all(slot.side == LUMPED and (slot.field, *slot.orders) in initial for slot in slots.values()):
                values = {leaf: initial[slot.field, slot.orders[0]] for leaf, slot in slots.items()}
                [(leaf, slope), *_] = partials(length).items()
                if replace_reads([length], values.__getitem__)[0] is ZERO and isinstance(slope, Constant):
                    size = math.copysign(self.scales.sizes[[*self.index][slots[leaf].field]], slope.value)
                    return {(slots[leaf].field, 0): values[leaf] + size * variable(GAP)}
        return {}

    def form(self, local: list[Statement], numbers: list[Node]) -> Form:
        """Its relations are the numbers, in which it has found the integrals and the values at points."""
        instant, sizes = instant_of(self.clock, local, numbers, self.scales)
        form = form_of(self.system, instant, sizes, instant.domain)
        self.rates = [*(Rate(name, 0) for name in self.spatial), *instant.rates.values()]
        integrals = [self.hidden(f"{INTEGRAL}{k}") for k in range(len(form.functionals))]
        meanings = [*(self.translated(unknown.read()) for unknown in instant.unknowns), *integrals]
        self.scalars = dict(zip(map(variable, form.scalar_names), meanings))
        return form.rewritten(self.all_translated)

    def constrained(self, form: Form, constraints: Sequence[Node]) -> Form:
        """Each fixes the level of a field, by a source in its equation that must turn out to be zero."""
        cell, first = dict(form.cell), len(self.spatial) + len(self.lumped)
        for k, constraint in enumerate(constraints):
            # A mean also reads the volume, which is the integral of no field.
            integrands = (form.functionals[Slot.of(leaf).field - first].integrand for leaf in reads(constraint))
            slots = map(Slot.of, reads(*integrands))
            if (field := next((slot.field for slot in slots if slot.side != LUMPED), None)) is None:
                raise NoWeakForm("the equations are not one for each field")
            cell[Slot(0, field, (0,) * len(form.names))] += self.hidden(f"multiplier:{k}")
        return replace(form, cell=cell)


def evolution_of(system: System, problem: Lowered, scales: Scales) -> Evolution:
    """Raises `NoWeakForm` if there is none."""
    built = _Builder(system, problem, scales)
    clock, spatial, lumped = built.clock, len(built.spatial), len(built.lumped)
    local, equations = sorted_lines(problem, clock.name, built.lumped)
    equations = [short_of_poles(each, scales.offsets) for each in equations]
    equations, _ = [*map(clock, equations)], [clock(statement.residual) for statement in local]
    orders = dict.fromkeys(built.index, 0)
    for rate in clock.rates.values():
        orders[rate.field] = max(orders[rate.field], rate.order)
    triggers = built.events()
    given = initial_values(clock, [s for s in problem.statements if s.role == "initial"], built.start)
    start, names = Start(clock, given, built.start, scales), [*built.index]
    changed = {names[field] for each in triggers for field, _ in each.assignments}
    derived = [each for statement in local for each in rate_conditions(start, statement, changed)]
    local = [*map(start.eased, local), *derived]
    assigned = [node for each in triggers for (field, _), node in each.assignments.items() if field >= spatial]
    groups = [equations, [each.test for each in triggers], assigned, [past.moment for past in clock.pasts]]
    numbers = [node for group in groups for node in group]
    form = built.form(local, numbers) if spatial else None
    numbers = [*form.relations] if form else built.all_translated(numbers)
    if any(isinstance(node, Sum) for node in walk(numbers)):
        raise NoWeakForm("an integral runs over time")
    rest = iter(numbers)
    equations, tests, assigned, moments = ([*islice(rest, len(group))] for group in groups)
    definitions = [-built.hidden(name) for name in [*built.index][spatial + lumped :]]
    rows = [*equations[:lumped], *definitions, *equations[lumped:]]
    form = form and built.constrained(form, equations[lumped:])
    known = {clock.name, EASED, *(unknown.name for unknown in problem.unknowns), *clock.pasts.values()}
    known -= (spread := {name for past, name in clock.pasts.items() if past.rate.field in built.spatial})
    if form and any(spread & node.variables for node in {*rows, *moments, *form.expressions} - {*form.cell.values()}):
        raise NoWeakForm("an earlier value of a field in space stands in a flux, a condition or an integral")
    locks = Locks(clock.name, known, [*rows, *moments, *(form.expressions if form else ())], tests)
    ranks = [orders.get(name, 0) for name in built.index]
    initial, values = built.initial(given, ranks, form), iter(assigned)
    initial |= built.opened(form, initial) if form else {}

    def new_value(field: int, node: Node) -> Node:
        return next(values) if form is None or field >= spatial else built.translated(form.stretching(node))

    triggers = [
        Trigger(locks(test), {key: new_value(key[0], node) for key, node in each.assignments.items()}, each.source)
        for each, test in zip(triggers, tests)
    ]
    if form:  # the first cells are cut at the jumps of the initial values, and see their peaks
        shapes = [node for node in initial.values() if node.variables and node.variables <= set(form.names)]
        jumps = [node for node in walk(shapes) if node.op == "positive"]
        form = replace(form.rewritten(lambda nodes: [*map(locks, nodes)]), seams=(*form.seams, *jumps))
        form = replace(form, data=[*form.data, *shapes])
    evolution = Evolution(
        problem=problem,
        scales=scales,
        form=form,
        start=built.start,
        direction=clock.direction,
        names=tuple(built.index),
        orders=tuple(ranks),
        equations={Slot(LUMPED, spatial + k, ()): locks(row) for k, row in enumerate(rows)},
        initial=initial,
        pasts={name: (built.target(past.rate), locks(at)) for (past, name), at in zip(clock.pasts.items(), moments)},
        levels=tuple(locks.levels),
        triggers=tuple(triggers),
    )
    check_hard(evolution)
    return evolution
