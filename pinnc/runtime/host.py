"""What passes from the device to Python. Each read waits for all that is queued, so a step has one, at its end."""

from __future__ import annotations

import torch
from torch import Tensor


def read(*scalars: Tensor) -> list[float]:
    """In one transfer."""
    return torch.stack(scalars).tolist()


def surely(flag: Tensor) -> bool:
    """Whether a flag is set, where looking is free. So it may only skip work whose result would be masked."""
    return flag.is_cpu and bool(flag)
