"""Layers of the entropy model.

They take channels-last tensors, (batch, rows, columns, channels), so that a pointwise layer also
accepts a list of positions, (batch, positions, channels). They are fast in float64 too, in which
files are coded.
"""

from collections.abc import Sequence
from itertools import pairwise, product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import winograd


class Conv(nn.Conv2d):
    """A square convolution whose zero padding keeps the size (or halves it, rounding up)."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=kernel // 2)

    def forward(self, x: Tensor) -> Tensor:
        assert self.bias is not None
        if self.kernel_size == (1, 1):
            return F.linear(x, self.weight.flatten(1), self.bias)
        if x.dtype == torch.float64 and self.stride == (1, 1) and winograd.is_coding(x):
            return winograd.in_float64(x, self.weight, self.bias)
        return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class Depthwise(nn.Conv2d):
    """A 3x3 convolution of each channel by itself."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, padding=1, groups=channels)

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype != torch.float64:
            return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        # In float64 torch would run one convolution per channel.
        assert self.bias is not None
        _, rows, columns, _ = x.shape
        padded = F.pad(x, (0, 0, 1, 1, 1, 1))
        taps = self.weight[:, 0].permute(1, 2, 0).contiguous()
        out = self.bias.expand_as(x).contiguous()
        for r, c in product(range(3), repeat=2):
            out.addcmul_(padded[:, r : r + rows, c : c + columns], taps[r, c])
        return out


class Subpixel(nn.Sequential):
    """A convolution and a pixel shuffle, which double the resolution."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3) -> None:
        super().__init__(Conv(inputs, 4 * outputs, kernel))

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(super().forward(x).permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)


def with_gelu(*layers: nn.Module) -> nn.Sequential:
    """Chains the layers with a GELU between each two."""
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.GELU())][:-1])


def conv_stack(widths: Sequence[int], kernel: int) -> nn.Sequential:
    """Convolutions through the given widths, with a GELU between each two."""
    return with_gelu(*(Conv(a, b, kernel) for a, b in pairwise(widths)))


def separable_mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return with_gelu(Conv(inputs, hidden), Depthwise(hidden), Conv(hidden, outputs))
