"""Between a trainable MLIC++ and its checkpoint."""

from typing import Any

import torch
from torch import Tensor

from ..codecs.mlic.architectures import LITE, size_of
from ..codecs.mlic.model import MLICPlusPlus
from ..codecs.mlic.rate import HYPER_LEVELS
from ..codecs.mlic.tables import SCALES, pack_tables
from .store import Card, Checkpoint, learned_tensors, load_learned

_Z_RADIUS = 255
_Y_RADIUS_IN_SCALES = 6


def restore(checkpoint: Checkpoint) -> MLICPlusPlus:
    model = MLICPlusPlus(checkpoint.card.architecture)
    learned = {k: v for k, v in checkpoint.tensors.items() if not k.startswith("tables.")}
    load_learned(model, learned, "the checkpoint")
    return model


@torch.no_grad()
def export(
    model: MLICPlusPlus,
    qualities: tuple[float, float],
    history: list[dict[str, Any]],
    least_scale: float = 1.0,
) -> Checkpoint:
    """The model's weights, with coding tables made from its densities as they are now."""
    tensors = learned_tensors(model)
    if size_of(model.architecture) == LITE:  # halves the file, at no measurable cost
        tensors = {k: v.half() if k.endswith(".weight") else v for k, v in tensors.items()}
    for name, masses in (("y", _y_masses(model)), ("z", _z_masses(model))):
        tensors[f"tables.{name}.masses"], tensors[f"tables.{name}.lengths"] = pack_tables(masses)
    card = Card("codec", model.architecture, qualities, history, least_scale=least_scale)
    return Checkpoint.sealed(card, tensors)


def _y_masses(model: MLICPlusPlus) -> list[Tensor]:
    masses = []
    for scale in SCALES.to(model.z_medians.device):
        radius = int((scale * _Y_RADIUS_IN_SCALES).ceil())
        values = torch.arange(-radius, radius + 1).to(scale)
        masses.append(model.gaussian_conditional._likelihood(values, scale.expand_as(values)))
    return masses


def _z_masses(model: MLICPlusPlus) -> list[Tensor]:
    """One table for each level and channel, the channel changing fastest."""
    device = model.z_medians.device
    steps = model.network.prior.rate.z_step(torch.arange(HYPER_LEVELS, device=device))
    values = torch.arange(-_Z_RADIUS, _Z_RADIUS + 1.0, device=device)
    table = model.z_likelihoods(values[None, :, None], steps[:, 0]).mT.flatten(0, 1)
    radii = ((table > 1e-6) * values.abs()).amax(1).int().tolist()
    return [row[_Z_RADIUS - r : _Z_RADIUS + r + 1] for row, r in zip(table, radii, strict=True)]
