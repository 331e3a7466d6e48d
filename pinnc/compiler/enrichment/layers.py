"""Boundary layers and interfaces: the solution varies quickly, or has a kink, across a known surface."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pinnc.ansatz import Input
from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.probe import probe, sample
from pinnc.compiler.statements import Interface, Lowered
from pinnc.compiler.trial.axes import free_axes
from pinnc.compiler.trial.curved import is_on_shape
from pinnc.compiler.trial.distances import distance, stays_outside
from pinnc.compiler.trial.features import outer_chart
from pinnc.compiler.trial.terms import Chart, Enrichment, Grading, seen_through
from pinnc.geometry.domain import Place
from pinnc.geometry.patches import Surface, patches
from pinnc.graph.nodes import ZERO, Node, call, positive, product, select, variable

_DECAYS = 5.0  # a layer's chart gives half of its range to this many e-foldings


def layers(problem: Lowered, scales: Scales) -> Iterator[Enrichment]:
    for layer in scales.layers:
        name = layer.coordinate
        if name not in free_axes(problem.domain):
            continue
        depth = layer.rate * (layer.position - variable(name))
        grading = Grading(((name, layer.position),), 0.1 / abs(layer.rate) / problem.domain[name].axis.size)
        chart = Chart((name,), (Input(1 - 2 / (1 + depth / _DECAYS)),), grading=grading)
        # With constant coefficients the exponential is exact. The slower one leaves room for a rate that is not.
        shapes = (layer.decay, call("exp", -0.5 * depth))
        for field in (field for field in problem.fields if name in field.arguments):
            description = f"a layer of width {1 / abs(layer.rate):.2g} at {name} = {layer.position:g}"
            yield Enrichment(field.name, description, ZERO, shapes, lambda node, _: node, chart)


def _sides(problem: Lowered, kink: Interface) -> Iterator[tuple[Node, Chart]]:
    """The depth into each side that gets a term, of order one there and negative on the other side."""
    domain, level, surface = problem.domain, kink.level, kink.patch.interface
    assert surface is not None
    inside = sample(patches(domain, Place())[0], 1024)
    if any(math.isinf(domain[name].high - domain[name].low) for name in level.variables):
        level /= (level**2 + float(np.median(probe([level**2], inside, domain)))) ** 0.5  # to stay bounded
    [values] = probe([level], inside, domain)
    # Round a closed surface neither side's solution continues smoothly over the other, so each gets a term.
    for sign in (1,) if kink.patch.fixed else (1, -1):
        is_outer = (
            surface.kind == "ellipsoid" and set(surface.names) <= set(domain.space) and surface.hole == (sign > 0)
        )
        if not (is_outer and any(domain[name].periodic for name in surface.names)):
            deepest = max(np.nanmax(sign * values), 1e-3 * np.nanmax(np.abs(values)))
            yield sign * level / deepest, outer_chart(domain, surface, 0.9) if is_outer else Chart(share=0.9)


def kinks(problem: Lowered) -> Iterator[Enrichment]:
    """A power of the distance on one side lets that derivative and all higher ones jump, and no lower one."""
    for kink in problem.kinks:
        rings = [(problem.domain[name], at) for name, at in kink.patch.fixed.items() if problem.domain[name].periodic]
        source = next((each.source for each in problem.statements if each.patch is kink.patch), None)
        for depth, chart in _sides(problem, kink):
            for name, power in kink.powers.items():
                shape = select(positive(depth), depth**power, 0)
                for c, position in rings:  # this has the same jump, and comes round
                    half_turn = math.pi * (variable(c.name) - position) / (c.high - c.low)
                    wave = call("sin", half_turn) ** power * call("cos", half_turn) ** (1 - power % 2)
                    shape = select(positive(half_turn), wave, -wave)
                what = f"its derivative of order {power}" if power else "its value"
                term = _clear_of_shapes(
                    problem, name, f"a jump in {what} across {kink.patch.describe()}", depth, shape, chart
                )
                yield replace(term, is_needed=kink.has_conditions, source=source)


def _clear_of_shapes(
    problem: Lowered, field: str, description: str, depth: Node, shape: Node, chart: Chart
) -> Enrichment:
    """The term vanishes on the surfaces of a shape, with the derivatives that are given there."""
    orders: dict[Surface, int] = {}
    crossed = []
    for statement in (s for s in problem.conditions if is_on_shape(problem, s) and s.patch.whole):
        surface, [inside] = statement.patch.surface, probe([positive(depth)], sample(statement.patch), problem.domain)
        leaves = [leaf for leaf in problem.field_reads(statement.residual) if leaf.name == field]
        if surface and leaves and inside.any() and stays_outside(problem.domain, surface):
            if (order := max(sum(leaf.orders) for leaf in leaves)) and not inside.all():
                crossed.append(statement)
            else:
                orders[surface] = max(order + 1, orders.get(surface, 0))
    factor = product(distance(problem.domain, surface) ** order for surface, order in orders.items())
    restriction = seen_through(lambda statement: None if statement and is_on_shape(problem, statement) else {})
    return Enrichment(
        field,
        description,
        ZERO,
        (shape * factor,),
        restriction,
        chart,
        softens=tuple(crossed),
    )
