"""Bringing pictures to the 224x224 that CLIP sees."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

SIDE = 224
PATCH = 16
GRID = SIDE // PATCH


class _Clamp(torch.autograd.Function):
    """A clamp to [0, 1] that keeps the gradients which lead a pixel back into range."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        clamped = x.clamp(0, 1)
        ctx.save_for_backward(x - clamped)
        return clamped

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient * (gradient * ctx.saved_tensors[0] >= 0)


def clamped(pictures: Tensor) -> Tensor:
    return _Clamp.apply(pictures)


def squashed(pictures: Tensor, size: tuple[int, int] = (SIDE, SIDE)) -> Tensor:
    """As in the paper: bicubic, without antialiasing, and clamped."""
    if pictures.shape[2:] != size:
        pictures = F.interpolate(pictures, size, mode="bicubic")
    return clamped(pictures)


def window_starts(length: int) -> list[int]:
    """The fewest windows that cover a side of at least 224, overlapping evenly."""
    count = -(-length // SIDE)
    return [(length - SIDE) * i // max(1, count - 1) for i in range(count)]
