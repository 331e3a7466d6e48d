"""The time limit of a run. The innermost loops of every stage call `check`, so no stage needs to know of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from time import perf_counter, thread_time
from typing import Any, TypeVar

from pinnc.errors import PinncError

GRACE = 1.5  # seconds past the limit: training plans to end at the limit, and its last step and checks may run over
_MOMENT = 1e8  # rows times columns times the lesser of the two, up to which any decomposition is over in a moment
_SAMPLE = 4  # by this factor the trial of a decomposition has fewer rows and columns

Result = TypeVar("Result")

_end: ContextVar[float] = ContextVar("deadline", default=math.inf)  # each thread has its own


class OutOfTime(PinncError):
    """The time limit was reached before there was any solution."""


class Expired(BaseException):
    """Like Ctrl-C, it passes through code that handles errors. It never leaves `limit`."""


def check() -> None:
    if perf_counter() > _end.get():
        raise Expired


def in_time(decompose: Callable[..., Result], matrix: Any, **options: Any) -> Result:
    """A decomposition of cubic cost cannot be interrupted. So a long one starts only if a trial says that it fits."""
    began, needed = thread_time(), 0.0  # a pause while another program has the core must not be scaled up
    if math.prod(matrix.shape) * min(matrix.shape[-2:]) > _MOMENT:
        decompose(matrix[..., ::_SAMPLE, ::_SAMPLE], **options)
        needed = (thread_time() - began) * _SAMPLE**3
    if perf_counter() + needed > _end.get():
        raise Expired
    return decompose(matrix, **options)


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
        cause = f"the time limit of {seconds:g} s was too short to find any solution"
        raise OutOfTime(cause, "Allow more time with --time-limit, or make the problem smaller.") from None


def sooner(seconds: float) -> AbstractContextManager[None]:
    """Keeps some time for what follows the block."""
    return _until(_end.get() - seconds)


def lifted() -> AbstractContextManager[None]:
    """For what must not be cut off, such as saving a solution."""
    return _until(math.inf)
