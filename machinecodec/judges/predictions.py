"""What judges say of a picture. Labels are indexes into the judge's `labels`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pycocotools import mask as rle
from torch import Tensor

CONFIDENT = 0.5  # the score from which a box counts as the judge's answer
MAX_DETECTIONS = 100


@dataclass(frozen=True)
class Classes:
    logits: Tensor


@dataclass(frozen=True)
class Detections:
    """The best `MAX_DETECTIONS`, by falling score, with no cut-off."""

    boxes: NDArray[np.float32]  # left, top, right, bottom, in the picture's pixels
    scores: NDArray[np.float32]
    labels: NDArray[np.int64]
    masks: NDArray[np.bytes_] = field(default_factory=lambda: np.array([], "S1"))  # COCO's RLE

    @classmethod
    def best(
        cls, boxes: Tensor, scores: Tensor, labels: Tensor, masks: Tensor | None = None
    ) -> Detections:
        """`masks` are boolean, and of the picture's size."""
        order = scores.argsort(descending=True, stable=True)[:MAX_DETECTIONS]
        counts = [] if masks is None else [encode_mask(masks[i].cpu().numpy()) for i in order]
        return cls(
            boxes[order].float().cpu().numpy(),
            scores[order].float().cpu().numpy(),
            labels[order].long().cpu().numpy(),
            np.array(counts, "S"),
        )

    def confident(self) -> Detections:
        count = int((self.scores >= CONFIDENT).sum())
        return Detections(*(values[:count] for values in vars(self).values()))


@dataclass(frozen=True)
class Segments:
    logits: Tensor  # (labels, rows, columns), at the model's own resolution

    def label_map(self, size: tuple[int, int]) -> NDArray[np.int16]:
        """The best label of each pixel, for a picture of (width, height)."""
        # Only labels that win somewhere are enlarged, which bounds time and memory.
        present = self.logits.argmax(0).unique()
        best = torch.full(size[::-1], -torch.inf)
        labels = torch.zeros(size[::-1], dtype=torch.int16)
        for label in present.tolist():
            plane = F.interpolate(self.logits[None, None, label], size[::-1], mode="bilinear")[0, 0]
            labels.masked_fill_(plane > best, label)
            torch.maximum(best, plane, out=best)
        return labels.numpy()


Prediction = Classes | Detections | Segments


def encode_mask(mask: NDArray[Any]) -> bytes:
    return rle.encode(np.asfortranarray(mask, np.uint8))["counts"]


def as_rle(counts: bytes, size: tuple[int, int]) -> dict[str, Any]:
    return {"counts": bytes(counts), "size": list(size[::-1])}


def decode_mask(counts: bytes, size: tuple[int, int]) -> NDArray[np.bool_]:
    return rle.decode(as_rle(counts, size)).astype(bool)
