"""How near the decoded picture is to the original. Its judges are metrics."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...cache import Arrays
from ...distortions.metric import PSNR, Metric
from ...distortions.pixel import MSSSIM
from ...errors import MachineCodecError
from ..datasets.samples import Dataset, Sample, unlabelled
from .base import Scores, Task, Weights

HIGHER_IS_BETTER = {PSNR: "psnr-rgb", "ms-ssim": "ms-ssim-rgb"}  # under CompressAI's keys


class Fidelity(Task):
    group_pixels = 1  # one at a time, so that a reference's features serve all of its points

    def read(self, data: Path, labels: str | None) -> Dataset:
        return unlabelled(data)

    def panels(self, names: Sequence[str], device: str | None) -> dict[str, list[Any]]:
        usual = [PSNR, "ms-ssim"] if min(map(min, self.sizes)) >= MSSSIM.min_size else [PSNR]
        metrics = [Metric(name, device) for name in dict.fromkeys([*usual, *names])]
        for sample, size in zip(self.samples, self.sizes, strict=True):
            for metric in metrics:
                try:
                    metric.check_size(size)
                except MachineCodecError as error:
                    raise MachineCodecError(f"{self.where(sample)}: {error}") from None
        return {"": metrics}

    def ask(
        self,
        judge: Metric,
        samples: Sequence[Sample],
        originals: Sequence[Image.Image],
        decoded: Sequence[Image.Image],
    ) -> list[Arrays]:
        values = map(judge, originals, decoded, strict=True)
        return [{"value": np.array(1 - v if judge.name == "ms-ssim" else v)} for v in values]

    def tally(
        self, judge: Metric, sample: Sample, clean: Arrays, answers: Sequence[Arrays]
    ) -> list[Any]:
        return [answer["value"] for answer in answers]

    def score(self, judge: Metric, tallies: Sequence[Any], weights: Weights) -> Scores:
        return {HIGHER_IS_BETTER.get(judge.name, judge.name): weights @ tallies / len(tallies)}

    def show(self, judge: Metric, sample: Sample, image: Image.Image, answer: Arrays) -> str:
        return f"{judge.name} {answer['value']:.4g}"
