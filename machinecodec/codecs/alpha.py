"""The alpha plane, without loss: differences from the row above, deflated. Empty if opaque."""

from __future__ import annotations

import zlib

import numpy as np
from PIL import Image

from ..errors import FormatError


def encode_alpha(alpha: Image.Image) -> bytes:
    plane = np.asarray(alpha)
    if plane.min() == 255:
        return b""
    return zlib.compress(np.diff(plane, axis=0, prepend=np.uint8(0)).tobytes())


def decode_alpha(data: bytes, width: int, height: int) -> Image.Image:
    if not data:
        return Image.new("L", (width, height), 255)
    inflater = zlib.decompressobj()
    try:
        raw = inflater.decompress(data, width * height + 1)
    except zlib.error:
        raw = b""
    if len(raw) != width * height or not inflater.eof:
        raise FormatError("the file's transparency is invalid")
    differences = np.frombuffer(raw, np.uint8).reshape(height, width)
    return Image.fromarray(differences.cumsum(0, dtype=np.uint8))
