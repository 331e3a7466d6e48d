"""What `explain` says of a problem on cells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pinnc.compiler.form.form import Condition, Form
from pinnc.compiler.form.integrands import Slot
from pinnc.compiler.statements import Statement
from pinnc.graph.nodes import reads, variable
from pinnc.reports.layout import counted
from pinnc.reports.reading import quoted

if TYPE_CHECKING:
    from pinnc.galerkin.space import Space


def partition_lines(space: Space) -> Iterator[str]:
    cut = int(space.is_cut.sum())
    yield counted(space.cell_degrees) + f", {cut:,} of them cut by a curved or slanted surface" * bool(cut)
    yield "No cell reaches across the boundary, an interface or the end of a condition."


def trial_lines(form: Form) -> Iterator[str]:
    point = ", ".join(form.arguments)
    lifted = {Slot.of(leaf).field for each in form.conditions if each.is_lifted for leaf in reads(each.residual)}
    for i, name in enumerate(form.fields):
        yield f"{name}({point}) = P{i + 1}[c]({point})" + f" + L{i + 1}[c]({point})" * (i in lifted) + " in cell c"
    yield "P: a polynomial for each cell, whose coefficients are solved for; the weak form joins neighbours"
    if parameters := [name for name in form.arguments if name not in form.names]:
        yield f"   at several values of {', '.join(parameters)}, between which a polynomial interpolates them"
    if lifted:
        yield "L: in a cell on the boundary, the least polynomial that cancels what P leaves of the hard conditions"


def pairs(form: Form) -> Iterator[tuple[str, str, str]]:
    """The Form keeps an equation under its field, and not its line. The derivatives that it reads tell which that is.

    Equations that read just the same ones are listed with all of their fields.
    """
    point, fields = tuple(map(variable, form.names)), defaultdict(list)
    for test, residual in form.cell.items():
        slots = map(Slot.of, reads(residual))
        fields[frozenset((form.fields[slot.field], slot.orders) for slot in slots)].append(test.field)
    by_line: dict[tuple[str, str], dict[int, None]] = defaultdict(dict)
    for statement in form.problem.equations:
        derivatives = frozenset(leaf.key for leaf in reads(statement.residual) if leaf.args == point)
        by_line[quoted(statement.source)] |= dict.fromkeys(fields[derivatives])
    for line, own in by_line.items():
        roles = (
            f"{form.fields[i]}, " + (f"order {2 * n}" if (n := form.half_orders[i]) else "a multiplier") for i in own
        )
        yield *line, "; ".join(roles)


def _verdict(condition: Condition, statement: Statement) -> str:
    if condition.is_lifted:
        return "hard: it is lifted cell by cell"
    if statement.equation.mode == "soft":
        return "weak: it is marked soft"
    if any(other.equation.mode == "soft" for other in condition.statements):
        return "weak: a line with the same formula is marked soft"
    return "weak: it gives a flux that couples several fields"


def verdicts(form: Form) -> dict[Statement, str]:
    found = {statement: _verdict(each, statement) for each in form.conditions for statement in each.statements}
    known = {(statement.equation, statement.patch) for statement in found}
    others = (statement for statement in form.problem.conditions if (statement.equation, statement.patch) not in known)
    found |= dict.fromkeys(others, "weak: it is one more equation, between numbers")
    return dict(sorted(found.items(), key=lambda entry: entry[0].source.line if entry[0].source else 0))


def exceptions(form: Form) -> Iterator[str]:
    if len(form.names) > 1 and any(condition.is_lifted for condition in form.conditions):
        yield "A hard condition stays weak in a cell where no small lift meets it: at a corner where the conditions"
        yield "disagree or that the cell wraps round, and where the data are too rough for a polynomial."
