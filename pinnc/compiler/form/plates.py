"""The twisting moment on the edges of a plate, and the forces that it makes at corners."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.form.fluxes import Balance, Localiser, normal_slope, order_of
from pinnc.compiler.form.form import Condition
from pinnc.compiler.form.instant import Instant
from pinnc.compiler.form.integrands import Integrand, Orders, Side, Slot, supplied
from pinnc.compiler.form.loads import PointLoad
from pinnc.compiler.probe import Columns, sample
from pinnc.compiler.statements import Lowered, Statement
from pinnc.geometry.domain import Domain
from pinnc.geometry.outlines import Corner
from pinnc.geometry.patches import corners
from pinnc.graph.calculus import derivative, partials
from pinnc.graph.integrals import normal
from pinnc.graph.nodes import ONE, ZERO, Node, positive, read, reads, select, total, variable

_BESIDE = 1e-6  # of the size of the domain: how far from a corner its conditions are looked for
_ALIKE = 1e-9  # the share by which round-off may make a constant differ from point to point
_ALONG, _WITHIN = 3e-9, 5e-10  # of that size: a point this far from a corner and its side is in the cell at both


def _at(corner: Corner, edge: int, lines: Sequence[Statement], domain: Domain) -> list[Statement]:
    """Those that hold on one of its two edges."""
    beside = np.add(corner.point, np.multiply(_BESIDE * _size(domain), corner.tangents[edge]))
    own = (statement for statement in lines if statement.patch.surface == corner.surfaces[edge])
    return [s for s in own if s.patch.whole or s.patch.contains(dict(zip(domain.space, beside[:, None]))).all()]


def _size(domain: Domain) -> float:
    return max(domain[name].axis.size for name in domain.space)


def _frame(corner: Corner, edge: int) -> tuple[np.ndarray, np.ndarray]:
    """The tangent that leaves a corner along one of its edges, and the outward normal there."""
    tangent = np.array(corner.tangents[edge])
    return tangent, np.array([tangent[1], -tangent[0]]) * (1 - 2 * edge)


def _inside(corner: Corner, edge: int, domain: Domain) -> tuple[float, ...]:
    tangent, outward = _frame(corner, edge)
    return tuple((corner.point + _size(domain) * (_ALONG * tangent - _WITHIN * outward)).tolist())


def _order(node: Node, field: str) -> int:
    return max((order_of(leaf) for leaf in reads(node) if leaf.name == field), default=-1)


def _is_plate(balance: Balance, problem: Lowered) -> bool:
    return balance.half_order == 2 and len(problem.domain.space) == 2


def _lines(balance: Balance, problem: Lowered, order: int) -> list[Statement]:
    """On the edges of a plate, those of this order in its deflection: 2 gives a moment, and 3 a shear force."""
    lines = problem.conditions if _is_plate(balance, problem) else ()
    return [s for s in lines if s.role == "boundary" and _order(s.residual, balance.field) == order]


def _symbol(node: Node, field: str, at: Columns, directions: np.ndarray, scalars: Localiser) -> np.ndarray:
    """Of the highest derivatives, along each direction."""
    order = _order(node, field)
    slopes = {leaf.orders: by for leaf, by in partials(node).items() if leaf.name == field and order_of(leaf) == order}
    values = scalars.probed([*slopes.values()], at)
    return np.sum([value[0] * np.prod(directions**orders, 1) for orders, value in zip(slopes, values)], 0)


def _twist(field: int, balance: Balance, shear: Statement, corner: Corner, edge: int, scalars: Localiser) -> PointLoad:
    """The moment at the end of an edge, whose derivative along it the condition adds to the shear force."""
    names, point, (tangent, outward) = shear.domain.names, np.array([corner.point]), _frame(corner, edge)
    at = dict(zip(names, point.T)) | {normal(name).name: np.array([n]) for name, n in zip(names, outward)}
    steps = np.arange(-1.0, 3.0)
    own, given = (
        _symbol(node, balance.field, at, outward + steps[:, None] * tangent, scalars)
        for node in (balance.flux(1, names), shear.residual)
    )
    amounts = np.polyfit(steps, given * own[1] / given[1] - own, 3)[:3]
    form = np.tensordot(
        amounts, [np.outer(*pair) for pair in ((tangent, tangent), (outward, tangent), (outward, outward))], 1
    )
    here = [*map(variable, names)]
    terms = (float(form[i, j]) * read(balance.field, (2 - i - j, i + j), here) for i, j in np.ndindex(2, 2))
    return PointLoad(_inside(corner, edge, shear.domain), field, -total(terms))


def _is_at(corner: Corner, statement: Statement, field: str, order: int = 2) -> bool:
    """Whether it gives derivatives of this order of a field at just this point."""
    names, leaves = statement.domain.names, reads(statement.residual)
    gap = np.subtract([statement.fixed.get(name, np.inf) for name in names], corner.point)
    is_given = {(leaf.name, order_of(leaf), leaf.args) for leaf in leaves} == {
        (field, order, tuple(map(variable, names)))
    }
    return is_given and bool(np.abs(gap).max() < _BESIDE * _size(statement.domain))


def is_post(statement: Statement, balances: Sequence[Balance], problem: Lowered) -> bool:
    """Whether it gives the deflection where two free edges meet. The force on that corner is then a reaction."""
    return any(
        _is_at(corner, statement, balance.field, 0)
        and all(_at(corner, edge, shears, problem.domain) for edge in (0, 1))
        for balance in balances
        if (shears := _lines(balance, problem, 3))
        for corner in corners(problem.domain)
    )


def _like(given: Statement, moment: Node, scalars: Localiser) -> Node:
    """A line, scaled to the moment that it gives."""
    own, other = partials(given.residual), partials(moment)
    slopes = np.reshape(
        scalars.probed([*own.values(), *(other.get(x, ZERO) for x in own)], sample(given.patch)), (2, -1)
    )
    return float(slopes[0] @ slopes[1] / (slopes[0] @ slopes[0])) * given.residual


def _moment(balance: Balance, tangent: Sequence[Node | float], outward: Sequence[Node | float]) -> Node:
    return total(flux * outward[path[0]] * tangent[path[1]] for path, flux in balance.fluxes.items() if len(path) == 2)


def with_moments(balance: Balance, problem: Lowered, scalars: Localiser) -> Balance:
    """With the moments that its free edges give. The equation leaves Poisson's ratio open: it cancels from there."""
    names, free, amounts = problem.domain.names, {s.patch for s in _lines(balance, problem, 3)}, []
    for statement in (s for s in _lines(balance, problem, 2) if s.patch in free):
        for values in zip(*(points := sample(statement.patch, 4)).values()):
            at = {name: np.array([value]) for name, value in zip(points, values)}
            [a], [b] = (at[normal(name).name] for name in names)
            own, given = (
                _symbol(node, balance.field, at, np.array([[a, b], [-b, a]]), scalars)
                for node in (balance.flux(2, names), statement.residual)
            )
            amounts.append(given[1] * own[0] / given[0] - own[1] if given[0] else np.nan)
    if not (amounts and np.ptp(amounts) < _ALIKE * abs(amounts[0])):
        return balance
    fluxes, here = dict(balance.fluxes), [*map(variable, names)]
    for i, j in np.ndindex(2, 2):
        cofactor = (-1) ** (i + j) * read(balance.field, (i + j, 2 - i - j), here)
        fluxes[i, j] = fluxes.get((i, j), ZERO) + float(amounts[0]) * cofactor
    return replace(balance, fluxes=fluxes)


def _miss(line: Statement, field: str) -> Node:
    """By how much the deflection is off the one that a line gives."""
    return line.residual / total(by for leaf, by in partials(line.residual).items() if leaf.name == field)


def _supports(balance: Balance, problem: Lowered) -> list[Statement]:
    """The lines that give the deflection alone."""
    own, normals = _lines(balance, problem, 0), {normal(name).name for name in problem.domain.names}
    plain = (line for line in own if len(reads(line.residual)) == 1 and not line.residual.variables & normals)
    return [] if isinstance(problem, Instant) else [*plain]


def _adjoint(moment: Node, field: str, miss: Node = ONE) -> dict[Orders, Node]:
    """The moment of the test function times a miss."""
    return {leaf.orders: by * miss for leaf, by in partials(moment).items() if leaf.name == field}


def _twisting(balance: Balance, names: Sequence[str]) -> Node:
    """The twisting moment on an edge, whose tangent has the outside on its right."""
    a, b = map(normal, names)
    return _moment(balance, [-b, a], [a, b])


def on_supports(
    balances: Sequence[Balance], problem: Lowered, conditions: Sequence[Condition], side: Side
) -> Iterator[tuple[Slot, Node]]:
    """The twisting moment of the test function works on the slope of the miss. That makes the form symmetric."""
    for i, balance in enumerate(balances):
        supports, names = _supports(balance, problem), problem.domain.names
        for c, line in ((c, each.statements[0]) for c, each in enumerate(conditions) if each.statements[0] in supports):
            miss, (x, y) = _miss(line, balance.field), names
            slope = normal(x) * derivative(miss, y) - normal(y) * derivative(miss, x)
            for orders, node in _adjoint(_twisting(balance, names), balance.field, -slope).items():
                yield Slot(0, i, orders), select(positive(supplied("applies", c)), side(node, 0), 0)


def at_joints(balances: Sequence[Balance], problem: Lowered, conditions: Sequence[Condition], side: Side) -> Integrand:
    """Where two cells meet on a free edge, the jump of the twisting moment is a force, as at a corner.

    With it, its adjoint and a penalty, the form is the energy of bending. Side 1 follows side 0 along the tangent.
    """
    terms, names = Integrand(), problem.domain.names
    for i, balance in enumerate(balances):
        if not (shears := _lines(balance, problem, 3)):
            continue
        own = (supplied("applies", c) for c, each in enumerate(conditions) if each.statements[0] in shears)
        is_free, moment = positive(total(own)), _twisting(balance, names)
        jump, shares = Slot(0, i, (0, 0)).leaf - Slot(1, i, (0, 0)).leaf, (supplied("share"), 1 - supplied("share"))
        stiffness = side(normal_slope(balance.flux(2, names), balance.field, 2, names), 0)
        for s, sign in ((0, 1), (1, -1)):
            force = shares[1 - s] * (side(moment, 0) - side(moment, 1)) + sign * supplied("trace") * stiffness * jump
            adjoint = {
                orders: -shares[s] * side(by, s) * jump for orders, by in _adjoint(moment, balance.field).items()
            }
            terms |= {Slot(s, i, orders): select(is_free, x, 0) for orders, x in {(0, 0): force, **adjoint}.items()}
    return terms


def _reactions(i: int, balance: Balance, problem: Lowered, corner: Corner, edge: int) -> Iterator[PointLoad]:
    """Where a free edge ends on a support, the adjoint of the force that the support takes."""
    moment = _moment(balance, *(each.tolist() for each in _frame(corner, edge)))
    for line in _at(corner, 1 - edge, _supports(balance, problem), problem.domain):
        for orders, strength in _adjoint(moment, balance.field, _miss(line, balance.field)).items():
            yield PointLoad(_inside(corner, 1 - edge, problem.domain), i, strength, orders)


def corner_forces(
    balances: Sequence[Balance], problem: Lowered, scalars: Localiser
) -> Iterator[tuple[PointLoad, list[Statement]]]:
    """Where two free edges meet, their twisting moments amount to a force at a point. It is zero, unless some lines
    give it, which then come with it.

    Beside a free edge the form is not always symmetric, which a march in time might amplify.
    """
    domain = problem.domain
    for i, balance in enumerate(balances):
        shears = _lines(balance, problem, 3)
        if shears and isinstance(problem, Instant):
            raise NoWeakForm("a plate with a free edge moves")
        for corner in corners(domain) if shears else ():
            edges = [_at(corner, edge, shears, domain) for edge in (0, 1)]
            for edge in (edge for edge in (0, 1) if edges[edge]):
                yield from ((load, []) for load in _reactions(i, balance, problem, corner, edge))
            if all(edges):
                loads = [_twist(i, balance, each[0], corner, edge, scalars) for edge, each in enumerate(edges)]
                if given := [statement for statement in problem.conditions if _is_at(corner, statement, balance.field)]:
                    loads = [loads[0]._replace(strength=_like(given[0], total(x.strength for x in loads), scalars))]
                yield from ((load, given) for load in loads)
