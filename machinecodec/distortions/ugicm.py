"""UG-ICM's loss (Yin et al., arXiv 2501.04579): MSE for people, CLIP's embedding for machines."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..judges.linear_probe import read_probe
from .base import ByPreference
from .clip import clip_cosine
from .pixel import MSE

CLIP_WEIGHT = 1000  # the paper's 2.2 for the cosine against its 0.0022 for MSE


class WholePicture(ByPreference):
    """The first stage."""

    lambdas = MSE.lambdas

    def __init__(self) -> None:
        super().__init__()
        self.mse, self.clip = MSE(), clip_cosine()

    def for_people(self, reference: Tensor, distorted: Tensor) -> Tensor:
        return self.mse(reference, distorted)

    def for_machines(self, reference: Tensor, distorted: Tensor) -> Tensor:
        return CLIP_WEIGHT * self.clip(reference, distorted)


class ThreeScales(WholePicture):
    """The whole picture, a crop of half its sides, and its largest object on grey.

    Training folders have no masks, so the object is the largest class that the segmenter finds.
    """

    min_size = 2

    def __init__(self) -> None:
        super().__init__()
        self.segmenter = read_probe()

    def for_machines(self, reference: Tensor, distorted: Tensor) -> Tensor:
        pictures, mask = (reference, distorted), self._object(reference)
        crops = (_crops(x, reference) for x in pictures)
        objects = (torch.where(mask, x, 0.5) for x in pictures)
        whole = super().for_machines
        return (whole(*pictures) + whole(*crops) + whole(*objects)) / 3

    @torch.no_grad()
    def _object(self, reference: Tensor) -> Tensor:
        """All of a picture in which none is found."""
        x = F.interpolate(reference, (224, 224), mode="bilinear", antialias=True)
        labels = self.segmenter.head(self.segmenter.patch_features(x)).argmax(3)
        areas = F.one_hot(labels, len(self.segmenter.labels)).sum((1, 2))
        areas[:, 0] = 0  # the background, which then wins only if it is all there is
        found = labels == areas.argmax(1)[:, None, None]
        return F.interpolate(found[:, None].float(), reference.shape[2:], mode="bilinear") > 0.5


def _crops(pictures: Tensor, reference: Tensor) -> Tensor:
    """Each lies where a checksum of its reference says: random in effect, and repeatable."""
    height, width = (side // 2 for side in pictures.shape[2:])
    sums = (reference.detach() * 255).round().long().sum((1, 2, 3)).tolist()
    corners = [(total % (height + 1), total // (height + 1) % (width + 1)) for total in sums]
    pairs = zip(pictures, corners, strict=True)
    return torch.stack([x[:, top : top + height, left : left + width] for x, (top, left) in pairs])
