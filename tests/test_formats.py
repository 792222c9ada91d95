"""Files that releases wrote. The samples never change; a new version adds its own."""

import json
import shutil

import pytest
from conftest import SAMPLES
from helpers import levels_apart
from PIL import Image
from safetensors.numpy import save_file

import machinecodec
from machinecodec.checkpoints import shipped
from machinecodec.checkpoints.store import Checkpoint
from machinecodec.distortions.fitted import read_head
from machinecodec.evaluation.curves import read_curve
from machinecodec.pcmp.released import open_pcmp
from machinecodec.pcmp.votes import Pair

SHIPPED = {
    "codec-lite-1.safetensors": "93fb6a97b010b522",
    "codec-lite-mse-1.safetensors": "5401d699b112335a",
    "metric-mlclipsim-1.safetensors": "f5d732f87e28fce7",
    "metric-mlclipsim-fast-1.safetensors": "87f0a94e99f89645",
    "metric-mlclipsim-rich-1.safetensors": "dc188a85a8270bce",
    "segmenter-dinov2-1.safetensors": "df90464a0ca8e9f1",
}


def test_shipped_weights_neither_change_nor_leave():
    found = {
        path.name: Checkpoint.read(path, path.name.split("-")[0]).card.fingerprint[:16]
        for path in shipped.FOLDER.glob("*.safetensors")
    }
    assert found == SHIPPED


@pytest.mark.parametrize(
    "name", ["photo-1", "grey-alpha-tiles-1", "palette-1", "reduced-1", "shaded-1"]
)
def test_golden_files_decode(name):
    decoded = machinecodec.decompress((SAMPLES / f"{name}.mci").read_bytes())
    assert levels_apart(decoded, Image.open(SAMPLES / f"{name}.png")) <= 1


def test_a_checkpoint_opens():
    head = read_head(str(SAMPLES / "checkpoint-1.safetensors"))
    assert head.group_weight.tolist() == pytest.approx([-9.1588, 17.6866, -8.4588], abs=1e-4)


def test_a_pcmp_set_opens_and_remakes_its_pictures(tmp_path):
    votes = open_pcmp(shutil.copytree(SAMPLES / "pcmp-1", tmp_path / "set"))
    assert [len(votes.pairs(reference)) for reference in votes.references] == [9, 11]
    (test,) = votes.split("test")
    assert Pair("bicubic_0.5", "jpeg_20", 1.0) in votes.pairs(votes.references[0])
    assert all(votes.remake(test, point)[1] for point in test.psnr)


def test_a_curve_opens():
    curve = read_curve(SAMPLES / "curve-1.json")
    assert (curve.name, curve.title) == ("jpeg", "fidelity on sample (2 pictures)")
    assert (curve.results["bpp"][0], curve.results["psnr-rgb"][0]) == (1.15799, 17.2713)
    assert len(curve.bootstrap["psnr-rgb"]) == 200


def test_newer_versions_are_refused(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = bytearray((SAMPLES / "photo-1.mci").read_bytes())
    data[2] += 8
    (tmp_path / "a.mci").write_bytes(data)
    newer = json.dumps({"version": 2, "protocol": {}})
    save_file({}, "a.safetensors", {"machinecodec": newer})
    for name in ("pcmp.json", "curve.json"):
        (tmp_path / name).write_text(newer)
    for command in (
        "info a.mci",
        "decompress a.mci --model a.safetensors",
        "evaluate-metric .",
        "plot curve.json -o a.png",
    ):
        assert "version 2" in cli.fails(*command.split())
