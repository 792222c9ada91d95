"""Questions with given answers: accuracy, and for yes or no, F1 with yes as positive."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...cache import Arrays
from ..datasets.questions import YES_NO, read_questions
from ..datasets.samples import Dataset, Sample
from .base import Scores, Task, Weights, percent

_SHOWN = 6


class Vqa(Task):
    default_judge = "smolvlm"
    group_pixels = 1

    def read(self, data: Path, labels: str | None) -> Dataset:
        return read_questions(data, labels)

    def question(self, sample: Sample) -> list[tuple[str, tuple[str, ...]]]:
        """Each only once, as POPE's three files repeat many."""
        return sorted({(question.prompt, question.choices) for question in sample.truth})

    def ask(
        self,
        judge: Any,
        samples: Sequence[Sample],
        originals: Sequence[Image.Image],
        decoded: Sequence[Image.Image],
    ) -> list[Arrays]:
        asked = zip(decoded, map(self.question, samples), strict=True)
        return [{"chosen": np.array(judge.answer(image, questions))} for image, questions in asked]

    def _chosen(self, sample: Sample, answer: Arrays) -> list[int]:
        by_question = dict(zip(self.question(sample), answer["chosen"].tolist(), strict=True))
        return [by_question[question.prompt, question.choices] for question in sample.truth]

    def tally(
        self, judge: Any, sample: Sample, clean: Arrays, answers: Sequence[Arrays]
    ) -> list[Any]:
        truth = np.array([question.answer for question in sample.truth])
        binary = np.array([question.choices == YES_NO for question in sample.truth])
        tallies = []
        for answer in answers:
            chosen = np.array(self._chosen(sample, answer))
            said, true = binary & (chosen == 0), binary & (truth == 0)
            counts = (chosen == truth, np.ones_like(said), said & true, said, true, binary)
            tallies.append(np.sum(counts, 1))
        return tallies

    def score(self, judge: Any, tallies: Sequence[Any], weights: Weights) -> Scores:
        right, asked, both, said, true, binary = (weights @ np.array(tallies)).T
        accuracy = {"accuracy": percent(right, asked)}
        return {"f1": percent(2 * both, said + true)} | accuracy if binary[0] else accuracy

    def show(self, judge: Any, sample: Sample, image: Image.Image, answer: Arrays) -> str:
        lines = [
            f"{q.prompt.splitlines()[0]} {q.choices[chosen]}{' (wrong)' * (chosen != q.answer)}"
            for q, chosen in zip(sample.truth, self._chosen(sample, answer), strict=True)
        ]
        return "\n".join(list(dict.fromkeys(lines))[:_SHOWN])
