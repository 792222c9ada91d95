"""Training batches. A batch depends only on the seed and the step, which makes resuming exact."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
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


def _square(
    picture: NDArray[np.uint8], side: int, random: np.random.Generator
) -> NDArray[np.uint8]:
    """A picture that is too small is mirrored to fill it."""
    top, left = (random.integers(max(1, length - side + 1)) for length in picture.shape[:2])
    crop = picture[top : top + side, left : left + side]
    missing = [(0, side - length) for length in crop.shape[:2]]
    return np.pad(crop, [*missing, (0, 0)], mode="symmetric")


class Crops:
    """Random square crops, zoomed, flipped and turned. Each step takes one of `sides`."""

    def __init__(
        self, paths: Sequence[Path], sides: Sequence[int], size: int, seed: int, zoom: float = 1
    ) -> None:
        self._paths, self._sides, self._size, self._seed = paths, sides, size, seed
        self._zoom = zoom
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
            crop = self._zoomed(picture, side, random)
            mirror, turn_over = random.random(2) < (0.5, 0.25)
            crop = crop[:, ::-1] if mirror else crop
            crops.append(crop.transpose(1, 0, 2) if turn_over else crop)
        return torch.from_numpy(np.ascontiguousarray(np.stack(crops)))

    def _zoomed(
        self, picture: NDArray[np.uint8], side: int, random: np.random.Generator
    ) -> NDArray[np.uint8]:
        """Half of the crops keep their scale. Of the reduced ones, half are left aliased."""
        if self._zoom == 1 or random.random() < 0.5:
            return _square(picture, side, random)
        cut = round(side * self._zoom ** random.uniform(-1, 1))
        cut = max(1, min(cut, max(side, min(picture.shape[:2]))))
        aliased = cut > side and random.random() < 0.5
        kernel = Image.Resampling.NEAREST if aliased else Image.Resampling.LANCZOS
        return np.asarray(
            Image.fromarray(_square(picture, cut, random)).resize((side, side), kernel)
        )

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
