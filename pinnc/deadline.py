"""The time limit of a run. The innermost loops of every stage call `check`, so no stage needs to know of it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from time import perf_counter

from pinnc.errors import PinncError

GRACE = 1.5  # seconds past the limit: training plans to end at the limit, and its last step and checks may run over

_end: ContextVar[float] = ContextVar("deadline", default=math.inf)  # each thread has its own


class OutOfTime(PinncError):
    """The time limit was reached before there was any solution."""


class Expired(BaseException):
    """Like Ctrl-C, it passes through code that handles errors. It never leaves `limit`."""


def check() -> None:
    if perf_counter() > _end.get():
        raise Expired


def require(seconds: float) -> None:
    """Before work that cannot be interrupted."""
    if perf_counter() + seconds > _end.get():
        raise Expired


def left() -> float:
    """Seconds to the limit, without the grace."""
    return _end.get() - GRACE - perf_counter()


@contextmanager
def _until(end: float) -> Iterator[None]:
    token = _end.set(end)
    try:
        yield
    finally:
        _end.reset(token)


@contextmanager
def limit(seconds: float, began: float | None = None) -> Iterator[None]:
    """The seconds count from `began`, a reading of `time.perf_counter`, or else from now."""
    try:
        with _until((perf_counter() if began is None else began) + seconds + GRACE):
            yield
    except Expired:
        cause = f"the time limit of {seconds:g} s was reached before there was any solution"
        raise OutOfTime(cause, "Allow more time with --time-limit, or make the problem smaller.") from None


def sooner(seconds: float) -> AbstractContextManager[None]:
    """Keeps some time for what follows the block."""
    return _until(_end.get() - seconds)


def lifted() -> AbstractContextManager[None]:
    """For what must not be cut off, such as saving a solution."""
    return _until(math.inf)
