"""The Form: a steady problem as integrands on cells and faces. And which problems have one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.form.contacts import Contacts
from pinnc.compiler.form.ends import End
from pinnc.compiler.form.fluxes import NoWeakForm
from pinnc.compiler.form.infinite import Stretching
from pinnc.compiler.form.integrands import Integrand, Trace, supplied
from pinnc.compiler.form.loads import PointLoad
from pinnc.compiler.form.scalars import Functional, first_value
from pinnc.compiler.statements import Lowered, Statement
from pinnc.geometry.domain import Contact, Coordinate, Domain, Region
from pinnc.geometry.membership import inside, pieces_inside
from pinnc.geometry.sampling import Patch
from pinnc.graph.calculus import is_affine
from pinnc.graph.functions import LEVELLING
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import Node, Power, both, positive, reads, variable, walk
from pinnc.symbolic.nodes import symbol
from pinnc.system import System

MOST_DIMENSIONS = 3
_MOST_PARAMETERS = 2  # the solves that they need multiply
_EXACT_DEGREE = 3  # of a polynomial, times which the rules still integrate any two functions of a cell


@dataclass(frozen=True)
class Condition:
    """One formula on the boundary, and the statements that say where it holds."""

    residual: Node
    statements: tuple[Statement, ...]
    is_essential: bool  # it fixes traces; else it gives fluxes
    slopes: tuple[Node, ...]  # by each trace, or by the highest derivative in the flux that works on each
    is_lifted: bool  # it is made to hold to round-off
    is_imposed: bool = True  # else it is only checked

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
    equations: tuple[tuple[Statement, ...], ...]  # by field, those that its polynomials test
    traces: tuple[Trace, ...]
    inside: Node  # the test for the domain, within the box of its coordinates
    tests: tuple[Node, ...]  # those whose value the integrands read as `supplied("holds", side, index)`
    seams: tuple[Node, ...]  # further tests that must not change within a cell
    cell: Integrand
    interior: Integrand
    boundary: Integrand
    joints: Integrand  # where two cells meet on the free edge of a plate
    contacts: Contacts
    subdomains: tuple[Node, ...]  # by field, the test for where it exists
    wholes: tuple[str, ...]  # by field, what it shares its norm with: a complex field, or a vector
    jumps: tuple[Node, ...]  # by field, half of that of its value across a face
    misses: tuple[Node, ...]  # by field, how far its value on the boundary is off what the conditions ask
    stiffness: tuple[dict[tuple[int, int], Node], ...]  # by side, and then by equation and field
    conjugates: tuple[Node, ...]  # `Faces.conjugate`, row by row
    solved: tuple[tuple[int, int], ...]  # the traces and conditions for which the integrands read `supplied("solved")`
    conditions: tuple[Condition, ...]
    axes: tuple[End, ...]  # sides whose conditions are checked and not imposed: axes, and ends at infinity
    face_loads: tuple[Node, ...]  # by field; they are a part of `interior`
    point_loads: tuple[PointLoad, ...]
    functionals: tuple[Functional, ...]
    reports: dict[str, Node]  # in the scalars, and in further ones that number on from those:
    reported: tuple[Functional, ...]  # what these stand for
    units: np.ndarray  # of the scalars: the unknown constants, and then the functionals
    relations: tuple[Node, ...]  # between the scalars: one for each unknown constant, unless the solver holds those
    constraints: tuple[Node, ...]  # further ones, which are linear and fix what the equations leave free
    posts: np.ndarray  # by constraint, whether it holds the corner of a plate, and so may bear a force
    measured: tuple[Node, ...]  # for each column of data; they read the fields themselves, and not `Slot`s
    data: list[Node]  # the equations, the conditions on the boundary and the integrands, as the user wrote them
    loads: tuple[Node, ...]  # by field, the size of the terms of its equation
    is_linear: bool
    has_bounds: bool  # as `min(a, b) = 0` sets them
    to_pole: float  # how far below zero the nearest pole of a rate lies, against the size of its field; at most 1
    modes: int  # that are sought, if the unknown constant is an eigenvalue
    parameters: tuple[Coordinate, ...]  # of `vary`; in `problem` they are the unknown constants
    arguments: tuple[str, ...]  # of the fields, with the parameters
    stretching: Stretching  # of infinite intervals; `problem` has the finite domain that it makes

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

    def _degree(self, root: Node) -> float:
        """As a polynomial in the coordinates, whatever it is in the fields. Infinite if it is no polynomial."""
        places = {*self.names, *(supplied("within", 0, axis).name for axis in range(len(self.names)))}
        degrees: dict[Node, float] = {}
        for node in walk([root]):
            own = [degrees[arg] for arg in node.args]
            if node.variables.isdisjoint(places) or not own:
                degrees[node] = not node.variables.isdisjoint(places)
            elif isinstance(node, Power) and node.exponent > 0 and node.exponent % 1 == 0:
                degrees[node] = node.exponent * own[0]
            elif node.op in ("add", "subtract", "select", "multiply"):
                degrees[node] = sum(own) if node.op == "multiply" else max(own)
            else:
                degrees[node] = np.inf
        return degrees[root]

    def _is_rough(self, node: Node) -> bool:
        """Whether its data vary within a cell, in a way of which the Gauss rules may miss some."""
        return self._degree(node) > _EXACT_DEGREE * is_affine(node)

    @cached_property
    def nesting(self) -> int:
        """The length of the longest chain of functionals of which each reads the next."""
        depths: dict[str, int] = {}
        for name, functional in zip(self.scalar_names[len(self.starts) :], self.functionals):
            depths[name] = 1 + max((depths.get(other, 0) for other in functional.integrand.variables), default=0)
        return max(depths.values(), default=0)

    def is_inexact(self, functional: Functional) -> bool:
        """Whether it is an integral of which the Gauss rules may miss some."""
        is_integral = not (functional.point or functional.is_maximum)
        return is_integral and (self._degree(functional.integrand) > 0 or not is_affine(functional.integrand))

    @cached_property
    def has_rough_data(self) -> bool:
        """In the cells or between them."""
        return any(map(self._is_rough, (*self.cell.values(), *self.face_loads, *self.contacts.misses)))

    @cached_property
    def has_rough_conditions(self) -> bool:
        return any(self._is_rough(condition.residual) for condition in self.conditions)

    @cached_property
    def has_switches(self) -> bool:
        """Whether the slope of a line may change abruptly with the value of a field, other than at a bound."""
        nodes = (node for node in walk(self.data) if node.op in ("positive", *LEVELLING) and not self.has_bounds)
        return any(not any(leaf.orders) for leaf in reads(*nodes))

    @cached_property
    def has_fixed_coefficients(self) -> bool:
        """Whether the penalties, and the way in which the conditions are solved, are the same for any fields."""
        slopes = (slope for condition in self.conditions for slope in condition.slopes)
        nodes = (*self.stiffness[0].values(), *self.conjugates, *slopes, *self.contacts.slopes)
        return not any(node.trained or node.variables.intersection(self.scalar_names) for node in nodes)

    @property
    def expressions(self) -> list[Node]:
        """All that is integrated."""
        every = (self.cell, self.interior, self.boundary, self.joints, self.contacts.integrand)
        integrands = (node for each in every for node in each.values())
        return [*integrands, *(load.strength for load in self.point_loads), *(f.integrand for f in self.functionals)]

    def rewritten(self, change: Callable[[Sequence[Node]], Sequence[Node]]) -> Form:
        """With a change to what is integrated, to the coefficients of the faces, and to the relations."""
        slopes = (slope for condition in self.conditions for slope in condition.slopes)
        symbols = (node for side in self.stiffness for node in side.values())
        contacts: dict[str, Any] = {name: getattr(self.contacts, name) for name in ("misses", "slopes", "needs")}
        others = (self.conjugates, self.jumps, self.misses, self.relations, *contacts.values())
        old = [*dict.fromkeys([*self.expressions, *slopes, *symbols, *(node for each in others for node in each)])]
        new = dict(zip(old, change(old))).__getitem__

        contacts = {name: tuple(map(new, nodes)) for name, nodes in contacts.items()}

        def each_of(nodes: dict[Any, Node]) -> dict[Any, Node]:
            return dict(zip(nodes, map(new, nodes.values())))

        return replace(
            self,
            cell=each_of(self.cell),
            interior=each_of(self.interior),
            boundary=each_of(self.boundary),
            joints=each_of(self.joints),
            stiffness=tuple(map(each_of, self.stiffness)),
            conjugates=tuple(map(new, self.conjugates)),
            contacts=replace(self.contacts, integrand=each_of(self.contacts.integrand), **contacts),
            jumps=tuple(map(new, self.jumps)),
            misses=tuple(map(new, self.misses)),
            relations=tuple(map(new, self.relations)),
            conditions=tuple(replace(each, slopes=tuple(map(new, each.slopes))) for each in self.conditions),
            point_loads=tuple(load._replace(strength=new(load.strength)) for load in self.point_loads),
            functionals=tuple(replace(each, integrand=new(each.integrand)) for each in self.functionals),
        )

    @property
    def fields(self) -> list[str]:
        return [field.name for field in self.problem.fields]


def _has_geometry(problem: Lowered) -> bool:
    has_tests = any(node.op == "positive" and not node.trained for node in walk(s.residual for s in problem.equations))
    return (
        has_tests
        or problem.domain != Domain(problem.domain.coordinates)
        or not all(s.patch.whole for s in problem.statements)
    )


def check_scope(system: System, problem: Lowered) -> None:
    """The reasons for `NoWeakForm` that cost nothing to see."""
    domain = problem.domain
    parameters = [c for c in domain.coordinates if c.role == "parameter"]
    if domain.time or not 0 < len(domain.space) <= MOST_DIMENSIONS or len(parameters) > _MOST_PARAMETERS:
        raise NoWeakForm("the problem has time, or too many coordinates")
    if sum(not c.axis.finite for c in domain.coordinates) > 1:  # where two tails cross, the form is not stable
        raise NoWeakForm("more than one coordinate is infinite")
    if not all(c.axis.finite for c in domain.coordinates) and not (_has_geometry(problem) or system.eigenproblem):
        raise NoWeakForm("on an infinite interval they serve only for materials, shapes and modes")
    if not all(c.axis.finite for c in (domain.coordinates if problem.observations else parameters)):
        raise NoWeakForm("a parameter is infinite, or a coordinate of a fit")
    is_hard = any(equation.mode == "hard" for equation in system.equations)
    if parameters and (problem.unknowns or is_hard or any(c.periodic for c in parameters)):
        raise NoWeakForm("the problem has a parameter together with unknowns, a hard line or a period of its own")
    if parameters and system.eigenproblem:
        raise NoWeakForm("the problem has a parameter together with modes")
    if problem.observations and (parameters or not problem.unknowns):
        raise NoWeakForm("the data are not there to fit constants to")
    if any(each.arguments != (domain.names if each.is_field else ()) for each in problem.quantities.values()):
        raise NoWeakForm("the problem has unknown functions or fields of fewer coordinates")
    if any(equation.weight is not None for equation in system.equations):
        raise NoWeakForm("a line has a weight")
    if any(statement.equation.mode == "hard" and statement.role != "boundary" for statement in problem.statements):
        raise NoWeakForm("a line that must be hard does not hold on the boundary")


def inside_test(domain: Domain) -> Node:
    tests = [inside(region.shape, [*map(symbol, region.names)]) for region in domain.regions]
    test = lower(sp.S.true if domain.test is None else domain.test)
    for each in tests:
        test = both(test, lower(each))
    return test


def seams_of(parts: Sequence[Patch]) -> Iterator[Node]:
    """Where a condition or an integral starts or stops along a side, and the planes inside that an integral is on."""
    inner = (patch for patch in parts if patch.surface is None and patch.interface is None)
    yield from (positive(variable(name) - value) for patch in inner for name, value in patch.fixed.items())
    for place in (patch.restriction for patch in parts if patch.restriction):
        regions = [part for part in (*place.parts, *place.excluded) if isinstance(part, Region)]
        regions += [side for part in place.parts if isinstance(part, Contact) for side in (part.first, part.second)]
        yield from (lower(test) for r in regions for test in pieces_inside(r.shape, [*map(symbol, r.names)]))
        yield from () if place.where is None else [lower(place.where)]
