"""From cached answers to a curve: its protocol, its scores and their bootstrap replicates."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..cache import key_of
from ..codecs.base import Codec
from ..judges import SHORT_NAMES, VOTER_PRESETS
from ..resampling import bootstrap_weights
from .curves import Curve
from .harness import ORIGINAL, Harness, Seen
from .tasks.base import Task
from .tasks.fidelity import HIGHER_IS_BETTER, Fidelity


def protocol_of(
    task: Task, seen: Sequence[Seen], name: str, judges: Sequence[Any]
) -> dict[str, Any]:
    judged = not isinstance(task, Fidelity)
    return {
        "task": task.name,
        "data": task.data.name,
        "labels": None if not judged else "given" if task.data.labelled else "judge",
        "pictures": len(seen),
        "content": key_of(list(task.data.classes), [(s.content, s.sample.truth) for s in seen])[
            :16
        ],
        "judge": name,
        "judge_identity": judges[0].identity if judged else None,
    }


def caveats(judge: str, codec: Codec) -> list[str]:
    """Says so if the judge had a part in the codec's loss."""
    card = getattr(codec, "card", None)
    losses = " ".join(str(leg.get("distortion")) for leg in card.history) if card else ""

    def full(name: str) -> str:
        return SHORT_NAMES.get(name.partition("@")[0], name.partition("@")[0])

    backbones = {"clip|ugicm": "clip", r"(?<!-)\bresnet\b": "resnet50"}
    if any(re.search(term, losses) and full(judge) == full(own) for term, own in backbones.items()):
        return [f"{judge} is the backbone of {codec.name}'s loss"]
    if "ugicm" in losses and full(judge) == SHORT_NAMES["dinov2-seg"]:
        return [f"{judge} gives the masks in {codec.name}'s loss"]
    if "mlclipsim" in losses and full(judge) in map(full, VOTER_PRESETS["default"]):
        return [f"{judge} is among the default voters behind {codec.name}'s loss"]
    return []


def scored(
    blank: Curve, harness: Harness, seen: Sequence[Seen], codec: Codec, judges: Sequence[Any]
) -> Curve:
    task, weights = harness.task, bootstrap_weights(len(seen))
    points = [(codec, quality) for quality in codec.curve_qualities]
    rates = np.array([[harness.bpp(own, point) for point in points] for own in seen])
    draws = {"bpp": weights @ rates / len(seen)}  # each is (draws, points)
    ceiling: dict[str, float] = {}
    for judge in judges:
        tallies = []
        for own in seen:
            answers = [harness.answer(own, point, judge) for point in (ORIGINAL, *points)]
            tallies.append(task.tally(judge, own.sample, answers[0], answers))
        clean, *scores = (task.score(judge, own, weights) for own in zip(*tallies, strict=True))
        ceiling |= {key: float(values[0]) for key, values in clean.items()}
        draws |= {key: np.stack([own[key] for own in scores], 1) for key in clean}
    order = np.argsort(draws["bpp"][0], kind="stable")
    rounded = {
        key: [[float(f"{v:.6g}") for v in row] for row in own[:, order]]
        for key, own in draws.items()
    }
    fidelity = isinstance(task, Fidelity)
    return replace(
        blank,
        results={"quality": [float(points[i][1]) for i in order]}
        | {k: v[0] for k, v in rounded.items()},
        ceiling=ceiling,
        lower_is_better=[
            key for key in ceiling if fidelity and key not in HIGHER_IS_BETTER.values()
        ],
        bootstrap={key: rows[1:] for key, rows in rounded.items()} if len(seen) > 1 else {},
    )
