"""A sheet from delimited text: finds the row of column names and the separator, and splits the rows."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from pinnc.errors import DataError, FileError, LimitError, Source
from pinnc.files.cells import looks_numeric, to_numbers
from pinnc.files.sheet import Sheet

MAX_BYTES = 500_000_000
MAX_PREAMBLE = 200  # lines that are searched for the column names, blank ones aside

_SPACE = " "  # as a separator: any run of white space
_SEPARATORS = (";", "\t", ",", "|", _SPACE)
_WORD = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^()\[\]]*[)\]])?)')  # a unit in brackets stays with its name
_DECLARATION = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_END = "\0"  # an extra last line, which only a quotation mark left open can swallow


class TextSheet(Sheet):
    """`known` says whether a header means something to the caller, which tells column names from a title."""

    def __init__(self, path: Path, file: str, known: Callable[[str], bool], source: Source | None) -> None:
        super().__init__(file, source)
        self._lines = self._read(path).split("\n")
        start, self._separator = self._find_header(cache(known))
        self.header_row = start + 1
        self._body, self.headers = self._header(start, self._separator)
        if all(looks_numeric(header) for header in self.headers if header):
            raise self.header_error("the columns have no names", "Add a first row that names each column.")

    def _read(self, path: Path) -> str:
        remedy = 'Save it as "CSV UTF-8".'
        try:
            with path.open(encoding="utf-8-sig") as stream:
                text = None if path.stat().st_size > MAX_BYTES else stream.read(MAX_BYTES + 1)
        except UnicodeDecodeError:
            raise DataError(f"{self.file} is not UTF-8 text", remedy, self.source) from None
        except (OSError, ValueError) as error:
            cause = f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
            remedy = "Check the name. In a problem, it is relative to the problem's file."
            raise FileError(cause, remedy, self.source) from None
        if text is None or len(text) > MAX_BYTES:
            raise LimitError(f"{self.file} is larger than {MAX_BYTES // 10**6} MB", "Use fewer rows.", self.source)
        if "\0" in text:
            raise DataError(f"{self.file} is not UTF-8 text", remedy, self.source)
        return text

    def _find_header(self, known: Callable[[str], bool]) -> tuple[int, str]:
        """The line and separator that give the most known names or, failing that, what most looks like a header."""
        starts = list(islice((i for i, line in enumerate(self._lines) if line.strip(' \t,;"')), MAX_PREAMBLE))
        separators: tuple[str, ...] = _SEPARATORS
        if starts and (declared := _DECLARATION.fullmatch(self._lines[starts[0]])) and declared[1] != '"':
            separators, starts = (declared[1],), starts[1:]
        if not starts:
            raise DataError(f"{self.file} is empty", "Give a row of column names, then one row a point.", self.source)

        @cache
        def shape(start: int, separator: str) -> tuple[list[str], int]:
            try:
                cells = [cell for cell in self._header(start, separator)[1] if cell]
            except DataError:
                cells = []
            names = [cell for cell in cells if not looks_numeric(cell)]
            return names, len(cells) - len(names)

        best, best_score = (starts[0], separators[0]), (0, False, 0.0)
        for position, start in enumerate(starts):
            for separator in separators:
                names, numbers = shape(start, separator)
                if not names:
                    continue
                below = [shape(other, separator) for other in starts[position + 1 : position + 4]]
                heads = [n > 0 and len(words) + n >= min(2, len(names)) for words, n in below]
                # Any sentence splits at spaces, so a title that mentions a field must not pass for the header.
                hits = sum(map(known, names)) if any(heads) or separator != _SPACE else 0
                fits = any(heads[:1]) and not numbers
                score = (hits, fits, hits / len(names) if hits else fits * below[0][1] if below else 0)
                if score > best_score:
                    best, best_score = (start, separator), score
            if best_score[0] >= 2 and best_score[1] and shape(start, best[1])[1] >= 2:
                break  # the data have begun
        return best

    def _header(self, start: int, separator: str) -> tuple[int, list[str]]:
        """Where the next row starts, and the cells of this one. A quoted name may span a few lines."""
        lines = self._lines[start : start + 5]
        lines[0] = lines[0].lstrip("\ufeff").removeprefix("#").lstrip("# ")  # as numpy.savetxt writes it
        if separator == _SPACE:
            length, cells = 1, _words(lines[0])
        else:
            length, cells = next(self._split(lines, separator, start))
        return start + length, [" ".join(cell.split()) for cell in cells]

    def _split(self, lines: list[str], separator: str, offset: int) -> Iterator[tuple[int, list[str]]]:
        """Each row's cells, with the number of lines read so far."""
        if separator == _SPACE:
            for count, line in enumerate(lines, 1):
                yield count, _words(line) if '"' in line else line.split()
            return
        reader = csv.reader(chain((line + "\n" for line in lines), [_END]), delimiter=separator, skipinitialspace=True)
        count = 0
        try:
            for cells in reader:
                if reader.line_num > len(lines):
                    break
                count = reader.line_num
                yield count, cells
        except csv.Error:
            pass  # a cell past the module's limit of length, reported below
        if count < len(lines):
            cause = f"{self._place(offset + count + 1, ())}: a quotation mark is not closed, or a cell is too long"
            raise DataError(cause, 'Close the quotation mark; inside a quoted cell, write it twice ("").', self.source)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows of data, each with the line on which it starts."""
        width, spaced = len(self.headers), self._separator == _SPACE
        heading = self._lines[self._body - 1]
        following = self._body
        for count, cells in self._split(self._lines[self._body :], self._separator, self._body):
            start, following = following, self._body + count
            line = self._lines[start]
            if not line[:1].isdigit() and (
                not "".join(cells).strip() or line == heading or _is_comment(line, cells) or _is_rule(line)
            ):
                continue
            if len(cells) != width:
                # A short row that ends under no name was lined up by eye, with a varying number of tabs.
                adrift = len(cells) < width and cells[-1].strip() and not self.headers[len(cells) - 1]
                if spaced or adrift or "".join(cells[width:]).strip():
                    raise self._width_error(start + 1, len(cells))
                cells = cells[:width]
            yield start + 1, cells

    def _width_error(self, row: int, count: int) -> DataError:
        remedy = "Give each column a name, and each row a cell for every column."
        if self._separator == _SPACE:
            remedy = "Where spaces separate the cells, write NA for an empty one, and quote a text that has spaces."
        elif self._separator == ",":
            remedy += " A cell that holds a comma needs quotes; with decimal commas, separate cells by semicolons."
        cause = f"the row has {count} cells, but row {self.header_row} names {len(self.headers)} columns"
        return DataError(f"{self._place(row, ())}: {cause}", remedy, self.source)

    def row(self, index: int) -> int:
        return next(islice(self._rows(), index, None))[0]

    def _numbers(self, columns: list[int]) -> list[np.ndarray]:
        if (plain := self._plain(columns)) is not None:
            return plain
        texts: list[list[str]] = [[] for _ in columns]
        pairs = list(zip(columns, texts))
        widest = 0
        for _, cells in self._rows():
            width = len(cells)
            widest = max(widest, width)
            for column, text in pairs:
                text.append(cells[column] if column < width else "")
        # Some rows may leave out their last cells. If all do, a name has been split and the columns are out of step.
        if widest and any(self.headers[widest:]):
            raise self._width_error(self.row(0), widest)
        return to_numbers(
            texts,
            lambda cause, remedy, index, position: self.error(cause, remedy, index, columns[position]),
            decimal_comma=self._separator == ";",
        )

    def _plain(self, columns: list[int]) -> list[np.ndarray] | None:
        """NumPy's reader, for a body of full rows of ordinary numbers. None leaves the body to the general one."""
        lines = list(filter(None, self._lines[self._body :]))
        text = "\n".join(["", *lines])
        if not text.strip() or "\n#" in text:
            return None
        if self._separator == ";" and "." not in text:
            lines = text[1:].replace(",", ".").split("\n")
        wanted = set(columns)
        layout = [(str(column), "f8" if column in wanted else "U1") for column in range(len(self.headers))]
        separator = None if self._separator == _SPACE else self._separator
        try:
            body = np.loadtxt(lines, dtype=layout, delimiter=separator, comments=None, quotechar='"', ndmin=1)
        except ValueError:
            return None
        return [body[str(column)].copy() for column in columns] if len(body) == len(lines) else None


def _words(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in _WORD.findall(line)]


def _is_comment(line: str, cells: list[str]) -> bool:
    """A first cell such as #N/A or #12 does not make a comment."""
    return line.startswith("#") and (line[1:2] in ("", " ", "#") or len(cells) == 1) and line != "#N/A"


def _is_rule(line: str) -> bool:
    """The line under the names in a typed table, or the fence round a pasted one."""
    return ("---" in line or "===" in line or "```" in line) and not line.strip("-=`+|: \t")
