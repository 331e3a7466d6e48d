"""The first pass: from a System to statements."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

from pinnc.compiler.statements import Lowered, Observation, Quantity, Role, Statement
from pinnc.errors import PinncError, Source
from pinnc.geometry.domain import Domain
from pinnc.geometry.patches import Patch, patches
from pinnc.graph.lowering import Lowering, parts_of
from pinnc.graph.nodes import ZERO, Node, reads
from pinnc.system import Equation, System


@contextmanager
def blamed_on(source: Source | None) -> Iterator[None]:
    try:
        yield
    except PinncError as error:
        raise error.at(source) from None


def lowering_for(system: System) -> Lowering:
    infinite = [c.reach for c in system.domain.coordinates if math.isinf(c.high - c.low)]
    return Lowering(
        constants={unknown.name for unknown in system.unknowns if not unknown.arguments},
        complex_fields={field.name for field in system.fields if field.complex},
        tables={table.name: table for table in system.tables},
        reach=max(infinite, default=1.0),
    )


def quantities_of(system: System, lowering: Lowering) -> dict[str, Quantity]:
    quantities = [
        Quantity(name, field.arguments, source=field.source)
        for field in system.fields
        for name in (parts_of(field.name) if field.complex else [field.name])
    ]
    for unknown in system.unknowns:
        with blamed_on(unknown.source):
            guess = None if unknown.guess is None else lowering.real(unknown.guess)
        quantities.append(
            Quantity(unknown.name, unknown.arguments, False, guess, unknown.low, unknown.high, unknown.source)
        )
    return {quantity.name: quantity for quantity in quantities}


def _role(residual: Node, patch: Patch, domain: Domain) -> Role:
    fixed = set(dict(patch.fixed))
    if patch.surface is not None and len(fixed & set(domain.space)) <= 1:
        return "boundary"
    if fixed:
        return "initial" if domain.time and fixed == {domain.time.name} else "point"
    # Without a read that moves with the sample point it ties places together, as `u(0) = u(1)` does.
    moving = (
        leaf.args and all(not arg.variables.isdisjoint(domain.names) for arg in leaf.args) for leaf in reads(residual)
    )
    return "equation" if any(moving) and not residual.variables.isdisjoint(domain.space or domain.names) else "relation"


def statements_of(equation: Equation, domain: Domain, lowering: Lowering) -> list[Statement]:
    with blamed_on(equation.source):
        parts = [part for part in lowering.pair(equation.residual) if part is not ZERO]
        where = patches(domain, equation.place)
    return [Statement(part, patch, _role(part, patch, domain), equation, domain) for patch in where for part in parts]


def lower_system(system: System) -> Lowered:
    lowering = lowering_for(system)
    statements = [s for equation in system.equations for s in statements_of(equation, system.domain, lowering)]
    observations = []
    for measurements in system.data:
        with blamed_on(measurements.source):
            observations.append(Observation(lowering.real(measurements.expression), measurements))
    return Lowered(system.domain, quantities_of(system, lowering), tuple(statements), tuple(observations))
