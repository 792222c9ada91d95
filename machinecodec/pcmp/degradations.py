"""The degradations that are not codecs. Each is a pure function of picture, level and seed."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import RandomState  # whose numbers NumPy promises never to change
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Pixels = NDArray[np.float64]  # in [0, 1]
Degrade = Callable[[Pixels, float, RandomState], Pixels]
_CHROMA_TO_RGB = np.array([[0, -0.344136, 1.772], [1.402, -0.714136, 0]])


def _as_image(x: Pixels) -> Image.Image:
    return Image.fromarray(np.rint(x.clip(0, 1) * 255).astype(np.uint8))


def _resample(method: Image.Resampling, x: Pixels, scale: float, _: RandomState) -> Pixels:
    image = _as_image(x)
    small = image.resize([max(1, round(side * scale)) for side in image.size], method)
    return np.asarray(small.resize(image.size, method)) / 255


FILTERS: dict[str, tuple[Degrade, tuple[float, ...]]] = {
    "bilinear": (partial(_resample, Image.Resampling.BILINEAR), (0.35, 0.5, 0.75, 0.85)),
    "bicubic": (partial(_resample, Image.Resampling.BICUBIC), (0.35, 0.5, 0.75, 0.85)),
    "gaussian-noise": (lambda x, sigma, r: x + r.normal(0, sigma, x.shape), (0.01, 0.02, 0.03)),
    "poisson-noise": (lambda x, peak, r: r.poisson(x * 255 * peak) / (255 * peak), (1, 0.6, 0.4)),
    "gaussian-blur": (
        lambda x, sigma, _: ndimage.gaussian_filter(x, (sigma, sigma, 0)),
        (0.8, 1.2, 1.8, 2.4),
    ),
    "box-blur": (lambda x, width, _: ndimage.uniform_filter1d(x, int(width), axis=1), (9, 13)),
    "chroma-shift": (
        lambda x, levels, r: x + r.uniform(-levels, levels, 2) @ _CHROMA_TO_RGB / 255,
        (6, 12),
    ),
    "gamma": (lambda x, gamma, _: x**gamma, (0.75, 0.9, 1.1, 1.25)),
    "contrast": (lambda x, gain, _: (x - x.mean()) * gain + x.mean(), (0.7, 0.85, 1.15, 1.25)),
}


def degrade(image: Image.Image, family: str, level: float, seed: int) -> Image.Image:
    return _as_image(FILTERS[family][0](np.asarray(image) / 255, level, RandomState(seed)))
