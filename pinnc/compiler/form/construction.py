"""The pass that makes a Form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
import sympy as sp

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.deltas import Deltas
from pinnc.compiler.form.complementarity import Bounds, bounded, length, without_bounds
from pinnc.compiler.form.contacts import contacts_of
from pinnc.compiler.form.degenerate import with_positive_conductivity
from pinnc.compiler.form.ends import check_periods, with_axes
from pinnc.compiler.form.fluxes import Balance, NoWeakForm, balances, order_of
from pinnc.compiler.form.form import Condition, Form, inside_test, seams_of
from pinnc.compiler.form.infinite import Stretching, pulls, values_at_infinity
from pinnc.compiler.form.instant import Instant
from pinnc.compiler.form.integrands import Faces, Slot, Trace, supplied, traces_of
from pinnc.compiler.form.loads import at_points, on_faces, strengths
from pinnc.compiler.form.outlets import with_outlets
from pinnc.compiler.form.plates import at_joints, corner_forces, is_post, on_supports, with_moments
from pinnc.compiler.form.reports import reports_of
from pinnc.compiler.form.scalars import Functional, Scalars, constraints_among, spare_conditions
from pinnc.compiler.form.sides import Sides
from pinnc.compiler.form.subdomains import Habitats
from pinnc.compiler.form.tractions import as_on_the_boundary
from pinnc.compiler.lowering import lowering_for
from pinnc.compiler.poles import nearness, short_of_poles
from pinnc.compiler.probe import rms, sample
from pinnc.compiler.statements import Lowered, Statement
from pinnc.compiler.switches import settled
from pinnc.geometry.domain import Domain, Place
from pinnc.geometry.patches import patches
from pinnc.graph.calculus import is_affine, known_part, substitute_all
from pinnc.graph.lowering import whole_of
from pinnc.graph.nodes import ONE, ZERO, Node, both, positive, read, reads, select, total, variable
from pinnc.system import System


def _conditions(
    statements: Sequence[Statement],
    faces: Faces,
    sides: Sides,
    stretching: Stretching,
    limited: Mapping[Statement, Bounds],
) -> list[Condition]:
    groups: dict[tuple[Node, Bounds | None], list[Statement]] = {}
    for statement in statements:
        groups.setdefault((stretching(statement.residual), limited.get(statement)), []).append(statement)
    halves, conditions = {balance.field: balance.half_order for balance in faces.balances}, []
    traces = traces_of(faces.balances)
    for (residual, bounds), alike in groups.items():
        is_essential = all(order_of(leaf) < halves.get(leaf.name, 1) for leaf in reads(residual))
        slope = faces.by_trace if is_essential else faces.by_flux
        # A condition on a flux has the coefficients of the equation, and is read where they are.
        # At infinity none has a value on the side itself.
        just_inside = not is_essential or bool(stretching.tails)
        own = {faces.index.get(leaf.name) for leaf in reads(residual)}
        slopes = tuple(sides(slope(residual, t), 0, just_inside) if t.field in own else ZERO for t in traces)
        is_single = len({whole_of(leaf.name) for leaf in reads(residual)}) == 1
        is_lifted = (is_essential or is_single) and all(statement.equation.mode != "soft" for statement in alike)
        line = sides(residual, 0, just_inside)
        if bounds:
            limits = bounds.map(lambda limit: sides(stretching(limit), 0))
            line, is_lifted = limits.around(line, length(slopes) * supplied("steepness", 0)), False
        conditions.append(Condition(line, tuple(alike), is_essential, slopes, is_lifted))
    if any(condition.is_hard and not condition.is_lifted for condition in conditions):
        raise NoWeakForm("a hard condition is on the fluxes of several fields")
    return conditions


def _lone_traces(conditions: Sequence[Condition], conjugates: Mapping[tuple[int, int], Node]) -> dict[int, int]:
    """For each condition that shares its trace with no other trace, that trace."""
    acted_on = [[t for t, slope in enumerate(condition.slopes) if slope is not ZERO] for condition in conditions]
    tied = {t for each in (*acted_on, *map(set, conjugates)) if len(each) > 1 for t in each}
    return {c: each[0] for c, each in enumerate(acted_on) if each and each[0] not in tied}


def _on_boundary(
    conditions: Sequence[Condition], traces: Sequence[Trace], conjugates: Mapping[tuple[int, int], Node], faces: Faces
) -> tuple[dict[Trace, Node], dict[Trace, Node], tuple[tuple[int, int], ...]]:
    """The conditions that hold at a point, solved for the traces and for their fluxes.

    Where they tie several traces, the solver supplies the weights `solved`. Their indices come last.
    """
    lone, found = _lone_traces(conditions, conjugates), {kind: dict.fromkeys(traces, ZERO) for kind in (True, False)}
    tied, weighted = sorted(set(range(len(traces))) - set(lone.values())), []
    for c, condition in enumerate(conditions):
        if c in lone:
            slope = condition.slopes[t := lone[c]]
            unit = ONE if condition.is_essential else conjugates.get((t, t), ZERO)
            weights = {t: ONE if unit is slope else select(positive(slope**2), unit / slope, 0)}
        else:
            weights = {t: supplied("solved", t, c) for t in tied if any(s is not ZERO for s in condition.slopes)}
            weighted += [(t, c) for t in weights]
        for t, weight in weights.items():
            is_slope = c in lone and not (condition.is_essential or condition.slopes[t].trained)
            excess = faces.excess(traces[t], condition.residual / condition.slopes[t]) if is_slope else None
            applied = select(positive(supplied("applies", c)), excess or weight * condition.residual, 0)
            found[condition.is_essential][traces[t]] += applied
    return found[True], found[False], tuple(weighted)


def _held(
    conditions: Sequence[Condition], traces: Sequence[Trace], solved: Sequence[tuple[int, int]]
) -> dict[Trace, dict[Trace, Node]]:
    """The projector on the traces that the essential conditions fix. A lone trace that is free has no miss anyway."""
    tied = {t for t, _ in solved}
    found = {trace: {} if t in tied else {trace: ONE} for t, trace in enumerate(traces)}
    for t, c in ((t, c) for t, c in solved if conditions[c].is_essential):
        for other, slope in ((other, by) for other, by in zip(traces, conditions[c].slopes) if by is not ZERO):
            share = select(positive(supplied("applies", c)), supplied("solved", t, c) * slope, 0)
            found[traces[t]][other] = found[traces[t]].get(other, ZERO) + share
    return found


def _load(balance: Balance, domain: Domain) -> Node:
    lengths = [c.high - c.low for c in domain.coordinates]
    fluxes = (flux / lengths[path[0]] for path, flux in balance.fluxes.items() if len(path) == 1)
    return total(term**2 for term in (known_part(balance.residual), balance.remainder(domain.names), *fluxes)) ** 0.5


class _Reading:
    """The lines as balances, conditions on the boundary and relations between scalars, in the user's coordinates."""

    def __init__(self, system: System, problem: Lowered, scales: Scales, has_parameters: bool) -> None:
        self.scalars, self.deltas = Scalars(problem, scales), Deltas(system, lowering_for(system))
        self._names = problem.domain.names
        scalars, domain = self.scalars, problem.domain
        lines = [s for s in problem.statements if s.role in ("equation", "boundary", "interface")]
        originals, self.bounds = {}, dict[Statement, Bounds]()
        for statement in lines:
            own, bounds = without_bounds(replace(statement, residual=scalars(statement.residual)), self._lowered)
            originals[own] = statement
            self.bounds |= {own: bounds} if bounds else {}
        self.on_interfaces = [s for s in originals if s.role == "interface"]
        local = replace(problem, statements=tuple(s for s in originals if s.role != "interface"))
        self.at_infinity = values_at_infinity(local)
        found = balances(local, scalars, self.deltas)
        found = found if system.has_regions else as_on_the_boundary(found, local, scalars.probed)
        self.balances, self.axes = with_axes([with_moments(each, local, scalars) for each in found], domain, scalars)
        check_periods(self.balances, domain, scalars)
        self.point_loads = [p._replace(strength=scalars(p.strength)) for p in at_points(self.balances, self.deltas)]
        numbers = problem.numbers if isinstance(problem, Instant) else ()
        is_held = has_parameters or system.eigenproblem or problem.observations or isinstance(problem, Instant)
        settling = 0 if is_held else len(problem.unknowns)
        at_corners = [*corner_forces(self.balances, problem, scalars)]
        self.corner_forces, taken = (
            [load for load, _ in at_corners],
            {*lines, *(s for _, own in at_corners for s in own)},
        )
        relations, traces = [s for s in problem.conditions if s not in taken], len(traces_of(self.balances))
        needed = {s.patch: traces * set(s.fixed.items()).isdisjoint(self.axes) for s in local.conditions}
        spare = spare_conditions(local.conditions, needed, settling - len(relations)) if len(domain.names) == 1 else []
        kept = replace(local, statements=tuple(s for s in local.conditions if s not in spare))
        self.on_boundary, self.checked = with_outlets(kept, self.balances)
        self.enrichments, relations = (
            [*local.equations, *self.on_boundary, *self.on_interfaces],
            [*relations, *(originals[s] for s in spare)],
        )
        constraints = constraints_among(
            relations,
            self.enrichments,
            settling,
            bool(problem.unknowns) and not has_parameters and not system.eigenproblem,
        )
        self.relations = tuple(scalars(statement.placed) for statement in relations if statement not in constraints)
        self.relations += tuple(map(scalars, numbers))
        self.constraints = tuple(scalars(statement.placed) for statement in constraints)
        self.posts = np.array([is_post(statement, self.balances, problem) for statement in constraints], bool)
        if any(node.variables - scalars.typical.keys() for node in (*self.relations, *self.constraints)):
            raise NoWeakForm("a condition inside the domain is more than one number")
        self.measured = tuple(map(scalars.measured, problem.observations))
        self.units = np.abs([*scalars.typical.values()])  # of those that the equations need
        self.reports = {} if is_held else reports_of(system.reports, scalars, self.deltas.lowering)

    def _lowered(self, expression: sp.Expr) -> Node:
        return self.scalars(settled(self.deltas.lowering.real(expression), self.deltas.system.domain))

    @property
    def seams(self) -> list[Node]:
        """Where two meet is a vertex, towards which the cells are graded. So each point load is given one."""
        parts = [s.patch for s in (*self.on_boundary, *self.on_interfaces)]
        parts += (patch for each in self.scalars.functionals for patch in each.patches)
        point = [*map(variable, self._names)]
        corners = ([positive(x - at) for x, at in zip(point, load.point)] for load in self.point_loads)
        return [*seams_of(parts), *(reduce(both, corner) for corner in corners)]

    @property
    def data(self) -> list[Node]:
        loads = (strength for balance in self.balances for strength in strengths(balance, self.deltas).values())
        lines = [
            *(s.residual for s in self.enrichments),
            *(limit for bounds in self.bounds.values() for limit in bounds.limits),
            *(each.integrand for each in self.scalars.functionals),
            *loads,
        ]
        # Also with the scalars as they start, so that the first cells see a peak that one of those places.
        return list(dict.fromkeys([*lines, *substitute_all(lines, self.scalars.typical)]))

    def stretching(self, domain: Domain) -> Stretching:
        if not self.at_infinity:
            return Stretching(domain, ())
        levels = (positive(level) for balance in self.balances for level in strengths(balance, self.deltas))
        roots = [
            inside_test(domain),
            *self.seams,
            *self.data,
            *levels,
            *(balance.residual for balance in self.balances),
        ]
        return Stretching.of(domain, roots, [each.point for each in self.scalars.functionals if each.point])


def _functional(functional: Functional, stretching: Stretching, sides: Sides) -> Functional:
    measure = stretching.area if functional.patches else stretching.volume
    integrand = (ONE if functional.is_maximum else measure) * stretching(functional.integrand)
    return replace(functional, integrand=(sides.across if functional.is_on_interface else sides)(integrand, 0))


def form_of(system: System, problem: Lowered, scales: Scales, whole: Domain) -> Form:
    """Raises `NoWeakForm` if there is none. `whole` is the domain with any parameters."""
    parameters = tuple(c for c in whole.coordinates if c.role == "parameter")
    reading, subdomains = _Reading(system, problem, scales, bool(parameters)), Habitats(system)
    scalars, stretching = reading.scalars, reading.stretching(problem.domain)
    sides = Sides(problem, lambda name: stretching(subdomains(name)))
    forces = (force._replace(strength=sides(scalars(force.strength), 0)) for force in reading.corner_forces)
    point_loads = (*reading.point_loads, *forces)
    found = [*map(stretching.balance, reading.balances)]
    if any(statement.role == "equation" for statement in reading.bounds):  # a bound acts on the whole residual
        found = [replace(balance, is_by_parts=False) for balance in found]
    found = [with_positive_conductivity(balance, problem.domain.names) for balance in found]

    def typical(node: Node) -> float:
        return rms(scalars.probed([node], sample(patches(stretching.domain, Place())[0]))[0])

    to_pole = nearness((balance.residual for balance in found), scales.sizes, typical)
    found = [replace(each, residual=short_of_poles(each.residual, scales.offsets)) for each in found]
    faces = Faces(found, problem.domain.names, sides, sides.exists, is_steady=not isinstance(problem, Instant))
    traces = traces_of(found)
    conditions = _conditions(reading.on_boundary, faces, sides, stretching, reading.bounds)
    checked = _conditions(reading.checked, faces, sides, stretching, reading.bounds)
    conditions += (replace(condition, is_lifted=False, is_imposed=False) for condition in checked)
    if any(statement.role == "interface" for statement in reading.bounds):
        raise NoWeakForm("a complementarity condition stands on an interface")
    residuals, cell = {i: balance.residual for i, balance in enumerate(found)}, {}
    clock = min(scalars(read(problem.clock.name)).variables) if isinstance(problem, Instant) else None
    residuals |= (
        bounded(found, s, b, scalars, stretching, clock) for s, b in reading.bounds.items() if s.role == "equation"
    )
    for i, residual in residuals.items():
        for orders, node in (faces.by_parts(i) if found[i].is_by_parts else {faces.value: residual}).items():
            slot = Slot(0, i, orders)
            cell[slot] = select(sides.exists(found[i].field, 0), sides(node, 0), 0 if any(orders) else slot.leaf)
    contacts = contacts_of({s: stretching(s.residual) for s in reading.on_interfaces}, faces, sides)
    face_loads = tuple(on_faces(balance, reading.deltas, sides) for balance in found)
    interior = faces.interior(face_loads)
    pairs = (
        (s, t) for s, t in product(range(len(traces)), repeat=2) if traces[t].field in faces.coupled[traces[s].field]
    )
    conjugates = {(s, t): sides(by, 0) for s, t in pairs if (by := faces.conjugate(traces[s], traces[t])) is not ZERO}
    misses, excesses, solved = _on_boundary(conditions, traces, conjugates, faces)
    boundary = faces.boundary(misses, excesses, _held(conditions, traces, solved))
    for i, is_there, pull in pulls(reading.balances, stretching, reading.at_infinity, scalars):
        boundary[Slot(0, i, faces.value)] += select(is_there, sides(pull, 0), 0)
    edges = replace(problem, statements=tuple(reading.on_boundary))
    joints = at_joints(found, edges, conditions, sides)
    for slot, node in on_supports(found, edges, conditions, sides):
        boundary[slot] = boundary.get(slot, ZERO) + node
    symbols = {
        (i, j): node for i in faces.primal for j in faces.coupled[i] if (node := faces.stiffness(i, j)) is not ZERO
    }
    stiffness = tuple({pair: sides(node, side) for pair, node in symbols.items()} for side in (0, 1))
    loads = tuple(select(sides.exists(b.field, 0), sides(_load(b, stretching.domain), 0), 0) for b in found)
    functionals = tuple(_functional(each, stretching, sides) for each in scalars.functionals)
    count, vectors = len(reading.units) - len(problem.unknowns), {field.name: field.vector for field in system.fields}
    quantities = {name: replace(q, guess=q.guess and stretching(q.guess)) for name, q in problem.quantities.items()}
    lines = (*(s.residual for s in problem.statements), *(scalars.as_reads(balance.sources) for balance in found))
    return Form(
        problem=replace(problem, domain=stretching.domain, quantities=quantities),
        scales=scales,
        half_orders=tuple(balance.half_order for balance in found),
        equations=tuple(balance.lines for balance in found),
        traces=tuple(traces),
        inside=inside_test(problem.domain),
        tests=tuple(sides.tests),
        seams=tuple(reading.seams),
        cell=cell,
        interior=interior,
        boundary=boundary,
        joints=joints,
        contacts=contacts,
        subdomains=tuple(sides.subdomains(balance.field) for balance in found),
        wholes=tuple(vectors.get(whole_of(balance.field)) or whole_of(balance.field) for balance in found),
        stiffness=stiffness,
        jumps=tuple(faces.jump(i, faces.value) / 2 for i in range(len(found))),
        misses=tuple(misses.get(Trace(i, 0), ZERO) for i in range(len(found))),
        conjugates=tuple(conjugates.get((s, t), ZERO) for s, t in product(range(len(traces)), repeat=2)),
        solved=solved,
        conditions=tuple(conditions),
        axes=(*reading.axes, *((tail.name, tail.end) for tail in stretching.tails)),
        face_loads=face_loads,
        point_loads=point_loads,
        functionals=functionals[:count],
        reports=reading.reports,
        reported=functionals[count:],
        units=reading.units,
        relations=reading.relations,
        constraints=reading.constraints,
        posts=reading.posts,
        measured=reading.measured,
        data=[*map(stretching, reading.data)],
        loads=loads,
        is_linear=all(map(is_affine, lines)),
        has_bounds=bool(reading.bounds),
        to_pole=to_pole,
        modes=system.eigenproblem.modes if system.eigenproblem else 0,
        parameters=parameters,
        arguments=whole.names,
        stretching=stretching,
    )
