"""The `.mci` container, which docs/formats.md specifies. It needs neither torch nor NumPy."""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

from ..errors import FormatError, PictureError, check_version
from ..limits import check_size
from .quality import HIGHEST, LOWEST, STEPS_PER_UNIT
from .scaling import WHOLE, coded_size

SUFFIX = ".mci"
MAGIC = b"\x8dM"
VERSION = 1
MODES = ("RGB", "L", "RGBA", "LA")
FINGERPRINT_BYTES = 3
_REDUCED = 128
# magic, version with kind and mode, width, height, quality, fingerprint
_FIELDS = struct.Struct(f">2sBHHB{FINGERPRINT_BYTES}s")
_CHECKSUM = struct.Struct(">I")
HEADER_BYTES = _FIELDS.size + _CHECKSUM.size


@dataclass(frozen=True)
class MciFile:
    width: int
    height: int
    mode: str
    quality: float
    fingerprint: str  # the start of the model's, in hexadecimal
    chunks: list[bytes]  # the alpha plane if the mode has one, then the colour chunks
    lossless: bool = False  # those are a palette and its plane, and not tiles and a shading
    percent: int = WHOLE  # the share of each side at which the tiles were coded

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def coded_size(self) -> tuple[int, int]:
        return coded_size(self.size, self.percent)

    @property
    def colour_chunks(self) -> list[bytes]:
        return self.chunks[self.mode.endswith("A") :]

    def summary(self) -> dict[str, str | float]:
        size = len(self.to_bytes())
        return {
            "width": self.width,
            "height": self.height,
            "mode": self.mode,
            "bytes": size,
            "bpp": 8 * size / (self.width * self.height),
            "quality": self.quality,
            "scale": self.percent / WHOLE,
            "lossless": self.lossless,
            "fingerprint": self.fingerprint,
        }

    def to_bytes(self) -> bytes:
        reduced = self.percent < WHOLE
        fields = _FIELDS.pack(
            MAGIC,
            _REDUCED * reduced | VERSION << 3 | self.lossless << 2 | MODES.index(self.mode),
            self.width,
            self.height,
            round((self.quality - LOWEST) * STEPS_PER_UNIT),
            bytes.fromhex(self.fingerprint)[:FINGERPRINT_BYTES],
        )
        # Each chunk follows its length + 1, but the last, which follows 0 and runs to the end.
        *others, last = self.chunks
        body = b"".join([*(_varint(len(chunk) + 1) + chunk for chunk in others), b"\0", last])
        body = bytes([self.percent] * reduced) + body
        return fields + _CHECKSUM.pack(zlib.crc32(body, zlib.crc32(fields))) + body

    @classmethod
    def parse(cls, data: bytes) -> MciFile:
        if data[:2] != MAGIC:
            raise FormatError("not an .mci file")
        if len(data) <= HEADER_BYTES:
            raise FormatError("the file is cut short")
        _, kind, width, height, quality_code, fingerprint = _FIELDS.unpack_from(data)
        reduced, version = kind >= _REDUCED, kind % _REDUCED >> 3
        check_version(".mci file", version, VERSION)
        (checksum,) = _CHECKSUM.unpack_from(data, _FIELDS.size)
        body = data[HEADER_BYTES:]
        if checksum != zlib.crc32(body, zlib.crc32(data[: _FIELDS.size])):
            raise FormatError("the file is cut short or damaged: its checksum does not match")
        check_size(width, height)
        quality = (LOWEST * STEPS_PER_UNIT + quality_code) / STEPS_PER_UNIT
        percent = body[0] if reduced else WHOLE
        if version == 0 or quality > HIGHEST or (reduced and not 0 < percent < WHOLE):
            raise FormatError("the file's header is invalid")
        mode, lossless = MODES[kind & 3], bool(kind & 4)
        chunks = _split(body[reduced:])
        return cls(width, height, mode, quality, fingerprint.hex(), chunks, lossless, percent)


def read_mci(path: Path) -> MciFile:
    with path.open("rb") as file:
        start = file.read(len(MAGIC))  # another kind of file is refused without reading it all
        try:
            return MciFile.parse(start + file.read() if start == MAGIC else start)
        except (FormatError, PictureError) as error:
            raise type(error)(f"{path}: {error}") from None


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _split(body: bytes) -> list[bytes]:
    chunks: list[bytes] = []
    at = value = shift = 0
    while at < len(body) and shift < 35:
        byte, at = body[at], at + 1
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            if value == 0:
                return [*chunks, body[at:]]
            chunks.append(body[at : at + value - 1])
            at, value, shift = at + value - 1, 0, 0
    raise FormatError("the file's chunks are invalid")
