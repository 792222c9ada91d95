"""MLIC++ at the published size, in its 2023 and 2024 variants."""

from functools import partial

import torch
import torch.nn.functional as F
from compressai.layers import GDN
from torch import Tensor, nn

from . import winograd
from .contexts import InterContext, IntraContext, LocalContext
from .layers import Conv, Subpixel, conv_stack, with_gelu
from .network import HalfModel, Network, Prior, SliceModel
from .transform import Section, Transform

N = 192
M = 320
SLICE = 32
SYNTHESIS_INPUTS = (M, N, N)


class Planar(nn.Conv2d):
    """A convolution of (batch, channels, rows, columns), which NNPACK wants stored that way."""

    _FEW_POSITIONS = 2048

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=kernel // 2)

    def forward(self, x: Tensor) -> Tensor:
        large = x[0, 0].numel() > self._FEW_POSITIONS and x.dtype == torch.float32
        if not (large and winograd.is_coding(x)):
            return super().forward(x)
        unstrided_3x3 = (self.kernel_size, self.stride) == ((3, 3), (1, 1))
        if not winograd.nnpack_pays():
            if unstrided_3x3 and self.out_channels >= N:
                return winograd.along_columns(x, self.weight, self.bias)
            return super().forward(x)
        if unstrided_3x3:
            return winograd.by_nnpack(x, self.weight, self.bias)
        weight = self.weight.clone(memory_format=torch.contiguous_format)
        return self._conv_forward(x.contiguous(), weight, self.bias)


def _subpixel(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Planar(inputs, 4 * outputs), nn.PixelShuffle(2))


class Plain(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = Planar(inputs, outputs)
        self.conv2 = Planar(outputs, outputs)
        self.skip = nn.Identity() if inputs == outputs else Planar(inputs, outputs, kernel=1)

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(self.conv2(F.gelu(self.conv1(x)))).add_(self.skip(x))


class Down(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.conv1 = Planar(inputs, N, stride=2)
        self.conv2 = Planar(N, N)
        self.gdn = GDN(N)
        self.skip = Planar(inputs, N, kernel=1)

    def forward(self, x: Tensor) -> Tensor:
        # Sliced, as a strided 1x1 convolution of three channels corrupts memory in oneDNN.
        skipped = self.skip(x[..., ::2, ::2])
        return self.gdn(self.conv2(F.gelu(self.conv1(x)))).add_(skipped)


class Up(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.subpel_conv = _subpixel(inputs, N)
        self.conv = Planar(N, N)
        self.igdn = GDN(N, inverse=True)
        self.upsample = _subpixel(inputs, N)

    def forward(self, x: Tensor) -> Tensor:
        return self.igdn(self.conv(F.gelu(self.subpel_conv(x)))).add_(self.upsample(x))


class PaperTransform(Transform):
    """The published transforms are the same at every quality."""

    def __init__(self, layers: list[nn.Module], cuts: list[tuple[slice, int, int, int]]) -> None:
        """Each cut gives a section's layers, and then its strides and reach."""
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self._cuts = cuts

    def sections(self) -> list[Section]:
        return [Section(partial(self._run, layers), *geometry) for layers, *geometry in self._cuts]

    def _run(self, layers: slice, x: Tensor, quality: Tensor) -> Tensor:
        return self.layers[layers](x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def _half(context_channels: int, done: int, year: int) -> HalfModel:
    inputs = M + done + SLICE
    hidden = [224, 128] if year == 2024 else [SLICE + (M + done) * k // 4 for k in (3, 2, 1)]
    return HalfModel(
        conv_stack([context_channels, 320, 256, 128, 2 * SLICE], 1),
        conv_stack([inputs, *hidden, SLICE], 3),
    )


def _slice(index: int, year: int) -> SliceModel:
    done = index * SLICE
    local = LocalContext(SLICE, SLICE, 64, window=5)
    if index == 0:
        return SliceModel(SLICE, _half(2 * M, 0, year), _half(2 * M + 64, 0, year), local)
    return SliceModel(
        SLICE,
        _half(2 * M + 192, done, year),
        _half(2 * M + 320, done, year),
        local,
        IntraContext(SLICE, SLICE, SLICE, 64, kernel=5),
        [InterContext(done, done, index, 64, kernel=5), conv_stack([done, 192, 128, 128], 3)],
    )


def build(year: int) -> Network:
    first = M if year == 2024 else N
    down = [block for inputs in (3, N, N) for block in (Down(inputs), Plain(N, N))]
    up = [block for inputs in (first, N, N) for block in (Up(inputs), Plain(N, N))]
    g_a = PaperTransform(
        [*down, Planar(N, M, stride=2)], [(slice(3), 1, 4, 16), (slice(3, 7), 4, 16, 48)]
    )
    g_s = PaperTransform(
        [Plain(M, first), *up, _subpixel(N, 3)],
        [(slice(3), 16, 8, 80), (slice(3, 5), 8, 4, 24), (slice(5, 8), 4, 1, 12)],
    )
    h_a = with_gelu(Conv(M, N, 3), *(Conv(N, N, 3, stride) for stride in (1, 2, 1, 2)))
    h_s = with_gelu(
        Conv(N, M, 3), Subpixel(M, M), Conv(M, 480, 3), Subpixel(480, 480), Conv(480, 2 * M, 3)
    )
    prior = Prior(h_s, [_slice(index, year) for index in range(M // SLICE)], N, 2 * M)
    return Network(g_a, g_s, h_a, prior, side_multiple=64)
