"""The Plan: all that training needs, as blocks of residual rows over network reads."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pinnc.ansatz import Ansatz
from pinnc.compiler.analysis.scales import Scales
from pinnc.compiler.probe import Columns
from pinnc.compiler.statements import Lowered, Statement
from pinnc.compiler.trial.choice import Trial
from pinnc.compiler.trial.terms import Focus, Local
from pinnc.errors import Source
from pinnc.geometry.patches import Patch
from pinnc.graph.calculus import Derivatives, inline
from pinnc.graph.nodes import Node, variable

SOFT_WEIGHT = 30.0  # on the mean square of a condition: an error there reaches the solution undamped

Kind = Literal["equation", "condition", "data", "smoothness"]


@dataclass(frozen=True)
class Row:
    """A formula of order one that should vanish. Its loss is `weight` times its mean square."""

    formula: Node
    source: Source | None
    weight: float = 1.0
    is_fixed: bool = False  # the user chose the weight


@dataclass(frozen=True, eq=False)
class Block:
    """Rows that share their points: samples of `patches`, or the given `columns`."""

    kind: Kind
    rows: tuple[Row, ...]
    patches: tuple[Patch, ...] = ()
    dimension: int = 0
    columns: Columns | None = None
    unit: float = 1.0  # of a data row
    spread: float = 1.0  # of the data, in that unit


@dataclass(frozen=True, eq=False)
class Plan:
    problem: Lowered
    scales: Scales
    local: tuple[Local, ...]
    trial: Trial
    blocks: tuple[Block, ...]

    @property
    def ansatz(self) -> Ansatz:
        return self.trial.ansatz

    @property
    def foci(self) -> list[Focus]:
        return list(dict.fromkeys(term.focus for term in self.local if term.focus))

    @property
    def notes(self) -> tuple[str, ...]:
        return self.problem.notes


def _sampled(problem: Lowered, scales: Scales, ansatz: Ansatz, statements: Sequence[Statement]) -> Iterator[Block]:
    """One line's patches are sampled together, and so are the lines that have the same patches."""
    lines: dict[tuple[int, Node, int], list[Statement]] = {}
    for statement in statements:
        alone = any(map(math.isinf, statement.patch.fixed.values())) or not statement.dimension
        lines.setdefault((id(statement if alone else statement.equation), statement.residual, statement.dimension), []).append(statement)
    blocks: dict[tuple[Kind, tuple[Patch, ...], int], list[Row]] = {}
    derivatives = Derivatives()
    for first, *others in lines.values():
        [residual] = inline([first.residual if others else first.placed], ansatz.functions, derivatives)
        kind: Kind = "equation" if first.role == "equation" else "condition"
        weight = first.equation.weight
        default = 1.0 if kind == "equation" else SOFT_WEIGHT
        row = Row(residual / scales.magnitude(problem, first, *others), first.source, default if weight is None else weight, weight is not None)
        blocks.setdefault((kind, tuple(s.patch for s in (first, *others)), first.dimension), []).append(row)
    for (kind, patches, dimension), rows in blocks.items():
        yield Block(kind, tuple(rows), patches, dimension)


def _measured(problem: Lowered, ansatz: Ansatz) -> Iterator[Block]:
    """Rows are in units of the noise, or of the spread of the column until the noise is estimated."""
    for observation in problem.observations:
        data = observation.measurements
        [value] = inline([observation.value], ansatz.functions)
        spread = float(np.std(data.values)) or float(np.abs(data.values).max()) or 1.0
        unit = data.noise or spread
        row = Row((value - variable("measured:")) / unit, data.source)
        yield Block("data", (row,), columns={**data.points, "measured:": data.values}, unit=unit, spread=max(1.0, spread / unit))


def plan_rows(problem: Lowered, scales: Scales, local: Sequence[Local], trial: Trial) -> Plan:
    penalties = [s for s in problem.statements if s.role == "equation" or s in trial.soft]
    blocks = (*_sampled(problem, scales, trial.ansatz, penalties), *_measured(problem, trial.ansatz))
    return Plan(problem, scales, tuple(local), trial, blocks)
