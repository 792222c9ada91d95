"""One set of weights for every rate: vectors that are interpolated along the quality scale."""

import torch
from torch import Tensor, nn

from ..quality import HIGHEST, LOWEST, MIDDLE

KNOTS = HIGHEST - LOWEST + 1
# The hyperprior has stored tables, so its step takes this many values and no others.
HYPER_LEVELS = 2 * KNOTS - 1
# A unit of quality multiplies lambda by about e; for MSE the best step goes as lambda ** -0.5.
LOG_STEP_SLOPE = -0.5


class QualityVector(nn.Module):
    """A learned vector at each whole quality, and straight lines between. Zero at the middle."""

    def __init__(self, channels: int, slope: float = 0.0) -> None:
        super().__init__()
        start = (torch.arange(LOWEST, HIGHEST + 1) - MIDDLE) * slope
        self.knots = nn.Parameter(start[:, None].repeat(1, channels))

    def forward(self, quality: Tensor) -> Tensor:
        """(batch,) to (batch, 1, 1, channels)."""
        at = torch.arange(LOWEST, HIGHEST + 1, device=quality.device)
        shares = (1 - (quality[:, None] - at).abs()).clamp_min(0).to(self.knots.dtype)
        return (shares[:, :, None] * self.knots).sum(1)[:, None, None]


def hyper_level(quality: Tensor) -> Tensor:
    return ((quality - LOWEST) * 2).round().long()


class RateControl(nn.Module):
    """Quantisation steps for y and z, and a shift that tells the entropy model the quality.

    Untrained, it changes nothing at the middle quality, where published weights therefore run.
    """

    def __init__(self, y_channels: int, z_channels: int, hyper_channels: int) -> None:
        super().__init__()
        self.log_y_step = QualityVector(y_channels, LOG_STEP_SLOPE)
        self.log_z_step = QualityVector(z_channels, LOG_STEP_SLOPE)
        self.hyper_shift = QualityVector(hyper_channels)

    def y_step(self, quality: Tensor) -> Tensor:
        return self.log_y_step(quality).exp()

    def z_step(self, level: Tensor) -> Tensor:
        return self.log_z_step(LOWEST + level / 2).exp()
