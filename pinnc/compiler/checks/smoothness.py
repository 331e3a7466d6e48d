"""Derivatives of jumps whose place is not known beforehand. Taken on each side, they would silently lose a delta."""

from __future__ import annotations

import numpy as np
import sympy as sp

from pinnc.errors import Unsupported
from pinnc.graph.calculus import partials, replace_reads, rewrite
from pinnc.graph.lowering import Lowering
from pinnc.graph.nodes import FALSE, TRUE, Node, constant, reads, walk
from pinnc.graph.program import evaluate
from pinnc.symbolic.nodes import Partial, Read
from pinnc.system import Equation, System


def _jumps_at(test: Node, root: Node, system: System) -> bool:
    """Whether the two sides differ, for arbitrary values of the fields that put the test on its edge."""
    rng, level = np.random.default_rng(0), test.args[0]
    values = {leaf: rng.uniform(0.5, 1.5) for leaf in reads(root)}
    names = {c.name: float(np.clip(0.37 * c.axis.size + c.origin, c.low, c.high)) for c in system.domain.coordinates}

    def at(node: Node) -> float:
        known = replace_reads([node], lambda leaf: constant(values[leaf]))[0]
        return float(np.ravel(evaluate(known, {n: np.array([names.get(n, 0.6)]) for n in known.variables}))[0])

    for leaf, slope in list(partials(level).items())[:1]:
        for _ in range(30):  # Newton's method
            if abs(gap := at(level)) < 1e-14 * abs(values[leaf]) or not gap or not (rate := at(slope)):
                break
            values[leaf] -= gap / rate
    above, below = (at(rewrite([root], lambda n, to=to: to if n is test else n)[0]) for to in (TRUE, FALSE))  # type: ignore[misc]
    return abs(at(level)) < 1e-9 and abs(above - below) > 1e-7 * (abs(above) + abs(below)) + 1e-12


def check_smoothness(equation: Equation, system: System, lowering: Lowering) -> None:
    linear = {table.name for table in system.tables if not table.smooth}
    for read in equation.residual.atoms(Read):
        if read.name in linear and max(read.orders, default=0) > 1:
            raise Unsupported(
                f"the table {read.name} is joined by straight lines, so it has no second derivative",
                "Declare it `smooth`, or give the derivative as a table of its own.",
            )
    for inner in (partial.args[0] for partial in equation.residual.atoms(Partial)):
        for part in lowering.pair(inner) if inner.has(Read) and not inner.has(sp.DiracDelta) else ():
            tests = [node for node in walk([part]) if node.op == "positive" and node.trained]
            if any(_jumps_at(test, part, system) for test in tests):
                raise Unsupported(
                    "this differentiates something that jumps where a field or an unknown passes a value",
                    "Smooth the switch, as in `1.5 + 0.5*tanh((T - 0.5)/0.01)`, or write the flux as the derivative "
                    "of a continuous expression.",
                )
