"""The one preprocessing of classifiers, whichever library they come from."""

from collections.abc import Sequence

from PIL import Image, ImageOps
from torch import Tensor, nn

from ..tensors import channels_last, normalised, to_batch
from .base import Predictor
from .predictions import Classes

Colours = tuple[Sequence[float], Sequence[float]]  # mean and deviation


class Classifier(Predictor[Classes]):
    """Sees the centre square, resized to its input: a 224x224 crop is not cropped again."""

    tasks = ("classification",)
    cpu_batch = 4

    def __init__(
        self, model: nn.Module, labels: Sequence[str], side: int, colours: Colours
    ) -> None:
        super().__init__(model, side, [list(values) for values in colours])
        channels_last(model)
        self.labels, self._side, self._colours = labels, side, colours

    def logits(self, x: Tensor) -> Tensor:
        return self.model(x)

    def predict(self, images: Sequence[Image.Image]) -> list[Classes]:
        size = (self._side, self._side)
        return super().predict([ImageOps.fit(i, size, Image.Resampling.BICUBIC) for i in images])

    def predict_batch(self, images: list[Image.Image]) -> list[Classes]:
        x = normalised(to_batch(images, self.device), *self._colours)
        return [Classes(row) for row in self.logits(x).float().cpu()]
