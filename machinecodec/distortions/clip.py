"""ML-CLIPSim (Ding et al., 2026), and the plain cosine of CLIP embeddings."""

from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..hub import loading
from ..tensors import normalised
from .base import Distortion
from .clip_heads import EmbeddingHead, Evidence, Head
from .clip_input import GRID, PATCH, SIDE, squashed, window_starts
from .fitted import read_head

# OpenAI's weights need QuickGELU. Plain "ViT-B-16" would take them, and give other features.
ARCHITECTURE, WEIGHTS = "ViT-B-16-quickgelu", "openai"


class Tokens(NamedTuple):
    """Unit vectors, for one window of each picture."""

    patches: list[Tensor]  # for each block, (batch, patches, channels)
    embedding: Tensor
    salience: Tensor


class Backbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        with loading(f"CLIP {ARCHITECTURE} (timm/vit_base_patch16_clip_224.openai)"):
            import open_clip

            self.visual = open_clip.create_model(ARCHITECTURE, WEIGHTS).visual
        self._colours = (open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
        self.eval().requires_grad_(False)

    def forward(self, pictures: Tensor) -> Tokens:
        out = self.visual.forward_intermediates(
            normalised(pictures, *self._colours), output_fmt="NLC", output_extra_tokens=True
        )
        patches = [F.normalize(tokens.float(), dim=2) for tokens in out["image_intermediates"]]
        class_token = F.normalize(out["image_intermediates_prefix"][-1].float(), dim=2)
        embedding = F.normalize(out["image_features"].float(), dim=1)
        return Tokens(patches, embedding, (patches[-1] * class_token).sum(2))


def evidence(reference: Tokens, distorted: Tokens) -> Evidence:
    """For unit vectors, 1 - cosine is half the squared distance, which is exactly 0 if equal."""
    patches, channels = [], []
    for a, b in zip(reference.patches, distorted.patches, strict=True):
        change = (a - b).square()
        patches.append(change.sum(2) / 2)
        channels.append(change.mean(1) / 2)
    embedding = (reference.embedding - distorted.embedding).square().sum(1) / 2
    salience = reference.salience.expand(len(embedding), -1)
    return Evidence(torch.stack(patches, 1), torch.stack(channels, 1), embedding, salience)


class Windows(NamedTuple):
    size: tuple[int, int]
    corners: list[tuple[int, int]]
    tokens: list[Tokens]


class ClipDistance(Distortion):
    """A head on frozen CLIP. If `native`, the mean over 224x224 windows that cover the picture."""

    replayable = True

    def __init__(self, head: Head, native: bool = False) -> None:
        super().__init__()
        self.backbone, self.head, self.native = Backbone(), head, native
        self.lambdas = head.lambdas
        if native:
            self.max_pixels = 16_000_000  # the features take 0.3 GB a megapixel

    def features(self, pictures: Tensor) -> Windows:
        height, width = (max(SIDE, side) if self.native else SIDE for side in pictures.shape[2:])
        x = squashed(pictures, (height, width))
        corners = list(product(window_starts(height), window_starts(width)))
        tokens = [self.backbone(x[..., r : r + SIDE, c : c + SIDE]) for r, c in corners]
        return Windows((height, width), corners, tokens)

    def compare(self, reference: Windows, distorted: Windows) -> Tensor:
        changes = map(evidence, reference.tokens, distorted.tokens, strict=True)
        return torch.stack([self.head(change) for change in changes]).mean(0)

    def evidence_map(self, reference: Windows, distorted: Windows) -> Tensor | None:
        first = distorted.tokens[0].embedding
        total = first.new_zeros(len(first), *reference.size)
        count = torch.zeros_like(total)
        changes = map(evidence, reference.tokens, distorted.tokens, strict=True)
        for (r, c), change in zip(reference.corners, changes, strict=True):
            if (patches := self.head.patch_map(change)) is None:
                return None
            grid = patches.view(-1, 1, GRID, GRID)
            window = (slice(None), slice(r, r + SIDE), slice(c, c + SIDE))
            total[window] += F.interpolate(grid, scale_factor=PATCH, mode="bilinear")[:, 0]
            count[window] += 1
        return total / count


def clip_cosine() -> ClipDistance:
    return ClipDistance(EmbeddingHead())


def mlclipsim() -> ClipDistance:
    return ClipDistance(read_head("mlclipsim"))


def mlclipsim_native() -> ClipDistance:
    return ClipDistance(read_head("mlclipsim"), native=True)
