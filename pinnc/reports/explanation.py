"""What the compiler makes of a problem, before any training."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pinnc.compiler.analysis.spectrum import window
from pinnc.compiler.driver import plan_system
from pinnc.compiler.plan import Plan
from pinnc.compiler.statements import Statement
from pinnc.compiler.trial.axes import axis_of
from pinnc.compiler.trial.curved import is_on_shape
from pinnc.frontend.printing import expression_text
from pinnc.reports.formulas import trial_lines
from pinnc.reports.layout import joined, listed, section, table
from pinnc.reports.reading import by_line, quoted, readings, remarks
from pinnc.system import System
from pinnc.training.options import Options


def _coordinates(plan: Plan) -> Iterator[tuple[str, str, str]]:
    scales, domain = plan.scales, plan.problem.domain
    shaped = {name for region in domain.regions for name in region.names}
    for coordinate in domain.coordinates:
        name, facts = coordinate.name, []
        if wavenumber := scales.wavenumbers.get(name):
            facts.append(f"the solution changes over about {1 / wavenumber:.3g}")
        if frequency := scales.frequencies.get(name):
            facts.append(f"oscillates with a period of about {2 * math.pi / frequency:.3g}")
        for layer in (layer for layer in scales.layers if layer.coordinate == name):
            facts.append(f"a layer of width {1 / abs(layer.rate):.3g} at {name} = {layer.position:g}")
        if not coordinate.axis.finite:
            facts.append("errors are measured over [{:.4g}, {:.4g}]".format(*window(coordinate)))
        role = ", ".join([coordinate.role, *["periodic"] * coordinate.periodic, *["in a shape"] * (name in shaped)])
        yield f"{name} in [{coordinate.low:g}, {coordinate.high:g}]", role, "; ".join(facts)


def _quantities(plan: Plan) -> Iterator[tuple[str, str, str]]:
    for name, quantity in plan.problem.quantities.items():
        head = name + f"({', '.join(quantity.arguments)})" * bool(quantity.arguments)
        offset = plan.scales.offsets.get(name) if quantity.is_field else None
        size = f"size {plan.scales.sizes[name]:.3g}" + f" about {offset or 0:.6g}" * bool(offset)
        yield head, "field" if quantity.is_field else "unknown", size


def _verdict(plan: Plan, statement: Statement) -> str:
    if statement in plan.trial.soft:
        return f"soft: {plan.trial.soft[statement]}"
    if is_on_shape(plan.problem, statement):
        return "hard: it is linear, and is built in through the distance to its surface"
    if axis := axis_of(plan.problem, statement):
        return f"hard: it is linear, and the trial function interpolates it along {axis}"
    return "hard: the trial function is shifted to meet it"


def _conditions(plan: Plan) -> Iterator[tuple[str, ...]]:
    for source, statements in by_line(plan.problem.conditions).items():
        places: dict[str, list[str]] = {}
        for statement in statements:
            places.setdefault(_verdict(plan, statement), []).append(statement.patch.describe())
        for verdict, where in places.items():
            yield *quoted(source), verdict + f" (on {listed(where)})" * (len(places) > 1)


def _data(system: System) -> Iterator[tuple[str, ...]]:
    for data in system.data:
        noise = "noise to be estimated" if data.noise is None else f"noise {data.noise:g}"
        yield data.file, data.name, f"{len(data.values):,} values", noise


def _guesses(system: System) -> Iterator[str]:
    fields = ((guess.name, guess.value) for guess in system.guesses)
    unknowns = ((unknown.name, unknown.guess) for unknown in system.unknowns if unknown.guess is not None)
    return (f"{name} starts at {expression_text(value, system)}" for name, value in (*fields, *unknowns))


def explain(system: System, options: Options) -> str:
    plan = plan_system(system)
    from pinnc.training.strategy import describe

    return joined(
        [
            *section("Read as", readings(plan.problem)),
            *section("Data", table(_data(system))),
            *section("First guesses", _guesses(system)),
            *section("Scales", table([*_coordinates(plan), *_quantities(plan)])),
            *section(
                "Terms added where the solution is not smooth", (f"{t.field}: {t.description}" for t in plan.local)
            ),
            *section("Trial function", trial_lines(plan.ansatz)),
            *section("Conditions (hard ones hold exactly, soft ones by a penalty)", table(_conditions(plan))),
            *section("Training", describe(system, plan, options)),
            *section("Notes", dict.fromkeys([*remarks(system), *plan.notes])),
        ]
    )
