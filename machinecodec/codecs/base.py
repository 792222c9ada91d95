"""What every codec offers, so that evaluation knows no special case."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from PIL import Image


class Codec(ABC):
    """A picture to bytes and back."""

    name: str
    identity: str  # changes whenever the bytes might: with the weights, or a library's version
    curve_qualities: Sequence[float]  # the points of its curve, from the lowest rate up

    @abstractmethod
    def compress(self, image: Image.Image, quality: float) -> bytes: ...

    @abstractmethod
    def decompress(self, data: bytes) -> Image.Image: ...
