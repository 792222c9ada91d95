"""UG-ICM, and training only the decoder."""

import pytest
import torch
from helpers import levels_apart
from PIL import Image

import machinecodec
from machinecodec.checkpoints.shipped import locate_codec
from machinecodec.checkpoints.store import Checkpoint
from machinecodec.distortions.base import ByPreference

QUICK = ("--crop", 64, "--batch-size", 2)


class Tints(ByPreference):
    """People want red, and machines blue."""

    lambdas = (1.0, 2.0)

    def for_people(self, reference, distorted):
        return (1 - distorted[:, 0] + distorted[:, 2]).mean((1, 2))

    def for_machines(self, reference, distorted):
        return (1 - distorted[:, 2] + distorted[:, 0]).mean((1, 2))


def test_one_file_gives_each_preference_its_own_picture(cli, codec, pictures, small, tmp_path):
    machinecodec.register_distortion("tints", Tints)
    options = ("--decoder-only", "--steps", 30, "--optimizer", "adam", "--learning-rate", 1e-3)
    cli("train-codec", pictures, "-o", tmp_path, "--distortion", "tints", *options, *QUICK)
    data = machinecodec.load_codec(tmp_path).compress(small)
    start, tuned = (Checkpoint.read(locate_codec(m), "codec") for m in ("lite-mse", tmp_path))
    for name, tensor in start.tensors.items():
        assert name.startswith(("network.g_s.", "tables.")) or tensor.equal(tuned.tensors[name])
    assert len(data) == pytest.approx(len(codec.compress(small)), abs=4)  # tables are made anew
    (tmp_path / "a.mci").write_bytes(data)
    redness = []
    for preference in (["--preference", 0], []):
        cli("decompress", tmp_path / "a.mci", "--model", tmp_path, "--force", *preference)
        red, _, blue = Image.open(tmp_path / "a.png").resize((1, 1)).getpixel((0, 0))
        redness.append(red - blue)
    assert redness[0] > redness[1]
    assert "no preference" in cli.fails("decompress", tmp_path, "--force", "--preference", 0)


def test_each_picture_gets_only_the_loss_that_it_prefers():
    red = torch.tensor([1.0, 0, 0]).view(1, 3, 1, 1).expand(3, 3, 2, 2)
    assert Tints().as_preferred(red, red, torch.tensor([0.0, 1, 0])).tolist() == [0, 2, 0]


def test_ugicm_starts_from_the_plain_codecs_picture(
    cli, codec, pictures, small, tmp_path, clip_backbone
):
    cli(
        "train-codec",
        pictures,
        "-o",
        tmp_path,
        "--distortion=ugicm",
        "--steps=1",
        "--learning-rate=1e-9",
        *QUICK,
    )
    tuned = machinecodec.load_codec(tmp_path, preference=0)
    assert tuned.card.architecture == "lite+preference"
    assert levels_apart(*(own.decompress(own.compress(small)) for own in (codec, tuned))) <= 1
    with pytest.raises(machinecodec.MachineCodecError, match="summed"):
        machinecodec.create_distortion("ugicm-whole + mse")
