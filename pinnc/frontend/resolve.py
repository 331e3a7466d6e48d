"""Syntax trees of statements to a `System`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import sympy as sp

from pinnc import limits
from pinnc.errors import ProblemError, Source, Unsupported, blamed_on_first
from pinnc.frontend import declarations, places, values
from pinnc.frontend.declarations import entries, range_names
from pinnc.frontend.expressions import Evaluator
from pinnc.frontend.inputs import Inputs
from pinnc.frontend.placement import settle
from pinnc.frontend.scope import Kind, Scope
from pinnc.frontend.spelling import nearest, suggestion
from pinnc.frontend.tree import SyntaxNode, located
from pinnc.geometry.domain import Coordinate, Domain, Region, build_domain
from pinnc.geometry.patches import boundary
from pinnc.symbolic import algebra
from pinnc.system import Equation, Guess, System, Unknown


def resolve(
    statements: Sequence[SyntaxNode],
    *,
    file: str,
    folder: Path | None,
    let: Mapping[str, SyntaxNode],
    data: Mapping[str, Any],
    most_work: int = limits.WORK,
) -> System:
    start = statements[0].source if statements and statements[0].source else Source(file, 1)
    scope = Scope()
    declarations.declare_coordinates(scope, statements, start)
    declarations.declare_names(scope, statements)
    added = declarations.override(scope, let)
    fields = declarations.declare_fields(scope, statements, start)

    evaluator = Evaluator(scope, most_work)
    definitions = tuple(evaluator.definition(name) for name in scope.named("let"))
    shapes = tuple((name, places.named_shape(evaluator, name)) for name in scope.named("shape"))
    domain = _domain(evaluator, statements)
    unknowns = tuple(_unknown(evaluator, node) for _, node in entries(statements, "unknown"))
    equations = tuple(eq for node in statements if node.kind == "equation" for eq in _equations(evaluator, node))
    if not equations:
        raise ProblemError("the problem has no equation", "Add one, such as u_t = u_xx.", start)
    solved = list(_formulas(evaluator, statements, "exact", "exact solutions", "field", "unknown"))
    exact = tuple((name, value) for name, value, _ in solved)
    guesses = tuple(Guess(*line) for line in _formulas(evaluator, statements, "guess", "guesses", "field"))

    inputs = Inputs(evaluator, folder, data)
    tables = tuple(inputs.table(node) for node in statements if node.kind == "table")
    measured = tuple(entry for node in statements if node.kind == "data" for entry in inputs.measurements(node, domain))
    inputs.require_used()
    declarations.require_used(scope, added)
    notes = (*inputs.notes, *_unused(scope))
    parts = domain, fields, equations, unknowns, measured, tables, exact, definitions, shapes, notes
    return System(*parts, guesses=guesses, exact_sources={name: source for name, _, source in solved})


def _interval(evaluator: Evaluator, node: SyntaxNode) -> tuple[sp.Expr, ...]:
    ends = evaluator.value(node)
    if not isinstance(ends, tuple) or len(ends) != 2:
        raise ProblemError("expected an interval", "Write [low, high].", node.source)
    return ends


def _require_increasing(name: str, low: float, high: float) -> None:
    if not low < high:
        raise ProblemError(f"the interval of {name}, [{low:g}, {high:g}], is empty", "Put the lower end first.")


def _region_alone(region: Region) -> Domain:
    return build_domain([Coordinate(name, math.nan, math.nan) for name in region.names], [region])


def _restricted(coordinates: Iterable[Coordinate], regions: Iterable[Region], test: sp.Basic | None) -> Domain:
    domain = build_domain(coordinates, regions, test)
    if test is not None:
        boundary(domain)  # if it cannot be followed, that is the fault of this line and not of the first to use it
    return domain


def _domain(evaluator: Evaluator, statements: Sequence[SyntaxNode]) -> Domain:
    scope = evaluator.scope
    ends: dict[str, tuple[float, float]] = {}
    regions: dict[Region, Source | None] = {}
    for _, node in entries(statements, "domain", "time", "vary"):
        names, extent = range_names(node), node.children[1]
        with located(extent.source):
            if node.names():
                shape = places.shape(evaluator, extent)
                regions[Region(names, shape)] = extent.source
                ends |= dict.fromkeys(names, (math.nan, math.nan))
            else:
                finite = scope.roles[node.name] == "parameter"
                what = f"an end of {node.name}"
                low, high = (places.geometric(evaluator, e, what, finite=finite) for e in _interval(evaluator, extent))
                _require_increasing(node.name, low, high)
                ends[node.name] = low, high

    periodic = set()
    for node in (name for _, listed in entries(statements, "periodic") for name in listed.children):
        if scope.roles.get(node.value) not in ("space", "time"):
            remedy = f"The coordinates are {', '.join(scope.coordinates('space', 'time'))}."
            raise ProblemError(f"{node.value} is not a coordinate", remedy, node.source)
        if not all(map(math.isfinite, ends[node.value])):
            raise ProblemError(f"{node.value} has no period", "Give it a finite interval of its own.", node.source)
        periodic.add(node.value)

    declared = [node for node in statements if node.kind in ("domain", "time")]
    tests: dict[sp.Basic, Source | None] = {}
    for node in declared:
        if (test := places.restriction(evaluator, node.find("where"))) is not None:
            if moving := [name for name in scope.mentioned(test, "coordinate") if scope.roles[name] != "space"]:
                cause = f"moving domains are not supported yet, and this test depends on {moving[0]}"
                raise Unsupported(cause, "Change variables so that the domain is fixed.", node.source)
            if tables := scope.mentioned(test, "table"):
                raise Unsupported(f"the table {tables[0]} cannot shape a domain", "Use a polygon.", node.source)
            tests[test] = node.source
    roles: Mapping[str, Any] = scope.roles
    coordinates = tuple(Coordinate(name, *ends[name], role, name in periodic) for name, role in roles.items())
    trials = [(source, partial(_region_alone, region)) for region, source in regions.items()]
    trials += [(source, partial(_restricted, coordinates, regions, test)) for test, source in tests.items()]
    with located([declared[-1].source, *tests.values()][-1]), blamed_on_first(trials):
        return _restricted(coordinates, regions, algebra.connect(sp.And, *tests) if tests else None)


def _unknown(evaluator: Evaluator, node: SyntaxNode) -> Unknown:
    name, arguments = node.name, node.children[0].names()
    low, high, guess = -math.inf, math.inf, None
    if bounds := node.find("bounds"):
        with located(bounds.source):
            ends = _interval(evaluator, bounds.children[0])
            low, high = (evaluator.real(end, f"a bound of {name}", finite=False) for end in ends)
            _require_increasing(name, low, high)
    if first := node.find("start"):
        with located(first.source):
            guess = _known(evaluator, first.children[0], f"the guess for {name}", arguments)
            if algebra.is_constant(guess) and not low <= evaluator.real(guess, f"the guess for {name}") <= high:
                raise ProblemError(f"the guess for {name} is outside its bounds", "Move it inside, or leave it out.")
    return Unknown(name, arguments, guess, low, high, node.source)


def _known(evaluator: Evaluator, node: SyntaxNode, what: str, arguments: Sequence[str]) -> sp.Expr:
    """A known function of these coordinates."""
    (value,) = evaluator.final(evaluator.scalar(node))
    mentioned = evaluator.scope.mentioned(value, "coordinate", "field", "unknown")
    if others := [name for name in mentioned if name not in arguments]:
        remedy = f"Write it in terms of {', '.join(arguments)}." if arguments else "Give a number."
        raise ProblemError(f"{what} cannot depend on {others[0]}", remedy)
    return value


def _formulas(
    evaluator: Evaluator, statements: Sequence[SyntaxNode], keyword: str, noun: str, *kinds: Kind
) -> Iterator[tuple[str, sp.Expr, Source | None]]:
    """What the `exact` or the `guess` lines say: a known function for each of some names of these kinds."""
    scope, seen = evaluator.scope, set()
    for _, node in entries(statements, keyword):
        (head, body), name = node.children, node.name
        with located(node.source):
            if (kind := scope.kinds.get(name)) not in kinds:
                sought = scope.named(*kinds)
                remedy = suggestion(name, sought, f"Name one of {', '.join(sought)}.")
                if kind == "unknown":
                    remedy = f"An unknown takes its guess where it is declared: unknown {name} ~ 1."
                raise ProblemError(f"{name} is not a field{' or an unknown' * ('unknown' in kinds)}", remedy)
            if name in seen:
                raise ProblemError(f"{name} has two {noun}", "Remove one.")
            seen.add(name)
            arguments = scope.arguments.get(name, ())
            if head.names() and head.names() != (scope.written(name) if arguments else ()):
                raise ProblemError(f"these are not the arguments of {name}", f"Write {keyword} {name} = ...")
            what = f"the exact {name}" if keyword == "exact" else f"the guess for {name}"
            value = _known(evaluator, body, what, arguments)
        yield name, value, node.source


def _equations(evaluator: Evaluator, node: SyntaxNode) -> Iterator[Equation]:
    scope = evaluator.scope
    (written,), (where,) = node.all("sides"), node.all("place")
    with located(node.source):
        sides = [evaluator.value(side) for side in written.children]
        if any(map(values.is_test, sides)):
            remedy = "To restrict a line, write `... where test`; to bound an unknown, `unknown k in [low, high]`."
            raise Unsupported("inequalities as statements are not supported yet", remedy)
        place = places.place(evaluator, where)
        mode: Any = marked.value if (marked := node.find("mode")) else "auto"
        weight = None
        if factor := node.find("weight"):
            with located(factor.source):
                weight = evaluator.real(evaluator.value(factor.children[0]), "a weight")
                if weight <= 0:
                    raise ProblemError("a weight must be positive", "To drop a line, turn it into a comment.")
                if mode == "hard":
                    raise ProblemError("a hard condition has no weight", "Remove `hard` or `weight`.")

        # In a chain every side is set against the known one: u(0) = u(1) = 0 is then two plain conditions.
        known = [i for i, side in enumerate(sides) if not any(scope.mentioned(c, "field") for c in values.vector(side))]
        anchor = sp.S.Zero if len(sides) == 1 else sides.pop(known[-1] if known and len(sides) > 2 else -1)
        for side in sides:
            for residual in evaluator.final(values.componentwise(algebra.subtract, [side, anchor])):
                if not scope.mentioned(residual, "field", "unknown"):
                    remedy = "Check for terms that cancel. To give a value a name, start the line with `let`."
                    raise ProblemError("this equation has no field or unknown in it", node.value or remedy)
                yield Equation(*settle(scope, residual, place), mode, weight, node.source)


def _unused(scope: Scope) -> Iterator[str]:
    """A let that reads a field is an output, and needs no use."""
    idle = [name for name in scope.named("let", "shape", "table") if name not in scope.used]
    for index, name in enumerate(idle):
        parts = values.components(scope.definitions[name].value) if name in scope.definitions else ()
        if not any(scope.mentioned(part, "field", "unknown") for part in parts):
            source = scope.sources[name]
            close = nearest(name, scope.used) if index < 20 else None  # the search is quadratic
            note = f"{scope.kinds[name]} {name} is never used" + (f"; is it a typo of {close}?" if close else "")
            yield f"{source.label}: {note}" if source else note
