"""A few pictures at one rate, with the judges' answers drawn on them, kept for the report."""

import base64
import io
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from PIL import Image

from ..codecs.base import Codec
from ..pictures import spread
from .harness import ORIGINAL, Harness, Point, Seen

COUNT = 3
_SIDE = 512


def _point_within(
    harness: Harness, member: tuple[Seen, Image.Image], codec: Codec, bpp: float
) -> Point:
    """The best quality within the rate, or the lowest if none is."""

    def rate(quality: float) -> float:
        harness.compress([member], (codec, quality))
        return harness.bpp(member[0], (codec, quality))

    return codec, codec.qualities[max(0, bisect_right(codec.qualities, bpp, key=rate) - 1)]


def examples(
    harness: Harness, judges: Sequence[Any], codec: Codec | None, bpp: float
) -> list[dict[str, Any]]:
    """Without a codec, the originals."""
    found = []
    for sample in spread(harness.task.samples, COUNT):
        member = seen, _ = harness.read(sample)
        point = _point_within(harness, member, codec, bpp) if codec else ORIGINAL
        harness.measure([member], point)
        image = harness.decoded([member], point)[0].copy()
        captions = [
            harness.task.show(j, sample, image, harness.answer(seen, point, j)) for j in judges
        ]
        image.thumbnail((_SIDE, _SIDE))
        image.save(buffer := io.BytesIO(), "JPEG", quality=92, subsampling=0)
        found.append(
            {
                "sample": sample.name,
                "bpp": harness.bpp(seen, point) if codec else None,
                "caption": "\n".join(captions),
                "jpeg": base64.b64encode(buffer.getvalue()).decode(),
            }
        )
    return found
