import io
import struct
import zlib

import numpy as np
import pytest
from helpers import levels_apart, psnr
from PIL import Image, ImageOps

from machinecodec import PictureError
from machinecodec.pictures import as_rgb, find_pictures, read_picture


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def png(width, height, depth, colour_type, rows=b"", **chunks):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(v)) + k.encode() + v + struct.pack(">I", zlib.crc32(k.encode() + v))
        for k, v in parts.items()
    )


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_exif_rotation_is_applied_once(small, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    shown = read_picture(saved(small, kind, exif=exif, lossless=True))
    assert levels_apart(shown, small.transpose(Image.Transpose.ROTATE_270)) == 0
    assert ImageOps.exif_transpose(shown).size == shown.size


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_16_bits_are_scaled(kind):
    image = Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16))
    assert np.asarray(read_picture(saved(image, kind))).tolist() == [[0, 100, 255]]


@pytest.mark.parametrize(
    ("data", "pixels"),
    [
        (png(2, 1, 16, 4, b"\0\x64\x64\xff\xff\x10\x10\0\0"), [[100, 255], [16, 0]]),
        (png(2, 1, 16, 0, b"\0\x64\x64\x10\x10", tRNS=b"\x10\x10"), [[100, 255], [16, 0]]),
        (png(2, 1, 8, 0, b"\0\x64\x10", tRNS=b"\0\x10"), [[100, 255], [16, 0]]),
        (png(1, 1, 8, 3, b"\0\0", PLTE=b"\1\2\3", tRNS=b"\x80"), [[1, 2, 3, 128]]),
        (png(1, 1, 8, 2, b"\0\1\2\3", tRNS=b"\0\1\0\2\0\3"), [[1, 2, 3, 0]]),
    ],
)
def test_transparency_in_every_png_form(data, pixels):
    assert np.asarray(read_picture(data)).tolist() == [pixels]


def test_models_see_transparency_over_white():
    assert as_rgb(Image.new("LA", (1, 1), (0, 0))).getpixel((0, 0)) == (255, 255, 255)


def test_cmyk_becomes_rgb(small):
    assert psnr(read_picture(saved(small.convert("CMYK"), "JPEG", quality=98)), small) > 35


def test_a_damaged_profile_is_ignored(small):
    assert levels_apart(read_picture(saved(small, icc_profile=b"nonsense")), small) == 0


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "TIFF", "PNG"])
def test_several_frames_are_refused(small, kind):
    data = saved(small, kind, save_all=True, append_images=[ImageOps.invert(small)])
    with pytest.raises(PictureError, match=r"clip\.x: .*several frames"):
        read_picture(data, "clip.x")


def test_a_cameras_preview_frame_is_not_an_animation(small):
    data = saved(small, "MPO", save_all=True, append_images=[small.resize((8, 8))])
    assert read_picture(data).size == small.size


@pytest.mark.filterwarnings("ignore:.*decompression bomb")
@pytest.mark.parametrize("size", [(12000, 12000), (70000, 1), (60000, 60000)])
def test_the_size_limit_is_checked_from_the_header(size):
    with pytest.raises(PictureError, match="limit"):
        read_picture(png(*size, 8, 2))


def test_a_cut_file_is_refused(small):
    with pytest.raises(PictureError, match="truncated"):
        read_picture(saved(small, "JPEG")[:-300])


def test_finds_pictures_only_and_survives_a_link_loop(tmp_path):
    (tmp_path / "sub dir").mkdir()
    for name in ("A.JPG", "sub dir/é.png", "notes.txt", "._A.JPG"):
        (tmp_path / name).touch()
    (tmp_path / "sub dir" / "back").symlink_to(tmp_path)
    assert find_pictures([tmp_path]) == [tmp_path / "A.JPG", tmp_path / "sub dir" / "é.png"]


def test_a_wide_gamut_profile_is_converted(shared_data):
    path = shared_data / "odd" / "icc_display_p3.jpg"
    raw, shown = (
        np.asarray(i.convert("HSV"))[..., 1] for i in (Image.open(path), read_picture(path))
    )
    assert shown.mean() > raw.mean() + 2  # the same numbers mean stronger colours in P3


def test_odd_files_come_back_as_shown(codec, shared_data):
    for path in sorted((shared_data / "odd").iterdir()):
        if path.name == "animated.webp":
            with pytest.raises(PictureError, match=r"animated\.webp"):
                read_picture(path)
            continue
        shown = read_picture(path)
        assert shown.mode.startswith("L") == path.name.startswith(("basn0", "basn4", "bilevel"))
        has_alpha = path.name.startswith(("basn4", "basn6", "tbrn", "lossy_alpha"))
        assert shown.mode.endswith("A") == has_alpha
        shown.thumbnail((256, 256))
        decoded = codec.decompress(codec.compress(shown))
        assert (decoded.size, decoded.mode) == (shown.size, shown.mode)
        assert psnr(shown, decoded) > 20, path.name
