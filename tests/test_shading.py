"""The correction of large pictures' colours."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import levels_apart, psnr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import machinecodec
from machinecodec.checkpoints.shipped import CODECS
from machinecodec.codecs.exact import deflate
from machinecodec.codecs.mci import MciFile
from machinecodec.codecs.shading import BLOCK, apply_shading, block_colours, encode_shading


def sky(width, height):
    y, x = np.mgrid[: 1 : height * 1j, : 1 : width * 1j]
    levels = np.stack([90 + 60 * y - 25 * x, 130 + 45 * y, 215 - 20 * y + 15 * x], -1)
    return Image.fromarray(levels.round().astype(np.uint8))


def block_errors(a, b):
    return np.asarray(a.reduce(BLOCK), float) - np.asarray(b.reduce(BLOCK))


@pytest.mark.parametrize(("quality", "levels"), [(1, 1.5), (3, 1)])
@pytest.mark.parametrize("model", CODECS)
def test_a_sky_over_two_tiles_has_no_seam_grid_or_cast(model, quality, levels):
    codec, picture = machinecodec.load_codec(model, "cpu"), sky(1600, 480)
    errors = block_errors(codec.decompress(codec.compress(picture, quality)), picture)
    assert errors.std() < levels
    assert np.abs(errors.mean(0)).max() < 2.5
    assert np.abs(np.diff(errors.mean((0, 2)))).max() < 0.5  # a thin line
    assert np.abs(errors.mean((0, 1))).max() < 0.3


@pytest.mark.parametrize(("size", "shaded"), [((768, 32), 0), ((769, 32), 1), ((32, 769), 1)])
def test_which_pictures_get_it(codec, photo, size, shaded):
    assert len(MciFile.parse(codec.compress(photo.resize(size))).chunks) == 1 + shaded


@pytest.mark.parametrize("mode", ["RGB", "LA"])
def test_it_brings_a_photo_nearer_alone_or_in_a_batch(codec, photo, mode):
    pictures = [photo.resize((width, 48)).convert(mode) for width in (800, 790, 64)]
    files = codec.compress_many(pictures, 1)
    assert files == [codec.compress(picture, 1) for picture in pictures]
    decoded, file = codec.decompress_many(files)[1], MciFile.parse(files[1])
    assert levels_apart(decoded, codec.decompress(files[1])) <= 1
    plain = codec.decompress(replace(file, chunks=file.chunks[:-1]).to_bytes())
    assert psnr(pictures[1], decoded) > psnr(pictures[1], plain)


@given(st.integers(1, 20), st.integers(1, 20), st.tuples(*[st.floats(-0.1, 0.1)] * 3))
def test_a_cast_is_removed_and_detail_is_kept(rows, columns, cast):
    random = torch.Generator().manual_seed(0)
    blocks = torch.rand(1, 3, rows, columns, generator=random).round()
    original = blocks.repeat_interleave(16, 2).repeat_interleave(16, 3)
    original += 0.1 * torch.randn(original.shape, generator=random)
    decoded = original + torch.tensor(cast).view(3, 1, 1)
    apply_shading(decoded, encode_shading(block_colours(original), block_colours(decoded), 3), 3)
    assert (decoded - original).abs().max() < 4 / 255


@pytest.mark.parametrize(
    "chunks",
    [[b""], [deflate(bytes(35))], [deflate(b"\3" * 36)], [deflate(b"\xff" * 36)], [b""] * 2],
)
def test_a_wrong_shading_is_refused(codec, chunks):
    file = MciFile.parse(codec.compress(sky(800, 16), 1))
    codec.decompress(replace(file, chunks=[file.chunks[0], deflate(bytes(36))]).to_bytes())
    with pytest.raises(machinecodec.FormatError, match="does not match"):
        codec.decompress(replace(file, chunks=[file.chunks[0], *chunks]).to_bytes())
