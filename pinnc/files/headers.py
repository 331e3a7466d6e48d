"""Matches a sheet's headers to names: exactly first, then whatever the letter case."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from pinnc.errors import Source
from pinnc.files.inputs import open_sheet
from pinnc.files.sheet import Sheet, listing, quote

_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_UNIT = re.compile(r"[\s(\[/,_]")


def spell(header: str) -> str:
    """A header as the language would spell it: θ is theta, and invisible characters are dropped."""
    if header.isascii():
        return " ".join(header.split())
    letters = []
    for letter in unicodedata.normalize("NFC", header):
        if greek := _GREEK.fullmatch(unicodedata.name(letter, "")):
            word = greek[2].replace("LAMDA", "LAMBDA")
            letters.append(word.lower() if greek[1] == "SMALL" else word.title())
        elif unicodedata.category(letter) != "Cf":
            letters.append(letter)
    return " ".join("".join(letters).split())


def fold(header: str) -> str:
    return spell(header).casefold()


def find_column(sheet: Sheet, name: str, taken: Sequence[str] = (), skip: Collection[int] = ()) -> int | None:
    """The column headed `name`. A header that is exactly one of `taken` never stands for another name."""
    headers = [(column, spell(header)) for column, header in enumerate(sheet.headers) if column not in skip]
    exact, folded = spell(name), fold(name)
    columns = [column for column, header in headers if header == exact] or [
        column for column, header in headers if header.casefold() == folded and header not in taken
    ]
    if len(columns) > 1:
        raise sheet.header_error(f"more than one column is {quote(name)}", "Rename all but one.", *columns[:2])
    return columns[0] if columns else None


def match_columns(sheet: Sheet, names: Sequence[str], given: Mapping[str, int]) -> dict[str, int]:
    """The columns of those of `names` that have one, together with those that the user has `given`."""
    found: dict[int, str] = {}
    for name in names:
        if name not in given and (column := find_column(sheet, name, names, given.values())) is not None:
            if column in found:
                cause = f"the header could mean {found[column]} or {name}"
                raise sheet.header_error(cause, "Spell it with the same capitals as the name.", column)
            found[column] = name
    return {name: column for column, name in found.items()} | dict(given)


def resembling(sheet: Sheet, name: str, *aliases: str) -> str | None:
    """A header that is the name and then a unit. It is only ever suggested: the unit may not be the problem's."""
    stems = {fold(word) for word in (name, *aliases)}
    return next((h for h in sheet.headers if h != name and fold(_UNIT.split(h, maxsplit=1)[0]) in stems), None)


def one_of(names: Sequence[str]) -> Callable[[str], bool]:
    folded = set(map(fold, names))
    return lambda header: fold(header) in folded


def open_columns(
    content: Any, file: str, names: Sequence[str], optional: Sequence[str] = (), source: Source | None = None
) -> tuple[Sheet, dict[str, int]]:
    """A sheet that has a column for each of `names`, and the columns of those and of `optional`."""
    wanted = list(dict.fromkeys([*names, *optional]))
    sheet = open_sheet(content, file, one_of(wanted), source)
    columns = match_columns(sheet, wanted, {})
    for name in names:
        if name not in columns:
            remedy = f"Name the columns {', '.join(names)}."
            if near := resembling(sheet, name):
                remedy = f"If {quote(near)} is {name}, in the problem's units, rename it."
            raise sheet.header_error(f"no column is named {name}; the columns are {listing(sheet.headers)}", remedy)
    return sheet, columns
