"""The loss: bpp + lambda x distortion, with each crop at its own quality."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ...distortions.base import ByPreference, Distortion
from ...errors import MachineCodecError
from ..mlic.model import Output
from ..quality import HIGHEST, LOWEST, MIDDLE, STEPS_PER_UNIT


def shifted_alike(reference: Tensor, distorted: Tensor, grid: int) -> tuple[Tensor, Tensor]:
    """Each pair moved by its own random offset of up to half of `grid`, with mirrored edges."""
    if grid == 1:
        return reference, distorted
    for axis in (2, 3):
        last, device = reference.shape[axis] - 1, reference.device
        offsets = torch.randint(-(grid // 2), grid // 2 + 1, (len(reference), 1), device=device)
        places = last - (last - (torch.arange(last + 1, device=device) + offsets).abs()).abs()
        index = places[:, None].unsqueeze(5 - axis).expand_as(reference)
        reference, distorted = reference.gather(axis, index), distorted.gather(axis, index)
    return reference, distorted


@dataclass(frozen=True)
class Objective:
    distortion: Distortion
    lambdas: tuple[float, float]  # at the two ends of the quality scale
    qualities: tuple[float, float]

    @classmethod
    def create(
        cls,
        distortion: Distortion,
        lambdas: tuple[float, ...] | None,
        start_qualities: tuple[float, float],
    ) -> Objective:
        """`start_qualities` are those that the starting weights were trained for."""
        usual = distortion.lambdas
        if (lambdas := lambdas or usual) is None:
            raise MachineCodecError("this distortion has no lambdas of its own; give --lambda")
        if lambdas[0] < lambdas[-1]:
            return cls(distortion, (lambdas[0], lambdas[-1]), (LOWEST, HIGHEST))
        # One rate: start from the quality that is nearest to it already.
        quality = float(MIDDLE)
        if usual is not None:
            share = math.log(lambdas[0] / usual[0]) / math.log(usual[1] / usual[0])
            quality = round((LOWEST + (HIGHEST - LOWEST) * share) * STEPS_PER_UNIT) / STEPS_PER_UNIT
        quality = min(max(quality, start_qualities[0]), start_qualities[1])
        return cls(distortion, (lambdas[0], lambdas[0]), (quality, quality))

    def _draw_qualities(self, count: int, device: torch.device) -> Tensor:
        """Spread evenly over the range, and a little past it so that the ends are trained too."""
        low, high = self.qualities
        shares = (torch.arange(count, device=device) + torch.rand(count, device=device)) / count
        return low + (high - low) * (1.1 * shares - 0.05).clamp(0, 1)

    def __call__(self, model: Callable[..., Output], x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The batch's loss, bpp and distortion."""
        quality = self._draw_qualities(len(x), x.device)
        if isinstance(self.distortion, ByPreference):
            preference = ((torch.arange(len(x)) + torch.randint(2, ())) % 2).to(x)
            output = model(x, quality, preference)
            distortion = self.distortion.as_preferred(x, output["x_hat"], preference)
        else:
            output = model(x, quality)
            pair = shifted_alike(x, output["x_hat"], self.distortion.grid)
            distortion = self.distortion(*pair).float()
        bits = [-mass.log2().flatten(1).sum(1) for mass in output["likelihoods"].values()]
        bpp = torch.stack(bits).sum(0) / (x.shape[2] * x.shape[3])
        low, high = self.lambdas
        weight = low * (high / low) ** ((quality - LOWEST) / (HIGHEST - LOWEST))
        # BD-Rate counts relative savings, so the costly high qualities must not drown out the rest.
        balance = 2 ** ((sum(self.qualities) / 2 - quality) / 2)
        return (balance * (bpp + weight * distortion)).mean(), bpp.mean(), distortion.mean()
