"""Distortions as users read them: on PIL pictures, without gradients, and with PSNR in dB."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ..onednn import fast_linear_layers
from ..tensors import choose_device, full_precision, to_tensor
from . import create_distortion
from .pixel import psnr

PSNR = "psnr"


class Metric:
    """`psnr`, or anything that `create_distortion` takes. It keeps a reference's features."""

    def __init__(self, name: str, device: str | None = None) -> None:
        self.name, self.device = name, choose_device(device)
        self.higher_is_better = name == PSNR
        self.distortion = create_distortion("mse" if name == PSNR else name).to(self.device)
        self._reference: Image.Image | None = None
        self._reference_features: Any = None

    @cached_property
    def identity(self) -> str:
        return f"{self.distortion.identity()}{'-dB' * self.higher_is_better}"

    def check_size(self, size: Sequence[int]) -> None:
        self.distortion.check_sizes(size[::-1], size[::-1])

    def _features(self, reference: Image.Image, distorted: Image.Image) -> tuple[Any, Any]:
        self.distortion.check_sizes(reference.size[::-1], distorted.size[::-1])
        if reference is not self._reference:
            self._reference_features = self.distortion.features(to_tensor(reference, self.device))
            self._reference = reference
        return self._reference_features, self.distortion.features(to_tensor(distorted, self.device))

    def __call__(self, reference: Image.Image, distorted: Image.Image) -> float:
        return self.measure(reference, distorted, with_map=False)[0]

    @torch.inference_mode()
    def measure(
        self, reference: Image.Image, distorted: Image.Image, with_map: bool
    ) -> tuple[float, Tensor | None]:
        with full_precision(self.device), fast_linear_layers():
            features = self._features(reference, distorted)
            value = self.distortion.compare(*features).item()
            maps = self.distortion.evidence_map(*features) if with_map else None
        return psnr(value) if self.name == PSNR else value, None if maps is None else maps[0].cpu()
