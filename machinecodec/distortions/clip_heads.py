"""From what changed in CLIP's layers to one number. These are the parts that votes train."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .clip_input import GRID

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
    """Gives 0 for no change. `terms` has no weights, so a fit works them out only once."""

    architecture: str
    lambdas: tuple[float, float] | None = (0.6, 18.0)
    vote_scale = 20.0  # from a difference of two values to the logit of the vote share

    def terms(self, evidence: Evidence) -> Tensor:
        raise NotImplementedError

    def combine(self, terms: Tensor) -> Tensor:
        raise NotImplementedError

    def patch_map(self, evidence: Evidence) -> Tensor | None:
        return None

    def forward(self, evidence: Evidence) -> Tensor:
        return self.combine(self.terms(evidence))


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

    def _groups(self, evidence: Evidence) -> Tensor:
        return evidence.patches.unflatten(1, (GROUPS, -1)).mean(2)

    def _tokens(self, groups: Tensor) -> Tensor:
        return (groups * (self.group_weight / 2).softmax(0)).sum(-1)

    def terms(self, evidence: Evidence) -> Tensor:
        return torch.cat([self._groups(evidence).mean(2), evidence.embedding[:, None]], 1)

    def combine(self, terms: Tensor) -> Tensor:
        gate = (self.global_weight / 2).sigmoid()
        return gate * self._tokens(terms[:, :GROUPS]) + (1 - gate) * terms[:, GROUPS]

    def patch_map(self, evidence: Evidence) -> Tensor:
        return self._tokens(self._groups(evidence).mT)


class RichHead(Head):
    """The change in blocks 6 to 10, times a learned factor for how the change is spread.

    The factor is log-linear in the shares of each block, kind of patch and channel. The result
    stands under a logarithm, as votes part two mild distortions as surely as two harsh ones.
    """

    architecture = "mlclipsim-rich"
    lambdas = None  # it predicts votes; a codec could lower the factor alone
    _KNEE = 0.002  # below this the logarithm is linear
    _PATCH_KNEE = 0.01
    _BANDS = 4  # of salience
    _CHANNEL_FLOOR = 0.05  # of the mean channel's share
    _CHANNEL_SCALE = 0.07  # so that one penalty suits the many channels and the few other terms

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(BLOCKS * (self._BANDS + 2 + CHANNELS) + 1))
        self.log_gain = nn.Parameter(torch.zeros(()))

    def patch_map(self, evidence: Evidence) -> Tensor:
        return evidence.patches[:, 6:11].mean(1)

    def _pools(self, salience: Tensor) -> Tensor:
        """(batch, patches, pools): weights for each band of salience, and for the centre."""
        band = salience.argsort(1).argsort(1) * self._BANDS // salience.shape[1]
        distance = torch.linspace(-1, 1, GRID, device=salience.device).square()
        centre = (-2 * (distance[:, None] + distance)).exp().view(1, -1, 1)
        pools = torch.cat([F.one_hot(band, self._BANDS), centre.expand(len(band), -1, 1)], 2)
        return pools / pools.sum(1, keepdim=True)

    def terms(self, evidence: Evidence) -> Tensor:
        """The change, and then the logarithms that the factor weighs."""
        change = self.patch_map(evidence).mean(1, keepdim=True)
        softened = (evidence.patches / self._PATCH_KNEE).log1p() @ self._pools(evidence.salience)
        pooled = softened.flatten(1).expm1() * self._PATCH_KNEE
        parts = torch.cat([evidence.patches.mean(2), pooled, evidence.embedding[:, None]], 1)
        channels = evidence.channels + 1e-9  # no change is then an even one
        shares = (channels / channels.mean(2, keepdim=True)).flatten(1)
        by_part = ((parts + self._KNEE) / (change + self._KNEE)).log()
        by_channel = ((shares - 1) * (1 - self._CHANNEL_FLOOR)).log1p() * self._CHANNEL_SCALE
        return torch.cat([change, by_part, by_channel], 1)

    def combine(self, terms: Tensor) -> Tensor:
        # Bounded, as a line search on a few votes would overflow them.
        gain = self.log_gain.clamp(-5, 5).exp()
        # Divided, so that a larger gain evades no penalty.
        factor = (terms[:, 1:] @ self.weight / gain).clamp(-30, 30).exp()
        return (terms[:, 0] * factor / self._KNEE).log1p() * gain / 10


HEADS = {head.architecture: head for head in (PaperHead, RichHead)}
