"""A task: samples, and a score for a judge's answers. It knows nothing of codecs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...cache import Arrays
from ...errors import MachineCodecError
from ...judges import create_judge
from ...judges.labels import BACKGROUND, match_labels
from ...pictures import read_rgb, shown_size, spread
from ..datasets.samples import Dataset, Sample

Weights = NDArray[np.float64]  # (draws, samples): how often each sample counts
Scores = dict[str, NDArray[np.float64]]  # for each metric, its value in each draw


class Task(ABC):
    """Without labels, the truth is the judge's own answer on the original."""

    default_judge: str
    group_pixels = 1_000_000  # samples are worked on together, up to this many pixels

    def __init__(self, name: str, data: Path, labels: str | None, limit: int | None) -> None:
        self.name = name
        self.data = self.read(data, labels)
        self.samples = spread(self.data.samples, limit)
        self.sizes = [shown_size(sample.source, self.where(sample)) for sample in self.samples]
        for sample, size in zip(self.samples, self.sizes, strict=True):
            if sample.size not in (None, size):
                raise MachineCodecError(
                    "{} is {}x{} when upright, and is annotated as {}x{}".format(
                        self.where(sample), *size, *(sample.size or ())
                    )
                )

    @abstractmethod
    def read(self, data: Path, labels: str | None) -> Dataset: ...

    @staticmethod
    def where(sample: Sample) -> str:
        return str(sample.source) if isinstance(sample.source, Path) else sample.name

    def picture(self, sample: Sample) -> Image.Image:
        """What is coded."""
        return read_rgb(sample.source, self.where(sample))

    def panels(self, names: Sequence[str], device: str | None) -> dict[str, list[Any]]:
        """The judges, grouped by the curve that their scores go on."""
        return {name: [self.judge(name, device)] for name in names or [self.default_judge]}

    def judge(self, name: str, device: str | None) -> Any:
        judge = create_judge(name, device)
        if self.name not in judge.tasks:
            raise MachineCodecError(f"{name} does {' and '.join(judge.tasks)}, not {self.name}")
        if self.data.classes:
            self.introduce(judge)
        return judge

    def introduce(self, judge: Any) -> None:
        """Tells the judge the classes, or checks that it knows some."""
        judge.use_labels(self.data.classes)
        things = [name for name in self.data.classes if name != BACKGROUND]
        if max(match_labels(judge.labels, things)) < 0:
            raise MachineCodecError(
                f"{judge.name} knows none of the classes of {self.data.name} "
                f"({', '.join(things[:3])}, ...); --labels none scores agreement instead"
            )

    def classes_of(self, judge: Any) -> NDArray[np.int64]:
        """For each of the judge's labels, its index among the classes that are scored, or -1."""
        if not self.data.labelled:
            return np.arange(len(judge.labels))
        return _matched(tuple(judge.labels), tuple(self.data.classes))

    def question(self, sample: Sample) -> object:
        """What an answer depends on, besides the picture and the judge."""
        return None

    @abstractmethod
    def ask(
        self,
        judge: Any,
        samples: Sequence[Sample],
        originals: Sequence[Image.Image],
        decoded: Sequence[Image.Image],
    ) -> list[Arrays]:
        """The judge's answers, in a form that is small enough to cache."""

    @abstractmethod
    def tally(
        self, judge: Any, sample: Sample, clean: Arrays, answers: Sequence[Arrays]
    ) -> list[Any]:
        """What each answer on this sample adds to a score. `clean` is that on the original."""

    @abstractmethod
    def score(self, judge: Any, tallies: Sequence[Any], weights: Weights) -> Scores:
        """From one tally for each sample."""

    @abstractmethod
    def show(self, judge: Any, sample: Sample, image: Image.Image, answer: Arrays) -> str:
        """Draws the answer on `image`, which is the decoded picture, and returns a caption."""


def percent(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
    return 100 * np.divide(part, whole, out=np.zeros(whole.shape), where=whole > 0)


@cache
def _matched(labels: tuple[str, ...], classes: tuple[str, ...]) -> NDArray[np.int64]:
    return np.array(match_labels(labels, classes))
