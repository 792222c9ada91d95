"""`lite`: MLIC++'s entropy model with few slices and narrow contexts, between light transforms."""

import torch
from torch import Tensor, nn

from .checkerboard import Checkerboard
from .contexts import InterContext, IntraContext, LocalContext
from .layers import Conv, Depthwise, Subpixel, conv_stack, separable_mlp, with_gelu
from .lite_transforms import WIDTHS, Analysis, Synthesis
from .network import HalfModel, Network, Prior, SliceModel

# Channels start out in order of energy, so the early slices are narrow and the sparse last is wide.
SLICES = (16, 32, 48, 96)
Z_CHANNELS = 64
HYPER = 96
ATTENTION = 16
LOCAL = 64
CHANNEL = 64
MAX_LOG_SCALE = 8.0
SYNTHESIS_INPUTS = WIDTHS[::-1]


class ShortcutLocalContext(LocalContext):
    """Adds a linear map of the 12 nearest anchors, whose magnitudes the layer norm discards."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, ATTENTION, LOCAL, window=3)
        self.shortcut = nn.Linear(12 * inputs, LOCAL)

    def forward(self, anchors: Tensor, board: Checkerboard) -> Tensor:
        nearest = board.others.windows(anchors, 5, every=2).flatten(2)
        return super().forward(anchors, board) + self.shortcut(nearest)


class LogScaleParameters(nn.Module):
    """Entropy parameters whose scales are learned as logarithms, as they span many octaves."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layers = conv_stack([inputs, 128, 128, 2 * width], 1)

    def forward(self, contexts: Tensor) -> Tensor:
        log_scales, means = self.layers(contexts).to(contexts.dtype).chunk(2, -1)
        return torch.cat([log_scales.clamp_max(MAX_LOG_SCALE).exp(), means], -1)


def _slice(index: int) -> SliceModel:
    width, done = SLICES[index], sum(SLICES[:index])

    def half(contexts: int) -> HalfModel:
        lrp = separable_mlp(HYPER // 2 + done + width, 32, width)
        return HalfModel(LogScaleParameters(HYPER + contexts, width), lrp)

    local = ShortcutLocalContext(width)
    if index == 0:
        return SliceModel(width, half(0), half(LOCAL), local)
    return SliceModel(
        width,
        half(ATTENTION + CHANNEL),
        half(2 * ATTENTION + CHANNEL + LOCAL),
        local,
        IntraContext(SLICES[index - 1], width, ATTENTION, ATTENTION, kernel=1),
        [
            InterContext(done, ATTENTION, 1, ATTENTION, kernel=1),
            with_gelu(Conv(done, CHANNEL, 3), Depthwise(CHANNEL), Conv(CHANNEL, CHANNEL)),
        ],
    )


def build() -> Network:
    h_a = with_gelu(Conv(sum(SLICES), 128), Conv(128, 96, 3, 2), Conv(96, Z_CHANNELS, 3, 2))
    h_s = with_gelu(
        Subpixel(Z_CHANNELS, 64), Conv(64, 96, 3), Subpixel(96, HYPER, 1), Depthwise(HYPER)
    )
    prior = Prior(h_s, [_slice(index) for index in range(len(SLICES))], Z_CHANNELS, HYPER)
    return Network(Analysis(), Synthesis(), h_a, prior, side_multiple=16)
