"""JPEG, WebP and AVIF through Pillow, each at its fair best, and "uncompressed"."""

import io
import struct
from collections.abc import Sequence
from typing import Any

from PIL import Image, features

from ..pictures import read_rgb
from .base import Codec

_SIZE = struct.Struct(">HH")


class Uncompressed(Codec):
    name = identity = "uncompressed"
    qualities = curve_qualities = (0,)

    def compress(self, image: Image.Image, quality: float) -> bytes:
        return _SIZE.pack(*image.size) + image.tobytes()

    def decompress(self, data: bytes) -> Image.Image:
        return Image.frombytes("RGB", _SIZE.unpack_from(data), data[_SIZE.size :])


class PillowCodec(Codec):
    qualities = range(101)

    def __init__(self, name: str, kind: str, curve: Sequence[int], **options: Any) -> None:
        self.name, self.curve_qualities = name, curve
        self._kind, self._options = kind, options
        self.max_side = {"JPEG": 65_500, "WEBP": 16_383, "AVIF": 32_768}[kind]
        library = features.version("libjpeg_turbo" if kind == "JPEG" else kind.lower())
        self.identity = f"{kind} {library}, Pillow {Image.__version__}, {options}"

    def compress(self, image: Image.Image, quality: float) -> bytes:
        buffer, bare = io.BytesIO(), image.copy()
        bare.info = {}
        bare.save(buffer, self._kind, quality=round(quality), **self._options)
        data = buffer.getvalue()
        if self._kind == "JPEG":  # decoders need no JFIF segment
            return data[:2] + data[4 + int.from_bytes(data[4:6]) :]
        return data

    def decompress(self, data: bytes) -> Image.Image:
        return read_rgb(data)


class Downscaled(Codec):
    """Codes the picture at half its width and height, after four bytes that give its size."""

    def __init__(self, name: str, inner: Codec, curve: Sequence[int]) -> None:
        self.name, self._inner = name, inner
        self.identity = f"halved {inner.identity}"
        self.qualities, self.curve_qualities = inner.qualities, curve

    def compress(self, image: Image.Image, quality: float) -> bytes:
        half = image.resize((-(-image.width // 2), -(-image.height // 2)), Image.Resampling.LANCZOS)
        return _SIZE.pack(*image.size) + self._inner.compress(half, quality)

    def decompress(self, data: bytes) -> Image.Image:
        half = self._inner.decompress(data[_SIZE.size :])
        return half.resize(_SIZE.unpack_from(data), Image.Resampling.LANCZOS)


def _jpeg(name: str, subsampling: str) -> Codec:
    curve = (1, 4, 7, 10, 15, 25, 40, 60)
    return PillowCodec(name, "JPEG", curve, optimize=True, subsampling=subsampling)


def standard_codecs() -> dict[str, Codec]:
    # A fixed number of threads, as one thread gives other bytes than several.
    avif_options: dict[str, Any] = {"speed": 4, "autotiling": False, "max_threads": 2}
    avif = PillowCodec("avif", "AVIF", (0, 8, 16, 24, 32, 40, 50, 60), **avif_options)
    # libavif's own tuning keeps more of what models see; this one gives the better PSNR.
    for_psnr = avif_options | {"subsampling": "4:4:4", "advanced": {"tune": "psnr"}}
    codecs = [
        _jpeg("jpeg", "4:2:0"),
        _jpeg("jpeg444", "4:4:4"),
        PillowCodec("webp", "WEBP", (0, 1, 3, 7, 15, 30, 50, 70), method=6),
        avif,
        PillowCodec("avif-psnr", "AVIF", (0, 3, 6, 10, 15, 22, 30, 40, 50), **for_psnr),
        Downscaled("avif-downscale", avif, (0, 12, 24, 36, 48, 60, 72, 84)),
    ]
    return {codec.name: codec for codec in codecs}
