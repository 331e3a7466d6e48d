"""Every field needs an equation of its own, and every unknown a line that uses it."""

from __future__ import annotations

from pinnc.compiler.checks.wording import counted, listed, written
from pinnc.compiler.statements import Lowered
from pinnc.errors import ProblemError
from pinnc.graph.nodes import reads
from pinnc.symbolic.outline import outline


def check_counts(problem: Lowered) -> None:
    expressions = [statement.equation.residual for statement in problem.statements]
    expressions += [observation.measurements.expression for observation in problem.observations]
    used = {name for e in set(expressions) for name in (*outline(e).reads, *(s.name for s in outline(e).free))}
    used |= {leaf.name for leaf in reads(*problem.events) if not leaf.args}
    for quantity in problem.quantities.values():
        if (name := written(quantity.name)) not in used:
            kind = "field" if quantity.is_field else "unknown"
            cause = f"the {kind} {name} appears in no equation, so nothing determines it"
            raise ProblemError(cause, "Use it in an equation, or remove it.", quantity.source)
    _match(problem)


def _match(problem: Lowered) -> None:
    """Give each field its own line that ranges over as many coordinates as it does, by augmenting paths."""
    lines = {(s.residual, s.patch): s.dimension for s in problem.statements if s.role != "interface"}
    rows = [(residual, dimension) for (residual, _), dimension in lines.items()]
    rows += [(value, len(problem.domain.names)) for value in {o.value for o in problem.observations}]
    candidates: dict[str, list[int]] = {field.name: [] for field in problem.fields}
    for row, (residual, dimension) in enumerate(rows):
        for name in {leaf.name for leaf in reads(residual)} & candidates.keys():
            if dimension >= len(problem.quantities[name].arguments):
                candidates[name].append(row)
    # A field of fewer coordinates may be fixed through the others, as a pressure drop is by a given flow rate.
    ties = {(s.residual, s.dimension) for s in problem.statements if s.role in ("point", "relation")}
    for field in (field for field in problem.fields if len(field.arguments) < len(problem.domain.names)):
        candidates[field.name] += (k for k, row in enumerate(rows) if row in ties and row[1] >= len(field.arguments))
    owners: dict[int, str] = {}

    def assign(name: str, tried: set[int]) -> bool:
        for row in sorted(candidates[name], key=owners.__contains__):
            if row not in tried:
                tried.add(row)
                if row not in owners or assign(owners[row], tried):
                    owners[row] = name
                    return True
        return False

    for field in problem.fields:
        tried: set[int] = set()
        if assign(field.name, tried):
            continue
        if not tried:
            cause = f"{field.name} appears only in conditions: no equation for it holds inside the domain"
            raise ProblemError(cause, "Add its equation.", field.source)
        rivals = {field.name, *(owners[row] for row in tried)}
        names = listed(name for name in problem.quantities if name in rivals)
        raise ProblemError(
            f"too few equations: {names} share {counted(len(tried), 'equation')}",
            "Each field needs one. Add what is missing, or define a known function with `let`.",
            field.source,
        )
