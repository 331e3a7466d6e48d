"""Two linear conditions that give one quantity different values. They may do so only where their places just meet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from pinnc import deadline
from pinnc.compiler.checks.wording import spot
from pinnc.compiler.probe import probe, sample
from pinnc.compiler.statements import Lowered, Statement
from pinnc.errors import ProblemError
from pinnc.geometry.domain import Domain
from pinnc.graph.calculus import is_affine, known_part, partials, replace_reads, substitute
from pinnc.graph.nodes import Constant, Node, Read, Sum, Variable, constant, read, reads, walk
from pinnc.graph.program import rules_in

ROUNDING = 1e-6  # of a value that one line gives exactly and another as a decimal


def check_agreement(problem: Lowered) -> None:
    alike: defaultdict[Hashable, dict[Hashable, Statement]] = defaultdict(dict)
    for statement in problem.statements:
        if statement.role != "interface":  # a line that repeats another has nothing new to contradict
            group = alike[frozenset(leaf.key for leaf in reads(statement.placed))]
            group.setdefault((statement.residual, statement.patch), statement)
    for group in alike.values():
        for pair in _overlapping(list(group.values())):
            inner, outer = sorted(pair, key=lambda statement: statement.patch.dimension)
            deadline.check()
            if inner.equation is not outer.equation and _may_lie_in(inner, outer):
                _compare(problem, inner, outer)
    if any(coordinate.periodic for coordinate in problem.domain.coordinates):
        for statement in problem.conditions:
            if statement.role != "interface":
                _compare_with_period(problem, statement)


def _wrapped(domain: Domain, name: str, value: float) -> float:
    return domain[name].low if domain[name].periodic and value == domain[name].high else value


def _fixed(statement: Statement) -> dict[str, float]:
    return {name: _wrapped(statement.domain, name, value) for name, value in statement.patch.fixed.items()}


def _overlapping(statements: list[Statement]) -> Iterator[tuple[Statement, Statement]]:
    """In order, the pairs of which one has the fixed coordinates and the surface of the other, and maybe more."""
    places = [(statement.patch.surface, frozenset(_fixed(statement).items())) for statement in statements]
    kinds = {frozenset(name for name, _ in fixed) for _, fixed in places}
    at, within = defaultdict(list), defaultdict(list)
    around = [
        {(on, frozenset(pair for pair in fixed if pair[0] in kind)) for on in (None, surface) for kind in kinds}
        for surface, fixed in places
    ]
    for index, place in enumerate(places):
        at[place].append(index)
        for wider in around[index]:
            within[wider].append(index)
    for index, place in enumerate(places):
        near = {*within[place], *(other for wider in around[index] for other in at[wider])}
        yield from ((statements[index], statements[other]) for other in sorted(near) if other > index)


def _may_lie_in(inner: Statement, outer: Statement) -> bool:
    domain = inner.domain
    own, other = _fixed(inner), _fixed(outer)
    if not other.items() <= own.items() or (outer.patch.surface and inner.patch.surface != outer.patch.surface):
        return False
    if outer.role == "equation" and inner.role != "equation":
        return False
    return all(domain[name].low < own[name] < domain[name].high for name in own.keys() - other.keys())


def _on_one_period(problem: Lowered, root: Node) -> Node:
    def moved(leaf: Read) -> Node:
        slots = zip(problem.quantities[leaf.name].arguments, leaf.args)
        return read(
            leaf.name,
            leaf.orders,
            [constant(_wrapped(problem.domain, n, a.value)) if isinstance(a, Constant) else a for n, a in slots],
        )

    return replace_reads([root], moved)[0]


def _round_off(statement: Statement) -> float:
    """What `sin(pi*x)` leaves at x = 1 goes by the largest number met on the way."""
    steps = [
        node
        for node in walk([known_part(statement.residual)], lambda n: not isinstance(n, Sum))
        if not isinstance(node, Variable)
    ]
    values = np.abs(probe(steps, sample(statement.patch, 64), statement.domain))
    return 1e-13 * float(values[np.isfinite(values)].max(initial=0))


def _compare(problem: Lowered, inner: Statement, outer: Statement) -> None:
    first, second = (_on_one_period(problem, substitute(s.placed, inner.fixed)) for s in (inner, outer))
    if not (is_affine(first) and is_affine(second)) or not (slopes := partials(first)):
        return
    if slopes.keys() != (others := partials(second)).keys():
        return
    if rules_in([first, second]) and slopes != others:
        return
    points = sample(inner.patch, 64)
    there = points | {name: np.full_like(points[name], value) for name, value in outer.patch.fixed.items()}
    shared = outer.patch.contains(there)
    data, other_data = probe([known_part(first), known_part(second)], points, problem.domain)
    ratio = np.ones(len(data))
    with np.errstate(all="ignore"):
        if slopes != others:
            a, b = (np.array(probe([s[leaf] for leaf in slopes], points, problem.domain)) for s in (slopes, others))
            ratio = (a * b).sum(0) / (b * b).sum(0)
            shared &= np.all(np.abs(a - ratio * b) <= 1e-12 * np.abs(a), axis=0) & (ratio != 0)
        gap = np.where(shared, np.abs(data - ratio * other_data), 0)
        slack = ROUNDING * np.abs(data).max() + _round_off(inner) + np.abs(ratio) * _round_off(outer)
    if np.any(gap > slack):
        earlier, later = sorted((inner, outer), key=problem.statements.index)
        other = f"{earlier.source.label} (`{earlier.source.statement}`)" if earlier.source else "an earlier one"
        wraps = any(inner.patch.fixed[name] != value for name, value in outer.patch.fixed.items())
        raise ProblemError(
            f"{later.source.label if later.source else 'this line'} contradicts {other} at "
            f"{spot(problem.domain, points, np.argmax(gap > slack))}"
            + (", because the two ends of a periodic coordinate are one place" if wraps else ""),
            "Remove one of them, or keep them apart with `except` or `where`.",
            later.source,
        )


def _compare_with_period(problem: Lowered, statement: Statement) -> None:
    """Such as `u(1) = u(0) + 1`."""
    residual = _on_one_period(problem, statement.placed)
    if residual is not statement.placed and is_affine(residual) and not partials(residual):
        points = sample(statement.patch, 64)
        if np.any(np.abs(probe([known_part(residual)], points, problem.domain)) > _round_off(statement)):
            raise ProblemError(
                "this line contradicts `periodic`, which makes every field the same at both ends",
                "Remove one of the two. For a steady rise, subtract it from the field.",
                statement.source,
            )
