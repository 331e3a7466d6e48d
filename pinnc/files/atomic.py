"""Output files that are either whole or untouched."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pinnc.errors import FileError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary stream whose content replaces `path` if the block ends without an exception."""
    with _draft(path) as (stream, draft, target):
        yield stream
        stream.close()  # the caller may have done so already, hence the new handle
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that `atomic_write` would raise after a long run."""
    with _draft(path):
        pass


@contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[BinaryIO, Path, Path]]:
    """A new file beside the target, since a rename is atomic only within one file system."""
    name = os.fspath(path)
    target = Path(os.path.realpath(name))  # write through a symbolic link, not over it
    try:
        if name.endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
            raise FileError(f"cannot write {name}: it is a folder or a device", "Give the name of an ordinary file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise FileError(f"cannot write {name}: it is read-only", "Choose another name, or make it writable.")
        draft = target.with_name(f".pinnc-{os.urandom(8).hex()}.tmp")
        stream = draft.open("xb")  # unlike tempfile's, this file has the permissions that the umask gives
        try:
            with stream:
                yield stream, draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        remedy = "Check that the folder exists and is writable, the disk has room, and no program has the file open."
        raise FileError(f"cannot write {name}: {error.strerror or error}", remedy) from error
