"""The sine and the cosine together, which are the dearest elementwise step of a sine network."""

from __future__ import annotations

import numpy as np
import torch
from numpy.lib.introspect import opt_func_info
from torch import Tensor

# Where NumPy has a vector tangent, it takes a fifth of the time of torch's sine and cosine on one thread.
_HAS_VECTOR_TANGENT = any("baseline" not in found["dd"]["current"] for found in opt_func_info("^tan$").values())
_FEW_THREADS = 4  # NumPy uses one
_MANY = 2000  # entries, below which the extra calls cost more than they save


def sine_and_cosine(phases: Tensor, both: bool = True) -> tuple[Tensor, Tensor | None]:
    """Or the sine alone. Each to within a few units of round-off of 1."""
    plain = phases.requires_grad or not phases.is_cpu or phases.dtype not in (torch.float32, torch.float64)
    if plain or not _HAS_VECTOR_TANGENT or phases.numel() < _MANY or torch.get_num_threads() > _FEW_THREADS:
        return phases.sin(), phases.cos() if both else None
    tangent = phases * 0.5
    with np.errstate(invalid="ignore"):
        np.tan(tangent.numpy(), out=tangent.numpy())
    half = phases.new_full((), 0.5)
    inverse = torch.addcmul(half, tangent, tangent, value=0.5).reciprocal_()  # 2 / (1 + t^2)
    return tangent.mul_(inverse), inverse.sub_(1) if both else None
