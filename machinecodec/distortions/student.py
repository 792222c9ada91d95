"""A small convolutional stand-in for ML-CLIPSim, whose gradients are cheap and smooth."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..hub import loading
from ..tensors import IMAGENET_COLOURS, channels_last, normalised, unit_length
from .base import Distortion
from .clip_input import PATCH, SIDE, squashed

ARCHITECTURE = "mlclipsim-fast"
TRUNK = "resnet18.a1_in1k"
_WIDTHS = (64, 128, 256)
_DEPTH = 2


class _Block(nn.Module):
    """ResNet's basic block, with its batch norms folded into the convolutions."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1)
        self.skip = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
        self.relu = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.relu(self.conv2(self.relu(self.conv1(x))) + self.skip(x))


class Student(Distortion):
    """Weighted distances between unit features of three stages, one for each 16x16 patch.

    Sides above 224 are squashed to 224, as for ML-CLIPSim; shorter ones are left as they are.
    """

    min_size = 32
    grid = PATCH
    lambdas = (0.6, 18.0)
    replayable = True
    largest_side: float = SIDE

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, _WIDTHS[0], 7, 2, 3)
        self.relu = nn.ReLU()
        self.stages = nn.ModuleList(
            nn.Sequential(_Block(inputs, width), *(_Block(width, width) for _ in range(_DEPTH - 1)))
            for inputs, width in zip((_WIDTHS[0], *_WIDTHS), _WIDTHS, strict=False)
        )
        self.log_channel_weight = nn.Parameter(torch.full([sum(_WIDTHS)], -2.5))
        self.log_patch_weight = nn.Conv2d(_WIDTHS[-1], len(_WIDTHS), 1)
        for parameter in self.log_patch_weight.parameters():
            nn.init.zeros_(parameter)
        channels_last(self)

    @classmethod
    def from_trunk(cls) -> Student:
        """Where fitting starts: the first three stages of a ResNet-18 trained on ImageNet."""
        with loading(f"timm/{TRUNK}"):
            import timm

            trunk = timm.create_model(TRUNK, pretrained=True).eval()
        student = cls()
        copies = [(student.stem, trunk.conv1, trunk.bn1)]
        own_blocks = [block for block in student.modules() if isinstance(block, _Block)]
        for own, block in zip(
            own_blocks, [*trunk.layer1, *trunk.layer2, *trunk.layer3], strict=True
        ):
            copies += [(own.conv1, block.conv1, block.bn1), (own.conv2, block.conv2, block.bn2)]
            if isinstance(own.skip, nn.Conv2d):
                copies.append((own.skip, block.downsample[0], block.downsample[1]))
        for target, conv, norm in copies:
            target.load_state_dict(nn.utils.fuse_conv_bn_eval(conv, norm).state_dict())
        return student

    def features(self, pictures: Tensor) -> list[Tensor]:
        height, width = (int(min(side, self.largest_side)) for side in pictures.shape[2:])
        x = squashed(pictures, (height, width))
        x = F.max_pool2d(self.relu(self.stem(normalised(x, *IMAGENET_COLOURS))), 3, 2, 1)
        found = []
        for stage in self.stages:
            x = stage(x)
            found.append(unit_length(x))
        return found

    def evidence_map(self, reference: list[Tensor], distorted: list[Tensor]) -> Tensor:
        weights = self.log_channel_weight.exp()[:, None, None].split(_WIDTHS)
        maps = [
            F.avg_pool2d(
                (w * (a - b).square()).sum(1, keepdim=True), PATCH // stride, ceil_mode=True
            )
            for w, a, b, stride in zip(weights, reference, distorted, (4, 8, 16), strict=True)
        ]
        return (torch.cat(maps, 1) * self.log_patch_weight(reference[-1]).float().exp()).sum(1)

    def compare(self, reference: list[Tensor], distorted: list[Tensor]) -> Tensor:
        return self.evidence_map(reference, distorted).mean((1, 2))
