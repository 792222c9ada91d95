"""Box AP and mask AP."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image
from pycocotools import mask as rle

from ...cache import Arrays
from ...judges.predictions import Detections, as_rle, decode_mask
from ..datasets.coco import outline_as_rle
from ..datasets.objects import read_objects
from ..datasets.samples import Dataset, Sample
from . import drawing
from .average_precision import average_precision, match
from .base import Scores, Task, Weights


def _detections(answer: Arrays) -> Detections:
    return Detections(answer["boxes"], answer["scores"], answer["labels"], answer["masks"])


class Detection(Task):
    default_judge = "detr"
    kind = "bbox"

    def read(self, data: Path, labels: str | None) -> Dataset:
        return read_objects(self.name, data, labels)

    def ask(
        self,
        judge: Any,
        samples: Sequence[Sample],
        originals: Sequence[Image.Image],
        decoded: Sequence[Image.Image],
    ) -> list[Arrays]:
        found = zip(judge.predict(decoded), decoded, strict=True)
        return [vars(detections) | {"size": image.size} for detections, image in found]

    def _rows(self, judge: Any, found: Detections, size: tuple[int, int]) -> list[dict[str, Any]]:
        """As COCO's annotations, without the classes that the data set lacks."""
        rows = []
        for i, label in enumerate(self.classes_of(judge)[found.labels].tolist()):
            left, top, right, bottom = found.boxes[i].tolist()
            row = {"category_id": label, "score": float(found.scores[i]), "iscrowd": 0}
            row["bbox"] = [left, top, right - left, bottom - top]
            if self.kind == "segm":
                row["segmentation"] = as_rle(found.masks[i], size)
            # An empty box or mask overlaps nothing, not even itself, so it cannot serve as a truth.
            if label >= 0 and (self.data.labelled or self._has_area(row)):
                rows.append(row)
        return rows

    def _has_area(self, row: dict[str, Any]) -> bool:
        return (
            rle.area(row["segmentation"]) > 0 if self.kind == "segm" else min(row["bbox"][2:]) > 0
        )

    def tally(
        self, judge: Any, sample: Sample, clean: Arrays, answers: Sequence[Arrays]
    ) -> list[Any]:
        size = tuple(clean["size"].tolist())
        if self.data.labelled:
            truths = [
                {
                    "category_id": thing.label,
                    "bbox": list(thing.box),
                    "iscrowd": int(thing.crowd),
                    "difficult": thing.difficult,
                    "segmentation": self.kind == "segm" and outline_as_rle(thing.outline, size),
                }
                for thing in sample.truth
            ]
        else:
            truths = self._rows(judge, _detections(clean).confident(), size)
        return [match(truths, self._rows(judge, _detections(a), size), self.kind) for a in answers]

    def score(self, judge: Any, tallies: Sequence[Any], weights: Weights) -> Scores:
        return average_precision(tallies, weights)

    def show(self, judge: Any, sample: Sample, image: Image.Image, answer: Arrays) -> str:
        found = _detections(answer).confident()
        for mask, label in zip(found.masks, found.labels, strict=False):
            drawing.tint(image, decode_mask(mask, image.size), label)
        for box, label in zip(found.boxes.tolist(), found.labels, strict=True):
            drawing.outline(image, box, label, judge.labels[label])
        counts = Counter(judge.labels[label] for label in found.labels)
        return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "nothing"


class InstanceSegmentation(Detection):
    default_judge = "mask-rcnn"
    kind = "segm"
