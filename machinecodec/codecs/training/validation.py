"""Validation with real files, on pictures that training does not draw."""

import logging
from pathlib import Path
from statistics import fmean

import torch
from PIL import Image

from ...distortions.base import Distortion
from ...distortions.pixel import MSE, psnr
from ...errors import PictureError
from ...pictures import read_rgb, spread
from ...tensors import to_tensor
from ..learned import LearnedCodec

MAX_PICTURES = 24
MAX_SIDE = 512
_log = logging.getLogger(__name__)


def hold_out(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Training and validation pictures. A lone picture is all training."""
    if len(paths) == 1:
        return paths, []
    held = spread(paths, min(MAX_PICTURES, max(1, len(paths) // 20)))
    excluded = set(held)
    return [path for path in paths if path not in excluded], held


def read_centres(paths: list[Path], min_size: int) -> list[Image.Image]:
    pictures = []
    for path in paths:
        try:
            image = read_rgb(path)
        except PictureError as error:
            _log.warning("skipping %s", error)
            continue
        left, top = (max(0, (side - MAX_SIDE) // 2) for side in image.size)
        if min(image.size) >= min_size:
            width, height = (min(side, MAX_SIDE) for side in image.size)
            pictures.append(image.crop((left, top, left + width, top + height)))
    return pictures


@torch.inference_mode()
def validate(
    codec: LearnedCodec, pictures: list[Image.Image], distortion: Distortion
) -> list[dict[str, float]]:
    """Mean bpp, PSNR and distortion at the codec's lowest, middle and highest quality."""
    rows = []
    for quality in sorted({codec.lowest, codec.checked(None), codec.highest}):
        files = codec.compress_many(pictures, quality)
        scores = []
        for picture, data, decoded in zip(
            pictures, files, codec.decompress_many(files), strict=True
        ):
            x, x_hat = to_tensor(picture, codec.device), to_tensor(decoded, codec.device)
            bpp = 8 * len(data) / (picture.width * picture.height)
            scores.append((bpp, psnr(MSE()(x, x_hat).item()), distortion(x, x_hat).item()))
        means = map(fmean, zip(*scores, strict=True))
        rows.append(
            {"quality": quality, **dict(zip(("bpp", "psnr", "distortion"), means, strict=True))}
        )
    return rows
