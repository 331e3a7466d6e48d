"""Data that oscillate quickly. The solution of a linear problem is then often those waves, with smooth amplitudes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product as choices

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.analysis.spectrum import extent, from_data
from pinnc.compiler.statements import Lowered
from pinnc.compiler.trial.axes import free_axes
from pinnc.compiler.trial.terms import Chart, Enrichment
from pinnc.graph.calculus import derivative, is_affine
from pinnc.graph.nodes import ZERO, Node, call, product, value_of, walk

_QUICK = 30  # radians across the domain
_MOST = 12  # amplitudes


def _is_quick(phase: Node, problem: Lowered) -> bool:
    slopes = {name: derivative(phase, name) for name in phase.variables}
    turns = (abs(value_of(slope)) * extent(problem.domain[name]) for name, slope in slopes.items())
    return all(slope.is_constant for slope in slopes.values()) and max(turns, default=0) > _QUICK


def _terms(node: Node) -> Iterator[Node]:
    if node.op in ("add", "subtract") or (node.op == "multiply" and node.args[0].is_constant):
        yield from (term for arg in node.args for term in _terms(arg))
    else:
        yield node


def carrier_waves(problem: Lowered) -> list[Node]:
    """For each term of the data, the products of the sines and cosines of its quick phases."""
    domain = problem.domain
    is_box = set(free_axes(domain)) >= set(domain.space)
    if len(domain.names) == 1 or not is_box or not all(is_affine(s.residual) for s in problem.statements):
        return []
    waves: dict[Node, None] = {}
    for term in (term for s in problem.statements for function in s.known_functions for term in _terms(function)):
        found = (node.args[0] for node in walk([term]) if node.op in ("sin", "cos"))
        phases = [phase for phase in dict.fromkeys(found) if _is_quick(phase, problem)]
        if 2 ** len(phases) > _MOST or any(domain[name].periodic for phase in phases for name in phase.variables):
            return []
        if phases:
            waves |= {product(map(call, names, phases)): None for names in choices(("sin", "cos"), repeat=len(phases))}
    return list(waves) if len(waves) <= _MOST else []


def with_carriers(problem: Lowered, scales: Scales) -> tuple[Scales, list[Enrichment]]:
    """The networks no longer need the frequencies that the waves supply, unless the operator has them too."""
    waves, of_data = carrier_waves(problem), from_data(problem).frequencies
    axes = {name for wave in waves for name in wave.variables}
    supplied = {name: 0.0 for name in axes if scales.frequencies[name] <= of_data[name]}
    description = f"{len(waves)} waves of the data, with smooth amplitudes"
    fields = (field for field in problem.fields if axes <= set(field.arguments))
    enrichments = [
        Enrichment(field.name, description, ZERO, tuple(waves), lambda node, _: node, Chart(share=0.7))
        for field in fields
    ]
    return replace(scales, frequencies=scales.frequencies | supplied), enrichments
