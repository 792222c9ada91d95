"""Picture compression for machines. Importing this registers `.mci` with Pillow, without torch."""

import importlib
from typing import TYPE_CHECKING, Any

from .codecs import pillow_plugin
from .distortions import create_distortion, register_distortion
from .errors import FormatError, MachineCodecError, ModelError, PictureError

if TYPE_CHECKING:
    from .codecs.learned import decompress, load_codec
    from .distortions.base import Distortion

__all__ = [
    "Distortion",
    "FormatError",
    "MachineCodecError",
    "ModelError",
    "PictureError",
    "create_distortion",
    "decompress",
    "load_codec",
    "register_distortion",
]
_NEED_TORCH = {
    "Distortion": ".distortions.base",
    "decompress": ".codecs.learned",
    "load_codec": ".codecs.learned",
}

pillow_plugin.register()


def __getattr__(name: str) -> Any:
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_NEED_TORCH[name], __name__), name)
