"""Numerical looks at expressions. The passes decide by these where SymPy would be slow or undecided."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from pinnc.geometry.domain import Domain, Place
from pinnc.geometry.patches import patches
from pinnc.geometry.quadrature import quadrature
from pinnc.geometry.rules import uniform_source, unit_gauss
from pinnc.geometry.sampling import Columns, Patch
from pinnc.graph.nodes import Node, Read, Rule
from pinnc.graph.program import Program, lay_out, rule_axes, rules_in

ORDER = 8  # of a quadrature: a look needs no accuracy


@lru_cache(maxsize=256)
def sample(patch: Patch, count: int = 256) -> Columns:
    """Always the same points, so that compiling does not depend on a seed."""
    return patch.sample(count, uniform_source(0))


def sample_at(domain: Domain, name: str, position: float) -> Columns:
    """Points of the domain, all moved to one value of a coordinate."""
    points = sample(patches(domain, Place())[0], 64)
    return points | {name: np.full(len(points[name]), position)}


def pooled(parts: Sequence[Columns]) -> Columns:
    """The columns that all parts have, end to end."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if all(name in p for p in parts)}


@lru_cache(maxsize=64)
def _rule(rule: Rule, domain: Domain, order: int) -> Columns:
    if isinstance(rule.place, Place):
        columns, weights = quadrature(domain, rule.place, order)
    else:
        panels = 1 if order <= 256 else order // 16
        nodes, weights = unit_gauss(order // panels, np.linspace(0, 1, panels + 1))
        columns = {"s": nodes}
    return {rule.column(name): column for name, column in {**columns, "weight": weights}.items()}


def rule_columns(rules: Iterable[Rule], domain: Domain, order: int) -> Columns:
    return {name: column for rule in rules for name, column in _rule(rule, domain, order).items()}


def probe(
    roots: Sequence[Node],
    points: Mapping[str, np.ndarray],
    domain: Domain,
    guess: Callable[[Read], np.ndarray | float] | None = None,
    order: int = ORDER,
) -> list[np.ndarray]:
    """One value a point for each root. `guess` supplies the reads; an unsummed quadrature axis is summed."""
    axes, count = rule_axes(roots), max(map(len, points.values()))
    columns = lay_out(points, rule_columns(rules_in(roots), domain, order), axes)
    values = guess and (lambda leaf: np.reshape(guess(leaf), (-1, *[1] * len(axes))))
    found = Program(roots, axes=axes).on(columns, values)
    return [np.broadcast_to(np.reshape(value, (len(np.atleast_1d(value)), -1)).sum(1), count) for value in found]


def rms(values: np.ndarray) -> float:
    """Of the finite values."""
    finite = values[np.isfinite(values)]
    top = float(np.abs(finite).max(initial=0))
    return top and top * float(np.sqrt(np.mean((finite / top) ** 2)))
