"""The network at any size, and the one walk over its slices.

Nothing here imports CompressAI, which takes seconds: coding a file needs only this module and the
stored tables. `model.py` adds the densities that training needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from .checkerboard import Checkerboard, Half
from .preference import PreferenceBiases
from .rate import RateControl
from .transform import Transform

LATENT_STRIDE = 16
HYPER_STRIDE = 4


@dataclass(frozen=True)
class Pass:
    """Half of one slice, and its Gaussians, in quantisation steps: (batch, positions, channels)."""

    channels: slice
    half: Half
    scales: Tensor
    means: Tensor

    def residuals(self, y_in_steps: Tensor) -> Tensor:
        """What this pass has to round."""
        return self.half.take(y_in_steps[..., self.channels]) - self.means


class SymbolSource(Protocol):
    """Gives a pass's rounded residuals: training and encoding round y, decoding reads the file."""

    def __call__(self, current: Pass, /) -> Tensor: ...


class HalfModel(nn.Module):
    """Predicts the Gaussians of half a slice, and then corrects what rounding did to it."""

    def __init__(self, entropy_parameters: nn.Module, lrp: nn.Module) -> None:
        super().__init__()
        self.entropy_parameters = entropy_parameters
        self.lrp = lrp


class SliceModel(nn.Module):
    """The parts that serve one slice. The first slice has only the local context."""

    def __init__(
        self,
        width: int,
        anchor: HalfModel,
        nonanchor: HalfModel,
        local: nn.Module,
        intra: nn.Module | None = None,
        from_done: Sequence[nn.Module] = (),
    ) -> None:
        super().__init__()
        self.width = width
        self.anchor = anchor
        self.nonanchor = nonanchor
        self.local = local
        self.intra = intra
        self.from_done = nn.ModuleList(from_done)  # the inter and the channel context


class Prior(nn.Module):
    """All that encoder and decoder must compute alike: from rounded z and symbols to y_hat."""

    def __init__(
        self, h_s: nn.Module, slices: Sequence[SliceModel], z_channels: int, hyper_channels: int
    ) -> None:
        super().__init__()
        self.h_s = h_s
        self.slices = nn.ModuleList(slices)
        self.z_channels = z_channels
        self.y_channels = sum(model.width for model in slices)
        self.rate = RateControl(self.y_channels, z_channels, hyper_channels)

    def walk(
        self, z_hat: Tensor, size: Sequence[int], quality: Tensor, symbols: SymbolSource
    ) -> Tensor:
        """Goes through the slices, anchors first, and returns y_hat, of `size` (rows, columns)."""
        rows, columns = size
        board = Checkerboard(rows, columns, z_hat.device)
        steps = self.rate.y_step(quality)
        hyper = self.h_s(z_hat)[:, :rows, :columns] + self.rate.hyper_shift(quality)
        hyper_means = hyper[..., hyper.shape[-1] // 2 :]
        done: list[Tensor] = []

        def finish(
            model: HalfModel, half: Half, contexts: list[Tensor], channels: slice, known: Tensor
        ) -> Tensor:
            step = steps[:, 0, :, channels]
            predicted = model.entropy_parameters(torch.cat(contexts, -1))
            scales, means = (part / step for part in predicted.chunk(2, -1))
            rounded = symbols(Pass(channels, half, scales, means))
            known = known + half.spread((rounded + means) * step)
            correction = half.take(model.lrp(torch.cat([hyper_means, *done, known], -1)))
            return known + half.spread(0.5 * correction.tanh() * step)

        start = 0
        for model in self.slices:
            assert isinstance(model, SliceModel)
            channels = slice(start, start := start + model.width)
            finished = torch.cat(done, -1) if done else None
            shared = [*(context(finished) for context in model.from_done), hyper]

            contexts = [board.anchors.take(grid) for grid in shared]
            empty = hyper.new_zeros(*hyper.shape[:3], model.width)
            anchors = finish(model.anchor, board.anchors, contexts, channels, empty)

            if model.intra is not None:
                shared.insert(0, model.intra(done[-1], anchors, board))
            contexts = [model.local(anchors, board), *map(board.others.take, shared)]
            done.append(finish(model.nonanchor, board.others, contexts, channels, anchors))
        return torch.cat(done, -1)


class Network(nn.Module):
    """The transforms around a prior. Every tensor is (batch, rows, columns, channels)."""

    def __init__(
        self, g_a: Transform, g_s: Transform, h_a: nn.Module, prior: Prior, side_multiple: int
    ) -> None:
        super().__init__()
        self.g_a = g_a
        self.g_s = g_s
        self.h_a = h_a
        self.prior = prior
        self.side_multiple = side_multiple
        self.preference: PreferenceBiases | None = None

    def synthesise(
        self, y_hat: Tensor, quality: Tensor, preference: Tensor, tiled: bool = False
    ) -> Tensor:
        biases = () if self.preference is None else self.preference(preference)
        return self.g_s(y_hat, quality, tiled, biases)
