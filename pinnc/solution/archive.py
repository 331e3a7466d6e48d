"""The container of a saved solution: a zip, not compressed, of one JSON document and numbered arrays of floats."""

from __future__ import annotations

import io
import json
import os
import zipfile
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from pinnc import limits

MAX_BYTES = 2**31  # of the file
MAX_DOCUMENT = 2**26  # bytes of JSON
_DOCUMENT = "solution.json"
_FLOAT = np.dtype("<f8")


class Arrays:
    """The arrays of a file, by the numbers that its document gives them."""

    def __init__(self, members: Iterable[np.ndarray] = ()) -> None:
        self.members = dict(enumerate(members))

    def add(self, values: np.ndarray) -> int:
        index = len(self.members)
        self.members[index] = values
        return index

    def take(self, index: int) -> np.ndarray:
        """Each is handed out once, so that a small file cannot stand for a large solution."""
        if index not in self.members:
            raise ValueError(f"array {index} is missing, or is used twice")
        return self.members.pop(index).copy()  # the original is read-only


def write_archive(stream: BinaryIO, document: Any, arrays: Arrays) -> None:
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    limits.require(len(text), MAX_DOCUMENT, "the size in bytes of this solution's description")
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        for index, array in arrays.members.items():
            with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w") as member:
                npy.write_array(member, np.asarray(array, _FLOAT, order="C"), (1, 0), allow_pickle=False)
    limits.require(stream.tell(), MAX_BYTES, "the size of this solution in bytes")


def read_archive(stream: BinaryIO) -> tuple[Any, Arrays]:
    """What comes out is no larger than the file, whatever its headers claim."""
    size = stream.seek(0, os.SEEK_END)
    limits.require(size, MAX_BYTES, "the size of this file in bytes")
    with zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
        if any(m.compress_type != zipfile.ZIP_STORED for m in members) or sum(m.file_size for m in members) > size:
            raise ValueError("it is compressed")
        limits.require(archive.getinfo(_DOCUMENT).file_size, MAX_DOCUMENT, f"the size of {_DOCUMENT} in bytes")
        arrays = Arrays(_array(archive.read(f"{index}.npy")) for index in range(len(members) - 1))
        return json.loads(archive.read(_DOCUMENT)), arrays


def _array(content: bytes) -> np.ndarray:
    stream = io.BytesIO(content)
    version = npy.read_magic(stream)
    shape, transposed, dtype = npy.read_array_header_1_0(stream)
    if (version, transposed, dtype) != ((1, 0), False, _FLOAT) or not all(0 <= n <= len(content) for n in shape):
        raise ValueError("an array is not of plain floats")
    return np.frombuffer(content, _FLOAT, offset=stream.tell()).reshape(shape)
