import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny_models
import torch
from helpers import psnr, run_on_two_ranks, run_python
from PIL import Image

from machinecodec.codecs.choice import open_codec
from machinecodec.codecs.standard import PillowCodec, standard_codecs
from machinecodec.evaluation.scoring import caveats
from machinecodec.judges.base import Predictor


@pytest.fixture
def evaluate(cli, pictures, tmp_path):
    def run(task, *options, out=tmp_path / "out"):
        return cli(
            "evaluate", "--task", task, "--data", pictures, "-o", out, *options, "--json"
        ).json()

    return run


@pytest.mark.parametrize("name", [*standard_codecs(), "lite-mse", "two=lite-mse,lite-mse"])
def test_every_codec_keeps_the_contract(name, small):
    codec, image = open_codec(name, "cpu"), small.crop((0, 0, 79, 93))
    image.info["icc_profile"] = image.info["xmp"] = b"metadata" * 9
    low, high = (codec.compress(image, codec.curve_qualities[end]) for end in (0, -1))
    assert len(low) <= len(high) and b"metadata" not in high and b"JFIF" not in high
    assert psnr(codec.decompress(high), image) > 21
    assert {*codec.curve_qualities} <= {*codec.qualities}


@pytest.mark.parametrize("architecture", ["bmshj2018-factorized", "bmshj2018-hyperprior"])
def test_compressais_zoo_gives_its_own_picture(architecture, small, monkeypatch):
    from compressai.zoo import image

    from machinecodec.tensors import to_image, to_tensor

    model = image._load_model(architecture, "mse", 1).eval()
    monkeypatch.setattr(image, "_load_model", lambda *_, **__: model)
    codec, picture = open_codec(f"compressai:{architecture}", "cpu"), small.resize((128, 64))
    with torch.no_grad():
        expected = to_image(model(to_tensor(picture))["x_hat"][0])
    assert codec.decompress(codec.compress(picture, 1)) == expected
    assert codec.decompress(codec.compress(small, 2)).size == small.size


def test_rates_are_real_bytes(evaluate, pictures):
    (curve,) = evaluate("fidelity", "--codec", "jpeg", "--metric", "mse", "--limit", 2)
    codec, results = open_codec("jpeg"), curve["results"]
    images = [Image.open(pictures / f"{i}.png") for i in (0, 3)]
    files = [codec.compress(image, results["quality"][-1]) for image in images]
    assert results["bpp"][-1] == pytest.approx(4 * sum(map(len, files)) / 176**2, rel=1e-5)
    psnrs = [psnr(image, codec.decompress(data)) for image, data in zip(images, files, strict=True)]
    assert results["psnr-rgb"][-1] == pytest.approx(sum(psnrs) / 2, abs=1e-3)
    assert curve["ceiling"]["ms-ssim-rgb"] == 1 > results["ms-ssim-rgb"][-1] > 0.9
    assert json.loads(Path(curve["file"]).read_text())["lower_is_better"] == ["mse"]


@pytest.mark.parametrize(
    ("task", "kind"),
    [
        ("classification", "timm_classifier"),
        ("detection", "detector"),
        ("segmentation", "segmenter"),
    ],
)
def test_without_labels_the_judge_is_its_own_truth(evaluate, cli, tmp_path, task, kind):
    judge = getattr(tiny_models, kind)(tmp_path / "judge")
    curves = evaluate(task, "--codec", "jpeg", "<b>$x$&=webp", "--judge", judge, "--limit", 3)
    assert curves[0]["protocol"]["labels"] == "judge"
    assert list(curves[0]["ceiling"].values()) == pytest.approx([100] * len(curves[0]["ceiling"]))
    cli("report", tmp_path / "out", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<figure>") == 9 and "&lt;b&gt;$x$&amp;" in page and "<b>$x" not in page


def test_only_what_is_new_is_worked_out(evaluate, tmp_path, monkeypatch):
    counts = {"compress": 0, "predict": 0}

    def count(owner, name):
        method = getattr(owner, name)

        def counted(*arguments):
            counts[name] += 1
            return method(*arguments)

        monkeypatch.setattr(owner, name, counted)

    def work(*options):
        counts.update(compress=0, predict=0)
        evaluate("classification", "--codec", "jpeg", *options)
        return counts["compress"] > 0, counts["predict"] > 0

    count(PillowCodec, "compress")
    count(Predictor, "predict")
    judge = ["--judge", tiny_models.timm_classifier(tmp_path / "judge")]
    assert work(*judge) == (True, True)
    assert work(*judge) == (False, False)
    tiny_models.timm_classifier(tmp_path / "judge", seed=1)
    assert work(*judge, "--force") == (False, True)


def test_another_protocol_is_neither_replaced_nor_compared(evaluate, cli, pictures, tmp_path):
    evaluate("fidelity", "--codec", "jpeg", "--limit", 2)
    command = ["evaluate", "--task", "fidelity", "--data", pictures, "-o", tmp_path / "out"]
    assert "--force" in cli.fails(*command, "--codec", "jpeg", "--limit", 1)
    evaluate("fidelity", "--codec", "webp", "--limit", 1)
    rows = cli("bd-rate", tmp_path / "out", "--anchor", "jpeg", "--json").json()
    assert rows[0]["bd_rate"] is None and "another protocol (pictures" in rows[0]["reason"]


def test_two_ranks_give_the_same_curve(evaluate, pictures, tmp_path):
    (curve,) = evaluate("fidelity", "--codec", "jpeg")
    run_on_two_ranks(
        "evaluate",
        "--task",
        "fidelity",
        "--data",
        pictures,
        "--codec",
        "jpeg",
        "-o",
        tmp_path / "two",
    )
    (other,) = (json.loads(path.read_text()) for path in (tmp_path / "two").glob("*.json"))
    assert other["protocol"] == curve["protocol"]
    for key, values in curve["results"].items():
        assert other["results"][key] == pytest.approx(values, rel=1e-5)


def test_a_cut_picture_is_named_before_any_coding(cli, pictures, tmp_path, monkeypatch):
    data = shutil.copytree(pictures, tmp_path / "data")
    (data / "5.png").write_bytes((data / "5.png").read_bytes()[:999])
    monkeypatch.delattr(PillowCodec, "compress")
    command = ["evaluate", "--task", "fidelity", "--data", data, "-o", tmp_path / "out"]
    assert "5.png" in cli.fails(*command, "--codec", "jpeg")
    assert "avif" in cli.fails(*command, "--codec", "avfi")


def test_tables_plots_and_reports_need_no_torch(evaluate, tmp_path):
    evaluate("fidelity", "--codec", "jpeg", "webp", "--limit", 3)
    script = """
import sys
from machinecodec.cli import main
plots = ("plot out -o a.pdf", "plot out -o a.png")
for words in (*plots, "report out -o a.html", "bd-rate out --anchor jpeg"):
    assert main(words.split()) == 0
assert "torch" not in sys.modules
"""
    assert "95% interval" in run_python("-c", script, cwd=tmp_path)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open(tmp_path / "a.png").width > 600


@pytest.mark.parametrize(
    ("loss", "judge", "told"),
    [
        ("mse + 0.1*resnet", "resnet50", "backbone"),
        ("mlclipsim", "clip", "backbone"),
        ("mlclipsim-texture", "detr@480", "voters"),
        ("ugicm", "dinov2-seg", "masks"),
        ("clip-resnet", "resnet50", None),
        ("mlclipsim", "smolvlm", None),
    ],
)
def test_a_judges_part_in_the_loss_is_told(loss, judge, told):
    codec = SimpleNamespace(name="tuned", card=SimpleNamespace(history=[{"distortion": loss}]))
    assert [told in text for text in caveats(judge, codec)] == [True] * bool(told)
