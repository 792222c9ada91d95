"""Starting weights that make an untrained `lite` a working block-transform codec.

The linear stages start as the principal components of 4x4, 8x8 and 16x16 patches under a simple
model of photographs, and the residual blocks start at zero.
"""

import torch
from torch import Tensor, nn

from .lite_transforms import PATCH, PIXEL_GAIN, WIDTHS, GatedBlock, LiteTransform
from .network import Network

# Opponent colours: direction in RGB, variance, and the correlation of neighbouring pixels.
_COLOURS = (
    ((1.0, 1.0, 1.0), 0.17, 0.96),
    ((1.0, 0.0, -1.0), 0.012, 0.98),
    ((1.0, -2.0, 1.0), 0.003, 0.98),
)


def _principal_components(side: int, count: int) -> tuple[Tensor, Tensor]:
    """The strongest components, (count, side, side, 3), and their standard deviations."""
    span = torch.arange(side, dtype=torch.float64)
    pixels = torch.cartesian_prod(span, span)
    distances = torch.cdist(pixels, pixels)
    covariance = torch.zeros(3 * side**2, 3 * side**2, dtype=torch.float64)
    for rgb, variance, correlation in _COLOURS:
        colour = nn.functional.normalize(torch.tensor(rgb, dtype=torch.float64), dim=0)
        covariance += torch.kron(variance * correlation**distances, torch.outer(colour, colour))
    variances, vectors = torch.linalg.eigh(covariance)
    components = vectors.T.flip(0)[:count].reshape(count, side, side, 3)
    return components.float(), variances.flip(0)[:count].sqrt().float() * PIXEL_GAIN


def _start_block(block: GatedBlock, spread: Tensor) -> None:
    block.log_gain.knots.sub_(spread.log())
    nn.init.zeros_(block.project.weight)
    for layer in block.expand.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            layer.weight[:, 0, 1, 1] = 1
        elif isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)


@torch.no_grad()
def start(network: Network) -> None:
    kernels, spreads, finer = [], [], None
    for level, width in enumerate(WIDTHS):
        side = PATCH << level
        components, deviations = _principal_components(side, width)
        if finer is None:
            kernel = components.flatten(1)[:, :, None, None]
        else:
            quarters = components.reshape(width, 2, side // 2, 2, side // 2, 3)
            kernel = torch.einsum("oahbwc,ihwc->oiab", quarters, finer)
        kernels.append(nn.functional.pad(kernel, (1, 1, 1, 1)))
        spreads.append(deviations.clamp_min(1))
        finer = components

    for transform in (network.g_a, network.g_s):
        assert isinstance(transform, LiteTransform)
        for name, parameter in transform.named_parameters():
            if name.endswith("bias"):
                parameter.zero_()
        for level, (kernel, spread) in enumerate(zip(kernels, spreads, strict=True)):
            transform.linear[level].get_parameter("weight").copy_(kernel)
            for block in transform.stages[level].children():
                assert isinstance(block, GatedBlock)
                _start_block(block, spread)
        transform.latent_scale.copy_(spreads[-1])

    network.prior.rate.log_y_step.knots.sub_(spreads[-1].log())
    for layer in (*network.h_a.modules(), *network.prior.h_s.modules()):
        if isinstance(layer, nn.Conv2d):  # or z would start too small to survive rounding
            nn.init.kaiming_normal_(layer.weight)
