"""Drawing answers on pictures, for the report."""

import colorsys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw


def colour(label: int, saturation: float = 0.75) -> tuple[int, ...]:
    return tuple(round(255 * c) for c in colorsys.hsv_to_rgb(label * 0.618 % 1, saturation, 1))


def tint(image: Image.Image, mask: NDArray[np.bool_], label: int) -> None:
    image.paste(colour(label), mask=Image.fromarray(mask.astype(np.uint8) * 110))


def outline(image: Image.Image, box: Sequence[float], label: int, text: str) -> None:
    pen, unit = ImageDraw.Draw(image), max(1, max(image.size) / 320)
    left, top = max(0, box[0]), max(0, box[1])
    pen.rectangle(
        (left, top, max(left, box[2]), max(top, box[3])), outline=colour(label), width=round(unit)
    )
    pen.rectangle(pen.textbbox((left, top), text, font_size=12 * unit), colour(label, 0.35))
    pen.text((left, top), text, "black", font_size=12 * unit)
