"""Units, as Pint spells them, and their values in SI. Pint is imported only when a problem has a unit."""

from __future__ import annotations

import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, NamedTuple

import sympy as sp

from pinnc.errors import ProblemError
from pinnc.frontend.spelling import plain_text
from pinnc.symbolic import algebra
from pinnc.system import Unit

BASE_UNITS = {
    "[mass]": "kg",
    "[length]": "m",
    "[time]": "s",
    "[temperature]": "K",
    "[current]": "A",
    "[substance]": "mol",
    "[luminosity]": "cd",
}
# Pint would work out 9**9**9. Here an exponent is one short number, which no other follows.
_EXPONENT = r"(?:\^|\*\*) *(?:-?\d{1,2}(?:\.\d{1,6})?|\(-?\d{1,2}(?:[./]\d{1,6})?\))(?![\d.]| *(?:\^|\*\*))"
_SPELLING = re.compile(rf"(?:{_EXPONENT}|\*(?!\*)|[\w°%/() ⁻])+")
_LONGEST = 60  # characters in a unit
_SIMPLEST, _ROUND_OFF = 200, 2e-15  # so few fractions that none is near a factor by chance
_EXAMPLES = "Spell it as Pint does, such as mm, degC, W/(m*K) or 1/s."

Powers = tuple[Fraction, ...]  # of the base units


class Conversion(NamedTuple):
    scale: sp.Expr
    offset: sp.Expr
    powers: Powers

    def to_si(self, number: sp.Expr) -> sp.Expr:
        return number if algebra.is_infinite(number) else algebra.add(algebra.multiply(number, self.scale), self.offset)


@cache
def registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _exact(number: float) -> sp.Expr:
    """Without the round-off of Pint's arithmetic, so that 10 [mm] and 1 [cm] are one number."""
    for factor in (sp.S.One, sp.pi):
        for power in (1, -1):  # a minute is 60 s, and a degree is pi/180
            ratio = (number / float(factor)) ** power if number else 0.0
            simple = Fraction(ratio).limit_denominator(_SIMPLEST)
            if simple.numerator < _SIMPLEST**3 and abs(simple - ratio) <= _ROUND_OFF * ratio:
                return sp.Rational(simple.numerator, simple.denominator) ** power * factor
    return algebra.rational(float(f"{number:.15g}"))


@lru_cache(maxsize=1024)
def conversion(text: str) -> Conversion:
    """degC alone has an offset. In a product, Pint takes it as a difference."""
    spelled = plain_text(text)
    if len(text) > _LONGEST or not _SPELLING.fullmatch(spelled):
        raise ProblemError(f"[{text[:_LONGEST]}] is not a unit", _EXAMPLES)
    known = registry()
    try:
        unit = known.parse_units(spelled)
        zero, one, two = (known.Quantity(float(number), unit).to_base_units().magnitude for number in range(3))
        scale = float(known.get_base_units(unit, check_nonmult=False)[0])
    except Exception as error:  # Pint passes on whatever its tokenizer and its arithmetic raise
        unknown = getattr(error, "unit_names", None)
        raise ProblemError(f"{unknown[0] if unknown else f'[{text}]'} is not a unit", _EXAMPLES) from None
    if not (0 < scale < float("inf") and abs((two - one) / (one - zero) - 1) < 1e-6):
        raise ProblemError(f"[{text}] is not a multiple of an SI unit", "Write the quantity in a linear unit.")
    if not set(unit.dimensionality) <= set(BASE_UNITS):
        raise ProblemError(f"[{text}] has no value in SI", _EXAMPLES)
    powers = tuple(Fraction(unit.dimensionality.get(base, 0)).limit_denominator(10**6) for base in BASE_UNITS)
    return Conversion(_exact(scale), _exact(zero), powers)


def is_unit(text: str) -> bool:
    try:
        return bool(conversion(text))
    except ProblemError:
        return False


def unit_of(text: str) -> Unit:
    scale, offset, _ = conversion(text)
    return Unit(text, float(scale), float(offset))
