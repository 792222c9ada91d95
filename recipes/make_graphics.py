"""Draws charts, text and patterns. Photos alone teach a codec nothing of sharp, saturated colour.

python recipes/make_graphics.py OUT COUNT
"""

import random
import string
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIDE = 384


def colour(draw: random.Random) -> tuple[int, ...]:
    if draw.random() < 0.3:
        return (draw.choice((0, 255, 255, draw.randrange(256))),) * 3
    return tuple(draw.choice((0, 255, draw.randrange(256), draw.randrange(256))) for _ in range(3))


def pattern(draw: random.Random, size: tuple[int, int]) -> Image.Image:
    """Checks, stripes or a ramp between two colours."""
    rows, columns = np.indices(size[::-1])
    cell = draw.choice((2, 3, 4, 4, 5, 6, 8, 12, 16))
    along = rows * draw.choice((0, 1, draw.random())) + columns * draw.choice((1, draw.random()))
    shares = (
        (rows // cell + columns // cell) % 2,
        draw.choice((rows, columns, along)) // cell % 2,
        along / max(1, along.max()),
    )
    mask = Image.fromarray((255 * draw.choice(shares)).astype(np.uint8))
    return Image.composite(*(Image.new("RGB", size, colour(draw)) for _ in range(2)), mask)


def graphic(draw: random.Random) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), colour(draw))
    pen = ImageDraw.Draw(image)
    for _ in range(draw.randint(8, 20)):
        left, top = (draw.randrange(-30, SIDE - 30) for _ in range(2))
        width, height = (draw.randint(16, 160) for _ in range(2))
        box, kind = (left, top, left + width, top + height), draw.randrange(6)
        if kind < 2:
            image.paste(pattern(draw, (width, height)), (left, top))
        elif kind == 2:
            shape = draw.choice((pen.rectangle, pen.ellipse))
            shape(box, colour(draw), colour(draw), draw.randint(0, 3))
        elif kind == 3:
            points = [(left + width * i // 4, top + draw.randrange(height)) for i in range(5)]
            pen.line(points, colour(draw), draw.randint(1, 4))
        else:
            letters = string.ascii_letters + string.digits + " " * 10
            lines = (
                "".join(draw.choices(letters, k=width // 6)) for _ in range(draw.randint(1, 4))
            )
            pen.text((left, top), "\n".join(lines), colour(draw), font_size=draw.randint(10, 32))
    return image


if __name__ == "__main__":
    (out := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for number in range(int(sys.argv[2])):
        graphic(random.Random(number)).save(out / f"{number}.png")
