"""Independence of torch's default device, which other libraries set. This module does not import torch.

Tensors that name no device are meant for the CPU. None takes the default type, so that needs no guard.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def on_cpu() -> Iterator[Callable[[Any], Any]]:
    """For entry points. It gives a decorator for the user's own functions, which keep the user's default."""
    torch = sys.modules.get("torch")  # until it is imported, nobody has set a default
    if torch is None or (theirs := torch.empty(0).device).type == "cpu":
        yield lambda function: function  # a device context would slow every operation
        return

    def with_theirs(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            with torch.device(theirs):
                return function(*arguments)

        return call

    with torch.device("cpu"):
        yield with_theirs
