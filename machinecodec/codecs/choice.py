"""Any codec, from the way that a user names it. Standard ones need no torch."""

import re
from pathlib import Path

from ..checkpoints.shipped import CODECS
from ..errors import unknown_name
from .base import Codec
from .standard import standard_codecs

ZOO = "compressai:"
_WITH_OPTIONS = r"(.+)(@(?=.)(\d*)(?:x(\d*\.?\d+))?)"


def open_codec(spec: str, device: str | None = None) -> Codec:
    """A standard or shipped name, a checkpoint, `compressai:NAME`, or checkpoints joined by commas.

    `LABEL=` in front gives it another name. After a model, `@16` gives its `effort`, `@x0.5` its
    `scale`, and `@16x0.5` both.
    """
    label, named, rest = spec.partition("=")
    if not named or Path(spec).exists():
        return _open(spec, device)
    codec = _open(rest, device)
    codec.name = label
    return codec


def _open(spec: str, device: str | None) -> Codec:
    if spec in (standard := standard_codecs()):
        return standard[spec]
    if (match := re.fullmatch(_WITH_OPTIONS, spec)) and not Path(spec).exists():
        from .learned import load_codec

        model, options, effort, scale = match.groups()
        codec = load_codec(model, device, None, int(effort or 0), float(scale) if scale else None)
        codec.name += options
        return codec
    parts = [spec] if Path(spec).exists() else spec.split(",")
    if not (spec.startswith(ZOO) or parts[0] in CODECS or Path(parts[0]).exists()):
        raise unknown_name("codec", spec, [*standard, *CODECS, f"{ZOO}NAME", "a checkpoint file"])
    from .ladders import Ladder, Zoo
    from .learned import load_codec

    if spec.startswith(ZOO):
        return Zoo(spec.removeprefix(ZOO), device)
    first, *others = (load_codec(part, device) for part in parts)
    return Ladder(f"{first.name}-ladder", [first, *others]) if others else first
