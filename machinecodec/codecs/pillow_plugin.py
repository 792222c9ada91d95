"""`.mci` in Pillow. A model is loaded only when pixels are needed."""

from typing import IO, Any

from PIL import Image, ImageFile

from . import mci

FORMAT = "MCI"


class MciImageFile(ImageFile.ImageFile):
    format = FORMAT
    format_description = "machinecodec image"

    def _open(self) -> None:
        assert self.fp is not None
        file = mci.MciFile.parse(self.fp.read())
        self._size, self._mode = (file.width, file.height), file.mode
        self.info.update(quality=file.quality, model=file.fingerprint)
        self.tile = [ImageFile._Tile(FORMAT, (0, 0, *self.size))]


class MciDecoder(ImageFile.PyDecoder):
    _pulls_fd = True

    def decode(self, buffer: Any) -> tuple[int, int]:
        from .learned import decompress

        assert self.fd is not None
        self.set_as_raw(decompress(self.fd.read()).tobytes())
        return -1, 0


def _save(image: Image.Image, file: IO[bytes], _name: str | bytes) -> None:
    from ..checkpoints.shipped import DEFAULT_CODEC, locate_codec
    from .learned import load_codec, shipped_codec

    options = image.encoderinfo
    chosen = {name: options[name] for name in ("model", "scale", "effort") if name in options}
    codec = load_codec(**chosen) if chosen else shipped_codec(locate_codec(DEFAULT_CODEC))
    file.write(codec.compress(image, options.get("quality"), bpp=options.get("bpp")))


def register() -> None:
    Image.register_open(FORMAT, MciImageFile, lambda start: start.startswith(mci.MAGIC))
    Image.register_decoder(FORMAT, MciDecoder)
    Image.register_save(FORMAT, _save)
    Image.register_extension(FORMAT, mci.SUFFIX)
