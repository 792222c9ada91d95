"""Sharing work among the processes that `torchrun` starts. With one process it is trivial."""

import atexit
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def is_first() -> bool:
    return rank() == 0


def share[T](items: Sequence[T]) -> Sequence[T]:
    return items[rank() :: count()]


def join() -> None:
    import torch.distributed as dist

    if not dist.is_initialized():
        # A rank may wait for another's whole share of an evaluation.
        backend = "cpu:gloo,cuda:nccl" if _has_cuda() else "gloo"
        dist.init_process_group(backend, timeout=timedelta(days=7))
        atexit.register(dist.destroy_process_group)


def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()


def gather[T](value: T) -> list[T]:
    """Waits for every rank, and gives each the values of all."""
    if count() == 1:
        return [value]
    import torch.distributed as dist

    join()
    values: list[Any] = [None] * count()
    dist.all_gather_object(values, value)
    return values
