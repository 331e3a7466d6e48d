"""The size of each quantity: from the values that it is given, else from the balance of terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pinnc.compiler.analysis.scales import Scales, wobble
from pinnc.compiler.probe import probe, sample
from pinnc.compiler.statements import MEASURED, Lowered, Quantity, Statement
from pinnc.geometry.domain import Place
from pinnc.geometry.patches import patches
from pinnc.graph.calculus import is_affine, known_part, partials, rewrite
from pinnc.graph.nodes import Constant, Node, Power, Read, reads, variable, walk

_DECADES = np.arange(-40.0, 41.0)
_POINTS = 24
_NOTICED = math.log(1e-6)  # a change of a residual that is surely more than round-off
_SETTLED = 0.1  # the share by which a residual changes in a decade, if it tends to a limit
LOOSE = 300.0  # bounds this many times wider than the size that balances the equations only keep a value sane
Relation = tuple[Node, dict[str, np.ndarray]]


def prescribed(problem: Lowered, residual: Node) -> tuple[Read, Node] | None:
    """The read and its value, if a residual says no more than that a read has a known value."""
    leaves = reads(residual)
    if len(leaves) != 1 or not is_affine(residual) or leaves[0] not in (slopes := partials(residual)):
        return None
    if not slopes[leaves[0]].variables <= residual.variables:  # under an integral
        return None
    return leaves[0], -known_part(residual) / slopes[leaves[0]]


def _points(statement: Statement, scales: Scales) -> dict[str, np.ndarray]:
    """The first is on the peaks, which the others may all miss."""
    points = dict(sample(statement.patch))
    for peak in (
        peak for peak in scales.peaks if peak.coordinate not in statement.fixed and not statement.patch.surface
    ):
        points[peak.coordinate] = np.append(peak.centre + peak.width / 2, points[peak.coordinate][1:])
    return points


def _relations(problem: Lowered, scales: Scales) -> Iterator[Relation]:
    """Conditions and data: each says something about size that no other term can take over."""
    for statement in problem.conditions:
        yield statement.placed, _points(statement, scales)
    for observation in problem.observations:
        data = observation.measurements
        some = np.unique(np.linspace(0, len(data.values) - 1, 256).astype(int))
        columns = {name: column[some] for name, column in {**data.points, MEASURED: data.values}.items()}
        yield observation.value - variable(MEASURED), columns


def _thresholds(problem: Lowered) -> Iterator[tuple[str, float]]:
    """The levels at which a root begins to have a value, where it has none at zero: 300 in `(T - 300)^1.25`."""
    for node in walk(statement.residual for statement in problem.statements):
        if isinstance(node, Power) and node.exponent % 1 and (found := prescribed(problem, node.args[0])):
            (leaf, level), at_zero = found, known_part(node.args[0])
            is_field = problem.quantities[leaf.name].is_field and not any(leaf.orders)
            if is_field and isinstance(level, Constant) and isinstance(at_zero, Constant) and at_zero.value < 0:
                yield leaf.name, level.value


def _given_values(problem: Lowered, scales: Scales) -> dict[str, np.ndarray]:
    values: dict[str, np.ndarray] = {}
    for residual, points in _relations(problem, scales):
        if (found := prescribed(problem, residual)) and not any(found[0].orders):
            [given], name = probe([found[1]], points, problem.domain), found[0].name
            values[name] = np.append(values.get(name, []), given[np.isfinite(given)])
    for name, level in _thresholds(problem):
        values[name] = np.append(values.get(name, []), level)
    return {name: given for name, given in values.items() if len(given)}


def _balance(problem: Lowered, scales: Scales, name: str, relation: Relation) -> float | None:
    """The least size of a quantity at which it moves a residual by as much as the residual is without it."""
    residual, points = relation
    # A read has one value at all nodes here, so that dn(u) round a closed side would cancel to round-off.
    [residual] = rewrite([residual], lambda n: n.with_args([(n.args[0] ** 2) ** 0.5]) if n.op == "sum" else n)
    sizes = np.repeat(np.append(0.0, 10.0**_DECADES), _POINTS)
    columns = {key: np.resize(np.resize(column, _POINTS), len(sizes)) for key, column in points.items()}
    typical = scales.typical(problem, _POINTS)

    def guess(leaf: Read) -> np.ndarray:
        if leaf.name != name:
            return np.resize(typical(leaf), len(sizes))
        offset = 0.0 if any(leaf.orders) else scales.offsets.get(name, 0.0)
        return offset + sizes * scales.steepness(problem, leaf) * np.resize(wobble(leaf, _POINTS), len(sizes))

    with np.errstate(all="ignore"):
        values = probe([residual], columns, problem.domain, guess)[0].reshape(-1, _POINTS)
        if not np.isfinite(values[0]).any() and _has_limit(*values[1:3]):  # as 0*inf in the flux of a power law
            values = np.vstack([values[1], values[1:]])
        if not np.isfinite(values[0]).any():  # it divides: balance against what is left when it is huge
            size = _crossing(values[-1], values[-2:0:-1]) if _has_limit(*values[-2:]) else None
            return size and 10.0 ** (_DECADES[-2] - size)
        size = _crossing(values[0], values[1:], saturates=not problem.quantities[name].is_field)
        return size and 10.0 ** (_DECADES[0] + size)


def _has_limit(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a residual is about the same at two sizes."""
    return bool(np.nansum(np.abs(first - second)) < _SETTLED * np.nansum(np.abs(first)))


def _crossing(base: np.ndarray, scan: np.ndarray, saturates: bool = False) -> float | None:
    """The fractional index at which a scan has first moved by most of its base.

    One that `saturates` short of that, as V*S/(K + S) does in K, counts where it has moved half as far as it will.
    """
    usable = np.isfinite(base)
    ratio = np.log(1.5 * np.abs(scan - base)[:, usable].sum(1) / np.abs(base[usable]).sum())
    if saturates and _NOTICED < (most := np.nan_to_num(ratio, nan=-np.inf).max()) < 0:
        ratio -= most - math.log(2)
    above = np.flatnonzero(ratio >= 0)
    if not len(above) or not above[0] or not np.isfinite(ratio[above[0] - 1]):
        return None
    before, after = ratio[above[0] - 1], min(ratio[above[0]], 50.0)
    return float(above[0] - after / (after - before))


def with_sizes(problem: Lowered, scales: Scales) -> Scales:
    """An unknown starts at its guess, else midway between its bounds, unless those are far too wide to be a hint."""
    points = sample(patches(problem.domain, Place())[0])
    guesses = {unknown.name: unknown.guess for unknown in problem.unknowns if unknown.guess is not None}
    starts = {name: float(np.mean(probe([guess], points, problem.domain))) for name, guess in guesses.items()}
    bounded = [u for u in problem.unknowns if u.guess is None and math.isfinite(u.high - u.low)]
    balanced = _sized(problem, scales, starts).sizes if bounded else {}
    for unknown in bounded:
        size, low, high = balanced[unknown.name], unknown.low, unknown.high
        is_loose = low < size < high and high - low > LOOSE * size
        starts[unknown.name] = size if is_loose else (low + high) / 2
    return _sized(problem, scales, starts)


def _sized(problem: Lowered, scales: Scales, starts: dict[str, float]) -> Scales:
    offsets: dict[str, float] = {}
    spreads: dict[str, float] = {}
    for name, given in _given_values(problem, scales).items():
        offsets[name], spread = (given.max() + given.min()) / 2, np.ptp(given) / 2
        if spread > 1e-13 * abs(offsets[name]):
            spreads[name] = float(spread)
    for name, shape in problem.guesses.items():
        [values] = probe([shape], sample(patches(problem.domain, Place())[0]), problem.domain)
        offset = offsets.setdefault(name, (values.max() + values.min()) / 2)
        if (spread := float(np.abs(values - offset).max())) > 1e-13 * abs(offset):
            spreads[name] = max(spreads.get(name, 0.0), spread)
    for unknown in problem.unknowns:
        if (guess := starts.get(unknown.name)) is not None:
            offsets[unknown.name] = guess
            if size := abs(guess) or (unknown.high - unknown.low) % math.inf:
                spreads[unknown.name] = size if math.isfinite(size) else 1.0
    scales = replace(scales, offsets=offsets, sizes=dict(spreads))
    equations = [(statement.residual, _points(statement, scales)) for statement in problem.equations]
    conditions = [relation for relation in _relations(problem, scales) if not _is_value(problem, relation[0])]
    roots = [*problem.events, *(statement.residual for statement in problem.statements)]
    levels = [
        node.args[0]
        for node in walk(roots if problem.domain.time and problem.unknowns else ())
        if node.op == "positive"
    ]
    assigned = [node for node in problem.events if node.op not in ("positive", "not", "and")]
    switches = [(node, equations[0][1]) for node in (*levels, *assigned) if equations and node.trained]
    names = {residual: {leaf.name for leaf in reads(residual)} for residual, _ in (*equations, *conditions, *switches)}
    observed = {leaf.name for o in problem.observations for leaf in reads(o.value) if o.value is leaf}

    # By field, those to which it owes its size. Were they sized by it in turn, both would grow with every sweep.
    drivers = {f.name: {g.name for g in problem.fields if g.norm == f.norm} for f in problem.fields}

    def estimate(quantity: Quantity, state: Scales) -> float | None:
        name = quantity.name

        def found(relations: list[Relation], state: Scales) -> dict[float, Node]:
            own = (relation for relation in relations if name in names[relation[0]])
            return {size: relation[0] for relation in own if (size := _balance(problem, state, name, relation))}

        if name in spreads and (name in observed or not quantity.is_field):
            return spreads[name]
        # A quantity must be large enough for every condition, and for one equation: others may see to the rest.
        balanced = found(equations, state) or found([] if quantity.is_field else switches, state)
        size = max(spreads.get(name, 0.0), min(balanced, default=0.0))
        own = {other: each for other, each in state.sizes.items() if name not in drivers.get(other, ())}
        needed = found(conditions, replace(state, sizes=own))
        if (most := max(needed, default=0.0)) > size and name in drivers:
            drivers[name].update(*(drivers.get(other, ()) for other in names[needed[most]] & own.keys()))
        return max(size, most) or None

    for _ in range(3):
        scales = _sweep(problem, scales, estimate)
    # What nothing drives is constant or zero, and is measured against itself, or against its neighbours.
    for quantity in problem.fields:
        scales.sizes.setdefault(quantity.name, abs(offsets.get(quantity.name, 0.0)) or 1.0)
    scales = _sweep(problem, scales, lambda q, state: state.sizes.get(q.name) or estimate(q, state) or 1.0)
    return scales


def _is_value(problem: Lowered, residual: Node) -> bool:
    found = prescribed(problem, residual)
    return found is not None and not any(found[0].orders)


def _sweep(problem: Lowered, scales: Scales, estimate: Callable[[Quantity, Scales], float | None]) -> Scales:
    """Those without a size go first, each seeing the sizes found before it."""
    scales = replace(scales, sizes=dict(scales.sizes))
    for quantity in sorted(problem.quantities.values(), key=lambda q: q.name in scales.sizes):
        if size := estimate(quantity, scales):
            scales.sizes[quantity.name] = size
    return scales
