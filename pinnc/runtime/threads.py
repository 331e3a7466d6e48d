"""Which work runs on more than one thread.

A step is thousands of small operations and one large factorisation. On a few cores the small ones gain little from
threads, and if anything else is running each waits for the slowest thread, which makes a run tens of times slower.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_FEW = 4
_LARGE = 3e8  # floating-point operations
_available: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def _using(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def sparingly() -> Iterator[None]:
    """One thread, but inside `dense`. The caller's setting is back in place afterwards."""
    count = torch.get_num_threads()
    token = _available.set(count)
    try:
        with _using(1 if count <= _FEW else count):
            yield
    finally:
        _available.reset(token)


@contextmanager
def dense(operations: float) -> Iterator[None]:
    with _using((operations > _LARGE and _available.get()) or torch.get_num_threads()):
        yield
