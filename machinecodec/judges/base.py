"""A judge: a pretrained model with its preprocessing."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, Self

import torch
from PIL import Image
from torch import nn

from ..hub import weights_digest
from ..onednn import fast_linear_layers
from .predictions import Classes, Detections, Segments

ADAPTER_VERSION = 1  # raised when a change here alters predictions, so that no cache is reused


class Judge(ABC):
    name: str
    device: torch.device
    tasks: tuple[str, ...]  # those that it can be scored on; the first is the one it votes on
    labels: Sequence[str] = ()
    open_vocabulary = False
    weights: str

    def __init__(self, model: nn.Module, *settings: Any) -> None:
        """`settings` are whatever shapes its answers, apart from the weights."""
        self.model: Any = model.eval().requires_grad_(False)
        self.weights = weights_digest(model, ADAPTER_VERSION, *settings)

    def placed(self, name: str, device: torch.device) -> Self:
        self.name, self.device = name, device
        self.model.to(device)
        return self

    def use_labels(self, labels: Sequence[str]) -> None:
        """Tells a judge with an open vocabulary what to look for. Others keep their own labels."""
        if self.open_vocabulary:
            self.labels = list(labels)

    @property
    def identity(self) -> str:
        vocabulary = list(self.labels) if self.open_vocabulary else None
        return weights_digest(nn.Identity(), self.weights, vocabulary, self.device.type)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Float32 on a CPU; float16 on CUDA, whose rounding is finer than bfloat16's."""
        on_cuda = self.device.type == "cuda"
        precision = torch.autocast(self.device.type, torch.float16, on_cuda)
        with torch.inference_mode(), precision, fast_linear_layers():
            yield


class Predictor[Predicted: (Classes, Detections, Segments)](Judge):
    """A judge that needs only the picture."""

    cpu_batch = 1

    @abstractmethod
    def predict_batch(self, images: list[Image.Image]) -> list[Predicted]:
        """The pictures are RGB and of one size, so that no padding changes an answer."""

    def predict(self, images: Sequence[Image.Image]) -> list[Predicted]:
        batch = self.cpu_batch * (8 if self.device.type == "cuda" else 1)
        found: list[Predicted] = []
        with self.running():
            for _, run in groupby(images, key=lambda image: image.size):
                alike = list(run)
                for start in range(0, len(alike), batch):
                    found += self.predict_batch(alike[start : start + batch])
        return found
