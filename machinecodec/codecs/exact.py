"""What is stored without loss: the alpha plane, and pictures of few colours."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import FormatError, wrong_content

MAX_COLOURS = 64  # fewer than a grey photo has, so that no time is spent on those
_RAW_DEFLATE = -15  # the file has its own checksum
_OPAQUE = 255


def deflate(raw: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> bytes:
    deflater = zlib.compressobj(wbits=_RAW_DEFLATE, strategy=strategy)
    return deflater.compress(raw) + deflater.flush()


def inflate(data: bytes, length: int) -> bytes:
    inflater = zlib.decompressobj(_RAW_DEFLATE)
    try:
        raw = inflater.decompress(data, length + 1)
    except zlib.error:
        raise wrong_content() from None
    if len(raw) != length or not inflater.eof or inflater.unused_data:
        raise wrong_content()
    return raw


def _encode_plane(plane: NDArray[np.uint8], usual: int) -> bytes:
    """Differences from the row above, deflated. Empty if every value is the usual one."""
    if (plane == usual).all():
        return b""
    return deflate(np.diff(plane, axis=0, prepend=np.uint8(0)).tobytes())


def _decode_plane(data: bytes, size: tuple[int, int], usual: int) -> Image.Image:
    if not data:
        return Image.new("L", size, usual)
    width, height = size
    differences = np.frombuffer(inflate(data, width * height), np.uint8).reshape(height, width)
    return Image.fromarray(differences.cumsum(0, dtype=np.uint8))


def encode_alpha(alpha: Image.Image) -> bytes:
    return _encode_plane(np.asarray(alpha), _OPAQUE)


def decode_alpha(data: bytes, size: tuple[int, int]) -> Image.Image:
    return _decode_plane(data, size, _OPAQUE)


def encode_palette(image: Image.Image) -> list[bytes] | None:
    """The colours, and the plane of their numbers. None if there are too many colours."""
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    if (counted := rgb.getcolors(MAX_COLOURS)) is None:
        return None
    colours = Image.fromarray(np.array([sorted({colour for _, colour in counted})], np.uint8))
    keys, pixels = (np.asarray(own.convert("RGBA")).view(">u4")[..., 0] for own in (colours, rgb))
    return [colours.tobytes(), _encode_plane(keys[0].searchsorted(pixels).astype(np.uint8), 0)]


def decode_palette(chunks: Sequence[bytes], size: tuple[int, int]) -> Image.Image:
    if len(chunks) == 2 and len(chunks[0]) in range(3, 3 * 256 + 1, 3):
        image = _decode_plane(chunks[1], size, 0)
        if not any(image.histogram()[len(chunks[0]) // 3 :]):
            image.putpalette(chunks[0])
            return image.convert("RGB")
    raise FormatError("the file's palette is invalid")
