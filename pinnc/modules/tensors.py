"""Coordinates as callers give them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnc.errors import DataError


def real_tensor(name: str, value: Any) -> Tensor:
    """A number keeps all its digits until the caller chooses a type."""
    try:
        tensor = value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
    except (TypeError, ValueError, RuntimeError):
        raise DataError(f"{name} cannot be this {type(value).__name__}", "Give a tensor or a number.") from None
    if tensor.is_complex():
        raise DataError(f"{name} is complex", "Give real numbers.")
    return tensor


def common_shape(tensors: Mapping[str, Tensor]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*(tensor.shape for tensor in tensors.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {tuple(tensor.shape)}" for name, tensor in tensors.items())
        raise DataError(f"these shapes do not broadcast: {shapes}", "For a grid, pass x[:, None] and t.") from None
