"""Every error that pinnc raises on purpose."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

_WORD = re.compile(r"(?:[\w.^]|(?<=[\d.][eE])[-+]|(?<=\^)-|(?<=\d),(?=\d))+")  # a name, or a number such as 1.5e-3
_LINE = 160  # characters of a line that an error shows, round the fault


def excerpt(text: str, start: int, end: int) -> tuple[int, int]:
    """The same range, narrowed so that it cuts no name or number: 205 must not stand for 2055."""
    low, high = max(0, start), min(len(text), end)
    first, last = low, high
    for word in _WORD.finditer(text, max(0, low - _LINE), high + _LINE):
        first = word.end() if word.start() < low < word.end() else first
        last = word.start() if word.start() < high < word.end() else last
    return (first, last) if first < last else (low, high)  # one long word is better cut than left out


@dataclass(frozen=True)
class Source:
    """Where a statement was written. Lines and columns count from 1; `text` is the whole line."""

    file: str
    line: int
    column: int = 1
    text: str = ""
    statement: str = ""  # the statement alone, on one line, as reports quote it

    @property
    def label(self) -> str:
        return f"line {self.line}"


class PinncError(Exception):
    """Bad input, with its place, its cause and a remedy."""

    def __init__(self, cause: str, remedy: str = "", source: Source | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.source = source

    @property
    def file(self) -> str | None:
        return self.source.file if self.source else None

    @property
    def line(self) -> int | None:
        return self.source.line if self.source else None

    @property
    def column(self) -> int | None:
        return self.source.column if self.source else None

    def at(self, source: Source | None) -> PinncError:
        """Give the error a place, unless it has one."""
        self.source = self.source or source
        return self

    def __str__(self) -> str:
        lines = [self.cause]
        if source := self.source:
            lines = [f"{source.file}:{source.line}:{source.column}: {self.cause}"]
            if source.text:
                text, at = source.text.replace("\t", " "), source.column - 1
                start = max(0, min(at - _LINE // 2, len(text) - _LINE))
                start, end = excerpt(text, start, start + _LINE)
                before, after = "... " * (start > 0), " ..." * (end < len(text))
                lines += [f"    {before}{text[start:end]}{after}", f"    {' ' * (len(before) + at - start)}^"]
        return "\n".join([*lines, self.remedy] if self.remedy else lines)


@contextmanager
def blamed_on(source: Source | None) -> Iterator[None]:
    """Errors that arise inside, and have no place yet, get this one."""
    try:
        yield
    except PinncError as error:
        raise error.at(source) from None


@contextmanager
def blamed_on_first(trials: Iterable[tuple[Source | None, Callable[[], object]]]) -> Iterator[None]:
    """For a step that takes many lines at once. If it fails, each is tried alone, to find one that fails in that way.

    `trials` is not touched until then, so a generator costs nothing.
    """
    try:
        yield
    except PinncError as error:
        for source, trial in () if error.source else trials:
            try:
                trial()
            except PinncError as alone:
                if alone.cause == error.cause:
                    raise error.at(source) from None
        raise


class ParseError(PinncError):
    """Text that is not in the language."""


class ProblemError(PinncError):
    """A problem that is well formed, but wrong or incomplete."""


class DataError(PinncError):
    """A data file, table or set of points that cannot be used."""


class LimitError(PinncError):
    """Input past a documented limit of size or nesting."""


class Unsupported(PinncError):
    """Mathematics that pinnc refuses by name rather than approximate."""


class OptionError(PinncError):
    """An option with a value that makes no sense."""


class FileError(PinncError):
    """A file that cannot be read or written, or a damaged solution."""


class NotConverged(PinncError):
    """Training ran but did not succeed. `solution` is the best that was found."""

    def __init__(self, cause: str, remedy: str, solution: Any) -> None:
        super().__init__(cause, remedy)
        self.solution = solution

    def __reduce__(self) -> tuple[Any, ...]:
        """An exception is otherwise remade from `args`, which hold only the cause."""
        return type(self), (self.cause, self.remedy, self.solution), self.__dict__
