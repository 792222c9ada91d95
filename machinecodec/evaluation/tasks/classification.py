"""Top-1 accuracy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...cache import Arrays
from ...errors import MachineCodecError
from ...judges.labels import IMAGENET_CLASSES, imagenet_names
from ..datasets.class_folders import IMAGENET, read_class_folders
from ..datasets.samples import Dataset, Sample
from .base import Scores, Task, Weights

RESIZE, CROP = 256, 224
_KEPT = 3


class Classification(Task):
    default_judge = "convnext-t"

    def read(self, data: Path, labels: str | None) -> Dataset:
        return read_class_folders(data, labels)

    @property
    def _is_imagenet(self) -> bool:
        return self.data.labelled and self.data.name == IMAGENET

    def picture(self, sample: Sample) -> Image.Image:
        """ImageNet is reduced to 256 (never enlarged) and cropped to 224 before it is coded."""
        image = super().picture(sample)
        if not self._is_imagenet:
            return image
        if (scale := RESIZE / min(image.size)) < 1:
            image = image.resize(
                [round(side * scale) for side in image.size], Image.Resampling.BICUBIC
            )
        side = min(CROP, *image.size)
        left, top = ((length - side) // 2 for length in image.size)
        return image.crop((left, top, left + side, top + side))

    def introduce(self, judge: Any) -> None:
        if not self._is_imagenet:
            super().introduce(judge)
            if unknown := {*range(len(self.data.classes))} - {*self.classes_of(judge)}:
                raise MachineCodecError(
                    f"{judge.name} has no class {self.data.classes[min(unknown)]}"
                )
        elif judge.open_vocabulary:
            judge.use_labels(imagenet_names())
        elif len(judge.labels) not in (IMAGENET_CLASSES, IMAGENET_CLASSES + 1):
            raise MachineCodecError(f"{judge.name} has {len(judge.labels)} classes, not ImageNet's")

    def classes_of(self, judge: Any) -> NDArray[np.int64]:
        if self._is_imagenet:  # a model with 1001 has a background class first
            return np.arange(IMAGENET_CLASSES - len(judge.labels), IMAGENET_CLASSES)
        return super().classes_of(judge)

    def ask(
        self,
        judge: Any,
        samples: Sequence[Sample],
        originals: Sequence[Image.Image],
        decoded: Sequence[Image.Image],
    ) -> list[Arrays]:
        tops = [p.logits.softmax(0).topk(min(_KEPT, len(p.logits))) for p in judge.predict(decoded)]
        return [{"labels": top.indices.numpy(), "shares": top.values.numpy()} for top in tops]

    def tally(
        self, judge: Any, sample: Sample, clean: Arrays, answers: Sequence[Arrays]
    ) -> list[Any]:
        truth, classes = (
            sample.truth if self.data.labelled else clean["labels"][0],
            self.classes_of(judge),
        )
        return [truth in classes[answer["labels"][:1]] for answer in answers]

    def score(self, judge: Any, tallies: Sequence[Any], weights: Weights) -> Scores:
        return {"top1": 100 * weights @ np.array(tallies, float) / len(tallies)}

    def show(self, judge: Any, sample: Sample, image: Image.Image, answer: Arrays) -> str:
        ranked = zip(answer["labels"], answer["shares"], strict=True)
        return "\n".join(f"{judge.labels[label]} {share:.0%}" for label, share in ranked)
