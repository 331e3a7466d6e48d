"""Each equation paired with a field, and the fluxes that stand under its derivatives."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import sympy as sp

from pinnc.compiler.deltas import Deltas
from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.form.instant import Instant, Rate, rates_in
from pinnc.compiler.form.subdomains import Habitats, Zone, holding, zones
from pinnc.compiler.probe import Columns, rms, sample
from pinnc.compiler.statements import Lowered, Statement
from pinnc.compiler.switches import settled
from pinnc.graph import nodes, pairs
from pinnc.graph.calculus import derivative, partials
from pinnc.graph.integrals import normal
from pinnc.graph.nodes import TRUE, ZERO, Node, constant, negation, positive, product, reads, select, total, walk
from pinnc.graph.pairs import Pair
from pinnc.symbolic.nodes import At, Partial, Read
from pinnc.symbolic.outline import outline

Path = tuple[int, ...]  # axes along which derivatives are taken, outermost first
_Term = tuple[sp.Expr, Path, sp.Expr]  # coefficient * (derivatives of something)


class Localiser(Protocol):
    """`scalars.Scalars`, as far as it is needed here."""

    def __call__(self, root: Node) -> Node: ...

    def probed(self, nodes: Sequence[Node], points: Columns) -> list[np.ndarray]: ...


@dataclass(frozen=True)
class Balance:
    """`residual = 0`, tested by functions of the kind that `field` is made of.

    The equation has order `2 * half_order` in its field, and the sign of `(-lap)^half_order`. With half order 0 it is a
    constraint, and its field is a multiplier such as a pressure. Up to terms of lower order, the residual is the sum of
    the derivatives of `fluxes` along their paths, for the paths of any one length.

    In time, an equation may be of lower order than that. It then has the sign of its field's rate.
    """

    field: str
    half_order: int
    residual: Node
    fluxes: dict[Path, Node]
    sources: Node = ZERO  # the residual with a variable for each delta, if it has any
    is_elliptic: bool = True  # else its order is less than twice the half order
    capacity: Node = ZERO  # the coefficient of its field's first rate
    is_by_parts: bool = False  # a cell integrates its flux by parts, which conserves under any quadrature
    holds: Node = TRUE  # the test for where it has a value
    lines: tuple[Statement, ...] = ()  # from which it was read

    def times(self, factor: Node) -> Balance:
        """A smooth factor changes neither the solution nor the conditions across a jump."""
        fluxes = {path: factor * flux for path, flux in self.fluxes.items()}
        scaled = {name: factor * getattr(self, name) for name in ("residual", "sources", "capacity")}
        return replace(self, fluxes=fluxes, **scaled)

    def flux(self, length: int, names: Sequence[str]) -> Node:
        """The purely normal part of the fluxes whose paths have this length."""
        chosen = ((path, flux) for path, flux in self.fluxes.items() if len(path) == length)
        return total(flux * product(normal(names[axis]) for axis in path) for path, flux in chosen)

    def remainder(self, names: Sequence[str]) -> Node:
        """What is no divergence."""
        outer = ((path[0], flux) for path, flux in self.fluxes.items() if len(path) == 1)
        return self.residual - total(derivative(flux, names[axis]) for axis, flux in outer)


def order_of(leaf: nodes.Read) -> int:
    return sum(leaf.orders)


def normal_power(orders: Sequence[int], names: Sequence[str]) -> Node:
    return product(normal(name) ** order for name, order in zip(names, orders))


def normal_slope(node: Node, field: str, order: int, names: Sequence[str]) -> Node:
    """The derivative of a node by one normal derivative of a field."""
    slopes = ((leaf.key, slope) for leaf, slope in partials(node).items())
    return total(
        slope * normal_power(orders, names) for (f, orders), slope in slopes if (f, sum(orders)) == (field, order)
    )


def _peeled(
    expression: sp.Expr, names: Sequence[str], fields: Mapping[str, tuple[str, ...]], coefficient: sp.Expr
) -> Iterator[tuple[sp.Expr, int, sp.Expr]]:
    """The terms of `coefficient * expression` that are a coefficient times a derivative.

    A mixed derivative is shared evenly among its axes. Those along which the coefficient varies are passed over:
    `k(y)*v_xy` was `diff(k(y)*v_y, x)`.
    """
    if isinstance(expression, sp.Add):
        for part in expression.args:
            yield from _peeled(part, names, fields, coefficient)
    elif isinstance(expression, sp.Mul):
        for i, factor in enumerate(expression.args):
            yield from _peeled(
                factor, names, fields, sp.Mul(coefficient, *expression.args[:i], *expression.args[i + 1 :])
            )
    elif isinstance(expression, Partial) and expression.args[1].name in names:
        yield coefficient, names.index(expression.args[1].name), expression.args[0]
    elif isinstance(expression, Read) and expression.name in fields and any(x.is_Symbol for x in expression.point):
        varying = {symbol.name for symbol in outline(coefficient).free}
        orders = dict(zip(fields[expression.name], expression.orders))
        every = {name: order for name, order in orders.items() if order and name in names}
        chosen = {name: order for name, order in every.items() if name not in varying} or every
        for name, order in chosen.items():
            lowered = Read(expression.name, [n - (each == name) for each, n in orders.items()], expression.point)
            yield coefficient * sp.Rational(order, sum(chosen.values())), names.index(name), lowered


def _principal(residual: Node, field: str) -> tuple[int, Node]:
    slopes = {leaf: slope for leaf, slope in partials(residual).items() if leaf.name == field}
    order = max(map(order_of, slopes), default=-1)
    return order, total(slope for leaf, slope in slopes.items() if max(leaf.orders) == order)


class _Reader:
    def __init__(self, problem: Lowered, scalars: Localiser, deltas: Deltas) -> None:
        self.problem, self.scalars, self.deltas = problem, scalars, deltas
        self.fields = {field.name: field.arguments for field in deltas.system.fields}
        self.names, self.probed = problem.domain.names, scalars.probed

    def principal(self, statement: Statement, field: str) -> tuple[int, float]:
        """The order of an equation in a field, and the usual coefficient of the unmixed derivatives of that order."""
        order, unmixed = _principal(statement.residual, field)
        return order, self.usual(unmixed, statement)

    def usual(self, node: Node, statement: Statement) -> float:
        if isinstance(node, nodes.Constant):
            return node.value
        return float(np.median(np.nan_to_num(self.probed([node], sample(statement.patch, 64))[0])))

    def _lowered(self, expression: sp.Expr) -> Pair:
        regular = self.deltas.marked(expression).map(self.deltas.regular)
        return regular.map(lambda part: self.scalars(settled(part, self.deltas.system.domain)))

    def _jumps(self, coefficient: sp.Expr, path: Path) -> bool:
        """Along the axis of the derivative that it multiplies."""
        tests = (node for node in walk(self._lowered(coefficient)) if node.op == "positive" and not node.trained)
        return any(self.names[path[-1]] in test.variables for test in tests)

    def balance(self, statement: Statement, field: str, halves: dict[str, int], sign: float) -> Balance:
        """`halves` has the half order of every field."""
        equation, half = statement.equation.residual, halves[field]
        part = self._lowered(equation).index(statement.residual)

        def is_flux(inner: sp.Expr) -> bool:
            """A bare field under one derivative is convection, unless it is a multiplier or this is a constraint."""
            if not reads(*self._lowered(inner)):  # a known function matters only if it may jump
                return any(node.op in ("positive", "bucket") for node in walk(self._lowered(inner)))
            is_bare = isinstance(inner, Read) and not any(inner.orders) and inner.name in self.fields
            return not (is_bare and half and any(halves[leaf.name] for leaf in reads(*self._lowered(inner))))

        terms = [term for term in self._deeper([(sp.S.One, (), equation)]) if is_flux(term[2])]
        # What multiplies a whole derivative takes no part in the balance across a jump: `k*lap(u)` keeps `dn(u)`.
        divisor = next((c.as_coeff_Mul()[1] for c, path, _ in terms if self._jumps(c, path)), sp.S.One)
        plain = {each: sp.Dummy() for each in divisor.atoms(sp.Piecewise)}  # SymPy would invert each branch
        back = {dummy: each for each, dummy in plain.items()}
        terms = [((c.xreplace(plain) / divisor.xreplace(plain)).xreplace(back), path, of) for c, path, of in terms]
        if any(self._jumps(c, path) for c, path, _ in terms) or not self._lowered(divisor).is_real:
            raise NoWeakForm("coefficients that jump stand outside the derivatives")
        scale = self._lowered(divisor).re
        sign *= math.copysign(1, self.usual(scale, statement))
        fluxes: dict[Path, Node] = defaultdict(lambda: ZERO)
        for _ in range(max(half, 1)):
            for c, path, inner in terms:
                fluxes[path] += sign * pairs.times(self._lowered(c), self._lowered(inner))[part]
            terms = list(self._deeper(terms))
        balance = Balance(field, half, sign * statement.residual / scale, dict(fluxes))
        self._check_quasilinear(balance, statement, halves)
        if not equation.has(sp.DiracDelta):
            return balance
        is_differentiated = any(each.has(sp.DiracDelta) for each in equation.atoms(Partial, At))
        if is_differentiated or divisor is not sp.S.One or not half or not statement.patch.whole:
            raise NoWeakForm("a delta is not a plain source of a flux")
        return replace(balance, sources=sign * self.scalars(self.deltas.marked(equation)[part]))

    def joined(self, pieces: Sequence[tuple[Statement, Balance]]) -> Balance:
        """Equations that hold in parts of the domain, as one. It is NaN unless just one of them holds.

        Between regions the fluxes are continuous as they are written. Else each equation gives its own conditions
        across the border of its part, so their fluxes must be the same up to a factor.
        """
        statements, parts = zip(*pieces)
        if statements[0].patch.whole:
            return parts[0]
        if not self.deltas.system.has_regions and any(part.fluxes != parts[0].fluxes for part in parts):
            every = walk(flux for part in parts for flux in part.fluxes.values())
            half, has_jumps = parts[0].half_order, any(node.op == "positive" for node in every)
            parts = tuple(part.times((-1) ** half / _principal(part.residual, part.field)[1]) for part in parts)
            if has_jumps or not half or not all(self._agree(parts[0], *pair) for pair in zip(parts, statements)):
                raise NoWeakForm("the equations of neighbouring parts have different fluxes")
        tests = [*map(holding, statements)]

        def chosen(nodes: Iterable[Node]) -> Node:
            return total(select(test, node, 0) for test, node in zip(tests, nodes))

        is_unclear = positive((chosen([constant(1)] * len(tests)) - 1) ** 2)
        residual = select(is_unclear, math.nan, chosen(part.residual for part in parts))
        joined = replace(parts[0], residual=residual, holds=negation(is_unclear))
        if len(parts) == 1 or not self.deltas.system.has_regions:
            return joined
        paths = dict.fromkeys(path for part in parts for path in part.fluxes)
        fluxes = {path: chosen(part.fluxes.get(path, ZERO) for part in parts) for path in paths}
        return replace(joined, fluxes=fluxes, capacity=chosen(part.capacity for part in parts))

    def _agree(self, first: Balance, second: Balance, where: Statement) -> bool:
        paths, points = first.fluxes.keys() | second.fluxes.keys(), sample(where.patch, 64)
        own, other = (self.probed([each.fluxes.get(path, ZERO) for path in paths], points) for each in (first, second))
        return bool(np.all(np.abs(np.subtract(own, other)) <= 1e-9 * np.abs(other).max(1, keepdims=True)))

    def _deeper(self, terms: Sequence[_Term]) -> Iterator[_Term]:
        for outer, path, expression in terms:
            for c, axis, inner in _peeled(expression, self.names, self.fields, outer):
                yield c, (*path, axis), inner

    def _check_quasilinear(self, balance: Balance, statement: Statement, halves: dict[str, int]) -> None:
        def is_principal(leaf: nodes.Read) -> bool:
            return order_of(leaf) >= max(2, balance.half_order + halves[leaf.name])

        slopes, left = partials(balance.residual), partials(balance.remainder(self.names))
        principal = [leaf for leaf in slopes if is_principal(leaf)]
        points = sample(statement.patch, 64)
        size, missed = (
            max(map(rms, self.probed([by.get(leaf, ZERO) for leaf in principal], points)), default=0)
            for by in (slopes, left)
        )
        is_too_high = any(order_of(leaf) > balance.half_order + halves[leaf.name] for leaf in slopes)
        if is_too_high or missed > 1e-9 * size or any(map(is_principal, reads(*balance.fluxes.values()))):
            raise NoWeakForm("the highest derivatives are not those of a flux")


def _paired(scores: np.ndarray, parts: Sequence[Zone]) -> list[list[int]]:
    """The equations of each field. `scores` says how well each field suits each equation."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    pairs = set()
    for fields, equations in (zone for zone in parts if zone.fields):
        _, chosen = min_weight_full_bipartite_matching(csr_array(scores[np.ix_(fields, equations)] + 1), maximize=True)
        pairs |= {(field, equations[k]) for field, k in zip(fields, chosen)}
    groups = [sorted(j for i, j in pairs if i == field) for field in range(len(scores))]
    if len(pairs) != scores.shape[1] or not all(groups):
        raise NoWeakForm("the equations are not one for each field")
    return groups


def balances(problem: Lowered, scalars: Localiser, deltas: Deltas) -> list[Balance]:
    """One for each real field, in their order."""
    reader, names, equations = _Reader(problem, scalars, deltas), [f.name for f in problem.fields], problem.equations
    index, rates, is_in_time = (
        {name: i for i, name in enumerate(names)},
        rates_in(problem),
        isinstance(problem, Instant),
    )
    orders, (coefficients, inertias) = (
        np.full((len(names), len(equations)), -1),
        np.zeros((2, len(names), len(equations))),
    )
    for j, statement in enumerate(equations):
        for name in sorted({leaf.name for leaf in reads(statement.residual)}):  # so the highest rate comes last
            if name in rates:
                inertias[index[rates[name].field], j] = reader.principal(statement, name)[1]
            else:
                orders[index[name], j], coefficients[index[name], j] = reader.principal(statement, name)
    # The highest orders decide, and then the rates. Among equals, the product of the coefficients does not depend on
    # the units.
    scores = np.where(orders > 1, 1e4 * orders + np.log(np.abs(coefficients) + 1e-300), orders >= 0) + 10 * (
        inertias != 0
    )
    groups = _paired(scores, zones(problem, Habitats(deltas.system)))
    own = [set(orders[i, group].tolist()) for i, group in enumerate(groups)]
    halves = {name: max(0, max(each)) // 2 for name, each in zip(names, own)}
    if is_in_time:  # only an equation that does not hold its field at all is then a constraint
        held = (max(own[i]) >= 0 or inertias[i, group].any() for i, group in enumerate(groups))
        halves = {name: max(int(is_held), (max(each) + 1) // 2) for name, each, is_held in zip(names, own, held)}
        for name, group in zip(names, groups):  # a damped beam has its fourth order in the equation of its rate
            if halves[name] > 1:
                halves |= {names[k]: halves[name] for k in np.flatnonzero(orders[:, group].max(1) == 2 * halves[name])}
    is_odd = not is_in_time and any(max(each) > 1 and max(each) % 2 for each in own)
    if not any(halves.values()) or any(len(each) > 1 for each in own) or is_odd:
        raise NoWeakForm("the equations are not of one even order all over the domain")
    halves |= {name: halves[rate.field] for name, rate in rates.items()}

    def piece(i: int, j: int) -> tuple[Statement, Balance]:
        half = halves[names[i]]
        is_elliptic = bool(orders[i, j] == 2 * half or not half)
        sign = math.copysign(1, coefficients[i, j] * (-1) ** half if is_elliptic else inertias[i, j])
        balance = reader.balance(equations[j], names[i], halves, sign)
        capacity = _principal(balance.residual, Rate(names[i], 1).name)[1] if is_in_time else ZERO
        slopes = [(leaf, by) for flux in balance.fluxes.values() for leaf, by in partials(flux).items()]
        varies = any(by.variables or by.trained for _, by in slopes)
        # The divergence of a flux that is not linear in the gradient, such as a power law, is too rough to integrate.
        is_rough = any(order_of(leaf) and any(map(order_of, reads(by))) for leaf, by in slopes)
        is_by_parts = half == 1 and (capacity is not ZERO and varies if is_in_time else is_rough)
        balance = replace(balance, is_elliptic=is_elliptic, capacity=capacity, is_by_parts=is_by_parts)
        return equations[j], replace(balance, lines=tuple(equations[k] for k in groups[i]))

    return [reader.joined([piece(i, j) for j in group]) for i, group in enumerate(groups)]
