"""torchvision's classifiers, detectors (Faster R-CNN, Mask R-CNN) and segmenters (DeepLabV3)."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import nn
from torchvision import models

from ..hub import loading
from ..tensors import to_batch
from .base import Judge, Predictor
from .classifier import Classifier
from .predictions import Detections, Segments


class Detector(Predictor[Detections]):
    def __init__(self, model: nn.Module, labels: Sequence[str], side: int | None) -> None:
        super().__init__(model, side)
        self.labels, self.tasks = labels, ("detection",)
        if isinstance(model, models.detection.MaskRCNN):
            self.tasks = ("instance-segmentation", "detection")
        scorer = getattr(model, "roi_heads", model)
        scorer.score_thresh = 0.001  # its default of 0.05 would cut the tail of each AP curve
        if side:
            self.model.transform.min_size = (side,)

    def predict_batch(self, images: list[Image.Image]) -> list[Detections]:
        return [
            Detections.best(
                out["boxes"],
                out["scores"],
                out["labels"],
                out["masks"][:, 0] > 0.5 if "masks" in out else None,
            )
            for out in self.model(list(to_batch(images, self.device)))
        ]


class Segmenter(Predictor[Segments]):
    tasks = ("segmentation",)

    def __init__(self, model: nn.Module, labels: Sequence[str], transform: Any) -> None:
        super().__init__(model, transform)
        self.labels, self._transform = labels, transform

    def predict_batch(self, images: list[Image.Image]) -> list[Segments]:
        x = torch.stack([self._transform(image) for image in images]).to(self.device)
        return [Segments(logits) for logits in self.model(x)["out"].float().cpu()]


def load(name: str, side: int | None) -> Judge:
    with loading(f"torchvision's {name}", "put its file in TORCH_HOME/hub/checkpoints"):
        weights = models.get_model_weights(name).DEFAULT
        model = models.get_model(name, weights=weights, progress=False)
    labels = weights.meta["categories"]
    if name in models.list_models(models.detection):
        return Detector(model, labels, side)
    if name in models.list_models(models.segmentation):
        return Segmenter(
            model, labels, weights.transforms(**({"resize_size": side} if side else {}))
        )
    transform = weights.transforms()
    return Classifier(
        model, labels, side or transform.crop_size[0], (transform.mean, transform.std)
    )
