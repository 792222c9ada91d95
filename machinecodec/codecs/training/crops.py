"""Training batches. A batch depends only on the seed and the step, which makes resuming exact."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ... import ranks
from ...errors import MachineCodecError, PictureError
from ...pictures import opened, read_rgb

CACHE_BYTES = 2 << 30
# Decoding a large photo for one crop would starve training, so it serves several steps in a row.
PIXELS_PER_CROP = 400_000
_MAX_REDRAWS = 100
_log = logging.getLogger(__name__)


def _mean_pixels(paths: Sequence[Path]) -> float:
    areas = []
    for path in paths[:: max(1, len(paths) // 200)]:
        try:
            with opened(path) as image:
                areas.append(image.width * image.height)
        except PictureError:
            continue  # it is reported when it is drawn
    return float(np.mean(areas)) if areas else 1.0


class Crops:
    """Random square crops, flipped and turned. Each step takes one of `sides`."""

    def __init__(self, paths: Sequence[Path], sides: Sequence[int], size: int, seed: int) -> None:
        self._paths, self._sides, self._size, self._seed = paths, sides, size, seed
        pixels = _mean_pixels(paths)
        self._steps_per_picture = max(1, int(pixels / PIXELS_PER_CROP))
        self._read = lru_cache(max(2 * size, int(CACHE_BYTES / (3 * pixels))))(self._decode)

    def batch(self, step: int) -> Tensor:
        """(size, side, side, 3), in 8 bits."""
        side = self._sides[step % len(self._sides)]
        random = np.random.default_rng([self._seed, ranks.rank(), step])
        crops = []
        for slot in range(self._size):
            # Slots change their pictures at different steps, to spread the decoding.
            turn = (step + slot * self._steps_per_picture // self._size) // self._steps_per_picture
            picture = self._draw(np.random.default_rng([self._seed, ranks.rank(), turn, slot + 1]))
            top, left = (random.integers(max(1, length - side + 1)) for length in picture.shape[:2])
            crop = picture[top : top + side, left : left + side]
            if crop.shape[:2] != (side, side):
                missing = [(0, side - length) for length in crop.shape[:2]]
                crop = np.pad(crop, [*missing, (0, 0)], mode="symmetric")
            mirror, turn_over = random.random(2) < (0.5, 0.25)
            crop = crop[:, ::-1] if mirror else crop
            crops.append(crop.transpose(1, 0, 2) if turn_over else crop)
        return torch.from_numpy(np.ascontiguousarray(np.stack(crops)))

    def _draw(self, random: np.random.Generator) -> NDArray[np.uint8]:
        for _ in range(_MAX_REDRAWS):
            if (picture := self._read(int(random.integers(len(self._paths))))) is not None:
                return picture
        raise MachineCodecError("hardly any of the training pictures can be read")

    def _decode(self, index: int) -> NDArray[np.uint8] | None:
        try:
            return np.asarray(read_rgb(self._paths[index]))
        except PictureError as error:
            _log.warning("skipping %s", error)
            return None
