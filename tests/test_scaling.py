"""Coding at a reduced size."""

import math
from dataclasses import replace

import pytest
from helpers import levels_apart, psnr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import machinecodec
from machinecodec.checkpoints.shipped import locate_codec
from machinecodec.checkpoints.store import Checkpoint, read_card
from machinecodec.codecs.choice import open_codec
from machinecodec.codecs.mci import MODES, MciFile
from machinecodec.codecs.scaling import LEAST_PIXELS, usual_scale

SIDES = st.integers(1, 9000)


@pytest.fixture(scope="module")
def halving():
    return machinecodec.load_codec("lite-mse", "cpu", scale=0.5)


@given(st.tuples(SIDES, SIDES), st.floats(1, 5), st.floats(0, 1), st.floats(0.01, 1))
def test_only_large_pictures_at_low_qualities_are_reduced(size, quality, more, least):
    scale = usual_scale(size, quality, least)
    assert least <= scale <= usual_scale(size, quality + more, least) <= 1
    assert scale == 1 or (quality < 3 and math.prod(size) * scale**2 > LEAST_PIXELS - 1)


@pytest.mark.parametrize(
    ("model", "size", "quality", "percent"),
    [
        ("lite", (640, 480), 1, 70),
        ("lite", (640, 480), 2.5, 85),
        ("lite", (640, 480), None, 100),
        ("lite", (400, 390), 1, 80),
        ("lite", (224, 224), 1, 100),
        ("lite-mse", (640, 480), 1, 100),
    ],
)
def test_the_shipped_models_choices(photo, model, size, quality, percent):
    data = machinecodec.load_codec(model, "cpu").compress(photo.resize(size), quality)
    assert MciFile.parse(data).percent == percent


@pytest.mark.parametrize("mode", MODES)
def test_a_reduced_picture_comes_back_in_place_with_its_whole_alpha(halving, photo, mode):
    picture = photo.resize((101, 121)).resize((203, 243), Image.Resampling.BICUBIC).convert(mode)
    if picture.has_transparency_data:
        picture.putalpha(photo.convert("L").resize(picture.size))
    decoded = machinecodec.decompress(halving.compress(picture, 5))
    assert (decoded.size, decoded.mode) == (picture.size, mode)
    assert psnr(picture.convert("L"), decoded.convert("L")) > 32
    if picture.has_transparency_data:
        assert levels_apart(picture.getchannel("A"), decoded.getchannel("A")) == 0


@pytest.mark.parametrize("size", [(1, 1), (301, 1), (3, 90)])
def test_no_side_vanishes(photo, size):
    codec = machinecodec.load_codec(device="cpu", scale=0.01)
    assert codec.decompress(codec.compress(photo.resize(size))).size == size


def test_a_lossless_file_is_never_reduced(halving):
    picture = Image.new("RGB", (51, 40), "red")
    picture.putpixel((3, 4), (0, 0, 255))
    data = halving.compress(picture)
    assert MciFile.parse(data).summary()["scale"] == 1
    assert levels_apart(halving.decompress(data), picture) == 0


def test_files_of_several_scales_decode_together(halving, photo):
    whole = machinecodec.load_codec("lite-mse", "cpu").compress(photo.resize((64, 64)))
    files = [halving.compress(photo.resize((128, 127))), whole]
    for data, decoded in zip(files, halving.decompress_many(files), strict=True):
        assert levels_apart(decoded, halving.decompress(data)) <= 1


def test_the_command_line_and_evaluation_take_it(cli, halving, small, tmp_path):
    small.save(source := tmp_path / "a.png")
    cli("compress", source, "--model", "lite-mse", "--scale", 0.5)
    codec = open_codec("lite-mse@x0.5")
    assert (tmp_path / "a.mci").read_bytes() == codec.compress(small) == halving.compress(small)
    assert cli("info", tmp_path / "a.mci", "--json").json()["scale"] == 0.5
    assert codec.name == "lite-mse@x0.5"
    assert len({open_codec(name).identity for name in ("lite", "lite@x1", "lite@x.5")}) == 3
    for scale in (0, 1.5, "nan"):
        assert "0.01 to 1" in cli.fails("compress", source, "--force", "--scale", scale)


def test_training_sets_or_inherits_the_least_scale(cli, pictures, tmp_path):
    options = ("--distortion", "mse", "--steps", 1, "--crop", 64, "--batch-size", 1)
    cli("train-codec", pictures, "-o", tmp_path / "a", *options, "--least-scale", 0.6)
    cli("train-codec", pictures, "-o", tmp_path / "b", *options, "--init", tmp_path / "a")
    assert read_card(tmp_path / "b" / "model.safetensors", "codec").least_scale == 0.6


@pytest.mark.parametrize("value", [0, 2, math.nan, "1", None])
def test_a_card_with_a_bad_scale_is_refused(tmp_path, value):
    good = Checkpoint.read(locate_codec("lite"), "codec")
    Checkpoint(replace(good.card, least_scale=value), {}).write(tmp_path / "a.safetensors")
    with pytest.raises(machinecodec.FormatError, match="damaged or is not"):
        machinecodec.load_codec(tmp_path / "a.safetensors")
