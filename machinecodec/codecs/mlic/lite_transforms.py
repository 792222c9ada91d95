"""`lite`'s transforms: three linear stages, at 1/4, 1/8 and 1/16, with gated residual blocks."""

from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .rate import QualityVector
from .transform import Section, Transform

WIDTHS = (48, 128, 192)
PATCH = 4
STRIDES = (1, PATCH, 2 * PATCH, 4 * PATCH)
# Centred pixels are scaled so that a step of 1 suits MSE at the middle quality.
PIXEL_GAIN = 3.2


class GatedBlock(nn.Module):
    """A residual block. Its gate is bounded, so unusual pictures cannot blow activations up."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.log_gain = QualityVector(channels)
        self.expand: nn.Module
        if channels == WIDTHS[0]:  # too few channels for a separable layer to be any faster
            hidden = channels
            self.expand = nn.Conv2d(channels, 2 * hidden, 3, padding=1)
        else:
            hidden = 2 * channels
            self.expand = nn.Sequential(
                nn.Conv2d(channels, channels, 3, padding=1, groups=channels),
                nn.Conv2d(channels, 2 * hidden, 1),
            )
        self.project = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor, quality: Tensor) -> Tensor:
        gain = self.log_gain(quality).exp().permute(0, 3, 1, 2).to(x.dtype)
        gated = F.glu(self.expand(x * gain).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return x + self.project(gated)


class Stage(nn.ModuleList):
    def __init__(self, channels: int, depth: int) -> None:
        super().__init__(GatedBlock(channels) for _ in range(depth))

    def forward(self, x: Tensor, quality: Tensor) -> Tensor:
        for block in self:
            x = block(x, quality)
        return x


class LiteTransform(Transform):
    """Linear maps and stages, both listed from the finest resolution to the coarsest."""

    latent_scale: Tensor

    def __init__(self, resampler: type[nn.Conv2d | nn.ConvTranspose2d], depths: list[int]) -> None:
        super().__init__()
        order = 1 if resampler is nn.Conv2d else -1
        self.linear = nn.ModuleList([resampler(WIDTHS[0], WIDTHS[0], 3, 1, 1)])
        for widths in pairwise(WIDTHS):
            inputs, outputs = widths[::order]
            self.linear.append(resampler(inputs, outputs, 4, 2, 1))
        self.stages = nn.ModuleList(map(Stage, WIDTHS, depths, strict=True))
        # The latent is divided by this, so that the entropy model sees values near 1.
        self.register_buffer("latent_scale", torch.ones(WIDTHS[-1]))

    def _reach(self, level: int) -> int:
        return (len(list(self.stages[level].children())) + 1) * STRIDES[level + 1]


class Analysis(LiteTransform):
    def __init__(self) -> None:
        super().__init__(nn.Conv2d, [1, 2, 3])

    def sections(self) -> list[Section]:
        return [
            Section(partial(self._level, i), STRIDES[i], STRIDES[i + 1], self._reach(i))
            for i in (0, 1, 2)
        ]

    def _level(self, level: int, x: Tensor, quality: Tensor) -> Tensor:
        if level == 0:
            x = x.unflatten(2, (-1, PATCH)).unflatten(1, (-1, PATCH)).transpose(2, 3).flatten(3)
            x = (x - 0.5) * PIXEL_GAIN
        x = self.linear[level](x.permute(0, 3, 1, 2))
        x = self.stages[level](x, quality).permute(0, 2, 3, 1)
        return x / self.latent_scale if level == 2 else x


class Synthesis(LiteTransform):
    def __init__(self) -> None:
        super().__init__(nn.ConvTranspose2d, [2, 3, 4])

    def sections(self) -> list[Section]:
        return [
            Section(partial(self._level, i), STRIDES[i + 1], STRIDES[i], self._reach(i))
            for i in (2, 1, 0)
        ]

    def _level(self, level: int, x: Tensor, quality: Tensor) -> Tensor:
        if level == 2:
            x = x * self.latent_scale
        x = self.stages[level](x.permute(0, 3, 1, 2), quality)
        x = self.linear[level](x).permute(0, 2, 3, 1)
        if level == 0:
            x = x.to(quality.dtype) / PIXEL_GAIN + 0.5
            x = x.unflatten(3, (PATCH, PATCH, 3)).transpose(2, 3).flatten(3, 4).flatten(1, 2)
        return x
