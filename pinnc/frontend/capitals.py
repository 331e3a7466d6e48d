"""The unit of a column whose capitals may have been changed, as in CONC (MG/L). Pint alone would read megagauss."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from itertools import islice, product

from pinnc.errors import ProblemError
from pinnc.frontend.units import Conversion, Powers, conversion, is_unit, registry

_WORD = re.compile(r"((?:°|[^\W\d⁰¹²³⁴-⁹])(?:[^\W⁰¹²³⁴-⁹])*)")
_DEGREES = re.compile(r"(deg|°) (?=[cf]\b)", re.IGNORECASE)  # to Pint, deg C is an angle times a coulomb
_MOST_READINGS = 2000  # of one unit: five short words have fewer
_LARGE = "(?:[MGTPEZYRQ]|[KMGTPEZY]i)"  # the prefixes from mega up
_UNHEARD_OF = re.compile(rf"{_LARGE}(?:m|s|sec|M|mol|in)s?")
_RARE = re.compile(rf"{_LARGE}[glL]s?")  # in use, but less often than mg and ml with their capitals changed


@cache
def _names() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in sorted(registry()):
        found.setdefault(name.casefold(), []).append(name)
    return found


@cache
def _spellings(word: str) -> list[str]:
    """All that Pint takes, with a prefix of one letter in either case."""
    folded = word.casefold()
    prefixed = (head + name for head in (folded[0], folded[0].upper()) for name in _names().get(folded[1:], ()))
    every = dict.fromkeys([word, *_names().get(folded, ()), *prefixed, folded])
    return [each for each in every if is_unit(each) and not _UNHEARD_OF.fullmatch(each)]


def _meanings(units: Iterable[str]) -> set[Conversion]:
    return {conversion(word) for unit in units for word in _WORD.findall(unit) if is_unit(word)}


def respelled(text: str, powers: Powers | None, usual: Iterable[str], is_in_capitals: bool) -> str:
    """As Pint spells it. The dimension `powers` chooses, if it is known, and then the `usual` units of the problem.

    A unit that fits as it is written never becomes another. If there is doubt about it, it is refused.
    """

    def fits(unit: str) -> bool:
        return is_unit(unit) and powers in (None, conversion(unit).powers)

    text = _DEGREES.sub(r"\1", text)
    is_odd = any(_RARE.fullmatch(word) or _UNHEARD_OF.fullmatch(word) for word in _WORD.findall(text))
    if fits(text) and not (is_in_capitals or is_odd):
        return text
    choices = (_spellings(part) if k % 2 else [part] for k, part in enumerate(_WORD.split(text)))
    readings: dict[Conversion, str] = {}
    for unit in filter(fits, map("".join, islice(product(*choices), _MOST_READINGS))):
        readings.setdefault(conversion(unit), unit)
    known = _meanings(usual)
    foreign = {unit: len(_meanings([unit]) - known) for unit in readings.values()}
    best = [unit for unit, count in foreign.items() if count == min(foreign.values())]
    if len(best) == 1 and (best[0] == text or text not in foreign):
        return best[0]
    if not best:
        return text
    remedy = "Give the unit its own capitals, or write its prefix in full, as in milligram or megagram."
    raise ProblemError(f"the capitals of {text} leave open whether it is {' or '.join(foreign)}", remedy)
