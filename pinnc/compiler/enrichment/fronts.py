"""Diffusion from a start that disagrees with a boundary condition, or has a jump or a kink.

The solution there is a series in sqrt(t) of functions of depth/sqrt(t). Its first term is known, and is needed exactly
for both conditions to be hard. On a plane, and if the diffusivity is known, the rest is erfc and a Gaussian with smooth
amplitudes. Otherwise it is still smooth in those two variables, which become the inputs of a network.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.analysis.sizes import prescribed
from pinnc.compiler.enrichment.diffusion import Front, Start
from pinnc.compiler.probe import rms, sample
from pinnc.compiler.statements import Interface, Lowered, Quantity, Statement
from pinnc.compiler.switches import crossing
from pinnc.compiler.trial.curved import is_on_shape
from pinnc.compiler.trial.terms import Enrichment, seen_through
from pinnc.geometry.patches import Surface
from pinnc.graph.calculus import derivative, inline, partials, substitute
from pinnc.graph.lowering import lower
from pinnc.graph.nodes import ONE, ZERO, Given, Node, call, positive, select, total, variable, walk

_DEPTH = "depth:"
_MOST = 8  # fronts in one initial value


def _is_numerical(node: Node) -> bool:
    return any(isinstance(part, Given) for part in walk([node]))


def fronts(problem: Lowered, scales: Scales) -> Iterator[Enrichment]:
    time = problem.domain.time
    initial = [s for s in problem.conditions if s.role == "initial" and s.patch.whole]
    moments = {s.patch.fixed[time.name] for s in initial} if time else set()
    if time is None or len(moments) != 1 or not moments <= {time.low, time.high} or not problem.domain.space:
        return
    given = {
        found[0].name: (statement, found[1])
        for statement in initial
        if (found := prescribed(problem, statement.placed)) and not any(found[0].orders)
    }
    start = Start(
        problem,
        scales,
        {n: s for n, (s, _) in given.items()},
        {n: v for n, (_, v) in given.items()},
        time.name,
        *moments,
    )
    for field in problem.fields:
        if field.name in start.values and field.name in start.rates:
            yield from _inside(start, field)
            is_first = not _is_numerical(start.values[field.name])  # a later window starts in agreement
            for kink in (kink for kink in problem.kinks if is_first and field.name in kink.powers):
                if len(kink.patch.fixed) == 1 and kink.patch.fixed.keys() <= set(problem.domain.space):
                    yield from _at_interface(start, field, kink)
            earlier = ZERO
            for condition in problem.conditions:
                leaves = problem.field_reads(condition.residual)
                is_own = condition.role == "boundary" and leaves and leaves[0].name == field.name
                if is_own and condition.patch.surface and (term := _at_boundary(start, field, condition, earlier)):
                    earlier += term.seen_from(term.known, None)
                    yield term


def _at_boundary(start: Start, field: Quantity, condition: Statement, earlier: Node) -> Enrichment | None:
    problem, surface, points = start.problem, condition.patch.surface, sample(condition.patch, 32)
    assert surface is not None
    level, shaped = lower(surface.level), is_on_shape(problem, condition)
    is_round = surface.kind in ("ellipsoid", "cylinder") and len(set(surface.radii)) == 1
    level = _from_round(level, surface) if is_round else level
    front = Front(start, field, level, points, surface.fixed)
    order = max(sum(leaf.orders) for leaf in problem.field_reads(condition.residual))
    if not front.usual > 0 or order > 1 or not condition.patch.whole:
        return None
    size = rms(start.look(start.scales.magnitude(problem, condition), points))
    tolerance = size * (1e-4 if _is_numerical(start.values[field.name]) else 1e-11)
    misses = [
        derivative(inline([condition.placed], start.functions(s))[0], start.time, k) for k, s in enumerate(start.series)
    ]
    rate = start.scales.wavenumbers[start.time]
    failing = [k for k, miss in enumerate(misses) if rms(start.look(miss, points)) > tolerance * (30 * rate) ** k]
    if not failing:
        return None
    front.is_plain |= front.is_linear and (is_round or surface.kind == "plane")
    xi, known = front.xi(variable(_DEPTH)), ZERO
    erfc, bell = call("erfc", xi), call("exp", -(xi**2))
    miss = substitute(misses[0], {start.time: start.moment})
    exact = not problem.field_reads(miss) and not (miss.variables and _is_numerical(miss)) and not (shaped and order)
    slopes = {leaf: c for leaf, c in partials(condition.placed).items() if leaf.name == field.name}
    if failing[0] == 0 and exact:
        inward = {name: derivative(level, name) for name in problem.domain.space}
        gain = total(
            math.prod((inward[name] ** problem.order(leaf, name) for name in inward), start=slope)
            for leaf, slope in slopes.items()
            if sum(leaf.orders) == order
        )
        gain = substitute(inline([gain], start.functions(start.values))[0], {start.time: start.moment})
        # Where two such sides meet, the product of their terms is the solution.
        miss += total(
            slope * inline([leaf], start.functions({field.name: earlier}))[0]
            for leaf, slope in slopes.items()
            if not problem.field_reads(slope)
        )
        profile = (
            front.width / substitute(front.slowness, condition.fixed) * (xi * erfc - bell / math.sqrt(math.pi))
            if order
            else erfc
        )
        known = -miss / gain * profile
    # Each shape vanishes at the corner with its derivative in the condition, which the known term has settled.
    root, fade, open_ended = front.root, call("sech", xi), failing[0] == 0 and not exact
    if front.is_plain:
        depth = xi * root
        shapes = (
            [root**2 * erfc, depth**2 * erfc, root * bell]
            if order
            else [root**2 * (1 - erfc), depth * erfc, depth * root * bell]
        )
        shapes += [depth * xi * bell] * (not front.is_uniform and failing[0] == 0) + [depth**order * erfc] * open_ended
        shapes += [xi * bell, xi**3 * bell] * (not front.is_linear and failing[0] == 0 and not order)
    else:
        shapes = [root**2 * (fade if order else call("tanh", xi))]
        shapes += [fade * (root**order if open_ended else xi)] * (open_ended or (failing[0] == 0 and not order))

    def view(statement: Statement | None) -> dict[str, Node | float] | None:
        if statement and statement.role == "initial":
            return None
        return {_DEPTH: 0.0 if shaped and statement and statement.patch.surface == surface else level}

    why = ("the initial value", "the equation at the start", "the equation at the start")[failing[0]]
    description = f"diffusion from {condition.patch.describe()}, where the condition disagrees with {why}"
    softens = (condition,) if shaped and order else ()
    return Enrichment(
        field.name,
        description,
        known,
        tuple(shapes),
        seen_through(view),
        front.chart(level, False),
        softens=softens,
        peak=front.peak,
        stretch=front.stretch,
    )


def _from_round(level: Node, surface: Surface) -> Node:
    """The distance from a round surface. Inside, its Taylor polynomial stands in, which is smooth at the centre too."""
    radius = surface.radii[0]
    if surface.hole:
        return radius * ((1 + 2 * level / radius) ** 0.5 - 1)
    return radius * total(math.comb(2 * k, k) / (2 * k - 1) * (level / radius / 2) ** k for k in range(1, 9))


def _at_interface(start: Start, field: Quantity, kink: Interface) -> Iterator[Enrichment]:
    """An initial value seldom meets the jump conditions. The shapes are continuous, and their slopes need not be."""
    [plane] = kink.patch.fixed.items()
    level = variable(plane[0]) - plane[1]
    if not (front := Front(start, field, level, sample(kink.patch, 16), plane)).usual > 0:
        return
    xi, root, above = front.xi(level), front.root, positive(level)
    depth = select(above, xi, -xi)
    erfc, bell = call("erfc", depth), call("exp", -(xi**2))
    sloped = (
        shape for one in (root * depth * erfc, root**2 * depth * bell) for shape in (one, select(above, one, -one))
    )
    shapes = (
        (erfc, root * bell, root**2 * erfc, *sloped) if front.is_plain else (call("sech", xi), depth * call("sech", xi))
    )
    restriction = seen_through(lambda statement: None if statement and statement.role == "initial" else {})
    description = f"diffusion from the interface {kink.patch.describe()} at the start"
    yield Enrichment(
        field.name, description, ZERO, shapes, restriction, front.chart(level, True), stretch=front.stretch
    )


def _inside(start: Start, field: Quantity) -> Iterator[Enrichment]:
    """Each test in the initial value becomes an error function that is sharp at the start."""
    problem, value, statement = start.problem, start.values[field.name], start.statements[field.name]
    points = sample(statement.patch, 1024)
    tests = [n for n in walk([value]) if n.op == "positive" and np.ptp(start.look(n, points).astype(float))]
    if any(node.op in ("bucket", "given") for node in walk([value])) or len(tests) > _MOST:
        return
    shares: dict[Node, Node] = {}
    found: list[tuple[Front, Node, Node, str]] = []
    for test in tests:
        level, line = test.args[0], crossing(test.args[0])
        closest = np.argsort(np.abs(start.look(level, points)))[:16]
        near = {
            name: np.full(16, line[1]) if line and name == line[0] else column[closest]
            for name, column in points.items()
        }
        level = level / abs(line[2]) if line else level
        if not (front := Front(start, field, level, near, line and line[:2])).usual > 0:
            return
        if line and front.is_uniform:  # the front drifts with the flow
            drift = partials(start.rates[field.name]).get(field.read(**{line[0]: 1}), ZERO)
            level += start.direction * math.copysign(1, line[2]) * drift * front.age if drift.is_constant else ZERO
        shares[test] = call("erfc", -front.xi(level)) / 2
        found.append((front, level, ONE, f"{line[0]} = {line[1]:g}" if line else "a curve"))
    known = _mixed(value, shares)
    for coordinate in (c for c in problem.domain.coordinates if c.periodic and c.name in value.variables):
        x, length = variable(coordinate.name), coordinate.high - coordinate.low
        beyond = select(
            positive(x - coordinate.low - length / 2),
            *(substitute(value, {coordinate.name: x + s * length}) for s in (-1, 1)),
        )
        near = points | {coordinate.name: np.full(1024, coordinate.low)}
        gaps = (start.look(derivative(beyond - value, coordinate.name, k), near) for k in range(3))
        if all(rms(gap) <= 1e-10 * start.scales.sizes[field.name] * (30 / length) ** k for k, gap in enumerate(gaps)):
            continue
        depth = length / math.pi * call("tan", math.pi / length * (x - coordinate.low))
        if not (front := Front(start, field, x, near, (coordinate.name, coordinate.low))).usual > 0:
            return
        front.slowness, front.is_uniform = ONE, False
        xi = front.xi(depth)
        known += (beyond - value) * call("erfc", select(positive(x - coordinate.low - length / 2), -xi, xi)) / 2
        found.append((front, depth, call("exp", -((3 * depth / length) ** 2)), f"the seam of {coordinate.name}"))

    def seen_from(node: Node, seen: Statement | None) -> Node:
        return node if seen is None or seen.role != "initial" else value if node is known else ZERO

    for k, (front, depth, cutoff, where) in enumerate(found):
        xi, root = front.xi(depth), front.root
        shapes = [call("sech", xi)]
        if front.is_plain:
            bell = call("exp", -(xi**2))
            shapes = [root * bell, root**2 * call("erf", xi) * cutoff, *[root * xi**2 * bell] * (not front.is_uniform)]
        description = f"diffusion from the jump or kink of the initial value at {where}"
        chart = front.chart(depth, True)
        yield Enrichment(
            field.name,
            description,
            ZERO if k else known,
            tuple(shapes),
            seen_from,
            chart,
            statement,
            stretch=front.stretch,
        )


def _mixed(value: Node, shares: dict[Node, Node]) -> Node:
    """Both branches of each `select`, in proportion to how true its test is."""

    def share(test: Node) -> Node:
        if test.op in ("not", "and"):
            return 1 - share(test.args[0]) if test.op == "not" else share(test.args[0]) * share(test.args[1])
        return shares.get(test) or select(test, 1, 0)

    done: dict[Node, Node] = {}
    for node in walk([value]):
        if node.op == "select":
            a, b = done[node.args[1]], done[node.args[2]]
            done[node] = b + (a - b) * share(node.args[0])
        else:
            done[node] = node.with_args([done[arg] for arg in node.args]) if node.args else node
    return done[value]
