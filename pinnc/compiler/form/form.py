"""The Form, and the pass that makes it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product

import numpy as np
import sympy as sp

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.form.ends import End, check_periods, with_axes
from pinnc.compiler.form.fluxes import Balance, NoWeakForm, balances, order_of
from pinnc.compiler.form.integrands import Faces, Integrand, Slot, Trace, supplied, traces_of
from pinnc.compiler.form.loads import PointLoad, at_points, on_faces, strengths
from pinnc.compiler.form.scalars import Functional, Scalars, constraints_among, first_value, spare_conditions
from pinnc.compiler.jumps import Deltas
from pinnc.compiler.lowering import lowering_for
from pinnc.compiler.statements import Lowered, Statement
from pinnc.geometry.domain import Coordinate, Domain, Region
from pinnc.geometry.patches import Patch
from pinnc.geometry.tests import inside
from pinnc.graph.calculus import is_affine, known_part
from pinnc.graph.lowering import lower, whole_of
from pinnc.graph.nodes import ZERO, Node, Read, Variable, both, positive, reads, select, total, variable, walk
from pinnc.symbolic.nodes import symbol
from pinnc.system import System

MOST_DIMENSIONS = 3
_MOST_PARAMETERS = 2  # the solves that they need multiply
_TESTS = ("positive", "not", "and")


@dataclass(frozen=True)
class Condition:
    """One formula on the boundary, and the statements that say where it holds."""

    residual: Node
    statements: tuple[Statement, ...]
    is_essential: bool  # it fixes traces; else it gives fluxes
    slopes: tuple[Node, ...]  # by each trace, or by the highest derivative in the flux that works on each
    is_lifted: bool  # it is made to hold to round-off

    @property
    def is_hard(self) -> bool:
        """Whether a solution counts only if that succeeds."""
        return any(statement.equation.mode == "hard" for statement in self.statements)


@dataclass(frozen=True, eq=False)
class Form:
    """Its expressions are over `Slot`s, the coordinates, the normal and what `integrands.supplied` names."""

    problem: Lowered
    scales: Scales
    half_orders: tuple[int, ...]  # by field
    traces: tuple[Trace, ...]
    inside: Node  # the test for the domain, within the box of its coordinates
    tests: tuple[Node, ...]  # those whose value the integrands read as `supplied("holds", side, index)`
    seams: tuple[Node, ...]  # further tests that must not change within a cell
    cell: Integrand
    interior: Integrand
    boundary: Integrand
    stiffness: tuple[dict[tuple[int, int], Node], ...]  # by side, and then by equation and field
    conjugates: tuple[Node, ...]  # `Faces.conjugate`, row by row
    conditions: tuple[Condition, ...]
    axes: tuple[End, ...]  # sides on which no condition is imposed
    face_loads: tuple[Node, ...]  # by field; they are a part of `interior`
    point_loads: tuple[PointLoad, ...]
    functionals: tuple[Functional, ...]
    units: np.ndarray  # of the scalars: the unknown constants, and then the functionals
    relations: tuple[Node, ...]  # between the scalars: one for each unknown constant, unless the solver holds those
    constraints: tuple[Node, ...]  # further ones, which are linear and fix what the equations leave free
    measured: tuple[Node, ...]  # for each column of data; they read the fields themselves, and not `Slot`s
    data: list[Node]  # the equations, the conditions on the boundary and the integrands, as the user wrote them
    loads: tuple[Node, ...]  # by field, the size of the terms of its equation
    is_linear: bool
    parameters: tuple[Coordinate, ...]  # of `vary`; in `problem` they are the unknown constants
    arguments: tuple[str, ...]  # of the fields, with the parameters

    @property
    def names(self) -> tuple[str, ...]:
        return self.problem.domain.names

    @cached_property
    def scalar_names(self) -> list[str]:
        return [supplied("scalar", k).name for k in range(len(self.units))]

    @cached_property
    def starts(self) -> np.ndarray:
        """Of the unknown constants."""
        return np.array([first_value(unknown, self.scales) for unknown in self.problem.unknowns])

    @cached_property
    def sizes(self) -> np.ndarray:
        """That the unknown constants are expected to have."""
        return np.array([self.scales.sizes[unknown.name] for unknown in self.problem.unknowns])

    def _varies(self, node: Node) -> bool:
        places = {*self.names, *(supplied("within", 0, axis).name for axis in range(len(self.names)))}
        return not node.variables.isdisjoint(places)

    @cached_property
    def nesting(self) -> int:
        """The length of the longest chain of functionals of which each reads the next."""
        depths: dict[str, int] = {}
        for name, functional in zip(self.scalar_names[len(self.starts) :], self.functionals):
            depths[name] = 1 + max((depths.get(other, 0) for other in functional.integrand.variables), default=0)
        return max(depths.values(), default=0)

    @cached_property
    def has_inexact_functionals(self) -> bool:
        """Whether the Gauss rules may miss some of an integral."""
        integrands = (each.integrand for each in self.functionals if not each.point)
        return any(self._varies(node) or not is_affine(node) for node in integrands)

    @cached_property
    def has_varying_data(self) -> bool:
        """Whether a known function varies within a cell."""
        return any(map(self._varies, (*self.cell.values(), *self.face_loads, *(c.residual for c in self.conditions))))

    @cached_property
    def has_fixed_coefficients(self) -> bool:
        """Whether the penalties, and the way in which the conditions are solved, are the same for any fields."""
        slopes = (slope for condition in self.conditions for slope in condition.slopes)
        nodes = (*self.stiffness[0].values(), *self.conjugates, *slopes)
        return not any(node.trained or node.variables.intersection(self.scalar_names) for node in nodes)

    @property
    def fields(self) -> list[str]:
        return [field.name for field in self.problem.fields]


class _Sides:
    """Rewrites expressions for one side of a face. A test is constant in a cell, so it is made once for each."""

    def __init__(self, problem: Lowered) -> None:
        self.names, self.index = problem.domain.names, {field.name: i for i, field in enumerate(problem.fields)}
        self.tests: dict[Node, int] = {}
        self._done: dict[tuple[int, bool], dict[Node, Node]] = {}

    def _is_known_test(self, node: Node) -> bool:
        return node.op in _TESTS and not node.trained and node.variables <= set(self.names)

    def __call__(self, root: Node, side: int, just_inside: bool = True) -> Node:
        """Just inside its cell, a table has the slope of that side, and 1/r is finite on the axis."""
        done = self._done.setdefault((side, just_inside), {})
        for node in walk([root], lambda node: node not in done and node.op != "read" and not self._is_known_test(node)):
            if node in done:
                continue
            if self._is_known_test(node):
                done[node] = positive(supplied("holds", side, self.tests.setdefault(node, len(self.tests))))
            elif isinstance(node, Read):
                done[node] = Slot(side, self.index[node.name], node.orders).leaf
            elif isinstance(node, Variable) and node.name in self.names and just_inside:
                done[node] = supplied("within", side, self.names.index(node.name))
            else:
                done[node] = node.with_args([done[arg] for arg in node.args])
        return done[root]


def check_scope(system: System, problem: Lowered) -> None:
    """The reasons for `NoWeakForm` that cost nothing to see."""
    domain = problem.domain
    parameters = [c for c in domain.coordinates if c.role == "parameter"]
    if domain.time or not 0 < len(domain.space) <= MOST_DIMENSIONS or len(parameters) > _MOST_PARAMETERS:
        raise NoWeakForm("the problem has time, or too many coordinates")
    if any(math.isinf(c.high - c.low) for c in domain.coordinates):
        raise NoWeakForm("a coordinate is infinite")
    is_hard = any(equation.mode == "hard" for equation in system.equations)
    if parameters and (problem.unknowns or is_hard or any(c.periodic for c in parameters)):
        raise NoWeakForm("the problem has a parameter together with unknowns, a hard line or a period of its own")
    if problem.observations and (parameters or not problem.unknowns):
        raise NoWeakForm("the data are not there to fit constants to")
    if any(each.arguments != (domain.names if each.is_field else ()) for each in problem.quantities.values()):
        raise NoWeakForm("the problem has unknown functions or fields of fewer coordinates")
    if any(equation.weight is not None for equation in system.equations):
        raise NoWeakForm("a line has a weight")
    if any(statement.equation.mode == "hard" and statement.role != "boundary" for statement in problem.statements):
        raise NoWeakForm("a line that must be hard does not hold on the boundary")


def _inside(domain: Domain) -> Node:
    tests = [inside(region.shape, [*map(symbol, region.names)]) for region in domain.regions]
    test = lower(sp.S.true if domain.test is None else domain.test)
    for each in tests:
        test = both(test, lower(each))
    return test


def _seams(parts: Sequence[Patch]) -> Iterator[Node]:
    """Where a condition or an integral starts or stops along a side, and the planes inside that an integral is on."""
    inner = (patch for patch in parts if patch.surface is None)
    yield from (positive(variable(name) - value) for patch in inner for name, value in patch.fixed.items())
    for place in (patch.restriction for patch in parts if patch.restriction):
        regions = (part for part in (*place.parts, *place.excluded) if isinstance(part, Region))
        yield from (lower(inside(region.shape, [*map(symbol, region.names)])) for region in regions)
        yield from () if place.where is None else [lower(place.where)]


def _conditions(statements: Sequence[Statement], faces: Faces, sides: _Sides) -> list[Condition]:
    groups: dict[Node, list[Statement]] = {}
    for statement in statements:
        groups.setdefault(statement.residual, []).append(statement)
    halves, conditions = {balance.field: balance.half_order for balance in faces.balances}, []
    for residual, alike in groups.items():
        is_essential = all(order_of(leaf) < halves[leaf.name] for leaf in reads(residual))
        slope = faces.by_trace if is_essential else faces.by_flux
        # A condition on a flux has the coefficients of the equation, and is read where they are.
        slopes = tuple(sides(slope(residual, trace), 0, not is_essential) for trace in traces_of(faces.balances))
        is_single = len({whole_of(leaf.name) for leaf in reads(residual)}) == 1
        is_lifted = (is_essential or is_single) and all(statement.equation.mode != "soft" for statement in alike)
        conditions.append(
            Condition(sides(residual, 0, not is_essential), tuple(alike), is_essential, slopes, is_lifted)
        )
    return conditions


def _on_boundary(conditions: Sequence[Condition], traces: Sequence[Trace], essential: bool) -> dict[Trace, Node]:
    """The conditions that hold at a point, solved for the traces or for their fluxes by the weights in `solved`."""
    applied = {
        c: select(positive(supplied("applies", c)), condition.residual, 0)
        for c, condition in enumerate(conditions)
        if condition.is_essential == essential
    }
    return {trace: total(supplied("solved", t, c) * applied[c] for c in applied) for t, trace in enumerate(traces)}


def _load(balance: Balance, domain: Domain) -> Node:
    lengths = [c.high - c.low for c in domain.coordinates]
    fluxes = (flux / lengths[path[0]] for path, flux in balance.fluxes.items() if len(path) == 1)
    return total(term**2 for term in (known_part(balance.residual), balance.remainder(domain.names), *fluxes)) ** 0.5


def form_of(system: System, problem: Lowered, scales: Scales, whole: Domain) -> Form:
    """Raises `NoWeakForm` if there is none. `whole` is the domain with any parameters."""
    parameters = tuple(c for c in whole.coordinates if c.role == "parameter")
    settling = 0 if parameters or problem.observations else len(problem.unknowns)
    scalars, names = Scalars(problem, scales), problem.domain.names
    lines = [s for s in problem.statements if s.role in ("equation", "boundary")]
    originals = {replace(statement, residual=scalars(statement.residual)): statement for statement in lines}
    local = replace(problem, statements=tuple(originals))
    on_boundary, relations = local.conditions, [s for s in problem.conditions if s.role in ("point", "relation")]
    deltas = Deltas(system, lowering_for(system))
    found, axes = with_axes(balances(local, scalars, deltas), problem.domain, scalars)
    check_periods(found, problem.domain, scalars)
    point_loads = tuple(load._replace(strength=scalars(load.strength)) for load in at_points(found, deltas))
    sides, traces = _Sides(problem), traces_of(found)
    if len(names) == 1:
        needed = {s.patch: len(traces) * set(s.fixed.items()).isdisjoint(axes) for s in on_boundary}
        spare = spare_conditions(on_boundary, needed, settling - len(relations))
        on_boundary, relations = (
            [s for s in on_boundary if s not in spare],
            [*relations, *(originals[s] for s in spare)],
        )
    constraints = constraints_among(
        relations, [*local.equations, *on_boundary], settling, bool(problem.unknowns) and not parameters
    )
    numbers = {statement: scalars(statement.placed) for statement in relations}
    if any(node.variables - scalars.typical.keys() for node in numbers.values()):
        raise NoWeakForm("a condition inside the domain is more than one number")
    measured = tuple(map(scalars.measured, problem.observations))
    faces = Faces(found, names, sides)
    conditions = _conditions(on_boundary, faces, sides)
    cell = {Slot(0, i, faces.value): sides(balance.residual, 0) for i, balance in enumerate(found)}
    if any(condition.is_hard and not condition.is_lifted for condition in conditions):
        raise NoWeakForm("a hard condition is on the fluxes of several fields")
    face_loads = tuple(on_faces(balance, deltas, sides) for balance in found)
    interior = faces.interior(face_loads)
    boundary = faces.boundary(_on_boundary(conditions, traces, True), _on_boundary(conditions, traces, False))
    symbols = {(i, j): node for i in faces.primal for j in faces.primal if (node := faces.stiffness(i, j)) is not ZERO}
    stiffness = tuple({pair: sides(node, side) for pair, node in symbols.items()} for side in (0, 1))
    conjugates = tuple(sides(faces.conjugate(*pair), 0) for pair in product(traces, repeat=2))
    loads = tuple(sides(_load(balance, problem.domain), 0) for balance in found)
    functionals = tuple(replace(each, integrand=sides(each.integrand, 0)) for each in scalars.functionals)
    seams = [*_seams([*(s.patch for s in on_boundary), *(patch for each in functionals for patch in each.patches)])]
    # Where two seams meet is a vertex, towards which the cells are graded.
    seams += (reduce(both, (positive(variable(n) - x) for n, x in zip(names, load.point))) for load in point_loads)
    data = [*{s.residual: None for s in (*local.equations, *on_boundary)}, *(f.integrand for f in scalars.functionals)]
    sources = [balance.sources for balance in found]
    data += (strength for balance in found for strength in strengths(balance, deltas).values())
    return Form(
        problem,
        scales,
        tuple(balance.half_order for balance in found),
        tuple(traces),
        _inside(problem.domain),
        tuple(sides.tests),
        tuple(seams),
        cell,
        interior,
        boundary,
        stiffness,
        conjugates,
        tuple(conditions),
        tuple(axes),
        face_loads,
        point_loads,
        functionals,
        np.abs([*scalars.typical.values()]),
        tuple(node for statement, node in numbers.items() if statement not in constraints),
        tuple(map(numbers.__getitem__, constraints)),
        measured,
        data,
        loads,
        all(map(is_affine, (*(s.residual for s in problem.statements), *map(scalars.as_reads, sources)))),
        parameters,
        whole.names,
    )
