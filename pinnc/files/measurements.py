"""Reads the measurements of a `data` statement."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from math import inf
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp

from pinnc.errors import DataError, Source
from pinnc.files.headers import find_column, fold, match_columns, one_of, resembling, spell
from pinnc.files.inputs import open_sheet
from pinnc.files.sheet import LISTED, Sheet, listing, quote, row_list
from pinnc.geometry.domain import Domain
from pinnc.symbolic.nodes import Read
from pinnc.system import Measurements

Resolve = Callable[[str], sp.Expr | None]

# Headers are names, not formulas: "x (m)" and "x/m" give a unit, even in a problem that has a mass m.
_NAME = re.compile(r"\w+['′″]*|(?:re|im|abs)\(\w+'*\)")


def read_measurements(
    content: Any,
    *,
    file: str,
    domain: Domain,
    resolve: Resolve,
    names: Iterable[str],
    unknowns: Collection[str] = (),
    renames: Mapping[str, str] | None = None,
    noise: float | Mapping[str, float] | None = None,
    source: Source | None = None,
) -> tuple[tuple[Measurements, ...], tuple[str, ...]]:
    """One `Measurements` for each observed column, and notes on how the columns were matched.

    `resolve` gives the expression that a name stands for, or None. `names` are the problem's plain names, and
    `unknowns` those of them that are sought. `renames` gives the header for a name.
    """
    resolve, renames = cache(resolve), renames or {}
    plain = list(dict.fromkeys([*domain.names, *names]))
    listed, spellings = one_of([*domain.names, *renames.values()]), defaultdict(list)
    for name in plain:
        spellings[fold(name)].append(name)

    def known(header: str) -> bool:
        """A `let` such as m or s that is a plain number must not make a row of units pass for the names."""
        is_measured = any(_reads_field(resolve(name), unknowns) for name in spellings[fold(header)])
        return listed(header) or is_measured or _derived(header, plain, resolve) is not None

    sheet = open_sheet(content, file, known, source)
    columns = _match(sheet, domain, plain, unknowns, resolve, renames)
    coordinates = {name: column for name, column in columns.items() if name in domain.names}
    expressions = {name: resolve(name) for name in columns if name not in coordinates}
    observed = {name: e for name, e in expressions.items() if e is not None and _is_sought(e, domain)}
    if not observed:
        cause = f"no column is a field, a derivative or a `let` of one; the columns are {listing(sheet.headers)}"
        example = next((name for name in plain if (e := resolve(name)) is not None and e.has(Read)), "u")
        raise sheet.header_error(cause, _suggest(sheet, domain, [*domain.names, example], columns))
    levels = _noise_levels(noise, list(observed), sheet)
    needs = {name: [c for c in domain.names if c in map(str, e.free_symbols)] for name, e in observed.items()}
    needed = {c: coordinates[c] for c in coordinates if any(c in need for need in needs.values())}
    numbers = sheet.numbers([*needed.values(), *(columns[name] for name in observed)])

    found = []
    for name, expression in observed.items():
        values = numbers[columns[name]]
        seen = ~np.isnan(values)
        if not seen.any():
            continue
        if absent := [c for c in needs[name] if c not in needed]:
            cause = f"{name} depends on {absent[0]}, which has no column; the columns are {listing(sheet.headers)}"
            raise sheet.header_error(cause, _suggest(sheet, domain, absent, columns))
        for c in needs[name]:
            sheet.require(seen & np.isnan(numbers[needed[c]]), needed[c], f"Give the {c} at which {name} was measured.")
        points = {c: numbers[needed[c]][seen] for c in needs[name]}
        _check_inside(sheet, domain, points, np.flatnonzero(seen), needed)
        found.append(Measurements(file, name, expression, points, values[seen], levels[name], source))
    if not found:
        raise sheet.header_error("every cell is empty", "Give at least one value.", *(columns[n] for n in observed))
    used = {name: columns[name] for name in [*needed, *(measurements.name for measurements in found)]}
    notes = _notes(sheet, used, found, [name for name in plain if name not in columns])
    if len(idle := np.flatnonzero(np.isnan([numbers[columns[name]] for name in observed]).all(axis=0))):
        notes.append(f"{file}: nothing is observed in {row_list(sheet.rows(idle[:LISTED].tolist()), len(idle))}")
    return tuple(found), (*notes, *sheet.units(), *sheet.comments())


def _derived(header: str, plain: list[str], resolve: Resolve) -> str | None:
    """The name of a derivative, such as u_x for "U_X", that the header spells."""
    spelt = spell(header)
    if not _NAME.fullmatch(spelt):
        return None
    if resolve(spelt) is not None:
        return spelt
    stems = [name for name in plain if fold(spelt).startswith((fold(name) + "_", fold(name) + "'"))]
    stems = [name for name in stems if spelt.startswith(name)] or stems
    guesses = {stem + tail for stem in stems for tail in (spelt[len(stem) :], spelt[len(stem) :].lower())}
    valid = [guess for guess in guesses if resolve(guess) is not None]
    return valid[0] if len(valid) == 1 else None


def _match(
    sheet: Sheet,
    domain: Domain,
    plain: list[str],
    unknowns: Collection[str],
    resolve: Resolve,
    renames: Mapping[str, str],
) -> dict[str, int]:
    """The column of each name that has one, in the order of the columns."""
    renamed = {}
    for name, header in renames.items():
        if name not in domain.names and resolve(name) is None:
            remedy = 'Write `with NAME = "header"`, where NAME is a coordinate, a field, a derivative or a `let`.'
            raise DataError(f"{sheet.file}: the problem has nothing named {name}", remedy, sheet.source)
        if (column := find_column(sheet, header, list(renames.values()))) is None:
            cause = f"no column is named {quote(header)}; the columns are {listing(sheet.headers)}"
            raise sheet.header_error(cause, f"Give {name} one of these in `with`.")
        renamed[name] = column
    listed = one_of(plain)
    derived = [_derived(header, plain, resolve) for header in sheet.headers if not listed(header)]
    wanted = list(dict.fromkeys([*plain, *filter(None, derived)]))
    # Few unknowns are ever measured, so K is far more likely to be something else than the k that is sought.
    present = one_of([*sheet.headers])
    strict = [n for n in wanted if n not in domain.names and present(n) and not _reads_field(resolve(n), unknowns)]
    columns = match_columns(sheet, wanted, renamed, domain.coordinates, strict)
    return dict(sorted(columns.items(), key=lambda item: item[1]))


def _reads_field(expression: sp.Expr | None, unknowns: Collection[str]) -> bool:
    return expression is not None and any(read.name not in unknowns for read in expression.atoms(Read))


def _is_sought(expression: sp.Expr, domain: Domain) -> bool:
    """A `let` of constants and coordinates is known already, so measuring it tells nothing."""
    return expression.has(Read) or any(str(symbol) not in domain.names for symbol in expression.free_symbols)


def _noise_levels(noise: Any, observed: list[str], sheet: Sheet) -> dict[str, float | None]:
    levels = {str(k): v for k, v in noise.items()} if isinstance(noise, Mapping) else dict.fromkeys(observed, noise)
    for name, level in levels.items():
        if name not in observed:
            cause = f"{sheet.file}: noise is given for {name}, which is not observed"
            raise DataError(cause, f"The observed columns are {', '.join(observed)}.", sheet.source)
        if level is not None and not (isinstance(level, Real) and 0 < float(level) < inf):
            cause = f"{sheet.file}: the noise of {name} must be a positive number, not {level}"
            raise DataError(cause, "Give one standard deviation, or none to have it estimated.", sheet.source)
    return {name: None if levels.get(name) is None else float(levels[name]) for name in observed}


def _check_inside(
    sheet: Sheet, domain: Domain, points: dict[str, np.ndarray], rows: np.ndarray, columns: dict[str, int]
) -> None:
    """Intervals are tried one at a time first, so that the error can name one column."""
    for names in [*([name] for name in points), list(points)] if points else []:
        inside = domain.contains({name: points[name] for name in names})
        if not inside.all():
            first = int(inside.argmin())
            shown = ", ".join(f"{name} = {points[name][first]:.15g}" for name in names)
            cause = f"{shown} is outside the domain"
            if len(names) == 1 and not domain[names[0]].low <= points[names[0]][first] <= domain[names[0]].high:
                cause += f", where {names[0]} is in [{domain[names[0]].low:.15g}, {domain[names[0]].high:.15g}]"
            remedy = "Check the units, remove the row, or widen the domain."
            raise sheet.error(cause, remedy, int(rows[first]), *(columns[name] for name in names))


def _suggest(sheet: Sheet, domain: Domain, names: list[str], matched: Mapping[str, int]) -> str:
    time = domain.time.name if domain.time else None
    near = {n: resembling(sheet, n, *(["time"] if n == time else [])) for n in names if n not in matched}
    pairs = ", ".join(f"{name} = {quote(header or 'its header')}" for name, header in near.items())
    return (
        f"Name the columns as in the problem, or map them, if their units are the problem's: `with {pairs or '...'}`."
    )


def _notes(sheet: Sheet, used: dict[str, int], found: list[Measurements], unmatched: list[str]) -> list[str]:
    counts = {m.name: f" ({len(m.values)} value{'s' * (len(m.values) != 1)})" for m in found}
    matches = ", ".join(f"{name} from {quote(sheet.headers[c])}{counts.get(name, '')}" for name, c in used.items())
    notes = [f"{sheet.file}: {matches}"]
    if unused := [header for column, header in enumerate(sheet.headers) if header and column not in used.values()]:
        near = [(name, resembling(sheet, name)) for name in unmatched]
        pairs = ", ".join(f"{name} = {quote(header)}" for name, header in near if header in unused)
        notes.append(f"{sheet.file}: not used: {listing(unused)}" + (f"; to use, add `with {pairs}`" if pairs else ""))
    return notes
