"""These run only where there is a GPU."""

import pytest
import torch
from conftest import SAMPLES
from helpers import levels_apart
from PIL import Image

import machinecodec
from machinecodec.checkpoints.shipped import CODECS
from machinecodec.codecs.training import soap, trainer
from machinecodec.distortions import create_distortion
from machinecodec.distortions.pixel import MSE

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("model", CODECS)
@pytest.mark.parametrize("quality", [1, 3, 5])
def test_cpu_and_gpu_decode_each_others_files(model, quality, photo):
    cpu, gpu = (machinecodec.load_codec(model, device) for device in ("cpu", "cuda"))
    for picture in (photo, photo.resize((1300, 333))):
        for data in (cpu.compress(picture, quality), gpu.compress(picture, quality)):
            assert levels_apart(cpu.decompress(data), gpu.decompress(data)) <= 1


def test_a_stored_file_decodes_on_the_gpu():
    decoded = machinecodec.load_codec("lite-mse", "cuda").decompress(
        (SAMPLES / "photo-1.mci").read_bytes()
    )
    assert levels_apart(decoded, Image.open(SAMPLES / "photo-1.png")) <= 1


def losses(pictures, folder, distortion, steps, **options):
    settings = trainer.Settings((str(pictures),), distortion, steps=steps, batch_size=2, **options)
    run = trainer.Trainer(settings, trainer.RunFolder(folder), False, torch.device("cuda", 0))
    found = [run._step(run.crops.batch(run.record.step))[0] for run.record.step in range(steps)]
    return found, isinstance(run.gradients, trainer.Replayed)


def test_replayed_steps_train_as_plain_ones_do(pictures, tmp_path, monkeypatch):
    monkeypatch.setattr(soap, "BASIS_EVERY", 8)
    options = {"crop": 64, "init": "none", "precision": "float32"}
    replayed, is_replayed = losses(pictures, tmp_path, "mse", 30, **options)
    monkeypatch.setattr(MSE, "replayable", False)
    plain, is_plain_replayed = losses(pictures, tmp_path, "mse", 30, **options)
    assert (is_replayed, is_plain_replayed) == (True, False)
    assert replayed == pytest.approx(plain, rel=0.02)


@pytest.mark.parametrize(
    "name", ["ms-ssim", "lpips", "mlclipsim + clip-resnet + mlclipsim-texture + periodic"]
)
def test_distortions_can_be_replayed(name, pictures, tmp_path, pretrained):
    pretrained(create_distortion, name)
    found, is_replayed = losses(pictures, tmp_path, name, 6, crop=176)
    assert is_replayed
    assert all(0 < loss < 1e3 for loss in found)


def test_the_paper_size_can_be_replayed(pictures, tmp_path):
    found, is_replayed = losses(pictures, tmp_path, "mse", 4, crop=64, architecture="mlicpp-2024")
    assert is_replayed
    assert len(set(found)) == 4
