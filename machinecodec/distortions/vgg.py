"""LPIPS and DISTS. Their learned weights come from their authors' packages, VGG16 from timm."""

from importlib.metadata import distribution

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..hub import loading
from ..tensors import IMAGENET_COLOURS, channels_last, normalised
from .base import Distortion

VGG16 = "vgg16.tv_in1k"
_STAGES = (slice(0, 4), slice(5, 9), slice(10, 16), slice(17, 23), slice(24, 30))
_WIDTHS = (64, 128, 256, 512, 512)


def _packaged(package: str, file: str) -> dict[str, Tensor]:
    """The file is too old for `weights_only`, and is trusted as its installed package is."""
    return torch.load(str(distribution(package).locate_file(file)), "cpu", weights_only=False)


class _OnVgg(Distortion):
    min_size = grid = 16
    max_pixels = 4_200_000  # the features take about 1.5 GB a megapixel

    def __init__(self) -> None:
        super().__init__()
        with loading(f"timm/{VGG16}"):
            import timm

            with torch.device("meta"):  # random weights for its 120 M head would take seconds
                vgg = timm.create_model(VGG16)
            layers = vgg.features
            state = timm.models.load_state_dict_from_hf(vgg.pretrained_cfg["hf_hub_id"])
            layers.load_state_dict(
                {k: state[f"features.{k}"] for k in layers.state_dict()}, assign=True
            )
        self.stages = channels_last(nn.ModuleList(layers[stage] for stage in _STAGES))

    def pool(self, x: Tensor) -> Tensor:
        return F.max_pool2d(x, 2)

    def activations(self, pictures: Tensor) -> list[Tensor]:
        x, found = normalised(pictures, *IMAGENET_COLOURS), []
        for number, stage in enumerate(self.stages):
            x = stage(self.pool(x) if number else x).to(pictures.dtype)
            found.append(x)
        return found


class LPIPS(_OnVgg):
    """Zhang et al., 2018, version 0.1, at the picture's own size."""

    lambdas = (0.5, 12.0)
    replayable = True
    channel_weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        state = _packaged("lpips", "lpips/weights/v0.1/vgg.pth")
        weights = [state[f"lin{number}.model.1.weight"] for number in range(len(_STAGES))]
        self.register_buffer("channel_weights", torch.cat(weights, 1))

    def features(self, pictures: Tensor) -> list[Tensor]:
        # The small term under the root keeps gradients finite where no channel is active.
        return [
            x * (x.square().sum(1, keepdim=True) + 1e-12).rsqrt()
            for x in self.activations(pictures)
        ]

    def _maps(self, reference: list[Tensor], distorted: list[Tensor]) -> list[Tensor]:
        parts = zip(self.channel_weights.split(_WIDTHS, 1), reference, distorted, strict=True)
        return [(weights * (a - b).square()).sum(1) for weights, a, b in parts]

    def compare(self, reference: list[Tensor], distorted: list[Tensor]) -> Tensor:
        return torch.stack([m.mean((1, 2)) for m in self._maps(reference, distorted)]).sum(0)

    def evidence_map(self, reference: list[Tensor], distorted: list[Tensor]) -> Tensor:
        maps = self._maps(reference, distorted)
        size = maps[0].shape[1:]
        return torch.cat([F.interpolate(m[:, None], size, mode="bilinear") for m in maps], 1).sum(1)


class DISTS(_OnVgg):
    """Ding et al., 2020, at the picture's own size."""

    lambdas = (0.8, 20.0)
    channel_weights: Tensor
    _STABILISER = 1e-6

    def __init__(self) -> None:
        super().__init__()
        state = _packaged("dists-pytorch", "DISTS_pytorch/weights.pt")
        weights = torch.stack([state["alpha"].detach().flatten(), state["beta"].detach().flatten()])
        self.register_buffer("channel_weights", weights / weights.sum())

    def pool(self, x: Tensor) -> Tensor:
        taps = x.new_tensor([0.25, 0.5, 0.25])
        window = taps.outer(taps).repeat(x.shape[1], 1, 1, 1)
        energy = F.conv2d(x.square(), window, stride=2, padding=1, groups=x.shape[1])
        return (energy + 1e-12).sqrt()

    def features(self, pictures: Tensor) -> list[Tensor]:
        return [pictures, *self.activations(pictures)]

    def compare(self, reference: list[Tensor], distorted: list[Tensor]) -> Tensor:
        """Written as 1 - similarity term by term, so that identical pictures give exactly 0."""
        texture, structure = [], []
        for a, b in zip(reference, distorted, strict=True):
            (mean_a, spread_a), (mean_b, spread_b) = _moments(a), _moments(b)
            texture.append((mean_a - mean_b) ** 2 / (mean_a**2 + mean_b**2 + self._STABILISER))
            structure.append(_moments(a - b)[1] / (spread_a + spread_b + self._STABILISER))
        terms = torch.stack([torch.cat(texture, 1), torch.cat(structure, 1)], 1)
        return (terms * self.channel_weights).sum((1, 2))


def _moments(x: Tensor) -> tuple[Tensor, Tensor]:
    mean = x.mean((2, 3), keepdim=True)
    return mean.flatten(1), (x - mean).square().mean((2, 3))
