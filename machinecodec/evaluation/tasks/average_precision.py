"""COCO's AP. pycocotools matches each picture; the sums are ours, as pictures carry weights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools.cocoeval import COCOeval

from ...judges.predictions import MAX_DETECTIONS
from .base import Scores, Weights, percent

_ANY_AREA = (0, np.inf)
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Matches:
    """Of one class in one picture."""

    truths: int  # that count
    scores: NDArray[np.float64]
    hits: NDArray[np.bool_]  # (IoU thresholds, detections)
    misses: NDArray[np.bool_]  # a detection of a crowd or of a difficult object is neither


@cache
def _evaluator(kind: str) -> Any:
    return COCOeval(iouType=kind)


def match(
    truths: list[dict[str, Any]], found: list[dict[str, Any]], kind: str
) -> dict[int, Matches]:
    """Both are COCO's annotations. `kind` is "bbox" or "segm"."""
    evaluator = _evaluator(kind)
    evaluator._gts, evaluator._dts = defaultdict(list), defaultdict(list)
    for store, rows in ((evaluator._gts, truths), (evaluator._dts, found)):
        for number, row in enumerate(rows, 1):
            ignored = row.get("iscrowd") or row.get("difficult")
            store[0, row["category_id"]].append(row | {"id": number, "area": 1, "ignore": ignored})
    matches = {}
    for key in {*evaluator._gts, *evaluator._dts}:
        evaluator.ious = {key: evaluator.computeIoU(*key)}
        out = evaluator.evaluateImg(*key, _ANY_AREA, MAX_DETECTIONS)
        counted, matched = ~out["dtIgnore"], out["dtMatches"] > 0
        truth_count = int((out["gtIgnore"] == 0).sum())
        matches[key[1]] = Matches(
            truth_count, np.array(out["dtScores"]), matched & counted, ~matched & counted
        )
    return matches


def _class_ap(
    own: dict[int, Matches], weights: Weights, truths: NDArray[np.float64]
) -> NDArray[np.float64]:
    """(IoU thresholds, draws), from 101 points of the precision's envelope."""
    order = np.argsort(-np.concatenate([m.scores for m in own.values()]), kind="stable")
    owners = np.repeat(list(own), [len(m.scores) for m in own.values()])[order]
    all_hits = np.concatenate([m.hits for m in own.values()], 1)[:, order]
    all_misses = np.concatenate([m.misses for m in own.values()], 1)[:, order]
    drawn, found = weights[:, owners], []
    for hits, misses in zip(all_hits, all_misses, strict=True):
        right, wrong = drawn[:, hits].cumsum(1), (drawn * misses).cumsum(1)[:, hits]
        envelope = np.maximum.accumulate(percent(right, right + wrong)[:, ::-1], 1)[:, ::-1]
        reached = _RECALLS.searchsorted(right / np.maximum(truths, 1)[:, None], "right")
        found.append((envelope * np.diff(reached, axis=1, prepend=0)).sum(1) / len(_RECALLS))
    return np.array(found)


def average_precision(pictures: Sequence[dict[int, Matches]], weights: Weights) -> Scores:
    by_class: dict[int, dict[int, Matches]] = defaultdict(dict)
    for owner, matches in enumerate(pictures):
        for label, own in matches.items():
            by_class[label][owner] = own
    total, classes = np.zeros((10, len(weights))), np.zeros(len(weights))
    for members in by_class.values():
        truths = weights[:, list(members)] @ [m.truths for m in members.values()]
        if truths.any():
            total += _class_ap(members, weights, truths)
            classes += truths > 0
    means = total / np.maximum(classes, 1)
    return {"ap": means.mean(0), "ap50": means[0]}
