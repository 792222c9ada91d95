"""The size limit, which is checked from a header before any pixel is allocated."""

from .errors import PictureError

MAX_PIXELS = 128_000_000
MAX_SIDE = 65_535


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise PictureError(f"a picture of {width}x{height} has no pixels")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise PictureError(
            f"{width}x{height} is past the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} pixels a side"
        )
