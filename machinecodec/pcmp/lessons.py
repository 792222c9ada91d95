"""What the student learns from: pictures with ML-CLIPSim's maps and scores, and votes if any."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..cache import Cache, key_of, picture_key
from ..distortions.clip_heads import Evidence, Head
from ..distortions.clip_input import GRID, SIDE, squashed
from ..pictures import read_rgb
from ..tensors import to_image, to_tensor
from .fit_head import indexed
from .measured import Teacher
from .points import Points, family_of
from .votes import Reference, VoteSet

POINTS_PER_PICTURE = 4


@dataclass(frozen=True)
class Lesson:
    """One reference. Pictures are named by their keys in the cache."""

    reference: str
    distorted: list[str]
    maps: Tensor  # (distorted, rows, columns)
    scores: Tensor
    places: Tensor  # of the voted pairs
    shares: Tensor


class Lessons:
    def __init__(self, cache: Cache, teacher: Teacher, head: Head) -> None:
        self._cache, self._teacher, self._head = cache, teacher, head

    def pictures(self, keys: Sequence[str]) -> Tensor:
        return torch.cat([to_tensor(read_rgb(self._cache[key])) for key in keys])

    def _keep(self, pictures: dict[str, Image.Image]) -> None:
        """Stores them as CLIP sees them."""
        files = {}
        for key, picture in pictures.items():
            buffer = io.BytesIO()
            to_image(squashed(to_tensor(picture))[0]).save(buffer, "PNG", compress_level=1)
            files[key] = buffer.getvalue()
        self._cache.update(files)

    def _lesson(self, keys: list[str], evidence: Evidence, votes: tuple[Tensor, Tensor]) -> Lesson:
        maps = self._head.patch_map(evidence)
        assert maps is not None
        return Lesson(keys[0], keys[1:], maps.view(-1, GRID, GRID), self._head(evidence), *votes)

    def voted(self, votes: VoteSet, reference: Reference, voters: Sequence[str] | None) -> Lesson:
        points, picture = votes.paired_points(reference), votes.picture(reference)
        content = picture_key(picture)
        keys = [key_of("squashed", content, p, reference.psnr.get(p)) for p in ["", *points]]
        self._keep(
            {
                key: votes.distorted(reference, point) if point else picture
                for key, point in zip(keys, ["", *points], strict=True)
                if key not in self._cache
            }
        )
        pairs = indexed(votes.pairs(reference, voters), points)
        return self._lesson(keys, self._teacher.on(votes, reference), pairs)

    def unvoted(self, path: Path, maker: Points, points: Sequence[str]) -> Lesson:
        """A 224x224 crop at a few of the points. Learned codecs get half of the draws."""
        picture = read_rgb(path)
        random = np.random.default_rng(int(picture_key(picture), 16))
        side = int(random.integers(min(SIDE, *picture.size), min(picture.size) + 1))
        left, top = (int(random.integers(length - side + 1)) for length in picture.size)
        picture = ImageOps.fit(picture.crop((left, top, left + side, top + side)), (SIDE, SIDE))
        learned = np.array([family_of(point).startswith("mci-") for point in points])
        chances = np.where(learned, 1 / learned.sum().clip(1), 1 / (~learned).sum().clip(1))
        count = min(POINTS_PER_PICTURE, len(points))
        chosen = [str(p) for p in random.choice(points, count, False, chances / chances.sum())]

        content, evidence_keys = picture_key(picture), self._teacher.keys(picture, chosen)
        keys = [key_of("squashed", content, point) for point in ["", *chosen]]
        if not all(key in self._cache for key in [*keys, *evidence_keys]):
            made = [maker.make(picture, point) for point in chosen]
            self._keep(dict(zip(keys, [picture, *made], strict=True)))
            self._teacher.measure(picture, dict(zip(evidence_keys, made, strict=True)))
        return self._lesson(keys, self._teacher.read(evidence_keys), indexed([], chosen))
