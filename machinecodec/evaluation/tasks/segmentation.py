"""Mean IoU, over the classes that the truth holds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as rle

from ...cache import Arrays
from ...judges.labels import BACKGROUND, match_labels
from ..datasets import voc
from ..datasets.coco import outline_as_rle
from ..datasets.objects import read_objects
from ..datasets.samples import Dataset, Sample
from . import drawing
from .base import Scores, Task, Weights, percent


def true_classes(sample: Sample) -> NDArray[np.int16]:
    """0 is the background, and -1 is void. Of COCO's objects, smaller ones lie on top."""
    if isinstance(sample.truth, bytes):
        return voc.read_mask(sample.truth)
    assert sample.size is not None
    classes = np.zeros(sample.size[::-1], np.int16)
    masks = [(outline_as_rle(thing.outline, sample.size), thing.label) for thing in sample.truth]
    for mask, label in sorted(masks, key=lambda own: -int(rle.area(own[0]))):
        classes[rle.decode(mask) > 0] = label + 1
    return classes


class Segmentation(Task):
    """A class that only the judge or only the data set knows counts as background."""

    default_judge = "dinov2-seg"

    def read(self, data: Path, labels: str | None) -> Dataset:
        found = read_objects(self.name, data, labels)
        if found.labelled and not isinstance(found.samples[0].truth, bytes):
            return replace(found, classes=[BACKGROUND, *found.classes])
        return found

    def ask(
        self,
        judge: Any,
        samples: Sequence[Sample],
        originals: Sequence[Image.Image],
        decoded: Sequence[Image.Image],
    ) -> list[Arrays]:
        found = zip(judge.predict(decoded), decoded, strict=True)
        return [_runs(segments.label_map(image.size)) for segments, image in found]

    def tally(
        self, judge: Any, sample: Sample, clean: Arrays, answers: Sequence[Arrays]
    ) -> list[Any]:
        classes = self.classes_of(judge).clip(0)
        count = len(self.data.classes or judge.labels)
        if self.data.labelled:
            truth = true_classes(sample).ravel()
            truth[(truth > 0) & ~np.isin(truth, classes)] = 0
        else:
            truth = np.repeat(clean["labels"], clean["lengths"])
        valid = truth >= 0
        actual, tallies = np.bincount(truth[valid], minlength=count), []
        for answer in answers:
            found = np.repeat(classes[answer["labels"]].astype(np.int16), answer["lengths"])
            both = np.bincount(truth[truth == found], minlength=count)
            tallies.append(np.stack([both, actual, np.bincount(found[valid], minlength=count)]))
        return tallies

    def score(self, judge: Any, tallies: Sequence[Any], weights: Weights) -> Scores:
        both, actual, found = np.tensordot(weights, np.array(tallies), 1).transpose(1, 0, 2)
        return {"miou": percent(both, actual + found - both).sum(1) / (actual > 0).sum(1).clip(1)}

    def show(self, judge: Any, sample: Sample, image: Image.Image, answer: Arrays) -> str:
        labels = np.repeat(answer["labels"], answer["lengths"]).reshape(image.size[::-1])
        areas, is_thing = (
            np.bincount(labels.ravel()),
            np.array(match_labels(judge.labels, [BACKGROUND])) < 0,
        )
        shown = [label for label in np.argsort(-areas) if areas[label] and is_thing[label]]
        for label in shown:
            drawing.tint(image, labels == label, int(label))
        return (
            ", ".join(f"{judge.labels[i]} {areas[i] / labels.size:.0%}" for i in shown[:4])
            or "nothing"
        )


def _runs(labels: NDArray[np.int16]) -> Arrays:
    flat = labels.ravel()
    starts = np.flatnonzero(np.diff(flat, prepend=np.int16(-1)))
    return {"labels": flat[starts], "lengths": np.diff(starts, append=len(flat)).astype(np.int32)}
