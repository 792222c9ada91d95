"""Fitting the convolutional student to ML-CLIPSim's maps and scores, and to the votes."""

import io
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..cache import Cache, key_of
from ..distortions.student import Student
from ..progress import Progress
from ..tensors import has_fast_bfloat16
from .fit_head import vote_loss
from .lessons import Lesson, Lessons

PAIRS_PER_LESSON = 3
LESSONS_PER_STEP = 2  # of each kind, voted and unvoted
TRUNK_RATE, HEAD_RATE = 1e-4, 5e-3
VOTE_WEIGHT = 1.0
VOTE_SCALE = 3.0  # from the logarithm of two values' ratio to the logit of the vote share
SAVE_EVERY = 200
_FLOOR = 1e-3  # values are compared as logarithms, so that mild distortions count too


def _log(values: Tensor) -> Tensor:
    return (values + _FLOOR).log()


def _drawn(lesson: Lesson, random: np.random.Generator) -> Lesson:
    """A few of its pairs with their pictures, or all of a lesson without votes."""
    if not len(lesson.shares):
        return lesson
    chosen = torch.from_numpy(random.permutation(len(lesson.shares))[:PAIRS_PER_LESSON])
    used, places = lesson.places[chosen].unique(return_inverse=True)
    keys = [lesson.distorted[i] for i in used]
    return Lesson(
        lesson.reference,
        keys,
        lesson.maps[used],
        lesson.scores[used],
        places,
        lesson.shares[chosen],
    )


def _loss(student: Student, lesson: Lesson, features: list[Tensor], flipped: bool) -> Tensor:
    maps = student.evidence_map([f[:1] for f in features], [f[1:] for f in features])
    wanted, scores = lesson.maps.to(maps), lesson.scores.to(maps)
    # The teacher's map is scaled to its score, which also has a part that lies in no patch.
    wanted = wanted * (scores / wanted.mean((1, 2)).clamp_min(1e-9))[:, None, None]
    values = _log(maps.mean((1, 2)))
    loss = F.smooth_l1_loss(_log(maps.flip(2) if flipped else maps), _log(wanted), beta=0.5)
    loss = loss + F.smooth_l1_loss(values, _log(scores), beta=0.2)
    if len(lesson.shares):
        shares = lesson.shares.to(maps)
        loss = loss + VOTE_WEIGHT * vote_loss(values, lesson.places, shares, VOTE_SCALE)
    return loss


def fit_student(
    source: Lessons,
    kinds: Sequence[Sequence[Lesson]],
    steps: int,
    cache: Cache,
    device: torch.device,
    progress: Progress,
) -> Student:
    """Each step draws from every kind of lesson. A killed fit goes on from its state in `cache`."""
    student = Student.from_trunk().to(device)
    heads = [p for name, p in student.named_parameters() if name.startswith("log_")]
    trunk = [p for name, p in student.named_parameters() if not name.startswith("log_")]
    optimizer = torch.optim.Adam([{"params": trunk}, {"params": heads}], fused=True)
    taught = [(own.distorted, own.scores.tolist(), own.shares.tolist()) for k in kinds for own in k]
    state_key, first = key_of("student", student.identity(), steps, taught), 0
    if state_key in cache:
        state = torch.load(io.BytesIO(cache[state_key]), device, weights_only=True)
        student.load_state_dict(state["student"])
        optimizer.load_state_dict(state["optimizer"])
        first = state["step"]

    for step in range(first, steps):
        random = np.random.default_rng(step)
        lessons = [
            _drawn(kind[int(i)], random)
            for kind in kinds
            for i in random.integers(len(kind), size=LESSONS_PER_STEP)
        ]
        x = source.pictures([key for own in lessons for key in (own.reference, *own.distorted)])
        flipped = bool(step % 2)
        with torch.autocast(device.type, torch.bfloat16, has_fast_bfloat16(device)):
            features = student.features((x.flip(3) if flipped else x).to(device))
        counts = [1 + len(own.distorted) for own in lessons]
        by_lesson = zip(lessons, *(stage.split(counts) for stage in features), strict=True)
        loss = torch.stack(
            [_loss(student, own, stages, flipped) for own, *stages in by_lesson]
        ).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(student.parameters(), 1.0, error_if_nonfinite=True)
        for group, rate in zip(optimizer.param_groups, (TRUNK_RATE, HEAD_RATE), strict=True):
            group["lr"] = rate * min(1, (step + 1) / 50) * (1 - step / steps)
        optimizer.step()
        optimizer.zero_grad()
        if (step + 1) % SAVE_EVERY == 0:
            saved = {"student": student.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(saved | {"step": step + 1}, buffer := io.BytesIO())
            cache.update({state_key: buffer.getvalue()})
        progress("fitting", step + 1, steps, f"loss {loss.item():.3f}")
    return student
