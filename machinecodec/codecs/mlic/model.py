"""MLIC++ as a CompressAI model: the network, with the densities that give its rate."""

from typing import TypedDict

import torch
from compressai.entropy_models import EntropyBottleneck, GaussianConditional
from compressai.models import CompressionModel
from compressai.ops import quantize_ste
from torch import Tensor

from ..quality import MIDDLE
from .architectures import FOR_MACHINES, build_network
from .network import Pass
from .rate import hyper_level


class Output(TypedDict):
    """CompressAI's convention. The likelihoods of y are listed pass by pass, not on their grid."""

    x_hat: Tensor
    likelihoods: dict[str, Tensor]


class MLICPlusPlus(CompressionModel):
    def __init__(self, architecture: str) -> None:
        super().__init__()
        self.architecture = architecture
        self.network = build_network(architecture)
        self.entropy_bottleneck = EntropyBottleneck(self.network.prior.z_channels, init_scale=1)
        self.gaussian_conditional = GaussianConditional(None)

    @property
    def z_medians(self) -> Tensor:
        return self.entropy_bottleneck.quantiles[:, 0, 1].detach()

    def z_likelihoods(self, z_in_steps: Tensor, step: Tensor) -> Tensor:
        """The density's mass in bins of width `step`, given as steps from the medians."""
        edges = torch.stack([z_in_steps - 0.5, z_in_steps + 0.5]) * step + self.z_medians
        by_channel = edges.reshape(-1, 1, edges.shape[-1]).permute(2, 1, 0)
        with torch.autocast(edges.device.type, enabled=False):
            logits = self.entropy_bottleneck._logits_cumulative(by_channel, stop_gradient=False)
        lower, upper = logits.permute(2, 1, 0).reshape(edges.shape)
        side = torch.where(lower + upper > 0, -1.0, 1.0)  # subtract in the tail nearer to 0
        mass = ((side * upper).sigmoid() - (side * lower).sigmoid()).abs()
        return self.entropy_bottleneck.likelihood_lower_bound(mass)

    def _for_rate(self, residuals: Tensor) -> Tensor:
        return residuals + torch.rand_like(residuals) - 0.5 if self.training else residuals.round()

    def forward(
        self, x: Tensor, quality: Tensor | float = MIDDLE, preference: Tensor | float = FOR_MACHINES
    ) -> Output:
        """`x` is (batch, 3, height, width), with sides a multiple of `network.side_multiple`."""
        quality, preference = (x.new_zeros(len(x)).add_(v) for v in (quality, preference))
        y = self.network.g_a(x.permute(0, 2, 3, 1), quality).to(x.dtype)
        return self.from_latent(y, quality, preference)

    def from_latent(self, y: Tensor, quality: Tensor, preference: Tensor) -> Output:
        """All that follows the analysis. `y` is (batch, rows, columns, channels)."""
        network, rate = self.network, self.network.prior.rate
        z_step = rate.z_step(hyper_level(quality))
        z_in_steps = (network.h_a(y) - self.z_medians) / z_step
        z_hat = quantize_ste(z_in_steps) * z_step + self.z_medians

        y_in_steps = y / rate.y_step(quality)
        residuals, scales = [], []

        def symbols(current: Pass) -> Tensor:
            residual = current.residuals(y_in_steps)
            residuals.append(residual.flatten(1))
            scales.append(current.scales.flatten(1))
            return quantize_ste(residual)

        y_hat = network.prior.walk(z_hat, y.shape[1:3], quality, symbols)
        gaussian = self.gaussian_conditional
        mass = gaussian._likelihood(self._for_rate(torch.cat(residuals, 1)), torch.cat(scales, 1))
        return {
            "x_hat": network.synthesise(y_hat, quality, preference).permute(0, 3, 1, 2).to(y.dtype),
            "likelihoods": {
                "y": gaussian.likelihood_lower_bound(mass),
                "z": self.z_likelihoods(self._for_rate(z_in_steps), z_step),
            },
        }
