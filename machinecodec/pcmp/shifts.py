"""How far a judge's prediction moved from its prediction on the reference. No move gives 0."""

import math

import numpy as np
import torch
from pycocotools import mask as rle
from torchvision.ops import box_iou

from ..judges.predictions import CONFIDENT, Classes, Detections, Prediction, Segments, as_rle

_MASK_CERTAINTY = 0.99  # the probability that a binary mask stands for, in the cross-entropy


def shift(reference: Prediction, distorted: Prediction, size: tuple[int, int]) -> float:
    if isinstance(reference, Detections):
        assert isinstance(distorted, Detections)
        return _boxes(reference.confident(), distorted.confident(), size)
    assert isinstance(distorted, Classes | Segments)
    before, after = (p.logits.double().log_softmax(0) for p in (reference, distorted))
    if isinstance(reference, Classes):
        return max(0.0, (before.exp() * (before - after)).sum().item())
    # Cross-entropy against the reference's labels, counting only what each pixel has lost.
    labels = before.argmax(0, keepdim=True)
    return (before.gather(0, labels) - after.gather(0, labels)).clamp_min(0).mean().item()


def _boxes(reference: Detections, distorted: Detections, size: tuple[int, int]) -> float:
    """Each reference box takes the best free box of its class. A lost or invented box costs 1."""
    overlaps = box_iou(
        *(torch.from_numpy(d.boxes).double() for d in (reference, distorted))
    ).numpy()
    overlaps[(reference.boxes[:, None] == distorted.boxes).all(2)] = 1  # also for empty boxes
    overlaps = np.nan_to_num(overlaps) * (reference.labels[:, None] == distorted.labels)
    free, cost = np.ones(len(distorted.scores), bool), 0.0
    masked = len(reference.masks) > 0
    for i, score in enumerate(reference.scores.tolist()):
        if not (open_overlaps := overlaps[i] * free).any():
            cost += score * (1 + masked)
            continue
        free[j := open_overlaps.argmax()] = False
        cost += score * (1 - open_overlaps[j])
        if masked:
            cost += score * _masks(reference.masks[i], distorted.masks[j], size)
    cost += float(distorted.scores[free].sum())
    return float(cost / reference.scores.sum().clip(CONFIDENT))


def _masks(reference: bytes, distorted: bytes, size: tuple[int, int]) -> float:
    """Half of the binary cross-entropy above its least value, and half of the Dice loss."""
    masks = [as_rle(reference, size), as_rle(distorted, size)]
    total = float(sum(rle.area(mask) for mask in masks))
    differing = total - 2 * float(rle.area(rle.merge(masks, intersect=True)))
    entropy = differing / math.prod(size) * math.log(_MASK_CERTAINTY / (1 - _MASK_CERTAINTY))
    return (entropy + differing / max(total, 1)) / 2
