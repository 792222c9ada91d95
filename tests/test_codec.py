import io
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from compressai.models import CompressionModel
from helpers import levels_apart, psnr, run_python
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from portability import OTHER_MACHINE

import machinecodec
from machinecodec import FormatError, MachineCodecError, ModelError, PictureError
from machinecodec.checkpoints.codec import restore
from machinecodec.checkpoints.shipped import CODECS, locate_codec
from machinecodec.checkpoints.store import Checkpoint
from machinecodec.codecs import learned, mci
from machinecodec.codecs.mlic import latent_coder, transform
from machinecodec.codecs.quality import best_within
from machinecodec.tensors import to_image, to_tensor


@pytest.fixture(scope="module")
def model():
    return restore(Checkpoint.read(locate_codec("lite-mse"), "codec")).eval().requires_grad_(False)


@pytest.fixture(scope="module", params=CODECS)
def shipped(request):
    return machinecodec.load_codec(request.param, "cpu")


@pytest.fixture
def always_lossy(monkeypatch):
    monkeypatch.setattr(learned, "encode_palette", lambda image: None)


@settings(max_examples=20)
@given(st.integers(1, 150), st.integers(1, 150), st.sampled_from(mci.MODES))
def test_size_mode_and_alpha_come_back(codec, always_lossy, photo, width, height, mode):
    image = photo.crop((200, 150, 200 + width, 150 + height)).convert(mode)
    if mode.endswith("A"):
        image.putalpha(photo.crop((0, 0, width, height)).getchannel("B"))
    decoded = codec.decompress(codec.compress(image, 5))
    assert (decoded.size, decoded.mode) == (image.size, mode)
    assert psnr(image.convert("RGB"), decoded.convert("RGB")) > 28
    if mode.endswith("A"):
        assert levels_apart(image.getchannel("A"), decoded.getchannel("A")) == 0


def test_size_and_fidelity_rise_with_quality(shipped, photo):
    files = [shipped.compress(photo, quality) for quality in (1, 1.5, 2.2, 2.3, 3, 4.6, 5)]
    for values in ([len(f) for f in files], [psnr(photo, shipped.decompress(f)) for f in files]):
        assert np.all(np.diff(values) > 0)


def test_the_default_codec_is_the_better_one_for_machines(codec, photo):
    picture, metric = photo.resize((192, 224)), machinecodec.create_distortion("mlclipsim-fast")
    tuned, plain = (
        metric(to_tensor(picture), to_tensor(own.decompress(own.compress(picture, bpp=0.3))))
        for own in (machinecodec.load_codec(device="cpu"), codec)
    )
    assert tuned < 0.97 * plain


@pytest.mark.parametrize("quality", [1, 3.3, 5])
def test_a_file_matches_the_trained_model(codec, model, photo, quality):
    image = photo.crop((0, 0, 512, 592))
    output, data = model(to_tensor(image), quality), codec.compress(image, quality)
    estimate = -sum(mass.log2().sum().item() for mass in output["likelihoods"].values()) / 8
    assert isinstance(model, CompressionModel)
    assert len(data) - mci.HEADER_BYTES == pytest.approx(estimate, rel=0.01, abs=8)
    assert psnr(image, codec.decompress(data)) == pytest.approx(
        psnr(image, to_image(output["x_hat"][0])), abs=0.02
    )


def test_a_flat_picture_costs_little_more_than_the_header(codec, always_lossy):
    assert mci.HEADER_BYTES <= 20
    assert len(codec.compress(Image.new("RGB", (1, 1), "grey"), 1)) < 32


@pytest.mark.parametrize("colour", ["white", "black", "red", "blue", "lime", "magenta"])
def test_saturated_colours_survive(shipped, always_lossy, colour):
    image = Image.new("RGB", (96, 96), colour)
    assert psnr(image, shipped.decompress(shipped.compress(image, 5))) > 30


def test_noise_survives(codec, always_lossy):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 2, (96, 96), np.uint8) * 255)
    assert psnr(image, codec.decompress(codec.compress(image, 5))) > 8  # flat grey would give 6


def test_tiled_transforms_change_nothing(model, photo, monkeypatch):
    monkeypatch.setattr(transform, "TILE_POSITIONS", 10)
    x, quality = to_tensor(photo)[:, :, :48].permute(0, 2, 3, 1), torch.tensor([3.0])
    for part in (model.network.g_a, model.network.g_s):
        x, tiled = part(x, quality), part(x, quality, tiled=True)
        torch.testing.assert_close(tiled, x, atol=2e-5, rtol=1e-5)


def test_coding_tiles_leave_no_seam(codec, photo, monkeypatch):
    monkeypatch.setattr(learned, "needs_shading", lambda size: False)  # it would hide one
    wide = photo.resize((1280, 256))
    data = codec.compress(wide, 3)
    tiled = codec.decompress(data)
    assert len(mci.MciFile.parse(data).chunks) == 2
    monkeypatch.setattr(latent_coder, "TILE_SIDE", 1000)
    whole = codec.decompress(codec.compress(wide, 3))
    seam = (624, 0, 656, 256)
    assert psnr(wide.crop(seam), tiled.crop(seam)) > psnr(wide.crop(seam), whole.crop(seam)) - 0.3


def test_batches_give_the_same_files(codec, photo):
    images = [photo.crop((i, i, i + 64 + i % 2, i + 64)) for i in range(0, 300, 37)]
    files = codec.compress_many(images, 2)
    assert files == [codec.compress(image, 2) for image in images]
    for data, image in zip(files, codec.decompress_many(files), strict=True):
        assert levels_apart(image, codec.decompress(data)) <= 1


def test_the_callers_autocast_changes_nothing(codec, small):
    data = codec.compress(small)
    picture = codec.decompress(data)
    with torch.autocast("cpu"):
        assert codec.compress(small) == data
        assert codec.decompress(data) == picture


def test_bpp_is_a_ceiling_that_is_nearly_reached(codec, photo):
    assert 0.29 < 8 * len(codec.compress(photo, bpp=0.3)) / (512 * 600) <= 0.3
    with pytest.raises(MachineCodecError, match="needs at least"):
        codec.compress(photo, bpp=0.001)


@given(st.floats(0.1, 3), st.integers(20, 3000))
def test_the_search_finds_the_best_quality_that_fits(growth, budget):
    sizes = {code / 50: int(20 + 2 ** (growth * code / 50)) for code in range(50, 251)}
    fitting = [size for size in sizes.values() if size <= budget]
    found = best_within(lambda quality: bytes(sizes[quality]), budget, (1, 5))
    assert len(found) == max(fitting, default=sizes[1])


@given(st.floats(0.3, 3), st.floats(1, 5))
def test_the_search_learns_how_fast_files_grow(growth, wanted):
    tried = []

    def encode(quality):
        tried.append(quality)
        return bytes(int(300 * 2 ** (growth * quality)))

    best_within(encode, 300 * 2 ** (growth * wanted), (1, 5))
    assert len(tried) <= 6


@pytest.mark.parametrize("quality", [0.9, 5.1, 75, float("nan")])
def test_a_quality_off_the_scale_is_refused(codec, small, quality):
    with pytest.raises(MachineCodecError, match="qualities 1 to 5"):
        codec.compress(small, quality)


def test_files_decode_on_another_instruction_set(codec, photo, tmp_path):
    for quality in (1, 3, 5):
        (tmp_path / f"{quality}.mci").write_bytes(codec.compress(photo, quality))
    run_python("cli.py", "decompress", tmp_path, env=OTHER_MACHINE)
    for file in tmp_path.glob("*.mci"):
        here = codec.decompress(file.read_bytes())
        assert levels_apart(Image.open(file.with_suffix(".png")), here) <= 1


def test_every_cut_and_every_flipped_bit_is_an_error(codec, small):
    data = codec.compress(small, 1)
    damaged = [data[:length] for length in range(len(data))] + [data + b"\0"]
    for bit in range(8 * len(data)):
        damaged.append((int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)))
    for bad in damaged:
        with pytest.raises(FormatError):
            codec.decompress(bad)


@settings(max_examples=60)
@given(st.data())
def test_damage_behind_a_valid_checksum_is_an_error(codec, small, data):
    file = mci.MciFile.parse(codec.compress(small, 2))
    stream = bytearray(file.chunks[0])
    stream[data.draw(st.integers(0, len(stream) - 1))] ^= data.draw(st.integers(1, 255))
    changes = [
        {"chunks": [bytes(stream)]},
        {"chunks": [data.draw(st.binary(max_size=40))]},
        {"chunks": file.chunks * 2},
        {"mode": "RGBA"},
        {"width": data.draw(st.integers(200, 60000))},
        {"quality": 4.0},
        {"lossless": True},
        {"percent": 0},
        {"percent": 50},
    ]
    with pytest.raises(FormatError):
        codec.decompress(replace(file, **data.draw(st.sampled_from(changes))).to_bytes())


def test_a_header_past_the_size_limit_is_refused(codec, small):
    huge = replace(mci.MciFile.parse(codec.compress(small)), width=60000, height=60000)
    with pytest.raises(PictureError, match="limit"):
        codec.decompress(huge.to_bytes())


def test_another_models_file_is_refused(codec, small):
    data = replace(mci.MciFile.parse(codec.compress(small)), fingerprint="abcdef").to_bytes()
    for decompress in (codec.decompress, machinecodec.decompress):
        with pytest.raises(ModelError, match="abcdef"):
            decompress(data)


@given(
    st.lists(st.binary(max_size=300), min_size=1, max_size=4),
    st.integers(50, 250),
    st.integers(1, 100),
)
def test_the_container_keeps_its_fields(chunks, code, percent):
    file = mci.MciFile(65535, 3, "LA", code / 50, "00ff10", chunks, code % 2 == 1, percent)
    assert mci.MciFile.parse(file.to_bytes()) == file


@pytest.mark.parametrize("mode", mci.MODES)
def test_pillow_saves_and_opens(small, mode):
    buffer = io.BytesIO()
    small.convert(mode).save(buffer, "MCI", quality=2)
    opened = Image.open(buffer)
    assert (opened.format, opened.info["quality"]) == ("MCI", 2)
    assert levels_apart(opened, machinecodec.decompress(buffer.getvalue())) == 0


@pytest.mark.parametrize("option", [{"model": "lite-mse"}, {"scale": 0.5}, {"effort": 1}])
def test_pillow_takes_the_options_of_a_codec(small, option):
    buffer = io.BytesIO()
    small.save(buffer, "MCI", **option)
    assert buffer.getvalue() == machinecodec.load_codec(**option).compress(small)
    assert buffer.getvalue() != machinecodec.load_codec().compress(small)


def test_mutated_files_and_checkpoints_give_named_errors():
    tally = json.loads(run_python("tests/fuzz.py", 400, 30))
    assert sum(tally.values()) == 430
    assert "failing checksum: accepted" not in tally
