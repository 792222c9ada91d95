"""`compress --effort`."""

import pytest
import torch
from helpers import psnr

import machinecodec
from machinecodec.codecs import refine
from machinecodec.codecs.choice import open_codec
from machinecodec.tensors import to_tensor


@pytest.fixture(scope="module")
def plain():
    return machinecodec.load_codec(device="cpu")


@pytest.fixture(scope="module")
def refining():
    return machinecodec.load_codec(device="cpu", effort=6)


@pytest.mark.parametrize("tile_side", [32, 8])
def test_a_refined_file_is_better_for_the_plain_decoder(
    plain, refining, photo, tile_side, monkeypatch
):
    monkeypatch.setattr(refine, "TILE_SIDE", tile_side)
    picture, metric = photo.resize((150, 170)), machinecodec.create_distortion("mlclipsim-fast")
    before, after = (own.compress(picture, 3) for own in (plain, refining))
    first, second = map(machinecodec.decompress, (before, after))
    errors = [metric(to_tensor(picture), to_tensor(own)) for own in (first, second)]
    assert errors[1] < 0.96 * errors[0]
    assert len(after) < 1.04 * len(before)
    assert psnr(picture, second) > psnr(picture, first) - 0.5


def test_files_are_repeatable_and_the_callers_state_stays(refining, photo):
    picture, state = photo.resize((48, 40)), torch.get_rng_state()
    data = refining.compress(picture)
    with torch.inference_mode(), torch.autocast("cpu"):
        again = machinecodec.load_codec(device="cpu", effort=6).compress(picture)
    assert again == data
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize("size", [(1, 1), (200, 16), (5, 90), (17, 17), (530, 20)])
def test_any_size_comes_back(refining, photo, size):
    assert machinecodec.decompress(refining.compress(photo.resize(size))).size == size


def test_the_command_line_and_evaluation_take_it(cli, plain, photo, tmp_path):
    picture, codec = photo.resize((64, 64)), open_codec("lite@2")
    picture.save(tmp_path / "a.png")
    cli("compress", tmp_path / "a.png", "--effort", 2)
    assert (tmp_path / "a.mci").read_bytes() == codec.compress(picture) != plain.compress(picture)
    assert (codec.name, codec.identity == plain.identity) == ("lite@2", False)
    assert "0 to 256" in cli.fails("compress", tmp_path / "a.png", "--force", "--effort", -1)
