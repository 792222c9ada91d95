"""The one picture reader: any file or PIL image, as a viewer shows it, in 8-bit sRGB or grey."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from .errors import MachineCodecError, PictureError
from .files import find_files
from .limits import check_size

# HEIC and JPEG XL are listed so that, without a Pillow plugin, they are reported and not passed by.
SUFFIXES = frozenset(
    f".{suffix}"
    for suffixes in (
        "apng avif bmp gif heic heif j2k jfif jp2 jpe jpeg jpg jxl mpo",
        "pbm pgm png pnm ppm qoi tga tif tiff webp",
    )
    for suffix in suffixes.split()
)
_GREY_MODES = ("1", "L", "LA", "La", "I", "I;16", "I;16B", "I;16L", "I;16N")


def find_pictures(inputs: Sequence[Path]) -> list[Path]:
    """The given files, and the pictures anywhere below the given folders."""
    found = []
    for path in inputs:
        if not path.exists():
            raise MachineCodecError(f"{path} does not exist")
        here = find_files(path, SUFFIXES) if path.is_dir() else [path]
        if not here:
            raise MachineCodecError(f"{path} holds no pictures")
        found += here
    return found


def spread[T](items: Sequence[T], limit: int | None) -> list[T]:
    """At most `limit` items, evenly spaced, so that sorted class folders are all represented."""
    count = min(len(items), limit or len(items))
    return [items[i * len(items) // count] for i in range(count)]


@contextmanager
def opened(source: Path | bytes, name: str | None = None) -> Iterator[Image.Image]:
    """Opens a file lazily. Whatever a decoder raises in the block becomes a `PictureError`."""
    name = name or (str(source) if isinstance(source, Path) else "the picture")
    try:
        with Image.open(source if isinstance(source, Path) else io.BytesIO(source)) as image:
            yield image
    except Image.UnidentifiedImageError:
        raise PictureError(f"{name}: not a picture in a format that Pillow reads") from None
    except Exception as error:  # Pillow's decoders raise a dozen types on damaged files
        raise PictureError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def read_picture(source: Path | bytes, name: str | None = None) -> Image.Image:
    with opened(source, name) as image:
        return as_shown(image)


def read_rgb(source: Path | bytes, name: str | None = None) -> Image.Image:
    return as_rgb(read_picture(source, name))


def shown_size(source: Path | bytes, name: str | None = None) -> tuple[int, int]:
    """The size that `read_picture` will give, from the header. Fails as that would on a header."""
    with opened(source, name) as image:
        _check_header(image)
        # The base method leaves out PNG's search for EXIF behind the pixels, which decodes them.
        turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        return image.size[::-1] if turned and image.format != "TIFF" else image.size


def _check_header(image: Image.Image) -> None:
    check_size(*image.size)
    # A camera's MPO is a JPEG whose further frames are previews or depth maps.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise PictureError("it has several frames; save the frame that you want as its own file")


def as_shown(image: Image.Image) -> Image.Image:
    """Upright, in mode L, LA, RGB or RGBA, and without metadata."""
    _check_header(image)
    stored_as = [tile.args for tile in getattr(image, "tile", ())]
    grey = image.mode in _GREY_MODES or "LA;16B" in stored_as  # Pillow opens the latter as RGBA
    profile = image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)

    if image.mode == "F":
        raise PictureError("floating-point pixels have no agreed range; save it with 8 or 16 bits")
    if image.mode.startswith("I"):
        image = _from_16_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if grey else "RGBA")
        alpha = image.getchannel("A")
    if image.mode != (mode := "CMYK" if image.mode == "CMYK" else "L" if grey else "RGB"):
        image = image.convert(mode)
    if profile:
        image = _to_srgb(image, profile)
    if image.mode != (mode := "L" if grey else "RGB"):
        image = image.convert(mode)
    if alpha is not None:
        image.putalpha(alpha)
    image.info = {}
    return image


def as_rgb(image: Image.Image) -> Image.Image:
    """What a model is shown of a picture from `as_shown`: RGB, with transparency over white."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_16_bits(image: Image.Image) -> Image.Image:
    values = np.asarray(image).astype(np.int32)
    if values.min() < 0 or values.max() > 65535:
        raise PictureError("32-bit pixels have no agreed range; save it with 8 or 16 bits")
    grey = Image.fromarray(((values + 128) // 257).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]).convert("L"))
    return grey


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB") and image.mode == "RGB":
            return image
        converted = ImageCms.profileToProfile(
            image, source, ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError, OSError:
        return image  # viewers too ignore a profile that is damaged or for another colour space
    assert converted is not None
    return converted
