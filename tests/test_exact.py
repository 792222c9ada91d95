from dataclasses import replace

import numpy as np
import pytest
from helpers import levels_apart
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from machinecodec import FormatError
from machinecodec.codecs.exact import MAX_COLOURS, decode_palette, encode_palette
from machinecodec.codecs.mci import MODES, MciFile


def chequered(mode="RGB"):
    squares = (np.indices((40, 50)) // 2).sum(0) % 2
    return Image.fromarray(np.uint8([[255, 0, 0], [0, 90, 255]])[squares]).convert(mode)


@given(st.integers(1, MAX_COLOURS), st.integers(1, 30), st.integers(1, 30), st.integers(0, 999))
def test_a_palette_loses_nothing(count, width, height, seed):
    random = np.random.default_rng(seed)
    colours = random.choice(np.uint8([0, 1, 127, 128, 254, 255]), (count, 3))
    image = Image.fromarray(colours[random.integers(count, size=(height, width))])
    assert levels_apart(decode_palette(encode_palette(image), image.size), image) == 0


@pytest.mark.parametrize("mode", MODES)
def test_fine_patterns_of_few_colours_come_back_exactly(codec, mode):
    image = chequered(mode)
    if mode.endswith("A"):
        image.putalpha(Image.linear_gradient("L").resize(image.size))
    assert levels_apart(codec.decompress(codec.compress(image, 1)), image) == 0


def test_a_flat_picture_comes_back_exactly(codec):
    image = Image.new("RGB", (300, 200), "red")
    data = codec.compress(image, 1)
    assert len(data) == 20
    assert levels_apart(codec.decompress(data), image) == 0


def test_a_costly_palette_is_not_used(codec, small):
    assert not MciFile.parse(codec.compress(small.quantize(16).convert("RGB"))).lossless


def test_both_kinds_of_file_share_a_batch(codec, small):
    files = codec.compress_many([small, chequered(), small.rotate(90), chequered("L")])
    assert [MciFile.parse(data).lossless for data in files] == [False, True, False, True]
    for data, image in zip(files, codec.decompress_many(files), strict=True):
        assert levels_apart(image, codec.decompress(data)) <= 1


def test_a_wrong_palette_behind_a_valid_checksum_is_an_error(codec):
    file = MciFile.parse(codec.compress(chequered()))
    colours, plane = file.chunks
    wrong = [
        [colours],
        [colours[:3], plane],
        [colours[:5], plane],
        [b"", b""],
        [bytes(3 * 257), plane],
        [colours, plane[:-2]],
        [colours, plane + b"x"],
    ]
    for change in [*({"chunks": chunks} for chunks in wrong), {"width": 49}, {"lossless": False}]:
        with pytest.raises(FormatError):
            codec.decompress(replace(file, **change).to_bytes())
