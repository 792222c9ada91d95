"""A point is a family of degradations at one level, named like `jpeg_20`."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from ..cache import picture_key
from ..checkpoints import shipped
from ..checkpoints.store import read_card
from ..codecs.base import Codec
from ..codecs.choice import ZOO, open_codec
from ..errors import ModelError, unknown_name
from ..files import write_bytes
from .degradations import FILTERS, degrade

_PAPER_QUALITIES = (10, 15, 20, 25, 30, 40, 50, 70)
STANDARD = dict.fromkeys(("jpeg", "jpeg444", "webp"), _PAPER_QUALITIES) | {
    "avif": (10, 20, 30, 40, 50, 60)
}
PRESETS = {
    "default": (*STANDARD, *FILTERS, "lite-mse"),
    "paper": (
        *("jpeg", "jpeg444", "webp", *FILTERS),
        *(f"{ZOO}bmshj2018-hyperprior", f"{ZOO}cheng2020-attn"),
    ),
}
# A learned codec's family names its fingerprint, as a shipped name may later lead to other weights.
_LEARNED, _ZOO = "mci-", "compressai-"


def family_of(point: str) -> str:
    return point.rpartition("_")[0] or point


class Points:
    """Makes the distorted pictures of the set in `folder`, which keeps any checkpoint they need."""

    def __init__(self, folder: Path, device: str | None = None) -> None:
        self._checkpoints, self._device = folder / "codecs", device
        self._codecs: dict[str, Codec] = {}

    def named(self, degradations: Sequence[str]) -> list[str]:
        """The points of presets, families, codecs of the zoo and checkpoints."""
        points = []
        for name in (own for spec in degradations for own in PRESETS.get(spec, (spec,))):
            family, levels = self._family(name)
            points += [f"{family}_{level:g}" for level in levels]
        return list(dict.fromkeys(points))

    def _family(self, name: str) -> tuple[str, Sequence[float]]:
        if name in FILTERS:
            return name, FILTERS[name][1]
        if name in STANDARD:
            return name, STANDARD[name]
        if name.startswith(ZOO):
            family = _ZOO + name.removeprefix(ZOO)
        elif name in shipped.CODECS or Path(name).exists():
            path = shipped.locate_codec(name)
            prefix = read_card(path, "codec").fingerprint[:8]
            if shipped.codec_with_fingerprint(prefix) is None:
                write_bytes(self._checkpoints / f"{prefix}.safetensors", path.read_bytes())
            family = _LEARNED + prefix
        else:
            known = [*PRESETS, *STANDARD, *FILTERS, *shipped.CODECS, f"{ZOO}NAME", "a checkpoint"]
            raise unknown_name("degradation", name, known)
        return family, self._codec(family).curve_qualities

    def _codec(self, family: str) -> Codec:
        if family not in self._codecs:
            spec = family.replace(_ZOO, ZOO)
            if family.startswith(_LEARNED):
                prefix = family.removeprefix(_LEARNED)
                own = self._checkpoints / f"{prefix}.safetensors"
                if not (path := shipped.codec_with_fingerprint(prefix) or own).is_file():
                    raise ModelError(f"{own} is missing")
                spec = str(path)
            self._codecs[family] = open_codec(spec, self._device)
        return self._codecs[family]

    def make(self, reference: Image.Image, point: str, kept: Path | None = None) -> Image.Image:
        """A codec's file is kept at `kept`: decoders stay the same, while encoders change."""
        family, level = family_of(point), float(point.rpartition("_")[2])
        if family in FILTERS:
            seed = zlib.crc32(f"{picture_key(reference)} {point}".encode())
            return degrade(reference, family, level, seed)
        codec = self._codec(family)
        if kept is None or family.startswith(_ZOO):  # the zoo's files are bound to their machine
            return codec.decompress(codec.compress(reference, level))
        if not kept.exists():
            write_bytes(kept, codec.compress(reference, level))
        return codec.decompress(kept.read_bytes())
