"""UG-ICM's decoder (Yin et al., arXiv 2501.04579): one file gives pictures for people or models."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

_FREQUENCIES = 8
_HIDDEN = 128


class PreferenceBiases(nn.Module):
    """From a preference to a bias for each channel that enters each section of the synthesis."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self._widths = list(widths)
        last = nn.Linear(_HIDDEN, sum(widths))
        for parameter in last.parameters():  # so that adding it to trained weights changes nothing
            nn.init.zeros_(parameter)
        self.mlp = nn.Sequential(nn.Linear(2 * _FREQUENCIES, _HIDDEN), nn.GELU(), last)

    def forward(self, preference: Tensor) -> Sequence[Tensor]:
        angles = preference[:, None] * torch.logspace(-1, 1, _FREQUENCIES).to(preference)
        biases = self.mlp(torch.cat([angles.sin(), angles.cos()], 1))
        return biases[:, None, None].split(self._widths, -1)
