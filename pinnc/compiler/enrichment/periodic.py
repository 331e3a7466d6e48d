"""A local term would spoil the periodicity that the networks have, unless it is periodic itself."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.probe import probe, rms, sample
from pinnc.compiler.statements import Lowered
from pinnc.compiler.trial.terms import Enrichment
from pinnc.errors import Unsupported
from pinnc.geometry.domain import Coordinate, Place
from pinnc.geometry.patches import patches
from pinnc.graph.calculus import derivative, partials
from pinnc.graph.nodes import Node


def _closes(node: Node, problem: Lowered, scales: Scales, coordinate: Coordinate, orders: int) -> bool:
    points = sample(patches(problem.domain, Place())[0], 32)
    jet, guess = [derivative(node, coordinate.name, order) for order in range(orders)], scales.typical(problem, 32)
    # The size is taken at all distances from the seam, since a narrow term is next to zero at most of them.
    within = coordinate.low + (coordinate.high - coordinate.low) * np.geomspace(1e-6, 0.9, 32)
    places = (points | {coordinate.name: np.full(32, at)} for at in (within, coordinate.low, coordinate.high))
    found = zip(*(probe(jet, place, problem.domain, guess) for place in places))
    return all(np.all(np.abs(low - high) <= 1e-9 * (rms(inside) + rms(low))) for inside, low, high in found)


def periodic_only(problem: Lowered, scales: Scales, enrichments: Sequence[Enrichment]) -> list[Enrichment]:
    """Those that only make training easier are dropped. One that the solution needs makes the problem unsupported."""
    kept = list(enrichments)
    for c in (c for c in problem.domain.coordinates if c.periodic):
        is_layered = any(kink.has_conditions and c.name in kink.level.variables for kink in problem.kinks)
        for statement in problem.equations if is_layered else ():
            if not all(_closes(slope, problem, scales, c, 1) for slope in partials(statement.residual).values()):
                raise Unsupported(
                    f"a coefficient jumps at the ends of the periodic coordinate {c.name}",
                    "Shift the interval so that both of its ends lie inside one material.",
                    statement.source,
                )
        parts = {term: [term.seen_from(node, None) for node in (term.known, *term.shapes)] for term in kept}
        open_ones = [
            t
            for t in kept
            if not all(_closes(node, problem, scales, c, 3) for node in parts[t] if c.name in node.variables)
        ]
        if needed := next((term for term in open_ones if term.is_needed), None):
            raise Unsupported(
                f"{needed.description} cannot be made periodic in {c.name}",
                "Use a smooth coefficient or source, or state the conditions on the two sides without `periodic`.",
                needed.source,
            )
        unabsorbed = [term.absorbs for term in open_ones if term.absorbs]
        kept = [term for term in kept if term not in open_ones and term.absorbs not in unabsorbed]
    return kept
