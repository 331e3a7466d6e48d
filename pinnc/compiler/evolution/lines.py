"""Which lines of a problem in time hold in space or on its boundary, and which are one number at each time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pinnc.compiler.form.errors import NoWeakForm
from pinnc.compiler.statements import Lowered, Statement
from pinnc.geometry.domain import Place, Plane
from pinnc.geometry.patches import patches
from pinnc.graph.calculus import partials, replace_reads
from pinnc.graph.nodes import Constant, Node, Read, reads, variable


def _at_one_end(problem: Lowered, statement: Statement, local: Sequence[Statement]) -> Statement | None:
    """A line that ties an end of an interval to other places, as feedback or a recycle does, as a condition there.

    That end is the one with the highest derivative, or else with the fewest conditions, or else the larger coefficient.
    """
    c = problem.domain[problem.domain.space[0]]
    ends, slopes = dict[Read, float](), partials(statement.placed)
    for leaf in slopes:
        if isinstance(at := problem.slot(leaf, c.name), Constant) and at.value in (c.low, c.high):
            ends[leaf] = at.value

    def rank(leaf: Read) -> tuple[int, int, float]:
        taken = sum(s.role == "boundary" and s.patch.fixed.get(c.name) == ends[leaf] for s in local)
        slope = slopes[leaf]
        return problem.order(leaf, c.name), -taken, abs(slope.value) if isinstance(slope, Constant) else 0.0

    def moved(leaf: Read) -> Node:
        return leaf.with_args([variable(c.name) if arg is at else arg for arg in leaf.args]) if leaf in own else leaf

    if not ends:
        return None
    at = problem.slot(chosen := max(ends, key=rank), c.name)
    own, place = [leaf for leaf in ends if ends[leaf] == ends[chosen]], Place(at=(Plane(c.name, ends[chosen]),))
    [residual], [patch] = replace_reads([statement.placed], moved), patches(problem.domain, place)
    return Statement(residual, patch, "boundary", replace(statement.equation, place=place), problem.domain)


def sorted_lines(problem: Lowered, time: str, lumped: Sequence[str]) -> tuple[list[Statement], list[Node]]:
    """Of the numbers, the equations of the lumped fields come before any that fix the level of a field in space."""
    local, numbers, space = [], [], set(problem.domain.space)
    for statement in (s for s in problem.statements if s.role != "initial"):
        if time not in statement.placed.variables:
            raise NoWeakForm("a line ties together different times")
        if statement.role in ("boundary", "interface") or not space.isdisjoint(statement.placed.variables):
            local.append(statement)
        elif statement.equation.place.where is None:
            numbers.append(statement)
        else:
            raise NoWeakForm("a line holds only for a part of the time")

    def order(statement: Statement) -> int:
        now = (leaf for leaf in reads(statement.residual) if leaf.name in lumped and problem.is_local(leaf))
        return max((sum(leaf.orders) for leaf in now), default=-1)

    def rank(statement: Statement) -> tuple[int, bool, bool, int]:
        """How plainly it is the equation of a lumped field. That of a tank looks like one more condition on its pipe.

        A line without lumped fields may be one too, as a given flow rate is for the pressure drop.
        """
        is_level = order(statement) < 0 and not any(
            problem.highest_order(leaf.name, time) for leaf in reads(statement.residual)
        )
        is_at_end = len(space) == 1 and (statement in local or bool(_at_one_end(problem, statement, local)))
        return -max(order(statement), 0), is_level, is_at_end, -order(statement)

    ends = [s for s in local if s.role == "boundary" and len(space) == 1 and order(s) >= 0]
    own = sorted([*numbers, *ends], key=rank)[: len(lumped)]
    local, levels = [s for s in local if s not in own], list[Statement]()
    for statement in (s for s in numbers if s not in own):
        condition = _at_one_end(problem, statement, local) if len(space) == 1 else None
        (local if condition else levels).append(condition or statement)
    if len(own) < len(lumped) or any(order(statement) >= 0 for statement in levels):
        raise NoWeakForm("the equations are not one for each field")
    return local, [s.placed for s in (*own, *levels)]
