"""The processes that share a run, as under `torchrun`.

All draw the same points and take the same steps. Each evaluates only its own chunks of rows, and sums are shared.
"""

from __future__ import annotations

import os

import torch
import torch.distributed as distributed
from torch import Tensor


def own_device(device: torch.device) -> torch.device:
    """Processes on one machine cannot share a GPU, so plain `cuda` means the one of each process's rank."""
    is_open = device.type == "cuda" and device.index is None and "LOCAL_RANK" in os.environ
    return torch.device("cuda", int(os.environ["LOCAL_RANK"])) if is_open else device


def join(device: torch.device) -> None:
    """Uses the program's own process group, or else starts the one that the launcher describes."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")


def size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def owns(chunk: int) -> bool:
    return size() == 1 or chunk % size() == distributed.get_rank()


def summed(own: Tensor) -> Tensor:
    """In place."""
    if size() > 1:
        distributed.all_reduce(own)
    return own
