"""Distortions that need no network."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .base import Distortion

MAX_PSNR = 100.0  # of identical pictures, so that means and JSON stay finite


def psnr(mse: float) -> float:
    """From a value of `MSE`."""
    return min(MAX_PSNR, 10 * math.log10(255**2 / mse)) if mse > 0 else MAX_PSNR


class MSE(Distortion):
    """Mean squared error in 8-bit levels, to which the literature's lambdas refer."""

    lambdas = (0.00032, 0.03)
    replayable = True

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        return (reference - distorted).square().mean((1, 2, 3)) * 255**2

    def evidence_map(self, reference: Tensor, distorted: Tensor) -> Tensor:
        return (reference - distorted).square().mean(1)


class Periodic(Distortion):
    """The mean square, in 8-bit levels, of the error's part that repeats with the latent's grid."""

    min_size = _PERIOD = 16
    replayable = True

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        rows, columns = (side // self._PERIOD for side in reference.shape[2:])
        error = (reference - distorted)[..., : rows * self._PERIOD, : columns * self._PERIOD]
        blocks = error.unflatten(3, (columns, -1)).unflatten(2, (rows, -1))
        return blocks.mean((2, 4)).square().mean((1, 2, 3)) * 255**2


class MSSSIM(Distortion):
    """1 - MS-SSIM (Wang et al., 2003), averaged over R, G and B as compression papers do."""

    min_size = 161
    lambdas = (0.8, 64.0)
    replayable = True
    _EXPONENTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
    _FLOOR = 1e-4  # a fractional power has no finite slope at 0

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        x, y = reference - 0.5, distorted - 0.5  # centred, for less cancellation in the variances
        similarity = x.new_ones(x.shape[:2])
        for scale, exponent in enumerate(self._EXPONENTS):
            if scale:
                odd = (x.shape[3] % 2, 0, x.shape[2] % 2, 0)
                x, y = (F.avg_pool2d(F.pad(t, odd, value=-0.5), 2) for t in (x, y))
            moments = _blur(torch.cat([x, y, x * x + y * y, (x - y).square()], 1))
            mean_x, mean_y, squares, error = moments.chunk(4, 1)
            shift = (mean_x - mean_y).square()
            term = 1 - (error - shift) / (squares - mean_x**2 - mean_y**2 + 0.03**2)
            if scale == len(self._EXPONENTS) - 1:
                term = term * (1 - shift / ((mean_x + 0.5) ** 2 + (mean_y + 0.5) ** 2 + 0.01**2))
            similarity = similarity * term.mean((2, 3)).clamp_min(self._FLOOR) ** exponent
        return 1 - similarity.mean(1)


def _blur(x: Tensor) -> Tensor:
    """An 11x11 Gaussian of sigma 1.5, without padding."""
    channels = x.shape[1]
    span = torch.arange(-5, 6, dtype=x.dtype, device=x.device)
    taps = (span.square() / (-2 * 1.5**2)).softmax(0).repeat(channels, 1, 1, 1)
    with torch.autocast(x.device.type, enabled=False):
        return F.conv2d(F.conv2d(x, taps, groups=channels), taps.mT, groups=channels)
