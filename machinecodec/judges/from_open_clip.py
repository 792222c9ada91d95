"""Zero-shot classification with open_clip's models."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ..hub import loading
from .classifier import Classifier
from .labels import imagenet_names


class ZeroShot(Classifier):
    """Each class is the mean of open_clip's seven short ImageNet prompts."""

    open_vocabulary = True

    def __init__(self, model: Any, tokenizer: Any, side: int | None) -> None:
        config = model.visual.preprocess_cfg
        side = side or model.visual.image_size[0]
        super().__init__(model, imagenet_names(), side, (config["mean"], config["std"]))
        self._tokenizer = tokenizer
        self._class_vectors = cache(self._embed)

    def _embed(self, labels: Sequence[str]) -> Tensor:
        import open_clip

        templates = open_clip.SIMPLE_IMAGENET_TEMPLATES
        tokens = self._tokenizer([template(label) for label in labels for template in templates])
        parts = [self.model.encode_text(part, True) for part in tokens.to(self.device).split(64)]
        vectors = torch.cat(parts).unflatten(0, (len(labels), -1)).mean(1)
        return torch.nn.functional.normalize(vectors, dim=1)

    def logits(self, x: Tensor) -> Tensor:
        vectors = self._class_vectors(tuple(self.labels))
        return self.model.logit_scale.exp() * self.model.encode_image(x, normalize=True) @ vectors.T


def load(name: str, side: int | None) -> ZeroShot:
    architecture, _, weights = name.partition("/")
    with loading(f"open_clip's {name}", "name its file: open_clip:ARCHITECTURE/FILE"):
        import open_clip

        model = open_clip.create_model(architecture, weights, require_pretrained=True)
        return ZeroShot(model, open_clip.get_tokenizer(architecture), side)
