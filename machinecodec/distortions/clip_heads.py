"""From what changed in CLIP's layers to one number. These are the parts that votes train."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

BLOCKS = 12
GROUPS = 3
CHANNELS = 768


class Evidence(NamedTuple):
    """How a picture's CLIP features differ from its reference's, as 1 - cosine."""

    patches: Tensor  # (batch, blocks, patches)
    channels: Tensor  # (batch, blocks, channels): each channel's share of the mean over patches
    embedding: Tensor  # (batch,)
    salience: Tensor  # (batch, patches): the reference's last tokens' cosine with its class token


class Head(nn.Module):
    """Gives 0 for no change."""

    architecture: str
    lambdas = (0.6, 18.0)
    vote_scale = 20.0  # from a difference of two values to the logit of the vote share

    def patch_map(self, evidence: Evidence) -> Tensor | None:
        return None


class EmbeddingHead(Head):
    lambdas = (0.4, 16.0)

    def forward(self, evidence: Evidence) -> Tensor:
        return evidence.embedding


class PaperHead(Head):
    """1 - S, with the authors' names for the paper's w and b. Both start from 0."""

    architecture = "mlclipsim"

    def __init__(self) -> None:
        super().__init__()
        self.group_weight = nn.Parameter(torch.zeros(GROUPS))
        self.global_weight = nn.Parameter(torch.zeros(()))

    def patch_map(self, evidence: Evidence) -> Tensor:
        groups = evidence.patches.unflatten(1, (GROUPS, -1)).mean(2)
        return ((self.group_weight / 2).softmax(0)[:, None] * groups).sum(1)

    def forward(self, evidence: Evidence) -> Tensor:
        gate = (self.global_weight / 2).sigmoid()
        return gate * self.patch_map(evidence).mean(1) + (1 - gate) * evidence.embedding


class RichHead(Head):
    """Positive weights for each block, channel and patch, under a logarithm.

    Votes tell which of two distortions is worse however mild both are, and a logarithm makes
    differences between mild ones count as much as those between harsh ones.
    """

    architecture = "mlclipsim-rich"
    _KNEE = 0.002  # below this the logarithm is linear

    def __init__(self) -> None:
        super().__init__()
        self.mixture = nn.Parameter(torch.zeros(2 * BLOCKS + 1))
        self.channel_weight = nn.Parameter(torch.zeros(BLOCKS, CHANNELS))
        self.focus = nn.Parameter(torch.zeros(BLOCKS))
        self.log_gain = nn.Parameter(torch.zeros(()))

    def _weighted_patches(self, evidence: Evidence) -> Tensor:
        attention = (self.focus[:, None] * 5 * evidence.salience[:, None]).softmax(2)
        return evidence.patches * attention * attention.shape[2]

    def patch_map(self, evidence: Evidence) -> Tensor:
        weights = self.mixture[:BLOCKS].softmax(0)
        return (weights[:, None] * self._weighted_patches(evidence)).sum(1)

    def forward(self, evidence: Evidence) -> Tensor:
        by_patch = self._weighted_patches(evidence).mean(2)
        by_channel = (evidence.channels * self.channel_weight.exp()).sum(2)
        terms = torch.cat([by_patch, by_channel, evidence.embedding[:, None]], 1)
        mixed = (terms * self.mixture.softmax(0)).sum(1)
        return (mixed / self._KNEE).log1p() * self.log_gain.exp() / 10


HEADS = {head.architecture: head for head in (PaperHead, RichHead)}
