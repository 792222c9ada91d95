"""Metrics' values on a set's distorted pictures, each worked out once and then cached."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from PIL import Image

from ..cache import Cache, key_of, pack, picture_key, unpack
from ..distortions.clip import Backbone, ClipDistance, evidence
from ..distortions.clip_heads import Evidence
from ..distortions.clip_input import squashed
from ..distortions.metric import Metric
from ..hub import weights_digest
from ..onednn import fast_linear_layers
from ..tensors import choose_device, full_precision, to_batch
from .votes import Reference, VoteSet

_AT_ONCE = 8
_STORED_GAIN = 1024  # keeps the channels' tiny shares within float16's normal range


class Teacher:
    """CLIP's evidence, from which every head's value follows in no time."""

    def __init__(self, cache: Cache, device: str | None = None) -> None:
        self._cache, self._device = cache, choose_device(device)

    @cached_property
    def _backbone(self) -> Backbone:
        return Backbone().to(self._device)

    @cached_property
    def _identity(self) -> str:
        return weights_digest(self._backbone)

    def keys(self, reference: Image.Image, names: Sequence[object]) -> list[str]:
        picture = picture_key(reference)
        return [key_of("evidence", self._identity, picture, name) for name in names]

    @torch.inference_mode()
    def measure(self, reference: Image.Image, distorted: dict[str, Image.Image]) -> None:
        """Caches the evidence of each picture under its key."""
        keys = list(distorted)
        with full_precision(self._device), fast_linear_layers():
            before = self._backbone(squashed(to_batch([reference], self._device)))
            for start in range(0, len(keys), _AT_ONCE):
                part = keys[start : start + _AT_ONCE]
                x = squashed(to_batch([distorted[key] for key in part], self._device))
                found = evidence(before, self._backbone(x))
                stored = found._replace(channels=(found.channels * _STORED_GAIN).half())._asdict()
                self._cache.update(
                    {
                        key: pack({name: rows[i].cpu().numpy() for name, rows in stored.items()})
                        for i, key in enumerate(part)
                    }
                )

    def read(self, keys: Sequence[str]) -> Evidence:
        rows = [unpack(self._cache[key]) for key in keys]
        found = Evidence(
            *(torch.from_numpy(np.stack([row[f] for row in rows])) for f in Evidence._fields)
        )
        return found._replace(channels=found.channels.float() / _STORED_GAIN)

    def on(self, votes: VoteSet, reference: Reference) -> Evidence:
        """For the reference's paired points, in their order."""
        points, picture = votes.paired_points(reference), votes.picture(reference)
        keys = self.keys(picture, [(point, reference.psnr[point]) for point in points])
        missing = {k: p for k, p in zip(keys, points, strict=True) if k not in self._cache}
        if missing:
            self.measure(picture, {k: votes.distorted(reference, p) for k, p in missing.items()})
        return self.read(keys)


def values_on(
    votes: VoteSet, reference: Reference, metrics: Sequence[Metric], cache: Cache, teacher: Teacher
) -> list[dict[str, float]]:
    """For each metric, its value at each paired point."""
    points, picture = votes.paired_points(reference), votes.picture(reference)
    content = picture_key(picture)
    made: dict[str, Image.Image] = {}
    values = []
    for metric in metrics:
        if isinstance(distortion := metric.distortion, ClipDistance) and not distortion.native:
            found = Evidence(*(rows.to(metric.device) for rows in teacher.on(votes, reference)))
            values.append(dict(zip(points, distortion.head(found).tolist(), strict=True)))
            continue
        keys = {p: key_of(metric.identity, content, p, reference.psnr[p]) for p in points}
        missing = [point for point in points if keys[point] not in cache]
        made |= {p: votes.distorted(reference, p) for p in missing if p not in made}
        cache.update({keys[point]: metric(picture, made[point]) for point in missing})
        values.append({point: cache[keys[point]] for point in points})
    return values
