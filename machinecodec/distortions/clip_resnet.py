"""Patch tokens compared as ML-CLIPSim compares them, but on CLIP's convolutional image encoder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..hub import loading
from ..tensors import channels_last, normalised, unit_length
from .base import Distortion
from .clip_input import clamped
from .smoothing import smoothed

_STAGES = (2, 3)  # at 1/8 and 1/16


class ClipResNet(Distortion):
    """The squared distance between unit features, summed over two stages, at any size."""

    min_size = grid = 16
    max_pixels = 4_200_000
    lambdas = (1.8, 54.0)
    replayable = True

    def __init__(self, name: str = "resnet50_clip.openai") -> None:
        super().__init__()
        with loading(f"timm/{name}"):
            import timm

            trunk = timm.create_model(name, True, features_only=True, out_indices=_STAGES).eval()
        for part in list(trunk.modules()):
            if isinstance(part, timm.layers.ConvNormAct):
                part.conv, part.bn = nn.utils.fuse_conv_bn_eval(part.conv, part.bn), part.bn.act
            elif isinstance(part, nn.AvgPool2d):
                part.ceil_mode = True  # as in the shortcuts, or odd sides would not match theirs
        self.trunk = smoothed(channels_last(trunk))
        self._colours = trunk.pretrained_cfg["mean"], trunk.pretrained_cfg["std"]

    def features(self, pictures: Tensor) -> list[Tensor]:
        x = normalised(clamped(pictures), *self._colours)
        return list(map(unit_length, self.trunk(x.contiguous(memory_format=torch.channels_last))))

    def evidence_map(self, reference: list[Tensor], distorted: list[Tensor]) -> Tensor:
        fine, coarse = ((a - b).square().sum(1) for a, b in zip(reference, distorted, strict=True))
        return F.avg_pool2d(fine, 2, ceil_mode=True) + coarse

    def compare(self, reference: list[Tensor], distorted: list[Tensor]) -> Tensor:
        return self.evidence_map(reference, distorted).mean((1, 2))


def imagenet_resnet() -> ClipResNet:
    distortion = ClipResNet("resnet50.a1_in1k")
    distortion.lambdas = (0.2, 6.0)
    return distortion
