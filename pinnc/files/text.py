"""Bytes to text, for problems and data alike."""

from __future__ import annotations

from pinnc.errors import FileError, PinncError

# UTF-16 and UTF-32 are known by their byte-order marks. Left to choose among all code pages, the library takes a table
# of numbers with one degree sign for Big5.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_SIGNATURE = 16  # characters, within which a workbook, an archive or a picture has a zero byte


def decode(content: bytes, name: str, error: type[PinncError] = FileError) -> str:
    """The text of a file, with a line feed at the end of each line."""
    from charset_normalizer import from_bytes

    # Numbers and formulas are no prose to judge by. With no sample, the first encoding that fits is chosen.
    match = from_bytes(content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    text = str(match).replace("\r\n", "\n").replace("\r", "\n")
    if match is None or "\0" in text[:_SIGNATURE]:
        raise error(f"{name} is not a text file", 'Save it as UTF-8 text; in a spreadsheet, as "CSV UTF-8".')
    return text
