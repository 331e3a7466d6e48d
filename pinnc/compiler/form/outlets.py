"""Sides of a flow on which the pressure is given.

The weak form can be given the normal force, of which the pressure is only a part. The rest is viscous, and is zero
where the fluid slides not at all along the side or no longer changes across it. So the force is imposed, and the
pressure is checked afterwards. Beside them, `u_x = 0` says only that the viscous part is zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pinnc.compiler.analysis.sizes import prescribed
from pinnc.compiler.form.fluxes import Balance, normal_slope, order_of
from pinnc.compiler.statements import Lowered, Statement
from pinnc.graph.calculus import partials
from pinnc.graph.nodes import ZERO, Read, reads, total


def _as_force(statement: Statement, pressure: Read, constraint: Balance, balances: Sequence[Balance]) -> Statement:
    names, flows = statement.domain.names, [balance for balance in balances if balance.half_order == 1]
    across = (normal_slope(constraint.flux(1, names), balance.field, 0, names) for balance in flows)
    slopes = partials(total(share * balance.flux(1, names) for share, balance in zip(across, flows)))
    if pressure not in slopes:
        return statement
    viscous = total(slope * leaf for leaf, slope in slopes.items() if order_of(leaf) == 1)
    scale = partials(statement.residual)[pressure] / slopes[pressure]
    return replace(statement, residual=statement.residual + scale * viscous)


def _is_implied(statement: Statement, constraint: Balance, problem: Lowered) -> bool:
    """Whether it says that the velocity across a flat side does not change across it."""
    given, terms = prescribed(problem, statement.placed), {leaf.key for leaf in reads(constraint.residual)}
    across = tuple(int(name in statement.fixed) for name in problem.domain.names)
    return given is not None and given[1] is ZERO and given[0].orders == across and given[0].key in terms


def with_outlets(problem: Lowered, balances: Sequence[Balance]) -> tuple[list[Statement], list[Statement]]:
    """The conditions to impose, and those only to check."""
    constraints = {balance.field: balance for balance in balances if not balance.half_order}
    imposed, checked = problem.conditions, []
    for statement in problem.conditions if constraints else ():
        given = prescribed(problem, statement.residual)
        if given and given[0].name in constraints and not order_of(given[0]) and statement.equation.mode != "hard":
            constraint = constraints[given[0].name]
            beside = (s for s in imposed if s.patch == statement.patch and s.equation.mode != "hard")
            gone = {statement, *(s for s in beside if _is_implied(s, constraint, problem))}
            imposed = [*(s for s in imposed if s not in gone), _as_force(statement, given[0], constraint, balances)]
            checked.append(statement)
    return imposed, checked
