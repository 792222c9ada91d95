"""What every codec offers, so that evaluation knows no special case."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from PIL import Image


class Codec(ABC):
    """A picture to bytes and back."""

    name: str
    identity: str  # changes whenever the bytes might: with the weights, or a library's version
    qualities: Sequence[float]  # all of its settings, from the lowest rate up
    curve_qualities: Sequence[float]  # those on its curve
    max_side = 65_535

    @abstractmethod
    def compress(self, image: Image.Image, quality: float) -> bytes: ...

    @abstractmethod
    def decompress(self, data: bytes) -> Image.Image: ...

    def compress_many(self, images: Sequence[Image.Image], quality: float) -> list[bytes]:
        return [self.compress(image, quality) for image in images]

    def decompress_many(self, files: Sequence[bytes]) -> list[Image.Image]:
        return [self.decompress(data) for data in files]
