"""A field that appears only differentiated and is given no level, as a pressure may be, gets zero mean."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from pinnc.compiler.probe import probe, sample
from pinnc.compiler.statements import Lowered, Statement
from pinnc.geometry.domain import Place
from pinnc.geometry.patches import patches
from pinnc.graph.calculus import partials
from pinnc.graph.integrals import space_integral
from pinnc.graph.lowering import whole_of
from pinnc.graph.nodes import Read, reads
from pinnc.graph.program import rules_in
from pinnc.system import Equation

_ROUND_OFF = 1e-14


def _cancels(statement: Statement, leaf: Read) -> bool:
    """As a pressure does from the hoop and the radial stress, in `p/r - p/r`."""
    if statement.role != "equation" or not leaf.args or any(leaf.orders) or not statement.residual.variables:
        return False
    slope = partials(statement.residual).get(leaf)
    if slope is None or slope.trained or slope.op not in ("add", "subtract") or rules_in([statement.residual]):
        return False
    whole, part = probe([slope, slope.args[0]], sample(statement.patch, 16), statement.domain)
    return bool(np.all(np.abs(whole) < _ROUND_OFF * np.abs(part)))


def with_gauges(problem: Lowered) -> Lowered:
    domain = problem.domain
    bounded = not any(domain[name].is_infinite for name in domain.space)
    if len({whole_of(field.name) for field in problem.fields}) < 2 or not domain.space or not bounded:
        return problem
    leaves = [*reads(*(o.value for o in problem.observations))]
    leaves += (leaf for s in problem.statements for leaf in reads(s.residual) if not _cancels(s, leaf))
    levelled = {leaf.name for leaf in leaves if not any(problem.order(leaf, name) for name in domain.space)}
    for field in problem.fields:
        if field.name not in levelled and set(domain.space) <= set(field.arguments):
            mean = space_integral(field.read(), domain.space, Place())
            gauge = Statement(mean, patches(domain, Place())[0], "relation", Equation(sp.S.Zero, mode="soft"), domain)
            when = " at each time" if domain.time else ""
            note = f"Nothing sets the level of {field.name}, so it is given zero mean{when}."
            problem = replace(problem, statements=(*problem.statements, gauge), notes=(*problem.notes, note))
    return problem
